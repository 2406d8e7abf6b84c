/* The table _headrace_state. */
#include "connectors/sqlite/sink.h"
#include "connectors/state_sql.h"

#define RELATION "main." HR_STATE_TABLE

hr_status hr_sqlite_read_state(void *handle, const char *schema, const char *name, hr_rows *states, hr_error *err)
{
    (void)schema;
    hr_sqlite *db = handle;
    hr_tables found = {0};
    HR_TRY(
        hr_sqlite_list_tables(db, hr_sqlite_name_condition(db, &(hr_table_name){.name = HR_STATE_TABLE}), &found, err));
    return found.count ? hr_sqlite_query(db, hr_state_query(db->arena, &hr_sqlite_dialect, RELATION, name), states, err)
                       : HR_OK;
}

hr_status hr_sqlite_store_state(hr_sqlite *db, const hr_writing *writing, hr_error *err)
{
    hr_rows now = {0};
    if (!writing->state)
        return HR_OK;
    /* No run holds the file while it loads. */
    HR_TRY(hr_sqlite_read_state(db, NULL, writing->table.name, &now, err));
    if (!hr_text_equal(now.count ? hr_row(&now, 0)[HR_STATE_DOCUMENT] : NULL, writing->old_state)) {
        hr_error_set(err, HR_ERR_SERVER, "another run has loaded %s meanwhile, so nothing was published; run again",
                     writing->table.label);
        return hr_error_transient(err);
    }
    hr_texts statements = hr_state_statements(db->arena, &hr_sqlite_dialect, RELATION, writing);
    HR_TRY(hr_sqlite_query(db, hr_state_create_statement(db->arena, RELATION), NULL, err));
    return hr_sqlite_run_all(db, &statements, err);
}

hr_status hr_sqlite_write_state(void *handle, const hr_writing *writing, hr_error *err)
{
    HR_TRY(hr_sqlite_query(handle, "BEGIN IMMEDIATE", NULL, err));
    HR_TRY(hr_sqlite_store_state(handle, writing, err));
    return hr_sqlite_query(handle, "COMMIT", NULL, err);
}
