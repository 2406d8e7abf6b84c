#include <ctype.h>
#include <signal.h>
#include <stdio.h>

#include "cli/console.h"
#include "cli/help.h"
#include "jobs/options.h"
#include "jobs/report.h"

typedef struct setting {
    const char *name, *value;
} setting;

typedef struct command_line {
    hr_arena arena;
    hr_command command;
    hr_texts addresses;
    HR_LIST(setting) settings;
    bool help, version, json, quiet, verbose;
} command_line;

static hr_job *_Atomic running_job;
static volatile sig_atomic_t caught_signal;

static void on_signal(int number)
{
    caught_signal = number;
    if (running_job)
        hr_job_cancel(running_job); /* NOLINT(bugprone-signal-handler): it only sets an atomic flag */
}

/* A second Ctrl-C ends the process at once, for a user who will not wait for the clean-up. A signal that our parent
 * had us ignore, as nohup does, stays ignored. */
static void catch_signals(void)
{
    struct sigaction stop = {.sa_handler = on_signal}, hangup;
    sigaction(SIGTERM, &stop, NULL);
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &stop, NULL);
    stop.sa_flags = (int)SA_RESETHAND;
    sigaction(SIGINT, &stop, NULL);
    signal(SIGPIPE, SIG_IGN);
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

static bool takes_value(const char *name)
{
    const hr_option *option;
    for (size_t i = 0; (option = hr_option_at(i)); i++)
        if (hr_text_equal(name, option->name))
            return option->argument != NULL;
    return false;
}

/* SQL may start with a comment, so only a word without spaces is taken for an option. */
static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]) && !strpbrk(word, " \t\n");
}

static void split_words(command_line *line, int count, char **words)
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
        char *name = hr_arena_copy(&line->arena, word, length);
        for (char *underscore = strchr(name, '_'); underscore; underscore = strchr(name, '_'))
            *underscore = '-';
        const char *value = word[length] ? word + length + 1 : NULL;
        if (!value && takes_value(name) && i + 1 < count && !is_option(words[i + 1]))
            value = words[++i];
        *HR_PUSH(&line->arena, &line->settings) = (setting){name, value};
    }
}

static bool take_word(command_line *line, const char *word)
{
    if (!line->addresses.count || !hr_text_equal(line->addresses.items[0], word))
        return false;
    line->addresses = (hr_texts){line->addresses.items + 1, line->addresses.count - 1};
    return true;
}

static hr_status take_state_command(command_line *line, hr_error *err)
{
    line->command = take_word(line, "show")    ? HR_SHOW_STATE
                    : take_word(line, "reset") ? HR_RESET_STATE
                                               : HR_SHOW_STATE | HR_RESET_STATE;
    if (hr_command_name(line->command) || line->help)
        return HR_OK;
    return hr_fail(err, HR_ERR_USAGE, "write `state show TARGET` or `state reset TARGET --into NAME`");
}

static hr_status take_command(command_line *line, hr_error *err)
{
    line->help |= take_word(line, "help");
    if (take_word(line, "state"))
        return take_state_command(line, err);
    hr_texts names = {0};
    for (hr_command command = HR_COPY; command <= HR_DIFF; command *= 2) {
        if (take_word(line, hr_command_name(command))) {
            line->command = command;
            return HR_OK;
        }
        *HR_PUSH(&line->arena, &names) = hr_command_name(command);
    }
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

static hr_status configure(const command_line *line, hr_job *job, hr_error *err)
{
    HR_EACH (option, &line->settings)
        HR_TRY(hr_job_set(job, option->name, option->value, err));
    if (line->json && line->command == HR_COPY && line->addresses.count == 2 &&
        hr_text_equal(line->addresses.items[1], "-"))
        return hr_fail(err, HR_ERR_USAGE, "--json and the rows cannot both go to standard output");
    if (line->addresses.count > 2)
        return hr_fail(err, HR_ERR_USAGE,
                       "there are more than two addresses; put quotes around a value that has spaces or a *");
    return HR_OK;
}

static hr_status run_job(const command_line *line, hr_job *job, hr_error *err)
{
    console screen;
    console_init(&screen, line->quiet, line->verbose);
    hr_job_on_message(job, console_on_message, &screen);
    hr_job_on_progress(job, console_on_progress, &screen);
    running_job = job;
    catch_signals();
    hr_status status = hr_job_run(job, line->command, err);
    running_job = NULL;
    console_clear_bar(&screen);

    /* A copy's summary is a message. What the other commands print is their result. */
    if (line->json)
        fputs(hr_job_report(job, HR_REPORT_JSON), stdout);
    else if (line->command != HR_COPY || !line->quiet)
        fputs(hr_job_report(job, HR_REPORT_TEXT), line->command == HR_COPY ? stderr : stdout);
    return status;
}

static hr_status report_usage_error(const command_line *line, const hr_error *err)
{
    HR_AUTO(hr_buffer) json = {0};
    hr_report_json(&json, err, &(hr_totals){0}, (hr_span){0});
    if (line->json)
        fputs(hr_buffer_text(&json), stdout);
    return err->status;
}

static hr_status obey(command_line *line, hr_error *err)
{
    if (take_command(line, err) != HR_OK)
        return report_usage_error(line, err);
    if (line->version)
        printf("headrace %s\n", hr_version());
    else if (line->help && line->command)
        print_command_help(line->command);
    else if (line->help)
        print_overview();
    if (line->version || line->help)
        return HR_OK;

    const hr_texts *addresses = &line->addresses;
    hr_job *job = hr_job_new(addresses->count > 0 ? addresses->items[0] : NULL,
                             addresses->count > 1 ? addresses->items[1] : NULL);
    hr_status status = configure(line, job, err) == HR_OK ? run_job(line, job, err) : report_usage_error(line, err);
    hr_job_free(job);
    return status;
}

int main(int count, char **words)
{
    command_line line = {0};
    hr_error err = {0};
    split_words(&line, count, words);
    hr_status status = obey(&line, &err);
    bool published = status == HR_OK && line.command == HR_COPY;
    hr_arena_cleanup(&line.arena);
    /* After a publish, a failing status would invite a second load. */
    if (fflush(stdout) != 0 && status == HR_OK && !published)
        status = hr_fail(&err, HR_ERR_SERVER, "cannot write to standard output");
    if (status != HR_OK)
        fprintf(stderr, "headrace: %s\n", err.message);
    return status == HR_ERR_CANCELLED ? 128 + caught_signal : (int)status;
}
