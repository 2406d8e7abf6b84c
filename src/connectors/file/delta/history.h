/* What the commits of a Delta table say of themselves. */
#pragma once

#include "connector/sink.h"
#include "connectors/file/delta/table.h"

/* As hr_sink_ops.list_versions. */
hr_status hr_delta_list_versions(const hr_delta_table *table, size_t most, hr_table_versions *versions, hr_error *err)
    HR_MUST_CHECK;

/* Whether another program has replaced or restored the whole table after that version. */
hr_status hr_delta_was_overwritten(const hr_delta_table *table, int64_t after, bool *was, hr_error *err) HR_MUST_CHECK;

hr_status hr_delta_is_by_delta_rs(const hr_delta_table *table, int64_t version, bool *is, hr_error *err) HR_MUST_CHECK;
