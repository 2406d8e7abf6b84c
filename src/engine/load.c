#include "engine/load.h"

#include <stdlib.h>

#include "engine/scan.h"

typedef struct load {
    const hr_sink *sink;
    hr_copy_plan *plan;
    hr_cast_rules rules;
    pthread_mutex_t lock; /* over the transfers' rows and losses */
} load;

typedef struct loader {
    load *load;
    const hr_sink_ops *ops;
    void *writer;
    hr_caster caster;
} loader;

static hr_status loader_open(void *shared, const hr_context *context, void **state, hr_error *err)
{
    load *whole = shared;
    loader *self = *state = hr_alloc(sizeof *self);
    *self = (loader){whole, whole->sink->connector->sink, .caster.rules = whole->rules};
    return self->ops->open_writer(whole->sink->handle, context, &self->writer, err);
}

static void loader_close(void *state)
{
    loader *self = state;
    self->ops->close_writer(self->writer);
    hr_caster_cleanup(&self->caster);
    free(self);
}

static hr_status cast_column(loader *self, hr_transfer *transfer, size_t index, hr_column *column, hr_error *err)
{
    hr_caster *caster = &self->caster;
    hr_cast_column(caster, transfer->casts[index], column);
    if (caster->refusals.count)
        return hr_fail(
            err, HR_ERR_DATA, "column \"%s\": %s", transfer->reading.fields.items[index].name,
            hr_refusal_explain(&caster->arena, caster->refusals.items, transfer->writing.fields.items[index].declared));
    if (caster->losses.rounded || caster->losses.nulled || caster->losses.clamped) {
        pthread_mutex_lock(&self->load->lock);
        transfer->losses[index].rounded += caster->losses.rounded;
        transfer->losses[index].nulled += caster->losses.nulled;
        transfer->losses[index].clamped += caster->losses.clamped;
        pthread_mutex_unlock(&self->load->lock);
    }
    return HR_OK;
}

static hr_status loader_take(void *state, size_t reading, hr_batch *batch, hr_error *err)
{
    loader *self = state;
    hr_transfer *transfer = &self->load->plan->transfers.items[reading];
    for (size_t i = 0; i < batch->column_count; i++)
        HR_TRY(cast_column(self, transfer, i, &batch->columns[i], err));
    pthread_mutex_lock(&self->load->lock);
    transfer->rows += batch->rows;
    pthread_mutex_unlock(&self->load->lock);
    return self->ops->write(self->writer, &transfer->writing, batch, err);
}

static hr_status loader_settle(void *state, hr_error *err)
{
    loader *self = state;
    return self->ops->commit(self->writer, err);
}

hr_status hr_load(hr_run *run, const hr_source *source, const hr_sink *sink, hr_copy_plan *plan, hr_error *err)
{
    static const hr_consumer consumer = {loader_open, loader_take, loader_settle, loader_close};
    load whole = {sink, plan, run->rules, PTHREAD_MUTEX_INITIALIZER};
    hr_status status =
        hr_scan_run(run, &(hr_scan){source, &plan->readings, plan->workers, &consumer, &whole, "loading"}, err);
    run->totals.rows_read = run->progress.rows;
    run->totals.bytes_read = run->progress.bytes;
    return status;
}
