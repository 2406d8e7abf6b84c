/* The target's side of a round: plans the due tables as one copy, and publishes them with their positions. Where the
 * target is not as the survey has found it, these publish nothing, and set the round's `is_outdated`. */
#pragma once

#include "engine/capture/round_state.h"

/* `needs_source` if some table is read in full, or its target's definition may change. */
hr_status hr_capture_publish(hr_capture_round *self, bool needs_source, hr_error *err) HR_MUST_CHECK;

/* For a round that changes no table. */
hr_status hr_capture_publish_position(hr_capture_round *self, hr_error *err) HR_MUST_CHECK;

/* For `plan`: only fills in the plan of the rounds, as if all tables had changes. */
hr_status hr_capture_plan(hr_capture_round *self, hr_error *err) HR_MUST_CHECK;
