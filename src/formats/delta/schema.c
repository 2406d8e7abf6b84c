#include "formats/delta/schema.h"

#include <float.h>
#include <stdlib.h>

#include "core/base/bounds.h"
#include "core/base/json_writer.h"
#include "core/text/value_format.h"
#include "core/text/value_parse.h"
#include "formats/parquet/schema.h"

enum { MICROSECOND_SCALE = 6, UINT64_DIGITS = 20 };

/* By the logarithm of their widths. */
static const char *const integers[] = {"byte", "short", "integer", "long"};

typedef struct schema_reader {
    hr_arena *arena;
    bool is_written;
    hr_delta_schema *schema;
    const char *column;
} schema_reader;

static hr_type *timestamp_type(hr_arena *arena, bool zoned)
{
    hr_type *type = hr_type_temporal(arena, HR_TIMESTAMP, sizeof(int64_t), MICROSECOND_SCALE, INT64_MIN, INT64_MAX);
    type->zoned = zoned;
    return type;
}

static hr_type *decimal_type(hr_arena *arena, const char *digits)
{
    char *at;
    long precision = strtol(digits, &at, 10), scale = *at == ',' ? strtol(at + 1, &at, 10) : -1;
    bool is_valid = precision > 0 && precision <= HR_NARROW_DIGITS && scale >= 0 && scale <= precision && *at == ')';
    return is_valid ? hr_type_decimal(arena, (int)precision, (int)scale) : NULL;
}

static hr_type *primitive_type(const schema_reader *self, const char *name)
{
    hr_arena *arena = self->arena;
    for (size_t i = 0; i < HR_COUNT(integers); i++)
        if (hr_text_equal(name, integers[i]))
            return hr_type_integer(arena, (size_t)1 << i, false);
    if (hr_text_equal(name, "string"))
        return self->is_written ? hr_type_clean_text(arena) : hr_type_new(arena, HR_TEXT);
    if (hr_text_equal(name, "float") || hr_text_equal(name, "double"))
        return hr_type_float(arena, *name == 'f' ? FLT_MANT_DIG : DBL_MANT_DIG);
    if (hr_text_equal(name, "boolean") || hr_text_equal(name, "binary"))
        return hr_type_new(arena, hr_text_equal(name, "binary") ? HR_BINARY : HR_BOOL);
    if (hr_text_equal(name, "date"))
        return hr_type_temporal(arena, HR_DATE, sizeof(int32_t), 0, INT32_MIN, INT32_MAX);
    if (hr_text_equal(name, "timestamp") || hr_text_equal(name, "timestamp_ntz"))
        return timestamp_type(arena, hr_text_equal(name, "timestamp"));
    return hr_text_starts(name, "decimal(") ? decimal_type(arena, name + strlen("decimal(")) : NULL;
}

static void note_rules(const schema_reader *self, hr_json_value metadata)
{
    static const char *const rules[][2] = {
        {"delta.invariants", "an invariant"},       {"delta.generationExpression", "generated values"},
        {"delta.identity.start", "an identity"},    {"CURRENT_DEFAULT", "a default"},
        {"__CHAR_VARCHAR_TYPE_STRING", "a length"},
    };
    for (size_t i = 0; i < HR_COUNT(rules); i++)
        if (hr_json_member(metadata, rules[i][0]).kind != HR_TOKEN_NULL)
            self->schema->rule = hr_format(self->arena, "%s for column \"%s\"", rules[i][1], self->column);
}

static hr_status read_type(schema_reader *self, hr_json_value json, size_t depth, hr_type **type, hr_error *err);

/* `nulls` is the key that says whether it takes NULL, if it can. */
static hr_status add_member(schema_reader *self, hr_type *parent, const char *name, hr_json_value json, const char *key,
                            const char *nulls, size_t depth, hr_error *err)
{
    hr_type *type;
    HR_TRY(read_type(self, hr_json_member(json, key), depth + 1, &type, err));
    hr_json_value nullable = nulls ? hr_json_member(json, nulls) : (hr_json_value){0};
    type->nullable = nulls && (nullable.kind != HR_TOKEN_BOOL || hr_json_is_true(nullable));
    *HR_PUSH(self->arena, &parent->members) = (hr_member){name, type};
    return HR_OK;
}

static hr_status read_fields(schema_reader *self, hr_json_value json, size_t depth, hr_type *type, hr_error *err)
{
    hr_json_parts fields = hr_json_items(self->arena, hr_json_member(json, "fields"));
    if (!fields.count || fields.count > HR_MAX_COLUMNS)
        return hr_fail(err, HR_ERR_DATA, "its schema must have from 1 to %d fields at each level", HR_MAX_COLUMNS);
    HR_EACH (field, &fields) {
        const char *name = hr_json_string(self->arena, hr_json_member(field->value, "name"));
        if (!name)
            return hr_fail(err, HR_ERR_DATA, "its schema has a field without a name");
        self->column = depth ? self->column : name;
        note_rules(self, hr_json_member(field->value, "metadata"));
        HR_TRY(add_member(self, type, name, field->value, "type", "nullable", depth, err));
    }
    return HR_OK;
}

static hr_status read_type(schema_reader *self, hr_json_value json, size_t depth, hr_type **type, hr_error *err)
{
    hr_json_value kind = json.kind == HR_TOKEN_OBJECT ? hr_json_member(json, "type") : json;
    if (depth > HR_MAX_NESTING)
        return hr_fail(err, HR_ERR_DATA, "its column \"%s\" is nested more than %d deep", self->column, HR_MAX_NESTING);
    if (hr_json_is(kind, "struct"))
        return read_fields(self, json, depth, *type = hr_type_new(self->arena, HR_STRUCT), err);
    if (hr_json_is(kind, "array"))
        return add_member(self, *type = hr_type_new(self->arena, HR_LIST), NULL, json, "elementType", "containsNull",
                          depth, err);
    if (hr_json_is(kind, "map")) {
        hr_type *entry = hr_type_new(self->arena, HR_STRUCT);
        *type = hr_type_list(self->arena, entry);
        (*type)->kind = HR_MAP;
        HR_TRY(add_member(self, entry, "key", json, "keyType", NULL, depth, err));
        return add_member(self, entry, "value", json, "valueType", "valueContainsNull", depth, err);
    }
    const char *name = hr_json_string(self->arena, kind);
    *type = name ? primitive_type(self, name) : NULL;
    if (!*type)
        return hr_fail(err, HR_ERR_USAGE, "its column \"%s\" has the type %.100s, which headrace does not know",
                       self->column, name ? name : "null");
    return HR_OK;
}

hr_status hr_delta_read_schema(hr_arena *arena, const char *json, bool is_written, hr_delta_schema *schema,
                               hr_error *err)
{
    hr_type *row = hr_type_new(arena, HR_STRUCT);
    *schema = (hr_delta_schema){row};
    return read_fields(&(schema_reader){arena, is_written, schema}, hr_json_document(hr_span_of(json)), 0, row, err);
}

const char *hr_delta_type_name(hr_arena *arena, const hr_type *type)
{
    static const char *const names[HR_UNION + 1] = {
        [HR_BOOL] = "boolean", [HR_DATE] = "date", [HR_TEXT] = "string",  [HR_BINARY] = "binary",
        [HR_LIST] = "array",   [HR_MAP] = "map",   [HR_STRUCT] = "struct"};
    switch (type->kind) {
    case HR_INTEGER:
        return integers[__builtin_ctzl(type->width)];
    case HR_DECIMAL:
        return hr_format(arena, "decimal(%d,%d)", type->precision, type->scale);
    case HR_FLOAT:
        return type->width == sizeof(float) ? "float" : "double";
    case HR_TIMESTAMP:
        return type->zoned ? "timestamp" : "timestamp_ntz";
    default:
        return names[type->kind];
    }
}

static void write_type(hr_arena *arena, const char *key, const hr_type *type, hr_buffer *out);

/* It keeps the metadata of the `old` field, if any, such as its comment. */
static void write_field(hr_arena *arena, const hr_member *column, hr_json_value old, hr_buffer *out)
{
    hr_json_open(out, NULL, '{');
    hr_json_text(out, "name", column->name);
    write_type(arena, "type", column->type, out);
    hr_json_bool(out, "nullable", column->type->nullable);
    if (hr_json_member(old, "metadata").kind == HR_TOKEN_OBJECT)
        hr_json_copy(out, "metadata", hr_json_member(old, "metadata"));
    else
        hr_buffer_puts(out, ",\"metadata\":{}");
    hr_buffer_put(out, '}');
}

static void write_type(hr_arena *arena, const char *key, const hr_type *type, hr_buffer *out)
{
    if (!hr_type_is_nested(type)) {
        hr_json_text(out, key, hr_delta_type_name(arena, type));
        return;
    }
    const hr_type *item = hr_type_child(type, 0);
    hr_json_open(out, key, '{');
    hr_json_text(out, "type", hr_delta_type_name(arena, type));
    if (type->kind == HR_LIST) {
        write_type(arena, "elementType", item, out);
        hr_json_bool(out, "containsNull", item->nullable);
    } else if (type->kind == HR_MAP) {
        write_type(arena, "keyType", hr_type_child(item, 0), out);
        write_type(arena, "valueType", hr_type_child(item, 1), out);
        hr_json_bool(out, "valueContainsNull", hr_type_child(item, 1)->nullable);
    } else {
        hr_json_open(out, "fields", '[');
        HR_EACH (member, &type->members)
            write_field(arena, member, (hr_json_value){0}, out);
        hr_buffer_put(out, ']');
    }
    hr_buffer_put(out, '}');
}

const char *hr_delta_extend_schema(hr_arena *arena, const char *old, const hr_member *columns, size_t count)
{
    HR_AUTO(hr_buffer) out = {0};
    if (!count)
        return old;
    hr_json_parts fields = hr_json_items(arena, hr_json_member(hr_json_document(hr_span_of(old ? old : "")), "fields"));
    const hr_member *column = columns, *end = columns + count;
    hr_buffer_puts(&out, "{\"type\":\"struct\",\"fields\":[");
    HR_EACH (field, &fields) {
        if (column < end && hr_json_is(hr_json_member(field->value, "name"), column->name))
            write_field(arena, column++, field->value, &out);
        else
            hr_json_copy(&out, NULL, field->value);
    }
    while (column < end)
        write_field(arena, column++, (hr_json_value){0}, &out);
    hr_buffer_puts(&out, "]}");
    return hr_text_from(arena, &out);
}

/* From the nearest of Parquet's types. */
static hr_type *adjust(hr_arena *arena, const hr_type *type)
{
    hr_type *adjusted = hr_type_copy(arena, type);
    if (type->kind == HR_INTEGER && type->is_unsigned)
        adjusted = type->width < sizeof(int64_t) ? hr_type_integer(arena, 2 * type->width, false)
                                                 : hr_type_decimal(arena, UINT64_DIGITS, 0);
    else if (type->kind == HR_TIMESTAMP)
        adjusted = timestamp_type(arena, type->zoned);
    else if (type->kind == HR_TIME || type->kind == HR_UUID || type->kind == HR_JSON ||
             (type->kind == HR_DECIMAL && type->precision > HR_NARROW_DIGITS))
        adjusted = hr_type_clean_text(arena);
    adjusted->nullable = true;
    adjusted->members.items = NULL;
    adjusted->members.count = 0;
    HR_EACH (member, &type->members) {
        const char *name = member->name ? member->name : hr_format(arena, "%td", member - type->members.items + 1);
        hr_type *child = adjust(arena, member->type);
        hr_member *key = type->kind == HR_MAP ? child->members.items : NULL;
        if (key) {
            child->nullable = false;
            key->type = hr_type_with_nulls(arena, key->type, false);
        }
        *HR_PUSH(arena, &adjusted->members) = (hr_member){member->name || type->kind == HR_STRUCT ? name : NULL, child};
    }
    return adjusted;
}

const hr_type *hr_delta_nearest_type(hr_arena *arena, const hr_type *type)
{
    return adjust(arena, hr_parquet_nearest_type(arena, type));
}

bool hr_delta_has_local_timestamp(const hr_type *type)
{
    HR_EACH (member, &type->members)
        if (hr_delta_has_local_timestamp(member->type))
            return true;
    return type->kind == HR_TIMESTAMP && !type->zoned;
}

bool hr_delta_format_value(hr_buffer *out, const hr_type *type, const hr_column *column, size_t row)
{
    enum { FIRST_DAY = -719162, DAY_AFTER_LAST = 2932897 };
    size_t start = out->size;
    if (type->kind == HR_BOOL) {
        hr_buffer_puts(out, *hr_column_slot(column, type, row) ? "true" : "false");
        return true;
    }
    if (!hr_type_is_datetime(type))
        return hr_value_format(out, type, column, row) == HR_FITS;
    hr_int128 day = type->kind == HR_DATE ? 1 : HR_SECONDS_A_DAY * hr_power_of_ten(type->scale);
    hr_int128 value = hr_column_counted(column, type, row);
    hr_type local = *type;
    local.zoned = false;
    if (value < FIRST_DAY * day || value >= DAY_AFTER_LAST * day ||
        hr_value_format(out, &local, column, row) != HR_FITS)
        return false;
    if (type->kind == HR_DATE)
        return true;
    if (out->size - start == strlen("2024-05-01 12:00:00"))
        hr_buffer_put(out, '.');
    hr_buffer_fill(out, '0', strlen("2024-05-01 12:00:00.123456") - (out->size - start));
    if (type->zoned) {
        out->data[start + strlen("2024-05-01")] = 'T';
        hr_buffer_put(out, 'Z');
    }
    return true;
}

bool hr_delta_read_partition_value(const hr_type *type, const char *text, const hr_zone *zone, hr_column *out)
{
    HR_AUTO(hr_parser) parser = {.zone = type->zoned ? zone : NULL};
    if (!text || !*text) {
        hr_column_append_null(out, type);
        return true;
    }
    /* Writers do not agree on the spelling of binary values. */
    return type->kind != HR_BINARY && hr_value_parse(&parser, type, hr_span_of(text), out) == HR_FITS;
}

bool hr_delta_respell_partition_value(hr_arena *arena, const hr_type *type, const hr_zone *zone, const char **text)
{
    HR_AUTO(hr_column) column = {0};
    HR_AUTO(hr_buffer) spelt = {0};
    hr_column_reset(&column, type);
    if (!hr_delta_read_partition_value(type, *text, zone, &column) ||
        (!column.null_count && !hr_delta_format_value(&spelt, type, &column, 0)))
        return false;
    *text = column.null_count ? NULL : hr_text_from(arena, &spelt);
    return true;
}
