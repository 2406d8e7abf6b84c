#include "connectors/sqlserver/source.h"

#include <stdlib.h>

#include "connectors/sqlserver/catalog.h"
#include "connectors/sqlserver/sqlserver.h"
#include "sql/lexer.h"

static hr_status source_open(const hr_endpoint *endpoint, void **handle, hr_error *err)
{
    hr_ms_source *self = *handle = hr_alloc(sizeof *self);
    self->with = "";
    hr_ms_moment_init(&self->moment, &self->ms);
    return hr_ms_open(&self->ms, endpoint, err);
}

hr_status hr_ms_open_stage(const hr_ms *ms, const hr_table *stage, void **source, hr_error *err)
{
    hr_ms_source *self = *source = hr_alloc(sizeof *self);
    *self = (hr_ms_source){hr_ms_another(ms, ms->arena, ms->context), .with = "", .stage = stage};
    hr_ms_moment_init(&self->moment, &self->ms);
    return hr_ms_connect(&self->ms, err);
}

static void source_close(void *handle)
{
    hr_ms_source *self = handle;
    if (!self)
        return;
    hr_ms_moment_end(&self->moment);
    hr_ms_close(&self->ms);
    free(self);
}

static hr_status source_find(void *handle, const char *text, hr_tables *tables, hr_error *err)
{
    hr_ms_source *self = handle;
    hr_ms *ms = &self->ms;
    if (self->stage) {
        *HR_PUSH(ms->arena, tables) = *self->stage;
        return HR_OK;
    }
    if (!text)
        return hr_ms_find_sized_tables(ms, NULL, tables, err);
    hr_table_name name;
    size_t before = tables->count;
    HR_TRY(hr_sql_parse_name(ms->arena, &hr_ms_dialect, text, &name, err));
    HR_TRY(hr_ms_find_sized_tables(ms, &name, tables, err));
    if (tables->count == before && !name.schema && !name.has_wildcard)
        HR_TRY(hr_ms_find_sized_tables(ms, &(hr_table_name){HR_MS_LAST_SCHEMA, .name = name.name}, tables, err));
    if (tables->count > before)
        return HR_OK;
    hr_tables all = {0};
    HR_TRY(hr_ms_find_tables(ms, NULL, &all, err));
    return hr_sql_fail_no_table(ms->arena, ms->endpoint.role, text, &name, &all, err);
}

static hr_status end_reading(hr_ms_source *self, hr_error *err)
{
    hr_ms_moment_end(&self->moment);
    if (!hr_ms_link_is_ready(self->ms.link))
        return hr_ms_connect(&self->ms, err);
    return hr_ms_query(&self->ms,
                       "IF @@TRANCOUNT > 0 ROLLBACK; SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET XACT_ABORT ON",
                       NULL, err);
}

static hr_status source_execute(void *handle, const char *sql, hr_purpose purpose, const hr_context *context,
                                hr_error *err)
{
    hr_ms_source *self = handle;
    hr_ms *ms = &self->ms;
    const hr_context *own = ms->context;
    ms->context = context;
    self->moment.has_statements = true;
    hr_status status = purpose == HR_AFTER_READING ? end_reading(self, err) : HR_OK;
    if (status == HR_OK)
        status = hr_ms_query(ms, sql, NULL, err);
    ms->context = own;
    return status;
}

/* A subquery may have no WITH, and an ORDER BY only to choose its rows. */
static hr_status describe_query(hr_ms_source *self, hr_table *table, bool is_alone, hr_error *err)
{
    hr_arena *arena = self->ms.arena;
    hr_ms_users_query *query = HR_NEW(arena, hr_ms_users_query, 1);
    const char *text = query->text = hr_arena_copy(arena, table->relation + 1, strlen(table->relation) - 2);
    const char *with = hr_sql_find_phrase(&hr_ms_dialect, text, "WITH");
    const char *select = hr_sql_find_phrase(&hr_ms_dialect, text, "SELECT");
    if (with && select && with < select) {
        /* The WITH goes before every statement of this source, where its names could hide other tables. */
        if (!is_alone)
            return hr_fail(err, HR_ERR_USAGE,
                           "%s starts with WITH, so SQL Server cannot read it together with other tables; use a "
                           "subquery or a view, or copy it separately",
                           table->label);
        self->with = hr_arena_copy(arena, with, (size_t)(select - with));
        text = select;
    }
    bool only_sorts = hr_sql_find_phrase(&hr_ms_dialect, text, "ORDER BY") &&
                      !hr_sql_find_phrase(&hr_ms_dialect, text, "TOP") &&
                      !hr_sql_find_phrase(&hr_ms_dialect, text, "OFFSET");
    query->subquery = hr_format(arena, "(%s%s) AS query", text, only_sorts ? "OFFSET 0 ROWS" : "");
    table->detail = query;
    return hr_ms_describe_result(&self->ms, hr_format(arena, "%sSELECT TOP (0) * FROM %s", self->with, query->subquery),
                                 &table->fields, err);
}

static hr_status source_describe(void *handle, hr_tables *tables, hr_error *err)
{
    hr_ms_source *self = handle;
    HR_EACH (table, tables) {
        if (table->name)
            HR_TRY(hr_ms_describe_table(&self->ms, table, err));
        else
            HR_TRY(describe_query(self, table, tables->count == 1, err));
    }
    if (self->stage)
        return HR_OK;
    if (!self->ms.endpoint.allows_masked)
        HR_TRY(hr_ms_look_for_masks(self, tables, err));
    return hr_ms_moment_choose(&self->moment, tables, err);
}

/* A snapshot that a query has started can no longer be shared. */
static bool source_has_one_reader(void *handle)
{
    const hr_ms_moment *moment = &((hr_ms_source *)handle)->moment;
    return moment->has_one_session ||
           (moment->method == HR_MS_SNAPSHOT && moment->is_fixed && moment->sessions.count == 1);
}

static hr_status source_query(void *handle, const char *sql, hr_rows *rows, hr_error *err)
{
    hr_ms_source *self = handle;
    hr_ms *ms;
    if (self->ms.endpoint.only_plans)
        return hr_ms_source_probe(self, sql, rows, err);
    sql = hr_format(self->ms.arena, "%s%s", self->with, sql);
    HR_TRY(hr_ms_moment_borrow(&self->moment, self->ms.arena, self->ms.context, &ms, err));
    hr_status status = hr_ms_query(ms, sql, rows, err);
    if (status != HR_OK)
        status =
            hr_ms_moment_fall_back(&self->moment, ms, err) == HR_OK ? hr_ms_query(ms, sql, rows, err) : err->status;
    hr_ms_moment_return(&self->moment, ms, status == HR_OK);
    return status;
}

hr_status hr_ms_source_probe(hr_ms_source *origin, const char *sql, hr_rows *rows, hr_error *err)
{
    return origin->moment.is_fixed
               ? source_query(origin, sql, rows, err)
               : hr_ms_query(&origin->ms, hr_format(origin->ms.arena, "%s%s", origin->with, sql), rows, err);
}

static hr_status source_find_risks(void *handle, const hr_table *table, const hr_field *cursor, hr_texts *risks,
                                   hr_error *err)
{
    (void)table;
    (void)cursor;
    (void)err;
    hr_texts_add(((hr_ms *)handle)->arena, risks, "the run does not wait for SQL Server's open transactions");
    return HR_OK;
}

const hr_source_ops hr_ms_source_ops = {
    .open = source_open,
    .find = source_find,
    .sql.execute = source_execute,
    .describe = source_describe,
    .slice = hr_ms_slice,
    .sql.query = source_query,
    .schema.find_design = hr_ms_find_design,
    .cursor.location = hr_ms_location,
    .cursor.find_risks = source_find_risks,
    .has_one_reader = source_has_one_reader,
    .close = source_close,
    .reader = &hr_ms_reader_ops,
};
