/* A column is decoded only once hr_native_measure has proved it whole, so nothing here tests a length. */
#include "core/base/bounds.h"
#include "formats/native/measure.h"

typedef struct reader {
    const uint8_t *at;
    hr_column *dictionary;
    hr_error *err;
    size_t room; /* for what dictionaries and labels repeat, which the size on the wire does not show */
    bool is_full;
} reader;

static hr_status decode(reader *in, const hr_native_type *type, size_t rows, hr_column *out);

void hr_native_decoder_cleanup(hr_native_decoder *decoder)
{
    hr_column_cleanup(&decoder->dictionary);
}

static const uint8_t *take(reader *in, size_t size)
{
    in->at += size;
    return in->at - size;
}

static hr_status spend_room(reader *in, size_t size)
{
    in->is_full = size > in->room;
    in->room -= HR_MIN(size, in->room);
    return in->is_full ? hr_native_fail_damaged(in->err, "a block's values are past the limit of 1 GiB") : HR_OK;
}

static void decode_strings(reader *in, size_t rows, hr_column *out)
{
    const uint8_t *at = in->at;
    uint8_t *ends = hr_buffer_extend(&out->offsets, rows * sizeof(int32_t));
    for (size_t row = 0; row < rows; row++) {
        size_t size = *at & 0x7F;
        for (int shift = 7; *at++ >= 0x80; shift += 7)
            size |= (size_t)(*at & 0x7F) << shift;
        hr_copy_value(hr_buffer_extend(&out->values, size), at, size);
        at += size;
        hr_store32(ends + row * sizeof(int32_t), (uint32_t)out->values.size);
    }
    out->length = rows;
    in->at = at;
}

static hr_status decode_interval(const hr_type *type, int64_t count, hr_column *out, hr_error *err)
{
    hr_interval value;
    int64_t per_unit = type->scale == HR_NANOSECOND_SCALE ? 1000 : 1;
    if (count % per_unit ||
        __builtin_mul_overflow(count / per_unit, type->interval_unit.microseconds, &value.microseconds) ||
        __builtin_mul_overflow(count, type->interval_unit.days, &value.days) ||
        __builtin_mul_overflow(count, type->interval_unit.months, &value.months))
        return hr_fail(err, HR_ERR_DATA,
                       "an interval of %lld units is too long or too fine for months, days and "
                       "microseconds; read it with toInt64 in a --query",
                       (long long)count);
    hr_column_append_fixed(out, type, &value);
    return HR_OK;
}

static hr_status decode_label(reader *in, const hr_native_type *type, const uint8_t *value, hr_column *out)
{
    int code = type->width == 1 ? (int8_t)*value : (int16_t)hr_load16(value);
    if (code < type->lowest_code || code > type->highest_code || !type->labels[code - type->lowest_code].data)
        return hr_fail(in->err, HR_ERR_DATA, "the enum value %d has no label; read it with toInt16 in a --query", code);
    hr_column_append_bytes(out, type->labels[code - type->lowest_code]);
    return spend_room(in, type->labels[code - type->lowest_code].size);
}

static hr_status decode_value(reader *in, const hr_native_type *type, const uint8_t *value, hr_column *out)
{
    union {
        uint8_t bytes[16];
        hr_inet inet;
    } decoded = {.inet = {0}};
    switch (type->shape) {
    case HR_NATIVE_BFLOAT16:
        hr_store16(decoded.bytes + 2, hr_load16(value));
        break;
    case HR_NATIVE_UUID:
        hr_store_be64(decoded.bytes, hr_load64(value));
        hr_store_be64(decoded.bytes + 8, hr_load64(value + 8));
        break;
    case HR_NATIVE_IP:
        decoded.inet = (hr_inet){.version = type->core->inet_version, .prefix_bits = (uint8_t)(8 * type->width)};
        if (type->width == 4)
            hr_store_be32(decoded.inet.address, hr_load32(value));
        else
            memcpy(decoded.inet.address, value, sizeof decoded.inet.address);
        break;
    case HR_NATIVE_INTERVAL:
        return decode_interval(type->core, (int64_t)hr_load64(value), out, in->err);
    case HR_NATIVE_ENUM:
        return decode_label(in, type, value, out);
    default:
        hr_column_append_bytes(out, (hr_span){value, type->core->length});
        return HR_OK;
    }
    hr_column_append_fixed(out, type->core, &decoded);
    return HR_OK;
}

static hr_status decode_dictionary(reader *in, const hr_native_type *type, size_t rows, hr_column *out)
{
    const hr_native_type *entry = type->children.items[0];
    size_t width = (size_t)1 << (hr_load64(take(in, sizeof(uint64_t))) & 3);
    hr_column_reset(in->dictionary, entry->core);
    size_t entries = hr_load64(take(in, sizeof(uint64_t)));
    if (type->core->nullable)
        hr_column_set_null(in->dictionary, 0);
    HR_TRY(decode(in, entry, entries, in->dictionary));
    take(in, sizeof(uint64_t));
    for (size_t row = 0; row < rows; row++) {
        hr_column_append_row(out, entry->core, in->dictionary, hr_load_unsigned(take(in, width), width));
        if (out->values.size > in->room)
            break;
    }
    return spend_room(in, out->values.size);
}

static hr_status decode_variant(reader *in, const hr_native_type *type, size_t rows, hr_column *out)
{
    size_t counts[HR_NATIVE_NULL_VARIANT] = {0};
    const uint8_t *members = take(in, rows);
    for (size_t row = 0; row < rows; row++) {
        if (members[row] == HR_NATIVE_NULL_VARIANT) {
            hr_column_append_null(out, type->core);
        } else {
            hr_buffer_put(&out->values, members[row]);
            hr_column_end_row(out, counts[members[row]]++);
        }
    }
    for (size_t i = 0; i < type->children.count; i++)
        HR_TRY(decode(in, type->children.items[i], counts[i], &out->children[i]));
    return HR_OK;
}

/* Fills an empty column, in which the NULLs may already be marked. */
static hr_status decode(reader *in, const hr_native_type *type, size_t rows, hr_column *out)
{
    if (!rows)
        return HR_OK;
    switch (type->shape) {
    case HR_NATIVE_PLAIN:
        hr_buffer_append(&out->values, take(in, rows * type->width), rows * type->width);
        out->length = rows;
        return HR_OK;
    case HR_NATIVE_STRING:
        decode_strings(in, rows, out);
        return HR_OK;
    case HR_NATIVE_NULLABLE: {
        const uint8_t *nulls = take(in, rows);
        for (size_t row = 0; row < rows; row++)
            if (nulls[row])
                hr_column_set_null(out, row);
        return decode(in, type->children.items[0], rows, out);
    }
    case HR_NATIVE_LOW_CARDINALITY:
        return decode_dictionary(in, type, rows, out);
    case HR_NATIVE_ARRAY:
        for (size_t row = 0; row < rows; row++)
            hr_column_end_row(out, hr_load64(take(in, sizeof(uint64_t))));
        return decode(in, type->children.items[0], hr_column_start(out, rows), out->children);
    case HR_NATIVE_TUPLE:
        take(in, type->children.count ? 0 : rows);
        out->length = rows;
        for (size_t i = 0; i < type->children.count; i++)
            HR_TRY(decode(in, type->children.items[i], rows, &out->children[i]));
        return HR_OK;
    case HR_NATIVE_VARIANT:
        return decode_variant(in, type, rows, out);
    case HR_NATIVE_DYNAMIC:
    case HR_NATIVE_JSON:
        return hr_fail(in->err, HR_ERR_DATA, "Dynamic and JSON values can only be read as text, or for ClickHouse");
    default:
        for (size_t row = 0; row < rows; row++) {
            const uint8_t *value = take(in, type->width);
            /* Under a NULL lies whatever the server left there. */
            if (hr_column_is_null(out, row))
                hr_column_append_blank(out, type->core);
            else
                HR_TRY(decode_value(in, type, value, out));
        }
        return HR_OK;
    }
}

/* The server leaves zones out of the names that it announces, so the text alone does not decide. */
hr_status hr_native_check_type(const hr_native_column *column, hr_span announced, hr_error *err)
{
    if (hr_span_is(announced, column->type_name))
        return HR_OK;
    HR_AUTO(hr_arena) arena = {0};
    hr_native_parsed parsed;
    const char *name = hr_arena_copy(&arena, announced.data, announced.size);
    HR_TRY(hr_native_parse_type(&arena, name, (hr_native_years){0}, &parsed, err));
    if (!hr_native_same_type(parsed.type, column->type))
        return hr_fail(err, HR_ERR_SERVER, "it arrives as %s where %s was expected; was the table altered meanwhile?",
                       name, column->type_name);
    return HR_OK;
}

static bool may_split(const hr_native_decoder *decoder, size_t rows)
{
    return decoder->max_block_bytes && rows > 1;
}

static hr_status take_column(hr_native_decoder *decoder, hr_native_cursor *in, size_t rows, hr_column *out,
                             hr_error *err)
{
    static const hr_type opaque = {.kind = HR_OPAQUE};
    const hr_native_column *column = &decoder->layout.columns[decoder->next_column];
    hr_span name = hr_native_take_string(in), announced = hr_native_take_string(in);
    if (!hr_native_cursor_ok(in))
        return HR_OK;
    if (decoder->is_strict && !(hr_span_is(name, column->name) && hr_span_is(announced, column->type_name)))
        return hr_native_fail_damaged(err, "a block has another column in its place");
    if (!decoder->types_checked)
        HR_TRY(hr_native_check_type(column, announced, err));
    const uint8_t *prefix = in->at;
    reader data = {hr_native_measure(in, column->type, rows), &decoder->dictionary, err, decoder->room};
    /* A block has no row boundaries, but its largest row is no smaller than the mean. */
    size_t row_bytes = decoder->mean_row_bytes + ((size_t)(in->at - data.at) + in->missing) / HR_MAX(rows, 1);
    if (row_bytes > decoder->max_row_bytes && !in->damage)
        in->oversized = HR_MAX(in->oversized, row_bytes);
    if (!hr_native_cursor_ok(in))
        return HR_OK;
    decoder->mean_row_bytes = row_bytes;
    hr_column_reset(out, column->opaque ? &opaque : column->type->core);
    if (!column->opaque) {
        hr_status status = decode(&data, column->type, rows, out);
        decoder->room = data.room;
        decoder->is_too_large = data.is_full && may_split(decoder, rows);
        return decoder->is_too_large ? HR_OK : status;
    }
    hr_buffer_append(&out->values, prefix, (size_t)(in->at - prefix));
    out->length = rows;
    return HR_OK;
}

static hr_status take_block_header(hr_native_decoder *decoder, hr_native_cursor *in, hr_batch *batch, hr_error *err)
{
    uint64_t columns = hr_native_take_varint(in);
    const uint8_t *after_columns = in->at;
    uint64_t rows = hr_native_take_varint(in);
    if (!hr_native_cursor_ok(in))
        return HR_OK;
    decoder->awaits_block = after_columns[-1] == 0;
    if (columns != decoder->layout.count || rows > HR_MAX_BATCH_BYTES)
        return hr_native_fail_damaged(err, "a block does not have the columns that were expected");
    batch->rows = rows;
    batch->source_bytes = decoder->mean_row_bytes = 0;
    decoder->room = may_split(decoder, rows) ? decoder->max_block_bytes : HR_MAX_BATCH_BYTES;
    return HR_OK;
}

hr_status hr_native_decode(hr_native_decoder *decoder, hr_span *input, hr_batch *batch, bool *complete, hr_error *err)
{
    *complete = false;
    decoder->wanted = 0;
    while (!decoder->in_block || decoder->next_column < decoder->layout.count) {
        hr_native_cursor in = {input->data, input->data + input->size, .max_value_bytes = decoder->max_row_bytes};
        if (!decoder->in_block)
            HR_TRY(take_block_header(decoder, &in, batch, err));
        else if (take_column(decoder, &in, batch->rows, &batch->columns[decoder->next_column], err) != HR_OK)
            return hr_error_prepend(err, "column \"%s\": ", decoder->layout.columns[decoder->next_column].name);
        size_t taken = (size_t)(in.at - input->data);
        if (in.oversized)
            return hr_fail_row_size(err, in.oversized, decoder->max_row_bytes);
        if (decoder->in_block && may_split(decoder, batch->rows))
            decoder->is_too_large |= in.is_past_limit || (in.missing && batch->source_bytes + input->size + in.missing >
                                                                            decoder->max_block_bytes);
        if (decoder->is_too_large)
            return HR_OK;
        if (in.damage || taken > HR_MAX_BATCH_BYTES)
            return hr_native_fail_damaged(err,
                                          in.damage ? in.damage : "a column of one block is past the limit of 1 GiB");
        if (in.missing) {
            decoder->wanted = input->size + in.missing;
            return HR_OK;
        }
        *input = (hr_span){in.at, input->size - taken};
        batch->source_bytes += taken;
        decoder->next_column += decoder->in_block;
        decoder->in_block = true;
    }
    decoder->in_block = false;
    decoder->next_column = 0;
    decoder->types_checked = *complete = true;
    return HR_OK;
}
