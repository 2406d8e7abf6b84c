#include "cli/topics.h"

const char help_summary[] = "moves tables between databases, checks them, and publishes them all at once";

const char help_addresses[] =
    "  postgres://user:password@host:5432/database     any libpq URL; also postgresql:// and greenplum://\n"
    "  clickhouse://user:password@host:8123/database   over HTTP; clickhouses:// for HTTPS\n"
    "  mysql://user:password@host:3306/database        also mariadb://\n"
    "  sqlserver://user:password@host:1433/database    ODBC's keywords follow a ?\n"
    "  databend://user:password@host:8000/database     with TLS, unless ?sslmode=disable follows\n"
    "  airbyte:COMMAND, airbyte+docker:IMAGE           an Airbyte source\n"
    "  shop.db, or sqlite:PATH                         SQLite\n"
    "  orders.csv, 'logs/*.jsonl.gz', orders.pgpack    files; - is standard input or output\n"
    "  generate:, shards:; print:, discard:            made-up rows, several queries as one; lines of text, nothing\n"
    "  falkor://user:password@host:6379                FalkorDB, in a graph's config; falkors:// for TLS\n"
    "  HEADRACE_SOURCE_PASSWORD and HEADRACE_TARGET_PASSWORD keep passwords off the command line.\n";

const char help_exit_statuses[] = "  0 done, 1 a server or the system failed, 2 wrong usage, 3 data refused,\n"
                                  "  4 a check failed or diff found a difference, 128 + the signal when interrupted.\n"
                                  "  A graph that fails exits with 1, whatever the cause; --json tells them apart.\n"
                                  "  So does a DataX job, and with 143 when it is interrupted.\n";

static const command_topic topics[] = {
    {HR_COPY, "copy", "SOURCE TARGET [options]", "move one table, or several, and publish them all at once",
     "  headrace copy postgres://me@db/shop clickhouse://ch/analytics --table orders --mode replace\n"
     "  headrace copy postgres://me@db/shop clickhouse://ch/analytics --into totals --mode append \\\n"
     "      --query 'select day, sum(amount) as amount from orders group by day'\n"
     "  headrace copy postgres://me@db/shop postgres://me@copy/shop --table 'sales.*' --into 'sales.*'\n"
     "  headrace copy orders.csv shop.db\n"},
    {HR_COPY, "mirror", "SOURCE TARGET [options]", "copy a whole database with its schema, or refresh that copy",
     "  headrace mirror postgres://me@db/shop postgres://me@copy/shop\n"},
    {HR_PLAN, "plan", "SOURCE TARGET [options]", "say what copy or a job file would do, and what may not fit",
     "  headrace plan postgres://me@db/shop clickhouse://ch/analytics --table orders --mode replace\n"
     "  headrace plan job.yaml\n"},
    {HR_INSPECT, "inspect", "SOURCE [--table NAME]", "list the tables, or show one's columns, key and size",
     "  headrace inspect postgres://me@db/shop --table orders\n"},
    {HR_DIFF, "diff", "SOURCE TARGET [options]", "compare the content of two tables, across databases",
     "  headrace diff postgres://me@db/shop clickhouse://ch/analytics --table orders --key id\n"},
    {HR_SHOW_HISTORY, "history", "TARGET [options]", "list this machine's past runs into it, by table",
     "  headrace history clickhouse://ch/analytics --into orders --last 30\n"},
    {HR_SHOW_STATE, "state show", "TARGET [options]", "say how far the increments of its tables have got, or --cdc",
     "  headrace state show clickhouse://ch/analytics\n"
     "  headrace state show clickhouse://ch/analytics --source postgres://me@db/shop\n"
     "  headrace state show job.yaml\n"},
    {HR_RESET_STATE, "state reset", "TARGET --into NAME", "forget that, so that the next run reads all rows",
     "  headrace state reset clickhouse://ch/analytics --into orders\n"
     "  headrace state reset clickhouse://ch/analytics --into orders --whole-job --source postgres://me@db/shop\n"
     "  headrace state reset job.yaml --only shop\n"},
    {HR_RUN_COMMAND, "run", "JOB_FILE [options]", "copy the tables of a YAML or JSON file; options override it",
     "  headrace run job.yaml --param DAY=2024-05-01\n"
     "  headrace run datax-job.json -p '-Dday=2024-05-01'\n"
     "  headrace run job.yaml --every 60s --metrics 127.0.0.1:9464\n"},
    {HR_GRAPH_COMMAND, "graph", "--config FILE [options]", "load tables into a graph of FalkorDB, and keep it in sync",
     "  headrace graph --config source.yaml --generate-template --output shop.yaml\n"
     "  headrace graph --config shop.yaml --purge-graph --metrics off\n"
     "  headrace graph --config shop.yaml --daemon --interval-secs 30 --metrics-port 9100\n"},
    {0, "connectors", "", "show what each connector can do", ""},
    {0, "man", "", "print the man page", ""},
    {0, "complete", "", "print the words that could end $COMP_LINE, for a shell", ""},
};

const command_topic *command_topic_at(size_t index)
{
    return index < HR_COUNT(topics) ? &topics[index] : NULL;
}

static void add_group(hr_arena *arena, const hr_option_group *group, unsigned commands, option_list *options)
{
    const char *title = hr_format(arena, "%s%s", group->title, group->is_per_table ? " (per table)" : "");
    for (const hr_option_spec *spec = group->options; spec < group->options + group->count; spec++)
        if (spec->public.commands & commands) {
            const char *help =
                hr_format(arena, "%s%s", spec->public.help, spec->public.repeatable ? " (repeatable)" : "");
            *HR_PUSH(arena, options) = (listed_option){spec, help, title};
            title = NULL;
        }
}

option_list options_of(hr_arena *arena, unsigned commands)
{
    option_list options = {0};
    for (size_t i = 0; hr_option_group_at(i); i++)
        add_group(arena, hr_option_group_at(i), commands == HR_RUN_COMMAND ? HR_COPY : commands, &options);
    if (commands == HR_GRAPH_COMMAND)
        add_group(arena, &hr_graph_source_flag_group, commands, &options);
    for (size_t i = 0; own_group_at(i); i++)
        add_group(arena, own_group_at(i), commands, &options);
    return options;
}
