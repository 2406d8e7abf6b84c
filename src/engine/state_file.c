#include "engine/state_file.h"

#include <unistd.h>

#include "connectors/small_file.h"
#include "connectors/state_sql.h"
#include "core/json_lookup.h"
#include "core/json_writer.h"
#include "core/value_parse.h"

#define VERSION_KEY "headrace_state"

/* The file's own draft will not do, since its lock ends with each rename. */
hr_status hr_state_file_hold(hr_arena *arena, const char *path, const hr_context *context, hr_output *lock,
                             hr_error *err)
{
    hr_output file;
    if (hr_output_name(arena, path, &file, err) != HR_OK || !file.draft)
        return hr_fail(err, HR_ERR_USAGE, "--state: %s is not a regular file in a folder that exists", path);
    *lock = (hr_output){file.path, file.label, hr_format(arena, "%s.lock", file.draft)};
    return hr_output_open(lock, context, err);
}

hr_status hr_state_file_read(hr_arena *arena, const char *path, hr_rows *states, hr_error *err)
{
    HR_AUTO(hr_buffer) text = {0};
    HR_AUTO(hr_parser) parser = {0};
    *states = (hr_rows){.width = HR_STATE_DOCUMENT + 1};
    HR_TRY(access(path, F_OK) == 0 ? hr_read_small_file(path, &text, err) : HR_OK);
    if (!text.size)
        return HR_OK;
    const hr_token *file = hr_parser_read_json(&parser, hr_buffer_span(&text));
    const hr_token *targets = hr_token_member(file, "targets");
    const char *version = hr_token_text(arena, hr_token_member(file, VERSION_KEY));
    if (hr_cell_count(version) > HR_STATE_VERSION)
        return hr_fail(err, HR_ERR_USAGE, "--state: a later release of headrace wrote %s; run that release", path);
    if (!version || !hr_token_first(targets, HR_TOKEN_OBJECT))
        return hr_fail(err, HR_ERR_USAGE, "--state: %s is damaged, or is no state file of headrace; name another",
                       path);
    HR_EACH_KEY (target, targets) {
        const char *row[] = {hr_token_text(arena, target), version, hr_token_text(arena, target + 1)};
        hr_texts_extend(arena, &states->cells, &(hr_texts){row, HR_COUNT(row)});
        states->count++;
    }
    return HR_OK;
}

static void put_target(hr_buffer *out, const char *target, const char *document)
{
    hr_json_key(out, target);
    hr_buffer_puts(out, document);
}

hr_status hr_state_file_write(hr_arena *arena, const char *path, const char *target, const char *document,
                              hr_error *err)
{
    hr_rows states;
    HR_TRY(hr_state_file_read(arena, path, &states, err));
    HR_AUTO(hr_buffer) text = {0};
    hr_json_open(&text, NULL, '{');
    hr_json_count(&text, VERSION_KEY, HR_STATE_VERSION);
    hr_json_open(&text, "targets", '{');
    HR_EACH_ROW (state, &states)
        if (!hr_text_equal(state[HR_STATE_TARGET], target))
            put_target(&text, state[HR_STATE_TARGET], state[HR_STATE_DOCUMENT]);
    if (*document)
        put_target(&text, target, document);
    hr_buffer_puts(&text, "}}\n");

    HR_AUTO(hr_output) file = {0};
    HR_TRY(hr_output_name(arena, path, &file, err));
    HR_TRY(hr_output_open(&file, &(hr_context){0}, err));
    return hr_output_publish_whole(&file, hr_buffer_span(&text), err);
}
