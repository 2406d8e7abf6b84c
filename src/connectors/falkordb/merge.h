/* Writes a load into a graph that has rows, by queries over batches of parameters. */
#pragma once

#include "connectors/falkordb/waiting.h"

hr_status hr_graph_merge(hr_graph_session *session, hr_graph_load *load, hr_graph_waiting *waiting, hr_error *err)
    HR_MUST_CHECK;
