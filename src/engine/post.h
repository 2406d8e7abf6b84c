/* Where tickets go out to the program that embeds us, and receipts come in from any of its threads. */
#pragma once

#include "core/context.h"

typedef struct hr_letter {
    struct hr_letter *next;
    uint64_t task;
    hr_buffer receipt;
} hr_letter;

typedef struct hr_post {
    hr_slice_handler *handler;
    void *user;
    uint64_t tasks; /* that were handed out, over all runs, so that a late receipt is taken for no other's */

    pthread_mutex_t lock;
    pthread_cond_t delivered;
    hr_letter *letters;
} hr_post;

void hr_post_init(hr_post *post);
void hr_post_cleanup(hr_post *post);
void hr_post_deliver(hr_post *post, uint64_t task, hr_span receipt);

/* Waits for a tick at most. The caller then owns the receipt. */
bool hr_post_collect(hr_post *post, uint64_t *task, hr_buffer *receipt);
