#include "connectors/sqlserver/catalog.h"

#include "connectors/sqlserver/types.h"

hr_status hr_ms_find_database(hr_ms *ms, const char *schema, hr_ms_database *database, hr_error *err)
{
    enum { NAME, COLLATION, SNAPSHOTS, OWN_SCHEMA, SCHEMA, UPDATEABILITY, BABELFISH };
    const char *const *row;
    HR_TRY(hr_ms_query_row(
        ms,
        hr_format(ms->arena,
                  "SELECT name, collation_name, snapshot_isolation_state, schema_name(), "
                  "schema_name(schema_id(%s)), CAST(databasepropertyex(name, 'Updateability') AS varchar(16)), "
                  "CAST(serverproperty('Babelfish') AS int) FROM sys.databases WHERE name = db_name()",
                  hr_ms_literal(ms, schema ? schema : HR_MS_LAST_SCHEMA)),
        &row, err));
    const char *own = row[OWN_SCHEMA] ? row[OWN_SCHEMA] : HR_MS_LAST_SCHEMA;
    *database = (hr_ms_database){row[NAME],
                                 row[COLLATION],
                                 schema && row[SCHEMA] ? row[SCHEMA] : own,
                                 !schema || row[SCHEMA],
                                 hr_cell_true(row[SNAPSHOTS]),
                                 hr_cell_true(row[BABELFISH])};
    database->ignores_locks = database->is_babelfish || hr_text_equal(row[UPDATEABILITY], "READ_ONLY");
    return HR_OK;
}

static hr_status list_tables(hr_ms *ms, const char *condition, bool with_sizes, hr_tables *tables, hr_error *err)
{
    enum { SCHEMA, NAME, TYPE, ROWS };
    /* Only those who may see the database's state can ask for a table's size. */
    enum { GUESSED_ROW_BYTES = 100 };
    const char *size =
        with_sizes ? "(SELECT sum(p.rows) FROM sys.partitions AS p WHERE p.object_id = o.object_id AND p.index_id < 2)"
                   : "0";
    hr_rows rows;
    HR_TRY(hr_ms_query(ms,
                       hr_format(ms->arena,
                                 "SELECT schema_name(o.schema_id), o.name, CASE WHEN objectproperty(o.object_id, "
                                 "'TableIsMemoryOptimized') = 1 THEN 'M' ELSE CAST(o.type AS varchar(2)) END, %s "
                                 "FROM sys.objects AS o WHERE %s ORDER BY 1, 2",
                                 size, condition),
                       &rows, err));
    HR_EACH_ROW (row, &rows) {
        uint64_t count = hr_cell_count(row[ROWS]);
        const char *kind = *row[TYPE] == 'U'   ? "table"
                           : *row[TYPE] == 'M' ? HR_MS_IN_MEMORY
                           : *row[TYPE] == 'V' ? "view"
                                               : "synonym";
        hr_table *table = HR_PUSH(ms->arena, tables);
        *table = (hr_table){.kind = kind, .rows = count, .bytes = count * GUESSED_ROW_BYTES};
        hr_sql_name_table(ms->arena, &hr_ms_dialect, row[SCHEMA], row[NAME], table);
    }
    return HR_OK;
}

/* T-SQL's LIKE also gives a meaning to brackets. */
static const char *like(const hr_ms *ms, const char *pattern)
{
    HR_AUTO(hr_buffer) escaped = {0};
    for (; *pattern; pattern++)
        hr_buffer_printf(&escaped, "%s%c", *pattern == '[' ? "\\" : "", *pattern);
    return hr_format(ms->arena, "LIKE %s ESCAPE '\\'", hr_ms_literal(ms, hr_buffer_text(&escaped)));
}

static const char *matching(const hr_ms *ms, const hr_table_name *name)
{
    hr_arena *arena = ms->arena;
    const char *users_own = hr_format(arena, "o.is_ms_shipped = 0 AND o.name NOT %s", like(ms, "\\_headrace\\_%"));
    if (!name)
        return hr_format(arena, "o.type IN ('U', 'V') AND %s", users_own);
    const char *schema = !name->schema               ? "= schema_name()"
                         : name->schema_has_wildcard ? like(ms, name->schema_pattern)
                                                     : hr_format(arena, "= %s", hr_ms_literal(ms, name->schema));
    const char *rest = name->has_wildcard
                           ? hr_format(arena, "%s AND o.type = 'U' AND %s", like(ms, name->name_pattern), users_own)
                           : hr_format(arena, "= %s AND o.type IN ('U', 'V', 'SN')", hr_ms_literal(ms, name->name));
    return hr_format(arena, "schema_name(o.schema_id) %s AND o.name %s", schema, rest);
}

hr_status hr_ms_find_tables(hr_ms *ms, const hr_table_name *name, hr_tables *tables, hr_error *err)
{
    return list_tables(ms, matching(ms, name), false, tables, err);
}

hr_status hr_ms_find_sized_tables(hr_ms *ms, const hr_table_name *name, hr_tables *tables, hr_error *err)
{
    return list_tables(ms, matching(ms, name), true, tables, err);
}

hr_status hr_ms_find_stages(hr_ms *ms, hr_tables *tables, hr_error *err)
{
    return list_tables(ms, hr_format(ms->arena, "o.type = 'U' AND o.name %s", like(ms, "\\_headrace\\_stage\\_%")),
                       false, tables, err);
}

hr_status hr_ms_describe_result(hr_ms *ms, const char *select, hr_fields *fields, hr_error *err)
{
    hr_rows rows;
    HR_TRY(hr_ms_query_columns(ms, select, &rows, err));
    *fields = (hr_fields){0};
    HR_EACH_ROW (row, &rows) {
        hr_ms_column column =
            hr_ms_column_described(ms->arena, row[HR_MS_TYPE], hr_cell_count(row[HR_MS_LENGTH]),
                                   (int)hr_cell_count(row[HR_MS_PRECISION]), (int)hr_cell_count(row[HR_MS_SCALE]));
        hr_field *field = HR_PUSH(ms->arena, fields);
        *field =
            hr_ms_make_field(ms->arena, row[HR_MS_NAME], &column, hr_cell_count(row[HR_MS_NULLABLE]) != SQL_NO_NULLS);
        field->computed = hr_text_equal(row[HR_MS_TYPE], "timestamp");
    }
    return HR_OK;
}

static const char *object_id(const hr_ms *ms, const hr_table *table)
{
    return hr_format(ms->arena, "object_id(%s)", hr_ms_literal(ms, table->relation));
}

hr_status hr_ms_describe_table(hr_ms *ms, hr_table *table, hr_error *err)
{
    enum {
        NAME,
        IS_NULLABLE,
        IS_IDENTITY,
        IS_COMPUTED,
        IS_GENERATED,
        SCALE,
        COLLATION,
        CODE_PAGE,
        DEFAULT,
        TYPE,
        KEY_POSITION
    };
    hr_rows rows;
    HR_TRY(hr_ms_describe_result(ms, hr_format(ms->arena, "SELECT TOP (0) * FROM %s", table->relation), &table->fields,
                                 err));
    HR_TRY(hr_ms_query(
        ms,
        hr_format(
            ms->arena,
            "SELECT c.name, c.is_nullable, c.is_identity, c.is_computed, c.generated_always_type, c.scale, "
            "c.collation_name, "
            "CAST(collationproperty(c.collation_name, 'CodePage') AS int), "
            "CASE WHEN c.default_object_id <> 0 THEN coalesce(object_definition(c.default_object_id), '') END, "
            "type_name(c.user_type_id), "
            "(SELECT k.key_ordinal FROM sys.index_columns AS k JOIN sys.indexes AS i ON i.object_id = k.object_id "
            "AND i.index_id = k.index_id WHERE i.is_primary_key = 1 AND k.object_id = c.object_id AND "
            "k.column_id = c.column_id) AS key_place FROM sys.columns AS c WHERE c.object_id = %s ORDER BY key_place",
            object_id(ms, table)),
        &rows, err));
    table->key = (hr_texts){0};
    HR_EACH_ROW (row, &rows) {
        hr_field *field = (hr_field *)hr_fields_match(&table->fields, row[NAME]);
        if (!field)
            continue;
        /* The driver reports json as varchar(max), and a stage of that type would lose characters outside its code
         * page. */
        hr_ms_column column = hr_text_equal(row[TYPE], "json") && !row[COLLATION]
                                  ? hr_ms_column_described(ms->arena, row[TYPE], 0, 0, 0)
                                  : *hr_ms_column_of(field);
        bool computed = field->computed || hr_cell_true(row[IS_COMPUTED]) || hr_cell_count(row[IS_GENERATED]);
        column.collation = field->type->kind == HR_TEXT ? row[COLLATION] : NULL;
        column.code_page = (int)hr_cell_count(row[CODE_PAGE]);
        column.has_hidden_default = hr_text_equal(row[DEFAULT], "");
        column.default_value = column.has_hidden_default ? NULL : row[DEFAULT];
        /* Babelfish announces seven digits of a second, and keeps six. What is said of a view may be stale. */
        if ((field->type->kind == HR_TIME || field->type->kind == HR_TIMESTAMP) && !hr_text_equal(table->kind, "view"))
            column.scale = HR_MIN(column.scale, (int)hr_cell_count(row[SCALE]));
        column.identity = hr_cell_true(row[IS_IDENTITY]) ? "IDENTITY" : NULL;
        *field = hr_ms_make_field(ms->arena, field->name, &column, hr_cell_true(row[IS_NULLABLE]));
        field->computed = computed;
        field->default_sql = column.identity ? column.identity : column.default_value;
        if (hr_cell_count(row[KEY_POSITION]))
            *HR_PUSH(ms->arena, &table->key) = field->name;
    }
    table->key_is_unique = table->key.count > 0;
    return HR_OK;
}

hr_status hr_ms_find_code_page(hr_ms *ms, const char *collation, int *code_page, hr_error *err)
{
    const char *const *row;
    HR_TRY(hr_ms_query_row(
        ms, hr_format(ms->arena, "SELECT CAST(collationproperty(%s, 'CodePage') AS int)", hr_ms_literal(ms, collation)),
        &row, err));
    *code_page = (int)hr_cell_count(row[0]);
    return HR_OK;
}

hr_status hr_ms_find_children(hr_ms *ms, const hr_table *table, hr_rows *keys, hr_error *err)
{
    return hr_ms_query(
        ms,
        hr_format(ms->arena,
                  "SELECT name, schema_name(schema_id), object_name(parent_object_id), "
                  "delete_referential_action FROM sys.foreign_keys WHERE is_disabled = 0 AND "
                  "referenced_object_id = %s UNION ALL SELECT NULL, NULL, NULL, 1 WHERE "
                  "objectproperty(%s, 'TableHasForeignRef') = 1 AND "
                  "coalesce(has_perms_by_name(quotename(db_name()), 'DATABASE', 'VIEW DEFINITION'), 0) = 0 AND "
                  "coalesce(has_perms_by_name(quotename(db_name()), 'DATABASE', 'SELECT'), 0) = 0",
                  object_id(ms, table), object_id(ms, table)),
        keys, err);
}

hr_status hr_ms_find_links(hr_ms *ms, const hr_table *table, hr_rows *links, hr_error *err)
{
    return hr_ms_query(
        ms,
        hr_format(ms->arena,
                  "SELECT k.name, quotename(schema_name(k.schema_id)) + '.' + quotename(object_name("
                  "k.parent_object_id)), delete_referential_action, CASE WHEN k.parent_object_id = "
                  "k.referenced_object_id THEN 1 ELSE 0 END, col_name(c.parent_object_id, parent_column_id), "
                  "col_name(c.referenced_object_id, referenced_column_id) FROM sys.foreign_keys AS k JOIN "
                  "sys.foreign_key_columns AS c ON constraint_object_id = k.object_id WHERE is_disabled = 0 AND "
                  "k.referenced_object_id = %s ORDER BY k.object_id, constraint_column_id",
                  object_id(ms, table)),
        links, err);
}

hr_status hr_ms_find_triggers(hr_ms *ms, const hr_table *table, hr_texts *names, hr_error *err)
{
    hr_rows rows;
    HR_TRY(hr_ms_query(ms,
                       hr_format(ms->arena, "SELECT name FROM sys.triggers WHERE is_disabled = 0 AND parent_id = %s",
                                 object_id(ms, table)),
                       &rows, err));
    *names = (hr_texts){0};
    HR_EACH_ROW (row, &rows)
        *HR_PUSH(ms->arena, names) = hr_ms_name(ms, *row);
    return HR_OK;
}

hr_status hr_ms_find_restriction(hr_ms *ms, const hr_table *table, hr_ms_restriction *restriction, hr_error *err)
{
    const char *const *row;
    const char *ids =
        table->name
            ? object_id(ms, table)
            : hr_format(ms->arena, "SELECT object_id FROM sys.tables WHERE schema_id = schema_id(%s) AND name NOT %s",
                        hr_ms_literal(ms, table->schema), like(ms, "\\_headrace\\_%"));
    HR_TRY(hr_ms_query_row(
        ms,
        hr_format(
            ms->arena,
            "SELECT (SELECT count(*) FROM sys.database_permissions WHERE class = 1 AND major_id IN (%s) AND state = "
            "'D' AND type IN ('SL', 'CL')) + (SELECT count(*) FROM sys.security_predicates WHERE "
            "target_object_id IN (%s)) + (SELECT count(*) FROM sys.masked_columns WHERE object_id IN (%s)), "
            "has_perms_by_name(quotename(db_name()), 'DATABASE', 'VIEW DEFINITION')",
            ids, ids, ids),
        &row, err));
    *restriction = hr_cell_count(row[0])  ? HR_MS_RESTRICTED
                   : hr_cell_true(row[1]) ? HR_MS_UNRESTRICTED
                                          : HR_MS_CANNOT_TELL;
    return HR_OK;
}

/* Before SQL Server 2022 only a database has the permission UNMASK, and asking about a column gives NULL. The catalog
 * hides a table on which the user has no permission, while a view or a function may still read it. */
hr_status hr_ms_find_masks(hr_ms *ms, bool with_views, hr_rows *masks, hr_error *err)
{
    static const char columns[] =
        "SELECT object_schema_name(object_id), object_name(object_id), name FROM sys.columns WHERE "
        "is_masked = 1 AND coalesce(has_perms_by_name(quotename(object_schema_name(object_id)) + '.' + "
        "quotename(object_name(object_id)), 'OBJECT', 'UNMASK', name, 'COLUMN'), "
        "has_perms_by_name(quotename(db_name()), 'DATABASE', 'UNMASK'), 0) = 0";
    static const char views[] = " UNION ALL SELECT schema_name(schema_id), name, NULL FROM sys.objects "
                                "WHERE type IN ('V', 'IF', 'TF', 'FN', 'SN') "
                                "AND has_perms_by_name(quotename(db_name()), 'DATABASE', 'UNMASK') = 0 "
                                "AND has_perms_by_name(quotename(db_name()), 'DATABASE', 'VIEW DEFINITION') = 0 "
                                "AND has_perms_by_name(quotename(db_name()), 'DATABASE', 'SELECT') = 0";
    return hr_ms_query(ms, hr_format(ms->arena, "%s%s", columns, with_views ? views : ""), masks, err);
}

hr_status hr_ms_find_masks_in(hr_ms *ms, const char *database, hr_rows *masks, hr_error *err)
{
    return hr_ms_query(ms,
                       hr_format(ms->arena,
                                 "SELECT object_schema_name(object_id, db_id(%1$s)), object_name(object_id, "
                                 "db_id(%1$s)), name FROM %2$s.sys.columns WHERE is_masked = 1",
                                 hr_ms_literal(ms, database), hr_ms_name(ms, database)),
                       masks, err);
}

hr_status hr_ms_find_origins(hr_ms *ms, const char *select, hr_rows *origins, hr_error *err)
{
    return hr_ms_query(
        ms,
        hr_format(ms->arena,
                  "SELECT source_schema, source_table, source_column, is_computed_column, name, "
                  "nullif(source_database, db_name()), "
                  "CASE WHEN source_server IS NULL THEN has_perms_by_name(quotename(source_database), 'DATABASE', "
                  "'UNMASK') END, "
                  "CASE WHEN source_server IS NULL AND (source_database = 'tempdb' OR "
                  "object_id(quotename(source_database) + '.' + "
                  "quotename(source_schema) + '.' + quotename(source_table)) IS NOT NULL) THEN 1 ELSE 0 END "
                  "FROM sys.dm_exec_describe_first_result_set(%s, NULL, 1) WHERE is_hidden = 0",
                  hr_ms_literal(ms, select)),
        origins, err);
}

hr_status hr_ms_find_ownership(hr_ms *ms, const char *schema, hr_ms_ownership *ownership, hr_error *err)
{
    hr_rows rows;
    HR_TRY(hr_ms_query(ms,
                       hr_format(ms->arena,
                                 "SELECT user_name(), has_perms_by_name(quotename(name), 'SCHEMA', 'CONTROL') FROM "
                                 "sys.schemas WHERE name = %s AND "
                                 "coalesce(database_principal_id(), 0) NOT IN (1, principal_id)",
                                 hr_ms_literal(ms, schema)),
                       &rows, err));
    *ownership = rows.count ? (hr_ms_ownership){rows.cells.items[0], hr_cell_true(rows.cells.items[1])}
                            : (hr_ms_ownership){.can_own = true};
    return HR_OK;
}

hr_status hr_ms_may_write(hr_ms *ms, const char *schema, const char *name, bool *may, hr_error *err)
{
    const char *quoted = hr_ms_name(ms, schema), *in_schema = hr_ms_literal(ms, quoted);
    const char *table = hr_ms_literal(ms, hr_format(ms->arena, "%s.%s", quoted, hr_ms_name(ms, name)));
    const char *const *row;
    HR_TRY(hr_ms_query_row(
        ms,
        hr_format(
            ms->arena,
            "SELECT min(coalesce(CASE WHEN object_id(%s) IS NOT NULL THEN has_perms_by_name(%s, 'OBJECT', needed) "
            "ELSE has_perms_by_name(%s, 'SCHEMA', needed) * has_perms_by_name(%s, 'SCHEMA', 'ALTER') * "
            "has_perms_by_name(quotename(db_name()), 'DATABASE', 'CREATE TABLE') END, 1)) "
            "FROM (VALUES ('SELECT'), ('INSERT'), ('DELETE')) AS permission (needed)",
            table, table, in_schema, in_schema),
        &row, err));
    *may = hr_cell_true(*row);
    return HR_OK;
}
