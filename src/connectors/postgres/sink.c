#include "connectors/postgres/sink.h"

#include <stdlib.h>

#include "connectors/postgres/postgres.h"
#include "connectors/postgres/writer.h"
#include "core/utf8.h"

enum { LONGEST_NAME = 63 };

static hr_status sink_open(const hr_endpoint *endpoint, void **handle, hr_error *err)
{
    hr_pg_sink *sink = *handle = hr_alloc(sizeof *sink);
    return hr_pg_open(&sink->catalog.pg, endpoint, err);
}

/* On a new connection, since the old one may be broken, or in the middle of anything. */
static void sink_close(void *handle)
{
    hr_pg_sink *sink = handle;
    if (!sink)
        return;
    hr_pg *pg = &sink->catalog.pg, janitor;
    hr_pg_close(pg);
    if (sink->leftovers.count) {
        hr_context context = hr_context_unstoppable(pg->context, HR_CLEANUP_SECONDS);
        const char *tables = hr_join(pg->arena, &sink->leftovers, ", ");
        hr_error err;
        if (hr_pg_open_twin(&janitor, pg, &context, pg->arena, &err) != HR_OK ||
            hr_pg_query(&janitor, hr_format(pg->arena, "DROP TABLE IF EXISTS %s", tables), NULL, &err) != HR_OK)
            hr_log(&context, HR_LEVEL_WARNING, "cannot drop the stage %s, so drop it by hand: %s", tables, err.message);
        hr_pg_close(&janitor);
    }
    free(sink);
}

static hr_status describe_missing(hr_pg *pg, const hr_table_name *name, hr_writing *writing, hr_error *err)
{
    hr_texts schemas = {0};
    HR_TRY(hr_pg_query_column(pg,
                              hr_format(pg->arena, "SELECT nspname FROM pg_namespace WHERE nspname = %s",
                                        name->schema ? hr_format(pg->arena, "%s::name", hr_pg_literal(pg, name->schema))
                                                     : "current_schema()"),
                              &schemas, err));
    if (!schemas.count)
        return hr_fail(err, HR_ERR_USAGE, "the target has no schema %s; create it, or name another in --into",
                       name->schema ? hr_pg_name(pg, name->schema) : "on its search path");
    const char *kept =
        hr_arena_copy(pg->arena, name->name, hr_utf8_prefix(name->name, strlen(name->name), LONGEST_NAME));
    hr_sql_name_table(pg->arena, &hr_pg_dialect, schemas.items[0], kept, &writing->table);
    return HR_OK;
}

/* Under such a modifier the server drops parts of an interval. From text, we can find that out before it does. */
static void guard_rounding(hr_pg *pg, hr_field *field)
{
    const hr_pg_type *type = field->detail;
    if (type->rounds_input && hr_type_leaf(field->type)->kind == HR_INTERVAL)
        hr_field_set_form(pg->arena, field, HR_FORM_TEXT);
}

static hr_status sink_describe(void *handle, const char *into, const char *source_name, hr_writing *writing,
                               hr_error *err)
{
    hr_pg_catalog *catalog = &((hr_pg_sink *)handle)->catalog;
    hr_pg *pg = &catalog->pg;
    hr_table_name name;
    hr_tables found = {0};
    HR_TRY(hr_sql_parse_target(pg->arena, &hr_pg_dialect, into, source_name, &name, err));
    HR_TRY(hr_pg_list_tables(pg, hr_pg_name_condition(pg, &name), &found, err));
    writing->exists = found.count > 0;
    if (!writing->exists)
        return describe_missing(pg, &name, writing, err);
    hr_table *table = &writing->table;
    *table = found.items[0];
    if (!hr_text_equal(table->kind, "table") && !hr_text_equal(table->kind, "partitioned table"))
        return hr_fail(err, HR_ERR_USAGE, "the target %s is a %s; name a table with --into", table->label, table->kind);
    HR_TRY(hr_pg_describe_table(catalog, table, err));
    HR_EACH (field, &table->fields)
        guard_rounding(pg, field);
    return hr_pg_find_is_empty(pg, writing, err);
}

static hr_status sink_design_column(void *handle, const hr_column_wish *wish, hr_field *field, hr_remarks *remarks,
                                    hr_error *err)
{
    hr_pg_catalog *catalog = &((hr_pg_sink *)handle)->catalog;
    hr_pg *pg = &catalog->pg;
    const hr_field *source = wish->source;
    const hr_pg_type *type = NULL;
    if (wish->declared) {
        if (hr_pg_find_declared(catalog, wish->declared, &type, err) != HR_OK)
            return hr_error_prepend(err, "--type %s=%s: ", wish->name, wish->declared);
        if (!type)
            return hr_fail(err, HR_ERR_USAGE, "--type %s=%s: the target has no such type", wish->name, wish->declared);
    } else if (wish->same_family && !((const hr_pg_type *)source->detail)->is_pseudo) {
        HR_TRY(hr_pg_find_declared(catalog, source->declared, &type, err));
        if (!type)
            hr_texts_add(pg->arena, &remarks->warnings, "the target has no type %s, so column \"%s\" becomes %s",
                         source->declared, wish->name, hr_pg_declare(pg->arena, source->type));
    }
    if (!type)
        HR_TRY(hr_pg_find_declared(catalog, hr_pg_declare(pg->arena, source->type), &type, err));
    *field = hr_pg_make_field(pg, wish->name, type, source->type->nullable || wish->nullable, 0);
    guard_rounding(pg, field);
    return HR_OK;
}

static hr_status run_statements(hr_pg *pg, const hr_texts *statements, hr_error *err)
{
    HR_EACH (statement, statements)
        HR_TRY(hr_pg_query(pg, *statement, NULL, err));
    return HR_OK;
}

static hr_status sink_create_stage(void *handle, hr_writing *writing, hr_error *err)
{
    hr_pg_sink *sink = handle;
    hr_pg *pg = &sink->catalog.pg;
    const hr_pg_load *load = writing->detail;
    HR_TRY(hr_pg_begin(pg, HR_PG_WRITING, NULL, err));
    HR_TRY(run_statements(pg, &writing->before_load, err));
    *HR_PUSH(pg->arena, &sink->leftovers) = writing->stage;
    if (load->inbox != writing->stage)
        *HR_PUSH(pg->arena, &sink->leftovers) = load->inbox;
    return hr_pg_query(pg, "COMMIT", NULL, err);
}

static hr_status refuse_rounding(hr_pg *pg, const hr_field *field, const char *inbox, hr_error *err)
{
    const hr_pg_type *type = field->detail;
    const char *name = hr_pg_name(pg, field->name), *exact = type->as_numeric ? "numeric" : type->unmodified;
    hr_texts changed = {0};
    HR_TRY(hr_pg_query_column(pg,
                              hr_format(pg->arena, "SELECT %s FROM %s WHERE %s::%s <> %s::%s::%s LIMIT 1", name, inbox,
                                        name, exact, name, type->declared, exact),
                              &changed, err));
    if (!changed.count)
        return HR_OK;
    return hr_fail(err, HR_ERR_DATA,
                   "column \"%s\": %.200s is more precise than %s; use --round to drop the extra digits", field->name,
                   changed.items[0], field->declared);
}

static hr_status sink_finish_stage(void *handle, hr_writing *writing, hr_error *err)
{
    uint64_t rows = writing->rows;
    /* Sorting a key in memory is much the faster. An administrator's larger setting stands. */
    static const char index_memory[] = "SELECT set_config(name, '256MB', true) FROM pg_settings WHERE name = "
                                       "'maintenance_work_mem' AND setting::bigint < 262144";
    hr_pg *pg = &((hr_pg_sink *)handle)->catalog.pg;
    hr_pg_load *load = writing->detail;
    bool has_inbox = load->inbox != writing->stage;
    load->rows = rows;
    HR_TRY(hr_pg_begin(pg, HR_PG_WRITING, has_inbox ? hr_pg_text_settings(pg) : NULL, err));
    /* The server has confirmed each COPY's count, but a crash empties an unlogged table. */
    if (has_inbox || !load->stage_is_logged) {
        const char *const *count;
        HR_TRY(hr_pg_query_row(pg, hr_format(pg->arena, "SELECT count(*) FROM %s", load->inbox), &count, err));
        HR_TRY(hr_sql_confirm_rows("in the stage", rows, hr_cell_count(count[0]), err));
    }
    HR_EACH (field, &writing->fields)
        if (!writing->may_round && hr_pg_carrier(field) && ((const hr_pg_type *)field->detail)->rounds_input)
            HR_TRY(refuse_rounding(pg, field, load->inbox, err));
    if (!pg->is_greenplum)
        HR_TRY(hr_pg_query(pg, index_memory, NULL, err));
    HR_TRY(run_statements(pg, &writing->after_load, err));
    return hr_pg_query(pg, "COMMIT", NULL, err);
}

const hr_sink_ops hr_postgres_sink = {
    .longest_name = LONGEST_NAME,
    .open = sink_open,
    .describe = sink_describe,
    .design_column = sink_design_column,
    .prepare = hr_pg_prepare,
    .create_stage = sink_create_stage,
    .seal_stage = sink_finish_stage,
    .publish = hr_pg_publish,
    .close = sink_close,
    .open_writer = hr_pg_writer_open,
    .begin = hr_pg_writer_begin,
    .write = hr_pg_writer_write,
    .commit = hr_pg_writer_commit,
    .close_writer = hr_pg_writer_close,
};
