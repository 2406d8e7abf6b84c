#include "cli/command_line.h"

#include <ctype.h>

#include "connectors/file/file.h"
#include "connectors/sqlite/sqlite.h"
#include "jobs/option_values.h"
#include "jobs/options.h"

enum { EVERY, METRICS, PARAM, ONLY, SCHEMA };

static const hr_option own_options[] = {
    [EVERY] = {"every", "DURATION", "run again at this interval, such as 60s or 15m, until SIGTERM",
               HR_COPY | RUN_COMMAND},
    [METRICS] = {"metrics", "HOST:PORT", "with --every, serve Prometheus metrics at /metrics", HR_COPY | RUN_COMMAND},
    [PARAM] = {"param", "NAME=VALUE", "the value of ${NAME} in a job file, in place of the environment's",
               HR_PLAN | RUN_COMMAND, true},
    [ONLY] = {"only", "NAME", "take only this entry of a job file", HR_PLAN | RUN_COMMAND, true},
    [SCHEMA] = {"schema", NULL, "print the JSON Schema of job files", RUN_COMMAND},
};

const hr_option *own_option_at(size_t index)
{
    return index < HR_COUNT(own_options) ? &own_options[index] : NULL;
}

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

static const hr_option *find_option(const hr_option *(*option_at)(size_t), const char *name)
{
    const hr_option *option;
    for (size_t i = 0; (option = option_at(i)); i++)
        if (hr_same_word(name, option->name))
            break;
    return option;
}

/* SQL may start with a comment, so only a word without spaces is taken for an option. */
static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]) && !strpbrk(word, " \t\n");
}

static void split_words(command_line *line, int count, char **words, hr_settings *own_settings)
{
    for (int i = 1; i < count; i++) {
        const char *word = words[i];
        if (take_own_flag(line, word))
            continue;
        if (word[0] != '-' || !word[1]) {
            *HR_PUSH(&line->arena, &line->addresses) = word;
            continue;
        }
        word += strspn(word, "-");
        size_t length = strcspn(word, "=");
        const char *name = hr_arena_copy(&line->arena, word, length);
        const hr_option *own = find_option(own_option_at, name), *option = own ? own : find_option(hr_option_at, name);
        const char *value = word[length] ? word + length + 1 : NULL;
        if (!value && option && option->argument && i + 1 < count && !is_option(words[i + 1]))
            value = words[++i];
        *HR_PUSH(&line->arena, own ? own_settings : &line->settings) =
            (hr_setting){option ? option->name : name, value};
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
    line->named = HR_SHOW_STATE | HR_RESET_STATE;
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
    if (take_name(line, "run", HR_COPY, RUN_COMMAND))
        return HR_OK;
    hr_texts names = {0};
    for (hr_command command = HR_COPY; command <= HR_DIFF; command *= 2) {
        if (take_name(line, hr_command_name(command), command, command))
            return HR_OK;
        *HR_PUSH(&line->arena, &names) = hr_command_name(command);
    }
    *HR_PUSH(&line->arena, &names) = "run";
    *HR_PUSH(&line->arena, &names) = "state";
    const char *known = hr_join(&line->arena, &names, ", ");
    if (!line->addresses.count)
        return line->help || line->version
                   ? HR_OK
                   : hr_fail(err, HR_ERR_USAGE, "give a command: %s; --help has examples", known);
    /* An address in the command's place may hold a password. */
    const char *word = line->addresses.items[0];
    return hr_fail(err, HR_ERR_USAGE, "\"%.*s\" is not one of the commands %s%s", (int)strcspn(word, ":"), word, known,
                   hr_suggest(&line->arena, word, &names));
}

/* Not a source that lacks its target, nor an address whose password an error would show. */
static bool may_be_job_file(hr_arena *arena, const char *word)
{
    hr_file_format format = hr_file_name_parse(arena, word).format;
    return !strstr(word, "://") && hr_file_connector.takes_path(word) && !hr_sqlite_connector.takes_path(word) &&
           (format == HR_NO_FORMAT || format == HR_FORMAT_JSON);
}

static hr_status take_job_file(command_line *line, hr_error *err)
{
    const char *word = line->addresses.count == 1 ? line->addresses.items[0] : NULL;
    if (word && line->named & (RUN_COMMAND | HR_PLAN) && may_be_job_file(&line->arena, word))
        line->job_file = hr_text_equal(word, "-") ? "/dev/stdin" : word;
    if (line->addresses.count > 2)
        return hr_fail(err, HR_ERR_USAGE,
                       "there are more than two addresses; put quotes around a value that has spaces or a *");
    return HR_OK;
}

static hr_status take_interval(command_line *line, const char *value, hr_error *err)
{
    hr_amount interval;
    if (strstr(value, "://") || hr_read_duration(&line->arena, NULL, value, &interval, err) != HR_OK ||
        hr_amount_or(interval, 0) <= 0)
        return hr_fail(err, HR_ERR_USAGE, "--every takes a duration above zero, such as 90s, 10m or 2h");
    line->every = hr_amount_or(interval, 0);
    return HR_OK;
}

static hr_status take_own_setting(command_line *line, const hr_setting *setting, hr_error *err)
{
    const hr_option *option = find_option(own_option_at, setting->name);
    if (!(option->commands & line->named) || (option->commands & HR_PLAN && !line->job_file))
        return hr_fail(err, HR_ERR_USAGE, "--%s is for %s", option->name,
                       option->commands & HR_COPY   ? "copy and run"
                       : option->commands & HR_PLAN ? "a job file"
                                                    : "run");
    if (option == &own_options[SCHEMA]) {
        line->schema = true;
        return HR_OK;
    }
    if (!setting->value)
        return hr_fail(err, HR_ERR_USAGE, "--%s needs a value: --%s %s", option->name, option->name, option->argument);
    switch (option - own_options) {
    case EVERY:
        return take_interval(line, setting->value, err);
    case PARAM:
        return hr_parameters_add(&line->arena, &line->parameters, setting->value, err);
    case METRICS:
        line->metrics = setting->value;
        return HR_OK;
    default:
        *HR_PUSH(&line->arena, &line->only) = setting->value;
        return HR_OK;
    }
}

/* The library would name the nearest of its own options only. */
static hr_status check_spelling(command_line *line, hr_error *err)
{
    hr_texts flags = {0};
    const hr_option *option;
    for (size_t i = 0; (option = hr_option_at(i)); i++)
        hr_texts_add(&line->arena, &flags, "--%s", option->name);
    for (size_t i = 0; (option = own_option_at(i)); i++)
        hr_texts_add(&line->arena, &flags, "--%s", option->name);
    HR_EACH (setting, &line->settings)
        if (!find_option(hr_option_at, setting->name))
            return hr_fail_unknown_option(&line->arena, setting->name, &flags, err);
    return HR_OK;
}

hr_status command_line_read(command_line *line, int count, char **words, hr_error *err)
{
    hr_settings own_settings = {0};
    split_words(line, count, words, &own_settings);
    HR_TRY(take_command(line, err));
    if (line->help || line->version)
        return HR_OK;
    HR_TRY(check_spelling(line, err));
    HR_TRY(take_job_file(line, err));
    HR_EACH (setting, &own_settings)
        HR_TRY(take_own_setting(line, setting, err));
    if (line->named == RUN_COMMAND && !line->job_file && !line->schema)
        return hr_fail(err, HR_ERR_USAGE, "run takes one job file; copy takes a source and a target");
    if (line->metrics && line->every <= 0)
        return hr_fail(err, HR_ERR_USAGE, "--metrics needs --every, since one run would end before it is scraped");
    return HR_OK;
}

void command_line_cleanup(command_line *line)
{
    hr_arena_cleanup(&line->arena);
}
