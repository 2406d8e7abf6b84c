/* What the command needs of a job beyond the public API. */
#pragma once

#include "core/error.h"

/* Fails as a run of HR_COPY or HR_PLAN would for its options and addresses, and asks no server. */
hr_status hr_job_check(const hr_job *job, hr_command command, hr_error *err) HR_MUST_CHECK;
