#include "connectors/airbyte/config.h"

#include <ctype.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/temporary.h"
#include "io/small_file.h"
#include "io/storage.h"
#include "io/url.h"

/* A shorter text is hidden only where it stands as a word, and a shorter number not at all. */
enum { DISTINCT_LENGTH = 6, LONGEST_ENCODED = 4096 };

static void add_secret(hr_airbyte_config *config, const char *key, hr_span text)
{
    HR_EACH (known, &config->secrets)
        if (hr_span_is(text, known->text))
            return;
    if (text.size)
        *HR_PUSH(&config->arena, &config->secrets) =
            (hr_airbyte_secret){hr_arena_copy(&config->arena, text.data, text.size), hr_text_copy(&config->arena, key)};
}

/* A source's error may quote a request, which has the value in its URL, or in base64 in a header. Base64 takes three
 * bytes at a time, and other bytes may come first, as in user:password. So each of three starts has its own form. */
static void add_encodings(hr_airbyte_config *config, const char *key, const char *text)
{
    HR_AUTO(hr_arena) arena = {0};
    size_t size = strlen(text);
    if (size < DISTINCT_LENGTH || size > LONGEST_ENCODED)
        return;
    add_secret(config, key, hr_span_of(hr_url_escape(&arena, text)));
    uint8_t *encoded = HR_NEW(&arena, uint8_t, 2 * size);
    for (size_t start = 0; start < 3 && size - start >= DISTINCT_LENGTH; start++) {
        int length = EVP_EncodeBlock(encoded, (const uint8_t *)text + start, (int)((size - start) / 3 * 3));
        add_secret(config, key, (hr_span){encoded, (size_t)length});
    }
}

static void collect_secrets(hr_airbyte_config *config, const char *key, hr_json_value value)
{
    HR_AUTO(hr_arena) arena = {0};
    const char *text = hr_json_string(&arena, value);
    if (value.kind == HR_TOKEN_NUMBER && value.text.size >= DISTINCT_LENGTH)
        add_secret(config, key, value.text);
    if (text) {
        add_secret(config, key, hr_json_inside(value));
        add_encodings(config, key, text);
        config->has_refresh_token |= *text && (strcasestr(key, "refresh_token") || strcasestr(key, "refreshToken"));
        /* A key of several lines is logged one line at a time. */
        for (const char *line = text; *line; line += strspn(line, "\r\n")) {
            size_t size = strcspn(line, "\r\n");
            add_secret(config, key, (hr_span){(const uint8_t *)line, size});
            line += size;
        }
        /* A string may hold a document, such as a service account's, whose parts are secrets too. */
        value = hr_json_document(hr_span_of(text));
    }
    hr_json_parts parts = value.kind == HR_TOKEN_ARRAY ? hr_json_items(&arena, value) : hr_json_members(&arena, value);
    HR_EACH (part, &parts)
        collect_secrets(config, part->name ? part->name : key, part->value);
}

static int compare_lengths(const void *a, const void *b)
{
    size_t x = strlen(((const hr_airbyte_secret *)a)->text), y = strlen(((const hr_airbyte_secret *)b)->text);
    return (x < y) - (x > y);
}

static void learn_secrets(hr_airbyte_config *config)
{
    collect_secrets(config, "", hr_json_document(hr_buffer_span(&config->text)));
    if (config->secrets.count)
        qsort(config->secrets.items, config->secrets.count, sizeof(hr_airbyte_secret), compare_lengths);
}

static hr_status read_object(const char *path, hr_buffer *text, hr_error *err)
{
    HR_TRY(hr_read_small_file(path, text, err));
    return hr_json_document(hr_buffer_span(text)).kind == HR_TOKEN_OBJECT
               ? HR_OK
               : hr_fail(err, HR_ERR_USAGE, "%s is not one valid JSON object", path);
}

static hr_status begin_replacing(hr_arena *arena, const char *path, const hr_context *context, hr_output *output,
                                 hr_error *err)
{
    if (path)
        HR_TRY(hr_local_storage.resolve(arena, path, output, err));
    if (!output->draft)
        return hr_fail(err, HR_ERR_USAGE, "--source-config names no regular file");
    return hr_local_storage.begin(output, context, err);
}

/* Many servers take a refresh token only once, so the source must not start if it would lose the next. */
static hr_status check_can_save(const char *path, const hr_context *context, hr_error *err)
{
    HR_AUTO(hr_arena) arena = {0};
    HR_AUTO(hr_output) output = {0};
    hr_error cause;
    if (begin_replacing(&arena, path, context, &output, &cause) == HR_OK)
        return HR_OK;
    return hr_fail(err, cause.status == HR_ERR_CANCELLED ? cause.status : HR_ERR_USAGE,
                   "the config has a refresh token, and a new one could not be saved (%s); put the config into a file "
                   "that can be replaced, or give --read-only-config if the token stays valid when it is used",
                   cause.message);
}

hr_status hr_airbyte_config_open(hr_airbyte_config *config, const char *path, bool is_read_only,
                                 const hr_context *context, hr_error *err)
{
    config->path = path;
    config->is_read_only = is_read_only;
    if (!path) {
        hr_buffer_puts(&config->text, "{}");
        return HR_OK;
    }
    /* A config in the place of its file's name must not be quoted. */
    if (strchr(path, '{'))
        return hr_fail(err, HR_ERR_USAGE, "--source-config takes the name of a file that holds the JSON");
    if (read_object(path, &config->text, err) != HR_OK)
        return hr_error_prepend(err, "--source-config: ");
    learn_secrets(config);
    return config->has_refresh_token && !is_read_only ? check_can_save(path, context, err) : HR_OK;
}

void hr_airbyte_config_cleanup(hr_airbyte_config *config)
{
    hr_buffer_cleanup(&config->text);
    hr_arena_cleanup(&config->arena);
}

/* Says whether anything has changed. */
static bool merge(hr_buffer *text, hr_json_value update)
{
    HR_AUTO(hr_arena) arena = {0};
    hr_json_parts members = hr_json_members(&arena, hr_json_document(hr_buffer_span(text)));
    hr_json_parts news = hr_json_members(&arena, update);
    bool has_changed = false;
    HR_EACH (fresh, &news) {
        size_t index = 0;
        while (index < members.count && !hr_text_equal(members.items[index].name, fresh->name))
            index++;
        hr_json_part *member = index < members.count ? &members.items[index] : HR_PUSH(&arena, &members);
        has_changed |= hr_span_compare(member->value.text, fresh->value.text) != 0;
        *member = *fresh;
    }
    if (!has_changed)
        return false;
    hr_buffer merged = {0};
    HR_EACH (member, &members) {
        hr_buffer_puts(&merged, member == members.items ? "{\n  " : ",\n  ");
        hr_buffer_append(&merged, member->key.text.data, member->key.text.size);
        hr_buffer_puts(&merged, ": ");
        hr_buffer_append(&merged, member->value.text.data, member->value.text.size);
    }
    hr_buffer_puts(&merged, "\n}\n");
    hr_buffer_cleanup(text);
    *text = merged;
    return true;
}

/* The file is read again, since someone may have edited it meanwhile. */
static hr_status save(const char *path, hr_json_value update, const hr_context *context, hr_error *err)
{
    HR_AUTO(hr_arena) arena = {0};
    HR_AUTO(hr_output) output = {0};
    HR_AUTO(hr_buffer) text = {0};
    HR_TRY(begin_replacing(&arena, path, context, &output, err));
    HR_TRY(read_object(path, &text, err));
    if (!merge(&text, update))
        return HR_OK;
    return hr_output_commit_with(&output, hr_buffer_span(&text), err);
}

/* Leaves the whole config in a file that only this user can read, and that outlasts the run. */
static bool save_spare(hr_airbyte_config *config, const hr_context *context)
{
    if (!config->spare_path) {
        char *path = (char *)hr_format(&config->arena, "%s/headrace-config-XXXXXX", hr_temporary_folder());
        int file = mkostemp(path, O_CLOEXEC);
        if (file < 0)
            return false;
        close(file);
        config->spare_path = path;
    }
    return hr_write_small_file(config->spare_path, hr_buffer_span(&config->text), context, &(hr_error){0}) == HR_OK;
}

hr_status hr_airbyte_config_update(hr_airbyte_config *config, hr_json_value object, const hr_context *context,
                                   hr_error *err)
{
    if (!merge(&config->text, object))
        return HR_OK;
    learn_secrets(config);
    hr_context unstoppable = hr_context_for_cleanup(context);
    if (config->is_read_only || save(config->path, object, &unstoppable, err) == HR_OK)
        return HR_OK;
    hr_error_prepend(err, "the source has renewed its credentials, and they cannot be saved: ");
    if (!save_spare(config, &unstoppable))
        return hr_error_append(err, "; nor can %s take them, so the next run may need new ones", hr_temporary_folder());
    return hr_error_append(err,
                           "; move the new config from %s to a file that can be replaced, and name that in "
                           "--source-config; if the old credentials stay valid, remove it and give --read-only-config",
                           config->spare_path);
}

static bool stands_at(hr_span words, size_t at, const char *secret)
{
    if ((uint8_t)*secret != words.data[at])
        return false;
    size_t size = strlen(secret), end = at + size;
    if (end > words.size || memcmp(words.data + at, secret, size) != 0)
        return false;
    return size >= DISTINCT_LENGTH ||
           !((at && isalnum(words.data[at - 1])) || (end < words.size && isalnum(words.data[end])));
}

const char *hr_airbyte_redact(hr_arena *arena, const hr_airbyte_config *config, hr_span words)
{
    enum { MOST_SHOWN = 4096 };
    HR_AUTO(hr_buffer) shown = {0};
    for (size_t at = 0; at < words.size && shown.size < MOST_SHOWN;) {
        size_t index = 0;
        while (index < config->secrets.count && !stands_at(words, at, config->secrets.items[index].text))
            index++;
        if (index == config->secrets.count) {
            hr_buffer_put(&shown, words.data[at++]);
        } else {
            hr_buffer_printf(&shown, "<%s>", config->secrets.items[index].key);
            at += strlen(config->secrets.items[index].text);
        }
    }
    return hr_text_from(arena, &shown);
}
