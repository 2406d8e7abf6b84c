#include "connectors/clickhouse/publish/publish.h"

#include "connectors/clickhouse/common/layout.h"
#include "connectors/clickhouse/publish/append.h"
#include "connectors/clickhouse/publish/in_place.h"
#include "connectors/clickhouse/publish/other_writers.h"
#include "connectors/clickhouse/publish/partitions.h"
#include "connectors/clickhouse/publish/patches.h"
#include "connectors/clickhouse/publish/plan.h"
#include "connectors/clickhouse/publish/upsert.h"
#include "connectors/clickhouse/sink/method.h"
#include "connectors/clickhouse/sink/rename.h"
#include "connectors/clickhouse/sink/target.h"

static hr_ch_script phase_of(hr_ch_sink *sink, const hr_writing *writing, hr_phase phase)
{
    return hr_ch_phase(&sink->client, &writing->strategy.script, phase);
}

static hr_status run_once(hr_ch_sink *sink, const hr_writing *writing, hr_phase phase, hr_error *err)
{
    hr_ch_script script = phase_of(sink, writing, phase);
    return hr_ch_run_once(&script, err);
}

/* For a phase that may make a replacement for the target, whose rows are then counted. */
static hr_status run_preparations(hr_ch_sink *sink, const hr_writing *writing, hr_phase phase, hr_error *err)
{
    hr_ch_client *client = &sink->client;
    hr_ch_script script = phase_of(sink, writing, phase);
    HR_TRY(hr_ch_run(&script, err));
    bool may_shed_rows =
        writing->target.exists ? hr_ch_table_of(&writing->target.table)->sheds_rows : !hr_ch_has_plain_engine(writing);
    if (!script.statements.count || !hr_ch_swaps(writing) || may_shed_rows)
        return HR_OK;
    uint64_t staged = hr_writing_new_rows(writing), found;
    if (sink->has_pre_sql)
        HR_TRY(hr_ch_count(client, hr_ch_deduplicated_rows(client, writing), &staged, err));
    HR_TRY(hr_ch_count(client, hr_ch_beside_target(client, writing, hr_ch_replacement(sink, writing)), &found, err));
    return hr_sql_confirm_rows("in the new table", staged, found, err);
}

/* Only now is it known whether all staged rows are to be published. */
static hr_status finish_stage(void *handle, hr_writing *writing, hr_error *err)
{
    hr_ch_script_publish(handle, writing);
    return run_preparations(handle, writing, HR_PHASE_FINISH, err);
}

hr_status hr_ch_finish_stages(void *handle, const hr_writings *writings, hr_error *err)
{
    /* During a long load our lease may have lapsed for a while, and another run may have changed the state. */
    HR_EACH (database, &((hr_ch_sink *)handle)->databases)
        (*database)->cache = (hr_ch_state_cache){0};
    return hr_writings_each(handle, writings, finish_stage, err);
}

/* Scripts the publish for the target as it is now. If that changes the method, the user gets the new one's warnings. */
static hr_status adapt(hr_ch_sink *sink, hr_writing *writing, hr_table *now, hr_error *err)
{
    hr_ch_load *load = writing->detail;
    hr_ch_method planned = load->method;
    HR_TRY(hr_ch_adapt_to_target(&sink->client, writing, now, err));
    load->target_has_changed |= load->method != planned;
    hr_ch_script_publish(sink, writing);
    if (load->method == planned)
        return HR_OK;
    hr_writing revised = *writing;
    revised.strategy.remarks.warnings = (hr_texts){0};
    hr_ch_explain_method(&sink->client, &revised);
    HR_EACH (warning, &revised.strategy.remarks.warnings)
        hr_log(&sink->client.context, HR_LEVEL_WARNING, "%s", *warning);
    return HR_OK;
}

static hr_status feed_views(hr_ch_sink *sink, const hr_writing *writing, bool *was_begun, hr_error *err)
{
    hr_ch_change insert = hr_ch_change_of(sink, writing);
    hr_ch_script script = phase_of(sink, writing, HR_PHASE_WRITE);
    insert.mode = HR_MODE_APPEND;
    hr_status status = hr_ch_append(&insert, &script, err);
    *was_begun = insert.was_begun;
    return status == HR_OK ? hr_ch_change_end(&insert, err) : status;
}

/* One query finds the targets as they are now, and after them the tables that are to replace them. */
static hr_status look_again(hr_ch_sink *sink, const hr_writings *batch, hr_table **now, hr_error *err)
{
    hr_texts names = {0};
    HR_EACH (writing, batch)
        *HR_PUSH(sink->client.arena, &names) = (*writing)->target.table.name;
    HR_EACH (writing, batch)
        *HR_PUSH(sink->client.arena, &names) = hr_ch_replacement(sink, *writing);
    const char *database = batch->items[0]->target.table.schema;
    if (hr_ch_exchanges(batch->items[0]))
        return hr_ch_find_tables_with_blocks(&sink->client, database, &names, now, err);
    return hr_ch_find_tables(&sink->client, database, &names, now, err);
}

/* Publishes tables that all exist or all do not. `uuids` are those of their replacements. */
static hr_status swap(hr_ch_change *change, const hr_writings *writings, const char *const *uuids, hr_error *err)
{
    hr_ch_client *client = change->client;
    hr_ch_moves moves = {writings->items[0]->target.table.schema, hr_ch_exchanges(writings->items[0])};
    HR_EACH (writing, writings)
        *HR_PUSH(client->arena, &moves.list) =
            (hr_ch_move){hr_ch_replacement(change->sink, *writing), (*writing)->target.table.name, *uuids++};
    HR_TRY(hr_ch_change_begin(change, true, err));
    hr_status status = hr_ch_move_tables(client, &moves, err);
    change->was_begun = moves.is_in_doubt;
    for (size_t i = 0; i < writings->count; i++)
        writings->items[i]->result.is_published = moves.list.items[i].is_done;
    if (moves.exchanges)
        hr_ch_hand_on_rows(change->sink, writings);
    return status;
}

/* Our own statements may have changed both tables since the last look. */
static hr_status look_and_swap(hr_ch_change *change, hr_writing *writing, hr_error *err)
{
    const hr_writings alone = {&writing, 1};
    hr_table *now;
    HR_TRY(look_again(change->sink, &alone, &now, err));
    HR_TRY(hr_ch_note_old_table(change->client, writing, &now[0], err));
    return swap(change, &alone, &now[1].identity, err);
}

static hr_status swap_alone(hr_ch_change *change, hr_writing *writing, hr_error *err)
{
    const hr_table *target = &writing->target.table;
    bool has_stopped_merges = false;
    if (hr_ch_load_of(writing)->old.is_busy && hr_ch_exchanges(writing)) {
        HR_TRY(hr_ch_ignore_signals(change->client, err));
        has_stopped_merges = hr_ch_switch_merges(change->client, target, false);
    }
    hr_status status = look_and_swap(change, writing, err);
    if (status != HR_OK && has_stopped_merges && !hr_ch_switch_merges(change->client, target, true))
        return hr_error_append(err, "; run SYSTEM START MERGES %s", target->relation);
    return status;
}

static hr_status change_target(hr_ch_change *change, hr_writing *writing, bool *has_inserted, hr_error *err)
{
    hr_ch_sink *sink = change->sink;
    hr_ch_script set_up = phase_of(sink, writing, HR_PHASE_SET_UP), write = phase_of(sink, writing, HR_PHASE_WRITE);
    hr_ch_method method = hr_ch_load_of(writing)->method;
    bool is_done = false;
    if (method == HR_CH_IN_PLACE && hr_ch_takes_patches(&sink->client, writing))
        HR_TRY(hr_ch_patch(change, &set_up, &is_done, err));
    if (method == HR_CH_IN_PLACE)
        return is_done ? HR_OK : hr_ch_change_in_place(change, &set_up, err);
    HR_TRY(run_preparations(sink, writing, HR_PHASE_SET_UP, err));
    if (hr_ch_inserts_first(writing) && writing->result.rows)
        HR_TRY(feed_views(sink, writing, has_inserted, err));
    if (hr_ch_swaps(writing))
        return swap_alone(change, writing, err);
    if (method == HR_CH_PARTITIONS)
        return hr_ch_replace_partitions(change, err);
    if (method != HR_CH_CUSTOM)
        return writing->result.rows ? hr_ch_append(change, &write, err) : HR_OK;
    HR_TRY(hr_ch_change_begin(change, true, err));
    return hr_ch_run_once(&write, err);
}

static const char *explain_failure(hr_arena *arena, const hr_ch_change *change)
{
    const char *views = change->is_complete ? hr_ch_table_of(change->target)->views : "";
    if (*views)
        return hr_format(arena,
                         "has all the new rows, so do not load them again, but the materialized view %s may lack them",
                         views);
    return change->is_complete  ? "has all the new rows, so do not load them again"
           : !change->was_begun ? "has its old rows"
           : change->is_in_place && change->is_journalled
               ? "may have new rows beside the old ones; if so, the next run finishes this publish before it loads"
           : change->is_journalled
               ? "may have a part of the new rows; if so, the next run adds the rest before it loads its own"
               : "may or may not have the new rows";
}

static hr_status fail_unpublished(const hr_ch_change *change, const hr_writing *writing, hr_error *err)
{
    return hr_error_append(err, "; %s %s", writing->target.table.label, explain_failure(change->client->arena, change));
}

/* For a writing that has been adapted to its target. */
static hr_status publish_table(hr_ch_sink *sink, hr_writing *writing, hr_error *err)
{
    const char *label = writing->target.table.label;
    hr_ch_change change = hr_ch_change_of(sink, writing);
    bool has_inserted = false;
    hr_status status = writing->spec.direct ? HR_OK : change_target(&change, writing, &has_inserted, err);
    writing->result.is_published = status == HR_OK || change.is_complete;
    if (status != HR_OK && has_inserted) {
        hr_error_append(err, "; %s may have new rows beside the old ones, which the same job replaces when run again",
                        label);
        return err->status = HR_ERR_SERVER;
    }
    if (status != HR_OK)
        return fail_unpublished(&change, writing, err);
    if (hr_ch_change_end(&change, err) != HR_OK)
        hr_log(&sink->client.context, HR_LEVEL_INFO,
               "%s is published, but that could not be noted, so the next run will go over it again: %s", label,
               err->message);
    if (run_once(sink, writing, HR_PHASE_POST_SQL, err) != HR_OK)
        return hr_error_append(err, "; %s has the new rows", label);
    return HR_OK;
}

/* Whether a RENAME or an EXCHANGE is all that is left of its script. */
static bool only_swaps(const hr_writing *writing)
{
    HR_EACH (statement, &writing->strategy.script)
        if (statement->phase >= HR_PHASE_BEGIN && statement->phase != HR_PHASE_SWAP)
            return false;
    return hr_ch_swaps(writing);
}

static hr_status publish_swaps(hr_ch_sink *sink, const hr_writings *writings, const hr_texts *uuids, hr_error *err)
{
    hr_ch_change change = {sink, &sink->client};
    if (!writings->count)
        return HR_OK;
    change.target = &writings->items[0]->target.table;
    if (swap(&change, writings, uuids->items, err) == HR_OK)
        return HR_OK;
    hr_writings left = {0};
    hr_texts labels = {0};
    HR_EACH (writing, writings)
        if (!(*writing)->result.is_published) {
            *HR_PUSH(sink->client.arena, &left) = *writing;
            *HR_PUSH(sink->client.arena, &labels) = (*writing)->target.table.label;
        }
    if (change.was_begun && left.count > 1)
        return hr_error_append(err, "; each of %s may or may not have the new rows",
                               hr_ch_summarize(&sink->client, &labels));
    return left.count ? fail_unpublished(&change, left.items[0], err) : err->status;
}

static hr_status publish_batch(hr_ch_sink *sink, const hr_writings *batch, hr_error *err)
{
    hr_writing *first = batch->items[0];
    const hr_ch_change unchanged = {sink, &sink->client};
    hr_table *now;
    if (first->spec.direct)
        return publish_table(sink, first, err);
    if (run_once(sink, first, HR_PHASE_PRE_SQL, err) != HR_OK || look_again(sink, batch, &now, err) != HR_OK)
        return fail_unpublished(&unchanged, first, err);
    hr_writings swapped = {0}, others = {0};
    hr_texts uuids = {0};
    for (size_t i = 0; i < batch->count; i++) {
        hr_writing *writing = batch->items[i];
        bool is_busy = writing->target.exists && now[i].rows != writing->target.table.rows;
        hr_ch_load_of(writing)->old.is_busy = is_busy;
        if (adapt(sink, writing, &now[i], err) != HR_OK)
            return fail_unpublished(&unchanged, writing, err);
        bool joins = only_swaps(writing) && !is_busy;
        if (joins && hr_ch_note_old_table(&sink->client, writing, &now[i], err) != HR_OK)
            return fail_unpublished(&unchanged, writing, err);
        *HR_PUSH(sink->client.arena, joins ? &swapped : &others) = writing;
        if (joins)
            *HR_PUSH(sink->client.arena, &uuids) = now[batch->count + i].identity;
    }
    HR_TRY(publish_swaps(sink, &swapped, &uuids, err));
    HR_EACH (writing, &others)
        HR_TRY(publish_table(sink, *writing, err));
    return HR_OK;
}

/* How many of the writings, from the first on, one statement can publish. */
static size_t batch_size(const hr_ch_client *client, hr_writing *const *writings, size_t count)
{
    /* A database that repeats statements on other servers takes one table in each. */
    if (client->is_cloud || hr_ch_replicates(client, writings[0]->target.table.schema))
        return 1;
    size_t size = 0;
    while (size < HR_MIN(count, HR_CH_TABLES_AT_ONCE) && only_swaps(writings[size]) &&
           hr_ch_exchanges(writings[size]) == hr_ch_exchanges(writings[0]) &&
           hr_text_equal(writings[size]->target.table.schema, writings[0]->target.table.schema))
        size++;
    return HR_MAX(size, 1);
}

hr_status hr_ch_publish(void *handle, hr_writing *const *writings, size_t count, hr_error *err)
{
    hr_ch_sink *sink = handle;
    hr_status status = HR_OK;
    for (size_t start = 0, size; status == HR_OK && start < count; start += size) {
        size = batch_size(&sink->client, writings + start, count - start);
        status = publish_batch(sink, &(hr_writings){(hr_writing **)writings + start, size}, err);
    }
    const char *stranded = hr_join(sink->client.arena, &sink->stranded_rows, "; ");
    sink->stranded_rows.count = 0;
    if (*stranded && status == HR_OK)
        status = hr_fail(err, HR_ERR_SERVER, "%s", stranded);
    else if (*stranded)
        hr_error_append(err, "; %s", stranded);
    hr_texts published = {0};
    for (size_t i = 0; status != HR_OK && count > 1 && i < count; i++)
        if (writings[i]->result.is_published)
            *HR_PUSH(sink->client.arena, &published) = writings[i]->target.table.label;
    if (!published.count)
        return status;
    return hr_error_append(err, ", and these were published: %s", hr_join(sink->client.arena, &published, ", "));
}
