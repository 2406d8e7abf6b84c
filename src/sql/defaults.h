/* Translates the simple defaults of columns from one database's SQL to another's: constants, and the current time. */
#pragma once

#include "connector/ddl.h"
#include "sql/dialect.h"

/* The default for a column of this type in the target, or NULL if there is none that surely means the same. */
const char *hr_sql_translate_default(hr_arena *arena, const hr_dialect *from, const char *sql, const hr_type *from_type,
                                     const hr_dialect *to, const hr_ddl *ddl, const hr_type *type);

bool hr_sql_default_is_null(const char *sql);
