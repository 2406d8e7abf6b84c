/* Finds out where a job with --cdc stands: its tables, their positions, and which of them need a full load. */
#pragma once

#include "engine/capture/table.h"

/* Why some tables need a full load, as an earlier survey or round of this run has found. */
typedef struct hr_stale_table {
    const char *label, *reason;
} hr_stale_table;

typedef HR_LIST(hr_stale_table) hr_stale_tables;

/* Starts zeroed but for the run, whose arena holds it all. */
typedef struct hr_capture_survey {
    hr_run *run;
    hr_source source;
    HR_LIST(hr_captured_table) tables;
    hr_logged_tables logged; /* in the same order */

    const hr_log_ops *ops;
    void *log;
    hr_log_position job; /* the latest; only the members that all tables share count */
    const char *start;   /* all tables that need no load have the changes up to here; NULL if the log is not resumed */
    bool begins_epoch;   /* the next round stores a position with every table */
    hr_texts problems;   /* what the source lacks */
} hr_capture_survey;

/* The source is open, and its tables are found. Opens the log, and changes nothing. */
hr_status hr_capture_survey_tables(hr_capture_survey *self, hr_run *sink_run, const hr_sink *sink,
                                   const hr_tables *tables, const hr_stale_tables *stale, hr_error *err) HR_MUST_CHECK;

/* Takes the tables as the source has described them, in the survey's order. Finds their keys, and marks those that have
 * changed too much as needing a load. */
hr_status hr_capture_examine(hr_capture_survey *self, const hr_tables *described, hr_error *err) HR_MUST_CHECK;

bool hr_capture_needs_load(const hr_capture_survey *self);

/* In place of a survey: the name that a first run of this job gives to what it makes on the source. */
hr_status hr_capture_name_log(hr_capture_survey *self, const hr_sink *sink, const hr_tables *tables, const char **name,
                              hr_error *err) HR_MUST_CHECK;

/* Reads the position of a described target, into the arena of `run`. It has none if it has lost its rows since. */
hr_status hr_capture_read_position(hr_run *run, const hr_sink *sink, const hr_writing *target, const char *bookmark,
                                   hr_state *state, hr_log_position *position, hr_error *err) HR_MUST_CHECK;

void hr_capture_survey_cleanup(hr_capture_survey *self);
