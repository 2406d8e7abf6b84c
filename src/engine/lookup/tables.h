/* Looks up the tables that a request reads. */
#pragma once

#include "engine/run.h"

/* The request's tables or its query, by name only. */
hr_status hr_find_tables(hr_run *run, const hr_source *source, hr_tables *tables, hr_error *err) HR_MUST_CHECK;

/* Adds the table that stands for the options' query. */
hr_status hr_find_query(hr_run *run, const hr_source *source, const hr_table_options *options, hr_tables *tables,
                        hr_error *err) HR_MUST_CHECK;

/* Takes the snapshot, fills in the fields, and sorts the tables, largest first. */
hr_status hr_describe_tables(const hr_source *source, hr_tables *tables, hr_error *err) HR_MUST_CHECK;

/* After that has failed: tries each table alone, notes those at fault as the run's failures, and fails. */
hr_status hr_find_unreadable(hr_run *run, const hr_tables *tables, hr_error *err);

/* Takes out the table's spare columns that a target with the `known` columns does not get. */
void hr_drop_spare_columns(hr_run *run, hr_table *table, const hr_fields *known);

/* The target's columns, for hr_take_target_columns. A file's are read only if the table depends on them. */
hr_fields hr_find_target_columns(const hr_sink *sink, const hr_writing *writing, const hr_table *table);

/* Settles what a table's columns leave open by the target's, of which a new target has none. A table that names no
 * columns, such as a file with no header, gets them. */
hr_status hr_take_target_columns(hr_run *run, const hr_source *source, hr_table *table, const hr_fields *fields,
                                 hr_error *err) HR_MUST_CHECK;

/* A key for a table that hr_find_tables gave, which survives sorting. */
static inline const char *hr_table_id(hr_arena *arena, const hr_table *table)
{
    return hr_format(arena, "%zu %s", table->options->number, table->relation);
}
