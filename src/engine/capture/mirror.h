/* --cdc for a mirror whose connector carries the definitions (see connector/mirror.h). Each full load is a refresh of
 * the whole mirror, and the rounds in between change only rows. */
#pragma once

#include "engine/capture/survey.h"

/* After the tables are examined: if one has been altered or needs a load, all do. */
void hr_capture_review_mirror(hr_capture_survey *survey);

static inline bool hr_capture_refreshes_mirror(const hr_capture_survey *survey)
{
    return survey->run->mirrors_natively && hr_capture_needs_load(survey);
}

/* The log has no sequences or large objects, so it looks at those now and then. It does nothing for other jobs. */
hr_status hr_capture_follow_sequences(const hr_capture_survey *survey, hr_error *err) HR_MUST_CHECK;
