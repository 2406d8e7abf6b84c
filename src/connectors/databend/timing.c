/* Decides which statements go into the transaction. In Databend, DDL commits an open transaction. So ours holds the
 * last statement that changes a target, and extends both ways up to the nearest DDL in the user's SQL. */
#include "connectors/databend/sink.h"
#include "sql/changed_table.h"
#include "sql/lexer.h"

static bool is_transactional(const char *statement)
{
    static const char *const verbs[] = {"SELECT", "WITH",    "INSERT", "UPDATE", "DELETE",
                                        "MERGE",  "REPLACE", "COPY",   "SET",    NULL};
    return hr_sql_starts_with_any(statement, verbs);
}

static bool changes_target(const hr_publish *publish, const char *statement)
{
    hr_databend_client *client = hr_databend_client_of(publish->sink);
    HR_EACH (table, &publish->tables)
        if (hr_sql_changes_table(client->arena, &hr_databend_dialect, statement, client->address.database,
                                 &table->writing->target.table))
            return true;
    return false;
}

/* A table's name can stand at many places in these, so any mention counts. */
static bool may_redefine_target(const hr_publish *publish, const char *statement)
{
    static const char *const verbs[] = {"ALTER TABLE", "DROP TABLE", "RENAME", "EXECUTE", "CALL", NULL};
    static const char *const of_databases[] = {"ALTER DATABASE", "DROP DATABASE", "DROP SCHEMA",
                                               "CREATE OR REPLACE DATABASE", NULL};
    HR_EACH (table, &publish->tables) {
        const hr_table *target = &table->writing->target.table;
        if ((hr_sql_starts_with_any(statement, verbs) && hr_sql_mentions(statement, target->name)) ||
            (hr_sql_starts_with_any(statement, of_databases) && hr_sql_mentions(statement, target->schema)))
            return true;
    }
    return false;
}

static hr_status check_early_statement(const hr_publish *publish, const hr_statement *statement, hr_error *err)
{
    const char *sql = statement->sql;
    if (!changes_target(publish, sql) && !(statement->origin && may_redefine_target(publish, sql)))
        return HR_OK;
    return hr_fail(err, HR_ERR_USAGE,
                   "Databend commits at each definition, so \"%.80s\" would take effect ahead of the publish, and "
                   "stay if that failed; %s",
                   sql,
                   is_transactional(sql) ? "put the definitions first, or in --post-sql"
                                         : "move it to --post-sql, or run it yourself before the load");
}

typedef HR_LIST(hr_statement *) statements;

static void collect(const hr_publish *publish, hr_phase phase, statements *all)
{
    HR_EACH (table, &publish->tables)
        HR_EACH (statement, &table->writing->strategy.script)
            if (statement->phase == phase)
                *HR_PUSH(publish->sink->arena, all) = statement;
}

hr_status hr_databend_time_statements(hr_publish *publish, hr_error *err)
{
    statements all = {0};
    collect(publish, HR_PHASE_PRE_SQL, &all);
    collect(publish, HR_PHASE_DELETE, &all);
    collect(publish, HR_PHASE_WRITE, &all);
    size_t end = all.count, publishing = all.count;
    while (end && !changes_target(publish, all.items[end - 1]->sql))
        end--;
    end = end ? end : all.count;
    collect(publish, HR_PHASE_POST_SQL, &all);

    size_t start = end;
    while (start && is_transactional(all.items[start - 1]->sql))
        start--;
    while (end < all.count && is_transactional(all.items[end]->sql))
        end++;
    for (size_t i = end; i < all.count; i++)
        all.items[i]->timing = HR_AFTER_TRANSACTION;
    for (size_t i = start; i-- > 0;) {
        all.items[i]->timing = HR_BEFORE_TRANSACTION;
        /* One definition that ends --publish-sql, such as a SWAP WITH, is itself the publish. */
        if (i + 1 != publishing || all.items[i]->phase != HR_PHASE_WRITE)
            HR_TRY(check_early_statement(publish, all.items[i], err));
    }
    ((hr_databend_sink *)publish->sink)->may_be_redefined = start > 0;
    return HR_OK;
}
