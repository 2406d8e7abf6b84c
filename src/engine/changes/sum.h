/* The outcome of many rounds as that of one copy, for its report. It refers to nothing of a round's, and does not grow
 * with their number. */
#pragma once

#include "core/base/text_map.h"
#include "engine/plan/plan.h"

/* Starts zeroed, or with a plan that has not run. */
typedef struct hr_sum {
    hr_copy_plan plan;
    hr_text_map by_target; /* of the first `indexed` transfers */
    size_t indexed;
} hr_sum;

/* Adds a table that no round may ever load, unless the sum has it. */
void hr_sum_list(hr_arena *arena, hr_sum *sum, const char *source, const char *target, hr_mode mode);

void hr_sum_add(hr_arena *arena, hr_sum *self, const hr_copy_plan *round);
