#include "connectors/postgres/state.h"

#include <inttypes.h>

#include "connectors/postgres/claim.h"
#include "connectors/postgres/transaction.h"
#include "connectors/state_sql.h"

static const char *relation_in(hr_pg *pg, const char *schema)
{
    return hr_format(pg->arena, "%s." HR_STATE_TABLE, hr_pg_name(pg, schema));
}

static hr_status find_table(hr_pg *pg, const char *schema, bool *exists, hr_error *err)
{
    hr_tables found = {0};
    HR_TRY(hr_pg_list_tables(pg, hr_pg_name_condition(pg, &(hr_table_name){.schema = schema, .name = HR_STATE_TABLE}),
                             &found, err));
    *exists = found.count > 0;
    return HR_OK;
}

hr_status hr_pg_read_state(void *handle, const char *schema, const char *name, hr_rows *states, hr_error *err)
{
    hr_pg *pg = &((hr_pg_sink *)handle)->catalog.pg;
    bool exists;
    HR_TRY(find_table(pg, schema, &exists, err));
    return exists
               ? hr_pg_query(pg, hr_state_query(pg->arena, &hr_pg_dialect, relation_in(pg, schema), name), states, err)
               : HR_OK;
}

/* IF NOT EXISTS does not see a table that another run has yet to commit. */
static hr_status create_table(hr_pg *pg, const char *relation, hr_error *err)
{
    return hr_pg_query(pg,
                       hr_format(pg->arena, "SELECT pg_advisory_xact_lock(%" PRIu64 "); %s",
                                 hr_pg_lock_number("headrace state", relation),
                                 hr_state_create_statement(pg->arena, relation)),
                       NULL, err);
}

hr_status hr_pg_store_state(hr_pg *pg, const hr_writing *writing, hr_error *err)
{
    if (!writing->state)
        return HR_OK;
    const char *relation = relation_in(pg, writing->table.schema);
    bool exists;
    HR_TRY(find_table(pg, writing->table.schema, &exists, err));
    HR_TRY(exists ? HR_OK : create_table(pg, relation, err));
    hr_texts statements = hr_state_statements(pg->arena, &hr_pg_dialect, relation, writing);
    return hr_pg_run_all(pg, &statements, err);
}

static hr_status store(hr_pg_sink *sink, void *writing, hr_error *err)
{
    HR_TRY(hr_pg_confirm_claim(sink, err));
    return hr_pg_store_state(&sink->catalog.pg, writing, err);
}

hr_status hr_pg_write_state(void *handle, const hr_writing *writing, hr_error *err)
{
    return hr_pg_transact(handle, store, (void *)writing, err);
}
