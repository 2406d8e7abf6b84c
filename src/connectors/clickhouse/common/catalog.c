#include "connectors/clickhouse/common/catalog.h"

#include <stdlib.h>

#include "connectors/clickhouse/common/types.h"

static bool is_switched_on(const hr_ch_table *table, const char *setting)
{
    const char *found = strstr(table->engine_full, setting);
    return found && (found[strlen(setting)] == '1' || found[strlen(setting)] == 't');
}

static void classify_engine(hr_ch_table *table, bool has_ttl)
{
    static const char *simple[] = {"Memory", "Log", "TinyLog", "StripeLog"};
    static const char *const combining[] = {"Collapsing", "Summing", "Aggregating", "Coalescing", "Graphite"};
    const char *engine = table->engine;
    table->is_merge_tree = strstr(engine, "MergeTree") != NULL;
    table->is_replicated = hr_text_starts(engine, "Replicated") || hr_text_starts(engine, "Shared");
    table->is_distributed = hr_text_equal(engine, "Distributed");
    table->is_partitioned = *table->partition_key && !hr_text_equal(table->partition_key, "tuple()");
    table->holds_rows = table->is_merge_tree || hr_texts_contain(&(hr_texts){simple, HR_COUNT(simple)}, engine);
    for (size_t i = 0; i < HR_COUNT(combining); i++)
        table->combines_rows |= strstr(engine, combining[i]) != NULL;
    table->collapses = table->combines_rows || strstr(engine, "Replacing");
    table->sheds_rows = table->collapses || has_ttl;
    table->numbers_rows = is_switched_on(table, "enable_block_number_column = ") &&
                          is_switched_on(table, "enable_block_offset_column = ");
}

/* `last_block` is an expression, or NULL. */
static hr_status list_tables(hr_ch_client *client, const char *condition, const char *last_block, hr_tables *tables,
                             hr_error *err)
{
    enum { DATABASE, NAME, ROWS, BYTES, ENGINE, FULL, SORTING_KEY, PARTITION_KEY, VIEWS, HAS_TTL, UUID, DEFINITION };
    enum { HAS_PROJECTIONS = DEFINITION + 1, CONSTRAINTS, LAST_BLOCK };
    const char *sql = hr_format(
        client->arena,
        "SELECT database, name, total_rows, coalesce(%s, total_bytes), engine, engine_full, sorting_key, "
        "partition_key, arrayStringConcat(dependencies_table, ', '), position(engine_full, ' TTL ') > 0, uuid, "
        "cityHash64(create_table_query), position(create_table_query, ', PROJECTION ') > 0, "
        "arrayStringConcat(arrayMap(found -> 'DROP CONSTRAINT IF EXISTS ' || found, extractAll(create_table_query, "
        "', CONSTRAINT ([[:word:]]+|`(?:[^`\\\\\\\\]|\\\\\\\\.)*`) CHECK ')), ', '), %s "
        "FROM system.tables WHERE %s ORDER BY database, name",
        hr_ch_is_at_least(client, 24, 1) ? "total_bytes_uncompressed" : "NULL", last_block ? last_block : "0",
        condition);
    hr_rows rows;
    HR_TRY(hr_ch_query(client, sql, &rows, err));
    HR_EACH_ROW (row, &rows) {
        hr_ch_table *detail = HR_NEW(client->arena, hr_ch_table, 1);
        *detail =
            (hr_ch_table){row[ENGINE], row[FULL], row[SORTING_KEY], row[PARTITION_KEY], row[VIEWS], row[DEFINITION]};
        classify_engine(detail, hr_cell_true(row[HAS_TTL]));
        detail->has_projections = hr_cell_true(row[HAS_PROJECTIONS]);
        detail->drop_constraints = row[CONSTRAINTS];
        detail->last_block = last_block ? row[LAST_BLOCK] : NULL;
        hr_table *table = HR_PUSH(client->arena, tables);
        *table = (hr_table){.kind = row[ENGINE],
                            .identity = row[UUID],
                            .rows = hr_cell_count(row[ROWS]),
                            .bytes = hr_cell_count(row[BYTES]),
                            .detail = detail};
        hr_sql_name_table(client->arena, &hr_ch_dialect, row[DATABASE], row[NAME], table);
    }
    return HR_OK;
}

hr_status hr_ch_list_tables(hr_ch_client *client, const char *condition, hr_tables *tables, hr_error *err)
{
    return list_tables(client, condition, NULL, tables, err);
}

static int compare_to_name(const void *name, const void *table)
{
    return strcmp(name, ((const hr_table *)table)->name);
}

static hr_status find_tables(hr_ch_client *client, const char *database, const hr_texts *names, bool with_blocks,
                             hr_table **tables, hr_error *err)
{
    *tables = HR_NEW(client->arena, hr_table, names->count);
    for (size_t start = 0; start < names->count; start += HR_CH_NAMES_AT_ONCE) {
        hr_texts batch = hr_ch_batch(names, start, HR_CH_NAMES_AT_ONCE);
        hr_tables sorted = {0};
        const char *schema = hr_ch_literal(client, database), *listed = hr_ch_literals(client, &batch);
        const char *last_block = hr_format(client->arena,
                                           "(SELECT maxMap(map(table, max_block_number)) FROM system.parts "
                                           "WHERE database = %s AND table IN (%s))[name]",
                                           schema, listed);
        HR_TRY(list_tables(client, hr_format(client->arena, "database = %s AND name IN (%s)", schema, listed),
                           with_blocks ? last_block : NULL, &sorted, err));
        for (size_t i = 0; sorted.count && i < batch.count; i++) {
            const hr_table *found = bsearch(batch.items[i], sorted.items, sorted.count, sizeof *found, compare_to_name);
            if (found)
                (*tables)[start + i] = *found;
        }
    }
    return HR_OK;
}

hr_status hr_ch_find_tables(hr_ch_client *client, const char *database, const hr_texts *names, hr_table **tables,
                            hr_error *err)
{
    return find_tables(client, database, names, false, tables, err);
}

hr_status hr_ch_find_tables_with_blocks(hr_ch_client *client, const char *database, const hr_texts *names,
                                        hr_table **tables, hr_error *err)
{
    if (find_tables(client, database, names, true, tables, err) == HR_OK)
        return HR_OK;
    return hr_ch_failed_with(err, "ACCESS_DENIED") ? find_tables(client, database, names, false, tables, err)
                                                   : err->status;
}

hr_status hr_ch_find_table(hr_ch_client *client, const char *database, const char *name, hr_table **table,
                           hr_error *err)
{
    return hr_ch_find_tables(client, database, &(hr_texts){&name, 1}, table, err);
}

const char *hr_ch_name_condition(hr_ch_client *client, const char *database, const char *name)
{
    return hr_format(client->arena, "database = %s AND name = %s", hr_ch_literal(client, database),
                     hr_ch_literal(client, name));
}

const char *hr_ch_table_condition(hr_ch_client *client, const hr_table *table)
{
    return hr_format(client->arena, "database = %s AND table = %s", hr_ch_literal(client, table->schema),
                     hr_ch_literal(client, table->name));
}

const char *hr_ch_turnover_query(hr_ch_client *client, const hr_table *table)
{
    return hr_format(client->arena,
                     "SELECT sum(last + 1) FROM (SELECT max(max_block_number) AS last "
                     "FROM system.parts WHERE %s AND active GROUP BY partition_id)",
                     hr_ch_table_condition(client, table));
}

hr_status hr_ch_list_partitions(hr_ch_client *client, const char *rows, hr_texts *ids, hr_error *err)
{
    *ids = (hr_texts){0};
    return hr_ch_query_column(
        client, hr_format(client->arena, "SELECT DISTINCT _partition_id FROM %s ORDER BY 1", rows), ids, err);
}

const char *hr_ch_sync_statement(hr_ch_client *client, const char *relation)
{
    return hr_format(client->arena, "SYSTEM SYNC REPLICA %s LIGHTWEIGHT", relation);
}

/* The columns that a sorting key starts with, up to its first expression. True if it has none. */
static bool find_key(hr_arena *arena, const char *at, hr_table *table)
{
    for (at += *at == '(';; at += strlen(", ")) {
        const char *name = (const char *)hr_native_take_word(arena, &at).data;
        bool ends = !*at || hr_text_equal(at, ")");
        if (!name || !(ends || hr_text_starts(at, ", ")) || !hr_fields_find(&table->fields, name))
            return false;
        *HR_PUSH(arena, &table->key) = name;
        if (ends)
            return true;
    }
}

hr_status hr_ch_has_grants(hr_ch_client *client, const hr_texts *grants, bool *has_all, hr_error *err)
{
    *has_all = hr_ch_can_check_grants(client);
    for (size_t start = 0; *has_all && start < grants->count; start += HR_CH_NAMES_AT_ONCE) {
        hr_texts batch = hr_ch_batch(grants, start, HR_CH_NAMES_AT_ONCE);
        const char *const *answer;
        HR_TRY(hr_ch_query_row(client, hr_format(client->arena, "CHECK GRANT %s", hr_join(client->arena, &batch, ", ")),
                               &answer, err));
        *has_all = hr_cell_true(answer[0]);
    }
    return HR_OK;
}

/* The first columns of DESCRIBE's result. */
enum { COLUMN_NAME, COLUMN_TYPE, DEFAULT_KIND, DEFAULT_EXPRESSION, COLUMN_COMMENT, COLUMN_FACTS };

static hr_status add_field(hr_ch_client *client, const char *const *row, size_t width, hr_table *table, hr_error *err)
{
    hr_ch_table *detail = (hr_ch_table *)table->detail;
    hr_field *field = HR_PUSH(client->arena, &table->fields);
    HR_TRY(hr_ch_make_field(client, row[COLUMN_NAME], row[COLUMN_TYPE], field, err));
    /* Under describe_compact_output there are only names and types. */
    const char *kind = width >= COLUMN_FACTS ? row[DEFAULT_KIND] : "";
    field->computed = hr_text_equal(kind, "MATERIALIZED") || hr_text_equal(kind, "ALIAS");
    field->implicit = field->computed || hr_text_equal(kind, "EPHEMERAL");
    field->default_sql = *kind ? row[DEFAULT_EXPRESSION] : NULL;
    if (width >= COLUMN_FACTS && strstr(row[COLUMN_COMMENT], HR_CH_UNPADDED))
        hr_ch_drop_padding(client->arena, field);
    field->defaults_to_zero = !*kind && !field->type->nullable;
    if (detail && (!field->implicit || hr_text_equal(kind, "MATERIALIZED")))
        *HR_PUSH(client->arena, &detail->stored) = field->name;
    return HR_OK;
}

/* Describes those that it can by one query. system.columns silently leaves out the columns that the user may not see,
 * where DESCRIBE fails, so it serves only if the user is known to see all. */
static hr_status describe_together(hr_ch_client *client, const hr_tables *tables, hr_error *err)
{
    enum { DATABASE = COLUMN_FACTS, TABLE };
    enum { FEWEST_TABLES = 3 };
    hr_arena *arena = client->arena;
    hr_texts grants = {0}, databases = {0}, names = {0};
    HR_LIST(hr_table *) listed = {0};
    HR_EACH (table, tables) {
        if (table->fields.count || !hr_ch_table_of(table)->holds_rows)
            continue;
        hr_texts_add(arena, &grants, "SHOW COLUMNS ON %s", table->relation);
        *HR_PUSH(arena, &listed) = table;
        *HR_PUSH(arena, &names) = table->name;
        if (!hr_texts_contain(&databases, table->schema))
            *HR_PUSH(arena, &databases) = table->schema;
    }
    bool sees_all = false;
    if (listed.count >= FEWEST_TABLES)
        HR_TRY(hr_ch_has_grants(client, &grants, &sees_all, err));
    if (!sees_all)
        return HR_OK;
    const char *sql =
        hr_format(arena,
                  "SELECT name, type, default_kind, default_expression, comment, database, table FROM system.columns "
                  "WHERE database IN (%s) AND table IN (%s) ORDER BY position",
                  hr_ch_literals(client, &databases), hr_ch_literals(client, &names));
    hr_rows rows;
    HR_TRY(hr_ch_query(client, sql, &rows, err));
    HR_EACH (table, &listed)
        HR_EACH_ROW (row, &rows)
            if (hr_text_equal(row[TABLE], (*table)->name) && hr_text_equal(row[DATABASE], (*table)->schema))
                HR_TRY(add_field(client, row, rows.width, *table, err));
    return HR_OK;
}

static hr_status describe_alone(hr_ch_client *client, hr_table *table, hr_error *err)
{
    hr_rows rows;
    HR_TRY(hr_ch_query(client, hr_format(client->arena, "DESCRIBE TABLE %s", table->relation), &rows, err));
    HR_EACH_ROW (row, &rows)
        HR_TRY(add_field(client, row, rows.width, table, err));
    return HR_OK;
}

/* The engine changes the fields that it is given, so the detail keeps a copy. */
static hr_fields copy_fields(hr_arena *arena, const hr_fields *fields)
{
    hr_fields copy = {0};
    HR_EACH (field, fields)
        *HR_PUSH(arena, &copy) = *field;
    return copy;
}

hr_status hr_ch_describe(hr_ch_client *client, hr_table *tables, size_t count, hr_error *err)
{
    for (hr_table *table = tables; table < tables + count; table++)
        if (table->detail)
            table->fields = copy_fields(client->arena, &((const hr_ch_table *)table->detail)->fields);
    for (size_t start = 0; start < count; start += HR_CH_NAMES_AT_ONCE)
        HR_TRY(
            describe_together(client, &(hr_tables){tables + start, HR_MIN(count - start, HR_CH_NAMES_AT_ONCE)}, err));
    for (hr_table *table = tables; table < tables + count; table++) {
        hr_ch_table *detail = (hr_ch_table *)table->detail;
        if (table->relation && !table->fields.count)
            HR_TRY(describe_alone(client, table, err));
        if (!detail)
            continue;
        detail->fields = copy_fields(client->arena, &table->fields);
        detail->key_is_whole = find_key(client->arena, detail->sorting_key, table);
    }
    return HR_OK;
}

/* ClickHouse has no foreign keys, and none of its keys is unique. */