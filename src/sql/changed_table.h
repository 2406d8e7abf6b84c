/* Finds the table that a statement of the user's changes, for databases in which some of them escape the transaction.
 */
#pragma once

#include "sql/dialect.h"

/* Whether the statement changes the rows of this table, or drops it. A bare name is taken to be in `schema`. */
bool hr_sql_changes_table(hr_arena *arena, const hr_dialect *dialect, const char *statement, const char *schema,
                          const hr_table *table);
