#include "sql/changed_table.h"

#include "sql/lexer.h"

/* As it is written there; or NULL. */
static const char *changed_table(hr_arena *arena, const hr_dialect *dialect, const char *statement)
{
    static const char *const verbs[] = {"INSERT", "UPDATE",   "DELETE FROM", "MERGE",        "REPLACE",
                                        "COPY",   "TRUNCATE", "DROP TABLE",  "RENAME TABLE", "CREATE OR REPLACE"};
    static const char *const fillers[] = {"IGNORE", "OVERWRITE", "INTO", "TRANSIENT", "TABLE", "IF EXISTS"};
    const char *name = NULL;
    for (size_t i = 0; i < HR_COUNT(verbs) && !name; i++)
        name = hr_sql_past(statement, verbs[i]);
    for (size_t i = 0; i < HR_COUNT(fillers); i++)
        name = hr_sql_past_optional(name, fillers[i]);
    size_t size = 0;
    for (bool is_quoted = false; name && name[size] && (is_quoted || !strchr(" \t\r\n(,", name[size])); size++)
        is_quoted ^= name[size] == '"' || name[size] == dialect->name_quote;
    return size ? hr_arena_copy(arena, name, size) : NULL;
}

bool hr_sql_changes_table(hr_arena *arena, const hr_dialect *dialect, const char *statement, const char *schema,
                          const hr_table *table)
{
    const char *text = changed_table(arena, dialect, statement);
    hr_table_name name;
    if (!text || hr_sql_parse_name(arena, dialect, text, &name, &(hr_error){0}) != HR_OK)
        return false;
    return hr_text_equal(name.name, table->name) && hr_text_equal(name.schema ? name.schema : schema, table->schema);
}
