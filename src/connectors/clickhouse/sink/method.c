#include "connectors/clickhouse/sink/method.h"

#include "connectors/clickhouse/sink/script.h"

static hr_status refuse_mode(const hr_writing *writing, const char *reason, hr_error *err)
{
    return hr_fail(err, HR_ERR_USAGE, "--mode %s cannot be made safe for %s, which has the engine %s: %s",
                   hr_mode_names[writing->spec.mode], writing->target.table.label, writing->target.table.kind, reason);
}

/* Whether a merge may combine rows that have different keys. */
static bool combines_keys(const hr_writing *writing)
{
    bool is_within_sorting_key = true;
    HR_EACH (name, &writing->spec.key)
        is_within_sorting_key &= hr_texts_contain(&writing->target.table.key, *name);
    return hr_ch_table_of(&writing->target.table)->combines_rows && !is_within_sorting_key;
}

/* A materialized view cannot forget the old rows. It is wrong if it sees the new ones, and stale if it does not. */
static hr_status check_views(const hr_writing *writing, hr_ch_method method, hr_error *err)
{
    const char *views = hr_ch_table_of(&writing->target.table)->views;
    if (!*views || writing->spec.mode == HR_MODE_APPEND || writing->spec.mode == HR_MODE_CUSTOM)
        return HR_OK;
    if (!writing->target.is_empty && !hr_ch_load_options(writing)->feed_views &&
        !hr_ch_load_options(writing)->leave_views)
        return hr_fail(
            err, HR_ERR_USAGE,
            "%s feeds the materialized view %s, which cannot forget the rows that --mode %s replaces; with "
            "--feed-views it sees the new rows too, and with --leave-views it stays as it is, for --post-sql "
            "to refill",
            writing->target.table.label, views, hr_mode_names[writing->spec.mode]);
    if (hr_ch_load_options(writing)->leave_views && method == HR_CH_DIRECT)
        return hr_fail(
            err, HR_ERR_USAGE,
            "--leave-views needs a stage, since the materialized view %s sees each INSERT; leave out --direct", views);
    if (hr_ch_load_options(writing)->feed_views && writing->spec.deduplication_key.count)
        return hr_fail(err, HR_ERR_USAGE,
                       "--feed-views does not go with --missing-rows delete, since the materialized view %s would keep "
                       "the deleted rows; give --leave-views, and refill it with --post-sql",
                       views);
    if (hr_ch_load_options(writing)->feed_views && writing->spec.added.count &&
        (method == HR_CH_EXCHANGE || method == HR_CH_PARTITIONS))
        return hr_fail(err, HR_ERR_USAGE, "--feed-views with --mode %s does not go with new columns; add them first",
                       hr_mode_names[writing->spec.mode]);
    return HR_OK;
}

/* A change in place tells old rows from new by these virtual columns, which a stored one of that name hides. */
static hr_status check_virtual_columns(const hr_writing *writing, hr_error *err)
{
    static const char *const needed[] = {"_part", "_partition_id"};
    for (size_t i = 0; i < HR_COUNT(needed); i++)
        if (hr_fields_find(&writing->target.table.fields, needed[i]) || hr_fields_find(&writing->spec.added, needed[i]))
            return hr_fail(
                err, HR_ERR_USAGE,
                "--mode %s needs ClickHouse's virtual column %s, which a column of %s hides; rename that one",
                hr_mode_names[writing->spec.mode], needed[i], writing->target.table.label);
    return HR_OK;
}

hr_status hr_ch_choose_method(const hr_writing *writing, hr_error *err)
{
    hr_ch_method *method = &hr_ch_load_of(writing)->method;
    const hr_ch_table *target = hr_ch_table_of(&writing->target.table);
    hr_mode mode = writing->spec.mode;
    if (target->is_distributed && mode != HR_MODE_APPEND && mode != HR_MODE_CUSTOM)
        return refuse_mode(writing, "it holds no rows itself; load each shard's local table", err);
    if (writing->target.exists && mode == HR_MODE_UPSERT && combines_keys(writing))
        return refuse_mode(
            writing, "it merges rows with different keys into one; use --mode append, or a --key from its sorting key",
            err);
    if (writing->spec.in_place && writing->target.exists)
        return hr_fail(err, HR_ERR_USAGE,
                       "--in-place needs transactions, which ClickHouse lacks; leave it out, since no reader "
                       "ever sees a replaced table empty there");
    bool has_parts = target->is_merge_tree;
    bool attaches_safely = has_parts && !target->is_replicated && !*target->views;
    if (writing->spec.direct)
        *method = HR_CH_DIRECT;
    else if (mode == HR_MODE_CUSTOM)
        *method = HR_CH_CUSTOM;
    else if (!writing->target.exists)
        *method = writing->target.is_rebuilt ? HR_CH_EXCHANGE : HR_CH_RENAME;
    else if (has_parts && (writing->spec.key.count || writing->spec.scope))
        *method = HR_CH_IN_PLACE;
    else if (mode == HR_MODE_APPEND ||
             (writing->target.is_empty && *target->views && !hr_ch_load_options(writing)->leave_views))
        *method = attaches_safely ? HR_CH_ATTACH : HR_CH_INSERT;
    else if (mode == HR_MODE_REPLACE && !target->is_replicated)
        *method = HR_CH_EXCHANGE;
    else if (has_parts)
        *method = HR_CH_PARTITIONS;
    else
        return refuse_mode(writing, "it cannot replace some of its rows; use a MergeTree table", err);
    if (*method == HR_CH_IN_PLACE)
        HR_TRY(check_virtual_columns(writing, err));
    return check_views(writing, *method, err);
}

bool hr_ch_takes_patches(const hr_ch_client *client, const hr_writing *writing)
{
    const hr_ch_table *target = hr_ch_table_of(&writing->target.table);
    return writing->spec.is_change_batch && hr_ch_has_patches(client) && target->numbers_rows &&
           !target->is_replicated && !target->collapses && !target->has_projections && !*target->views &&
           !writing->spec.added.count && !writing->spec.widened.count;
}

static const char *explain(hr_arena *arena, const hr_writing *writing)
{
    const hr_ch_table *target = hr_ch_table_of(&writing->target.table);
    switch (hr_ch_load_of(writing)->method) {
    case HR_CH_DIRECT:
        return "--direct writes into the target itself";
    case HR_CH_RENAME:
        return "the stage's parts become the missing target, so the rows are written once";
    case HR_CH_EXCHANGE:
        return "a table with the new rows takes the target's place";
    case HR_CH_ATTACH:
        return "the old rows stay, and the stage's parts join them";
    case HR_CH_INSERT:
        return *target->views ? hr_format(arena, "only an INSERT feeds the materialized view %s", target->views)
               : target->is_replicated ? "a replicated table silently skips an attached part that equals a recent one"
                                       : hr_format(arena, "a %s table has no parts to attach", target->engine);
    case HR_CH_PARTITIONS:
        return writing->spec.mode == HR_MODE_REPLACE ? "an EXCHANGE would reach this replica alone"
                                                     : "each partition is replaced in a step of its own";
    case HR_CH_IN_PLACE:
        return "the new rows are added and then the old are deleted, so a reader may see both, and never misses a key";
    default:
        return "--publish-sql says how";
    }
}

static void add_warnings(hr_arena *arena, hr_writing *writing)
{
    const hr_ch_table *target = hr_ch_table_of(&writing->target.table);
    const char *label = writing->target.table.label;
    hr_ch_method method = hr_ch_load_of(writing)->method;
    if (hr_ch_inserts_first(writing)) {
        hr_texts_add(arena, &writing->strategy.remarks.warnings,
                     "to feed the materialized view %s, %s has the old rows beside the new until they are replaced, "
                     "and the view keeps both",
                     target->views, label);
        return;
    }
    if (method == HR_CH_CUSTOM && !writing->strategy.publishes_at_once)
        hr_texts_add(arena, &writing->strategy.remarks.notes,
                     "ClickHouse has no transactions, so the statements of --publish-sql are not one step");
    else if (!writing->strategy.publishes_at_once && !writing->spec.direct)
        hr_texts_add(arena, &writing->strategy.remarks.notes, "%s is published %s, which is not one step: %s", label,
                     method == HR_CH_INSERT     ? "by an INSERT"
                     : method == HR_CH_IN_PLACE ? "in place"
                                                : "partition by partition",
                     writing->strategy.reason);
    bool replaces = method == HR_CH_IN_PLACE || (writing->spec.direct && writing->spec.mode == HR_MODE_REPLACE);
    if (replaces && hr_ch_load_options(writing)->feed_views && *target->views && !writing->target.is_empty)
        hr_texts_add(arena, &writing->strategy.remarks.warnings,
                     "%s feeds the materialized view %s, which will keep the old rows beside the new", label,
                     target->views);
}

static bool is_one_step(hr_ch_client *client, const hr_writing *writing)
{
    switch (hr_ch_load_of(writing)->method) {
    case HR_CH_ATTACH:
        return hr_ch_attaches_at_once(client, &writing->target.table);
    case HR_CH_CUSTOM:
        return hr_ch_phase(client, &writing->strategy.script, HR_PHASE_WRITE).statements.count == 1;
    case HR_CH_PARTITIONS:
        return !writing->target.is_partitioned;
    default:
        return hr_ch_swaps(writing);
    }
}

void hr_ch_explain_method(hr_ch_client *client, hr_writing *writing)
{
    writing->strategy.reason = explain(client->arena, writing);
    writing->strategy.locks = "none: readers and writers go on, and only another run of headrace waits";
    writing->strategy.publishes_at_once = is_one_step(client, writing) && !hr_ch_inserts_first(writing);
    if (writing->spec.is_change_batch && writing->target.exists && hr_ch_has_patches(client) &&
        !hr_ch_table_of(&writing->target.table)->numbers_rows)
        hr_texts_add(client->arena, &writing->strategy.remarks.notes,
                     "a plain MergeTree takes changes several times as fast after ALTER TABLE %s MODIFY SETTING %s",
                     writing->target.table.relation, HR_CH_NUMBERING(1));
    if (hr_ch_load_of(writing)->method == HR_CH_IN_PLACE && !hr_ch_takes_patches(client, writing))
        hr_texts_add(client->arena, &writing->strategy.remarks.notes,
                     "the rows that differ decide which of these statements run, and whether a DELETE masks rows or "
                     "rewrites their parts");
    add_warnings(client->arena, writing);
}
