/* Writes a load into the staging key by GRAPH.BULK, which merges nothing and knows nodes by their numbers. */
#pragma once

#include "connectors/falkordb/waiting.h"

/* Marks the loads that give the same graph this way as by merging. The others are merged into the staging key. */
void hr_graph_bulk_choose(hr_graph_session *session);

hr_status hr_graph_bulk(hr_graph_session *session, hr_graph_load *load, hr_graph_waiting *waiting, hr_error *err)
    HR_MUST_CHECK;
