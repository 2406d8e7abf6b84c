/* The mappings that follow their database's log. They share one position, which moves once all are written.
 *
 * Writing a change again does no harm to a graph. So a mapping is loaded by an ordinary copy, at any time after its
 * position, and a run that was interrupted only starts from the same position again. */
#pragma once

#include "engine/capture/spool.h"
#include "engine/capture/stored.h"
#include "fronts/graph/graph.h"
#include "fronts/graph/state.h"

/* Starts zeroed but for the first group. */
typedef struct hr_graph_follower {
    const hr_graph_mapping *mapping;
    const hr_request *request;
    hr_graph_progress *progress;
    bool is_purged;   /* in this run, or the whole graph is made anew */
    bool has_rows;    /* in the graph, once any purge is done */
    bool is_set_back; /* the server has lost changes that the position has passed */

    hr_log_position stored;
    size_t table; /* among the logged ones */
    bool is_new;  /* it has no position that holds, and takes none of this run's changes */
} hr_graph_follower;

/* Starts zeroed. The caller fills in the first group. */
typedef struct hr_graph_log {
    hr_run run; /* its context */
    const char *server, *graph;
    HR_LIST(hr_graph_follower) followers;

    hr_source source;
    hr_open_log log;
    bool is_connected; /* to the log */
    hr_logged_tables tables;
    hr_log_position job;
    const char *start;     /* NULL unless the log is resumed */
    const char *pin, *end; /* where new tables begin, and where this run ends */
    hr_change_spool spool; /* its tables are the followers */
    bool is_unclaimed;     /* the source keeps a new log, which no stored position names yet */
} hr_graph_log;

/* Checks the source, and reads the changes up to the present. It fails if the graph has missed some. */
hr_status hr_graph_log_read(hr_graph_log *self, hr_error *err) HR_MUST_CHECK;

/* A table that supplies a follower's changes; NULL if there are none. */
hr_table *hr_graph_log_changes(hr_graph_log *self, const hr_graph_follower *follower);

/* Before the first write: has the source keep its log, and gives each follower's progress the run's start. */
hr_status hr_graph_log_retain(hr_graph_log *self, hr_error *err) HR_MUST_CHECK;

/* After the last write, these give each progress the run's end, and once that is stored tell the source. */
void hr_graph_log_advance(hr_graph_log *self);
hr_status hr_graph_log_confirm(hr_graph_log *self, hr_error *err) HR_MUST_CHECK;

/* Also after a failure. Zeroed if there is no position. */
hr_log_progress hr_graph_log_measure(const hr_graph_log *self);

void hr_graph_log_cleanup(hr_graph_log *self);

/* For a config that no longer follows the log of this position: removes what was made on the request's source. */
hr_status hr_graph_log_remove(const hr_context *context, const hr_request *request, const char *position, hr_error *err)
    HR_MUST_CHECK;
