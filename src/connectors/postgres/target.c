/* Reads what hangs on an existing table. */
#include "connectors/postgres/sink.h"

/* Each is a condition on the table's pg_class row c. */
static const struct {
    int since;
    const char *what, *condition;
} obstacles[] = {
    {0, "its partitions or its inheritance",
     "relkind <> 'r' OR EXISTS (SELECT 1 FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent))"},
    {0, "its owner, who is another user", "NOT pg_has_role(relowner, 'USAGE')"},
    {0, "its owner, who may not create tables there", "NOT has_schema_privilege(relowner, relnamespace, 'CREATE')"},
    {0, "its foreign keys",
     "EXISTS (SELECT 1 FROM pg_constraint WHERE contype = 'f' AND c.oid IN (conrelid, confrelid))"},
    {0, "its constraints that are not validated",
     "EXISTS (SELECT 1 FROM pg_constraint WHERE conrelid = c.oid AND NOT convalidated)"},
    {0, "its type or its extension",
     "reloftype <> 0 OR EXISTS (SELECT 1 FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = "
     "'e')"},
    {0, "its replica identity", "relreplident <> 'd'"},
    {0, "its storage",
     "reltablespace <> 0 OR EXISTS (SELECT 1 FROM pg_class t WHERE t.oid = c.reltoastrelid AND t.reloptions IS NOT "
     "NULL)"},
    {0, "its columns' privileges or options",
     "EXISTS (SELECT 1 FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 "
     "AND (attacl IS NOT NULL OR attoptions IS NOT NULL OR attstattarget >= 0))"},
    {0, "privileges that others have granted", "EXISTS (SELECT 1 FROM aclexplode(relacl) WHERE grantor <> relowner)"},
    {0, "its security labels", "EXISTS (SELECT 1 FROM pg_seclabel WHERE classoid = c.tableoid AND objoid = c.oid)"},
    {0, "its indexes' settings or comments",
     "EXISTS (SELECT 1 FROM pg_index x JOIN pg_class i ON i.oid = indexrelid LEFT JOIN pg_constraint k ON conindid = "
     "i.oid "
     "WHERE indrelid = c.oid AND (NOT indisvalid OR indisclustered OR i.reltablespace <> 0 OR k.oid IS NOT NULL AND "
     "i.reloptions IS NOT NULL "
     "OR EXISTS (SELECT 1 FROM pg_attribute WHERE attrelid = i.oid AND attstattarget >= 0) "
     "OR obj_description(i.oid, 'pg_class') IS NOT NULL OR obj_description(k.oid, 'pg_constraint') IS NOT NULL))"},
    {HR_PG_9_5, "its row security", "relrowsecurity OR relforcerowsecurity"},
    {HR_PG_10, "its publications",
     "EXISTS (SELECT 1 FROM pg_publication_tables, pg_namespace n WHERE n.oid = relnamespace AND schemaname = nspname "
     "AND tablename = relname) "
     "OR EXISTS (SELECT 1 FROM pg_subscription_rel WHERE srrelid = c.oid)"},
    {HR_PG_10, "what hangs on its identity's sequence",
     "EXISTS (SELECT 1 FROM pg_depend d JOIN pg_class s ON s.oid = d.objid AND s.relkind = 'S' WHERE d.refobjid = "
     "c.oid AND d.deptype = 'i' "
     "AND (s.relacl IS NOT NULL OR obj_description(s.oid, 'pg_class') IS NOT NULL OR EXISTS (SELECT 1 FROM pg_depend u "
     "WHERE u.refobjid = s.oid AND u.deptype = 'n')))"},
    {HR_PG_10, "the privileges of its identity's sequence",
     "EXISTS (SELECT 1 FROM pg_attribute WHERE attrelid = c.oid AND attidentity <> '') "
     "AND EXISTS (SELECT 1 FROM pg_default_acl WHERE defaclobjtype = 'S' AND defaclnamespace IN (0, relnamespace))"},
    {HR_PG_12, "its access method",
     "relam <> (SELECT oid FROM pg_am WHERE amname = current_setting('default_table_access_method'))"},
};

/* Whatever else depends on the table or on its row type: views, triggers, rules, policies, statistics, functions. */
static const char first_dependent[] = "(SELECT min(pg_describe_object(classid, objid, 0)) FROM pg_depend, pg_type t "
                                      "WHERE t.oid = reltype AND deptype <> 'i' "
                                      "AND (refclassid = c.tableoid AND refobjid = c.oid AND classid NOT IN "
                                      "(c.tableoid, 'pg_attrdef'::regclass, 'pg_constraint'::regclass) "
                                      "OR refclassid = t.tableoid AND refobjid IN (t.oid, typarray)))";

static const char *obstacle_expression(hr_pg *pg)
{
    /* Greenplum fills a table from its stage on all segments at once, which leaves a swap little to gain. */
    if (pg->is_greenplum)
        return "'its distribution'::text";
    HR_AUTO(hr_buffer) sql = {0};
    hr_buffer_puts(&sql, "CASE");
    for (size_t i = 0; i < HR_COUNT(obstacles); i++)
        if (pg->version >= obstacles[i].since)
            hr_buffer_printf(&sql, " WHEN %s THEN %s", obstacles[i].condition, hr_pg_literal(pg, obstacles[i].what));
    hr_buffer_printf(&sql, " ELSE %s END", first_dependent);
    return hr_text_from(pg->arena, &sql);
}

static hr_status read_indexes(hr_pg *pg, const char *oid, hr_pg_target *target, hr_error *err)
{
    enum { NAME, CONSTRAINT, IS_UNIQUE, DEFINITION };
    hr_rows rows;
    /* A name may itself hold " USING ", so the names are cut off by their length. */
    HR_TRY(
        hr_pg_query(pg,
                    hr_format(pg->arena,
                              "SELECT name, constraint_text, indisunique, substr(rest, 1 + length(CASE WHEN "
                              "strpos(rest, qualified || ' ') = 1 "
                              "THEN qualified ELSE bare END)) FROM (SELECT i.relname AS name, "
                              "pg_get_constraintdef(k.oid) AS constraint_text, indisunique, "
                              "format('%%I.%%I', nspname, c.relname) AS qualified, quote_ident(c.relname) AS bare, "
                              "substr(pg_get_indexdef(i.oid), 1 + length(format('CREATE %%sINDEX %%I ON ', "
                              "CASE WHEN indisunique THEN 'UNIQUE ' END, i.relname))) AS rest "
                              "FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_class c ON c.oid = indrelid "
                              "JOIN pg_namespace n ON n.oid = c.relnamespace "
                              "LEFT JOIN pg_constraint k ON conindid = i.oid AND contype IN ('p', 'u', 'x') WHERE "
                              "c.oid = %s) AS x ORDER BY name",
                              oid),
                    &rows, err));
    HR_EACH_ROW (row, &rows) {
        *HR_PUSH(pg->arena, &target->indexes) =
            (hr_pg_index){row[NAME], row[CONSTRAINT], row[DEFINITION], hr_cell_true(row[IS_UNIQUE])};
        target->definition = hr_format(pg->arena, "%s; %s %s%s", target->definition, row[NAME], row[IS_UNIQUE],
                                       row[CONSTRAINT] ? row[CONSTRAINT] : row[DEFINITION]);
    }
    return HR_OK;
}

static hr_status read_sequences(hr_pg *pg, const char *oid, hr_pg_target *target, hr_error *err)
{
    enum { COLUMN, RELATION, NAME, IS_IDENTITY, DESCENDS, TYPE, SETTINGS };
    hr_rows rows;
    HR_TRY(hr_pg_query(
        pg,
        hr_format(pg->arena,
                  "SELECT attname, format('%%I.%%I', nspname, relname), relname, deptype = 'i', %s "
                  "FROM pg_depend JOIN pg_class s ON classid = s.tableoid AND objid = s.oid AND relkind = 'S' "
                  "JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = refobjid AND attnum = "
                  "refobjsubid "
                  "%sWHERE refclassid = s.tableoid AND refobjid = %s ORDER BY attnum",
                  pg->version >= HR_PG_10
                      ? "seqincrement < 0, seqtypid::regtype, "
                        "concat_ws(' ', seqtypid, seqstart, seqincrement, seqmin, seqmax, seqcache, seqcycle)"
                      : "(SELECT increment LIKE '-%' FROM information_schema.sequences "
                        "WHERE sequence_schema = nspname AND sequence_name = relname), NULL, ''",
                  pg->version >= HR_PG_10 ? "JOIN pg_sequence ON seqrelid = s.oid " : "", oid),
        &rows, err));
    HR_EACH_ROW (row, &rows) {
        *HR_PUSH(pg->arena, &target->sequences) = (hr_pg_sequence){row[COLUMN],
                                                                   row[RELATION],
                                                                   row[NAME],
                                                                   row[TYPE],
                                                                   hr_cell_true(row[IS_IDENTITY]),
                                                                   hr_cell_true(row[DESCENDS])};
        target->definition =
            hr_format(pg->arena, "%s; %s %s %s", target->definition, row[COLUMN], row[IS_IDENTITY], row[SETTINGS]);
    }
    return HR_OK;
}

static hr_status read_greenplum_layout(hr_pg *pg, const char *oid, hr_pg_target *target, hr_error *err)
{
    const char *const *row;
    /* From 7 on, append-optimized storage is an access method; in 6 it is among the options. */
    HR_TRY(hr_pg_query_row(
        pg,
        hr_format(
            pg->arena,
            "SELECT coalesce(%s, ''), coalesce(pg_get_table_distributedby(oid), '') FROM pg_class c WHERE oid = %s",
            pg->version >= HR_PG_12 ? "(SELECT ' USING ' || quote_ident(amname) FROM pg_am a WHERE a.oid = relam)"
                                    : "NULL::text",
            oid),
        &row, err));
    target->greenplum_layout = hr_format(pg->arena, "%s%s %s", row[0], target->options, row[1]);
    return HR_OK;
}

hr_status hr_pg_examine_target(hr_pg *pg, const hr_table *table, hr_pg_target *target, hr_error *err)
{
    enum { OWNER, COMMENT, OPTIONS, IS_UNLOGGED, MAY_TRUNCATE, HAS_TRIGGERS, COLUMNS, CHECKS, OBSTACLE };
    const char *oid = hr_pg_regclass(pg, table);
    const char *const *row;
    HR_TRY(hr_pg_query_row(
        pg,
        hr_format(
            pg->arena,
            "SELECT pg_get_userbyid(relowner), obj_description(oid, 'pg_class'), "
            "coalesce((SELECT ' WITH (' || string_agg(format('%%I = %%L', option_name, option_value), ', ') || ')' "
            "FROM pg_options_to_table(reloptions)), ''), "
            "relpersistence = 'u', has_table_privilege(oid, 'TRUNCATE'), relhastriggers OR relhasrules OR "
            "relhassubclass, "
            "(SELECT string_agg(concat_ws(' ', attname, atttypid, atttypmod, attnotnull, attcollation, attstorage, %s"
            "pg_get_expr(adbin, adrelid), "
            "col_description(attrelid, attnum)), ', ' ORDER BY attnum) FROM pg_attribute LEFT JOIN pg_attrdef ON "
            "adrelid = attrelid "
            "AND adnum = attnum WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped), "
            "(SELECT coalesce(string_agg(conname || pg_get_constraintdef(k.oid), ', ' ORDER BY conname), '') FROM "
            "pg_constraint k "
            "WHERE conrelid = c.oid AND contype = 'c'), %s FROM pg_class c WHERE oid = %s",
            pg->version >= HR_PG_14 ? "attcompression, " : "", obstacle_expression(pg), oid),
        &row, err));
    *target = (hr_pg_target){
        .owner = row[OWNER],
        .comment = row[COMMENT],
        .options = row[OPTIONS],
        .greenplum_layout = "",
        .is_unlogged = hr_cell_true(row[IS_UNLOGGED]),
        .may_truncate = hr_cell_true(row[MAY_TRUNCATE]),
        .has_triggers = hr_cell_true(row[HAS_TRIGGERS]),
        .definition = hr_format(pg->arena, "%s; %s; %s %s", row[COLUMNS], row[CHECKS], row[OPTIONS], row[IS_UNLOGGED]),
        .obstacle = row[OBSTACLE],
    };
    HR_TRY(hr_pg_query_column(
        pg,
        hr_format(pg->arena,
                  "SELECT format('%%s.%%s', nspname, relname) FROM pg_constraint JOIN pg_class c ON c.oid = confrelid "
                  "JOIN pg_namespace n ON n.oid = relnamespace WHERE conrelid = %s AND confrelid <> conrelid",
                  oid),
        &target->references, err));
    if (!target->obstacle)
        HR_TRY(read_indexes(pg, oid, target, err));
    HR_TRY(read_sequences(pg, oid, target, err));
    return pg->is_greenplum ? read_greenplum_layout(pg, oid, target, err) : HR_OK;
}

hr_status hr_pg_find_is_empty(hr_pg *pg, hr_writing *writing, hr_error *err)
{
    hr_rows first;
    HR_TRY(hr_pg_query(pg, hr_format(pg->arena, "SELECT 1 FROM %s LIMIT 1", writing->table.relation), &first, err));
    writing->is_empty = !first.count;
    return HR_OK;
}

hr_status hr_pg_add_grants(hr_pg *pg, const hr_writing *writing, hr_texts *statements, hr_error *err)
{
    static const char grantee[] = "CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE quote_ident(pg_get_userbyid(grantee)) END";
    const char *stage = hr_pg_literal(pg, writing->stage);
    /* Default privileges may have given the stage some that the target has had taken away. */
    return hr_pg_query_column(
        pg,
        hr_format(
            pg->arena,
            "SELECT statement FROM (SELECT DISTINCT 1 AS step, format('REVOKE ALL ON %%s FROM %%s', %s::text, %s) AS "
            "statement "
            "FROM (SELECT (aclexplode(relacl)).grantee FROM pg_class WHERE oid = to_regclass(%s) "
            "UNION SELECT relowner FROM pg_class WHERE oid = %s) AS held "
            "UNION ALL SELECT 2, format('GRANT %%s ON %%s TO %%s%%s', string_agg(privilege_type, ', '), %s::text, %s, "
            "CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) "
            "FROM (SELECT (aclexplode(coalesce(relacl, acldefault('r', relowner)))).* FROM pg_class WHERE oid = %s) AS "
            "due "
            "GROUP BY grantee, is_grantable) AS steps "
            "WHERE EXISTS (SELECT 1 FROM pg_class WHERE oid IN (%s, to_regclass(%s)) AND relacl IS NOT NULL) ORDER BY "
            "step, statement",
            stage, grantee, stage, hr_pg_regclass(pg, &writing->table), stage, grantee,
            hr_pg_regclass(pg, &writing->table), hr_pg_regclass(pg, &writing->table), stage),
        statements, err);
}

hr_status hr_pg_add_incoming_keys(hr_pg *pg, const hr_table *table, hr_texts *drops, hr_texts *adds, hr_error *err)
{
    enum { DROP, ADD };
    hr_rows rows;
    const char *tree;
    HR_TRY(hr_pg_find_tree(pg, table, &tree, err));
    /* A key that points to a partitioned table points to each of its partitions. */
    const char *above =
        pg->version >= HR_PG_12
            ? hr_format(pg->arena, " OR confrelid IN (SELECT pg_partition_ancestors(%s))", hr_pg_regclass(pg, table))
            : "";
    HR_TRY(hr_pg_query(
        pg,
        hr_format(pg->arena,
                  "SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname), "
                  "format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', conrelid::regclass, conname, "
                  "pg_get_constraintdef(k.oid)) || "
                  "coalesce(format('; COMMENT ON CONSTRAINT %%I ON %%s IS ', conname, conrelid::regclass) || "
                  "quote_literal(obj_description(k.oid, 'pg_constraint')), '') "
                  "FROM pg_constraint k WHERE contype = 'f' AND (confrelid IN (%s)%s)%s ORDER BY k.oid",
                  tree, above, pg->version >= HR_PG_11 ? " AND conparentid = 0" : ""),
        &rows, err));
    HR_EACH_ROW (row, &rows) {
        *HR_PUSH(pg->arena, drops) = row[DROP];
        *HR_PUSH(pg->arena, adds) = row[ADD];
    }
    return HR_OK;
}
