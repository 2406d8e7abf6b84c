#include "engine/scan.h"

typedef struct task {
    size_t reading, slice;
} task;

typedef struct pool {
    const hr_scan *scan;
    HR_LIST(task) tasks;
    atomic_size_t next_task;
    atomic_uint_fast64_t rows, bytes;

    hr_context context; /* stopped by the first failure */
    atomic_bool failed;
    hr_error failure;
    atomic_bool underway; /* the first worker is connected, so the others cannot take what it needs of a pool */
    atomic_bool drained;  /* every task is taken, so a worker that is still connecting may give up */
} pool;

typedef struct worker {
    pool *pool;
    size_t number;
    pthread_t thread;
    hr_context context, reading; /* the second has the source's timeout */
    void *reader, *consumer;
    uint64_t rows, bytes; /* of the attempt under way */
    hr_error err;
} worker;

static hr_status connect_worker(worker *self, hr_error *err)
{
    const hr_scan *scan = self->pool->scan;
    HR_TRY(scan->consumer->open(scan->shared, &self->context, &self->consumer, err));
    const hr_context *sources = scan->source->context ? scan->source->context : &self->context;
    self->reading = (hr_context){&self->context, .messenger = sources->messenger, .timeout = sources->timeout};
    return scan->source->connector->source->open_reader(scan->source->handle, self->number, &self->reading,
                                                        &self->reader, err);
}

static void disconnect_worker(worker *self)
{
    const hr_scan *scan = self->pool->scan;
    if (self->consumer)
        scan->consumer->close(self->consumer);
    scan->source->connector->source->close_reader(self->reader);
    self->consumer = self->reader = NULL;
}

static hr_status take_batch(worker *self, hr_batch *batch, hr_error *err)
{
    self->rows += batch->rows;
    self->bytes += batch->source_bytes;
    self->pool->rows += batch->rows;
    self->pool->bytes += batch->source_bytes;
    return self->pool->scan->consumer->take(self->consumer, batch, err);
}

static hr_status try_task(worker *self, const task *todo, unsigned attempt, hr_error *err)
{
    const hr_scan *scan = self->pool->scan;
    const hr_consumer *consumer = scan->consumer;
    const hr_source_ops *source = scan->source->connector->source;
    const hr_reading *reading = scan->readings->items[todo->reading];
    self->rows = self->bytes = 0;
    if (!self->consumer)
        HR_TRY(connect_worker(self, err));
    self->pool->underway = true;

    HR_AUTO(hr_batch) batch;
    hr_batch_init(&batch, reading->fields.count);
    /* The source starts first, and works while the target gets ready. */
    HR_TRY(source->start(self->reader, reading, todo->slice, err));
    if (consumer->begin)
        HR_TRY(consumer->begin(self->consumer, todo->reading, todo->slice, attempt, err));
    for (hr_read_result result = HR_READ_IDLE; result != HR_READ_END;) {
        HR_TRY(hr_context_check(&self->context, err));
        HR_TRY(source->read(self->reader, &batch, &result, err));
        if (result == HR_READ_BATCH)
            HR_TRY(take_batch(self, &batch, err));
        else if (result == HR_READ_IDLE && consumer->pause)
            HR_TRY(consumer->pause(self->consumer, err));
    }
    return consumer->end ? consumer->end(self->consumer, err) : HR_OK;
}

static hr_status run_task(worker *self, const task *todo, hr_error *err)
{
    pool *shared = self->pool;
    for (unsigned attempt = 0; try_task(self, todo, attempt, err) != HR_OK;) {
        if (!err->transient || attempt == shared->scan->retries)
            return attempt && err->transient ? hr_error_append(err, "; tried %u times", attempt + 1) : err->status;
        hr_log(&self->context, HR_LEVEL_WARNING, "trying slice %zu of %s again: %s", todo->slice + 1,
               shared->scan->readings->items[todo->reading]->table->label, err->message);
        shared->rows -= self->rows;
        shared->bytes -= self->bytes;
        disconnect_worker(self);
        HR_TRY(hr_context_back_off(&self->context, ++attempt, err));
    }
    return HR_OK;
}

/* All but the first worker are a help and no more: a server that has no connection for them fails no job. */
static bool join_in(worker *self, hr_error *err)
{
    self->context.stop = &self->pool->drained;
    hr_status status = HR_OK;
    while (status == HR_OK && !self->pool->underway)
        status = hr_context_sleep(&self->context, 0.001, err);
    if (status == HR_OK)
        status = connect_worker(self, err);
    if (status != HR_OK && status != HR_ERR_CANCELLED)
        hr_log(&self->context, HR_LEVEL_WARNING, "going on with one worker fewer: %s", err->message);
    self->context.stop = NULL;
    return status == HR_OK;
}

static hr_status work(worker *self, hr_error *err)
{
    pool *shared = self->pool;
    const hr_readings *readings = shared->scan->readings;
    if (self->number && !join_in(self, err))
        return HR_OK;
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
    if (work(self, &self->err) != HR_OK)
        note_failure(self->pool, &self->err);
    disconnect_worker(self);
    return NULL;
}

static size_t start_workers(pool *shared, worker *workers, size_t count)
{
    size_t started = 0;
    for (; started < count; started++) {
        workers[started] = (worker){shared, started, .context = shared->context};
        workers[started].context.parent = &shared->context;
        if (!hr_thread_start(&workers[started].thread, worker_main, &workers[started]))
            break;
    }
    return started;
}

static bool ends_within_a_tick(pthread_t thread)
{
    struct timespec deadline = hr_next_tick();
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
        for (size_t slice = 0; slice < reading->slices.count; slice++)
            *HR_PUSH(&run->arena, &shared.tasks) = (task){i, slice};
        run->progress.expected_rows += reading->where ? 0 : reading->table->rows;
    }

    worker *workers = HR_NEW(&run->arena, worker, scan->workers);
    size_t started = start_workers(&shared, workers, scan->workers);
    if (!started)
        return hr_fail(err, HR_ERR_SERVER, HR_NO_THREAD);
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
