/* Looks tables up in ClickHouse's system tables, and says what their engines do. */
#pragma once

#include "connectors/clickhouse/common/client.h"

/* The detail of a table, whose identity is its UUID. */
typedef struct hr_ch_table {
    const char *engine, *engine_full;
    const char *sorting_key, *partition_key;
    const char *views;      /* the materialized views that it feeds; "" when there are none */
    const char *definition; /* a hash of its CREATE statement */
    const char *last_block; /* the highest number in its parts, or 0; NULL where that was not looked up */

    const char *drop_constraints; /* the clauses of an ALTER; "" when it has none */

    bool is_merge_tree, is_replicated, is_distributed, is_partitioned;
    bool holds_rows;    /* its rows are its own, and not those of other tables or systems */
    bool collapses;     /* merges leave fewer rows than were inserted */
    bool combines_rows; /* they do so by adding rows up or cancelling them, where a Replacing table only chooses */
    bool sheds_rows;    /* it collapses or has a TTL, so a count proves nothing */
    bool numbers_rows;  /* it stores their block numbers and offsets, by which a patch part names them */
    bool has_projections;

    /* Once the table is described. */
    hr_fields fields;
    hr_texts stored;   /* the columns that are neither ALIAS nor EPHEMERAL */
    bool key_is_whole; /* the sorting key is only columns, so the table's `key` is all of it */

    const char *wider_definition; /* of a target: what follows the name in a CREATE TABLE with its wider key; or NULL */
} hr_ch_table;

/* A query or a missing table has one in which all is empty or false. */
static inline const hr_ch_table *hr_ch_table_of(const hr_table *table)
{
    static const hr_ch_table none = {"", "", "", "", "", "", .drop_constraints = ""};
    return table->detail ? table->detail : &none;
}

/* Adds the tables of system.tables that meet the condition. */
hr_status hr_ch_list_tables(hr_ch_client *client, const char *condition, hr_tables *tables, hr_error *err)
    HR_MUST_CHECK;

/* Gives a table for each of the names, in their order. That of a missing one is zeroed. */
hr_status hr_ch_find_tables(hr_ch_client *client, const char *database, const hr_texts *names, hr_table **tables,
                            hr_error *err) HR_MUST_CHECK;

/* The same with each one's `last_block`, if the user may read system.parts. */
hr_status hr_ch_find_tables_with_blocks(hr_ch_client *client, const char *database, const hr_texts *names,
                                        hr_table **tables, hr_error *err) HR_MUST_CHECK;

hr_status hr_ch_find_table(hr_ch_client *client, const char *database, const char *name, hr_table **table,
                           hr_error *err) HR_MUST_CHECK;

/* The condition for one table: in system.tables, and in the system tables that have a column `table`. */
const char *hr_ch_name_condition(hr_ch_client *client, const char *database, const char *name);
const char *hr_ch_table_condition(hr_ch_client *client, const hr_table *table);

/* Fills in the fields and the key of each table or query. It skips a zeroed table, and remembers the fields in
 * the detail, so that a second call costs no query. */
hr_status hr_ch_describe(hr_ch_client *client, hr_table *tables, size_t count, hr_error *err) HR_MUST_CHECK;

/* Whether the server confirms that the user has all of these, each as GRANT would name it. An old one confirms none. */
hr_status hr_ch_has_grants(hr_ch_client *client, const hr_texts *grants, bool *has_all, hr_error *err) HR_MUST_CHECK;

static inline bool hr_ch_can_check_grants(const hr_ch_client *client)
{
    return hr_ch_is_at_least(client, 25, 3);
}

/* Patch parts came with 25.7, and had faults for some releases. */
static inline bool hr_ch_has_patches(const hr_ch_client *client)
{
    return hr_ch_is_at_least(client, 26, 3);
}

/* The sorted ids of the partitions of these rows, which follow FROM. */
hr_status hr_ch_list_partitions(hr_ch_client *client, const char *rows, hr_texts *ids, hr_error *err) HR_MUST_CHECK;

/* A query for the number of blocks ever inserted into a MergeTree, which no merge changes. */
const char *hr_ch_turnover_query(hr_ch_client *client, const hr_table *table);

/* The statement after which this replica has all of a table's parts. */
const char *hr_ch_sync_statement(hr_ch_client *client, const char *relation);
