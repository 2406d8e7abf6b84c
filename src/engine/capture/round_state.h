/* What the steps of a round share. */
#pragma once

#include "engine/capture/spool.h"
#include "engine/capture/survey.h"
#include "engine/changes/rounds.h"

/* After the numbers of a round's changes come one for an archive's gap, and one for the rows of a load. */
enum { HR_NUMBERS_FOR_GAP_AND_LOAD = 2 };

/* What lasts from one round to the next. */
typedef struct hr_capture_progress {
    hr_buffer read_to; /* the position; it is past the stored one while only other tables change */
    int64_t time;      /* at which the source was so, in microseconds since 1970 */
    double stored_at;  /* by hr_now */
    bool has_retained; /* this run has had the source keep a new log */
    bool has_published;
    hr_change_counts counts;
} hr_capture_progress;

/* Starts zeroed but for the first four members. */
typedef struct hr_capture_round {
    hr_capture_survey *survey;
    hr_rounds *rounds;
    hr_capture_progress *progress;
    const char *pin; /* the position of the source's snapshot, if tables are to be loaded from it */

    bool is_at_present;
    bool is_outdated; /* nothing was published, and the tables must be surveyed again */

    bool needs_confirm; /* as the log has said */
    hr_arena arena;
    hr_change_spool spool;
    hr_log_position position; /* that it stores */
    hr_text_map due;          /* the hr_captured_tables, by their relations */
} hr_capture_round;

static inline hr_table_changes *hr_round_changes(const hr_capture_round *self, const hr_captured_table *table)
{
    return &self->spool.tables[table - self->survey->tables.items];
}
