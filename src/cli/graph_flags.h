#pragma once

#include "cli/command_line.h"

/* Checks the graph loader's flags, and turns them into ours: `every`, and `metrics`, which is NULL for none. */
hr_status graph_flags_settle(command_line *line, hr_error *err) HR_MUST_CHECK;
