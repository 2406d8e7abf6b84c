#include "engine/mark.h"

#include "connectors/sql.h"
#include "core/json_lookup.h"
#include "core/json_writer.h"
#include "core/value_parse.h"

static const char *text_of(hr_arena *arena, const hr_token *object, const char *key)
{
    return hr_token_text(arena, hr_token_member(object, key));
}

hr_mark hr_mark_parse(hr_arena *arena, const char *json)
{
    HR_AUTO(hr_parser) parser = {0};
    const hr_token *object = json ? hr_parser_read_json(&parser, hr_span_of(json)) : NULL;
    const hr_token *sightings = hr_token_member(object, "sightings");
    hr_mark mark = {text_of(arena, object, "cursor"), text_of(arena, object, "safe"), text_of(arena, object, "loaded"),
                    hr_cell_count(text_of(arena, object, "edge_rows")), text_of(arena, object, "edge_digest")};
    HR_EACH_ITEM (item, sightings) {
        hr_sighting sighting = {text_of(arena, item, "value"), (int64_t)hr_cell_count(text_of(arena, item, "at"))};
        const hr_token *writers = hr_token_member(item, "writers");
        HR_EACH_ITEM (writer, writers)
            *HR_PUSH(arena, &sighting.writers) = hr_token_text(arena, writer);
        if (sighting.value)
            *HR_PUSH(arena, &mark.sightings) = sighting;
    }
    return mark;
}

const char *hr_mark_spell(hr_arena *arena, const hr_mark *mark)
{
    HR_AUTO(hr_buffer) json = {0};
    hr_json_open(&json, NULL, '{');
    hr_json_text(&json, "cursor", mark->cursor);
    hr_json_text(&json, "safe", mark->safe);
    hr_json_text(&json, "loaded", mark->loaded);
    hr_json_count(&json, "edge_rows", mark->edge_rows);
    hr_json_text(&json, "edge_digest", mark->edge_digest);
    hr_json_open(&json, "sightings", '[');
    HR_EACH (sighting, &mark->sightings) {
        hr_json_open(&json, NULL, '{');
        hr_json_text(&json, "value", sighting->value);
        hr_json_count(&json, "at", (uint64_t)sighting->at);
        hr_json_texts(&json, "writers", &sighting->writers);
        hr_buffer_put(&json, '}');
    }
    hr_buffer_puts(&json, "]}");
    return hr_text_from(arena, &json);
}
