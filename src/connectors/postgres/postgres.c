#include "connectors/postgres/postgres.h"

#include "connectors/postgres/connection.h"

const hr_connector hr_postgres_connector = {
    .schemes = (const char *const[]){"postgres", "postgresql", "greenplum", NULL},
    .capabilities = HR_CAN_ISOLATE | HR_CAN_PUBLISH_ALL,
    .dialect = &hr_pg_dialect,
    .source = &hr_postgres_source,
    .sink = &hr_postgres_sink,
};
