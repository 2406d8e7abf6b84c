#include "engine/capture/supply.h"

#include <stdlib.h>

enum { SMALL_BYTES = 8 << 20 };

typedef struct reader {
    const hr_change_supply *supply;
    const hr_context *context;
    hr_buffer chunk, rows, stamps;

    /* Of the slice. */
    hr_reading logged; /* without the delete mark */
    const hr_field *mark;
    void *decoder;
    size_t next_chunk, end_chunk;
    size_t next_row; /* of the chunk */
} reader;

static hr_status slice(void *handle, hr_reading *reading, size_t wanted, hr_error *err)
{
    (void)err;
    const hr_change_supply *supply = handle;
    while (reading->slices.count < HR_MAX(HR_MIN(wanted, supply->changes->chunks.count), 1))
        *HR_PUSH(supply->spool->arena, &reading->slices) = "the changes from the log";
    return HR_OK;
}

static hr_status reader_open(void *supply, size_t worker, const hr_context *context, void **handle, hr_error *err)
{
    (void)worker;
    (void)err;
    reader *self = *handle = hr_alloc(sizeof *self);
    *self = (reader){supply, context};
    return HR_OK;
}

static void close_decoder(reader *self)
{
    if (self->decoder)
        self->supply->decoder->close(self->decoder);
    self->decoder = NULL;
}

static void reader_close(void *handle)
{
    reader *self = handle;
    if (!self)
        return;
    close_decoder(self);
    hr_buffer_cleanup(&self->chunk);
    hr_buffer_cleanup(&self->rows);
    hr_buffer_cleanup(&self->stamps);
    free(self);
}

static hr_status reader_start(void *handle, const hr_reading *reading, size_t slice, hr_error *err)
{
    reader *self = handle;
    const hr_change_supply *supply = self->supply;
    close_decoder(self);
    self->rows.size = self->next_row = 0;
    self->next_chunk = supply->changes->chunks.count * slice / reading->slices.count;
    self->end_chunk = supply->changes->chunks.count * (slice + 1) / reading->slices.count;
    /* The planner reads the mark last. */
    self->mark = hr_fields_find(&reading->fields, HR_DELETE_MARK);
    self->logged = *reading;
    self->logged.fields.count -= self->mark != NULL;
    if (!supply->decoder)
        return HR_OK;
    return supply->decoder->open(supply->log, supply->table, &self->logged, self->context, &self->decoder, err);
}

static void mark_deletes(const reader *self, const uint8_t *const *rows, size_t count, hr_column *column)
{
    hr_column_reset(column, self->mark->type);
    for (size_t i = 0; i < count; i++)
        if (rows[i][-1])
            hr_column_append_fixed(column, self->mark->type, &(bool){true});
        else
            hr_column_append_null(column, self->mark->type);
}

static const hr_stamp *list_stamps(reader *self, const uint8_t *const *rows, size_t count)
{
    self->stamps.size = 0;
    for (size_t i = 0; i < count; i++)
        hr_buffer_append(&self->stamps, rows[i] + hr_load32(rows[i] - HR_CHUNK_ROW_HEADER) - sizeof(hr_stamp),
                         sizeof(hr_stamp));
    return (const void *)self->stamps.data;
}

static size_t rows_left(const reader *self)
{
    return self->rows.size / sizeof(uint8_t *) - self->next_row;
}

static hr_status read_chunk(reader *self, hr_error *err)
{
    const hr_change_supply *supply = self->supply;
    HR_TRY(hr_change_spool_read(supply->spool, &supply->changes->chunks.items[self->next_chunk++], &self->chunk, err));
    self->rows.size = self->next_row = 0;
    for (size_t at = 0; at < self->chunk.size; at += HR_CHUNK_ROW_HEADER + hr_load32(self->chunk.data + at))
        *(const uint8_t **)hr_buffer_extend(&self->rows, sizeof(uint8_t *)) =
            self->chunk.data + at + HR_CHUNK_ROW_HEADER;
    return HR_OK;
}

static hr_status decode(reader *self, const uint8_t *const *rows, hr_batch *batch, hr_error *err)
{
    if (self->decoder)
        return self->supply->decoder->decode(self->decoder, rows, rows_left(self), batch, err);
    for (size_t i = 0; i < batch->column_count; i++) {
        hr_column_reset(&batch->columns[i], self->logged.fields.items[i].type);
        hr_column_append_null(&batch->columns[i], self->logged.fields.items[i].type);
    }
    batch->rows = 1;
    return HR_OK;
}

static hr_status reader_read(void *handle, hr_batch *batch, hr_read_result *result, hr_error *err)
{
    reader *self = handle;
    if (!rows_left(self) && self->next_chunk < self->end_chunk)
        HR_TRY(read_chunk(self, err));
    *result = rows_left(self) ? HR_READ_BATCH : HR_READ_END;
    if (*result == HR_READ_END)
        return HR_OK;

    const uint8_t *const *rows = (const uint8_t *const *)self->rows.data + self->next_row;
    size_t columns = batch->column_count;
    batch->column_count = self->logged.fields.count;
    batch->source_bytes = 0;
    hr_status status = decode(self, rows, batch, err);
    batch->column_count = columns;
    HR_TRY(status);
    batch->stamps = NULL;
    if (self->mark)
        mark_deletes(self, rows, batch->rows, &batch->columns[self->logged.fields.count]);
    else if (hr_has_stamps(self->supply->changes))
        batch->stamps = list_stamps(self, rows, batch->rows);
    self->next_row += batch->rows;
    /* The decoder has counted more if it has fetched large values. */
    const uint8_t *end = rows_left(self) ? rows[batch->rows] : self->chunk.data + self->chunk.size;
    batch->source_bytes = HR_MAX(batch->source_bytes, (size_t)(end - *rows));
    return HR_OK;
}

static void add_mark(hr_arena *arena, hr_table *table)
{
    hr_fields fields = {0};
    HR_EACH (field, &table->fields)
        *HR_PUSH(arena, &fields) = *field;
    *HR_PUSH(arena, &fields) = (hr_field){
        HR_DELETE_MARK, "boolean", hr_type_with_nulls(arena, hr_type_new(arena, HR_BOOL), true), .implicit = true};
    table->fields = fields;
}

void hr_change_supply_attach(hr_arena *arena, const hr_change_supply *supply, hr_table *table)
{
    static const hr_reader_ops reader_ops = {reader_open, reader_start, reader_read, reader_close};
    const hr_supply made = {hr_arena_copy(arena, supply, sizeof *supply), slice, &reader_ops};
    table->supply = hr_arena_copy(arena, &made, sizeof made);
    table->rows = supply->changes->rows;
    table->bytes = supply->changes->bytes;
    table->is_small = table->bytes <= SMALL_BYTES;
    if (hr_has_stamps(supply->changes) ? table->options->deleted_when != NULL : !supply->changes->truncated_at)
        add_mark(arena, table);
}

void hr_change_supply_adapt(hr_arena *arena, hr_table_options *options)
{
    hr_check_specs on_values = {0};
    HR_EACH (check, &options->checks)
        if (check->kind < HR_CHECK_EMPTY)
            *HR_PUSH(arena, &on_values) = *check;
    options->checks = on_values;
    options->verify = false;
    options->compare_with = options->compare_columns = options->compare_by = options->split_by = NULL;
    options->source_keeps_position = true;
}

static const hr_source_ops no_functions = {0};
static const hr_connector log_connector = {.name = "log", .source = &no_functions};
const hr_source hr_change_source = {&log_connector};
