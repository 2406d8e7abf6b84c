#include "connectors/file/delta/range.h"

#include <float.h>
#include <math.h>

#include "connectors/file/delta/partition_zone.h"
#include "core/text/value_parse.h"

int hr_delta_compare(const hr_type *type, hr_delta_value a, hr_delta_value b)
{
    if (hr_type_is_bytes(type))
        return hr_span_compare(hr_column_bytes(a.column, a.row), hr_column_bytes(b.column, b.row));
    if (type->kind == HR_FLOAT) {
        double x = hr_column_float(a.column, type, a.row), y = hr_column_float(b.column, type, b.row);
        return isnan(x) || isnan(y) ? (isnan(x) != 0) - (isnan(y) != 0) : (x > y) - (x < y);
    }
    hr_int128 x = hr_column_counted(a.column, type, a.row), y = hr_column_counted(b.column, type, b.row);
    return (x > y) - (x < y);
}

hr_delta_range hr_delta_range_of_rows(const hr_type *type, const hr_column *column, size_t first, size_t end)
{
    hr_delta_range range = {.is_bounded = !hr_type_is_nested(type)};
    for (hr_delta_value value = {column, first}; value.row < end; value.row++) {
        if (hr_column_is_null(column, value.row)) {
            range.may_have_nulls = true;
        } else if (!range.may_have_values || !range.is_bounded) {
            range.may_have_values = true;
            range.low = range.high = value;
        } else if (hr_delta_compare(type, value, range.high) > 0) {
            range.high = value;
        } else if (hr_delta_compare(type, value, range.low) < 0) {
            range.low = value;
        }
    }
    return range;
}

/* Some writers leave NaN out of a float's bounds, and some pass a decimal's through a double. */
static bool has_sure_bounds(const hr_type *type)
{
    return type->kind == HR_TEXT ||
           (hr_type_is_counted(type) && (type->kind != HR_DECIMAL || type->precision <= DBL_DIG));
}

/* Writers cut timestamps and long texts short, so these are moved outwards. */
static bool append_bound(const hr_type *type, hr_json_value json, bool is_high, hr_column *store)
{
    HR_AUTO(hr_parser) parser = {0};
    HR_AUTO(hr_buffer) unescaped = {0};
    size_t row = store->length;
    if (json.kind == HR_TOKEN_NULL || (type->kind == HR_TEXT && json.kind != HR_TOKEN_STRING))
        return false;
    hr_span text = json.kind == HR_TOKEN_STRING ? hr_json_unescaped(json, &unescaped) : json.text;
    if (hr_value_parse(&parser, type, text, store) != HR_FITS) {
        hr_column_truncate(store, type, row);
        return false;
    }
    if (type->kind == HR_TIMESTAMP) {
        hr_int128 moved = hr_column_counted(store, type, row) + (is_high ? 1 : -1) * hr_power_of_ten(type->scale);
        hr_column_truncate(store, type, row);
        hr_column_append_counted(store, type, HR_MAX(HR_MIN(moved, type->max), type->min));
    } else if (type->kind == HR_TEXT && is_high) {
        hr_column_truncate(store, type, row);
        hr_buffer_append(&store->values, text.data, text.size);
        hr_column_append_bytes(store, hr_span_of("\xff"));
    }
    return true;
}

hr_delta_range hr_delta_range_of_file(const hr_delta_table *table, const hr_delta_file *file, const hr_field *field,
                                      hr_column *store)
{
    HR_AUTO(hr_arena) arena = {0};
    HR_AUTO(hr_buffer) text = {0};
    const hr_type *type = field->type;
    size_t row = store->length;
    hr_delta_range range = {
        .may_have_nulls = true, .may_have_values = true, .low = {store, row}, .high = {store, row + 1}};
    if (hr_texts_contain(&table->partition_columns, field->name)) {
        const char *value;
        if (hr_delta_find_partition(&arena, file, field, &value, &(hr_error){0}) == HR_OK &&
            hr_delta_read_partition_value(type, value, file->zone, store))
            return hr_delta_range_of_rows(type, store, row, row + 1);
        hr_column_truncate(store, type, row);
        return range;
    }
    hr_json_value stats = hr_json_document(hr_json_unescaped(hr_json_member(file->action, "stats"), &text));
    hr_json_value nulls = hr_json_member(hr_json_member(stats, "nullCount"), field->name);
    if (!hr_type_is_nested(type) && nulls.kind == HR_TOKEN_NUMBER) {
        range.may_have_nulls = !hr_span_is(nulls.text, "0");
        range.may_have_values = hr_span_compare(nulls.text, hr_json_member(stats, "numRecords").text) != 0;
    }
    range.is_bounded =
        has_sure_bounds(type) &&
        append_bound(type, hr_json_member(hr_json_member(stats, "minValues"), field->name), false, store) &&
        append_bound(type, hr_json_member(hr_json_member(stats, "maxValues"), field->name), true, store);
    return range;
}

bool hr_delta_ranges_meet(const hr_type *type, const hr_delta_range *a, const hr_delta_range *b)
{
    if (a->may_have_nulls && b->may_have_nulls)
        return true;
    if (!a->may_have_values || !b->may_have_values)
        return false;
    return !a->is_bounded || !b->is_bounded ||
           (hr_delta_compare(type, a->low, b->high) <= 0 && hr_delta_compare(type, b->low, a->high) <= 0);
}
