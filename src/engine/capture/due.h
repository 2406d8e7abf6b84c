/* Turns a table that a round must load or change into a table of an ordinary copy. */
#pragma once

#include "engine/capture/supply.h"
#include "engine/capture/survey.h"

/* An empty spool for the survey's tables, in their order. */
hr_change_spool hr_capture_new_spool(hr_arena *arena, const hr_capture_survey *survey);

/* For a table that needs a load: whether it is replaced, or compared with its target. */
hr_mode hr_capture_load_mode(const hr_captured_table *table);

/* The table as it is read in full. All of its rows get this stamp. */
hr_table hr_due_load(hr_arena *arena, const hr_capture_survey *survey, const hr_captured_table *captured,
                     hr_stamp stamp);

/* The table with only the supplied changes for its rows. The stamp is the round's. */
hr_table hr_due_changes(hr_arena *arena, const hr_capture_survey *survey, const hr_captured_table *captured,
                        const hr_change_supply *supply, hr_stamp stamp);
