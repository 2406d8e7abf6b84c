#include "connectors/clickhouse/clickhouse.h"

#include "connectors/clickhouse/client.h"

const hr_connector hr_clickhouse_connector = {
    .schemes = (const char *const[]){"clickhouse", "clickhouses", NULL},
    .capabilities = HR_CAN_FINAL,
    .dialect = &hr_ch_dialect,
    .source = &hr_clickhouse_source,
    .sink = &hr_clickhouse_sink,
};
