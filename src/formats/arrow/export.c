#include <float.h>
#include <stdlib.h>

#include "formats/arrow/arrow.h"

static hr_type *nearest_number(hr_arena *arena, const hr_type *type)
{
    if (type->kind == HR_INTEGER && type->width <= sizeof(int64_t))
        return hr_type_integer(arena, type->width, type->is_unsigned);
    if (type->kind == HR_INTEGER || !type->precision || type->precision > HR_WIDE_DIGITS || type->scale < 0 ||
        type->scale > type->precision)
        return hr_type_clean_text(arena);
    /* Few readers know the narrower ones. */
    hr_type *decimal = hr_type_decimal(arena, type->precision, type->scale);
    decimal->width = HR_MAX(decimal->width, 16);
    return decimal;
}

static hr_type *nearest_temporal(hr_arena *arena, const hr_type *type)
{
    int scale = HR_MAX((type->scale + 2) / 3 * 3, type->kind == HR_TIME ? 6 : 0);
    if (type->kind == HR_DATE)
        return hr_type_temporal(arena, HR_DATE, sizeof(int32_t), 0, INT32_MIN, INT32_MAX);
    if (type->kind == HR_TIME)
        return hr_type_temporal(arena, HR_TIME, sizeof(int64_t), scale, 0,
                                HR_SECONDS_A_DAY * hr_power_of_ten(scale) - 1);
    hr_type *timestamp = hr_type_temporal(arena, HR_TIMESTAMP, sizeof(int64_t), scale, INT64_MIN, INT64_MAX);
    timestamp->zoned = type->zoned;
    return timestamp;
}

static hr_type *nearest(hr_arena *arena, const hr_type *type)
{
    hr_type *same = hr_type_new(arena, type->kind);
    switch (type->kind) {
    case HR_INTEGER:
    case HR_DECIMAL:
    case HR_NUMBER:
        return nearest_number(arena, type);
    case HR_DATE:
    case HR_TIME:
    case HR_TIMESTAMP:
        return nearest_temporal(arena, type);
    case HR_FLOAT:
        return hr_type_float(arena, type->width == sizeof(float) ? FLT_MANT_DIG : DBL_MANT_DIG);
    case HR_TEXT:
    case HR_INET:
        return hr_type_clean_text(arena);
    case HR_JSON:
    case HR_UNION:
        same->kind = HR_JSON;
        same->clean = true;
        return same;
    default:
        same->scale = type->kind == HR_INTERVAL ? HR_NANOSECOND_SCALE : 0;
        HR_EACH (member, &type->members) {
            hr_member nearer = {member->name, hr_arrow_nearest_type(arena, member->type)};
            *HR_PUSH(arena, &same->members) = nearer;
        }
        return same;
    }
}

const hr_type *hr_arrow_nearest_type(hr_arena *arena, const hr_type *type)
{
    return hr_type_with_nulls(arena, nearest(arena, type), type->nullable);
}

static const char *format_of(hr_arena *arena, const hr_type *type)
{
    static const char *const plain[HR_UNION + 1] = {
        [HR_BOOL] = "b",   [HR_DATE] = "tdD", [HR_UUID] = "w:16", [HR_INTERVAL] = "tin", [HR_TEXT] = "u",
        [HR_BINARY] = "z", [HR_JSON] = "u",   [HR_LIST] = "+l",   [HR_MAP] = "+m",       [HR_STRUCT] = "+s"};
    switch (type->kind) {
    case HR_INTEGER:
        return hr_format(arena, "%c", "cCsSiIlL"[2 * __builtin_ctzl(type->width) + type->is_unsigned]);
    case HR_DECIMAL:
        return hr_format(arena, "d:%d,%d%s", type->precision, type->scale, type->width > 16 ? ",256" : "");
    case HR_FLOAT:
        return type->width == sizeof(float) ? "f" : "g";
    case HR_TIME:
        return hr_format(arena, "tt%c", "smun"[type->scale / 3]);
    case HR_TIMESTAMP:
        return hr_format(arena, "ts%c:%s", "smun"[type->scale / 3], type->zoned ? "UTC" : "");
    default:
        return plain[type->kind];
    }
}

/* A reader may move any child out, so each owns its memory. */
static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        HR_ARROW_RELEASE(schema->children[i]);
    hr_arena_cleanup(schema->private_data);
    free(schema->private_data);
    schema->release = NULL;
}

static hr_arena *start_schema(const char *name, int64_t flags, size_t child_count, struct ArrowSchema *out)
{
    hr_arena *arena = hr_alloc(sizeof *arena);
    *out = (struct ArrowSchema){.name = hr_text_copy(arena, name),
                                .flags = flags,
                                .n_children = (int64_t)child_count,
                                .children = HR_NEW(arena, struct ArrowSchema *, child_count),
                                .release = release_schema,
                                .private_data = arena};
    for (size_t i = 0; i < child_count; i++)
        out->children[i] = HR_NEW(arena, struct ArrowSchema, 1);
    return arena;
}

void hr_arrow_set_metadata(struct ArrowSchema *schema, const char *key, const char *value)
{
    HR_AUTO(hr_buffer) pairs = {0};
    hr_store32(hr_buffer_extend(&pairs, sizeof(int32_t)), 1);
    for (size_t i = 0; i < 2; i++) {
        hr_store32(hr_buffer_extend(&pairs, sizeof(int32_t)), (uint32_t)strlen(i ? value : key));
        hr_buffer_puts(&pairs, i ? value : key);
    }
    schema->metadata = hr_arena_copy(schema->private_data, pairs.data, pairs.size);
}

static void export_schema(const char *name, const hr_type *type, bool is_entry, struct ArrowSchema *out)
{
    hr_arena *arena = start_schema(name, type->nullable ? HR_ARROW_NULLABLE : 0, type->members.count, out);
    out->format = format_of(arena, type);
    if (type->kind == HR_UUID || type->kind == HR_JSON)
        hr_arrow_set_metadata(out, HR_ARROW_EXTENSION, type->kind == HR_UUID ? "arrow.uuid" : "arrow.json");
    for (size_t i = 0; i < type->members.count; i++) {
        const hr_member *member = &type->members.items[i];
        const char *label = is_entry                  ? (i ? "value" : "key")
                            : member->name            ? member->name
                            : type->kind == HR_STRUCT ? hr_format(arena, "%zu", i + 1)
                            : type->kind == HR_MAP    ? "entries"
                                                      : "item";
        export_schema(label, member->type, type->kind == HR_MAP, out->children[i]);
    }
}

void hr_arrow_export_schema(const char *name, const hr_type *type, struct ArrowSchema *out)
{
    export_schema(name, type, false, out);
}

void hr_arrow_copy_schema(const struct ArrowSchema *schema, struct ArrowSchema *out)
{
    static const char *const keys[] = {HR_ARROW_EXTENSION, HR_ARROW_AS_TEXT, HR_ARROW_NAMELESS, HR_ARROW_INDEX};
    hr_arena *arena = start_schema(schema->name, schema->flags, (size_t)schema->n_children, out);
    out->format = hr_text_copy(arena, schema->format);
    for (size_t i = 0; i < HR_COUNT(keys); i++) {
        const char *value = hr_arrow_metadata(arena, schema, keys[i]);
        if (value)
            hr_arrow_set_metadata(out, keys[i], value);
    }
    for (int64_t i = 0; i < schema->n_children; i++)
        hr_arrow_copy_schema(schema->children[i], out->children[i]);
}

typedef struct holder {
    hr_column column; /* without its children */
    const void *buffers[3];
    struct ArrowArray **pointers;
    struct ArrowArray children[];
} holder;

static void release_array(struct ArrowArray *array)
{
    holder *held = array->private_data;
    for (int64_t i = 0; i < array->n_children; i++)
        HR_ARROW_RELEASE(&held->children[i]);
    hr_column_cleanup(&held->column);
    free((void *)held->pointers);
    free(held);
    array->release = NULL;
}

/* The two kinds whose layout is not Arrow's. Both fit where they are. */
static void repack(const hr_type *type, hr_column *column)
{
    for (size_t row = 0; type->kind == HR_BOOL && row < column->length; row++) {
        uint8_t *byte = &column->values.data[row / 8];
        *byte = (uint8_t)((row % 8 ? *byte : 0) | (column->values.data[row] != 0) << row % 8);
    }
    for (size_t row = 0; type->kind == HR_INTERVAL && row < column->length; row++) {
        uint8_t *slot = hr_column_slot(column, type, row);
        hr_interval value;
        memcpy(&value, slot, sizeof value);
        hr_store32(slot, (uint32_t)value.months);
        hr_store32(slot + 4, (uint32_t)value.days);
        hr_store64(slot + 8, (uint64_t)value.microseconds * 1000);
    }
}

void hr_arrow_export_column(const hr_type *type, hr_column *column, struct ArrowArray *out)
{
    size_t child_count = type->members.count, bitmap_size = (column->length + 7) / 8;
    holder *held = hr_alloc(sizeof *held + child_count * sizeof *held->children);
    held->pointers = (struct ArrowArray **)hr_alloc((child_count + 1) * sizeof *held->pointers);
    *out = (struct ArrowArray){(int64_t)column->length,  (int64_t)column->null_count,
                               .n_buffers = 1,           .n_children = (int64_t)child_count,
                               .buffers = held->buffers, .children = held->pointers,
                               .release = release_array, .private_data = held};
    repack(type, column);
    if (column->null_count) {
        hr_buffer_fill(&column->validity, 0xFF, bitmap_size - HR_MIN(bitmap_size, column->validity.size));
        held->buffers[0] = column->validity.data;
    }
    if (hr_type_is_bytes(type) || hr_type_is_sequence(type))
        held->buffers[out->n_buffers++] = column->offsets.data;
    if (!hr_type_is_nested(type))
        held->buffers[out->n_buffers++] = column->values.data;
    for (size_t i = 0; i < child_count; i++)
        hr_arrow_export_column(hr_type_child(type, i), &column->children[i], held->pointers[i] = &held->children[i]);
    held->column = (hr_column){.validity = column->validity, .offsets = column->offsets, .values = column->values};
    *column = (hr_column){.children = column->children, .child_count = column->child_count};
}
