#include "connectors/file/append.h"

#include "connectors/file/content.h"
#include "connectors/file/source.h"
#include "core/base/utf8.h"

static void close_source(hr_file_source **source)
{
    hr_file_source_ops.close(*source);
}

static hr_status refuse_append(const hr_file *file, const char *reason, hr_error *err)
{
    return hr_fail(err, HR_ERR_DATA, "cannot append to %s: %s", file->label, reason);
}

/* Reads it to its end, which shows that it is whole, and that new rows after it will be read as they were meant. */
static hr_status read_old_file(hr_file_source *old, bool *needs_line_end, hr_error *err)
{
    hr_file *file = old->files.items;
    HR_AUTO(hr_input) *input = NULL;
    HR_TRY(hr_file_open(old, file, old->arena, old->endpoint.context, &input, err));
    HR_TRY(hr_input_fill(input, file->start, 0, err));
    size_t start = HR_MIN(file->start, hr_input_ready(input).size);
    *needs_line_end = start && hr_input_ready(input).data[start - 1] != '\n';
    input->taken += start;
    do {
        HR_TRY(hr_input_fill(input, 2 * hr_input_ready(input).size + 1, 0, err));
        hr_span text = hr_input_ready(input);
        if (text.size) {
            *needs_line_end = text.data[text.size - 1] != '\n';
            hr_input_end_line(input, '\n');
            text = hr_input_ready(input);
            text.size = hr_csv_skim(&file->dialect, text, NULL);
            if (!hr_utf8_valid(text.data, text.size))
                return refuse_append(file, "it is not UTF-8, as the new rows would be", err);
        }
        input->taken += text.size;
    } while (!input->ended && hr_input_ready(input).size <= old->endpoint.max_row_bytes);
    return hr_input_ready(input).size ? refuse_append(file, "a quote is never closed; is it cut short?", err) : HR_OK;
}

static void close_reader(void **reader)
{
    hr_file_source_ops.reader->close(*reader);
}

/* The same for a binary file, whose end only its decoder can check. */
static hr_status decode_old_file(hr_file_source *old, const hr_table *table, hr_error *err)
{
    const hr_reader_ops *ops = hr_file_source_ops.reader;
    hr_reading reading = {table, {table->fields.items, 1}};
    __attribute__((cleanup(close_reader))) void *reader = NULL;
    HR_AUTO(hr_batch) batch = {0};
    hr_batch_init(&batch, reading.fields.count);
    HR_TRY(hr_file_source_ops.slice(old, &reading, 1, err));
    HR_TRY(ops->open(old, 0, old->endpoint.context, &reader, err));
    HR_TRY(ops->start(reader, &reading, 0, err));
    for (hr_read_result result = HR_READ_BATCH; result != HR_READ_END;)
        HR_TRY(ops->read(reader, &batch, &result, err));
    return HR_OK;
}

/* Among its numbers, 1.234 would be read as a thousand and more. */
static bool has_decimal_commas(const hr_file_source *old, const hr_fields *fields)
{
    HR_EACH (column, &old->columns)
        if (hr_guess_uniform_notation(&column->guess).mark == HR_MARK_COMMA &&
            hr_type_is_numeric(hr_fields_find(fields, column->name)->type))
            return true;
    return false;
}

static hr_status open_old_file(hr_file_sink *sink, const hr_file_load *load, hr_file_source **old, hr_tables *tables,
                               hr_error *err)
{
    HR_TRY(hr_file_source_open(&sink->endpoint, &sink->options, load->stage.output.path, old, err));
    HR_TRY(hr_file_source_ops.find(*old, NULL, tables, err));
    return hr_file_source_ops.describe(*old, tables, err);
}

/* A file that cannot be read is left to hr_append_follow_old_file to refuse. */
hr_fields hr_append_find_stored(void *handle, const hr_writing *writing)
{
    __attribute__((cleanup(close_source))) hr_file_source *old = NULL;
    hr_tables tables = {0};
    hr_error ignored;
    if (!writing->target.is_overwritten || writing->spec.mode != HR_MODE_APPEND ||
        open_old_file(handle, writing->detail, &old, &tables, &ignored) != HR_OK)
        return (hr_fields){0};
    return tables.items->fields;
}

static bool is_alike(const hr_file_source *old, const hr_fields *old_fields, const hr_fields *fields)
{
    const hr_file *file = old->files.items;
    bool is_text = old->ops->row != NULL;
    if (is_text && (!file->can_be_cut || file->dialect.line_end != '\n'))
        return false;
    if (old->ops->has_named_values)
        return true;
    bool is_same = old_fields->count == fields->count;
    for (size_t i = 0; is_same && i < fields->count; i++)
        is_same = (old->lacks_names || hr_fields_match(old_fields, fields->items[i].name) == &old_fields->items[i]) &&
                  (is_text || hr_text_equal(old_fields->items[i].declared, fields->items[i].declared));
    return is_same;
}

hr_status hr_append_follow_old_file(hr_file_sink *sink, const hr_writing *writing, hr_error *err)
{
    hr_file_load *load = writing->detail;
    __attribute__((cleanup(close_source))) hr_file_source *old = NULL;
    hr_tables tables = {0};
    HR_TRY(open_old_file(sink, load, &old, &tables, err));
    const hr_file *file = old->files.items;
    const hr_fields *fields = &tables.items->fields;
    hr_texts names = hr_fields_names(sink->arena, fields);
    if (file->format != sink->format || !is_alike(old, fields, &writing->spec.fields))
        return hr_fail(err, HR_ERR_USAGE,
                       "the new rows are not like those of %s, which is %s with the columns %.500s; match them with "
                       "--columns and --type",
                       load->stage.output.label, file->format->name, hr_join(sink->arena, &names, ", "));
    if (has_decimal_commas(old, fields))
        return refuse_append(file, "it has decimal commas, and the new rows would have points", err);
    if (old->ops->row)
        HR_TRY(read_old_file(old, &load->needs_line_end, err));
    else
        HR_TRY(decode_old_file(old, tables.items, err));
    load->delimiter = file->dialect.delimiter;
    if (load->compression.codec != file->codec)
        load->compression = (hr_compression){file->codec};
    return HR_OK;
}

hr_status hr_append_ends_target(void *handle, const hr_writing *writing, bool *does, hr_error *err)
{
    (void)handle;
    const hr_file_load *load = writing->detail;
    const hr_output *output = &load->stage.output;
    uint64_t old_size = writing->target.table.bytes, added = output->size - old_size;
    *does = false;
    if (!load->appends || !output->draft || added > old_size)
        return HR_OK;
    HR_AUTO(hr_input) *old = NULL;
    HR_AUTO(hr_input) *staged = NULL;
    HR_TRY(output->storage->read(output->path, old_size - added, added, load->context, &old, err));
    HR_TRY(output->storage->read(output->draft, old_size, added, load->context, &staged, err));
    for (size_t size = 1; size; old->taken += size, staged->taken += size, added -= size) {
        HR_TRY(hr_input_fill(old, 1, 0, err));
        HR_TRY(hr_input_fill(staged, 1, 0, err));
        size = HR_MIN(hr_input_ready(old).size, hr_input_ready(staged).size);
        if (size && memcmp(hr_input_ready(old).data, hr_input_ready(staged).data, size) != 0)
            return HR_OK;
    }
    *does = !added;
    return HR_OK;
}
