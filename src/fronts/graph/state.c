#include "fronts/graph/state.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "core/base/json_writer.h"
#include "core/text/json_lookup.h"
#include "core/text/value_parse.h"
#include "io/small_file.h"
#include "sql/dialect.h"

enum { VERSION = 1, NANOSECONDS = 1000000000, LAST_YEAR = 9999 };

const char *hr_graph_watermark(const hr_graph_state *state, const char *name)
{
    for (size_t i = 0; i < state->names.count; i++)
        if (hr_text_equal(state->names.items[i], name))
            return state->watermarks.items[i];
    return NULL;
}

void hr_graph_set_watermark(hr_arena *arena, hr_graph_state *state, const char *name, const char *watermark)
{
    for (size_t i = 0; i < state->names.count; i++)
        if (hr_text_equal(state->names.items[i], name)) {
            state->watermarks.items[i] = watermark;
            return;
        }
    *HR_PUSH(arena, &state->names) = name;
    *HR_PUSH(arena, &state->watermarks) = watermark;
}

static const char *text_of(hr_arena *arena, const hr_token *object, const char *key)
{
    return hr_token_text(arena, hr_token_member(object, key));
}

static hr_status fail_damaged(const char *path, const char *fault, hr_error *err)
{
    return hr_fail(err, HR_ERR_USAGE, "the state file %s %s; mend it, or remove it to read all rows again", path,
                   fault);
}

hr_status hr_graph_state_read(hr_arena *arena, const char *path, hr_graph_state *state, hr_error *err)
{
    HR_AUTO(hr_buffer) text = {0};
    HR_AUTO(hr_parser) parser = {0};
    *state = (hr_graph_state){0};
    if (access(path, F_OK) == 0 || errno != ENOENT)
        HR_TRY(hr_read_small_file(path, &text, err));
    if (hr_text_starts(hr_buffer_text(&text), "\xEF\xBB\xBF"))
        hr_buffer_drop(&text, strlen("\xEF\xBB\xBF"));
    if (!text.size)
        return HR_OK;
    const hr_token *file = hr_parser_read_json(&parser, hr_buffer_span(&text));
    const hr_token *mappings = hr_token_member(file, "mappings"), *ours = hr_token_member(file, "headrace");
    if (!hr_token_first(mappings, HR_TOKEN_OBJECT))
        return fail_damaged(path, file ? "has no object \"mappings\"" : "is not valid JSON in UTF-8", err);
    if (hr_cell_count(text_of(arena, ours, "version")) > VERSION)
        return hr_fail(err, HR_ERR_USAGE, "a later release of headrace wrote %s; run that release", path);
    HR_EACH_KEY (name, mappings) {
        if (name[1].kind != HR_TOKEN_STRING)
            return fail_damaged(
                path, hr_format(arena, "has a watermark for \"%s\" that is no string", hr_token_text(arena, name)),
                err);
        hr_graph_set_watermark(arena, state, hr_token_text(arena, name), hr_token_text(arena, name + 1));
    }
    const hr_token *loads = hr_token_member(ours, "loads");
    HR_EACH_ITEM (item, loads) {
        hr_graph_progress load = {text_of(arena, item, "id"),        text_of(arena, item, "name"),
                                  text_of(arena, item, "epoch"),     text_of(arena, item, "bookmarks"),
                                  text_of(arena, item, "inherited"), text_of(arena, item, "since"),
                                  text_of(arena, item, "log"),       hr_cell_count(text_of(arena, item, "runs"))};
        if (!load.id || !load.name ||
            (load.bookmarks && !hr_token_first(hr_token_member(item, "bookmarks"), HR_TOKEN_OBJECT)))
            return fail_damaged(path, "has a damaged member \"headrace\"", err);
        if (hr_text_equal(text_of(arena, item, "watermark"), hr_graph_watermark(state, load.name)))
            *HR_PUSH(arena, &state->loads) = load;
    }
    return HR_OK;
}

static void format_load(hr_buffer *out, const hr_graph_progress *load, const char *watermark)
{
    const char *const members[][2] = {{"id", load->id},         {"name", load->name},           {"epoch", load->epoch},
                                      {"watermark", watermark}, {"inherited", load->inherited}, {"since", load->since}};
    hr_buffer_puts(out, "\n    {");
    for (size_t i = 0; i < HR_COUNT(members); i++)
        if (members[i][1])
            hr_json_text(out, members[i][0], members[i][1]);
    if (load->runs) {
        hr_json_key(out, "runs");
        hr_buffer_printf(out, "%" PRIu64, load->runs);
    }
    if (load->bookmarks) {
        hr_json_key(out, "bookmarks");
        hr_buffer_puts(out, load->bookmarks);
    }
    if (load->log) {
        hr_json_key(out, "log");
        hr_buffer_puts(out, load->log);
    }
    hr_buffer_put(out, '}');
}

hr_status hr_graph_state_write(const char *path, const hr_graph_state *state, hr_error *err)
{
    HR_AUTO(hr_arena) arena = {0};
    HR_AUTO(hr_buffer) text = {0};
    hr_buffer_puts(&text, "{\n  \"mappings\": {");
    for (size_t i = 0; i < state->names.count; i++) {
        if (!state->watermarks.items[i])
            continue;
        hr_json_key(&text, NULL);
        hr_buffer_puts(&text, "\n    ");
        hr_json_quote(&text, hr_span_of(state->names.items[i]));
        hr_buffer_puts(&text, ": ");
        hr_json_quote(&text, hr_span_of(state->watermarks.items[i]));
    }
    hr_buffer_printf(&text, "\n  },\n  \"headrace\": {\"version\": %d, \"loads\": [", VERSION);
    HR_EACH (load, &state->loads) {
        hr_json_key(&text, NULL);
        format_load(&text, load, hr_graph_watermark(state, load->name));
    }
    hr_buffer_puts(&text, "\n  ]}\n}\n");
    return hr_write_small_file(path, hr_buffer_span(&text), &(hr_context){0}, err);
}

const char *hr_graph_format_watermark(hr_arena *arena, hr_int128 nanoseconds)
{
    int64_t seconds = (int64_t)hr_floor_divide(nanoseconds, NANOSECONDS);
    int64_t days = (int64_t)hr_floor_divide(seconds, HR_SECONDS_A_DAY);
    int clock = (int)(seconds - days * HR_SECONDS_A_DAY), digits = HR_NANOSECOND_SCALE;
    int fraction = (int)(nanoseconds - (hr_int128)seconds * NANOSECONDS);
    for (; digits && fraction % 1000 == 0; digits -= 3)
        fraction /= 1000;
    hr_civil_date date = hr_date_from_days(days);
    return date.year < 1 || date.year > LAST_YEAR
               ? NULL
               : hr_format(arena, "%04" PRId64 "-%02d-%02dT%02d:%02d:%02d%s%.*d+00:00", date.year, date.month, date.day,
                           clock / 3600, clock / 60 % 60, clock % 60, digits ? "." : "", digits, fraction);
}

bool hr_graph_parse_watermark(const char *watermark, hr_int128 *nanoseconds)
{
    HR_AUTO(hr_arena) arena = {0};
    HR_AUTO(hr_parser) parser = {0};
    HR_AUTO(hr_column) column = {0};
    hr_type *type = hr_type_temporal(&arena, HR_TIMESTAMP, sizeof(int64_t), HR_NANOSECOND_SCALE, INT64_MIN, INT64_MAX);
    type->zoned = true;
    hr_column_reset(&column, type);
    if (hr_value_parse(&parser, type, hr_span_of(watermark), &column) != HR_FITS)
        return false;
    *nanoseconds = hr_column_counted(&column, type, 0);
    return true;
}
