#include "connectors/clickhouse/publish/other_writers.h"

#include "connectors/clickhouse/publish/plan.h"
#include "connectors/clickhouse/sink/rename.h"
#include "connectors/clickhouse/sink/script.h"

typedef struct old_table {
    const hr_writing *writing;
    const char *name, *relation;
    const hr_ch_table *detail; /* from before the EXCHANGE */
    hr_error failure;
} old_table;

typedef HR_LIST(old_table) old_tables;

/* Only a MergeTree that is not replicated numbers the blocks of all its partitions in the order of their commits. */
static bool has_block_order(const hr_ch_table *table)
{
    return table->last_block && table->is_merge_tree && !table->is_replicated;
}

bool hr_ch_switch_merges(hr_ch_client *client, const hr_table *target, bool on)
{
    const char *sql = hr_format(client->arena, "SYSTEM %s MERGES %s", on ? "START" : "STOP", target->relation);
    return hr_ch_query(client, sql, NULL, &(hr_error){0}) == HR_OK;
}

hr_status hr_ch_note_old_table(hr_ch_client *client, const hr_writing *writing, const hr_table *now, hr_error *err)
{
    hr_ch_load *load = writing->detail;
    load->old.detail = hr_ch_table_of(now);
    load->old.rows = now->rows;
    if (!now->detail || has_block_order(now->detail))
        return HR_OK;
    return hr_ch_count(client, now->relation, &load->old.rows, err);
}

/* Whether anyone may have written to the old tables, or may still. An INSERT can reach them through a view, so any
 * counts. A queue's consumer is in no list of queries, but will have changed its table during our load. */
static bool may_have_writers(hr_ch_client *client, const old_tables *tables)
{
    hr_texts grown = {0}, names = {0};
    HR_EACH (table, tables) {
        if (!has_block_order(table->detail) || hr_ch_load_of(table->writing)->old.is_busy)
            return true;
        *HR_PUSH(client->arena, &names) = table->name;
        hr_texts_add(client->arena, &grown, "table = %s AND max_block_number > %s", hr_ch_literal(client, table->name),
                     table->detail->last_block);
    }
    /* The server runs the subquery first, so an INSERT that ends meanwhile shows in the parts. */
    const char *sql =
        hr_format(client->arena,
                  "SELECT (SELECT count() FROM system.processes WHERE query_kind IN ('Insert', 'AsyncInsertFlush') "
                  "AND NOT match(query, '^INSERT INTO [^ ]*[.]`" HR_OWN_PREFIX "')) + countIf(%s) "
                  "FROM system.parts WHERE database = %s AND table IN (%s)",
                  hr_join(client->arena, &grown, " OR "),
                  hr_ch_literal(client, tables->items[0].writing->target.table.schema), hr_ch_literals(client, &names));
    const char *const *signs;
    return hr_ch_query_row(client, sql, &signs, &(hr_error){0}) != HR_OK || hr_cell_count(*signs) > 0;
}

/* This takes no further grant, and outlasts a DETACH. */
static hr_status stop_merges(hr_ch_client *client, const old_table *table, hr_error *err)
{
    if (!has_block_order(table->detail))
        return HR_OK;
    return hr_ch_query(client,
                       hr_format(client->arena,
                                 "ALTER TABLE %s MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0",
                                 table->relation),
                       NULL, err);
}

/* DETACH is the one statement that waits for all who use a MergeTree, and leaves its rows. A Log table makes its
 * readers wait for an INSERT anyway. */
static hr_status wait_for_writers(hr_ch_client *client, const old_table *table, hr_error *err)
{
    if (!table->detail->is_merge_tree)
        return HR_OK;
    hr_ch_script script = {client};
    HR_CH_ADD(&script, "DETACH TABLE IF EXISTS %s%s SYNC", table->relation,
              hr_ch_replicates(client, table->writing->target.table.schema) ? " PERMANENTLY" : "");
    HR_CH_ADD(&script, "ATTACH TABLE IF NOT EXISTS %s", table->relation);
    return hr_ch_run(&script, err);
}

/* Parts keep their order, and feed no materialized view a second time. */
static hr_status move_new_parts(hr_ch_client *client, const old_table *table, hr_error *err)
{
    enum { NAME, IS_OLD, IS_NEW };
    hr_arena *arena = client->arena;
    const hr_table *target = &table->writing->target.table;
    hr_rows parts;
    HR_TRY(hr_ch_query(
        client,
        hr_format(arena,
                  "SELECT name, max_block_number <= %1$s, min_block_number > %1$s FROM system.parts "
                  "WHERE %2$s AND active AND rows > 0 AND NOT startsWith(partition_id, 'patch-')",
                  table->detail->last_block,
                  hr_ch_table_condition(client, &(hr_table){.schema = target->schema, .name = table->name})),
        &parts, err));
    hr_texts drops = {0};
    bool is_mixed = false;
    HR_EACH_ROW (part, &parts) {
        if (hr_cell_true(part[IS_OLD]))
            hr_texts_add(arena, &drops, "DROP PART %s", hr_ch_literal(client, part[NAME]));
        else
            is_mixed |= !hr_cell_true(part[IS_NEW]);
    }
    if (drops.count == parts.count)
        return HR_OK;
    if (is_mixed)
        return hr_fail(err, HR_ERR_SERVER,
                       "a merge has mixed them with the old rows, which the grant SYSTEM MERGES helps to prevent");
    hr_ch_script script = {client};
    for (size_t start = 0; start < drops.count; start += HR_CH_TABLES_AT_ONCE) {
        hr_texts batch = hr_ch_batch(&drops, start, HR_CH_TABLES_AT_ONCE);
        HR_CH_ADD(&script, "ALTER TABLE %s %s", table->relation, hr_join(arena, &batch, ", "));
    }
    hr_ch_add_transfer(&script, target->relation, table->relation, NULL);
    HR_TRY(hr_ch_run_once(&script, err));
    hr_log(&client->context, HR_LEVEL_INFO, "%s also has the rows that others inserted while it was being replaced",
           target->label);
    return HR_OK;
}

static hr_status hand_on(hr_ch_client *client, const old_table *table, hr_error *err)
{
    HR_TRY(wait_for_writers(client, table, err));
    if (has_block_order(table->detail))
        return move_new_parts(client, table, err);
    uint64_t rows;
    HR_TRY(hr_ch_count(client, table->relation, &rows, err));
    if (rows <= hr_ch_load_of(table->writing)->old.rows)
        return HR_OK;
    return hr_fail(err, HR_ERR_SERVER,
                   "to tell them from the old rows takes a plain MergeTree, and SELECT on system.parts");
}

static void keep(hr_ch_sink *sink, const old_table *table)
{
    hr_ch_client *client = &sink->client;
    const hr_table *target = &table->writing->target.table;
    const char *kept;
    const char *where =
        hr_ch_keep_table(client, target->schema, table->name, &kept, &(hr_error){0}) == HR_OK
            ? hr_format(client->arena, "its old table is kept as %s, which is yours to compare and to drop", kept)
            : hr_format(client->arena, "its old table, %s, could not be kept, but may be left detached",
                        table->relation);
    hr_texts_add(client->arena, &sink->stranded_rows,
                 "%s has the new rows, but may lack some that others inserted while it was being replaced (%s); %s",
                 target->label, table->failure.message, where);
}

void hr_ch_hand_on_rows(hr_ch_sink *sink, const hr_writings *writings)
{
    hr_ch_client *client = &sink->client;
    old_tables tables = {0};
    HR_EACH (each, writings) {
        const hr_writing *writing = *each;
        const char *name = hr_ch_replacement(sink, writing);
        if (writing->result.is_published)
            *HR_PUSH(client->arena, &tables) = (old_table){writing, name, hr_ch_beside_target(client, writing, name),
                                                           hr_ch_load_of(writing)->old.detail};
    }
    if (!tables.count || !may_have_writers(client, &tables))
        return;
    HR_EACH (table, &tables)
        if (stop_merges(client, table, &(hr_error){0}) != HR_OK)
            hr_log(&client->context, HR_LEVEL_DEBUG, "cannot stop the merges of %s", table->relation);
    HR_EACH (table, &tables)
        if (hand_on(client, table, &table->failure) != HR_OK)
            keep(sink, table);
}
