#include "cli/command_line.h"

#include <ctype.h>

#include "connectors/file/file.h"
#include "connectors/file/formats.h"
#include "connectors/sqlite/sqlite.h"
#include "fronts/datax/datax.h"
#include "fronts/graph/graph.h"
#include "io/misplaced_password.h"
#include "io/small_file.h"

enum { TAKES_JOB_FILE = HR_PLAN | HR_RUN_COMMAND | HR_STATE_COMMANDS };

static const hr_option_spec repeating[] = {
    HR_OPTION(command_line, interval, "every", "DURATION", HR_COPY | HR_RUN_COMMAND | HR_GRAPH_COMMAND,
              "run again at this interval, such as 60s or 15m, until SIGTERM", hr_read_any_text),
    HR_OPTION(command_line, metrics, "metrics", "HOST:PORT", HR_COPY | HR_RUN_COMMAND | HR_GRAPH_COMMAND,
              "with --every or --follow, or for a graph, serve Prometheus metrics at /metrics; off for none",
              hr_read_any_text),
};

static const hr_option_spec job_files[] = {
    HR_REPEATABLE(command_line, parameter_words, "param", "NAME=VALUE", TAKES_JOB_FILE,
                  "the value of ${NAME} in a job file, in place of the environment's", hr_read_any_text),
    HR_REPEATABLE(command_line, only, "only", "NAME", TAKES_JOB_FILE, "take only this entry of a job file",
                  hr_read_any_text),
    HR_OPTION(command_line, schema, "schema", NULL, HR_RUN_COMMAND, "print the JSON Schema of job files",
              hr_read_switch),
};

static const hr_option_spec printing[] = {
    HR_OPTION(command_line, json, "json", NULL, ~0U, "print the result as one JSON object on standard output",
              hr_read_switch),
    HR_OPTION(command_line, quiet, "quiet", NULL, ~0U, "print no progress, no summary and no warnings", hr_read_switch),
    HR_OPTION(command_line, verbose, "verbose", NULL, ~0U, "also print each statement that is sent", hr_read_switch),
};

/* The flags that are no options of a job, each group with the place of its struct in the command line. */
static const struct own_group {
    const hr_option_group *group;
    size_t offset;
} own_groups[] = {
    {&(const hr_option_group){"Repeating", repeating, HR_COUNT(repeating)}},
    {&(const hr_option_group){"Job files", job_files, HR_COUNT(job_files)}},
    {&hr_datax_flag_group, offsetof(command_line, datax)},
    {&hr_graph_flag_group, offsetof(command_line, graph)},
    {&(const hr_option_group){"Printing", printing, HR_COUNT(printing)}},
};

const hr_option_group *own_group_at(size_t index)
{
    return index < HR_COUNT(own_groups) ? own_groups[index].group : NULL;
}

typedef struct own_setting {
    const hr_option_spec *spec; /* NULL for a flag that is in none of those groups */
    size_t offset;
    bool is_for_datax;
    const char *value;
} own_setting;

typedef HR_LIST(own_setting) own_settings;

static own_setting find_own(const char *name)
{
    for (const struct own_group *own = own_groups; own < own_groups + HR_COUNT(own_groups); own++) {
        const hr_option_spec *spec = hr_option_group_find(own->group, name);
        if (spec)
            return (own_setting){spec, own->offset, own->group == &hr_datax_flag_group};
    }
    return (own_setting){0};
}

/* These are set at once, since they decide how any mistake is reported. */
static bool take_own_flag(command_line *line, const char *word)
{
    const struct {
        const char *name, *letter;
        bool *flag;
    } flags[] = {{"--help", "-h", &line->help},
                 {"--version", "-V", &line->version},
                 {"--json", NULL, &line->json},
                 {"--quiet", "-q", &line->quiet},
                 {"--verbose", "-v", &line->verbose}};
    for (size_t i = 0; i < HR_COUNT(flags); i++)
        if (hr_text_equal(word, flags[i].name) || hr_text_equal(word, flags[i].letter))
            return *flags[i].flag = true;
    return false;
}

/* SQL may start with a comment, so only a word without spaces is taken for an option. */
static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]) && !strpbrk(word, " \t\n");
}

/* The short flags of datax.py. The value of -p or -j may follow without a space. */
static const char *expand_letter(hr_arena *arena, const char *word)
{
    const char *name = word[1] == 'p' ? "params" : word[1] == 'j' ? "jvm" : word[1] == 'm' ? "mode" : NULL;
    if (!name || (word[2] && word[2] != '-' && word[2] != ' '))
        return word;
    return hr_format(arena, "--%s%s%s", name, word[2] ? "=" : "", word + 2);
}

static void split_words(command_line *line, int count, char **words, own_settings *owns)
{
    for (int i = 1; i < count; i++) {
        const char *word = words[i];
        if (take_own_flag(line, word))
            continue;
        if (word[0] != '-' || !word[1]) {
            *HR_PUSH(&line->arena, &line->addresses) = word;
            continue;
        }
        word = expand_letter(&line->arena, word);
        word += strspn(word, "-");
        size_t length = strcspn(word, "=");
        const char *name = hr_arena_copy(&line->arena, word, length);
        own_setting own = find_own(name);
        const hr_option_spec *spec = own.spec ? own.spec : hr_option_find(name, NULL);
        own.value = word[length] ? word + length + 1 : NULL;
        line->is_datax |= own.is_for_datax;
        if (!own.value && spec && spec->public.argument && i + 1 < count &&
            (own.is_for_datax || !is_option(words[i + 1])))
            own.value = words[++i];
        if (own.spec)
            *HR_PUSH(&line->arena, owns) = own;
        else
            *HR_PUSH(&line->arena, &line->settings) = (hr_setting){spec ? spec->public.name : name, own.value};
    }
}

static bool take_word(command_line *line, const char *word)
{
    if (!line->addresses.count || !hr_text_equal(line->addresses.items[0], word))
        return false;
    line->addresses = (hr_texts){line->addresses.items + 1, line->addresses.count - 1};
    return true;
}

static bool take_name(command_line *line, const char *word, hr_command command, unsigned named)
{
    if (!take_word(line, word))
        return false;
    line->command = command;
    line->named = named;
    return true;
}

static hr_status take_state_command(command_line *line, hr_error *err)
{
    line->named = HR_STATE_COMMANDS;
    if (take_name(line, "show", HR_SHOW_STATE, HR_SHOW_STATE) ||
        take_name(line, "reset", HR_RESET_STATE, HR_RESET_STATE) || line->help)
        return HR_OK;
    return hr_fail(err, HR_ERR_USAGE, "write `state show TARGET` or `state reset TARGET --into NAME`");
}

static hr_status take_command(command_line *line, hr_error *err)
{
    line->help |= take_word(line, "help");
    if (take_word(line, "state"))
        return take_state_command(line, err);
    if (take_name(line, "run", HR_COPY, HR_RUN_COMMAND) || take_name(line, "graph", HR_COPY, HR_GRAPH_COMMAND))
        return HR_OK;
    if (take_name(line, "history", HR_SHOW_HISTORY, HR_SHOW_HISTORY))
        return HR_OK;
    if (take_name(line, "mirror", HR_COPY, HR_COPY)) {
        *HR_PUSH(&line->arena, &line->settings) = (hr_setting){"mirror"};
        return HR_OK;
    }
    hr_texts names = {0};
    for (hr_command command = HR_COPY; command <= HR_DIFF; command *= 2) {
        if (take_name(line, hr_command_name(command), command, command))
            return HR_OK;
        *HR_PUSH(&line->arena, &names) = hr_command_name(command);
    }
    *HR_PUSH(&line->arena, &names) = "mirror";
    *HR_PUSH(&line->arena, &names) = "run";
    *HR_PUSH(&line->arena, &names) = "history";
    *HR_PUSH(&line->arena, &names) = "state";
    *HR_PUSH(&line->arena, &names) = "graph";
    const char *known = hr_join(&line->arena, &names, ", ");
    if (line->help || (line->version && !line->addresses.count))
        return HR_OK;
    if (!line->addresses.count)
        return hr_fail(err, HR_ERR_USAGE, "give a command: %s; --help has examples", known);
    /* An address in the command's place may hold a password. */
    const char *word = line->addresses.items[0];
    return hr_fail(err, HR_ERR_USAGE, "\"%.*s\" is not one of the commands %s%s", (int)strcspn(word, ":="), word, known,
                   hr_suggest(&line->arena, word, &names));
}

/* Rules out a source whose target was forgotten, and an address whose password an error would show. */
static bool may_be_job_file(hr_arena *arena, const char *word)
{
    const hr_file_format *format = hr_file_name_parse(arena, word).format;
    return !strstr(word, "://") && !hr_names_password(word) && hr_file_connector.takes_path(word) &&
           !hr_sqlite_connector.takes_path(word) && (!format || hr_text_equal(format->name, "json"));
}

/* A file that does not parse is left to the reader of job files, which says why. */
static hr_status read_job_file(command_line *line, hr_error *err)
{
    HR_AUTO(hr_buffer) text = {0};
    HR_TRY(hr_read_small_file(line->job_file, &text, err));
    line->job_text = (hr_span){hr_arena_copy(&line->arena, text.data, text.size), text.size};
    HR_AUTO(hr_arena) arena = {0};
    const hr_node *root;
    line->is_datax = hr_datax_job_is(line->job_text);
    if (line->is_datax && line->named & HR_STATE_COMMANDS)
        return hr_fail(err, HR_ERR_USAGE, "%s is a DataX job, which keeps no state", line->job_file);
    if (line->is_datax)
        return HR_OK;
    if (hr_document_read(&arena, line->job_text, NULL, &root, err) != HR_OK || !hr_graph_config_is(root))
        return HR_OK;
    if (line->named != HR_RUN_COMMAND)
        return hr_fail(err, HR_ERR_USAGE, "%s is a graph's config, which run and graph take, but not %s",
                       line->job_file, hr_command_name(line->command));
    line->named = HR_GRAPH_COMMAND;
    return HR_OK;
}

static bool is_datax_job(hr_arena *arena, const char *word)
{
    HR_AUTO(hr_buffer) text = {0};
    hr_error ignored;
    return may_be_job_file(arena, word) && hr_read_small_file(word, &text, &ignored) == HR_OK &&
           hr_datax_job_is(hr_buffer_span(&text));
}

static bool is_yaml(const char *word)
{
    const char *ending = strrchr(word, '.');
    return hr_text_equal(ending, ".yaml") || hr_text_equal(ending, ".yml");
}

/* A state command's one address may also be a file or a folder of data, so the name's ending decides. */
static bool names_job_file(command_line *line, const char *word)
{
    if (!word || !may_be_job_file(&line->arena, word))
        return false;
    if (line->named & HR_STATE_COMMANDS)
        return is_yaml(word) ||
               (hr_text_equal(strrchr(word, '.'), ".json") && !hr_settings_find(&line->settings, "state"));
    return line->named & (HR_RUN_COMMAND | HR_PLAN);
}

static hr_status take_job_file(command_line *line, hr_error *err)
{
    const char *word = line->addresses.count == 1 ? line->addresses.items[0] : NULL;
    if (names_job_file(line, word))
        line->job_file = hr_text_equal(word, "-") ? "/dev/stdin" : word;
    if (word && is_yaml(word) && line->named == HR_COPY)
        return hr_fail(err, HR_ERR_USAGE, "copy takes a source and a target; give a job file to `headrace run`");
    if (word && is_yaml(word) && line->named == HR_SHOW_HISTORY)
        return hr_fail(err, HR_ERR_USAGE, "history takes the address of a target, and not a job file");
    if (line->named == HR_RUN_COMMAND && line->addresses.count > 1)
        line->is_datax |= is_datax_job(&line->arena, line->addresses.items[0]);
    if (line->named == HR_RUN_COMMAND && line->is_datax && !line->job_file)
        return hr_fail(err, HR_ERR_USAGE, "run takes one job file, by its path");
    if (line->addresses.count > 2)
        return hr_fail(err, HR_ERR_USAGE,
                       "there are more than two addresses; name a table with --table, and put quotes around a value "
                       "that has spaces or a *");
    if (line->named == HR_GRAPH_COMMAND && line->addresses.count)
        return hr_fail(err, HR_ERR_USAGE, "graph takes only options; name its file with --config FILE");
    return line->job_file ? read_job_file(line, err) : HR_OK;
}

static const char *who_takes(unsigned commands)
{
    return commands & HR_COPY          ? "copy, run and graph"
           : commands & HR_PLAN        ? "a job file of tables"
           : commands & HR_RUN_COMMAND ? "run"
                                       : "a graph";
}

static hr_status take_own_setting(command_line *line, const own_setting *setting, hr_error *err)
{
    const hr_option_spec *spec = setting->spec;
    unsigned commands = spec->public.commands;
    if (!spec->public.argument && setting->value)
        return hr_fail(err, HR_ERR_USAGE, "%s takes no value", spec->flag);
    if (setting->is_for_datax && !line->is_datax)
        return hr_fail(err, HR_ERR_USAGE, "%s is for a DataX job", spec->flag);
    bool needs_job_file = (commands & (HR_COPY | HR_PLAN)) == HR_PLAN;
    if (!(commands & line->named) || (needs_job_file && !line->job_file))
        return hr_fail(err, HR_ERR_USAGE, "%s is for %s", spec->flag, who_takes(commands));
    return hr_option_read(&line->arena, spec, setting->value, (char *)line + setting->offset, err);
}

static hr_status parse_own_values(command_line *line, hr_error *err)
{
    line->every = line->interval ? hr_parse_amount(line->interval, HR_SECONDS) : 0;
    if (line->interval && line->every <= 0)
        return hr_fail(err, HR_ERR_USAGE, "--every takes a duration above zero, such as 90s, 10m or 2h");
    HR_EACH (word, &line->parameter_words)
        HR_TRY(hr_parameters_add(&line->arena, &line->parameters, *word, err));
    HR_EACH (words, &line->datax.words)
        HR_TRY(hr_datax_add_variables(&line->arena, *words, &line->parameters, err));
    return HR_OK;
}

/* The library would suggest only its own options. */
static hr_status check_spelling(command_line *line, hr_error *err)
{
    hr_texts flags = {0};
    for (size_t group = 0; own_group_at(group); group++)
        for (size_t i = 0; i < own_group_at(group)->count; i++)
            *HR_PUSH(&line->arena, &flags) = own_group_at(group)->options[i].flag;
    HR_EACH (setting, &line->settings)
        if (!hr_option_find(setting->name, NULL))
            return hr_fail_unknown_option(&line->arena, setting->name, flags, err);
    return HR_OK;
}

hr_status command_line_read(command_line *line, int count, char **words, hr_error *err)
{
    own_settings owns = {0};
    split_words(line, count, words, &owns);
    hr_status status = take_command(line, err);
    line->is_datax &= line->named == HR_RUN_COMMAND || (line->named == HR_PLAN && line->addresses.count == 1);
    HR_TRY(status);
    if (line->help || line->version)
        return HR_OK;
    HR_TRY(check_spelling(line, err));
    HR_TRY(take_job_file(line, err));
    HR_EACH (setting, &owns)
        HR_TRY(take_own_setting(line, setting, err));
    HR_TRY(parse_own_values(line, err));
    if (line->named == HR_RUN_COMMAND && !line->job_file && !line->schema)
        return hr_fail(err, HR_ERR_USAGE, "run takes one job file; copy takes a source and a target");
    if (line->named == HR_GRAPH_COMMAND)
        return HR_OK;
    if (hr_text_equal(line->metrics, "off"))
        line->metrics = NULL;
    return HR_OK;
}

void command_line_cleanup(command_line *line)
{
    hr_arena_cleanup(&line->arena);
}
