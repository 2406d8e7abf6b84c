#include "connectors/mysql/mysql.h"

#include "connectors/mysql/dialect.h"
#include "connectors/mysql/options.h"

const hr_connector hr_mysql_connector = {
    .schemes = (const char *const[]){"mysql", "mariadb", NULL},
    .name = "MySQL",
    .capabilities = HR_CAN_ISOLATE | HR_CAN_PUBLISH_ALL | HR_CAN_RETRY | HR_OPAQUE_SHOWS_NULLS | HR_COMMITS_STATE,
    .dialect = &hr_my_dialect,
    .source = &hr_my_source_ops,
    .sink = &hr_my_sink_ops,
    .log = &hr_my_log_ops,
    .option_groups = HR_OPTION_GROUPS(&hr_my_option_group),
};
