#include "engine/post.h"

#include <stdlib.h>

void hr_post_init(hr_post *post)
{
    *post = (hr_post){.lock = PTHREAD_MUTEX_INITIALIZER, .delivered = PTHREAD_COND_INITIALIZER};
}

void hr_post_cleanup(hr_post *post)
{
    for (hr_letter *letter; (letter = post->letters); free(letter)) {
        post->letters = letter->next;
        hr_buffer_cleanup(&letter->receipt);
    }
}

void hr_post_deliver(hr_post *post, uint64_t task, hr_span receipt)
{
    hr_letter *letter = hr_alloc(sizeof *letter);
    letter->task = task;
    hr_buffer_append(&letter->receipt, receipt.data, receipt.size);
    pthread_mutex_lock(&post->lock);
    letter->next = post->letters;
    post->letters = letter;
    pthread_cond_signal(&post->delivered);
    pthread_mutex_unlock(&post->lock);
}

bool hr_post_collect(hr_post *post, uint64_t *task, hr_buffer *receipt)
{
    struct timespec deadline = hr_next_tick();
    pthread_mutex_lock(&post->lock);
    if (!post->letters)
        pthread_cond_timedwait(&post->delivered, &post->lock, &deadline);
    hr_letter *letter = post->letters;
    post->letters = letter ? letter->next : NULL;
    pthread_mutex_unlock(&post->lock);
    if (!letter)
        return false;
    *task = letter->task;
    *receipt = letter->receipt;
    free(letter);
    return true;
}
