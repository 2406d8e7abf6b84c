#include "engine/scan.h"

#include <signal.h>
#include <time.h>

typedef struct task {
    size_t reading;
    const char *slice;
} task;

typedef struct pool {
    const hr_scan *scan;
    HR_LIST(task) tasks;
    atomic_size_t next_task;
    atomic_uint_fast64_t rows, bytes;

    hr_context context; /* stopped by the first failure */
    atomic_bool failed;
    hr_error failure;
    atomic_bool drained; /* every task is taken, so a worker that is still connecting may give up */
} pool;

typedef struct worker {
    pool *pool;
    size_t number;
    pthread_t thread;
    hr_context context;
    void *reader, *consumer;
    hr_error err;
} worker;

static hr_status run_task(worker *self, const task *todo, hr_error *err)
{
    const hr_scan *scan = self->pool->scan;
    const hr_source_ops *source = scan->source->connector->source;
    const hr_reading *reading = scan->readings->items[todo->reading];
    HR_AUTO(hr_batch) batch;
    hr_batch_init(&batch, reading->fields.count);
    HR_TRY(source->start(self->reader, reading, todo->slice, err));
    for (hr_read_result result = HR_READ_IDLE; result != HR_READ_END;) {
        HR_TRY(hr_context_check(&self->context, err));
        HR_TRY(source->read(self->reader, &batch, &result, err));
        if (result == HR_READ_BATCH) {
            self->pool->rows += batch.rows;
            self->pool->bytes += batch.source_bytes;
            HR_TRY(scan->consumer->take(self->consumer, todo->reading, &batch, err));
        } else if (scan->consumer->settle) {
            HR_TRY(scan->consumer->settle(self->consumer, err));
        }
    }
    return HR_OK;
}

static hr_status connect_worker(worker *self, hr_error *err)
{
    const hr_scan *scan = self->pool->scan;
    HR_TRY(scan->consumer->open(scan->shared, &self->context, &self->consumer, err));
    return scan->source->connector->source->open_reader(scan->source->handle, self->number, &self->context,
                                                        &self->reader, err);
}

static hr_status work(worker *self, hr_error *err)
{
    pool *shared = self->pool;
    const hr_readings *readings = shared->scan->readings;
    /* All but the first worker are a help and no more: a server that has no connection for them fails no job. */
    self->context.stop = self->number ? &shared->drained : NULL;
    if (connect_worker(self, err) != HR_OK) {
        if (self->number && err->status != HR_ERR_CANCELLED)
            hr_log(&self->context, HR_LEVEL_WARNING, "going on with one worker fewer: %s", err->message);
        return self->number ? HR_OK : err->status;
    }
    self->context.stop = NULL;
    for (size_t index = shared->next_task++; index < shared->tasks.count; index = shared->next_task++) {
        const task *todo = &shared->tasks.items[index];
        if (index + 1 == shared->tasks.count)
            shared->drained = true;
        if (run_task(self, todo, err) != HR_OK)
            return readings->count > 1 && err->status != HR_ERR_CANCELLED
                       ? hr_error_prepend(err, "%s: ", readings->items[todo->reading]->table->label)
                       : err->status;
    }
    return HR_OK;
}

static void note_failure(pool *shared, const hr_error *err)
{
    if (!atomic_exchange(&shared->failed, true))
        shared->failure = *err;
}

static void *worker_main(void *argument)
{
    worker *self = argument;
    const hr_scan *scan = self->pool->scan;
    if (work(self, &self->err) != HR_OK)
        note_failure(self->pool, &self->err);
    scan->consumer->close(self->consumer);
    scan->source->connector->source->close_reader(self->reader);
    return NULL;
}

/* Signals belong to the program that embeds us, and a write to a closed socket must not end it. */
static size_t start_workers(pool *shared, worker *workers, size_t count)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    size_t started = 0;
    for (; started < count; started++) {
        workers[started] = (worker){shared, started, .context = shared->context};
        workers[started].context.parent = &shared->context;
        if (pthread_create(&workers[started].thread, NULL, worker_main, &workers[started]) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static bool ends_within_a_tick(pthread_t thread)
{
    enum { NANOSECONDS = 1000000000 };
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += HR_TICK_MILLISECONDS * (NANOSECONDS / 1000L);
    deadline.tv_sec += deadline.tv_nsec / NANOSECONDS;
    deadline.tv_nsec %= NANOSECONDS;
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

hr_status hr_scan_run(hr_run *run, const hr_scan *scan, hr_error *err)
{
    pool shared = {.scan = scan, .context = run->context};
    shared.context.parent = &run->context;
    shared.context.stop = &shared.failed;
    run->progress.expected_rows = 0;
    for (size_t i = 0; i < scan->readings->count; i++) {
        const hr_reading *reading = scan->readings->items[i];
        HR_EACH (slice, &reading->slices)
            *HR_PUSH(&run->arena, &shared.tasks) = (task){i, *slice};
        run->progress.expected_rows += reading->where ? 0 : reading->table->rows;
    }

    worker *workers = HR_NEW(&run->arena, worker, scan->workers);
    size_t started = start_workers(&shared, workers, scan->workers);
    if (!started)
        return hr_fail(err, HR_ERR_SERVER, "cannot start a thread; raise the limit on processes");
    for (size_t ended = 0; ended < started;) {
        ended += ends_within_a_tick(workers[ended].thread);
        run->progress.rows = shared.rows;
        run->progress.bytes = shared.bytes;
        hr_run_show_progress(run, scan->phase);
    }
    if (!shared.failed)
        return HR_OK;
    *err = shared.failure;
    return err->status;
}
