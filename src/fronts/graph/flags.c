#include "fronts/graph/flags.h"

#include "jobs/options.h"

static const hr_option_spec flags[] = {
    HR_OPTION(hr_graph_flags, config, "config", "FILE", HR_GRAPH_COMMAND, "a graph's mappings, as YAML or JSON",
              hr_read_any_text),
    HR_OPTION(hr_graph_flags, purge_graph, "purge-graph", NULL, HR_GRAPH_COMMAND,
              "load the graph anew, and drop all else that it held; from an empty source only with --allow-empty",
              hr_read_switch),
    HR_REPEATABLE(hr_graph_flags, purge_mappings, "purge-mapping", "NAME", HR_GRAPH_COMMAND,
                  "remove this mapping's nodes or edges, and load them anew", hr_read_any_text),
    HR_OPTION(hr_graph_flags, daemon, "daemon", NULL, HR_GRAPH_COMMAND,
              "sync the graph again and again, until SIGTERM; it purges only once", hr_read_switch),
    HR_OPTION(hr_graph_flags, interval, "interval-secs", "N", HR_GRAPH_COMMAND,
              "the seconds between the runs of --daemon; by default 60", hr_read_any_text),
    HR_OPTION(hr_graph_flags, metrics_port, "metrics-port", "N", HR_GRAPH_COMMAND,
              "the port of a graph's metrics, on 127.0.0.1; by default $CLICKHOUSE_TO_FALKORDB_METRICS_PORT, or "
              "for --daemon 9991",
              hr_read_any_text),
    HR_OPTION(hr_graph_flags, introspects, "introspect-schema", NULL, HR_GRAPH_COMMAND,
              "print the tables of a graph's source, and load nothing", hr_read_switch),
    HR_OPTION(hr_graph_flags, generates, "generate-template", NULL, HR_GRAPH_COMMAND,
              "print a config that maps those tables, and load nothing", hr_read_switch),
    HR_OPTION(hr_graph_flags, output, "output", "FILE", HR_GRAPH_COMMAND, "write that config to this file",
              hr_read_any_text),
};

static const hr_option_spec source_flags[] = {
    HR_REPEATABLE(hr_graph_flags, tables, "table", "NAME", HR_GRAPH_COMMAND,
                  "the tables of a schema or a template; * matches any characters", hr_read_any_text),
    HR_OPTION(hr_graph_flags, allow_empty, "allow-empty", NULL, HR_GRAPH_COMMAND,
              "let a purge load from an empty source", hr_read_switch),
};

const hr_option_group hr_graph_flag_group = {HR_OPTION_GROUP("Graphs", hr_graph_flags, flags)};
const hr_option_group hr_graph_source_flag_group = {HR_OPTION_GROUP("A graph's source", hr_graph_flags, source_flags)};
