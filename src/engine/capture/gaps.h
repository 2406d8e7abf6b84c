/* An archive, the target of --changes append, that is about to be loaded again has missed some changes. A row of the
 * kind "gap" says so. */
#pragma once

#include "engine/capture/round_state.h"

/* Publishes those rows before the round's load, and stores no position. So a load that fails may leave a gap twice, but
 * never none. The sink must be open, and is closed if there were any. */
hr_status hr_capture_publish_gaps(const hr_capture_round *round, hr_error *err) HR_MUST_CHECK;
