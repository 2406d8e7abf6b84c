#include "connectors/airbyte/program.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <xxhash.h>

#include "connectors/airbyte/options.h"
#include "core/base/bounds.h"
#include "core/base/random.h"
#include "core/base/secret.h"

#define MOUNT_POINT "/headrace"

/* Splits a command as a shell would, with quotes and backslashes, but expands nothing. False if a quote stays open. */
static bool split_words(hr_arena *arena, const char *text, hr_texts *words)
{
    for (const char *at = text; *(at += strspn(at, " \t\n"));) {
        HR_AUTO(hr_buffer) word = {0};
        char quote = 0;
        for (; *at && (quote || !strchr(" \t\n", *at)); at++)
            if (*at == '\\' && at[1] && quote != '\'' && (!quote || strchr("\"\\", at[1])))
                hr_buffer_put(&word, (uint8_t)*++at);
            else if (quote ? *at == quote : *at == '"' || *at == '\'')
                quote = quote ? (char)0 : *at;
            else
                hr_buffer_put(&word, (uint8_t)*at);
        if (quote)
            return false;
        *HR_PUSH(arena, words) = hr_text_from(arena, &word);
    }
    return true;
}

static const char *bare_name(hr_arena *arena, const char *word)
{
    word = strrchr(word, '/') ? strrchr(word, '/') + 1 : word;
    return hr_arena_copy(arena, word, strcspn(word, ":@"));
}

/* Airbyte calls its programs source-NAME, and a launcher may stand before one. Any other command is told apart by all
 * its words, which may hold secrets. */
static void choose_name(hr_airbyte_program *program)
{
    hr_arena *arena = program->endpoint->arena;
    const hr_texts *words = &program->words;
    program->identity = program->name = bare_name(arena, words->items[words->count - 1]);
    if (program->is_image || hr_text_starts(program->name, "source-"))
        return;
    const char *command = hr_join(arena, words, "\n");
    program->name = bare_name(arena, words->items[0]);
    program->identity = hr_format(arena, "%s #%08" PRIx32, program->name, (uint32_t)XXH32(command, strlen(command), 0));
}

/* What follows -e or --env in this word or the next, or NULL. */
static const char *env_option(const hr_texts *words, size_t *at)
{
    const char *word = words->items[*at];
    if ((hr_text_equal(word, "-e") || hr_text_equal(word, "--env")) && *at + 2 < words->count)
        return words->items[++*at];
    if (hr_text_starts(word, "--env="))
        return word + strlen("--env=");
    return hr_text_starts(word, "-e") ? word + strlen("-e") + (word[strlen("-e")] == '=') : NULL;
}

/* Every user can read a process's arguments, so NAME=VALUE leaves those of docker and of env. */
static void take_variables(hr_airbyte_program *program)
{
    hr_arena *arena = program->endpoint->arena;
    const hr_texts given = program->words;
    bool follows_env = !program->is_image && hr_text_equal(bare_name(arena, given.items[0]), "env");
    program->words = (hr_texts){0};
    for (size_t at = 0; at < given.count; at++) {
        size_t first = at;
        const char *variable = program->is_image ? env_option(&given, &at) : follows_env ? given.items[at] : NULL;
        bool has_value = variable && *variable != '-' && strchr(variable, '=');
        follows_env &= !at || has_value;
        if (has_value)
            *HR_PUSH(arena, &program->variables) = variable;
        else
            hr_texts_extend(arena, &program->words, &(hr_texts){given.items + first, at + 1 - first});
    }
}

static hr_status check_words(const hr_airbyte_program *program, hr_error *err)
{
    HR_EACH (variable, &program->variables)
        if (program->is_image && strpbrk(*variable, "\r\n"))
            return hr_fail(err, HR_ERR_USAGE,
                           "a variable for the container has a line break; export it, and give docker only its name");
    HR_EACH (word, &program->words) {
        bool names_secret = **word == '-' && hr_is_secret_name(hr_span_of(*word)) && !strchr(*word, '=');
        if (names_secret || hr_secret_find(*word).data)
            return hr_fail(
                err, HR_ERR_USAGE,
                "the source's arguments hold a password, which every user would see in the process list; put "
                "it into the file of --source-config, or into a variable");
    }
    return HR_OK;
}

hr_status hr_airbyte_program_open(hr_airbyte_program *program, const hr_endpoint *endpoint, hr_error *err)
{
    program->endpoint = endpoint;
    program->is_image = hr_text_starts(endpoint->url, HR_AIRBYTE_IMAGE);
    if (!split_words(endpoint->arena, strchr(endpoint->url, ':') + 1, &program->words))
        return hr_fail(err, HR_ERR_USAGE, "a quote in the source's address is not closed");
    const char *word =
        program->words.count ? program->words.items[program->is_image ? program->words.count - 1 : 0] : "";
    if (!*word || *word == '-')
        return hr_fail(err, HR_ERR_USAGE,
                       "write the source as " HR_AIRBYTE_COMMAND "COMMAND, or as " HR_AIRBYTE_IMAGE
                       "IMAGE with any options for the container before the image");
    /* The value may be a secret, which "cannot run" would show. */
    if (word[strcspn(word, "=/")] == '=')
        return hr_fail(err, HR_ERR_USAGE, "no shell runs the source, so set a variable with %s",
                       program->is_image ? "--env NAME before the image" : HR_AIRBYTE_COMMAND "env NAME=VALUE COMMAND");
    choose_name(program);
    take_variables(program);
    HR_TRY(check_words(program, err));
    const hr_airbyte_options *options = hr_airbyte_options_of(endpoint);
    return hr_airbyte_config_open(&program->config, options->config, options->config_is_read_only, endpoint->context,
                                  err);
}

void hr_airbyte_program_cleanup(hr_airbyte_program *program)
{
    hr_airbyte_stop(program);
    hr_airbyte_config_cleanup(&program->config);
}

static hr_status pass_file(hr_airbyte_program *program, const char *flag, const char *content, hr_texts *words,
                           hr_error *err)
{
    hr_arena *arena = program->endpoint->arena;
    if (!content)
        return HR_OK;
    hr_texts_add(arena, words, "--%s", flag);
    hr_texts_add(arena, words, "%s/%s.json", program->is_image ? MOUNT_POINT : program->child.folder, flag);
    return hr_child_add_file(&program->child, hr_format(arena, "%s.json", flag), hr_span_of(content), err);
}

static hr_status launch(hr_airbyte_program *program, const hr_texts *words, hr_error *err)
{
    const hr_texts *variables = program->is_image ? &(hr_texts){0} : &program->variables;
    int failure = hr_child_start(&program->child, words, variables);
    if (failure == ENOENT && program->is_image) {
        words->items[0] = "podman";
        failure = hr_child_start(&program->child, words, variables);
    }
    if (failure == ENOENT && program->is_image)
        return hr_fail(err, HR_ERR_USAGE, "an image needs docker or podman, and neither is on the PATH");
    return failure ? hr_fail(err, failure == ENOENT || failure == EACCES ? HR_ERR_USAGE : HR_ERR_SERVER,
                             "cannot run %s: %s", words->items[0], hr_system_error(failure))
                   : HR_OK;
}

/* The file is the last of docker's options, so that it overrides other files as --env does. */
static hr_status pass_variables(hr_airbyte_program *program, hr_texts *words, hr_error *err)
{
    hr_arena *arena = program->endpoint->arena;
    const char *image = words->items[--words->count];
    hr_texts_add(arena, words, "--env-file");
    hr_texts_add(arena, words, "%s/variables", program->child.folder);
    *HR_PUSH(arena, words) = image;
    return hr_child_add_file(&program->child, "variables", hr_span_of(hr_join(arena, &program->variables, "\n")), err);
}

hr_status hr_airbyte_start(hr_airbyte_program *program, const char *command, const char *catalog, const char *state,
                           hr_error *err)
{
    hr_arena *arena = program->endpoint->arena;
    const char *container = program->is_image ? hr_format(arena, "headrace-%s", hr_random_nonce(arena)) : NULL;
    HR_TRY(hr_child_prepare(&program->child, arena, container, err));
    hr_texts words = {0};
    if (container) {
        /* With z, SELinux lets the container read the folder. */
        const char *run[] = {
            "docker",          "run",      "--rm",
            "--name",          container,  "--env",
            HR_CHILD_VARIABLE, "--volume", hr_format(arena, "%s:" MOUNT_POINT ":z", program->child.folder)};
        hr_texts_extend(arena, &words, &(hr_texts){run, HR_COUNT(run)});
    }
    hr_texts_extend(arena, &words, &program->words);
    if (container && program->variables.count)
        HR_TRY(pass_variables(program, &words, err));
    *HR_PUSH(arena, &words) = command;
    HR_TRY(pass_file(program, "config", hr_text_equal(command, "spec") ? NULL : hr_buffer_text(&program->config.text),
                     &words, err));
    HR_TRY(pass_file(program, "catalog", catalog, &words, err));
    HR_TRY(pass_file(program, "state", state, &words, err));
    hr_log(program->endpoint->context, HR_LEVEL_DEBUG, "%s %s", program->name, command);
    program->reported.status = HR_OK;
    program->last_error[0] = '\0';
    program->has_given_up = false;
    program->heard_at = hr_now();
    return launch(program, &words, err);
}

const char *hr_airbyte_quote(hr_arena *arena, const hr_airbyte_program *program, hr_json_value string)
{
    const char *text = hr_json_string(arena, string);
    return text ? hr_airbyte_redact(arena, &program->config, hr_span_of(text)) : "";
}

static void log_text(hr_airbyte_program *program, const char *words, bool may_explain)
{
    if (!*words)
        return;
    hr_log(program->endpoint->context, HR_LEVEL_DEBUG, "%s: %s", program->name, words);
    /* docker gives its reason, and then tells where its help is. */
    if (may_explain && !(program->is_image && strstr(words, "'docker run --help'")))
        snprintf(program->last_error, sizeof program->last_error, "%s", words);
}

static void log_line(hr_airbyte_program *program, hr_span line, bool may_explain)
{
    HR_AUTO(hr_arena) arena = {0};
    log_text(program, hr_airbyte_redact(&arena, &program->config, line), may_explain);
}

static void take_log(hr_airbyte_program *program, hr_json_value log)
{
    HR_AUTO(hr_arena) arena = {0};
    hr_json_value level = hr_json_member(log, "level");
    program->has_given_up |= hr_json_is(level, "FATAL");
    log_text(program, hr_airbyte_quote(&arena, program, hr_json_member(log, "message")),
             hr_json_is(level, "ERROR") || hr_json_is(level, "FATAL"));
}

static void take_error(hr_airbyte_program *program, hr_json_value error)
{
    HR_AUTO(hr_arena) arena = {0};
    log_text(program, hr_airbyte_quote(&arena, program, hr_json_member(error, "stack_trace")), false);
    if (program->reported.status)
        return;
    const char *message = hr_airbyte_quote(&arena, program, hr_json_member(error, "message"));
    const char *cause = hr_airbyte_quote(&arena, program, hr_json_member(error, "internal_message"));
    const char *stream = hr_json_string(&arena, hr_json_member(hr_json_member(error, "stream_descriptor"), "name"));
    hr_json_value kind = hr_json_member(error, "failure_type");
    hr_error_set(&program->reported, hr_json_is(kind, "config_error") ? HR_ERR_USAGE : HR_ERR_SERVER,
                 "%s reported an error%s%.200s: %.700s%s", program->name, stream ? " in stream " : "",
                 stream ? stream : "", message, strstr(message, cause) ? "" : hr_format(&arena, " (%.700s)", cause));
    program->reported.transient = hr_json_is(kind, "transient_error");
}

static hr_status take_control(hr_airbyte_program *program, hr_json_value control, hr_error *err)
{
    hr_json_value update = hr_json_member(hr_json_member(control, "connectorConfig"), "config");
    return hr_airbyte_config_update(&program->config, update, program->endpoint->context, err);
}

hr_status hr_airbyte_take(hr_airbyte_program *program, hr_airbyte_message *message, hr_error *err)
{
    hr_child_output *out = &program->child.out;
    for (hr_span line; hr_child_next_line(out, &line);) {
        if (line.size > program->endpoint->max_row_bytes)
            return hr_fail_row_size(err, line.size, program->endpoint->max_row_bytes);
        /* A last line that was cut short is no row to set aside. */
        *message = out->is_open || hr_child_unread(out) ? hr_airbyte_peek(line) : hr_airbyte_read_last(line);
        if (message->kind == HR_AIRBYTE_BROKEN)
            return hr_fail(err, HR_ERR_SERVER, "%s printed a message that is %s", program->name,
                           out->is_open ? "not valid, so records may be lost" : "cut short");
        if (message->kind == HR_AIRBYTE_NOISE)
            log_line(program, line, false);
        else if (message->kind == HR_AIRBYTE_LOG)
            take_log(program, message->body);
        else if (message->kind == HR_AIRBYTE_CONTROL)
            HR_TRY(take_control(program, message->body, err));
        else if (message->kind == HR_AIRBYTE_TRACE && hr_json_is(hr_json_member(message->body, "type"), "ERROR"))
            take_error(program, hr_json_member(message->body, "error"));
        else
            return HR_OK;
    }
    message->kind = HR_AIRBYTE_NOISE;
    return hr_child_unread(out) > program->endpoint->max_row_bytes
               ? hr_fail_row_size(err, hr_child_unread(out), program->endpoint->max_row_bytes)
               : HR_OK;
}

static void drain_errors(hr_airbyte_program *program)
{
    enum { LONGEST_LINE = 1 << 20 };
    hr_child_output *errors = &program->child.errors;
    for (hr_span line; hr_child_next_line(errors, &line);)
        log_line(program, line, true);
    if (hr_child_unread(errors) > LONGEST_LINE)
        errors->bytes.size = errors->taken = errors->searched = 0;
}

static hr_status check_exit(const hr_airbyte_program *program, hr_error *err)
{
    int status = program->child.status;
    if (program->reported.status) {
        *err = program->reported;
        return err->status;
    }
    if (!status)
        return program->has_given_up
                   ? hr_fail(err, HR_ERR_SERVER, "%s logged a fatal error: %s", program->name, program->last_error)
                   : HR_OK;
    if (status < 0)
        return hr_fail(err, HR_ERR_SERVER, "cannot learn how %s ended; do not ignore SIGCHLD", program->name);
    return hr_fail(err, HR_ERR_SERVER, "%s %s %d%s%s", program->name,
                   WIFEXITED(status) ? "exited with status" : "was ended by signal",
                   WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), *program->last_error ? ": " : "",
                   program->last_error);
}

hr_status hr_airbyte_wait(hr_airbyte_program *program, bool *has_ended, hr_error *err)
{
    /* After the messages, which may have brought new secrets. */
    drain_errors(program);
    *has_ended = hr_child_has_ended(&program->child);
    if (*has_ended)
        return check_exit(program, err);
    if (hr_child_listen(&program->child)) {
        program->heard_at = hr_now();
        return HR_OK;
    }
    return hr_context_check_wait(program->endpoint->context, program->name, program->heard_at, err);
}

void hr_airbyte_stop(hr_airbyte_program *program)
{
    hr_child *child = &program->child;
    for (unsigned reads = 0; child->program; reads++) {
        for (hr_span line; hr_child_next_line(&child->out, &line);) {
            hr_airbyte_message message = hr_airbyte_peek(line);
            hr_error err;
            /* Output is left only if the run has failed already, with an error of its own. */
            if (message.kind == HR_AIRBYTE_CONTROL && take_control(program, message.body, &err) != HR_OK)
                hr_log(program->endpoint->context, HR_LEVEL_WARNING, "%s", err.message);
        }
        if (reads > HR_CHILD_PIPE_BYTES / HR_CHILD_READ_BYTES || !child->out.is_open || !hr_child_listen(child))
            break;
    }
    hr_child_cleanup(child);
}

static hr_status await_answer(hr_airbyte_program *program, hr_airbyte_kind kind, hr_json_value *answer, hr_error *err)
{
    for (bool has_ended = false; !has_ended;) {
        hr_airbyte_message message;
        HR_TRY(hr_airbyte_take(program, &message, err));
        if (message.kind == kind) {
            *answer = message.body;
            answer->text.data = hr_arena_copy(program->endpoint->arena, answer->text.data, answer->text.size);
        } else if (message.kind == HR_AIRBYTE_NOISE) {
            HR_TRY(hr_context_check(program->endpoint->context, err));
            HR_TRY(hr_airbyte_wait(program, &has_ended, err));
        }
    }
    return HR_OK;
}

hr_status hr_airbyte_ask(hr_airbyte_program *program, const char *command, hr_airbyte_kind kind, hr_json_value *answer,
                         hr_error *err)
{
    *answer = (hr_json_value){0};
    hr_status status = hr_airbyte_start(program, command, NULL, NULL, err);
    if (status == HR_OK)
        status = await_answer(program, kind, answer, err);
    hr_airbyte_stop(program);
    if (status != HR_OK || answer->kind)
        return status;
    return hr_fail(err, HR_ERR_SERVER, "%s gave no answer to `%s`, as an Airbyte source would%s%s", program->name,
                   command, *program->last_error ? ": " : "", program->last_error);
}
