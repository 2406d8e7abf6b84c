#include "connectors/airbyte/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base/bounds.h"

typedef struct reader {
    hr_airbyte_source *source;
    const hr_context *context;
    hr_airbyte_sync *sync;
    hr_arena arena;

    hr_airbyte_lines input;
    uint64_t limit;      /* the slice's end */
    bool is_inside_line; /* the first line belongs to the slice before */
    hr_buffer lines;     /* an hr_span for each row of the batch */
    hr_cast_rules rules;
    hr_cells cells;
    hr_airbyte_decoder decoder;
} reader;

hr_status hr_airbyte_slice(void *handle, hr_reading *reading, size_t wanted, hr_error *err)
{
    (void)err;
    hr_airbyte_source *source = handle;
    for (size_t i = 0; i < wanted; i++)
        *HR_PUSH(source->is_in_round ? &source->round_arena : source->endpoint.arena, &reading->slices) =
            "the records that the source has sent";
    return HR_OK;
}

static hr_status reader_open(void *source, size_t worker, const hr_context *context, void **handle, hr_error *err)
{
    (void)worker;
    (void)err;
    reader *self = *handle = hr_alloc(sizeof *self);
    self->source = source;
    self->context = context;
    return HR_OK;
}

static void reader_close(void *handle)
{
    reader *self = handle;
    if (!self)
        return;
    hr_arena_cleanup(&self->arena);
    hr_airbyte_lines_cleanup(&self->input);
    hr_buffer_cleanup(&self->lines);
    hr_cells_cleanup(&self->cells);
    hr_airbyte_decoder_cleanup(&self->decoder);
    free(self);
}

static bool has_chosen_type(hr_arena *arena, const hr_table_options *options, hr_field field)
{
    HR_EACH (choice, &options->types)
        if (hr_fields_match(&(hr_fields){&field, 1}, hr_unquote(arena, hr_split(arena, *choice, '=').items[0])))
            return true;
    return false;
}

static void start_decoder(reader *self, const hr_reading *reading)
{
    const hr_fields *fields = &reading->fields;
    hr_arena_cleanup(&self->arena);
    hr_airbyte_column *columns = HR_NEW(&self->arena, hr_airbyte_column, fields->count);
    self->rules = hr_table_rules(self->source->endpoint.rules, reading->table->options);
    hr_cell_column *cells = hr_cells_reset(&self->cells, fields->count, &self->rules);
    self->decoder.reads_fields = false;
    for (size_t i = 0; i < fields->count; i++) {
        const hr_field *field = &fields->items[i];
        columns[i] = *(const hr_airbyte_column *)field->detail;
        columns[i].refuses_codes = columns[i].type->kind == HR_TEXT && hr_type_is_numeric(field->type) &&
                                   !has_chosen_type(&self->arena, reading->table->options, *field);
        cells[i] = (hr_cell_column){field->name,
                                    field->declared,
                                    hr_type_with_nulls(&self->arena, field->type, columns[i].type->nullable),
                                    {HR_MARK_POINT}};
        self->decoder.reads_fields |= columns[i].origin == HR_AIRBYTE_FIELD;
    }
    hr_cells_start(&self->cells);
    hr_texts *unread = HR_NEW(&self->arena, hr_texts, 1);
    HR_EACH (field, &reading->table->fields)
        if (!hr_fields_find(fields, field->name))
            *HR_PUSH(&self->arena, unread) = field->name;
    self->decoder.columns = columns;
    self->decoder.stream = hr_airbyte_is_raw(reading->table) ? NULL : &self->sync->stream;
    self->decoder.has_met_extra = false;
    self->decoder.id_prefix = self->source->id_prefix;
    self->decoder.json.unread_keys = unread;
}

static hr_status reader_start(void *handle, const hr_reading *reading, size_t slice, hr_error *err)
{
    (void)err;
    reader *self = handle;
    self->sync = hr_airbyte_sync_of(reading->table);
    uint64_t start = self->sync->spool.start.bytes, size = self->sync->due_until.bytes - start;
    uint64_t first = start + size * slice / reading->slices.count;
    self->limit = start + size * (slice + 1) / reading->slices.count;
    self->is_inside_line = first > start;
    hr_airbyte_lines_cleanup(&self->input);
    self->input = (hr_airbyte_lines){&self->sync->spool, first - self->is_inside_line, start + size};
    start_decoder(self, reading);
    return HR_OK;
}

static const char *locate(void *handle, size_t row, hr_arena *arena)
{
    const reader *self = handle;
    const hr_span *line = (const hr_span *)self->lines.data + row;
    HR_AUTO(hr_buffer) key = {0};
    hr_json_value data = hr_airbyte_record_data(hr_json_document(*line));
    HR_EACH (name, &self->sync->key) {
        hr_json_value value = hr_json_at(data, &self->sync->stream.key.items[name - self->sync->key.items]);
        if (value.kind)
            hr_buffer_printf(&key, ", %s %.*s", *name, (int)HR_MIN(value.text.size, 100),
                             (const char *)value.text.data);
    }
    return hr_format(arena, "stream %s%s", self->sync->label, hr_buffer_text(&key));
}

static void warn_of_changes(reader *self)
{
    hr_span changes = self->decoder.changes.text;
    if (changes.size && !atomic_exchange(&self->sync->warned_of_changes, true))
        hr_log(self->context, HR_LEVEL_WARNING, "stream %s has values that the source itself has changed, such as %.*s",
               self->sync->label, (int)HR_MIN(changes.size, 500), (const char *)changes.data);
    self->decoder.changes = (hr_json_value){0};
}

static void decode_lines(reader *self, hr_batch *batch)
{
    hr_span line;
    while (self->input.offset < self->limit && batch->rows * batch->column_count < HR_MOST_CELLS_A_BATCH &&
           hr_airbyte_lines_take(&self->input, &line)) {
        if (!self->is_inside_line) {
            hr_buffer_append(&self->lines, &line, sizeof line);
            hr_airbyte_decode(&self->decoder, line, self->input.offset - line.size - 1, &self->cells, batch);
            batch->source_bytes += line.size + 1;
        }
        self->is_inside_line = false;
    }
}

static hr_status reader_read(void *handle, hr_batch *batch, hr_read_result *result, hr_error *err)
{
    reader *self = handle;
    hr_cells_begin_batch(&self->cells, batch);
    self->lines.size = 0;
    while (!batch->rows && self->input.offset < self->limit) {
        HR_TRY(hr_airbyte_lines_fill(&self->input, err));
        decode_lines(self, batch);
    }
    HR_EACH (fault, &self->cells.faults)
        fault->record = ((const hr_span *)self->lines.data)[fault->row];
    hr_cells_end_batch(&self->cells, batch);
    batch->locate = locate;
    batch->reader = self;
    warn_of_changes(self);
    if (self->decoder.has_met_extra && !self->sync->has_extra_column) {
        self->sync->needs_extra_column = true;
        return hr_fail(err, HR_ERR_DATA, "stream %s has fields that its schema lacks", self->sync->label);
    }
    *result = batch->rows ? HR_READ_BATCH : HR_READ_END;
    return HR_OK;
}

const hr_reader_ops hr_airbyte_reader_ops = {
    .open = reader_open, .start = reader_start, .read = reader_read, .close = reader_close};
