/* The file of --state: the states of any number of targets. */
#pragma once

#include "connectors/output.h"
#include "connectors/sql.h"

/* Waits until no other run has the file, and holds it until the lock is cleaned up. */
hr_status hr_state_file_hold(hr_arena *arena, const char *path, const hr_context *context, hr_output *lock,
                             hr_error *err) HR_MUST_CHECK;

/* As a sink's read_state, for all targets. A missing file has none. */
hr_status hr_state_file_read(hr_arena *arena, const char *path, hr_rows *states, hr_error *err) HR_MUST_CHECK;

/* Replaces the file in one step. An empty document removes the target. */
hr_status hr_state_file_write(hr_arena *arena, const char *path, const char *target, const char *document,
                              hr_error *err) HR_MUST_CHECK;
