#include "connectors/clickhouse/publish/mutations.h"

#include "connectors/clickhouse/publish/expressions.h"

typedef struct backlog {
    const char *ids; /* an array, for SQL */
    uint64_t pending, parts, ours;
} backlog;

/* `which` is a condition on system.mutations. A mutation that a STOP MERGES has aborted, ours or another's, has not
 * failed: the server takes it up again. */
static hr_status read_backlog(const hr_ch_change *change, const char *which, backlog *found, hr_error *err)
{
    enum { IDS, PENDING, PARTS, OURS, FAILURE };
    const char *sql = HR_CH_SQL(change,
                                "SELECT toString(groupArray(mutation_id)), countIf(NOT is_done), sum(parts_to_do), "
                                "countIf(position(command, '" HR_STAGE_PREFIX "') > 0), "
                                "maxIf(latest_fail_reason, NOT is_done AND latest_fail_reason NOT LIKE '%(ABORTED)%') "
                                "FROM {mutations} AND {1}",
                                which);
    const char *const *row;
    HR_TRY(hr_ch_query_row(change->client, sql, &row, err));
    *found = (backlog){row[IDS], hr_cell_count(row[PENDING]), hr_cell_count(row[PARTS]), hr_cell_count(row[OURS])};
    if (!*row[FAILURE])
        return HR_OK;
    return hr_fail(err, HR_ERR_SERVER, "a mutation of %s fails (see system.mutations): %.400s", change->target->label,
                   row[FAILURE]);
}

/* `verb` is STOP or START. A user who lacks the grant gets no error, since the publish works without this. */
static hr_status switch_merges(const hr_ch_change *change, const char *verb, bool *is_allowed, hr_error *err)
{
    *is_allowed =
        hr_ch_query(change->client, HR_CH_SQL(change, "SYSTEM {1} MERGES {target}", verb), NULL, err) == HR_OK;
    return *is_allowed || hr_ch_failed_with(err, "ACCESS_DENIED") ? HR_OK : err->status;
}

/* Waits for the pending mutations to end, or with `any_progress` only until they have done one part. */
static hr_status wait_for_backlog(const hr_ch_change *change, bool any_progress, hr_error *err)
{
    enum { SILENT_LOOKS = 20 };
    hr_ch_client *client = change->client;
    backlog first, now;
    HR_TRY(read_backlog(change, "NOT is_done", &first, err));
    const char *which = hr_format(client->arena, "has(%s, mutation_id)", first.ids);
    bool may_wake = true;
    double since = hr_now();
    unsigned idle_looks = 0;
    for (now = first; now.pending;) {
        uint64_t parts_before = now.parts;
        if (idle_looks < SILENT_LOOKS)
            HR_TRY(hr_context_sleep(&client->context, 0.002 * (idle_looks + 1), err));
        else
            HR_TRY(hr_context_wait_turn(&client->context,
                                        "a mutation, which does not advance while merges are stopped,",
                                        change->target->label, since, idle_looks - SILENT_LOOKS, err));
        HR_TRY(read_backlog(change, which, &now, err));
        if (now.ours < first.ours)
            return hr_fail(err, HR_ERR_SERVER, "the mutation that deletes old rows of %s was killed",
                           change->target->label);
        idle_looks++;
        if (now.parts >= parts_before)
            continue;
        if (any_progress)
            return HR_OK;
        /* A mutation visits each part of the table, and whenever the server finds its pool full it rests for up to a
         * second. START MERGES ends that rest, and overrides nobody's STOP, since we have just seen them run. */
        if (now.pending && may_wake)
            HR_TRY(switch_merges(change, "START", &may_wake, err));
        idle_looks = 0;
        since = hr_now();
    }
    return HR_OK;
}

hr_status hr_ch_wait_for_mutations(const hr_ch_change *change, hr_error *err)
{
    return wait_for_backlog(change, false, err);
}

/* Whether we watch the mutation ourselves. Otherwise the statement waits for it: only the server knows the other
 * replicas, and an old one has no setting against that for a DELETE. */
static bool deletes_in_background(const hr_ch_change *change)
{
    return !hr_ch_table_of(change->target)->is_replicated &&
           (change->round.rewrites_parts || hr_ch_is_at_least(change->client, 24, 8));
}

const char *hr_ch_delete_statement(hr_arena *arena, const hr_ch_change *change, const char *condition)
{
    const hr_ch_round *round = &change->round;
    const char *partition = "", *settings = "";
    /* The server then passes over the parts of other partitions more quickly. */
    if (round->partitions.count == 1 && (round->rewrites_parts || hr_ch_is_at_least(change->client, 25, 1)))
        partition = hr_format(arena, " IN PARTITION ID %s", hr_ch_literal(change->client, round->partitions.items[0]));
    if (deletes_in_background(change))
        settings = round->rewrites_parts ? " SETTINGS mutations_sync = 0" : " SETTINGS lightweight_deletes_sync = 0";
    return hr_format(arena,
                     round->rewrites_parts ? "ALTER TABLE %s DELETE%s WHERE %s%s" : "DELETE FROM %s%s WHERE %s%s",
                     change->target->relation, partition, condition, settings);
}

static hr_status submit_delete(const hr_ch_change *change, const char *condition, hr_error *err)
{
    HR_AUTO(hr_arena) arena = {0};
    return hr_ch_query(change->client, hr_ch_delete_statement(&arena, change, condition), NULL, err);
}

hr_status hr_ch_delete(hr_ch_change *change, const char *condition, hr_error *err)
{
    HR_TRY(submit_delete(change, condition, err));
    HR_TRY(hr_ch_resume_merges(change, err));
    return deletes_in_background(change) ? wait_for_backlog(change, false, err) : HR_OK;
}

hr_status hr_ch_rehearse_delete(const hr_ch_change *change, hr_error *err)
{
    HR_TRY(submit_delete(change, HR_CH_NO_ROW, err));
    return deletes_in_background(change) ? wait_for_backlog(change, true, err) : HR_OK;
}

hr_status hr_ch_pause_merges(hr_ch_change *change, hr_error *err)
{
    bool is_paused = false;
    if (deletes_in_background(change))
        HR_TRY(switch_merges(change, "STOP", &is_paused, err));
    change->round.pauses_merges = is_paused;
    /* No merge joins parts from before and after a pending mutation. So this empty one keeps the new rows apart from
     * the old until it runs, together with the real deletion. */
    return is_paused ? submit_delete(change, HR_CH_NO_ROW, err) : HR_OK;
}

hr_status hr_ch_resume_merges(hr_ch_change *change, hr_error *err)
{
    bool is_allowed;
    if (change->round.pauses_merges)
        HR_TRY(switch_merges(change, "START", &is_allowed, err));
    change->round.pauses_merges = false;
    return HR_OK;
}
