/* Dynamic data masking gives a user without UNMASK made-up values, such as xxxx or 0, and no sign of that. */
#include "connectors/sqlserver/catalog.h"
#include "connectors/sqlserver/source.h"
#include "sql/lexer.h"

static const char *const *find_mask(const hr_rows *masks, const char *schema, const char *table, const char *column)
{
    HR_EACH_ROW (mask, masks)
        if (mask[HR_MS_MASK_COLUMN] && hr_text_equal(mask[HR_MS_MASK_SCHEMA], schema) &&
            hr_text_equal(mask[HR_MS_MASK_TABLE], table) && (!column || hr_text_equal(mask[HR_MS_MASK_COLUMN], column)))
            return mask;
    return NULL;
}

#define OTHER_WAYS "leave it out with --columns, or copy what the user sees with --allow-masked"

/* Passes if the mask is NULL. */
static hr_status refuse_mask(const hr_field *field, const char *const *mask, hr_error *err)
{
    if (!mask)
        return HR_OK;
    return hr_fail(err, HR_ERR_USAGE,
                   "column \"%s\" may arrive as made-up values, since %s.%s.%s is masked for this user; GRANT "
                   "UNMASK TO the user, " OTHER_WAYS,
                   field->name, mask[HR_MS_MASK_SCHEMA], mask[HR_MS_MASK_TABLE], mask[HR_MS_MASK_COLUMN]);
}

static hr_status refuse_unseen(const hr_field *field, const char *const *object, hr_error *err)
{
    return hr_fail(
        err, HR_ERR_USAGE,
        "column \"%s\" may arrive as made-up values, since this user cannot see whether what it reads through "
        "%s.%s is masked; GRANT VIEW DEFINITION or UNMASK TO the user in that database, " OTHER_WAYS,
        field->name, object[HR_MS_MASK_SCHEMA], object[HR_MS_MASK_TABLE]);
}

/* The server does not say which columns an expression uses, so we look for masked names in the query's text. */
static hr_status check_expression(const hr_rows *masks, const hr_table *table, const hr_field *field, hr_error *err)
{
    const hr_ms_users_query *query = table->detail;
    HR_EACH_ROW (mask, masks) {
        const char *name = mask[HR_MS_MASK_TABLE], *column = mask[HR_MS_MASK_COLUMN];
        if (column && (!query || strcasestr(query->text, column)))
            return refuse_mask(field, mask, err);
        if (!column && (query ? hr_sql_mentions(query->text, name) : hr_text_equal(table->name, name)))
            return refuse_unseen(field, mask, err);
    }
    return HR_OK;
}

/* The masks of the other database that was last asked about. */
typedef struct elsewhere {
    const char *database;
    hr_rows masks;
} elsewhere;

static hr_status check_origin(hr_ms_source *self, const char *const *origin, const hr_field *field, elsewhere *other,
                              hr_error *err)
{
    const char *database = origin[HR_MS_OTHER_DATABASE];
    if (hr_cell_true(origin[HR_MS_MAY_UNMASK]) && (database || !hr_cell_true(origin[HR_MS_IS_VISIBLE])))
        return HR_OK;
    if (!hr_cell_true(origin[HR_MS_IS_VISIBLE]))
        return refuse_unseen(field, origin, err);
    if (database && !hr_text_equal(database, other->database)) {
        other->database = database;
        HR_TRY(hr_ms_find_masks_in(&self->ms, database, &other->masks, err));
    }
    return refuse_mask(field,
                       find_mask(database ? &other->masks : &self->masks, origin[HR_MS_MASK_SCHEMA],
                                 origin[HR_MS_MASK_TABLE],
                                 hr_cell_true(origin[HR_MS_IS_COMPUTED]) ? NULL : origin[HR_MS_MASK_COLUMN]),
                       err);
}

static hr_status check_result(hr_ms_source *self, const hr_reading *reading, hr_error *err)
{
    hr_ms *ms = &self->ms;
    const hr_table *table = reading->table;
    const hr_ms_users_query *query = table->detail;
    hr_rows origins;
    elsewhere other = {.database = ""};
    HR_TRY(hr_ms_find_origins(ms, query ? query->text : hr_format(ms->arena, "SELECT * FROM %s", table->relation),
                              &origins, err));
    HR_EACH (field, &reading->fields) {
        const char *const *found = NULL;
        HR_EACH_ROW (origin, &origins)
            if (origin[HR_MS_MASK_COLUMN] && hr_text_equal(origin[HR_MS_RESULT_COLUMN], field->name))
                found = origin;
        if (found)
            HR_TRY(check_origin(self, found, field, &other, err));
        else
            HR_TRY(check_expression(&self->masks, table, field, err));
    }
    return HR_OK;
}

static bool is_table(const hr_table *table)
{
    return hr_text_equal(table->kind, "table") || hr_text_equal(table->kind, HR_MS_IN_MEMORY);
}

hr_status hr_ms_look_for_masks(hr_ms_source *self, const hr_tables *tables, hr_error *err)
{
    bool has_views = false;
    HR_EACH (table, tables)
        has_views |= !is_table(table);
    /* Babelfish has no masks, and cannot say where a result's columns come from. */
    if (has_views && !self->traces_masks) {
        hr_ms_database database;
        HR_TRY(hr_ms_find_database(&self->ms, NULL, &database, err));
        self->traces_masks = !database.is_babelfish;
    }
    return hr_ms_find_masks(&self->ms, self->traces_masks, &self->masks, err);
}

hr_status hr_ms_refuse_masked(hr_ms_source *self, const hr_reading *reading, hr_error *err)
{
    const hr_table *table = reading->table;
    if (!is_table(table))
        return self->traces_masks ? check_result(self, reading, err) : HR_OK;
    /* A computed column is masked if any of its inputs is. */
    HR_EACH (field, &reading->fields)
        HR_TRY(refuse_mask(
            field, find_mask(&self->masks, table->schema, table->name, field->computed ? NULL : field->name), err));
    return HR_OK;
}
