/* How a run with --cdc tells where it stands: to the handler of progress, in its history, and when it ends. */
#pragma once

#include "engine/capture/round_state.h"

/* Starts zeroed but for the first three members. */
typedef struct hr_capture_status {
    hr_run *run;
    const hr_capture_progress *progress;
    const hr_rounds *rounds;

    hr_buffer name;                  /* of the log, once a round has ended */
    hr_log_lag lag;                  /* only its amounts last */
    double measured_at, recorded_at; /* by hr_now */
} hr_capture_status;

/* After each round, and while it waits for a server. The survey is NULL for the latter. */
void hr_capture_status_show(hr_capture_status *self, const hr_capture_survey *survey);

/* Adds `changes` to the report, and to an error where the target stands. `failure` may be NULL. */
void hr_capture_status_report(const hr_capture_status *self, hr_error *failure);

void hr_capture_status_cleanup(hr_capture_status *self);
