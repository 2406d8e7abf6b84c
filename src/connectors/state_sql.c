#include "connectors/state_sql.h"

const char *hr_state_query(hr_arena *arena, const hr_dialect *dialect, const char *relation, const char *name)
{
    return hr_format(arena, "SELECT name, version, value FROM %s WHERE kind = '" HR_STATE_KIND "'%s%s ORDER BY name",
                     relation, name ? " AND name = " : "", name ? hr_sql_literal(arena, dialect, name) : "");
}

const char *hr_state_create_statement(hr_arena *arena, const char *relation)
{
    return hr_format(arena,
                     "CREATE TABLE IF NOT EXISTS %s (version integer NOT NULL, kind text, name text, "
                     "at timestamptz NOT NULL, value text NOT NULL, PRIMARY KEY (kind, name))",
                     relation);
}

hr_texts hr_state_statements(hr_arena *arena, const hr_dialect *dialect, const char *relation,
                             const hr_writing *writing)
{
    hr_texts statements = {0};
    const char *name = hr_sql_literal(arena, dialect, writing->table.name);
    hr_texts_add(arena, &statements, "DELETE FROM %s WHERE kind = '" HR_STATE_KIND "' AND name = %s", relation, name);
    if (*writing->state)
        hr_texts_add(arena, &statements, "INSERT INTO %s VALUES (%d, '" HR_STATE_KIND "', %s, %s, %s)", relation,
                     HR_STATE_VERSION, name, dialect->is_transact ? "sysdatetimeoffset()" : "CURRENT_TIMESTAMP",
                     hr_sql_literal(arena, dialect, writing->state));
    return statements;
}
