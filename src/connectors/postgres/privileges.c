#include "connectors/postgres/privileges.h"

#include "connectors/postgres/script.h"

/* `test` is one of the server's has_..._privilege functions. */
static hr_status require(hr_pg *pg, const char *test, const char *privilege, const char *relation, const char *purpose,
                         hr_error *err)
{
    enum { IS_HELD, USER };
    const char *const *row;
    HR_TRY(hr_pg_query_row(pg,
                           hr_format(pg->arena, "SELECT %s(%s, '%s'), quote_ident(current_user)", test,
                                     hr_pg_literal(pg, relation), privilege),
                           &row, err));
    if (hr_cell_true(row[IS_HELD]))
        return HR_OK;
    return hr_fail(err, HR_ERR_SERVER, "%s: permission denied to %s; it takes GRANT %s ON %s TO %s", pg->label, purpose,
                   privilege, relation, row[USER]);
}

hr_status hr_pg_check_privileges(hr_pg *pg, const hr_writing *writing, const hr_pg_target *target, hr_error *err)
{
    /* --pre-sql may grant them or set a role, and a twin is our own. */
    if (!writing->exists || writing->pre_sql || ((const hr_pg_load *)writing->detail)->kind == HR_PG_TWIN)
        return HR_OK;
    const char *relation = writing->table.relation;
    hr_mode mode = writing->mode;
    if (mode != HR_MODE_CUSTOM)
        HR_TRY(require(pg, "has_any_column_privilege", "INSERT", relation, "add the new rows", err));
    if (mode == HR_MODE_UPSERT && writing->columns.count > writing->key.count)
        HR_TRY(require(pg, "has_any_column_privilege", "UPDATE", relation, "change the old rows", err));
    bool empties = mode == HR_MODE_REPLACE || mode == HR_MODE_REPLACE_PARTITIONS;
    if (mode == HR_MODE_REPLACE_KEYS || mode == HR_MODE_REPLACE_WHERE || writing->deleted ||
        (empties && !writing->direct && hr_pg_why_delete(writing, target)))
        HR_TRY(require(pg, "has_table_privilege", "DELETE", relation, "remove the old rows", err));
    HR_EACH (sequence, &target->sequences) {
        const char *purpose = "move a sequence past the loaded values";
        if (!hr_pg_advances(writing, sequence))
            continue;
        HR_TRY(require(pg, "has_sequence_privilege", "SELECT", sequence->relation, purpose, err));
        HR_TRY(require(pg, "has_sequence_privilege", "UPDATE", sequence->relation, purpose, err));
    }
    return HR_OK;
}
