#include "formats/native/native.h"

enum { LONGEST_VARINT = 10 };

static void encode(const hr_native_type *type, const hr_column *column, hr_buffer *out);

static inline uint8_t *write_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at = (uint8_t)value;
    return at + 1;
}

void hr_native_put_varint(hr_buffer *out, uint64_t value)
{
    uint8_t *end = write_varint(hr_buffer_reserve(out, LONGEST_VARINT), value);
    out->size = (size_t)(end - out->data);
}

static void put_string(hr_buffer *out, const char *text)
{
    hr_native_put_varint(out, strlen(text));
    hr_buffer_puts(out, text);
}

static void put_word(hr_buffer *out, uint64_t value)
{
    hr_store64(hr_buffer_extend(out, sizeof value), value);
}

static void encode_strings(const hr_column *column, hr_buffer *out)
{
    /* A length takes one byte, and at most one more for each 128 bytes that it counts. */
    uint8_t *at = hr_buffer_reserve(out, column->length + column->values.size + column->values.size / 128);
    const int32_t *offsets = hr_column_offsets(column);
    const uint8_t *values = column->values.data;
    for (size_t row = 0, rows = column->length; row < rows; row++) {
        size_t start = (size_t)offsets[row], size = (size_t)offsets[row + 1] - start;
        at = write_varint(at, size);
        hr_copy_value(at, values + start, size);
        at += size;
    }
    out->size = (size_t)(at - out->data);
}

static void encode_nulls(const hr_column *column, hr_buffer *out)
{
    uint8_t *nulls = hr_buffer_extend(out, column->length);
    size_t bytes = HR_MIN(column->validity.size, (column->length + 7) / 8);
    memset(nulls, 0, column->length);
    for (size_t i = 0; i < bytes; i++) {
        /* Spreads eight bits over eight bytes. */
        uint64_t spread = (uint8_t)~column->validity.data[i] * UINT64_C(0x0101010101010101) & 0x8040201008040201;
        hr_store64(nulls + 8 * i, (spread + 0x7F7F7F7F7F7F7F7F) >> 7 & 0x0101010101010101);
    }
}

static int64_t interval_count(const hr_type *type, const hr_interval *value)
{
    hr_interval unit = type->interval_unit;
    if (unit.months || unit.days)
        return unit.months ? value->months / unit.months : value->days / unit.days;
    return value->microseconds / unit.microseconds * (type->scale == HR_NANOSECOND_SCALE ? 1000 : 1);
}

/* The wire's bytes are zero to begin with, which is what a blank becomes. */
static void encode_value(const hr_native_type *type, const hr_column *column, size_t row, uint8_t *wire)
{
    const uint8_t *slot = hr_column_slot(column, type->core, row);
    switch (type->shape) {
    case HR_NATIVE_BFLOAT16:
        hr_store16(wire, hr_load16(slot + 2));
        break;
    case HR_NATIVE_UUID:
        hr_store64(wire, hr_load_be64(slot));
        hr_store64(wire + 8, hr_load_be64(slot + 8));
        break;
    case HR_NATIVE_IP:
        if (type->width == 4)
            hr_store32(wire, hr_load_be32(((const hr_inet *)slot)->address));
        else
            memcpy(wire, ((const hr_inet *)slot)->address, type->width);
        break;
    case HR_NATIVE_INTERVAL:
        hr_store64(wire, (uint64_t)interval_count(type->core, (const void *)slot));
        break;
    case HR_NATIVE_ENUM: {
        const hr_label *label = hr_type_find_label(type->core, hr_column_bytes(column, row));
        int code = label ? label->code : type->lowest_code;
        memcpy(wire, &code, type->width);
        break;
    }
    default:
        memcpy(wire, hr_column_bytes(column, row).data, HR_MIN(hr_column_bytes(column, row).size, type->width));
        break;
    }
}

/* Each row gets an entry of its own: the server has to hash them into its own dictionary in any case. */
static void encode_dictionary(const hr_native_type *type, const hr_column *column, hr_buffer *out)
{
    const hr_native_type *entry = type->children.items[0];
    size_t first = type->core->nullable;
    put_word(out, HR_NATIVE_DICTIONARY_IN_BLOCK + 2);
    put_word(out, first + column->length);
    hr_buffer_fill(out, 0, first * HR_MAX(entry->width, 1));
    encode(entry, column, out);
    put_word(out, column->length);
    uint8_t *indexes = hr_buffer_extend(out, column->length * sizeof(uint32_t));
    for (size_t row = 0; row < column->length; row++)
        hr_store32(indexes + row * sizeof(uint32_t), hr_column_is_null(column, row) ? 0 : (uint32_t)(first + row));
}

static void encode_documents(const hr_column *column, hr_buffer *out)
{
    for (size_t row = 0; row < column->length; row++) {
        hr_span document = hr_column_bytes(column, row);
        /* The server parses the blank under a NULL too. */
        document = document.size ? document : hr_span_of("{}");
        hr_native_put_varint(out, document.size);
        hr_buffer_append(out, document.data, document.size);
    }
}

static void encode_children(const hr_native_type *type, const hr_column *column, hr_buffer *out)
{
    for (size_t i = 0; i < type->children.count; i++)
        encode(type->children.items[i], &column->children[i], out);
}

static void encode(const hr_native_type *type, const hr_column *column, hr_buffer *out)
{
    size_t rows = column->length;
    if (!rows)
        return;
    switch (type->shape) {
    case HR_NATIVE_PLAIN:
        hr_buffer_append(out, column->values.data, rows * type->width);
        break;
    case HR_NATIVE_STRING:
        encode_strings(column, out);
        break;
    case HR_NATIVE_JSON:
        encode_documents(column, out);
        break;
    case HR_NATIVE_NULLABLE:
        encode_nulls(column, out);
        encode(type->children.items[0], column, out);
        break;
    case HR_NATIVE_LOW_CARDINALITY:
        encode_dictionary(type, column, out);
        break;
    case HR_NATIVE_ARRAY:
        for (size_t row = 0; row < rows; row++)
            put_word(out, hr_column_end(column, row));
        encode_children(type, column, out);
        break;
    case HR_NATIVE_TUPLE:
        hr_buffer_fill(out, '0', type->children.count ? 0 : rows);
        encode_children(type, column, out);
        break;
    case HR_NATIVE_VARIANT:
        for (size_t row = 0; row < rows; row++)
            hr_buffer_put(out, hr_column_is_null(column, row) ? HR_NATIVE_NULL_VARIANT : column->values.data[row]);
        encode_children(type, column, out);
        break;
    default:
        hr_buffer_fill(out, 0, rows * type->width);
        for (size_t row = 0; row < rows; row++)
            encode_value(type, column, row, out->data + out->size - (rows - row) * type->width);
        break;
    }
}

static void encode_prefix(const hr_native_type *type, hr_buffer *out)
{
    if (type->shape == HR_NATIVE_JSON) {
        put_word(out, HR_NATIVE_JSON_AS_STRING);
        return;
    }
    if (type->shape == HR_NATIVE_LOW_CARDINALITY)
        put_word(out, HR_NATIVE_DICTIONARY_VERSION);
    if (type->shape == HR_NATIVE_VARIANT)
        put_word(out, 0);
    HR_EACH (child, &type->children)
        encode_prefix(*child, out);
}

static void encode_rows(const hr_native_layout *layout, const hr_batch *batch, hr_buffer *out)
{
    hr_native_put_varint(out, batch->rows);
    for (size_t i = 0; i < layout->count; i++) {
        const hr_native_column *column = &layout->columns[i];
        put_string(out, column->name);
        put_string(out, column->type_name);
        if (column->opaque) {
            hr_buffer_append(out, batch->columns[i].values.data, batch->columns[i].values.size);
        } else if (batch->rows) {
            encode_prefix(column->type, out);
            encode(column->type, &batch->columns[i], out);
        }
    }
}

void hr_native_encode(const hr_native_layout *layout, const hr_batch *batch, hr_buffer *out)
{
    hr_native_put_varint(out, layout->count);
    encode_rows(layout, batch, out);
}

void hr_native_encode_with_sequel(const hr_native_layout *layout, const hr_batch *batch, hr_buffer *out)
{
    hr_native_put_varint(out, layout->count);
    out->data[out->size - 1] |= 0x80;
    hr_buffer_put(out, 0);
    encode_rows(layout, batch, out);
}
