/* One round of --cdc: reads the log, publishes the tables that have changed with their positions, and confirms. */
#pragma once

#include "engine/capture/round_state.h"

void hr_capture_progress_move(hr_capture_progress *self, const char *position, int64_t time);

hr_status hr_capture_round_run(hr_capture_round *self, hr_error *err) HR_MUST_CHECK;
void hr_capture_round_cleanup(hr_capture_round *self);
