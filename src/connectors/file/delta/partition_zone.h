/* The log may give a timestamp partition as a clock reading with no zone. delta-rs means UTC by it, and Spark the zone
 * of its session, which it notes nowhere. */
#pragma once

#include "connectors/file/delta/table.h"

/* Gives each file with such a value its zone, where its writer or --timezone tells it. */
hr_status hr_delta_find_zones(const hr_delta_table *table, const hr_fields *fields, hr_error *err) HR_MUST_CHECK;

/* The file's value of a partition column, to be read in the file's zone. It is refused if it needs one that is unknown.
 */
hr_status hr_delta_find_partition(hr_arena *arena, const hr_delta_file *file, const hr_field *field, const char **value,
                                  hr_error *err) HR_MUST_CHECK;
