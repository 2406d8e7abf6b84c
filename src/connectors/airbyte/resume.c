#include "connectors/airbyte/resume.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "connectors/airbyte/bookmarks.h"
#include "connectors/airbyte/fingerprint.h"
#include "connectors/airbyte/shared_log.h"
#include "connectors/airbyte/streams.h"
#include "core/base/json_writer.h"
#include "io/small_file.h"

/* A table, with its stream and its stored position. */
typedef struct stored_table {
    const hr_followed_table *followed;
    hr_airbyte_sync *sync;
    hr_airbyte_bookmark bookmark;
} stored_table;

typedef HR_LIST(stored_table) stored_tables;

/* What the typed and the raw table of a stream say together. */
typedef struct stream_start {
    hr_airbyte_bookmark lowest;   /* of those that can be used; it has no kind if none can */
    bool lacks_state;             /* one of them has none that can be used */
    const stored_table *appended; /* one with rows, which a full read would add to; the typed one comes first */
    bool resumes;
} stream_start;

static stream_start *start_of(const hr_airbyte_source *source, stream_start *starts, const hr_airbyte_sync *sync)
{
    return &starts[sync - source->syncs.items];
}

/* Global state is a position in a log, which the source discards once a run has passed it. So a stream that a later run
 * left out has lost its changes. */
static bool was_left_out(const stored_tables *tables, const stored_table *table)
{
    HR_EACH (other, tables)
        if (table->bookmark.kind == HR_AIRBYTE_GLOBAL_STATE && other->bookmark.kind == HR_AIRBYTE_GLOBAL_STATE &&
            other->bookmark.sequence >= table->bookmark.sequence &&
            !hr_json_member(other->bookmark.streams, table->sync->label).kind)
            return true;
    return false;
}

static void add_table(stream_start *start, const stored_tables *tables, const stored_table *table)
{
    const hr_airbyte_bookmark *bookmark = &table->bookmark;
    const hr_followed_table *followed = table->followed;
    if (!bookmark->kind || was_left_out(tables, table) || !hr_text_equal(bookmark->cursor, table->sync->cursor))
        start->lacks_state = true;
    else if (!start->lowest.kind || bookmark->sequence < start->lowest.sequence)
        start->lowest = *bookmark;
    if (followed->target.has_rows && followed->table.options->mode == HR_MODE_APPEND &&
        (!hr_airbyte_is_raw(&followed->table) || !start->appended))
        start->appended = table;
}

/* A config may be edited or moved. But if the old file is still there with other content, this is a second config,
 * which would skip the records that the first has read. */
static hr_status check_config_file(hr_airbyte_source *source, const stored_table *table, hr_error *err)
{
    const char *own = source->options->config, *other = table->bookmark.config;
    HR_AUTO(hr_buffer) text = {0};
    struct stat old, new;
    if (!own || !other || !hr_text_starts(table->followed->bookmark, HR_AIRBYTE_COMMAND) || stat(other, &old) != 0 ||
        !S_ISREG(old.st_mode) || stat(own, &new) != 0 || (old.st_dev == new.st_dev && old.st_ino == new.st_ino) ||
        hr_read_small_file(other, &text, &(hr_error){0}) != HR_OK ||
        hr_span_compare(hr_buffer_span(&text), hr_buffer_span(&source->program.config.text)) == 0)
        return HR_OK;
    return hr_fail(err, HR_ERR_USAGE,
                   "the state of stream %s belongs to the config %s; if this is another account or database, "
                   "give it a --state-name, and if it replaces that config, remove or rename that file",
                   table->sync->label, other);
}

/* A file that is edited in place is still the same job's, unless it now names another server or account. In any other
 * file, each difference may mean that. */
static hr_status check_fingerprint(const hr_airbyte_source *source, const stored_table *table, hr_error *err)
{
    HR_AUTO(hr_arena) arena = {0};
    char path[PATH_MAX];
    const hr_airbyte_bookmark *stored = &table->bookmark;
    if (!table->sync->is_incremental || !stored->kind || !stored->fingerprint)
        return HR_OK;
    const char *config = source->options->config, *own = config ? realpath(config, path) : NULL;
    const char *fingerprint = hr_airbyte_fingerprint(&arena, &source->program.config);
    bool is_same_file = own && hr_text_equal(own, stored->config);
    if ((is_same_file ? hr_airbyte_same_location : hr_text_equal)(stored->fingerprint, fingerprint))
        return HR_OK;
    return hr_fail(err, HR_ERR_USAGE,
                   "the state of stream %s was stored under another config; if this is another account or "
                   "database, give it a --state-name of its own, and if it is the same, run once with --resume",
                   table->sync->label);
}

/* Not so for the raw table of an upsert: that is a log, from which a rebuild takes each key once. */
static bool would_keep_repeats(const stored_table *table)
{
    return table->sync->is_incremental && table->sync->options.mode == HR_MODE_APPEND &&
           table->followed->target.has_rows;
}

static hr_status check_target(const hr_airbyte_source *source, const stored_table *table, hr_error *err)
{
    const hr_followed_target *target = &table->followed->target;
    if (target->was_replaced && would_keep_repeats(table))
        return hr_fail(err, HR_ERR_DATA,
                       "%s has been made anew or has lost its newest rows, so it is not known which records it has; "
                       "use --mode upsert, empty it, or append all records with --from-start",
                       target->label);
    if (target->was_replaced)
        hr_log(source->endpoint.context, HR_LEVEL_INFO,
               "%s has been made anew or has lost its newest rows, so all records are read again", target->label);
    if (target->is_in_doubt && would_keep_repeats(table) && !source->options->resume)
        return hr_fail(err, HR_ERR_DATA,
                       "%s does not show whether an interrupted publish took place, so its rows could be appended "
                       "twice; use --mode upsert, or see that it lacks them and run once with --resume",
                       target->label);
    return HR_OK;
}

/* A stream that cannot be read in increments replaces its table, which may have rows that the source no longer has. A
 * forgotten option must not cost those. */
static hr_status check_fallback(const stored_table *table, hr_error *err)
{
    const hr_airbyte_sync *sync = table->sync;
    const hr_followed_table *followed = table->followed;
    if (!sync->obstacle || !followed->target.has_rows)
        return HR_OK;
    if (table->bookmark.sequence)
        return hr_fail(err, HR_ERR_USAGE,
                       "the table of stream %s has the rows of earlier increments, which a full read would "
                       "replace, as %s; allow that with --from-start",
                       sync->label, sync->obstacle);
    if (!followed->target.position && followed->table.options->mode == HR_MODE_REPLACE)
        return hr_fail(
            err, HR_ERR_USAGE,
            "the table of stream %s has rows, which a full read would replace, as %s; allow that by one run of that "
            "--table alone with --from-start, or leave the stream out with --exclude",
            sync->label, sync->obstacle);
    return HR_OK;
}

static hr_status check_coverage(const hr_airbyte_source *source, const hr_airbyte_sync *sync,
                                const hr_airbyte_bookmark *start, hr_error *err)
{
    HR_EACH (other, &source->syncs)
        if (start->kind == HR_AIRBYTE_GLOBAL_STATE && !other->is_selected &&
            hr_json_member(start->streams, other->label).kind)
            return hr_fail(err, HR_ERR_USAGE,
                           "stream %s shares its place in the source's log with stream %s, and would lose its "
                           "changes in a run without it; sync both, or give it up with --from-start",
                           other->label, sync->label);
    return HR_OK;
}

static hr_status check_full_read(const hr_airbyte_source *source, const stored_table *appended, hr_error *err)
{
    const hr_table *table = &appended->followed->table;
    if (!hr_airbyte_is_raw(table) && appended->bookmark.kind)
        return hr_fail(
            err, HR_ERR_USAGE,
            "stream %s must be read from its start, as its cursor has changed, a run has left it out, or a table that "
            "shares its state is new, emptied or replaced, and that would repeat the rows that it has appended; "
            "empty its table too, or allow that with --from-start",
            appended->sync->label);
    if (!hr_airbyte_is_raw(table) && !appended->bookmark.sequence)
        return hr_fail(err, HR_ERR_USAGE,
                       "the table of stream %s has rows but no state of this source, so they could be appended twice; "
                       "empty it, name its state with --state-name, or allow that with --from-start",
                       appended->sync->label);
    if (would_keep_repeats(appended))
        return hr_fail(err, HR_ERR_USAGE,
                       "%s has rows and no state to go on from, so all its records would be appended again; use --mode "
                       "upsert, empty its table, or allow that with --from-start",
                       table->label);
    hr_log(source->endpoint.context, HR_LEVEL_WARNING,
           "%s has no state to continue from, so all its records are appended to the rows that are there",
           table->label);
    return HR_OK;
}

/* For a stream that is read from its start. It sends the rows that the source has now, and no delete for the others.
 * Those may be stale, or history that the source has purged, or another source's. Only the user knows. */
static hr_status choose_missing_rows(const hr_airbyte_source *source, hr_airbyte_sync *sync, hr_error *err)
{
    if (!sync->is_incremental || sync->options.mode != HR_MODE_UPSERT || !sync->had_rows)
        return HR_OK;
    if (sync->reports_deletes && !source->options->missing_rows)
        return hr_fail(err, HR_ERR_USAGE,
                       "stream %s must be read from its start, so it will not report the rows that were deleted "
                       "meanwhile; remove the rows that it does not send with --missing-rows delete, or let them stay "
                       "with --missing-rows keep",
                       sync->label);
    hr_airbyte_apply_missing_rows(source, sync);
    return HR_OK;
}

/* A run that dies between two publishes leaves tables that share a state at different positions. */
static hr_status check_is_not_ahead(const stored_table *table, const hr_airbyte_bookmark *start, hr_error *err)
{
    const hr_airbyte_bookmark *own = &table->bookmark;
    if (!would_keep_repeats(table) || !own->kind || own->sequence <= start->sequence ||
        hr_span_compare(own->state.text, start->state.text) == 0)
        return HR_OK;
    return hr_fail(err, HR_ERR_DATA,
                   "%s has got further than a table that shares its state, so its newest rows would be appended "
                   "again; use --mode upsert, or allow that once with --resume",
                   table->followed->target.label);
}

static bool can_resume(const hr_airbyte_sync *sync, const stream_start *start, const hr_airbyte_bookmark *shared)
{
    if (!shared)
        return !start->lacks_state;
    /* A table that has never had a row has no position either. */
    hr_json_value has_had_rows = hr_json_member(shared->streams, sync->label);
    return has_had_rows.kind && (!start->lacks_state || !(hr_json_is_true(has_had_rows) || sync->had_rows));
}

/* Marks the streams that resume. Gives the global or legacy state that they resume from, or NULL where each has its
 * own. */
static const hr_airbyte_bookmark *choose_starts(const hr_airbyte_source *source, stream_start *starts)
{
    const hr_airbyte_bookmark *shared = NULL;
    for (const stream_start *start = starts; start < starts + source->syncs.count; start++)
        if (start->lowest.kind > HR_AIRBYTE_STREAM_STATE && (!shared || start->lowest.sequence < shared->sequence))
            shared = &start->lowest;
    bool all_resume = true;
    HR_EACH (sync, &source->syncs) {
        stream_start *start = start_of(source, starts, sync);
        start->resumes = sync->is_incremental && can_resume(sync, start, shared);
        /* A stream with no full refresh is read as an increment, so a state that names it would leave a part of it out.
         */
        all_resume &= sync->is_incremental ? start->resumes : !sync->is_selected || sync->stream.can_be_refreshed;
    }
    /* Legacy state cannot be taken apart. */
    for (size_t i = 0; shared && shared->kind == HR_AIRBYTE_LEGACY_STATE && i < source->syncs.count; i++)
        starts[i].resumes &= all_resume;
    return shared;
}

/* Leaves out the streams that do not resume, which the source then reads in full. */
static const char *resume_global(hr_airbyte_source *source, stream_start *starts, hr_json_value global)
{
    hr_arena *arena = source->endpoint.arena;
    hr_buffer *out = &source->shared_state.text;
    source->shared_state.kind = HR_AIRBYTE_GLOBAL_STATE;
    hr_json_open(out, NULL, '{');
    hr_json_copy(out, "shared_state", hr_json_member(global, "shared_state"));
    hr_json_open(out, "stream_states", '[');
    hr_json_parts entries = hr_json_items(arena, hr_json_member(global, "stream_states"));
    HR_EACH (entry, &entries) {
        const hr_airbyte_sync *sync = hr_airbyte_sync_described(source, entry->value);
        if (sync && start_of(source, starts, sync)->resumes)
            hr_json_copy(out, NULL, entry->value);
    }
    hr_buffer_puts(out, "]}");
    return hr_format(arena, "[{\"type\":\"GLOBAL\",\"global\":%s}]", hr_buffer_text(out));
}

static const char *resume_each(hr_airbyte_source *source, stream_start *starts)
{
    HR_AUTO(hr_buffer) out = {0};
    HR_EACH (sync, &source->syncs) {
        const stream_start *start = start_of(source, starts, sync);
        if (!start->resumes || !start->lowest.kind)
            continue;
        hr_airbyte_state_set(&sync->state, HR_AIRBYTE_STREAM_STATE, start->lowest.state);
        hr_json_open(&out, NULL, '{');
        hr_buffer_puts(&out, "\"type\":\"STREAM\",\"stream\":{\"stream_descriptor\":{");
        hr_json_copy(&out, "name", hr_json_member(sync->stream.whole, "name"));
        if (sync->stream.namespace)
            hr_json_copy(&out, "namespace", hr_json_member(sync->stream.whole, "namespace"));
        hr_buffer_printf(&out, "},\"stream_state\":%s}}", hr_buffer_text(&sync->state.text));
    }
    return out.size ? hr_format(source->endpoint.arena, "[%s]", hr_buffer_text(&out)) : NULL;
}

static hr_status resume_streams(hr_airbyte_source *source, const stored_tables *tables, stream_start *starts,
                                const char **state, hr_error *err)
{
    const hr_airbyte_bookmark *shared = choose_starts(source, starts);
    bool any_resumes = false;
    HR_EACH (sync, &source->syncs) {
        const stream_start *start = start_of(source, starts, sync);
        any_resumes |= start->resumes;
        if (start->resumes)
            continue;
        HR_TRY(choose_missing_rows(source, sync, err));
        if (start->appended && sync->options.missing_rows != HR_MISSING_DELETE)
            HR_TRY(check_full_read(source, start->appended, err));
    }
    HR_EACH (table, tables) {
        const stream_start *start = start_of(source, starts, table->sync);
        if (start->resumes && !source->options->resume)
            HR_TRY(check_is_not_ahead(table, shared ? shared : &start->lowest, err));
    }
    if (!shared || !any_resumes) {
        *state = resume_each(source, starts);
    } else if (shared->kind == HR_AIRBYTE_GLOBAL_STATE) {
        *state = resume_global(source, starts, shared->state);
    } else {
        hr_airbyte_state_set(&source->shared_state, shared->kind, shared->state);
        *state = hr_buffer_text(&source->shared_state.text);
    }
    return HR_OK;
}

hr_status hr_airbyte_resume(hr_airbyte_source *source, const hr_other_positions *others, const char **state,
                            hr_error *err)
{
    HR_AUTO(hr_arena) arena = {0};
    stored_tables tables = {0};
    *state = NULL;
    HR_EACH (followed, source->tables) {
        stored_table table = {followed, hr_airbyte_sync_of(&followed->table),
                              hr_airbyte_bookmark_parse(&arena, followed->target.position)};
        *HR_PUSH(&arena, &tables) = table;
        source->sequence = HR_MAX(source->sequence, table.bookmark.sequence);
        table.sync->had_rows |= followed->target.has_rows;
    }
    if (source->options->from_start) {
        HR_EACH (sync, &source->syncs)
            HR_TRY(choose_missing_rows(source, sync, err));
        return hr_airbyte_check_log(source, others, err);
    }

    stream_start *starts = HR_NEW(&arena, stream_start, source->syncs.count);
    HR_EACH (table, &tables) {
        if (!source->options->resume) {
            HR_TRY(check_config_file(source, table, err));
            HR_TRY(check_fingerprint(source, table, err));
        }
        HR_TRY(check_target(source, table, err));
        HR_TRY(check_fallback(table, err));
        if (table->sync->is_incremental)
            add_table(start_of(source, starts, table->sync), &tables, table);
    }
    HR_EACH (sync, &source->syncs)
        HR_TRY(check_coverage(source, sync, &start_of(source, starts, sync)->lowest, err));
    HR_TRY(hr_airbyte_check_log(source, others, err));
    return resume_streams(source, &tables, starts, state, err);
}
