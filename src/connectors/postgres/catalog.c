#include "connectors/postgres/catalog.h"

const char *hr_pg_regclass(hr_pg *pg, const hr_table *table)
{
    return hr_format(pg->arena, "%s::regclass", hr_pg_literal(pg, table->relation));
}

/* A level at a time: Greenplum 6 may have recursive queries switched off. */
hr_status hr_pg_find_tree(hr_pg *pg, const hr_table *table, const char **oids, hr_error *err)
{
    const char *parents = *oids = hr_format(pg->arena, "%s::oid", hr_pg_regclass(pg, table));
    for (;;) {
        hr_texts children = {0};
        HR_TRY(hr_pg_query_column(pg,
                                  hr_format(pg->arena,
                                            "SELECT DISTINCT inhrelid FROM pg_inherits WHERE inhparent IN (%s)%s",
                                            parents, pg->version >= HR_PG_14 ? " AND NOT inhdetachpending" : ""),
                                  &children, err));
        if (!children.count)
            return HR_OK;
        parents = hr_join(pg->arena, &children, ", ");
        *oids = hr_format(pg->arena, "%s, %s", *oids, parents);
    }
}

hr_status hr_pg_identify(hr_pg *pg, const char *condition, hr_texts *identities, hr_error *err)
{
    return hr_pg_query_column(pg,
                              hr_format(pg->arena,
                                        "SELECT concat_ws(' ', (extract(epoch FROM pg_postmaster_start_time()) * "
                                        "1000000)::bigint, current_database(), oid) FROM pg_class WHERE %s",
                                        condition),
                              identities, err);
}

hr_status hr_pg_list_tables(hr_pg *pg, const char *condition, hr_tables *tables, hr_error *err)
{
    enum { SCHEMA, NAME, KIND, ROWS, BYTES };
    hr_rows rows;
    /* From the statistics: asking for a true size would wait for each table's lock. */
    HR_TRY(hr_pg_query(
        pg,
        hr_format(pg->arena,
                  "SELECT nspname, relname, CASE relkind WHEN 'r' THEN 'table' WHEN 'p' THEN 'partitioned table' "
                  "WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' ELSE 'foreign table' END, "
                  "reltuples::bigint, relpages * current_setting('block_size')::bigint "
                  "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
                  "WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND %s ORDER BY 1, 2",
                  condition),
        &rows, err));
    HR_EACH_ROW (row, &rows) {
        hr_table *table = HR_PUSH(pg->arena, tables);
        *table = (hr_table){.kind = row[KIND], .rows = hr_cell_count(row[ROWS]), .bytes = hr_cell_count(row[BYTES])};
        hr_sql_name_table(pg->arena, &hr_pg_dialect, row[SCHEMA], row[NAME], table);
    }
    return HR_OK;
}

const char *hr_pg_name_condition(hr_pg *pg, const hr_table_name *name)
{
    /* As a name, a literal is cut to the length that the server keeps. */
    return hr_format(pg->arena, "relname = %s::name AND %s", hr_pg_literal(pg, name->name),
                     name->schema ? hr_format(pg->arena, "nspname = %s::name", hr_pg_literal(pg, name->schema))
                                  : "pg_table_is_visible(c.oid)");
}

hr_status hr_pg_describe_table(hr_pg_catalog *catalog, hr_table *table, hr_error *err)
{
    enum { NAME, TYPE, MODIFIER, NOT_NULL, DIMENSIONS, GENERATED };
    hr_pg *pg = &catalog->pg;
    const char *oid = hr_pg_regclass(pg, table);
    hr_rows rows;
    HR_TRY(hr_pg_query(pg,
                       hr_format(pg->arena,
                                 "SELECT attname, atttypid, atttypmod, attnotnull, attndims, %s FROM pg_attribute "
                                 "WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
                                 pg->version >= HR_PG_12 ? "attgenerated <> ''" : "false", oid),
                       &rows, err));
    HR_LIST(hr_pg_type_key) keys = {0};
    HR_EACH_ROW (row, &rows)
        *HR_PUSH(pg->arena, &keys) =
            (hr_pg_type_key){(Oid)hr_cell_count(row[TYPE]), (int)hr_cell_integer(row[MODIFIER])};
    HR_TRY(hr_pg_learn_types(catalog, keys.items, keys.count, err));
    for (size_t i = 0; i < keys.count; i++) {
        const char *const *row = hr_row(&rows, i);
        const hr_pg_type *type;
        HR_TRY(hr_pg_find_type(catalog, keys.items[i].oid, keys.items[i].modifier, &type, err));
        hr_field *field = HR_PUSH(pg->arena, &table->fields);
        *field =
            hr_pg_make_field(pg, row[NAME], type, !hr_cell_true(row[NOT_NULL]), (int)hr_cell_integer(row[DIMENSIONS]));
        field->computed = hr_cell_true(row[GENERATED]);
    }
    HR_TRY(hr_pg_query_column(
        pg,
        hr_format(pg->arena,
                  "SELECT attname FROM (SELECT conkey, generate_subscripts(conkey, 1) AS place FROM pg_constraint "
                  "WHERE conrelid = %s AND contype = 'p') AS k "
                  "JOIN pg_attribute ON attrelid = %s AND attnum = conkey[place] ORDER BY place",
                  oid, oid),
        &table->key, err));
    /* A primary key does not reach the tables that inherit from its own. */
    const char *const *inherited;
    HR_TRY(hr_pg_query_row(
        pg, hr_format(pg->arena, "SELECT relhassubclass AND relkind = 'r' FROM pg_class WHERE oid = %s", oid),
        &inherited, err));
    table->key_is_unique = pg->is_greenplum || !hr_cell_true(inherited[0]);
    return HR_OK;
}

/* A slice selects its columns by name. */
static void rename_repeats(hr_pg *pg, hr_table *table)
{
    bool has_repeats = false;
    HR_EACH (field, &table->fields) {
        for (size_t tries = 1;
             hr_fields_find(&(hr_fields){table->fields.items, (size_t)(field - table->fields.items)}, field->name);
             tries++) {
            field->name = hr_format(pg->arena, "column %zu", (size_t)(field - table->fields.items) + tries);
            has_repeats = true;
        }
    }
    if (has_repeats)
        table->relation = hr_format(pg->arena, "(SELECT * FROM %s AS query (%s))", table->relation,
                                    hr_sql_field_names(pg->arena, &hr_pg_dialect, &table->fields));
}

hr_status hr_pg_describe_query(hr_pg_catalog *catalog, hr_table *table, hr_error *err)
{
    hr_pg *pg = &catalog->pg;
    HR_AUTO(PGresult) *columns = NULL;
    HR_TRY(hr_pg_describe_statement(pg, hr_format(pg->arena, "SELECT * FROM %s AS query", table->relation), &columns,
                                    err));
    HR_LIST(hr_pg_type_key) keys = {0};
    for (int i = 0; i < PQnfields(columns); i++)
        *HR_PUSH(pg->arena, &keys) = (hr_pg_type_key){PQftype(columns, i), PQfmod(columns, i)};
    HR_TRY(hr_pg_learn_types(catalog, keys.items, keys.count, err));
    for (int i = 0; i < PQnfields(columns); i++) {
        const hr_pg_type *type;
        HR_TRY(hr_pg_find_type(catalog, PQftype(columns, i), PQfmod(columns, i), &type, err));
        *HR_PUSH(pg->arena, &table->fields) =
            hr_pg_make_field(pg, hr_text_copy(pg->arena, PQfname(columns, i)), type, true, 0);
    }
    if (table->may_repeat_names)
        rename_repeats(pg, table);
    return HR_OK;
}
