#include "connectors/airbyte/streams.h"

#include <fnmatch.h>

#include "core/base/json_writer.h"
#include "formats/pgcopy/types.h"
#include "sql/dialect.h"

static const hr_dialect quoting = {'"'};

static bool part_matches(hr_arena *arena, const char *word, const char *name)
{
    if (!name || *word == '"')
        return hr_text_equal(hr_unquote(arena, word), name);
    HR_AUTO(hr_buffer) pattern = {0};
    for (; *word; word++) {
        hr_buffer_puts(&pattern, strchr("?[\\", *word) ? "\\" : "");
        hr_buffer_put(&pattern, (uint8_t)*word);
    }
    return fnmatch(hr_buffer_text(&pattern), name, 0) == 0;
}

/* A user's word is a name or namespace.name. Each part may be a pattern, or be quoted. */
static bool matches(const char *word, const hr_airbyte_sync *sync)
{
    HR_AUTO(hr_arena) arena = {0};
    hr_texts parts = hr_split(&arena, word, '.');
    return hr_text_equal(hr_unquote(&arena, word), sync->label) || part_matches(&arena, word, sync->stream.name) ||
           (parts.count == 2 && part_matches(&arena, parts.items[0], sync->stream.namespace) &&
            part_matches(&arena, parts.items[1], sync->stream.name));
}

bool hr_airbyte_is_ignored(const hr_airbyte_source *source, hr_json_value name)
{
    HR_AUTO(hr_arena) arena = {0};
    HR_EACH (word, &source->options->ignored_streams)
        if (part_matches(&arena, *word, hr_json_string(&arena, name)))
            return true;
    return false;
}

static hr_status require_stream(const hr_airbyte_source *source, const char *option, const char *word, hr_error *err)
{
    hr_arena *arena = source->endpoint.arena;
    hr_texts labels = {0};
    HR_EACH (sync, &source->syncs) {
        if (matches(word, sync))
            return HR_OK;
        *HR_PUSH(arena, &labels) = sync->label;
    }
    const char *suggestion = hr_suggest(arena, word, &labels);
    return hr_fail(err, HR_ERR_USAGE, "%s: %s has no stream %s%s", option, source->program.name, word,
                   *suggestion ? suggestion : "; `headrace inspect` lists those that it has");
}

static hr_status check_overrides(const hr_airbyte_source *source, const char *option, const hr_texts *overrides,
                                 hr_error *err)
{
    HR_EACH (override, overrides) {
        hr_texts sides = hr_split(source->endpoint.arena, *override, '=');
        if (sides.count != 2 || !*sides.items[1])
            return hr_fail(err, HR_ERR_USAGE, "%s: \"%s\" is not STREAM=FIELD", option, *override);
        HR_TRY(require_stream(source, option, sides.items[0], err));
    }
    return HR_OK;
}

static hr_status discover(hr_airbyte_source *source, hr_error *err)
{
    hr_arena *arena = source->endpoint.arena;
    hr_json_value catalog;
    hr_airbyte_streams streams = {0};
    HR_TRY(hr_airbyte_ask(&source->program, "discover", HR_AIRBYTE_CATALOG, &catalog, err));
    HR_TRY(hr_airbyte_read_catalog(arena, catalog, &streams, err));
    HR_EACH (stream, &streams) {
        hr_airbyte_sync *sync = HR_PUSH(arena, &source->syncs);
        sync->stream = *stream;
        sync->spool.file = &source->spool_file;
        sync->label = stream->namespace && *stream->namespace
                          ? hr_format(arena, "%s.%s", stream->namespace, stream->name)
                          : stream->name;
        for (hr_airbyte_sync *other = source->syncs.items; other < sync; other++)
            if (hr_text_equal(other->stream.name, stream->name))
                other->shares_name = sync->shares_name = true;
    }
    source->has_catalog = true;
    HR_TRY(check_overrides(source, "--stream-cursor", &source->options->cursors, err));
    return check_overrides(source, "--stream-key", &source->options->keys, err);
}

/* The last that names this stream, or NULL. */
static const char *find_override(hr_arena *arena, const hr_texts *overrides, const hr_airbyte_sync *sync)
{
    const char *found = NULL;
    HR_EACH (override, overrides) {
        hr_texts sides = hr_split(arena, *override, '=');
        found = matches(sides.items[0], sync) ? sides.items[1] : found;
    }
    return found;
}

static hr_status read_path(hr_arena *arena, hr_airbyte_sync *sync, const char *word, hr_texts *path, hr_error *err)
{
    hr_texts names = {0};
    HR_EACH (column, &sync->stream.columns)
        *HR_PUSH(arena, &names) = column->name;
    *path = hr_texts_contain(&names, word) ? (hr_texts){0} : hr_split(arena, word, '.');
    HR_EACH (step, path)
        *step = hr_unquote(arena, *step);
    if (!path->count)
        *HR_PUSH(arena, path) = word;
    return hr_airbyte_column_at(arena, &sync->stream, path)
               ? HR_OK
               : hr_fail(err, HR_ERR_USAGE, "stream %s has no field %s%s", sync->label, word,
                         hr_suggest(arena, word, &names));
}

static hr_status apply_overrides(hr_airbyte_source *source, const hr_table_options *given, hr_airbyte_sync *sync,
                                 hr_error *err)
{
    hr_arena *arena = source->endpoint.arena;
    hr_airbyte_stream *stream = &sync->stream;
    const char *cursor = find_override(arena, &source->options->cursors, sync);
    const char *key = find_override(arena, &source->options->keys, sync);
    hr_texts path;
    if (cursor && read_path(arena, sync, cursor, &path, err) != HR_OK)
        return hr_error_prepend(err, "--stream-cursor: ");
    if (cursor && !stream->defines_cursor)
        stream->cursor = path;
    else if (cursor && !hr_text_equal(hr_join(arena, &path, "."), hr_join(arena, &stream->cursor, ".")))
        hr_log(source->endpoint.context, HR_LEVEL_WARNING,
               "stream %s has a cursor that only the source can choose, so --stream-cursor does not apply",
               sync->label);
    key = key ? key : given->key;
    if (!key)
        return HR_OK;
    hr_texts words = hr_split(arena, key, ',');
    stream->key = (hr_airbyte_paths){0};
    HR_EACH (word, &words) {
        if (read_path(arena, sync, *word, &path, err) != HR_OK)
            return hr_error_prepend(err, "the key: ");
        *HR_PUSH(arena, &stream->key) = path;
    }
    return HR_OK;
}

static void find_key_columns(hr_arena *arena, hr_airbyte_sync *sync)
{
    HR_EACH (path, &sync->stream.key) {
        const hr_airbyte_column *column = hr_airbyte_column_at(arena, &sync->stream, path);
        if (!column) {
            sync->key.count = 0;
            return;
        }
        *HR_PUSH(arena, &sync->key) = column->name;
    }
}

/* Why the stream cannot be read in increments, or NULL. */
static const char *obstacle_to_increments(const hr_airbyte_sync *sync)
{
    if (!sync->stream.can_be_incremental)
        return "its source cannot read it in increments";
    if (!sync->stream.defines_cursor && !sync->cursor)
        return "it has no cursor (see --stream-cursor)";
    return sync->options.mode == HR_MODE_UPSERT && !sync->key.count ? "it has no key (see --stream-key)" : NULL;
}

static void choose_upsert(hr_arena *arena, hr_airbyte_sync *sync)
{
    hr_airbyte_stream *stream = &sync->stream;
    const hr_airbyte_column *cursor = hr_airbyte_column_at(arena, stream, &stream->cursor);
    if (cursor && cursor->type->kind != HR_JSON)
        sync->options.cursor = hr_sql_name(arena, &quoting, cursor->name);
    HR_EACH (column, &stream->columns) {
        if (hr_texts_contain(&sync->key, column->name))
            column->type = hr_type_with_nulls(arena, column->type, false);
        sync->reports_deletes |= hr_text_equal(column->name, HR_AIRBYTE_DELETED_AT);
    }
    if (sync->reports_deletes && !sync->options.deleted_when)
        sync->options.deleted_when = HR_AIRBYTE_DELETED_AT;
}

void hr_airbyte_apply_missing_rows(const hr_airbyte_source *source, hr_airbyte_sync *sync)
{
    sync->options.missing_rows = source->options->missing_rows;
    /* A rebuild from the old raw records would bring the deleted rows back. */
    if (sync->options.missing_rows == HR_MISSING_DELETE)
        sync->raw_options.mode = HR_MODE_REPLACE;
}

static hr_status choose_table_options(hr_airbyte_source *source, const hr_table_options *given, hr_airbyte_sync *sync,
                                      hr_error *err)
{
    hr_arena *arena = source->endpoint.arena;
    const hr_airbyte_options *options = source->options;
    HR_TRY(apply_overrides(source, given, sync, err));
    find_key_columns(arena, sync);
    sync->cursor = sync->stream.cursor.count ? hr_join(arena, &sync->stream.cursor, ".") : NULL;
    hr_table_options *typed = &sync->options;
    *typed = *given;
    typed->source_keeps_position = options->incremental;
    typed->allow_empty = typed->add_columns = true;

    sync->obstacle = options->incremental ? obstacle_to_increments(sync) : NULL;
    sync->is_incremental = options->incremental && !sync->obstacle;
    if (sync->obstacle) {
        hr_log(source->endpoint.context, HR_LEVEL_WARNING, "stream %s is read in full and replaces its table: %s",
               sync->label, sync->obstacle);
        typed->mode = HR_MODE_REPLACE;
        typed->key = typed->deleted_when = NULL;
    }
    hr_table_options *raw = &sync->raw_options;
    *raw = *typed;
    raw->mode = typed->mode == HR_MODE_UPSERT ? HR_MODE_APPEND : typed->mode;
    raw->key = raw->deleted_when = NULL;
    raw->add_columns = false;
    if (options->from_raw && typed->mode != HR_MODE_UPSERT && typed->mode != HR_MODE_UNSET)
        typed->mode = HR_MODE_REPLACE;
    if (typed->mode == HR_MODE_SYNC && sync->key.count)
        typed->key = hr_sql_names(arena, &quoting, &sync->key);
    if (typed->mode != HR_MODE_UPSERT)
        return HR_OK;
    if (!sync->key.count && !options->raw_only)
        return hr_fail(err, HR_ERR_USAGE, "an upsert needs a key, and stream %s has none; name it with --stream-key",
                       sync->label);
    typed->key = hr_sql_names(arena, &quoting, &sync->key);
    choose_upsert(arena, sync);
    if (!sync->is_incremental || options->from_raw)
        hr_airbyte_apply_missing_rows(source, sync);
    return HR_OK;
}

/* A JSON column never takes its target's type, so that a string in it keeps its quotes in every load. */
hr_field hr_airbyte_field_of(hr_arena *arena, const hr_airbyte_column *column, bool is_raw)
{
    return (hr_field){column->name, hr_pg_declare(arena, column->type), column->type,
                      .is_loose = !is_raw && column->type->kind != HR_JSON, .detail = column};
}

static hr_table make_table(hr_arena *arena, hr_airbyte_sync *sync, bool is_raw)
{
    const hr_airbyte_stream *stream = &sync->stream;
    hr_table table = {
        stream->namespace,
        is_raw ? hr_format(arena, HR_AIRBYTE_RAW_PREFIX "%s", stream->name) : stream->name,
        is_raw ? hr_format(arena, "%s (raw)", sync->label) : sync->label,
        hr_format(arena, "%p %d", (void *)sync, is_raw),
        stream->can_be_incremental ? "incremental stream" : "stream",
        .key = is_raw ? (hr_texts){0} : sync->key,
        .cursor = is_raw ? NULL : sync->cursor,
        .options = is_raw ? &sync->raw_options : &sync->options,
        .detail = hr_arena_copy(arena, &(hr_airbyte_table){sync, is_raw}, sizeof(hr_airbyte_table)),
    };
    hr_airbyte_columns columns = is_raw ? hr_airbyte_raw_columns(arena) : stream->columns;
    HR_EACH (column, &columns)
        *HR_PUSH(arena, &table.fields) = hr_airbyte_field_of(arena, column, is_raw);
    return table;
}

/* Those beside which --table has this word. */
static const hr_table_options *options_for(const hr_airbyte_source *source, const char *word)
{
    const hr_table_options *options = source->endpoint.table_options;
    while (options->next && !hr_texts_contain(&options->tables, word))
        options = options->next;
    return options;
}

static bool is_excluded(const hr_table_options *options, const hr_airbyte_sync *sync)
{
    HR_EACH (word, &options->excluded)
        if (matches(*word, sync))
            return true;
    return false;
}

hr_status hr_airbyte_find(void *handle, const char *name, hr_tables *tables, hr_error *err)
{
    hr_airbyte_source *source = handle;
    hr_arena *arena = source->endpoint.arena;
    const hr_airbyte_options *options = source->options;
    if (!source->has_catalog)
        HR_TRY(discover(source, err));
    if (name)
        HR_TRY(require_stream(source, "--table", name, err));
    const hr_table_options *given = options_for(source, name);
    HR_EACH (word, &given->excluded)
        if (!strchr(*word, '*'))
            HR_TRY(require_stream(source, "--exclude", *word, err));
    HR_EACH (sync, &source->syncs) {
        if (sync->is_selected || (name && !matches(name, sync)) || is_excluded(given, sync))
            continue;
        sync->is_selected = true;
        HR_TRY(choose_table_options(source, given, sync, err));
        if (!options->raw_only)
            *HR_PUSH(arena, tables) = make_table(arena, sync, false);
        if (options->raw || options->raw_only)
            *HR_PUSH(arena, tables) = make_table(arena, sync, true);
    }
    return HR_OK;
}

/* The catalog has given them their fields. */
hr_status hr_airbyte_describe(void *handle, hr_tables *tables, hr_error *err)
{
    (void)handle;
    (void)tables;
    (void)err;
    return HR_OK;
}

static void write_configured(hr_buffer *out, const hr_airbyte_sync *sync)
{
    const hr_airbyte_stream *stream = &sync->stream;
    hr_mode mode = sync->options.mode;
    hr_json_open(out, NULL, '{');
    hr_json_copy(out, "stream", stream->whole);
    /* A stream with no full refresh is read in full by an increment without a state. */
    hr_json_text(out, "sync_mode", sync->is_incremental || !stream->can_be_refreshed ? "incremental" : "full_refresh");
    hr_json_text(out, "destination_sync_mode",
                 mode == HR_MODE_UPSERT   ? "append_dedup"
                 : mode == HR_MODE_APPEND ? "append"
                                          : "overwrite");
    hr_json_texts(out, "cursor_field", &stream->cursor);
    hr_json_open(out, "primary_key", '[');
    HR_EACH (path, &stream->key)
        hr_json_texts(out, NULL, path);
    hr_buffer_puts(out, "],\"generation_id\":0,\"minimum_generation_id\":0,\"sync_id\":0}");
}

const char *hr_airbyte_configured_catalog(hr_airbyte_source *source)
{
    HR_AUTO(hr_buffer) catalog = {0};
    hr_buffer_puts(&catalog, "{\"streams\":[");
    HR_EACH (sync, &source->syncs)
        if (sync->is_selected)
            write_configured(&catalog, sync);
    hr_buffer_puts(&catalog, "]}");
    return hr_text_from(source->endpoint.arena, &catalog);
}

/* Sources are not consistent about namespaces, so one counts only where a name needs it. */
hr_airbyte_sync *hr_airbyte_sync_named(hr_airbyte_source *source, hr_json_value name, hr_json_value namespace)
{
    HR_EACH (sync, &source->syncs) {
        const char *own = sync->stream.namespace;
        if (hr_json_is(name, sync->stream.name) &&
            (!sync->shares_name || (own ? hr_json_is(namespace, own) : namespace.kind == HR_TOKEN_NULL)))
            return sync;
    }
    return NULL;
}

hr_airbyte_sync *hr_airbyte_sync_described(hr_airbyte_source *source, hr_json_value holder)
{
    hr_json_value descriptor = hr_json_member(holder, "stream_descriptor");
    return hr_airbyte_sync_named(source, hr_json_member(descriptor, "name"), hr_json_member(descriptor, "namespace"));
}
