#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/base/utf8.h"
#include "formats/airbyte/airbyte.h"

static const struct {
    const char *type, *key;
} envelopes[] = {
    [HR_AIRBYTE_RECORD] = {"RECORD", "record"},
    [HR_AIRBYTE_STATE] = {"STATE", "state"},
    [HR_AIRBYTE_LOG] = {"LOG", "log"},
    [HR_AIRBYTE_TRACE] = {"TRACE", "trace"},
    [HR_AIRBYTE_CONTROL] = {"CONTROL", "control"},
    [HR_AIRBYTE_SPEC] = {"SPEC", "spec"},
    [HR_AIRBYTE_STATUS] = {"CONNECTION_STATUS", "connectionStatus"},
    [HR_AIRBYTE_CATALOG] = {"CATALOG", "catalog"},
};

/* A library of the source may print anything, and may do so in the middle of a message. */
static bool holds_part_of_message(hr_span line)
{
    static const char *const signs[] = {"\"type\":\"RECORD\"",  "\"type\": \"RECORD\"", "\"type\":\"STATE\"",
                                        "\"type\": \"STATE\"",  "\"type\":\"TRACE\"",   "\"type\": \"TRACE\"",
                                        "\"connectorConfig\":", "\"emitted_at\":",      "{\"record\":"};
    for (size_t i = 0; i < HR_COUNT(signs); i++)
        if (line.size && memmem(line.data, line.size, signs[i], strlen(signs[i])))
            return true;
    return false;
}

hr_airbyte_message hr_airbyte_read(hr_span line)
{
    hr_json_value whole = hr_json_document(line), type = hr_json_member(whole, "type");
    if (!whole.text.data)
        return (hr_airbyte_message){holds_part_of_message(line) ? HR_AIRBYTE_BROKEN : HR_AIRBYTE_NOISE, line};
    hr_airbyte_message message = {0, line};
    while (message.kind < HR_AIRBYTE_NOISE && !hr_json_is(type, envelopes[message.kind].type))
        message.kind++;
    if (message.kind == HR_AIRBYTE_NOISE)
        return message;
    message.body = hr_json_member(whole, envelopes[message.kind].key);
    if (message.kind == HR_AIRBYTE_RECORD)
        message.stream = hr_json_member(message.body, "stream");
    if (message.body.kind != HR_TOKEN_OBJECT ||
        (message.kind == HR_AIRBYTE_RECORD && message.stream.kind != HR_TOKEN_STRING))
        message.kind = message.kind == HR_AIRBYTE_LOG ? HR_AIRBYTE_NOISE : HR_AIRBYTE_BROKEN;
    return message;
}

hr_airbyte_message hr_airbyte_read_last(hr_span line)
{
    bool is_cut = line.size && line.data[0] == '{' && (line.size == 1 || line.data[1] == '"') &&
                  !hr_json_document(line).text.data;
    return is_cut ? (hr_airbyte_message){HR_AIRBYTE_BROKEN, line} : hr_airbyte_read(line);
}

static inline bool skip_head(hr_json_walk *walk, const char *head)
{
    size_t size = strlen(head);
    if ((size_t)(walk->end - walk->at) < size || memcmp(walk->at, head, size) != 0)
        return false;
    walk->at += size;
    return walk->has_entered = true;
}

/* Into the body of a record that starts as those of Airbyte's own libraries do. */
static bool enter_usual_record(hr_json_walk *walk)
{
    return skip_head(walk, "{\"type\":\"RECORD\",\"record\":{") ||
           skip_head(walk, "{\"type\": \"RECORD\", \"record\": {");
}

hr_airbyte_message hr_airbyte_peek(hr_span line)
{
    hr_json_walk walk = hr_json_walk_of(line);
    hr_json_value key, value;
    for (bool is_usual = enter_usual_record(&walk); is_usual && hr_json_next_member(&walk, &key, &value);)
        if (hr_json_is(key, "stream") && value.kind == HR_TOKEN_STRING)
            return (hr_airbyte_message){HR_AIRBYTE_RECORD, line, value};
    return hr_airbyte_read(line);
}

hr_airbyte_id_prefix hr_airbyte_id_prefix_of(int64_t microseconds, uint16_t random)
{
    hr_airbyte_id_prefix prefix;
    uint64_t milliseconds = (uint64_t)microseconds / 1000;
    snprintf(prefix.text, sizeof prefix.text, "%08" PRIx32 "-%04x-7%03x-%04x-", (uint32_t)(milliseconds >> 16),
             (unsigned)(milliseconds & 0xFFFF), (unsigned)((uint64_t)microseconds % 1000),
             0x8000U | (random & 0x3FFFU));
    return prefix;
}

typedef struct record {
    hr_json_value data, emitted_at, changes;
    const char *fault;
} record;

static void read_data(hr_airbyte_decoder *decoder, hr_json_walk *walk, hr_cells *cells, record *found)
{
    if (!decoder->reads_fields || !hr_json_enter(walk, '{')) {
        found->data = hr_json_take(walk);
        return;
    }
    const uint8_t *start = walk->at - 1;
    found->fault = hr_json_find_values(&decoder->json, walk, cells);
    found->data = (hr_json_value){{start, (size_t)(walk->at - start)}, HR_TOKEN_OBJECT};
}

static void read_body(hr_airbyte_decoder *decoder, hr_json_walk *walk, hr_cells *cells, record *found)
{
    for (hr_json_value key; hr_json_next_key(walk, &key);) {
        if (hr_json_is(key, "data")) {
            walk->is_broken |= found->data.text.data != NULL;
            read_data(decoder, walk, cells, found);
            continue;
        }
        hr_json_value value = hr_json_take(walk);
        if (hr_json_is(key, "emitted_at")) {
            found->emitted_at = value;
        } else if (hr_json_is(key, "meta")) {
            hr_json_value changes = hr_json_member(value, "changes");
            if (changes.kind == HR_TOKEN_ARRAY && memchr(changes.text.data, '{', changes.text.size))
                found->changes = changes;
        }
    }
}

/* A value that the source itself has nulled or cut is a fault, unless --unfit lets its column lose values. */
static const char *refuse_changes(hr_cells *cells, hr_json_value changes)
{
    hr_arena *arena = &cells->batch_arena;
    hr_json_parts items = hr_json_items(arena, changes);
    HR_EACH (item, &items) {
        const char *path = hr_json_string(arena, hr_json_member(item->value, "field"));
        const char *column = path ? hr_arena_copy(arena, path, strcspn(path, ".[")) : NULL;
        for (size_t i = 0; i < cells->count; i++)
            column = hr_text_equal(cells->columns[i].name, path) ? path : column;
        hr_unfit unfit = hr_rules_for(&cells->rules, column).unfit;
        if (unfit != HR_UNFIT_NULL && unfit != HR_UNFIT_CLAMP)
            return hr_format(arena, "the source has nulled or cut a value (%.*s); to load it so, give --unfit %s",
                             (int)HR_MIN(item->value.text.size, 300), (const char *)item->value.text.data,
                             column ? hr_column_argument(arena, column, "null") : "null");
    }
    return NULL;
}

static record read_record(hr_airbyte_decoder *decoder, hr_span line, hr_cells *cells)
{
    record found = {0};
    hr_json_walk walk = hr_json_walk_of(line);
    hr_json_value key;
    bool is_usual = enter_usual_record(&walk);
    if (is_usual)
        read_body(decoder, &walk, cells, &found);
    for (bool is_object = is_usual || hr_json_enter(&walk, '{'); is_object && hr_json_next_key(&walk, &key);)
        if (hr_json_is(key, "record") && hr_json_enter(&walk, '{'))
            read_body(decoder, &walk, cells, &found);
        else
            hr_json_take(&walk);
    if (!hr_json_finish(&walk))
        found.fault = hr_format(&cells->batch_arena, "the record is not valid JSON%s",
                                hr_utf8_valid(line.data, line.size) ? hr_json_likely_cause(line) : ": it is not UTF-8");
    else if (found.data.kind != HR_TOKEN_OBJECT)
        found.fault = "the record's data is not a JSON object";
    else if (found.changes.kind)
        found.fault = refuse_changes(cells, found.changes);
    if (found.changes.kind && !found.fault)
        decoder->changes = found.changes;
    return found;
}

static void put_id(const hr_airbyte_decoder *decoder, uint64_t offset, hr_column *out)
{
    enum { DIGITS = 12 };
    hr_buffer_append(&out->values, decoder->id_prefix.text, sizeof decoder->id_prefix.text - 1);
    char *digits = hr_buffer_extend(&out->values, DIGITS);
    for (size_t i = DIGITS; i--; offset >>= 4)
        digits[i] = "0123456789abcdef"[offset & 0xF];
    hr_column_end_row(out, out->values.size);
}

static void put_emitted_at(hr_json_value milliseconds, hr_cells *cells, hr_batch *batch, size_t index)
{
    static const int64_t YEAR_10000 = INT64_C(253402300800000000);
    const hr_type as_decimal = {-YEAR_10000,     YEAR_10000, HR_DECIMAL, .width = sizeof(int64_t),
                                .precision = 18, .scale = 3};
    hr_parser parser = {.rounding.allowed = true};
    if (milliseconds.kind == HR_TOKEN_NULL)
        hr_column_append_null(&batch->columns[index], cells->columns[index].type);
    else if (hr_parse_number(&parser, &as_decimal, milliseconds.text, &batch->columns[index]) != HR_FITS)
        hr_cells_refuse(cells, batch, index, milliseconds.text, "is not a time in milliseconds");
}

static hr_json_value find_extra(hr_airbyte_decoder *decoder, hr_json_value data)
{
    if (!decoder->stream || !hr_airbyte_find_extra(decoder->stream, data, &decoder->extra))
        return (hr_json_value){0};
    decoder->has_met_extra = true;
    return (hr_json_value){hr_buffer_span(&decoder->extra), HR_TOKEN_OBJECT};
}

/* Digits with a plus or a zero before them, as in a telephone number or a postcode. */
static bool is_code(hr_json_value value)
{
    hr_span text = value.kind == HR_TOKEN_STRING ? hr_json_inside(value) : (hr_span){0};
    return text.size > 1 && (text.data[0] == '+' || text.data[0] == '0') && isdigit(text.data[1]);
}

void hr_airbyte_decoder_cleanup(hr_airbyte_decoder *decoder)
{
    hr_json_decoder_cleanup(&decoder->json);
    hr_buffer_cleanup(&decoder->extra);
}

void hr_airbyte_decode(hr_airbyte_decoder *decoder, hr_span line, uint64_t offset, hr_cells *cells, hr_batch *batch)
{
    decoder->json.ignores_new_keys = decoder->json.is_exact = true;
    hr_json_value *values = hr_json_begin_row(&decoder->json, cells);
    decoder->json.new_key = (hr_json_value){0};
    record found = read_record(decoder, line, cells);
    bool may_have_extra = decoder->json.new_key.kind || !decoder->reads_fields;
    hr_json_value extra = may_have_extra && !found.fault ? find_extra(decoder, found.data) : (hr_json_value){0};
    if (found.fault)
        hr_cells_fault(cells, batch->rows, found.fault);
    for (size_t i = 0; i < cells->count; i++) {
        const hr_airbyte_column *column = &decoder->columns[i];
        if (column->origin == HR_AIRBYTE_PATH)
            values[i] = hr_json_at(found.data, &column->path);
        else if (column->origin == HR_AIRBYTE_EXTRA && extra.kind)
            values[i] = extra;
        if (found.fault)
            hr_column_append_null(&batch->columns[i], cells->columns[i].type);
        else if (column->origin == HR_AIRBYTE_ID)
            put_id(decoder, offset, &batch->columns[i]);
        else if (column->origin == HR_AIRBYTE_EMITTED_AT)
            put_emitted_at(found.emitted_at, cells, batch, i);
        else if (values[i].kind == HR_TOKEN_NULL && !column->type->nullable)
            hr_cells_refuse(cells, batch, i, hr_span_of("null"), "cannot be a part of the key that rows are merged by");
        else if (column->refuses_codes && is_code(values[i]))
            hr_cells_refuse(
                cells, batch, i, hr_json_inside(values[i]),
                "is text in the source, and would lose its start as a number; make the target's column text, "
                "or confirm its type with --type");
        else
            hr_json_put_value(&decoder->json, &values[i], cells, batch, i);
    }
    batch->rows++;
}
