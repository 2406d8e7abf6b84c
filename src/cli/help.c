#include "cli/help.h"

#include <stdio.h>
#include <string.h>

#include "cli/command_line.h"

enum { HELP_COLUMN = 31, PAGE_WIDTH = 100 };

static const char addresses[] =
    "Addresses:\n"
    "  postgres://user:password@host:5432/database     any libpq URL; also postgresql:// and greenplum://\n"
    "  clickhouse://user:password@host:8123/database   over HTTP; clickhouses:// for HTTPS\n"
    "  shop.db, or sqlite:PATH                         SQLite\n"
    "  orders.csv, 'logs/*.jsonl.gz', orders.pgpack    files; - is standard input or output\n"
    "  generate:, shards:; print:, discard:            made-up rows, several queries as one; lines of text, nothing\n"
    "  falkor://user:password@host:6379                FalkorDB, in a graph's config; falkors:// for TLS\n"
    "  HEADRACE_SOURCE_PASSWORD and HEADRACE_TARGET_PASSWORD keep passwords off the command line.\n";

static const char exit_statuses[] =
    "Exit status:\n"
    "  0 done, 1 a server or the system failed, 2 wrong usage, 3 data refused,\n"
    "  4 a check failed or diff found a difference, 128 + the signal when interrupted.\n"
    "  A graph that fails exits with 1, whatever the cause; --json tells them apart.\n"
    "  So does a DataX job, and with 143 when it is interrupted.\n";

static const struct {
    const char *usage, *purpose, *examples;
} commands[] = {
    [HR_COPY] = {"copy SOURCE TARGET [options]", "move one table, or several, and publish them all at once",
                 "  headrace copy postgres://me@db/shop clickhouse://ch/analytics --table orders --mode replace\n"
                 "  headrace copy postgres://me@db/shop clickhouse://ch/analytics --into totals --mode append \\\n"
                 "      --query 'select day, sum(amount) as amount from orders group by day'\n"
                 "  headrace copy postgres://me@db/shop postgres://me@copy/shop --table 'sales.*' --into 'sales.*'\n"
                 "  headrace copy orders.csv shop.db\n"},
    [HR_PLAN] = {"plan SOURCE TARGET [options]", "say what copy or a job file would do, and what may not fit",
                 "  headrace plan postgres://me@db/shop clickhouse://ch/analytics --table orders --mode replace\n"
                 "  headrace plan job.yaml\n"},
    [HR_INSPECT] = {"inspect SOURCE [--table NAME]", "list the tables, or show one's columns, key and size",
                    "  headrace inspect postgres://me@db/shop --table orders\n"},
    [HR_DIFF] = {"diff SOURCE TARGET [options]", "compare the content of two tables, across databases",
                 "  headrace diff postgres://me@db/shop clickhouse://ch/analytics --table orders --key id\n"},
    [HR_SHOW_STATE] = {"state show TARGET [options]", "say how far the increments of its tables have got",
                       "  headrace state show clickhouse://ch/analytics\n"},
    [HR_RESET_STATE] = {"state reset TARGET --into NAME", "forget that, so that the next run reads all rows",
                        "  headrace state reset clickhouse://ch/analytics --into orders\n"},
    [RUN_COMMAND] = {"run JOB_FILE [options]", "copy the tables of a YAML or JSON file; options override it",
                     "  headrace run job.yaml --param DAY=2024-05-01\n"
                     "  headrace run datax-job.json -p '-Dday=2024-05-01'\n"
                     "  headrace run job.yaml --every 60s --metrics 127.0.0.1:9464\n"},
    [GRAPH_COMMAND] = {"graph --config FILE [options]", "load tables into a graph of FalkorDB, and keep it in sync",
                       "  headrace graph --config source.yaml --generate-template --output shop.yaml\n"
                       "  headrace graph --config shop.yaml --purge-graph --metrics off\n"
                       "  headrace graph --config shop.yaml --daemon --interval-secs 30 --metrics 127.0.0.1:9991\n"},
};

static void print_option(const char *name, const char *argument, const char *help, const char *remark)
{
    int column = printf("  --%s %s", name, argument ? argument : "");
    char text[512];
    snprintf(text, sizeof text, "%s%s", help, remark);
    for (const char *word = text; *word;) {
        int length = (int)strcspn(word, " ");
        if (column + 1 + length > PAGE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", length, word);
        word += length + (word[length] == ' ');
    }
    putchar('\n');
}

static void print_table(const hr_option *(*option_at)(size_t), unsigned for_commands)
{
    const hr_option *option;
    for (size_t i = 0; (option = option_at(i)); i++)
        if (option->commands & for_commands)
            print_option(option->name, option->argument, option->help, option->repeatable ? " (repeatable)" : "");
}

static void print_options(unsigned for_commands)
{
    puts("Options:");
    print_table(hr_option_at, for_commands == RUN_COMMAND ? HR_COPY : for_commands);
    print_table(own_option_at, for_commands);
    if (for_commands == GRAPH_COMMAND)
        print_option("table", "NAME", "the tables of a schema or a template; * matches any characters",
                     " (repeatable)");
    print_option("json", NULL, "print the result as one JSON object on standard output", "");
    print_option("quiet", NULL, "print no progress, no summary and no warnings", "");
    print_option("verbose", NULL, "also print each statement that is sent", "");
}

static void print_examples(unsigned for_commands)
{
    puts("\nExamples:");
    for (size_t command = HR_COPY; command < HR_COUNT(commands); command *= 2)
        if (command & for_commands)
            fputs(commands[command].examples, stdout);
    printf("\n%s", exit_statuses);
}

void print_overview(void)
{
    puts("headrace moves tables between databases, checks them, and publishes them all at once.\n\nUsage:");
    for (size_t command = HR_COPY; command < HR_COUNT(commands); command *= 2)
        printf("  headrace %-31s %s\n", commands[command].usage, commands[command].purpose);
    printf("  headrace %-31s %s\n  headrace --version\n\n%s\n", "COMMAND --help", "show the options of one command",
           addresses);
    print_options(~0U);
    print_examples(~0U);
}

void print_command_help(unsigned chosen)
{
    for (size_t command = HR_COPY; command < HR_COUNT(commands); command *= 2)
        if (command & chosen)
            printf("Usage: headrace %s\n  %s\n\n", commands[command].usage, commands[command].purpose);
    puts(addresses);
    print_options(chosen);
    print_examples(chosen);
}
