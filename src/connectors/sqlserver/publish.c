/* All tables are published in one transaction. What a failure leaves of it, closing the sink rolls back. */
#include <strings.h>

#include "connectors/publish_sql.h"
#include "connectors/sqlserver/sink.h"

typedef struct entry {
    const hr_writing *writing;
    hr_ms_script script;
    hr_rows children;
} entry;

typedef struct entries {
    entry *items;
    size_t count;
} entries;

/* T-SQL is sent whole, since its variables and blocks reach across semicolons. One more level of transaction takes up a
 * COMMIT of the user's. */
static hr_status run_users_sql(hr_ms *ms, const char *option, const char *sql, const hr_writing *writing, hr_error *err)
{
    const char *const *levels;
    if (!sql)
        return HR_OK;
    HR_TRY(hr_ms_query(ms, "BEGIN TRANSACTION", NULL, err));
    if (hr_ms_query(ms, hr_sql_fill_in(ms->arena, sql, writing), NULL, err) != HR_OK)
        return hr_error_prepend(err, "%s: ", option);
    HR_TRY(hr_ms_query_row(ms, "WHILE @@TRANCOUNT > 1 COMMIT; SELECT @@TRANCOUNT", &levels, err));
    if (hr_cell_count(*levels))
        return HR_OK;
    return hr_fail(err, HR_ERR_SERVER,
                   "%s has ended the publish's transaction, so the rest of the publish was left out", option);
}

static bool is_child(const char *const *key, const hr_writing *writing)
{
    return strcasecmp(key[HR_MS_CHILD_SCHEMA], writing->table.schema) == 0 &&
           strcasecmp(key[HR_MS_CHILD_NAME], writing->table.name) == 0;
}

static bool refers_to(const entry *child, const entry *parent)
{
    HR_EACH_ROW (key, &parent->children)
        if (child != parent && is_child(key, child->writing))
            return true;
    return false;
}

/* In a cycle, any order will do. */
static void put_parents_first(const entries *all)
{
    for (entry *first = all->items, *end = first + all->count; first < end; first++)
        for (entry *candidate = first; candidate < end; candidate++) {
            bool waits = false;
            for (const entry *other = first; other < end; other++)
                waits |= refers_to(candidate, other);
            if (waits)
                continue;
            entry displaced = *first;
            *first = *candidate;
            *candidate = displaced;
            break;
        }
}

static hr_status refuse_cascades(const entries *all, const entry *parent, hr_error *err)
{
    const hr_writing *writing = parent->writing;
    if (!parent->script.removals.count || writing->is_empty)
        return HR_OK;
    HR_EACH_ROW (key, &parent->children) {
        bool is_harmless = !hr_cell_count(key[HR_MS_KEY_CASCADES]);
        HR_EACH (other, all)
            is_harmless |= other->writing->mode == HR_MODE_REPLACE && is_child(key, other->writing);
        if (!is_harmless)
            return hr_fail(
                err, HR_ERR_USAGE,
                "deleting rows of %s would change %s.%s through its foreign key %s, so nothing was published; "
                "upsert by the primary key, replace both tables, or switch that key off with --pre-sql",
                writing->table.label, key[HR_MS_CHILD_SCHEMA], key[HR_MS_CHILD_NAME], key[HR_MS_KEY_NAME]);
    }
    return HR_OK;
}

static hr_status run_if_any(hr_ms *ms, const char *sql, hr_error *err)
{
    return sql ? hr_ms_query(ms, sql, NULL, err) : HR_OK;
}

static hr_status write_rows(hr_ms *ms, const entry *table, hr_error *err)
{
    const hr_writing *writing = table->writing;
    uint64_t rows = 0;
    if (writing->mode == HR_MODE_CUSTOM)
        return run_users_sql(ms, "--publish-sql", writing->publish_sql, writing, err);
    HR_EACH (statement, &table->script.writes) {
        const char *const *count;
        HR_TRY(hr_ms_query_row(ms, *statement, &count, err));
        rows += hr_cell_count(*count);
    }
    return hr_sql_confirm_rows("in the publish", hr_writing_new_rows(writing), rows, err);
}

static hr_status change_targets(hr_ms *ms, hr_writing *const *writings, size_t count, hr_error *err)
{
    entries all = {0};
    for (size_t i = 0; i < count; i++) {
        entry *table = HR_PUSH(ms->arena, &all);
        *table = (entry){writings[i], hr_ms_script_table(ms->arena, writings[i])};
        HR_TRY(run_if_any(ms, hr_ms_lock_statement(ms->arena, table->writing), err));
        HR_TRY(hr_ms_run_all(ms, &table->script.setup, err));
        if (table->writing->exists && (count > 1 || table->script.removals.count))
            HR_TRY(hr_ms_find_children(ms, &table->writing->table, &table->children, err));
    }
    HR_EACH (table, &all)
        HR_TRY(refuse_cascades(&all, table, err));
    put_parents_first(&all);
    for (size_t i = all.count; i-- > 0;)
        HR_TRY(hr_ms_run_all(ms, &all.items[i].script.removals, err));
    HR_EACH (table, &all)
        HR_TRY(write_rows(ms, table, err));
    return HR_OK;
}

static hr_status commit(hr_ms *ms, hr_error *err)
{
    const hr_context *context = ms->context;
    hr_context unstoppable = hr_context_unstoppable(context, context->timeout);
    HR_TRY(hr_context_check(context, err));
    ms->context = &unstoppable;
    hr_status status = hr_ms_query(ms, "COMMIT", NULL, err);
    ms->context = context;
    if (status == HR_OK || hr_ms_link_is_ready(ms->link))
        return status;
    err->transient = false;
    return hr_error_append(err, "; a COMMIT was not answered, so the target may or may not have the new rows");
}

hr_status hr_ms_publish(void *handle, hr_writing *const *writings, size_t count, hr_error *err)
{
    hr_ms *ms = handle;
    HR_TRY(hr_ms_query(ms, "BEGIN TRANSACTION", NULL, err));
    for (size_t i = 0; i < count; i++) {
        HR_TRY(run_if_any(ms, hr_ms_schema_statement(ms->arena, writings[i]), err));
        HR_TRY(run_users_sql(ms, "--pre-sql", writings[i]->pre_sql, writings[i], err));
    }
    HR_TRY(change_targets(ms, writings, count, err));
    for (size_t i = 0; i < count; i++)
        HR_TRY(run_users_sql(ms, "--post-sql", writings[i]->post_sql, writings[i], err));
    for (size_t i = 0; i < count; i++)
        HR_TRY(hr_ms_store_state(ms, writings[i], err));
    return commit(ms, err);
}

hr_status hr_ms_write_state(void *handle, const hr_writing *writing, hr_error *err)
{
    HR_TRY(hr_ms_query(handle, "BEGIN TRANSACTION", NULL, err));
    HR_TRY(hr_ms_store_state(handle, writing, err));
    return commit(handle, err);
}
