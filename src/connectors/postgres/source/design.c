#include "connectors/postgres/source/design.h"

#include "connectors/postgres/source/snapshot.h"

/* Each query starts with this. `covers_rows` is false for a parent whose keys do not reach its heirs' rows. */
#define WANTED                                                                                                         \
    "WITH wanted AS (SELECT c.oid AS root, nspname AS schema, relname AS name, c.oid IN ({whole}) AS covers_rows "     \
    "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid IN ({tables})) "

/* A column counts if it is an identity, or if its default is just the next value of a sequence. */
static const char columns_query[] =
    WANTED "SELECT schema, name, attname::text, expression, col_description(root, attnum), "
           "CASE WHEN expression ~ '^nextval[(][^()]*[)]$'{if 10} OR attidentity <> ''{end} THEN {if 10}("
           "SELECT max(coalesce(last_value::numeric + 1, start_value))::text FROM pg_depend d "
           "JOIN pg_class s ON s.oid = CASE WHEN attidentity <> '' THEN objid ELSE refobjid END "
           "JOIN pg_namespace n ON n.oid = relnamespace "
           "JOIN pg_sequences ON schemaname = nspname AND sequencename = relname AND increment_by = 1 "
           "WHERE classid = 'pg_attrdef'::regclass AND objid = default_oid "
           "OR classid = 'pg_class'::regclass AND refobjid = root AND refobjsubid = attnum AND deptype = 'i'"
           "){else}'1'{end} END "
           "FROM (SELECT wanted.*, attname, attnum, {if 10}attidentity, {end}d.oid AS default_oid, "
           "pg_get_expr(adbin, adrelid) AS expression "
           "FROM wanted JOIN pg_attribute ON attrelid = root AND attnum > 0 AND NOT attisdropped "
           "LEFT JOIN pg_attrdef d ON adrelid = root AND adnum = attnum) AS columns "
           "UNION ALL SELECT schema, name, NULL, NULL, obj_description(root, 'pg_class'), NULL FROM wanted";

static const char indexes_query[] = WANTED
    "SELECT schema, name, relname, relname, coalesce(attname::text, pg_get_indexdef(indexrelid, part + 1, true)), "
    "indoption[part] & 1, indisunique AND indisvalid AND indpred IS NULL AND covers_rows, indisprimary, "
    "CASE WHEN indpred IS NOT NULL THEN 'it is partial' WHEN attname IS NULL THEN 'it has an expression' "
    "WHEN amname NOT IN ('btree', 'hash') THEN 'it uses ' || amname END, "
    "atttypid IN (SELECT oid FROM pg_type WHERE typname = 'citext'){if 12} "
    "OR indcollation[part] IN (SELECT oid FROM pg_collation WHERE NOT collisdeterministic){end} "
    "FROM (SELECT *, generate_subscripts(indkey, 1) AS part FROM wanted JOIN pg_index ON indrelid = root) AS i "
    "JOIN pg_class c ON c.oid = indexrelid JOIN pg_am m ON m.oid = relam "
    "LEFT JOIN pg_attribute ON attrelid = root AND attnum = indkey[part] "
    "WHERE part < {if 11}indnkeyatts{else}indnatts{end} ORDER BY root, indisprimary DESC, relname, part";

/* From 12 on, a key that refers to a partitioned table is listed again for each of the partitions. Row security may
 * hide a row's parent from us, and Greenplum checks no key. */
static const char foreign_keys_query[] =
    WANTED ", actions (code, action) AS (VALUES ('c', 'CASCADE'), ('n', 'SET NULL'), ('d', 'SET DEFAULT'), "
           "('r', 'RESTRICT')) SELECT schema, name, conname, conname, own.attname, nspname, relname, other.attname, "
           "(SELECT action FROM actions WHERE code = confdeltype::text{if 15} AND confdelsetcols IS NULL{end}), "
           "(SELECT action FROM actions WHERE code = confupdtype::text), "
           "convalidated AND covers_rows{if 9.5} AND NOT relrowsecurity{end}{if greenplum} AND false{end} "
           "FROM (SELECT *, generate_subscripts(conkey, 1) AS part FROM wanted {owners} "
           "WHERE contype = 'f'{if 12} AND NOT EXISTS "
           "(SELECT FROM pg_constraint whole WHERE whole.oid = f.conparentid AND whole.conrelid = root){end}) AS k "
           "JOIN pg_class c ON c.oid = confrelid JOIN pg_namespace n ON n.oid = relnamespace "
           "JOIN pg_attribute own ON own.attrelid = conrelid AND own.attnum = conkey[part] "
           "JOIN pg_attribute other ON other.attrelid = confrelid AND other.attnum = confkey[part] "
           "ORDER BY root, conname, conrelid, part";

/* Whoever asks for the foreign keys alone wants to know which values refer to which, so a partition's keys count. */
static const char own_keys[] = "JOIN pg_constraint f ON conrelid = root";
static const char keys_of_partitions[] =
    "JOIN (WITH RECURSIVE tree (root, member) AS (SELECT root, root FROM wanted UNION ALL SELECT root, inhrelid "
    "FROM tree JOIN pg_inherits ON inhparent = member JOIN pg_class c ON c.oid = inhrelid AND relispartition) "
    "TABLE tree) AS members USING (root) JOIN pg_constraint f ON conrelid = member";

static const char partitions_query[] =
    WANTED "SELECT schema, name, attname, percentile_disc(0.5) WITHIN GROUP (ORDER BY days[2]::date - days[1]::date) "
           "FROM wanted JOIN pg_partitioned_table ON partrelid = root AND partstrat = 'r' "
           "JOIN pg_attribute ON attrelid = root AND attnum = partattrs[0] "
           "JOIN pg_inherits ON inhparent = root JOIN pg_class c ON c.oid = inhrelid, "
           "regexp_match(pg_get_expr(relpartbound, c.oid), 'FROM [(]''([0-9-]+).* TO [(]''([0-9][0-9-]+)') AS days "
           "WHERE atttypid IN ('date'::regtype, 'timestamp'::regtype, 'timestamptz'::regtype) "
           "AND days[1] ~ '^[0-9]' GROUP BY 1, 2, 3";

/* What belongs to an extension is left out, and so is what a partition has from its table. */
static const char others_query[] = WANTED
    ", members AS (SELECT root, root AS member FROM wanted{if 11} UNION ALL SELECT root, inhrelid FROM wanted "
    "JOIN pg_inherits ON inhparent = root JOIN pg_class c ON c.oid = inhrelid AND relispartition{end}) "
    "SELECT schema, name, kind, object FROM wanted JOIN members USING (root) JOIN ("
    "SELECT conrelid, CASE contype WHEN 'f' THEN 'partition foreign key' WHEN 'c' THEN 'check constraint' "
    "ELSE 'exclusion constraint' END, conname, contype = 'f' FROM pg_constraint "
    "WHERE contype IN ('c', 'x', 'f') AND conislocal "
    "UNION ALL SELECT indrelid, 'partition index', relname, true FROM pg_index "
    "JOIN pg_class c ON c.oid = indexrelid{if 11} AND NOT relispartition{end} "
    "UNION ALL SELECT tgrelid, 'trigger', tgname, false FROM pg_trigger WHERE NOT tgisinternal "
    "UNION ALL SELECT ev_class, 'rule', rulename, false FROM pg_rewrite WHERE rulename <> '_RETURN'"
    "{if 9.5} UNION ALL SELECT polrelid, 'row policy', polname, false FROM pg_policy{end}"
    ") AS objects (member, kind, object, of_partition) USING (member) WHERE of_partition = (member <> root) "
    "UNION ALL SELECT nspname, NULL, kind, object FROM ("
    "SELECT oid, relnamespace, CASE relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' "
    "ELSE 'foreign table' END, relname FROM pg_class WHERE relkind IN ('v', 'm', 'f') "
    "UNION ALL SELECT oid, relnamespace, 'sequence', relname FROM pg_class WHERE relkind = 'S' AND oid NOT IN "
    "(SELECT refobjid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass) "
    "UNION ALL SELECT oid, pronamespace, 'function', proname FROM pg_proc "
    "UNION ALL SELECT contypid, connamespace, 'domain constraint', conname FROM pg_constraint "
    "WHERE contypid <> 0 AND contype = 'c') AS objects (id, namespace, kind, object) "
    "JOIN pg_namespace n ON n.oid = namespace "
    "WHERE nspname !~ '^pg_' AND object !~ '^" HR_OWN_PREFIX
    "' AND nspname NOT IN ('information_schema', 'gp_toolkit') "
    "AND id NOT IN (SELECT objid FROM pg_depend WHERE deptype IN ('e', 'i') AND classid <> 'pg_rewrite'::regclass) "
    "ORDER BY 3, 2, 4";

static hr_status query(void *pg, const char *sql, hr_rows *rows, hr_error *err)
{
    return hr_pg_query(pg, sql, rows, err);
}

static hr_status find_large_objects(hr_pg *pg, hr_designs *designs, hr_error *err)
{
    const char *count;
    HR_TRY(hr_pg_query_value(pg, "SELECT count(*) FROM pg_largeobject_metadata", &count, err));
    if (hr_cell_count(count))
        *HR_PUSH(designs->arena, &designs->others) =
            (hr_other_object){"large objects", hr_format(designs->arena, "all %s", count),
                              .reason = "the tables have only their OIDs; read them with lo_get() in a --query"};
    return HR_OK;
}

hr_status hr_pg_find_design(void *handle, hr_designs *designs, hr_error *err)
{
    hr_pg *pg = &((hr_pg_source *)handle)->pg;
    hr_texts all = {0}, whole = {0};
    *HR_PUSH(pg->arena, &whole) = "0";
    HR_EACH (design, designs) {
        const hr_table *table = design->table;
        if (!table->name ||
            (designs->parts == 1U << HR_DESIGN_PARTITIONS && !hr_text_equal(table->kind, "partitioned table")))
            continue;
        *HR_PUSH(pg->arena, &all) = hr_pg_regclass(pg, table);
        if (table->key_is_unique)
            *HR_PUSH(pg->arena, &whole) = hr_pg_regclass(pg, table);
    }
    const char *queries[HR_DESIGN_PARTS] = {columns_query, indexes_query, foreign_keys_query,
                                            pg->version >= HR_PG_10 ? partitions_query : NULL, others_query};
    const char *all_list = hr_join(pg->arena, &all, ", "), *whole_list = hr_join(pg->arena, &whole, ", ");
    bool takes_partitions = designs->parts == 1U << HR_DESIGN_FOREIGN_KEYS && pg->version >= HR_PG_10;
    for (size_t part = 0; part < HR_DESIGN_PARTS; part++)
        if (queries[part])
            queries[part] = HR_PG_SQL(pg, queries[part], "tables", all_list, "whole", whole_list, "owners",
                                      takes_partitions ? keys_of_partitions : own_keys);
    if (!all.count)
        return HR_OK;
    HR_TRY(hr_designs_read(designs, queries, query, pg, err));
    return designs->parts & 1U << HR_DESIGN_OTHERS ? find_large_objects(pg, designs, err) : HR_OK;
}
