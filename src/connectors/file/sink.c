#include "connectors/file/sink.h"

#include <stdlib.h>

#include "connectors/file/append.h"
#include "connectors/file/folder.h"
#include "connectors/file/formats.h"
#include "connectors/file/source.h"
#include "connectors/file/staging.h"
#include "connectors/file/target.h"

static hr_status choose_format(hr_file_sink *sink, hr_error *err)
{
    const char *path = sink->endpoint.url;
    sink->format = sink->name.format ? sink->name.format : hr_file_format_at(sink->options.format);
    if (!sink->format && hr_text_equal(path, "-"))
        sink->format = hr_file_format_at(hr_file_format_index("csv"));
    if (sink->format)
        return HR_OK;
    if (hr_storage_of(path)->is_remote)
        return hr_fail(err, HR_ERR_USAGE,
                       "the name of the target %s says no format; end it in .parquet, .csv or the like, or in a / for "
                       "a folder, or give --format",
                       path);
    hr_texts suffixes = {0};
    for (const char *const *name = hr_format_names + 1; *name; name++)
        hr_texts_add(sink->arena, &suffixes, ".%s", *name);
    return hr_fail(err, HR_ERR_USAGE,
                   "the target %s is no database's URL, and its name says no format; end it in %s or .db, or give "
                   "--format",
                   path, hr_join(sink->arena, &suffixes, ", "));
}

/* Between two files, the options describe the source, but for those that only the target can use. */
static hr_file_options own_options(const hr_endpoint *endpoint)
{
    hr_file_options given = hr_file_options_of(endpoint);
    if (!endpoint->file_source)
        return given;
    hr_file_options own = {given.format, .native_types = given.native_types, .escape_formulas = given.escape_formulas,
                           .dump_version = given.dump_version};
    const hr_file_format *source = hr_file_name_parse(endpoint->arena, endpoint->file_source).format;
    if (source && !source->is_delimited) {
        own.delimiter = given.delimiter;
        own.header = given.header;
    }
    return own;
}

static hr_status sink_open(const hr_endpoint *endpoint, void **handle, hr_error *err)
{
    hr_file_sink *sink = *handle = hr_alloc(sizeof *sink);
    *sink = (hr_file_sink){*endpoint, endpoint->arena};
    HR_TRY(hr_text_address_of_target(endpoint, &sink->text, err));
    if (sink->text) {
        sink->format = &hr_plain_text_format;
        sink->target = sink->text->target;
        sink->endpoint.compression = (hr_compression){sink->text->codec};
        return HR_OK;
    }
    sink->target.path = endpoint->url;
    sink->name = hr_file_name_parse(endpoint->arena, endpoint->url);
    sink->options = own_options(endpoint);
    if (sink->options.decimal == HR_MARK_COMMA || sink->options.date_order || sink->options.ignore_quotes)
        return hr_fail(err, HR_ERR_USAGE,
                       "--decimal comma, --date-order and --ignore-quotes are for a file that is read; files are "
                       "written with decimal points, ISO dates and quotes");
    if (sink->options.delimiter == HR_NO_DELIMITER)
        return hr_fail(err, HR_ERR_USAGE, "--delimiter %s is for a file that is read", "none");
    HR_TRY(choose_format(sink, err));
    hr_codec chosen = endpoint->compression.codec;
    if (sink->name.codec && chosen && chosen != sink->name.codec)
        return hr_fail(err, HR_ERR_USAGE, "the name %s says %s, and --compression %s", endpoint->url,
                       hr_codec_name(sink->name.codec), hr_codec_name(chosen));
    if (sink->options.dump_version == HR_DUMP_0_1 && sink->format->pack != HR_PGPACK)
        return hr_fail(err, HR_ERR_USAGE, "--dump-version 0.1 is for a PGPack, the only dump that has two");
    if (sink->options.escape_formulas && !sink->format->is_delimited)
        return hr_fail(err, HR_ERR_USAGE, "--escape-formulas is for a target in CSV or TSV");
    return HR_OK;
}

static void sink_close(void *handle)
{
    hr_file_sink *sink = handle;
    if (!sink)
        return;
    HR_EACH (load, &sink->loads) {
        HR_EACH (part, &(*load)->parts)
            hr_output_cleanup(&(*part)->output);
        hr_output_cleanup(&(*load)->stage.output);
        hr_arena_cleanup(&(*load)->arena);
    }
    free(sink);
}

static hr_status resolve(hr_file_sink *sink, const hr_writing *writing, hr_output *output, hr_error *err)
{
    const hr_file_target *target = &sink->target;
    const char *path = target->path;
    if (!target->label)
        HR_TRY(hr_file_target_path(sink->arena, path, writing, &path, err));
    *output = (hr_output){path, .storage = hr_storage_of(path)};
    /* A plan does not make the folder, and needs none. */
    hr_file_info folder = {.type = HR_FILE_FOLDER};
    if (target->folder)
        HR_TRY(output->storage->stat(sink->arena, target->folder, sink->endpoint.context, &folder, err));
    if (folder.type != HR_FILE_MISSING)
        HR_TRY(output->storage->resolve(sink->arena, path, output, err));
    if (target->label)
        output->label = target->label;
    return HR_OK;
}

/* Adds it, the first time. */
static hr_status find_load(hr_file_sink *sink, const hr_writing *writing, hr_file_load **found, hr_error *err)
{
    hr_output output;
    HR_TRY(resolve(sink, writing, &output, err));
    HR_EACH (load, &sink->loads)
        if (hr_text_equal((*load)->stage.output.label, output.label)) {
            *found = *load;
            return HR_OK;
        }
    *found = *HR_PUSH(sink->arena, &sink->loads) = HR_NEW(sink->arena, hr_file_load, 1);
    **found = (hr_file_load){{output, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}, sink->endpoint.context};
    return HR_OK;
}

static hr_status sink_claim(void *handle, const hr_writings *targets, hr_error *err)
{
    hr_file_sink *sink = handle;
    hr_file_load *load;
    if (targets->count > 1 && !sink->target.label && !strchr(sink->target.path, '*'))
        return hr_fail(err, HR_ERR_USAGE,
                       "a file holds one table; put a * in its name, as in 'dumps/*.pgpack', for each table's own");
    if (sink->target.folder)
        HR_TRY(hr_storage_of(sink->target.folder)->make_folder(sink->target.folder, err));
    HR_EACH (target, targets)
        HR_TRY(find_load(sink, *target, &load, err));
    HR_EACH (each, &sink->loads) {
        hr_output *output = &(*each)->stage.output;
        HR_TRY(output->storage->begin(output, sink->endpoint.context, err));
    }
    if (sink->target.prefix)
        hr_folder_clear_up(sink);
    return HR_OK;
}

/* The state is then that of a stream: it belongs to no file, and is stored after the rows. */
static bool is_one_of_series(const hr_file_sink *sink)
{
    const hr_table_options *options = sink->endpoint.table_options;
    bool is_one_table =
        !options->next && options->tables.count <= 1 && !(options->tables.count && strchr(*options->tables.items, '*'));
    return sink->format->makes_series && options->mode != HR_MODE_APPEND && is_one_table && options->cursor;
}

static const char *name_record_file(hr_arena *arena, const hr_output *output)
{
    if (!output->storage->is_remote)
        return hr_format(arena, "%s-loads", output->draft);
    const char *name = strrchr(output->path, '/') + 1;
    return hr_format(arena, "%.*s.%s.headrace-loads", (int)(name - output->path), output->path, name);
}

static hr_status sink_describe(void *handle, hr_writing *writing, hr_error *err)
{
    hr_file_sink *sink = handle;
    hr_target_info *target = &writing->target;
    hr_file_load *load;
    HR_TRY(find_load(sink, writing, &load, err));
    const hr_output *output = &load->stage.output;
    if (sink->target.label && writing->number)
        return hr_fail(err, HR_ERR_USAGE, "%s takes one table; copy them one by one", output->label);
    hr_file_info old = {0};
    hr_file_infos old_parts = {0};
    if (sink->target.prefix)
        HR_TRY(hr_folder_list(sink, &old_parts, err));
    else if (!output->is_stream)
        HR_TRY(output->storage->stat(sink->arena, output->path, sink->endpoint.context, &old, err));
    writing->detail = load;
    target->table = (hr_table){.label = output->label,
                               .relation = sink->target.label ? output->label : output->path,
                               .kind = sink->format->name,
                               .bytes = old.size};
    target->is_overwritten = old.size || old_parts.count;
    target->is_stream = output->is_stream || is_one_of_series(sink);
    target->table.state_name = is_one_of_series(sink) ? "the stream" : NULL;
    target->cannot_be_read = sink->format->cannot_be_read_back || !(output->draft || output->storage->add_draft);
    if (!target->cannot_be_read)
        target->record_file = name_record_file(sink->arena, output);
    target->decimals = sink->format->writer->decimals;
    return HR_OK;
}

static hr_status sink_design_column(void *handle, const hr_column_spec *spec, hr_field *field, hr_remarks *remarks,
                                    hr_error *err)
{
    (void)remarks;
    hr_file_sink *sink = handle;
    hr_column_spec wanted = *spec;
    wanted.is_native = sink->options.native_types;
    return sink->format->writer->design_column(sink->arena, &wanted, field, err);
}

static hr_status check_mode(const hr_file_sink *sink, const hr_writing *writing, hr_error *err)
{
    hr_mode mode = writing->spec.mode;
    if (mode != HR_MODE_APPEND && mode != HR_MODE_REPLACE)
        return hr_fail(err, HR_ERR_USAGE,
                       "a file can be replaced or appended to; for --mode %s, load a database such as SQLite",
                       hr_mode_names[mode]);
    if (hr_writing_needs_database(writing))
        return hr_fail(err, HR_ERR_USAGE,
                       "--direct, --stage, --keep-stage, --in-place, --pre-sql and --post-sql do not apply to a file");
    if (is_one_of_series(sink) && writing->target.is_overwritten && mode == HR_MODE_APPEND)
        return hr_fail(err, HR_ERR_USAGE,
                       "the target %s already has rows; name a new file for the rows since the last run, or write all "
                       "rows with --mode replace",
                       writing->target.table.label);
    if (hr_file_options_of(&sink->endpoint).max_file_bytes)
        return hr_fail(err, HR_ERR_USAGE,
                       "--max-file-bytes is for a folder of Parquet files; end the target's name in a /");
    if (writing->target.is_overwritten && mode == HR_MODE_APPEND && !sink->format->can_append)
        return hr_fail(err, HR_ERR_USAGE,
                       "a file in the format %s has an end, so it cannot be appended to; use --mode replace",
                       sink->format->name);
    if (sink->target.prefix && mode == HR_MODE_REPLACE)
        return hr_folder_check_removable(sink, err);
    return HR_OK;
}

static void choose_compression(const hr_file_sink *sink, hr_file_load *load)
{
    hr_pack *pack = &load->pack;
    pack->kind = sink->format->pack;
    load->compression = sink->endpoint.compression;
    if (!load->compression.codec)
        load->compression.codec = sink->name.codec ? sink->name.codec : pack->kind ? HR_CODEC_ZSTD : HR_CODEC_NONE;
    /* A pack whose name has a codec's ending is compressed as a whole, so its header cannot be filled in later. */
    pack->codec = sink->name.codec ? HR_CODEC_NONE : load->compression.codec;
    pack->is_streamed = sink->name.codec || !load->stage.output.draft || load->stage.output.storage->is_remote;
}

static void explain_publish(const hr_file_sink *sink, const hr_file_load *load, hr_strategy *strategy)
{
    const hr_output *output = &load->stage.output;
    strategy->publishes_at_once = !output->is_stream && !sink->target.prefix;
    strategy->reason = strategy->publishes_at_once ? "a reader of the file sees the old one or the new"
                       : output->is_stream ? "a stream takes each row as it comes, and a failure leaves a part of them"
                                           : "the files appear one by one, once all of them are written";
    if (strategy->publishes_at_once && output->storage->is_remote) {
        if (strchr(sink->target.path, '*'))
            strategy->reason =
                "a reader of the object sees the old one or the new; the objects of several tables appear one by one";
        hr_script_format(sink->arena, &strategy->script, HR_PHASE_STAGE, "upload the parts of %s%s", output->path,
                         load->appends ? ", starting with the old rows" : "");
        hr_script_add(sink->arena, &strategy->script, HR_PHASE_SWAP,
                      "complete the upload, unless the object has changed");
        return;
    }
    if (!strategy->publishes_at_once || !output->draft)
        return;
    hr_script_format(sink->arena, &strategy->script, HR_PHASE_STAGE, "write %s%s", output->draft,
                     load->appends ? ", starting with the old rows" : "");
    hr_script_format(sink->arena, &strategy->script, HR_PHASE_SWAP, "sync it, and rename it to %s", output->path);
}

static hr_status sink_prepare(void *handle, hr_writing *writing, hr_error *err)
{
    /* A slice waits in memory for its turn. */
    enum { ORDERED_SLICE_BYTES = 4 << 20 };
    hr_file_sink *sink = handle;
    hr_file_load *load = writing->detail;
    const hr_fields *fields = &writing->spec.fields;
    HR_TRY(check_mode(sink, writing, err));
    choose_compression(sink, load);
    load->names = hr_fields_names(sink->arena, fields);
    load->types = HR_NEW(sink->arena, const hr_type *, fields->count);
    for (size_t i = 0; i < fields->count; i++)
        load->types[i] = fields->items[i].type;
    load->appends = writing->target.is_overwritten && writing->spec.mode == HR_MODE_APPEND && !sink->target.prefix;
    if (load->appends && !sink->format->cannot_be_read_back && !sink->format->writer->staging)
        HR_TRY(hr_append_follow_old_file(sink, writing, err));
    if (writing->spec.keeps_order && !sink->format->is_unordered)
        writing->strategy.slice_bytes = ORDERED_SLICE_BYTES;
    if (sink->format->writer->prepare)
        HR_TRY(sink->format->writer->prepare(sink, writing, err));
    if (!writing->target.cannot_be_read)
        writing->strategy.stage = load->stage.output.draft ? load->stage.output.draft : load->stage.output.path;
    explain_publish(sink, load, &writing->strategy);
    return HR_OK;
}

static hr_status sink_create_stage(void *handle, hr_writing *writing, hr_error *err)
{
    hr_output *output = &((hr_file_load *)writing->detail)->stage.output;
    if (hr_checks_read_stage(writing->spec.options) && output->storage->add_draft)
        output->storage->add_draft(output);
    return hr_file_create_stage(handle, writing, err);
}

static hr_status sink_open_stage(void *handle, const hr_writing *writing, void **source, hr_error *err)
{
    hr_file_sink *sink = handle;
    hr_file_load *load = writing->detail;
    hr_output *output = &load->stage.output;
    hr_endpoint endpoint = sink->endpoint;
    hr_file_options options = {hr_file_format_index(sink->format->name),
                               .null = sink->options.null,
                               .delimiter = load->delimiter,
                               .header = sink->options.header != HR_HEADER_NO ? HR_HEADER_YES : HR_HEADER_NO,
                               .skip_lines = {.given = true},
                               .decimal = HR_MARK_POINT,
                               .trust_quotes = true,
                               .keep_blank_rows = true,
                               .totals = HR_CSV_KEEP,
                               .repeated_headers = HR_CSV_KEEP};
    endpoint.guesses_from_all = false;
    if (output->storage->is_remote)
        HR_TRY(output->storage->finish(output, err));
    return hr_file_source_open(&endpoint, &options, output->draft, (hr_file_source **)source, err);
}

static hr_status sink_finish_stage(void *handle, hr_writing *writing, hr_error *err)
{
    (void)handle;
    hr_output *output = &((hr_file_load *)writing->detail)->stage.output;
    return output->storage->finish(output, err);
}

static hr_status sink_publish(void *handle, hr_writing *const *writings, size_t count, hr_error *err)
{
    if (((hr_file_sink *)handle)->target.prefix)
        return hr_folder_publish(handle, *writings, err);
    for (size_t i = 0; i < count; i++) {
        hr_output *output = &((hr_file_load *)writings[i]->detail)->stage.output;
        if (output->storage->commit(output, err) != HR_OK)
            return i ? hr_error_append(err, "; %zu other files were published", i) : err->status;
    }
    return HR_OK;
}

const hr_sink_ops hr_file_sink_ops = {
    .open = sink_open,
    .claim = sink_claim,
    .describe.each = sink_describe,
    .design_column = sink_design_column,
    .prepare.each = sink_prepare,
    .stage.create.each = sink_create_stage,
    .stage.seal.each = hr_file_seal_stage,
    .stage.open = sink_open_stage,
    .stage.finish.each = sink_finish_stage,
    .publish = sink_publish,
    .stage.ends_target = hr_append_ends_target,
    .find_stored = hr_append_find_stored,
    .close = sink_close,
    .writer = &hr_file_writer_ops,
};
