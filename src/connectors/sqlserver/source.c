#include "connectors/sqlserver/source.h"

#include <stdlib.h>

#include "connectors/publish_sql.h"
#include "connectors/sqlserver/catalog.h"

static hr_status source_open(const hr_endpoint *endpoint, void **handle, hr_error *err)
{
    hr_ms_origin *self = *handle = hr_alloc(sizeof *self);
    self->with = "";
    return hr_ms_open(&self->ms, endpoint, err);
}

hr_status hr_ms_open_stage(const hr_ms *ms, const hr_table *stage, void **source, hr_error *err)
{
    hr_ms_origin *self = *source = hr_alloc(sizeof *self);
    *self = (hr_ms_origin){hr_ms_another(ms, ms->arena, ms->context), .with = "", .stage = stage};
    return hr_ms_connect(&self->ms, err);
}

static void source_close(void *handle)
{
    hr_ms_origin *self = handle;
    if (self)
        hr_ms_close(&self->ms);
    free(self);
}

hr_status hr_ms_resume(const hr_ms_origin *origin, hr_ms *ms, hr_error *err)
{
    if (hr_ms_link_is_ready(ms->link))
        return HR_OK;
    if (ms == &origin->ms && origin->is_irreplaceable)
        return hr_fail(
            err, HR_ERR_SERVER, "the connection to SQL Server at %s is lost, and with it %s", ms->address.server,
            ms->endpoint.isolation == HR_SERIALIZABLE ? "the locks on the source" : "the session of --statements");
    HR_TRY(hr_ms_connect(ms, err));
    return origin->begin ? hr_ms_query(ms, origin->begin, NULL, err) : HR_OK;
}

static hr_status source_find(void *handle, const char *text, hr_tables *tables, hr_error *err)
{
    hr_ms_origin *self = handle;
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

static hr_status source_execute(void *handle, const char *sql, hr_purpose purpose, const hr_context *context,
                                hr_error *err)
{
    hr_ms_origin *self = handle;
    hr_ms *ms = &self->ms;
    const hr_context *own = ms->context;
    ms->context = context;
    self->is_irreplaceable = purpose != HR_AFTER_READING;
    hr_status status = hr_ms_resume(self, ms, err);
    if (status == HR_OK && purpose == HR_AFTER_READING)
        status =
            hr_ms_query(ms, "IF @@TRANCOUNT > 0 ROLLBACK; SET TRANSACTION ISOLATION LEVEL READ COMMITTED", NULL, err);
    if (status == HR_OK)
        status = hr_ms_query(ms, sql, NULL, err);
    ms->context = own;
    return status;
}

/* A subquery may have no WITH, and an ORDER BY only to choose its rows. */
static hr_status describe_query(hr_ms_origin *self, hr_table *table, hr_error *err)
{
    hr_arena *arena = self->ms.arena;
    hr_ms_users_query *query = HR_NEW(arena, hr_ms_users_query, 1);
    const char *text = query->text = hr_arena_copy(arena, table->relation + 1, strlen(table->relation) - 2);
    const char *with = hr_sql_find_phrase(&hr_ms_dialect, text, "WITH");
    const char *select = hr_sql_find_phrase(&hr_ms_dialect, text, "SELECT");
    if (with && select && with < select) {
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

/* No session can see another's snapshot, so only locks give several of them one moment. */
static hr_status fix_moment(hr_ms_origin *self, const hr_tables *tables, hr_error *err)
{
    hr_ms *ms = &self->ms;
    hr_ms_database database;
    if (ms->endpoint.isolation == HR_READ_COMMITTED || self->stage)
        return HR_OK;
    if (ms->endpoint.isolation == HR_REPEATABLE_READ) {
        HR_TRY(hr_ms_find_database(ms, NULL, &database, err));
        /* A query or a view may reach into a database that allows none. */
        HR_EACH (table, tables)
            database.has_snapshots &= hr_text_equal(table->kind, "table");
        if (!database.has_snapshots || self->begin)
            return HR_OK;
        self->begin = "SET TRANSACTION ISOLATION LEVEL SNAPSHOT; BEGIN TRANSACTION";
        return hr_ms_query(ms, self->begin, NULL, err);
    }
    self->is_irreplaceable = true;
    HR_TRY(hr_ms_query(ms, "BEGIN TRANSACTION", NULL, err));
    HR_EACH (table, tables) {
        if (!table->name)
            return hr_fail(err, HR_ERR_USAGE,
                           "--isolation serializable locks SQL Server's tables, so it takes no --query");
        HR_TRY(hr_ms_query(
            ms, hr_format(ms->arena, "SELECT TOP (1) 1 FROM %s WITH (TABLOCK, HOLDLOCK)", table->relation), NULL, err));
    }
    return HR_OK;
}

static hr_status source_describe(void *handle, hr_tables *tables, hr_error *err)
{
    hr_ms_origin *self = handle;
    HR_EACH (table, tables)
        HR_TRY(table->name ? hr_ms_describe_table(&self->ms, table, err) : describe_query(self, table, err));
    return fix_moment(self, tables, err);
}

hr_status hr_ms_source_query(void *handle, const char *sql, hr_rows *rows, hr_error *err)
{
    hr_ms_origin *self = handle;
    HR_TRY(hr_ms_resume(self, &self->ms, err));
    return hr_ms_query(&self->ms, hr_format(self->ms.arena, "%s%s", self->with, sql), rows, err);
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

const hr_source_ops hr_ms_source = {
    .open = source_open,
    .find = source_find,
    .execute = source_execute,
    .describe = source_describe,
    .slice = hr_ms_slice,
    .query = hr_ms_source_query,
    .place = hr_ms_place,
    .find_risks = source_find_risks,
    .close = source_close,
    .open_reader = hr_ms_reader_open,
    .start = hr_ms_reader_start,
    .read = hr_ms_reader_read,
    .close_reader = hr_ms_reader_close,
};
