/* What a copy will do, as plain data. Making a plan changes nothing on either server. */
#pragma once

#include "engine/selection.h"

/* One table's way. The reading's fields, the casts and the writing's fields stand in the same order. */
typedef struct hr_transfer {
    hr_reading reading;
    const hr_cast **casts;
    hr_writing writing;

    /* Filled in by the load. */
    uint64_t rows;
    hr_losses *losses;
} hr_transfer;

typedef struct hr_copy_plan {
    HR_LIST(hr_transfer) transfers; /* largest first */
    hr_readings readings;           /* the transfers' own */
    size_t workers;
    hr_remarks remarks;
} hr_copy_plan;

hr_status hr_plan_copy(hr_run *run, const hr_source *source, const hr_sink *sink, hr_copy_plan *plan, hr_error *err)
    HR_MUST_CHECK;

/* "append", "replace", or "create" for a missing target. */
const char *hr_transfer_action(const hr_transfer *transfer);

/* Those of the plan and of all its parts. */
hr_texts hr_plan_warnings(hr_arena *arena, const hr_copy_plan *plan);
