#pragma once

#include "connectors/connector.h"

extern const hr_connector hr_databend_connector;
extern const hr_dialect hr_bend_dialect;
extern const hr_source_ops hr_databend_source;
extern const hr_sink_ops hr_databend_sink;
