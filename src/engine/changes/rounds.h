/* A run that makes many copies, each of the tables that are due. The sink stays open and claimed from one round to the
 * next, and a table's plan is kept while it and its target stay the same. */
#pragma once

#include "engine/changes/sum.h"
#include "engine/load/rejects.h"

/* Starts zeroed but for the run. */
typedef struct hr_rounds {
    hr_run *run;
    hr_rejects rejects;
    hr_sum sum; /* in the run's arena, with the counts of all rounds */
    hr_output state_lock;
    bool has_state_lock;

    /* These last as long as the sink is open. */
    hr_run round; /* a copy of the run, with its own arena and nonce */
    hr_sink sink;
    hr_text_map plan_cache;
    hr_copy_plan plan; /* of the latest round */
} hr_rounds;

/* The caller then claims the targets. */
hr_status hr_rounds_open_sink(hr_rounds *self, hr_error *err) HR_MUST_CHECK;
void hr_rounds_close_sink(hr_rounds *self);

/* Adds the latest round to the sum. Closes the sink unless another round follows, and the sink can take it. */
void hr_rounds_end(hr_rounds *self, bool goes_on);

void hr_rounds_cleanup(hr_rounds *self);
