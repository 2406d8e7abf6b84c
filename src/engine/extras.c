#include "engine/extras.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/digits.h"
#include "core/value_format.h"

enum { HASH_DIGITS = 32, MICROSECOND_SCALE = 6, ROW_BITS = 40 };

static const char *const meta_names[] = {
    [HR_EXTRA_ROW_HASH] = "row_hash", [HR_EXTRA_LOAD_UUID] = "load_uuid", [HR_EXTRA_LOAD_DATETIME] = "load_datetime"};

static hr_type *load_time_type(hr_arena *arena, int scale)
{
    hr_type *type =
        hr_type_temporal(arena, HR_TIMESTAMP, sizeof(int64_t), scale, 0, UINT32_MAX * hr_power_of_ten(scale));
    type->zoned = true;
    return type;
}

static hr_passage make_extra(hr_arena *arena, hr_extra extra, const char *name)
{
    static const char *const declared[] = {"text", "uuid", "timestamp", "integer"};
    hr_type *type = extra == HR_EXTRA_ROW_HASH    ? hr_type_clean_text(arena)
                    : extra == HR_EXTRA_LOAD_UUID ? hr_type_new(arena, HR_UUID)
                    : extra == HR_EXTRA_ORDER     ? hr_type_integer(arena, sizeof(int64_t), false)
                                                  : load_time_type(arena, MICROSECOND_SCALE);
    type->length = extra == HR_EXTRA_ROW_HASH ? HASH_DIGITS : 0;
    return (hr_passage){{name, declared[extra], type}, .extra = extra};
}

hr_status hr_extra_from_word(hr_arena *arena, const char *word, hr_passage *passage, hr_error *err)
{
    hr_texts parts = hr_split(arena, word, ':'), known = {0};
    for (hr_extra extra = 0; extra < HR_COUNT(meta_names); extra++) {
        if (hr_text_equal(parts.items[0], meta_names[extra]) && parts.count <= 2 && *parts.items[parts.count - 1]) {
            *passage = make_extra(arena, extra, hr_unquote(arena, parts.items[parts.count - 1]));
            return HR_OK;
        }
        *HR_PUSH(arena, &known) = meta_names[extra];
    }
    return hr_fail(err, HR_ERR_USAGE, "--meta: \"%s\" is not one of %s, with or without :NAME%s", word,
                   hr_join(arena, &known, ", "), hr_suggest(arena, parts.items[0], &known));
}

hr_passage hr_extra_order(hr_arena *arena)
{
    return make_extra(arena, HR_EXTRA_ORDER, HR_OWN_PREFIX "order");
}

void hr_extra_fit(hr_arena *arena, hr_passage *passage)
{
    const hr_type *target = passage->target.type;
    if (passage->extra == HR_EXTRA_LOAD_DATETIME && target->kind == HR_TIMESTAMP)
        passage->source.type = load_time_type(arena, HR_MIN(target->scale, MICROSECOND_SCALE));
}

/* A value as every database would have it: a number without spare zeros, true as 1, and a time without its "+00". */
static void write_canonical(hr_buffer *out, hr_buffer *text, const hr_type *type, const hr_column *column, size_t row)
{
    hr_digits digits;
    if (type->kind == HR_BOOL) {
        hr_buffer_put(out, column->values.data[row] ? '1' : '0');
    } else if (!hr_type_is_numeric(type) || type->kind == HR_INTEGER) {
        hr_type plain = *type;
        plain.zoned = false;
        hr_value_format(out, &plain, column, row);
    } else {
        text->size = 0;
        hr_value_format(text, type, column, row);
        if (!hr_digits_read(hr_buffer_span(text), &digits) || digits.class != HR_FINITE)
            hr_buffer_append(out, text->data, text->size);
        else if (hr_digits_zero(&digits))
            hr_buffer_put(out, '0');
        else
            hr_digits_write(out, &digits, HR_MAX(-digits.low, 0));
    }
}

/* Users store these hashes, so their recipe is fixed; docs/commands.md has it. */
static void fill_hashes(const hr_fields *fields, const hr_batch *batch, hr_column *hashes)
{
    HR_AUTO(hr_buffer) bytes = {0};
    HR_AUTO(hr_buffer) text = {0};
    for (size_t row = 0; row < batch->rows; row++) {
        bytes.size = 0;
        for (size_t i = 0; i < fields->count; i++) {
            hr_buffer_fill(&bytes, 0xFF, sizeof(uint32_t));
            if (hr_column_is_null(&batch->columns[i], row))
                continue;
            size_t start = bytes.size;
            write_canonical(&bytes, &text, fields->items[i].type, &batch->columns[i], row);
            hr_store32(bytes.data + start - sizeof(uint32_t), (uint32_t)(bytes.size - start));
        }
        XXH128_canonical_t hash;
        XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes.data, bytes.size));
        hr_format_hex(&hashes->values, hash.digest, sizeof hash.digest);
        hr_column_end_row(hashes, hashes->values.size);
    }
}

void hr_extra_fill(const hr_run *run, const hr_transfer *transfer, const hr_passage *passage, const hr_batch *batch,
                   size_t slice, uint64_t first_row, hr_column *column)
{
    const hr_type *type = passage->arriving;
    hr_column_reset(column, type);
    if (passage->extra == HR_EXTRA_ROW_HASH) {
        fill_hashes(&transfer->reading.fields, batch, column);
        return;
    }
    hr_int128 time = run->started_at / hr_power_of_ten(MICROSECOND_SCALE - type->scale);
    for (uint64_t row = first_row; row < first_row + batch->rows; row++) {
        if (passage->extra == HR_EXTRA_LOAD_UUID)
            hr_column_append_fixed(column, type, run->uuid);
        else
            hr_column_append_counted(column, type, passage->extra == HR_EXTRA_ORDER ? (slice << ROW_BITS) + row : time);
    }
}
