/* Finds the files, and what is in them. */
#include "connectors/file/source.h"

#include <errno.h>
#include <stdlib.h>

#include "connectors/file/content.h"
#include "connectors/file/dataset/listing.h"
#include "connectors/file/formats.h"
#include "connectors/file/reader.h"
#include "connectors/file/slices.h"
#include "core/base/parallel.h"

/* A file that misleads us in its sample is examined again, whole. A stream cannot be, so it gets a larger one. */
enum { SAMPLE_BYTES = 1 << 20, STREAM_SAMPLE_BYTES = 16 << 20 };

static hr_status add_file(hr_file_source *source, const hr_file_info *info, hr_error *err)
{
    const char *path = info->path;
    if (info->type == HR_FILE_MISSING)
        return hr_fail(err, HR_ERR_USAGE, "cannot read the %s %s: %s%s", source->endpoint.role, path,
                       hr_system_error(ENOENT),
                       strchr(path, ':') && !hr_storage_of(path)->is_remote
                           ? "; a database's URL starts with postgres:// or the like"
                           : "");
    if (info->type == HR_FILE_FOLDER)
        return hr_fail(err, HR_ERR_USAGE,
                       "%s is a folder; name its files with a pattern such as '%s/*.csv', or load each as a table with "
                       "--table '*'",
                       path, path);
    *HR_PUSH(source->arena, &source->files) = (hr_file){*info, hr_text_equal(path, "-") ? "standard input" : path};
    source->is_stream |= info->type == HR_FILE_STREAM;
    if (source->is_stream && source->files.count > 1)
        return hr_fail(err, HR_ERR_USAGE, "a pattern can match only regular files");
    return HR_OK;
}

static hr_status look_up(const hr_file_source *source, const char *path, hr_file_info *info, hr_error *err)
{
    return hr_storage_of(path)->stat(source->arena, path, source->endpoint.context, info, err);
}

static hr_texts identities_of_outputs(const hr_file_source *source)
{
    hr_texts identities = {0};
    hr_file_info output;
    HR_EACH (path, &source->endpoint.outputs)
        if (look_up(source, *path, &output, &(hr_error){0}) == HR_OK && output.identity)
            *HR_PUSH(source->arena, &identities) = output.identity;
    return identities;
}

static hr_status add_matches(hr_file_source *source, const char *pattern, hr_error *err)
{
    const hr_context *context = source->endpoint.context;
    hr_texts outputs = identities_of_outputs(source);
    hr_file_infos found = {0};
    const char *last_slash = memrchr(pattern, '/', strcspn(pattern, "*?["));
    source->root_length = last_slash ? (size_t)(last_slash + 1 - pattern) : 0;
    HR_TRY(hr_storage_of(pattern)->list(source->arena, pattern, context, &found, err));
    if (!found.count)
        return hr_fail(err, HR_ERR_USAGE, "no file matches %s", pattern);
    HR_EACH (match, &found) {
        if (hr_texts_contain(&outputs, match->identity))
            hr_log(context, HR_LEVEL_INFO, "%s is an output, so it is left out of %s", match->path, pattern);
        else
            HR_TRY(add_file(source, match, err));
    }
    if (!source->files.count)
        return hr_fail(err, HR_ERR_USAGE, "no file matches %s but %s, which is left out as an output", pattern,
                       found.items->path);
    return HR_OK;
}

static hr_status add_listed(hr_file_source *source, const hr_texts *paths, hr_error *err)
{
    hr_file_info info;
    HR_EACH (path, paths) {
        HR_TRY(look_up(source, *path, &info, err));
        HR_TRY(add_file(source, &info, err));
    }
    return HR_OK;
}

/* A folder of Parquet files is one table. */
static hr_status add_folder(hr_file_source *source, const hr_file_info *info, hr_error *err)
{
    hr_arena *arena = source->arena;
    size_t length = strlen(info->path);
    while (length && info->path[length - 1] == '/')
        length--;
    const char *name = hr_arena_copy(arena, info->path, length), *folder = hr_format(arena, "%s/", name);
    hr_texts outputs = identities_of_outputs(source);
    hr_file_infos files = {0};
    HR_TRY(hr_list_dataset(arena, folder, HR_LIST_TO_READ, source->endpoint.context, &files, err));
    bool is_parquet = source->options.format == hr_file_format_index("parquet");
    HR_EACH (file, &files)
        is_parquet |= hr_text_equal(strrchr(file->path, '.'), ".parquet");
    source->name = hr_file_name_parse(arena, name);
    source->root_length = strlen(folder);
    HR_EACH (file, &files)
        if (is_parquet && !hr_texts_contain(&outputs, file->identity))
            HR_TRY(add_file(source, file, err));
    return source->files.count ? HR_OK : add_file(source, &(hr_file_info){name, HR_FILE_FOLDER}, err);
}

hr_status hr_file_source_open(const hr_endpoint *endpoint, const hr_file_options *options, const char *path,
                              hr_file_source **handle, hr_error *err)
{
    hr_file_source *source = *handle = hr_alloc(sizeof *source);
    hr_file_info info;
    *source = (hr_file_source){*endpoint, endpoint->arena, *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    HR_TRY(hr_text_address_of_source(endpoint, &source->text, err));
    if (source->text)
        return add_listed(source, &source->text->files, err);
    source->name = hr_file_name_parse(endpoint->arena, endpoint->url);
    source->root_length = strlen(path);
    hr_status status = look_up(source, path, &info, err);
    if (strpbrk(path, "*?[") && (status != HR_OK || info.type == HR_FILE_MISSING))
        return add_matches(source, path, err);
    HR_TRY(status);
    return info.type == HR_FILE_FOLDER ? add_folder(source, &info, err) : add_file(source, &info, err);
}

hr_status hr_file_source_open_listed(const hr_endpoint *endpoint, const char *folder, const hr_texts *paths,
                                     hr_file_source **handle, hr_error *err)
{
    hr_file_source *source = *handle = hr_alloc(sizeof *source);
    *source =
        (hr_file_source){*endpoint, endpoint->arena, .root_length = strlen(folder), .lock = PTHREAD_MUTEX_INITIALIZER};
    return add_listed(source, paths, err);
}

static hr_status source_open(const hr_endpoint *endpoint, void **handle, hr_error *err)
{
    hr_file_options options = hr_file_options_of(endpoint);
    /* Between two files whose names say nothing, --format is the target's, since a source shows its own. */
    if (endpoint->file_target && !hr_file_name_parse(endpoint->arena, endpoint->file_target).format)
        options.format = 0;
    return hr_file_source_open(endpoint, &options, endpoint->url, (hr_file_source **)handle, err);
}

static void source_close(void *handle)
{
    hr_file_source *source = handle;
    if (!source)
        return;
    hr_input_free(source->stream);
    HR_EACH (bytes, &source->held)
        hr_input_free(**bytes);
    hr_spill_file_cleanup(&source->saved);
    free(source);
}

static hr_status source_find(void *handle, const char *name, hr_tables *tables, hr_error *err)
{
    (void)name;
    (void)err;
    hr_file_source *source = handle;
    const char *stem = source->name.stem, *label = source->files.items->label;
    if (source->files.count > 1)
        label = source->text ? hr_format_counted(source->arena, source->files.count, "file") : source->endpoint.url;
    hr_table *table = HR_PUSH(source->arena, tables);
    *table = (hr_table){.name = stem && !source->is_stream && !strpbrk(stem, "*?[") ? stem : NULL,
                        .label = label,
                        .relation = source->text ? HR_TEXT_ADDRESS : label};
    HR_EACH (file, &source->files)
        table->bytes += file->info.size;
    return HR_OK;
}

/* Puts a plain temporary file in the place of a pipe or an archive. */
static hr_status save_content(hr_file_source *source, hr_file *file, hr_input *input, hr_error *err)
{
    if (!hr_spill_file_open(&source->saved))
        return hr_temporary_fail("a copy of it", err);
    while (hr_input_ready(input).size || !input->ended) {
        if (!hr_write_all(source->saved.descriptor, hr_input_ready(input)))
            return hr_temporary_fail("a copy of it", err);
        input->taken = input->bytes.size;
        HR_TRY(hr_input_fill(input, 1, 0, err));
    }
    const char *path = hr_format(source->arena, "/proc/self/fd/%d", source->saved.descriptor);
    source->root_length = strlen(path);
    source->is_stream = false;
    file->is_seekable = true;
    return look_up(source, path, &file->info, err);
}

static hr_status examine(hr_file_source *source, hr_file *file, hr_error *err)
{
    HR_AUTO(hr_input) *input = NULL;
    HR_TRY(hr_file_open(source, file, source->arena, source->endpoint.context, &input, err));
    if (source->ops && source->ops != file->format->reader)
        return hr_fail(err, HR_ERR_DATA, "its format is %s, and that of %s is %s", file->format->name,
                       source->files.items->label, source->files.items->format->name);
    source->ops = file->format->reader;
    bool is_named_alone = source->root_length == strlen(file->info.path) && source->files.count == 1;
    if (source->ops->read && !file->is_seekable && is_named_alone)
        HR_TRY(save_content(source, file, input, err));
    input->keeps_taken = source->is_stream;
    HR_TRY(source->ops->examine(source, file, input, err));
    if (source->is_stream) {
        input->taken = input->keeps_taken = 0;
        source->stream = input;
        input = NULL;
    }
    return HR_OK;
}

static hr_status examine_later(void *argument, size_t index, const hr_context *context, hr_error *err)
{
    hr_file_source *source = argument;
    hr_file *file = &source->files.items[index + 1];
    return source->ops->examine_later(source, file, context, err) == HR_OK ? HR_OK : hr_file_blame(file, err);
}

static hr_status examine_all(hr_file_source *source, hr_error *err)
{
    HR_EACH (file, &source->files) {
        const hr_storage *storage = hr_storage_of(file->info.path);
        if (examine(source, file, err) != HR_OK)
            return hr_file_blame(file, err);
        if (storage->is_remote && source->ops->examine_later)
            return hr_run_tasks(source->files.count - 1, storage->requests_at_once, examine_later, source,
                                source->endpoint.context, err);
    }
    return HR_OK;
}

static hr_status source_describe(void *handle, hr_tables *tables, hr_error *err)
{
    hr_file_source *source = handle;
    hr_table *table = tables->items;
    const hr_file *first = source->files.items;
    source->sample_left = source->is_stream                   ? STREAM_SAMPLE_BYTES
                          : source->endpoint.guesses_from_all ? UINT64_MAX
                                                              : SAMPLE_BYTES;
    table->is_read_once |= source->is_stream;
    HR_TRY(examine_all(source, err));
    table->kind = first->format->name;
    if (first->is_seekable && source->sampled_bytes)
        table->rows =
            source->sample_is_partial
                ? (uint64_t)((double)source->sampled_rows * (double)table->bytes / (double)source->sampled_bytes)
                : source->sampled_rows;
    return first->format->reader->describe(source, table, err);
}

static hr_status source_take_columns(void *handle, hr_table *table, const hr_fields *target, hr_error *err)
{
    hr_file_source *source = handle;
    return source->ops->take_columns(source, table, target, err);
}

static bool source_has_misguessed(void *handle)
{
    hr_file_source *source = handle;
    /* A column that the plan misses may be in a row after the sample. */
    return source->has_misguessed ||
           (source->sample_is_partial && source->ops->has_named_values && !source->is_stream && !source->was_sliced);
}

static bool source_is_on_disk(void *handle)
{
    const hr_file_source *source = handle;
    return source->files.count && !hr_storage_of(source->files.items->info.path)->is_remote;
}

const hr_source_ops hr_file_source_ops = {
    .open = source_open,
    .find = source_find,
    .describe = source_describe,
    .slice = hr_file_slice,
    .close = source_close,
    .is_on_disk = source_is_on_disk,
    .reader = &hr_file_reader_ops,
    .schema = {.take_columns = source_take_columns, .has_misguessed = source_has_misguessed},
};
