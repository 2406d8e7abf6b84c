#include "connectors/file/slices.h"

#include <inttypes.h>

enum { FILES_A_WORKER = 8, MOST_SLICES_OF_SMALL_FILES = 8 };

/* Each worker holds one such part in memory. */
enum { REMOTE_PART_BYTES = 16 << 20 };

typedef struct slicer {
    hr_file_source *source;
    hr_reading *reading;
    HR_LIST(hr_file_range) ranges;
} slicer;

static void add_range(slicer *self, hr_file_range range, const char *label)
{
    *HR_PUSH(self->source->arena, &self->ranges) = range;
    *HR_PUSH(self->source->arena, &self->reading->slices) = label;
}

static void add_whole_files(slicer *self, size_t first, size_t end)
{
    const char *label = self->source->files.items[first].label;
    if (end > first)
        add_range(self, (hr_file_range){first, end - first},
                  end - first > 1 ? hr_format(self->source->arena, "%s and %zu more", label, end - first - 1) : label);
}

hr_status hr_file_slice(void *handle, hr_reading *reading, size_t wanted, hr_error *err)
{
    hr_file_source *source = handle;
    if (source->is_stream && source->was_sliced)
        return hr_fail(err, HR_ERR_USAGE, "%s can be read only once", reading->table->label);
    if (source->ops->check_reading)
        HR_TRY(source->ops->check_reading(source, reading, err));
    source->was_sliced = true;
    uint64_t total = 0;
    HR_EACH (file, &source->files)
        total += file->info.size;
    /* In a bucket even a small file takes some requests, so many are worth several workers. */
    if (source->files.count && !source->endpoint.jobs && hr_storage_of(source->files.items->info.path)->is_remote)
        wanted = HR_MAX(wanted, HR_MIN(source->files.count / FILES_A_WORKER, MOST_SLICES_OF_SMALL_FILES));
    slicer self = {source, reading};
    /* So that every range has one before it. */
    *HR_PUSH(source->arena, &self.ranges) = (hr_file_range){0};
    if (!source->files.count)
        add_range(&self, (hr_file_range){0}, "no file");
    uint64_t share =
                 !source->files.count || source->files.items->format->is_unordered ? 0 : total / HR_MAX(wanted, 1) + 1,
             gathered = 0;
    size_t first = 0;
    for (size_t i = 0; i < source->files.count; i++) {
        const hr_file *file = &source->files.items[i];
        uint64_t size = file->info.size,
                 parts = share && file->is_seekable && file->can_be_cut ? (size + share / 2) / share : 1;
        if (parts > 1 && !source->ops->read && hr_storage_of(file->info.path)->is_remote)
            parts = HR_MAX(parts, size / REMOTE_PART_BYTES + 1);
        gathered += size;
        if (parts < 2 && gathered < share && i + 1 < source->files.count)
            continue;
        add_whole_files(&self, first, parts < 2 ? i + 1 : i);
        for (uint64_t part = 1; parts > 1 && part <= parts; part++)
            add_range(&self,
                      (hr_file_range){i, 1, part == parts ? size : HR_MAX(size / parts * part, 1),
                                      part > 1 ? self.ranges.items[self.ranges.count - 1].limit : 0},
                      hr_format(source->arena, "%s, part %" PRIu64 " of %" PRIu64, file->label, part, parts));
        first = i + 1;
        gathered = 0;
    }
    HR_EACH (range, &self.ranges)
        *HR_PUSH(source->arena, &source->held) = &range->bytes;
    reading->detail = self.ranges.items + 1;
    return HR_OK;
}

/* The part before this one in its file, or NULL. */
static hr_file_range *part_before(hr_file_range *part)
{
    return part[-1].limit && part[-1].first_file == part->first_file ? part - 1 : NULL;
}

static hr_status cut_part(hr_file_source *source, hr_file_range *part, const hr_context *context, hr_error *err)
{
    const hr_file *file = &source->files.items[part->first_file];
    const hr_file_range *before = part_before(part);
    part->start = before ? before->end : file->start;
    part->line = before ? before->next_line : file->first_line;
    uint64_t end = part->limit == file->info.size ? part->limit : part->start, line = part->line;
    HR_AUTO(hr_input) *input = NULL;
    const char *path = file->info.path;
    HR_TRY(hr_storage_of(path)->read(path, end, part->limit - HR_MIN(end, part->limit), context, &input, err));
    input->keeps_taken = hr_storage_of(path)->is_remote && end < part->limit;
    /* A record past the limit on rows is left to the reader of the next part, to refuse. */
    while (!input->ended && hr_input_ready(input).size <= source->endpoint.max_row_bytes) {
        HR_TRY(hr_input_fill(input, 2 * hr_input_ready(input).size + 1, 0, err));
        size_t whole = hr_csv_skim(&file->dialect, hr_input_ready(input), &line);
        input->taken += whole;
        end += whole;
    }
    part->end = end;
    part->next_line = line;
    part->is_cut = true;
    if (input->keeps_taken) {
        input->bytes.size = input->taken;
        input->taken = 0;
        input->keeps_taken = false;
        input->ended = true;
        part->bytes = input;
        input = NULL;
    }
    return HR_OK;
}

hr_status hr_file_cut(hr_file_source *source, hr_file_range *part, const hr_context *context, hr_error *err)
{
    hr_status status = HR_OK;
    HR_LOCK(&source->lock);
    hr_file_range *next = part;
    while (part_before(next) && !part_before(next)->is_cut)
        next--;
    for (; status == HR_OK && !part->is_cut; next++)
        status = cut_part(source, next, context, err);
    return status;
}
