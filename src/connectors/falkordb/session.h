/* One run's lock on a graph and its connections, which the copies of all its mappings share. Each copy stages its rows,
 * and a thread writes them (see publish.h) while the next copy reads. */
#pragma once

#include "connectors/falkordb/key_set.h"
#include "connectors/falkordb/reply.h"
#include "connectors/falkordb/shape.h"
#include "core/base/bytes.h"
#include "io/sorter.h"

/* The load of one mapping. */
typedef struct hr_graph_load {
    const hr_graph_shape *shape;
    const char *id; /* the same in each run of this mapping, and unique among mappings */

    /* The server counts the runs that have written its rows. After a crash it may come back with an older graph, and
     * then has a lower count than the state file. */
    const char *runs_key; /* NULL where each run reads all rows anyway */
    uint64_t runs;

    /* Its copy fills in these. */
    const char *state; /* the engine's state document, which the copy also reads; or NULL */
    bool starts_from_now;
    const char *delete_mark; /* for changes from a log: the column that is NULL unless the row is a delete */
    hr_sorter stage;
    bool has_text_key;
    bool has_newest;
    hr_int128 newest;   /* the latest version that is a time, in nanoseconds */
    uint64_t endless;   /* edges with a NULL for an end */
    uint64_t published; /* the rows of earlier rounds, from a source of changes */

    /* Writing it fills in these. */
    uint64_t written, deleted, superseded, waiting;
    bool failed;

    /* For GRAPH.BULK, which refers to a node by its number. */
    bool goes_in_bulk;
    struct hr_graph_load *ends[2]; /* the loads of an edge's nodes */
    hr_key_set keys;               /* numbers its nodes, */
    uint64_t first_id;             /* from this one on */
} hr_graph_load;

/* Starts zeroed but for the first group. */
typedef struct hr_graph_session {
    hr_arena *arena;
    const hr_context *context;
    hr_falkor_server server;
    const char *name;
    hr_graph_indexes indexes;     /* besides those that the loads need */
    HR_LIST(hr_graph_load) loads; /* in the order in which they are written: nodes before edges */
    size_t batch_rows;
    bool replaces; /* the whole graph is to be replaced */

    hr_falkor lock;         /* the connection that holds the lock */
    hr_falkor control;      /* the connection of the run's own thread */
    const char *own_prefix; /* of our keys beside the graph */
    const char *staging;    /* the key that a bulk load fills, and then renames to the graph's; NULL in a merge */
    const char *epoch;      /* changes whenever we remove rows, which outdates stored states; NULL until then */
    bool had_nodes;
    hr_graph_load *copied; /* whose copy is under way */

    /* The writing thread's. */
    hr_context writing_context;
    atomic_bool stops;
    hr_falkor writer;
    uint64_t nodes_sent, edges_sent;
    bool staging_exists;
    hr_graph_load *writing; /* NULL where there is no thread */
    pthread_t thread;
    hr_error outcome;
} hr_graph_session;

/* Waits until no other run has the graph, and chooses between a bulk load and a merge. Changes nothing in the graph. */
hr_status hr_graph_session_open(hr_graph_session *session, hr_error *err) HR_MUST_CHECK;

/* Stops any writing, and drops a staging key that was not renamed. */
void hr_graph_session_cleanup(hr_graph_session *session);

/* Fails if the connection that held the lock has broken. */
hr_status hr_graph_check_lock(hr_graph_session *session, hr_error *err) HR_MUST_CHECK;

const char *hr_graph_own_key(const hr_graph_session *session, const char *word);

/* The first only makes a name. The second stores one, which outdates every state of the graph that is not saved again.
 */
const char *hr_graph_new_epoch(const hr_graph_session *session, bool follows_purge);
hr_status hr_graph_start_epoch(hr_graph_session *session, hr_error *err) HR_MUST_CHECK;

/* The first reads a load's count of runs, which is kept under this name. The second adds the command that raises it to
 * the control connection's request, and the third raises it at once. */
hr_status hr_graph_read_runs(hr_graph_session *session, hr_graph_load *load, const char *name, hr_error *err)
    HR_MUST_CHECK;
void hr_graph_count_run(hr_graph_session *session, hr_graph_load *load);
hr_status hr_graph_count_merge(hr_graph_session *session, hr_graph_load *load, hr_error *err) HR_MUST_CHECK;

/* Whether any run of ours has ever purged the graph, or a part of it. */
bool hr_graph_was_purged(const hr_graph_session *session);

/* Both ask about the graph itself, never the staging key. The second looks for one mapping's nodes or edges. */
hr_status hr_graph_examine_live(hr_graph_session *session, bool *exists, bool *has_nodes, hr_error *err) HR_MUST_CHECK;
hr_status hr_graph_has_any(hr_graph_session *session, const hr_graph_load *load, bool *has_any, hr_error *err)
    HR_MUST_CHECK;

/* The key that is written to. */
static inline const char *hr_graph_target(const hr_graph_session *session)
{
    return session->staging ? session->staging : session->name;
}
