#include "cli/graph.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/console.h"
#include "cli/graph_metrics.h"
#include "cli/repeat.h"
#include "cli/signals.h"
#include "fronts/graph/scaffold/scaffold.h"
#include "io/small_file.h"

#define PORT_VARIABLE "CLICKHOUSE_TO_FALKORDB_METRICS_PORT"

typedef struct service {
    const command_line *line;
    const hr_node *document;
    hr_graph_config config;
    console console;
    graph_metrics *metrics;
    bool has_purged;
    bool needs_metrics;     /* a run that cannot serve them is not to start */
    bool expects_a_scraper; /* the user has named an address or a port */
} service;

static bool is_within(const char *text, unsigned long lowest, unsigned long highest)
{
    unsigned long number = strtoul(text, NULL, 10);
    return *text && strspn(text, "0123456789") == strlen(text) && number >= lowest && number <= highest;
}

static hr_status choose_interval(command_line *line, hr_error *err)
{
    const hr_graph_flags *flags = &line->graph;
    const char *seconds = flags->interval ? flags->interval : "60";
    if (!is_within(seconds, flags->daemon, UINT32_MAX))
        return hr_fail(err, HR_ERR_USAGE, "--interval-secs takes a whole number of seconds above zero");
    if (flags->interval && line->every > 0)
        return hr_fail(err, HR_ERR_USAGE, "give --interval-secs or --every, and not both");
    if (flags->daemon && line->every <= 0)
        line->every = strtod(seconds, NULL);
    return HR_OK;
}

/* As in the original loader, `graph --daemon` serves metrics by default. `run` does so only when asked.
 * They have no password, so only --metrics opens them to other machines. */
static hr_status choose_metrics(command_line *line, service *self, hr_error *err)
{
    const hr_graph_flags *flags = &line->graph;
    const char *variable = getenv(PORT_VARIABLE);
    const char *port = flags->metrics_port ? flags->metrics_port : variable && *variable ? variable : NULL;
    if (line->metrics && flags->metrics_port)
        return hr_fail(err, HR_ERR_USAGE, "give --metrics or --metrics-port, and not both");
    self->needs_metrics = line->metrics;
    self->expects_a_scraper = line->metrics || port;
    if (line->metrics) {
        line->metrics = hr_text_equal(line->metrics, "off") ? NULL : line->metrics;
        return HR_OK;
    }
    if (port && !is_within(port, 0, UINT16_MAX))
        return hr_fail(err, HR_ERR_USAGE, "%s takes a number up to %d; --metrics takes HOST:PORT, or off",
                       flags->metrics_port ? "--metrics-port" : PORT_VARIABLE, UINT16_MAX);
    if (port || (!line->job_file && line->every > 0))
        line->metrics = hr_format(&line->arena, "127.0.0.1:%s", port ? port : "9991");
    return HR_OK;
}

static hr_status read_flags(command_line *line, service *self, hr_error *err)
{
    hr_graph_flags *flags = &line->graph;
    if (line->job_file && flags->config)
        return hr_fail(err, HR_ERR_USAGE, "run has its file, and takes no --config");
    if (!line->job_file && !flags->config)
        return hr_fail(err, HR_ERR_USAGE, "name the graph's mappings with --config FILE");
    HR_EACH (setting, &line->settings) {
        const hr_option_spec *spec = hr_option_group_find(&hr_graph_source_flag_group, setting->name);
        if (!spec)
            return hr_fail(err, HR_ERR_USAGE, "--%s is not for a graph, whose config holds the options of each mapping",
                           setting->name);
        HR_TRY(hr_option_read(&line->arena, spec, setting->value, flags, err));
    }
    if (flags->introspects || flags->generates)
        line->command = HR_INSPECT;
    else if (flags->tables.count)
        return hr_fail(err, HR_ERR_USAGE, "--table goes with --introspect-schema or --generate-template");
    HR_TRY(choose_interval(line, err));
    return choose_metrics(line, self, err);
}

static hr_status read_config(command_line *line, service *self, hr_error *err)
{
    const char *path = line->job_file ? line->job_file : line->graph.config;
    HR_AUTO(hr_buffer) text = {0};
    if (!line->job_file)
        HR_TRY(hr_read_small_file(path, &text, err));
    if (hr_document_read(&line->arena, line->job_file ? line->job_text : hr_buffer_span(&text), NULL, &self->document,
                         err) != HR_OK ||
        hr_graph_config_read(&line->arena, self->document, &self->config, err) != HR_OK)
        return hr_error_prepend(err, "%s%s ", path, hr_text_starts(err->message, "line ") ? "," : ":");
    HR_EACH (warning, &self->config.warnings)
        console_on_message(&self->console, HR_LEVEL_WARNING, hr_format(&line->arena, "%s, %s", path, *warning));
    return HR_OK;
}

static hr_status run_once(void *user, hr_error *err)
{
    service *self = user;
    const command_line *line = self->line;
    hr_graph_specs specs = {.cancel = until_signal.stop,
                            .on_message = console_on_message,
                            .on_progress = console_on_progress,
                            .user = &self->console};
    if (!self->has_purged) {
        specs.purge_graph = line->graph.purge_graph;
        specs.allow_empty = line->graph.allow_empty;
        specs.purge_mappings = line->graph.purge_mappings;
    }
    console_init(&self->console, line->quiet, line->verbose);
    HR_AUTO(hr_graph_result) result = {0};
    hr_status status = hr_graph_run(&self->config, &specs, &result, err);
    self->has_purged |= result.has_purged;
    console_clear_bar(&self->console);
    bool is_idle = line->every > 0 && !line->verbose && status == HR_OK && !specs.purge_graph;
    HR_EACH (outcome, &result.mappings)
        is_idle &= !outcome->written && !outcome->deleted && !outcome->rejected;
    if (line->json || !(line->quiet || is_idle))
        fputs(line->json ? result.json : result.text, line->json ? stdout : stderr);
    if (status != HR_ERR_CANCELLED)
        graph_metrics_count(self->metrics, &result, status == HR_OK);
    if (status != HR_OK && status != HR_ERR_CANCELLED && line->every > 0 && !self->has_purged &&
        (specs.purge_graph || specs.purge_mappings.count))
        hr_error_append(err, "; the next run tries the purge again");
    return status;
}

/* Two loaders on one machine have the same default port. The second then loads without metrics. */
static hr_status start_metrics(service *self, metrics_server *server, hr_error *err)
{
    const command_line *line = self->line;
    HR_AUTO(hr_arena) arena = {0};
    if (!line->metrics)
        return HR_OK;
    if (metrics_server_start(server, line->metrics, err) == HR_OK)
        console_on_message(&self->console, HR_LEVEL_INFO, hr_format(&arena, "the metrics are at %s", server->url));
    else if (self->needs_metrics)
        return err->status;
    else
        console_on_message(&self->console, HR_LEVEL_WARNING, hr_format(&arena, "%s; there are none", err->message));
    return HR_OK;
}

static void await_last_scrape(const metrics_server *server, double since)
{
    static const double LONGEST_SECONDS = 10, PAUSE_SECONDS = 0.02;
    hr_error ignored;
    while (server->last_scrape < since && hr_now() < since + LONGEST_SECONDS)
        if (hr_context_sleep(&until_signal, PAUSE_SECONDS, &ignored) != HR_OK)
            break;
}

static hr_status load(service *self, hr_error *err)
{
    const command_line *line = self->line;
    HR_AUTO(graph_metrics) metrics = {PTHREAD_MUTEX_INITIALIZER};
    HR_AUTO(metrics_server) server = {graph_metrics_write, self->metrics = &metrics, .answers_all = true};
    if (start_metrics(self, &server, err) != HR_OK)
        return console_report_failure(line->json, err);
    if (line->every > 0)
        return repeat_every(line->every, run_once, self, err);
    hr_status status = run_once(self, err);
    double ended = hr_now();
    if (status == HR_OK && !line->json && !line->quiet)
        puts("Load completed successfully.");
    fflush(stdout);
    if (server.daemon && self->expects_a_scraper)
        await_last_scrape(&server, ended);
    return status;
}

static hr_status save_template(const char *path, hr_span template, hr_error *err)
{
    HR_TRY(hr_write_small_file(path, template, &until_signal, err));
    printf("Template written to %s\n", path);
    return HR_OK;
}

static hr_status scaffold(service *self, hr_error *err)
{
    const command_line *line = self->line;
    const hr_graph_flags *flags = &line->graph;
    if (line->every > 0 || flags->purge_graph || flags->purge_mappings.count || line->json)
        return hr_fail(err, HR_ERR_USAGE,
                       "--introspect-schema and --generate-template load nothing and print YAML, so they do not go "
                       "with --daemon, --every, --purge-graph, --purge-mapping or --json");
    if (flags->output && !flags->generates)
        return hr_fail(err, HR_ERR_USAGE, "--output is where --generate-template writes; the schema is printed");
    HR_AUTO(hr_buffer) schema = {0}, template = {0};
    hr_scaffold spec = {&self->config, self->document, flags->tables, flags->introspects ? &schema : NULL,
                        flags->generates ? &template : NULL};
    hr_messenger messenger = {console_on_message, &self->console, PTHREAD_MUTEX_INITIALIZER};
    hr_status status = hr_scaffold_run(&spec, &(hr_context){.stop = until_signal.stop, .messenger = &messenger}, err);
    hr_messenger_clear(&messenger);
    HR_TRY(status);
    fputs(hr_buffer_text(&schema), stdout);
    if (flags->output && !hr_text_equal(flags->output, "-"))
        return save_template(flags->output, hr_buffer_span(&template), err);
    printf("%s%s", schema.size && template.size ? "\n" : "", hr_buffer_text(&template));
    return HR_OK;
}

hr_status graph_execute(command_line *line, hr_error *err)
{
    service self = {line};
    if (read_flags(line, &self, err) != HR_OK)
        return console_report_failure(line->json, err);
    console_init(&self.console, line->quiet, line->verbose);
    hr_status status = read_config(line, &self, err);
    signals_catch();
    bool loads = status == HR_OK && line->command == HR_COPY;
    if (status == HR_OK)
        status = (loads ? load : scaffold)(&self, err);
    if (status != HR_OK && !loads)
        console_report_failure(line->json, err);
    return status == HR_OK || status == HR_ERR_CANCELLED ? status : HR_ERR_SERVER;
}
