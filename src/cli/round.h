/* One pass over the agenda, and what it prints. */
#pragma once

#include "cli/table_metrics.h"

/* Of a job file, every entry runs whatever became of the others, and the status is that of the first that failed.
 * metrics may be NULL. */
hr_status round_run(const command_line *line, const agenda *tasks, table_metrics *metrics, hr_error *err) HR_MUST_CHECK;

/* One job, with its messages, its progress and its text. */
hr_status round_run_task(const command_line *line, const task *next, hr_error *err) HR_MUST_CHECK;

/* The job's own JSON object, with a name as its first member. */
void round_add_report(hr_buffer *entries, const task *done);
