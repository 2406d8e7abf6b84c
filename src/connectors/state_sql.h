/* The table _headrace_state, in the SQL that most databases share. One that makes it in its own words has the same
 * columns. */
#pragma once

#include "connectors/sql.h"

enum { HR_STATE_VERSION = 1 };

/* The kind of the rows that hold a target's state, under its name. */
#define HR_STATE_KIND "bookmarks"

/* Of a row that the sink's read_state gives. */
enum { HR_STATE_TARGET, HR_STATE_FORMAT, HR_STATE_DOCUMENT };

/* `relation` may be any subquery with the table's columns. `name` is NULL for all targets. */
const char *hr_state_query(hr_arena *arena, const hr_dialect *dialect, const char *relation, const char *name);

const char *hr_state_create_statement(hr_arena *arena, const char *relation);

/* Those that store the writing's state. */
hr_texts hr_state_statements(hr_arena *arena, const hr_dialect *dialect, const char *relation,
                             const hr_writing *writing);
