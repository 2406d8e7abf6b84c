/* Which options need or exclude each other. */
#pragma once

#include "engine/run.h"

hr_status hr_options_check_combinations(const hr_request *request, hr_error *err) HR_MUST_CHECK;
