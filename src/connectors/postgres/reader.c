#include "connectors/postgres/reader.h"

#include <stdlib.h>

#include "connectors/postgres/copy_out.h"
#include "connectors/postgres/source.h"

typedef struct reader {
    hr_pg *pg; /* the leader, or `own` */
    hr_pg own;
    const hr_context *leaders_context;
    hr_arena arena;

    hr_pg_copy_out copy;
    hr_pgcopy_decoder decoder;
    size_t batch_bytes;
    uint64_t rows;
} reader;

/* The leader reads too. That saves a connection, and one worker can always go on where no other can join it. */
hr_status hr_pg_reader_open(void *handle, size_t worker, const hr_context *context, void **out, hr_error *err)
{
    hr_pg_source *source = handle;
    hr_pg *leader = &source->catalog.pg;
    reader *self = *out = hr_alloc(sizeof *self);
    if (worker == 0) {
        self->pg = leader;
        self->leaders_context = leader->context;
        leader->context = context;
        return HR_OK;
    }
    self->pg = &self->own;
    HR_TRY(hr_pg_open_twin(self->pg, leader, context, &self->arena, err));
    return hr_pg_join(source, self->pg, err);
}

void hr_pg_reader_close(void *handle)
{
    reader *self = handle;
    if (!self)
        return;
    if (self->leaders_context)
        self->pg->context = self->leaders_context;
    if (!self->leaders_context || self->pg->busy)
        hr_pg_close(self->pg);
    hr_pg_copy_out_cleanup(&self->copy);
    hr_pgcopy_decoder_cleanup(&self->decoder);
    hr_arena_cleanup(&self->arena);
    free(self);
}

hr_status hr_pg_reader_start(void *handle, const hr_reading *reading, const char *slice, hr_error *err)
{
    /* A sink pays for each column of each batch, so a wide table gets larger ones. */
    enum { FEWEST_BYTES = 256 << 10, BYTES_A_COLUMN = 4 << 10, MOST_BYTES = 2 << 20 };
    reader *self = handle;
    hr_pgcopy_decoder_cleanup(&self->decoder);
    self->decoder = (hr_pgcopy_decoder){hr_pg_layout(&self->arena, &reading->fields),
                                        .max_row_bytes = self->pg->endpoint.max_row_bytes};
    self->batch_bytes = HR_MIN(HR_MAX(reading->fields.count * BYTES_A_COLUMN, FEWEST_BYTES), MOST_BYTES);
    self->rows = 0;
    return hr_pg_copy_out_start(&self->copy, self->pg,
                                hr_format(&self->arena, "COPY (%s) TO STDOUT (FORMAT binary)", slice), err);
}

hr_status hr_pg_reader_read(void *handle, hr_batch *batch, hr_read_result *result, hr_error *err)
{
    reader *self = handle;
    hr_pgcopy_begin_batch(&self->decoder, batch);
    double idle_at = hr_now() + HR_IDLE_SECONDS;
    while (!self->copy.ended && batch->source_bytes < self->batch_bytes && hr_now() < idle_at)
        HR_TRY(hr_pg_copy_out_pump(&self->copy, &self->decoder, batch, self->batch_bytes, err));
    self->rows += batch->rows;
    *result = batch->rows ? HR_READ_BATCH : self->copy.ended ? HR_READ_END : HR_READ_IDLE;
    if (*result != HR_READ_END)
        return HR_OK;
    if (!self->decoder.ended)
        return hr_fail(err, HR_ERR_SERVER, "the COPY data of %s is cut short", self->pg->label);
    return hr_sql_confirm_rows("in the COPY", self->rows, self->pg->last_count, err);
}
