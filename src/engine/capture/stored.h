/* The jobs with --cdc as a target's state shows them. */
#pragma once

#include "connector/log.h"
#include "engine/capture/position.h"

typedef struct hr_stored_position_row {
    hr_writing *place;  /* a target whose schema has the row */
    const char *target; /* the row's name */
    const char *bookmark;
    hr_log_position position;
    bool is_pending; /* it is that of a first publish which may not have taken place */
} hr_stored_position_row;

/* All positions that name one log. */
typedef struct hr_stored_job {
    HR_LIST(hr_stored_position_row) rows;
    hr_log_position latest;

    /* Only hr_stored_jobs_read fills in these. */
    const char *start; /* where its next run begins */
    size_t followers;  /* the tables that it would go on with */
    bool is_whole;     /* it has no tables in other schemas, which might have a later position */
} hr_stored_job;

typedef HR_LIST(hr_stored_job) hr_stored_jobs;

/* Those with a table in the schema of one of these targets. */
hr_status hr_stored_jobs_read(hr_run *run, const hr_sink *sink, const hr_writings *targets, hr_stored_jobs *jobs,
                              hr_error *err) HR_MUST_CHECK;

/* A survey builds its job by these, since it has found out how the interrupted publishes of its own targets ended. The
 * neighbours are the other tables beside those targets that have certainly followed the log of the job's first row. */
void hr_stored_job_add(hr_arena *arena, hr_stored_job *job, const hr_stored_position_row *row);
hr_status hr_stored_job_add_neighbours(hr_run *run, const hr_sink *sink, const hr_writings *targets, hr_stored_job *job,
                                       hr_error *err) HR_MUST_CHECK;

/* Where the last round has ended, or where it began if some of its tables were not published. NULL with no rows. */
const char *hr_stored_job_start(const hr_stored_job *job);

/* NULL unless the job has a position of this target, under the request's --state-name if it has one. */
const hr_stored_position_row *hr_stored_job_find(hr_run *run, const hr_sink *sink, const hr_stored_job *job,
                                                 const hr_writing *target);

/* Before a table's state is reset. Its position may be the job's latest, so that moves to a row of its own. */
hr_status hr_stored_job_set_aside(hr_run *run, const hr_sink *sink, const hr_stored_position_row *row, hr_error *err)
    HR_MUST_CHECK;

/* Removes all of its positions. */
hr_status hr_stored_job_forget(hr_run *run, const hr_sink *sink, const hr_stored_job *job, hr_error *err) HR_MUST_CHECK;

/* A connection to the log of the run's source. Starts zeroed. */
typedef struct hr_open_log {
    const hr_log_ops *ops;
    void *handle;
} hr_open_log;

hr_status hr_open_log_init(hr_open_log *self, hr_run *run, const char *name, hr_error *err) HR_MUST_CHECK;
void hr_open_log_cleanup(hr_open_log *self);

/* Without its pointers. The time is that of a position. */
hr_log_progress hr_log_progress_of(int64_t time, const hr_log_lag *lag);

/* For people, as in "the publication and the replication slot NAME". NULL if the source needs nothing. */
const char *hr_log_objects(hr_arena *arena, const hr_log_ops *ops, const char *name);
