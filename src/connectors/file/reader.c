#include "connectors/file/reader.h"

#include <stdlib.h>

#include "connectors/file/content.h"
#include "connectors/file/slices.h"
#include "core/base/bounds.h"

enum { BATCH_BYTES = 192 << 10 };

static hr_status reader_open(void *source, size_t worker, const hr_context *context, void **handle, hr_error *err)
{
    (void)worker;
    (void)err;
    hr_file_reader *reader = *handle = hr_alloc(sizeof *reader);
    reader->source = source;
    reader->context = context;
    return HR_OK;
}

static void close_file(hr_file_reader *reader)
{
    hr_input_free(reader->input);
    reader->input = NULL;
    reader->is_open = false;
    if (reader->decoder)
        reader->source->ops->close(reader->decoder);
    reader->decoder = NULL;
    hr_arena_cleanup(&reader->arena);
}

static void reader_close(void *handle)
{
    hr_file_reader *reader = handle;
    if (!reader)
        return;
    close_file(reader);
    hr_cells_cleanup(&reader->cells);
    free(reader);
}

static hr_status open_whole(hr_file_reader *reader, hr_error *err)
{
    hr_file_source *source = reader->source;
    hr_file again = *reader->file;
    if (!source->is_stream) {
        HR_TRY(hr_file_open(source, &again, &reader->arena, reader->context, &reader->input, err));
    } else if (source->stream) {
        reader->input = source->stream;
        reader->input->context = reader->context;
        source->stream = NULL;
    } else {
        return hr_fail(err, HR_ERR_USAGE, "it can be read only once");
    }
    HR_TRY(hr_input_fill(reader->input, again.start, 0, err));
    reader->input->taken += HR_MIN(again.start, hr_input_ready(reader->input).size);
    reader->line = again.first_line;
    return HR_OK;
}

static hr_status open_part(hr_file_reader *reader, hr_file_range *part, hr_error *err)
{
    const char *path = reader->file->info.path;
    HR_TRY(hr_file_cut(reader->source, part, reader->context, err));
    reader->line = part->line;
    if (part->bytes) {
        reader->input = part->bytes;
        reader->input->context = reader->context;
        part->bytes = NULL;
        return HR_OK;
    }
    return hr_storage_of(path)->read(path, part->start, part->end - HR_MIN(part->start, part->end), reader->context,
                                     &reader->input, err);
}

static hr_status open_file(hr_file_reader *reader, hr_file_range *part, hr_error *err)
{
    close_file(reader);
    reader->wanted = BATCH_BYTES;
    reader->text.size = 0;
    reader->is_open = true;
    reader->part_start = part ? part->after : 0;
    reader->part_end = part ? part->limit : UINT64_MAX;
    if (reader->source->ops->read)
        return reader->source->ops->begin(reader, err);
    if (part)
        HR_TRY(open_part(reader, part, err));
    else
        HR_TRY(open_whole(reader, err));
    return reader->source->ops->begin(reader, err);
}

static hr_status reader_start(void *handle, const hr_reading *reading, size_t slice, hr_error *err)
{
    hr_file_reader *reader = handle;
    hr_file_range *range = (hr_file_range *)reading->detail + slice;
    reader->reading = reading;
    if (!range->file_count)
        return HR_OK;
    reader->file = &reader->source->files.items[range->first_file];
    reader->past_last_file = reader->file + range->file_count;
    return open_file(reader, range->limit ? range : NULL, err) == HR_OK ? HR_OK : hr_file_blame(reader->file, err);
}

static const char *locate_row(void *handle, size_t row, hr_arena *arena)
{
    hr_file_reader *reader = handle;
    return hr_file_locate(reader, reader->source->ops->row(reader, row).data, arena);
}

static hr_status hand_over_faults(hr_file_reader *reader, hr_batch *batch, hr_error *err)
{
    hr_file_source *source = reader->source;
    hr_cells *cells = &reader->cells;
    HR_EACH (fault, &cells->faults)
        fault->record = source->ops->row(reader, fault->row);
    hr_cells_end_batch(cells, batch);
    batch->locate = locate_row;
    batch->reader = reader;
    if (cells->has_doubt && source->sample_is_partial && !source->is_stream) {
        source->has_misguessed = true;
        return hr_fail_at_fault(batch, batch->faults.items, HR_ERR_DATA, err);
    }
    return cells->ambiguous ? hr_fail_at_fault(batch, cells->ambiguous, HR_ERR_DATA, err) : HR_OK;
}

static hr_status check_unchanged(hr_file_reader *reader, hr_error *err)
{
    const hr_file_info *then = &reader->file->info;
    hr_file_info now;
    HR_TRY(hr_storage_of(then->path)->stat(&reader->arena, then->path, reader->context, &now, err));
    if (!hr_text_equal(now.version, then->version))
        return hr_file_fail_changed(err);
    return HR_OK;
}

static hr_status finish_file(hr_file_reader *reader, hr_error *err)
{
    if (!reader->source->is_stream && !reader->source->ops->has_constant_files)
        HR_TRY(check_unchanged(reader, err));
    if (reader->source->ops->end)
        HR_TRY(reader->source->ops->end(reader, err));
    if (reader->file + 1 == reader->past_last_file) {
        close_file(reader);
        return HR_OK;
    }
    reader->file++;
    return open_file(reader, NULL, err);
}

/* Nothing of the text could be taken. */
static hr_status want_more(hr_file_reader *reader, hr_error *err)
{
    size_t limit = reader->source->endpoint.max_row_bytes;
    if (reader->input->ended && reader->text.size == hr_input_ready(reader->input).size)
        return finish_file(reader, err);
    if (reader->text.size > limit && reader->source->ops->row) {
        hr_fail_row_size(err, reader->text.size, limit);
        return hr_file_fail_at(reader, reader->text.data, err);
    }
    reader->wanted = HR_MAX(reader->wanted, HR_MIN(2 * reader->text.size, reader->text.size + limit));
    return HR_OK;
}

static hr_status read_some(hr_file_reader *reader, hr_batch *batch, double deadline, hr_error *err)
{
    const hr_format_reader *ops = reader->source->ops;
    hr_input *input = reader->input;
    /* The last batch may have pointed into its text until now. */
    reader->line += ops->row ? hr_count_byte(reader->text, reader->file->dialect.line_end) : 0;
    HR_TRY(hr_input_fill(input, reader->wanted, deadline, err));
    if (ops->row && !ops->takes_unended_line)
        hr_input_end_line(input, reader->file->dialect.line_end);
    reader->text = hr_input_ready(input);
    reader->text.size = HR_MIN(reader->text.size, reader->wanted);
    reader->located = NULL;
    batch->rows = batch->source_bytes = 0;
    HR_TRY(ops->decode(reader, batch, err));
    if (!batch->source_bytes) {
        hr_status status = want_more(reader, err);
        reader->text.size = 0;
        return status;
    }
    reader->wanted = BATCH_BYTES;
    reader->text.size = batch->source_bytes;
    input->taken += batch->source_bytes;
    return ops->row ? hand_over_faults(reader, batch, err) : HR_OK;
}

static hr_status read_ranges(hr_file_reader *reader, hr_batch *batch, hr_error *err)
{
    HR_TRY(reader->source->ops->read(reader, batch, err));
    return batch->rows ? HR_OK : finish_file(reader, err);
}

static hr_status reader_read(void *handle, hr_batch *batch, hr_read_result *result, hr_error *err)
{
    hr_file_reader *reader = handle;
    size_t bytes = batch->rows = 0;
    for (double idle_at = hr_now() + HR_IDLE_SECONDS; reader->is_open && !batch->rows && hr_now() < idle_at;) {
        hr_status status =
            reader->source->ops->read ? read_ranges(reader, batch, err) : read_some(reader, batch, idle_at, err);
        if (status != HR_OK)
            return hr_file_blame(reader->file, err);
        bytes += batch->source_bytes;
    }
    batch->source_bytes = bytes;
    *result = batch->rows ? HR_READ_BATCH : reader->is_open ? HR_READ_IDLE : HR_READ_END;
    return HR_OK;
}

const hr_reader_ops hr_file_reader_ops = {
    .open = reader_open, .start = reader_start, .read = reader_read, .close = reader_close};
