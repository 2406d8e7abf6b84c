#include "engine/design/edits.h"

#include <ctype.h>

#include "sql/defaults.h"

static const char *translate(const hr_carrier *self, const char *sql, const hr_type *type)
{
    const hr_dialect *dialect = self->sink->connector->dialect;
    return hr_sql_translate_default(&self->run->arena, dialect, sql, type, dialect, self->ddl, type);
}

/* What is left of a text that a catalog has garbled, or of JSON that it has spaced in its own way. */
static const char *skeleton(hr_arena *arena, const char *sql)
{
    HR_AUTO(hr_buffer) kept = {0};
    for (; *sql; sql++)
        if (isascii(*sql) && *sql != '?' && *sql != ' ')
            hr_buffer_put(&kept, (uint8_t)*sql);
    return hr_text_from(arena, &kept);
}

/* A catalog has its own spelling of the default that it was given. Either may be NULL. */
static bool is_same_default(const hr_carrier *self, const char *shown, const char *written, const hr_type *type,
                            bool is_unsure)
{
    hr_arena *arena = &self->run->arena;
    if (!shown || !written)
        return shown == written;
    if (hr_text_equal(shown, written) || hr_text_equal(shown, hr_format(arena, "(%s)", written)))
        return true;
    const char *plain = translate(self, shown, type);
    if (!plain)
        return false;
    if (is_unsure || type->kind == HR_JSON)
        return hr_text_equal(skeleton(arena, plain), skeleton(arena, written));
    return hr_text_equal(plain, written) || hr_text_equal(plain, translate(self, written, type));
}

/* `given` is what the mirror gave the column. */
static void compare_default(const hr_carrier *self, hr_mirrored *table, const hr_field *field, const char *shown,
                            const char *given)
{
    bool is_unsure = false;
    if (self->ddl->default_of)
        shown = self->ddl->default_of(field, &is_unsure);
    if (shown && (!*shown || hr_sql_default_is_null(shown)))
        shown = NULL;
    if (!is_same_default(self, shown, given, field->type, is_unsure))
        *HR_PUSH(&self->run->arena, &table->edits) =
            (hr_edit){field->name, shown, .is_default = true, .is_peculiar = field->computed || is_unsure};
}

hr_status hr_edits_find(const hr_carrier *self, hr_mirrored *table, const hr_table *old, hr_error *err)
{
    enum { COLUMN, DEFAULT, COMMENT, WIDTH };
    hr_arena *arena = &self->run->arena;
    const hr_design *made = &table->old->design;
    hr_rows rows = {0};
    HR_TRY(hr_sink_query(self->sink, self->ddl->find_columns(arena, old), &rows, err));
    if (rows.count && rows.width != WIDTH)
        return hr_fail(err, HR_ERR_SERVER, "the target's catalog gave rows of %zu columns", rows.width);
    HR_EACH_ROW (row, &rows) {
        const char *name = row[COLUMN] && *row[COLUMN] ? row[COLUMN] : NULL;
        const char *comment = row[COMMENT] && *row[COMMENT] ? row[COMMENT] : NULL;
        const hr_field *field = name ? hr_fields_find(&old->fields, name) : NULL;
        const hr_column_design *column = hr_design_column(made, name);
        const hr_column_design given = column ? *column : (hr_column_design){.comment = name ? NULL : made->comment};
        if (!hr_text_equal(comment, given.comment) && (self->ddl->comment || self->ddl->comments_are_inline))
            *HR_PUSH(arena, &table->edits) = (hr_edit){name, comment};
        if (field)
            compare_default(self, table, field, row[DEFAULT], given.default_sql);
    }
    return HR_OK;
}

/* False if the new table cannot have it. */
static bool apply(const hr_carrier *self, hr_writing *writing, const hr_edit *edit)
{
    hr_design *design = &writing->spec.design;
    hr_column_design *column = edit->column ? hr_design_column(design, edit->column) : NULL;
    if (edit->column && !column)
        return !edit->text;
    if (!edit->is_default) {
        *(column ? &column->comment : &design->comment) = edit->text;
        return true;
    }
    const hr_field *field = hr_fields_find(&writing->target.table.fields, edit->column);
    if (!column || !field || edit->is_peculiar || (edit->text && column->next_number))
        return false;
    column->default_sql = edit->text ? translate(self, edit->text, field->type) : NULL;
    return column->default_sql || !edit->text;
}

hr_status hr_edits_apply(const hr_carrier *self, hr_mirrored *table, hr_error *err)
{
    hr_arena *arena = &self->run->arena;
    hr_writing *writing = &table->transfer->writing;
    hr_texts lost = {0};
    HR_EACH (edit, &table->edits)
        if (!apply(self, writing, edit))
            hr_texts_add(arena, &lost, "the %s of the column %s", edit->is_default ? "default" : "comment",
                         edit->column);
    if (!lost.count)
        return HR_OK;
    return hr_fail(err, HR_ERR_USAGE,
                   "its definition has changed, so %s must be made anew, and cannot keep what the mirror did not make: "
                   "%s; give --take-over for the source's defaults and comments, and set yours again afterwards",
                   writing->target.table.label, hr_join(arena, &lost, ", "));
}
