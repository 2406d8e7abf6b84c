/* The copy of a source that has hr_feed_ops: an ordinary copy in each round. */
#pragma once

#include "engine/run.h"

hr_status hr_copy_in_rounds(hr_run *run, hr_error *err) HR_MUST_CHECK;
