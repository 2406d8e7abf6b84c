/* Indexes and constraints, for the run's own thread. */
#pragma once

#include "connectors/falkordb/session.h"

/* The session's, and those on each key and each end, in the graph that is written to. Waits until all are built. */
hr_status hr_graph_create_indexes(hr_graph_session *session, hr_error *err) HR_MUST_CHECK;

/* From the live graph to the staging key. The second fails where the new rows break one. */
hr_status hr_graph_copy_indexes(hr_graph_session *session, hr_error *err) HR_MUST_CHECK;
hr_status hr_graph_copy_constraints(hr_graph_session *session, hr_error *err) HR_MUST_CHECK;
