#include "connectors/file/delta/scan.h"

#include <strings.h>

#include "connectors/file/delta/partition_zone.h"

/* The way from what a file stores to a type of the table. */
typedef struct hr_conversion {
    const hr_type *type;
    bool is_stored;
    size_t place;        /* among the stored members of its parent */
    const hr_cast *cast; /* of a scalar that is stored in another type, as in INT96 */
    struct hr_conversion *children;
} conversion;

void hr_delta_scan_cleanup(hr_delta_scan *self)
{
    hr_parquet_scan_cleanup(&self->parquet);
    hr_batch_cleanup(&self->stored);
    hr_caster_cleanup(&self->caster);
    hr_arena_cleanup(&self->arena);
}

/* Names in a Delta table have no case. Gives the count where there is none. */
static size_t find_member(const hr_type *parent, const char *name)
{
    size_t found = parent->members.count;
    for (size_t i = 0; i < parent->members.count; i++) {
        const char *stored = parent->members.items[i].name;
        if (hr_text_equal(stored, name))
            return i;
        if (stored && strcasecmp(stored, name) == 0)
            found = i;
    }
    return found;
}

/* False if the stored type cannot stand for the table's. */
static bool plan(hr_arena *arena, const hr_type *from, bool is_map_entry, conversion *self)
{
    const hr_type *to = self->type;
    self->is_stored = true;
    if (hr_type_is_bytes(from) && hr_type_is_bytes(to))
        return true;
    bool was_widened =
        (hr_type_is_summable(from) && hr_type_is_summable(to)) || (from->kind == HR_DATE && to->kind == HR_TIMESTAMP);
    if (from->kind != to->kind && !was_widened)
        return false;
    if (!hr_type_is_nested(to)) {
        if (from->kind == to->kind && from->width == to->width && from->scale == to->scale &&
            from->is_unsigned == to->is_unsigned && from->precision <= to->precision)
            return true;
        self->cast = hr_cast_choose(arena, from, hr_type_with_nulls(arena, to, true), &(hr_cast_rules){0});
        return self->cast != NULL;
    }
    self->children = HR_NEW(arena, conversion, to->members.count);
    for (size_t i = 0; i < to->members.count; i++) {
        const hr_member *member = &to->members.items[i];
        conversion *child = &self->children[i];
        *child = (conversion){member->type,
                              .place = to->kind == HR_STRUCT && !is_map_entry ? find_member(from, member->name) : i};
        if (child->place < from->members.count
                ? !plan(arena, hr_type_child(from, child->place), to->kind == HR_MAP, child)
                : !member->type->nullable)
            return false;
    }
    return true;
}

static hr_status choose_column(hr_delta_scan *self, const hr_delta_file *file, size_t index, hr_error *err)
{
    const hr_field *field = &self->fields->items[index];
    const hr_parquet_node *root = &self->parquet.footer->schema.root;
    hr_column *constant = &self->stored.columns[index];
    size_t place = find_member(root->type, field->name);
    bool is_partition = hr_texts_contain(&self->table->partition_columns, field->name);
    self->conversions[index].type = field->type;
    if (is_partition || place == root->children.count) {
        const char *value = NULL;
        if (is_partition)
            HR_TRY(hr_delta_find_partition(&self->arena, file, field, &value, err));
        hr_column_reset(constant, field->type);
        if (!hr_delta_read_partition_value(field->type, value, file->zone, constant))
            return hr_fail(err, HR_ERR_DATA, "its partition's value \"%.100s\" of column \"%s\" cannot be read as %s",
                           value, field->name, field->declared);
        return HR_OK;
    }
    const hr_parquet_node *column = self->parquet.decoder.columns[index] = &root->children.items[place];
    HR_TRY(hr_parquet_check_column(column, err));
    if (!plan(&self->arena, column->type, false, &self->conversions[index]))
        return hr_fail(err, HR_ERR_DATA, "its column \"%s\" has another type than the table's %s", field->name,
                       field->declared);
    return HR_OK;
}

static hr_status explain_failure(hr_delta_scan *self, hr_error *err)
{
    hr_file_info now;
    if (self->table->storage->stat(&self->arena, self->file.path, self->context, &now, &(hr_error){0}) == HR_OK &&
        now.type == HR_FILE_MISSING)
        return hr_fail(err, HR_ERR_DATA, "it is gone; a vacuum may have deleted the files of this version");
    return err->status;
}

hr_status hr_delta_scan_open(hr_delta_scan *self, const hr_delta_file *file, uint64_t start, uint64_t end,
                             hr_error *err)
{
    size_t count = self->fields->count;
    self->file =
        (hr_file_info){hr_format(&self->arena, "%s%s", self->table->folder, file->name), HR_FILE_REGULAR, file->size};
    self->parquet = (hr_parquet_scan){&self->file, self->context, start, end};
    self->conversions = HR_NEW(&self->arena, conversion, count);
    hr_batch_init(&self->stored, count);
    if (hr_parquet_scan_open(&self->parquet, &self->arena, count, self->table->endpoint->max_row_bytes, err) != HR_OK)
        return explain_failure(self, err);
    for (size_t i = 0; i < count; i++)
        HR_TRY(choose_column(self, file, i, err));
    return HR_OK;
}

/* Moves the stored values to a column that has been reset. False if one does not fit. */
static bool convert(hr_caster *caster, const conversion *self, hr_column *from, hr_column *to)
{
    if (self->cast) {
        hr_cast_column(caster, self->cast, from);
        if (caster->refusals.count)
            return false;
    }
    /* They trade their buffers, and each keeps its children. */
    hr_column spare = *to;
    *to = (hr_column){from->length, from->null_count, from->validity,   from->offsets,
                      from->values, spare.children,   spare.child_count};
    *from = (hr_column){0, 0, spare.validity, spare.offsets, spare.values, from->children, from->child_count};
    for (size_t i = 0; i < self->type->members.count; i++) {
        const conversion *child = &self->children[i];
        if (child->is_stored && !convert(caster, child, &from->children[child->place], &to->children[i]))
            return false;
        while (!child->is_stored && to->children[i].length < to->length)
            hr_column_append_null(&to->children[i], child->type);
    }
    return true;
}

hr_status hr_delta_scan_read(hr_delta_scan *self, hr_batch *batch, hr_error *err)
{
    HR_TRY(hr_parquet_scan_read(&self->parquet, &self->stored, err));
    batch->rows = self->stored.rows;
    batch->source_bytes = self->stored.source_bytes;
    for (size_t i = 0; batch->rows && i < self->fields->count; i++) {
        const hr_field *field = &self->fields->items[i];
        const conversion *each = &self->conversions[i];
        hr_column *column = &batch->columns[i];
        hr_column_reset(column, field->type);
        while (!each->is_stored && column->length < batch->rows)
            hr_column_append_row(column, field->type, &self->stored.columns[i], 0);
        if ((each->is_stored && !convert(&self->caster, each, &self->stored.columns[i], column)) ||
            (column->null_count && !field->type->nullable))
            return hr_fail(err, HR_ERR_DATA, "a value of its column \"%s\" does not fit the table's %s%s", field->name,
                           field->declared, field->type->nullable ? "" : " NOT NULL");
    }
    return HR_OK;
}

hr_status hr_delta_visit(const hr_delta_table *table, const hr_delta_file *file, const hr_fields *fields,
                         hr_delta_visitor *visit, void *state, hr_error *err)
{
    HR_AUTO(hr_delta_scan) scan = {table, fields, table->endpoint->context};
    HR_AUTO(hr_batch) batch = {0};
    hr_batch_init(&batch, fields->count);
    hr_status status = hr_delta_scan_open(&scan, file, 0, UINT64_MAX, err);
    while (status == HR_OK && (status = hr_delta_scan_read(&scan, &batch, err)) == HR_OK && batch.rows) {
        HR_TRY(hr_context_check(scan.context, err));
        HR_TRY(visit(state, &batch, err));
    }
    return status == HR_OK ? HR_OK : hr_error_prepend(err, "%s: ", scan.file.path);
}
