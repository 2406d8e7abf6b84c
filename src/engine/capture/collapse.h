/* Fills the spool with the last change of each key, or for some tables as stamped.h does. */
#pragma once

#include "engine/capture/spool.h"

/* The `take` of an hr_log_read. */
hr_status hr_collapse_take(void *spool, const hr_row_change *change, hr_error *err) HR_MUST_CHECK;

/* Cuts the rows into chunks, in the order of their keys. */
hr_status hr_collapse_seal(hr_change_spool *self, hr_error *err) HR_MUST_CHECK;
