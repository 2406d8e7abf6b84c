#include "connectors/airbyte/rounds.h"

#include "connectors/airbyte/bookmarks.h"
#include "connectors/airbyte/extra_fields.h"
#include "connectors/airbyte/resume.h"
#include "connectors/airbyte/shared_log.h"
#include "connectors/airbyte/streams.h"

static const double DEFAULT_CHECKPOINT_SECONDS = 300;

static void attach(void *handle, hr_followed_table *followed)
{
    hr_airbyte_source *source = handle;
    hr_arena *arena = source->endpoint.arena;
    const hr_airbyte_sync *sync = hr_airbyte_sync_of(&followed->table);
    followed->bookmark = hr_format(arena, HR_AIRBYTE_COMMAND "%s %s", source->program.identity, sync->label);
    hr_airbyte_keep_extra_column(source, followed);
    static const char *order[] = {HR_AIRBYTE_RAW_TIME, HR_AIRBYTE_RAW_ID};
    if (source->options->from_raw)
        followed->replay = (hr_replay){hr_format(arena, HR_AIRBYTE_RAW_PREFIX "%s", sync->stream.name),
                                       HR_AIRBYTE_RAW_DATA,
                                       {order, HR_COUNT(order)}};
}

static hr_status replay(void *handle, const hr_followed_table *followed, hr_span document, hr_error *err)
{
    (void)handle;
    HR_AUTO(hr_buffer) line = {0};
    hr_buffer_puts(&line, "{\"record\":{\"data\":");
    /* A document's line breaks are never inside its strings. */
    uint8_t *flat = hr_buffer_extend(&line, document.size);
    for (size_t i = 0; i < document.size; i++)
        flat[i] = document.data[i] == '\n' ? ' ' : document.data[i];
    hr_buffer_puts(&line, "}}");
    return hr_airbyte_spool_add(&hr_airbyte_sync_of(&followed->table)->spool, hr_buffer_span(&line), err);
}

static hr_status start(void *handle, const hr_followed_tables *tables, const hr_other_positions *others, hr_error *err)
{
    hr_airbyte_source *source = handle;
    const char *state;
    source->tables = tables;
    source->round_ended_at = hr_now();
    if (source->options->from_raw)
        return HR_OK;
    HR_TRY(hr_airbyte_resume(source, others, &state, err));
    return hr_airbyte_start(&source->program, "read", hr_airbyte_configured_catalog(source), state, err);
}

/* A record of no known stream. It may be a selected stream's under another name, and an overwrite would then empty
 * that stream's table. */
static hr_status take_unknown_stream(hr_airbyte_source *source, const hr_airbyte_message *message, hr_error *err)
{
    HR_EACH (sync, &source->syncs)
        if (sync->is_selected && hr_json_is(message->stream, sync->stream.name))
            return hr_fail(err, HR_ERR_SERVER,
                           "%s has several streams named %s, and printed a record with the namespace of none of them",
                           source->program.name, sync->stream.name);
    if (hr_airbyte_is_ignored(source, message->stream))
        return HR_OK;
    return hr_fail(err, HR_ERR_SERVER,
                   "%s sends records of stream %.*s, which its catalog lacks, so no table can take them; check the "
                   "source's config and version, or leave them out with --ignore-stream NAME",
                   source->program.name, (int)HR_MIN(message->stream.text.size, 200),
                   (const char *)message->stream.text.data);
}

static hr_status take_record(hr_airbyte_source *source, hr_airbyte_message *message, hr_error *err)
{
    hr_airbyte_sync *sync = source->last_sync;
    if (!sync || !hr_json_is(message->stream, sync->stream.name))
        sync = hr_airbyte_sync_named(source, message->stream, (hr_json_value){0});
    /* No decoder sees a line that is left out, and a wanted record may have run into it. */
    if (!sync || sync->shares_name || !sync->is_selected) {
        *message = hr_airbyte_read(message->line);
        if (message->kind != HR_AIRBYTE_RECORD)
            return hr_fail(err, HR_ERR_SERVER, "%s printed a record that is not valid", source->program.name);
        sync = hr_airbyte_sync_named(source, message->stream, hr_json_member(message->body, "namespace"));
    }
    source->last_sync = sync;
    if (!sync)
        return take_unknown_stream(source, message, err);
    if (!sync->is_selected)
        return HR_OK;
    source->progress.rows++;
    source->progress.bytes += message->line.size + 1;
    return hr_airbyte_spool_add(&sync->spool, message->line, err);
}

/* Which rows are missing shows only at the end of a stream, so it has no checkpoints. */
static bool waits_for_end(const hr_airbyte_sync *sync)
{
    return sync->options.missing_rows != HR_MISSING_UNSET;
}

static bool note_state(hr_airbyte_sync *sync, hr_json_value own)
{
    /* A full refresh's state is for retries that we do not make. */
    if (!sync || !sync->is_incremental)
        return false;
    hr_airbyte_state_set(&sync->state, HR_AIRBYTE_STREAM_STATE, own);
    sync->at_state = sync->spool.end;
    sync->has_new_state = !waits_for_end(sync);
    return true;
}

static void take_state(hr_airbyte_source *source, hr_json_value state)
{
    hr_json_value type = hr_json_member(state, "type");
    if (hr_json_is(type, "STREAM")) {
        hr_json_value stream = hr_json_member(state, "stream");
        if (note_state(hr_airbyte_sync_described(source, stream), hr_json_member(stream, "stream_state")))
            source->shared_state.kind = HR_AIRBYTE_NO_STATE;
        return;
    }
    bool is_global = hr_json_is(type, "GLOBAL"), any_waits = false;
    if (!is_global && type.kind != HR_TOKEN_NULL && !hr_json_is(type, "LEGACY"))
        return;
    hr_airbyte_state_set(&source->shared_state, is_global ? HR_AIRBYTE_GLOBAL_STATE : HR_AIRBYTE_LEGACY_STATE,
                         hr_json_member(state, is_global ? "global" : "data"));
    /* If one stream waits all do, since the source may discard its log up to a state that is stored. */
    HR_EACH (sync, &source->syncs)
        any_waits |= note_state(sync, (hr_json_value){0}) && waits_for_end(sync);
    HR_EACH (sync, &source->syncs)
        sync->has_new_state &= !any_waits;
}

static hr_status take_trace(hr_airbyte_source *source, hr_json_value trace, hr_error *err)
{
    hr_json_value report = hr_json_member(trace, "stream_status"), status = hr_json_member(report, "status");
    hr_airbyte_sync *sync = hr_airbyte_sync_described(source, report);
    source->sends_statuses |= sync != NULL;
    if (!sync)
        return HR_OK;
    sync->is_incomplete |= hr_json_is(status, "INCOMPLETE");
    sync->is_complete = hr_json_is(status, "COMPLETE");
    return sync->is_complete ? hr_airbyte_spool_flush(&sync->spool, err) : HR_OK;
}

static hr_status check_completeness(const hr_airbyte_source *source, hr_error *err)
{
    HR_EACH (sync, &source->syncs)
        if (sync->is_selected && source->sends_statuses && (sync->is_incomplete || !sync->is_complete))
            return hr_fail(err, HR_ERR_SERVER, "%s ended without completing stream %s%s%s", source->program.name,
                           sync->label, *source->program.last_error ? ": " : "", source->program.last_error);
    return HR_OK;
}

static bool is_time_for_checkpoint(const hr_airbyte_source *source)
{
    if (source->tables->items->target.takes_one_round ||
        hr_now() - source->round_ended_at < hr_amount_or(source->options->checkpoint, DEFAULT_CHECKPOINT_SECONDS))
        return false;
    HR_EACH (sync, &source->syncs)
        if (sync->has_new_state)
            return true;
    return false;
}

static hr_status follow(hr_airbyte_source *source, bool *is_checkpoint, hr_error *err)
{
    hr_airbyte_program *program = &source->program;
    for (double until = hr_now() + HR_TICK_MILLISECONDS / 1e3; !source->progress.has_ended;) {
        hr_airbyte_message message;
        HR_TRY(hr_airbyte_take(program, &message, err));
        if (message.kind == HR_AIRBYTE_RECORD) {
            HR_TRY(take_record(source, &message, err));
        } else if (message.kind == HR_AIRBYTE_TRACE) {
            HR_TRY(take_trace(source, message.body, err));
        } else if (message.kind == HR_AIRBYTE_STATE) {
            take_state(source, message.body);
            *is_checkpoint = is_time_for_checkpoint(source);
            if (*is_checkpoint)
                return HR_OK;
        } else if (message.kind == HR_AIRBYTE_NOISE) {
            HR_TRY(hr_context_check(source->endpoint.context, err));
            if (hr_now() > until)
                return HR_OK;
            HR_TRY(hr_airbyte_wait(program, &source->progress.has_ended, err));
        }
    }
    return check_completeness(source, err);
}

/* The protocol has no acknowledgement: a source learns of it from the state that its next run is given. */
static hr_status acknowledge(void *handle, hr_error *err)
{
    (void)err;
    hr_airbyte_source *source = handle;
    HR_EACH (sync, &source->syncs) {
        if (sync->is_due)
            hr_airbyte_spool_forget(&sync->spool, sync->due_until);
        sync->was_due |= sync->is_due;
        sync->is_due = false;
    }
    HR_EACH (followed, source->tables)
        followed->is_due = false;
    hr_arena_cleanup(&source->round_arena);
    source->is_in_round = false;
    source->round_ended_at = source->program.heard_at = hr_now();
    return HR_OK;
}

/* Unless the source has ended well, only the records that a state follows are due. */
static hr_status begin_round(hr_airbyte_source *source, bool is_whole, hr_error *err)
{
    source->is_in_round = true;
    source->sequence++;
    if (source->shared_state.kind == HR_AIRBYTE_GLOBAL_STATE && !source->has_claimed_slot)
        hr_airbyte_claim_slot(source);
    HR_EACH (sync, &source->syncs) {
        bool has_more = !sync->was_due || sync->spool.end.records > sync->spool.start.records;
        sync->is_due = sync->has_new_state || (is_whole && sync->is_selected && has_more);
        sync->due_until = is_whole ? sync->spool.end : sync->at_state;
        sync->has_new_state = false;
        if (sync->is_due)
            HR_TRY(hr_airbyte_spool_flush(&sync->spool, err));
    }
    HR_EACH (followed, source->tables) {
        const hr_airbyte_sync *sync = hr_airbyte_sync_of(&followed->table);
        followed->is_due = sync->is_due;
        if (!followed->is_due)
            continue;
        followed->table.rows = sync->due_until.records - sync->spool.start.records;
        followed->table.bytes = sync->due_until.bytes - sync->spool.start.bytes;
        if (!followed->replay.table)
            followed->position = hr_airbyte_bookmark_format(source, followed);
    }
    return HR_OK;
}

static hr_status next(void *handle, hr_changes_progress *progress, hr_error *err)
{
    hr_airbyte_source *source = handle;
    bool is_checkpoint = false;
    source->progress.has_ended |= source->options->from_raw;
    hr_status status = follow(source, &is_checkpoint, err);
    source->progress.has_ended |= status != HR_OK;
    *progress = source->progress;
    if (progress->has_ended)
        hr_airbyte_stop(&source->program);
    if (status == HR_ERR_CANCELLED || !(is_checkpoint || progress->has_ended))
        return status;
    HR_TRY(begin_round(source, status == HR_OK && progress->has_ended, err));
    return status;
}

const hr_changes_ops hr_airbyte_changes = {attach,          start, next, acknowledge, .widen = hr_airbyte_widen,
                                           .replay = replay};
