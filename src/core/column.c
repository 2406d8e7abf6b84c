#include "core/column.h"

#include <stdlib.h>

void hr_batch_init(hr_batch *batch, size_t column_count)
{
    *batch = (hr_batch){.columns = hr_alloc(column_count * sizeof(hr_column)), .column_count = column_count};
}

void hr_batch_cleanup(hr_batch *batch)
{
    for (size_t i = 0; i < batch->column_count; i++)
        hr_column_cleanup(&batch->columns[i]);
    free(batch->columns);
    *batch = (hr_batch){0};
}

static bool has_ranges(const hr_type *type)
{
    return hr_type_is_bytes(type) || hr_type_is_sequence(type);
}

void hr_column_reset(hr_column *column, const hr_type *type)
{
    column->length = column->offsets.size = column->values.size = 0;
    hr_column_clear_nulls(column);
    hr_buffer_reserve(&column->values, 0);
    if (has_ranges(type))
        hr_buffer_fill(&column->offsets, 0, sizeof(int32_t));

    size_t needed = type->members.count;
    if (column->child_count < needed) {
        column->children = hr_realloc(column->children, needed * sizeof(hr_column));
        memset(column->children + column->child_count, 0, (needed - column->child_count) * sizeof(hr_column));
        column->child_count = needed;
    }
    for (size_t i = 0; i < needed; i++)
        hr_column_reset(&column->children[i], hr_type_child(type, i));
}

void hr_column_cleanup(hr_column *column)
{
    for (size_t i = 0; i < column->child_count; i++)
        hr_column_cleanup(&column->children[i]);
    free(column->children);
    hr_buffer_cleanup(&column->validity);
    hr_buffer_cleanup(&column->offsets);
    hr_buffer_cleanup(&column->values);
    *column = (hr_column){0};
}

void hr_column_set_null(hr_column *column, size_t row)
{
    if (row / 8 >= column->validity.size)
        hr_buffer_fill(&column->validity, 0xFF, row / 8 + 64 - column->validity.size);
    column->null_count += !hr_column_is_null(column, row);
    column->validity.data[row / 8] &= (uint8_t)~(1U << (row % 8));
}

void hr_column_clear_nulls(hr_column *column)
{
    column->null_count = column->validity.size = 0;
}

void hr_column_truncate(hr_column *column, const hr_type *type, size_t length)
{
    for (size_t row = column->length; row-- > length;) {
        if (hr_column_is_null(column, row)) {
            column->validity.data[row / 8] |= (uint8_t)(1U << (row % 8));
            column->null_count--;
        } else if (type->kind == HR_UNION) {
            size_t member = column->values.data[row];
            hr_column_truncate(&column->children[member], hr_type_child(type, member), hr_column_start(column, row));
        }
    }
    column->length = length;
    if (type->kind == HR_UNION) {
        column->values.size = length;
        column->offsets.size = length * sizeof(int32_t);
        return;
    }
    size_t end = has_ranges(type) ? hr_column_start(column, length) : length;
    column->offsets.size = has_ranges(type) ? (length + 1) * sizeof(int32_t) : 0;
    column->values.size = hr_type_is_bytes(type) ? end : length * type->width;
    for (size_t i = 0; i < type->members.count; i++)
        hr_column_truncate(&column->children[i], hr_type_child(type, i), end);
}

void hr_column_begin_member(hr_column *column, size_t member)
{
    hr_buffer_put(&column->values, (uint8_t)member);
    hr_column_end_row(column, column->children[member].length);
}

void hr_column_append_blank(hr_column *column, const hr_type *type)
{
    if (has_ranges(type)) {
        hr_column_end_row(column, hr_column_start(column, column->length));
    } else if (type->kind == HR_UNION) {
        hr_column_set_null(column, column->length);
        hr_column_begin_member(column, 0);
    } else {
        for (size_t i = 0; i < type->members.count; i++)
            hr_column_append_blank(&column->children[i], hr_type_child(type, i));
        hr_buffer_fill(&column->values, 0, type->width);
        column->length++;
    }
}

void hr_column_append_null(hr_column *column, const hr_type *type)
{
    hr_column_set_null(column, column->length);
    hr_column_append_blank(column, type);
}

void hr_column_append_row(hr_column *column, const hr_type *type, const hr_column *from, size_t row)
{
    if (hr_column_is_null(from, row)) {
        hr_column_append_null(column, type);
    } else if (hr_type_is_bytes(type)) {
        hr_column_append_bytes(column, hr_column_bytes(from, row));
    } else if (hr_type_is_sequence(type)) {
        for (size_t at = hr_column_start(from, row); at < hr_column_end(from, row); at++)
            hr_column_append_row(column->children, hr_type_child(type, 0), from->children, at);
        hr_column_end_row(column, column->children->length);
    } else if (type->kind == HR_UNION) {
        size_t member = from->values.data[row];
        hr_column_begin_member(column, member);
        hr_column_append_row(&column->children[member], hr_type_child(type, member), &from->children[member],
                             hr_column_start(from, row));
    } else {
        for (size_t i = 0; i < type->members.count; i++)
            hr_column_append_row(&column->children[i], hr_type_child(type, i), &from->children[i], row);
        hr_column_append_fixed(column, type, hr_column_slot(from, type, row));
    }
}
