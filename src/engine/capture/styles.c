#include "engine/capture/styles.h"

#include "engine/plan/extras.h"

hr_change_style hr_style_of_target(const hr_writing *target)
{
    const hr_fields *fields = &target->target.table.fields;
    if (hr_fields_match(fields, HR_CHANGE_NUMBER_COLUMN))
        return HR_CHANGES_APPEND;
    return hr_fields_match(fields, HR_DELETED_AT_COLUMN) ? HR_CHANGES_MARK : HR_CHANGES_APPLY;
}

/* As when the source is itself the target of such a job. */
static bool loads_column(hr_arena *arena, const hr_table *table, const char *name)
{
    const char *columns = table->options->columns;
    if (!columns || hr_text_equal(columns, "*"))
        return hr_fields_match(&table->fields, name) != NULL;
    hr_texts choices = hr_split(arena, columns, ',');
    HR_EACH (choice, &choices) {
        hr_texts parts = hr_split(arena, *choice, ':');
        if (hr_text_equal(hr_unquote(arena, parts.items[parts.count - 1]), name))
            return true;
    }
    return false;
}

hr_status hr_style_check(hr_arena *arena, const hr_captured_table *table, hr_error *err)
{
    const hr_table *source = &table->logged->table;
    hr_change_style wanted = hr_style_of(table), found = table->target_style;
    if (wanted == HR_CHANGES_MARK && !table->key.count)
        return hr_fail(err, HR_ERR_USAGE,
                       "--changes mark finds a row by its key, and %s has none; give --key, or use --changes append",
                       source->label);
    if (wanted == found)
        return HR_OK;
    if (found == HR_CHANGES_APPEND && !loads_column(arena, source, HR_CHANGE_NUMBER_COLUMN))
        return hr_fail(err, HR_ERR_USAGE,
                       "%s is an archive of changes, which this run would overwrite; give --changes append, or name "
                       "another table with --into",
                       table->target);
    if (wanted == HR_CHANGES_APPEND && (table->target_has_rows || table->is_ours))
        return hr_fail(
            err, HR_ERR_USAGE,
            "%s has one row for each of the source's, so it cannot become an archive; name a new table with --into",
            table->target);
    if (found == HR_CHANGES_MARK && !loads_column(arena, source, HR_DELETED_AT_COLUMN))
        return hr_fail(err, HR_ERR_USAGE,
                       "%s keeps deleted rows as marked, and this run would lose them; give --changes mark, or to give "
                       "them up, drop its column " HR_DELETED_AT_COLUMN,
                       table->target);
    return HR_OK;
}

const bool *hr_style_find_unread(hr_arena *arena, const hr_table *table)
{
    if (!table->options->columns)
        return NULL;
    bool *is_unread = HR_NEW(arena, bool, table->fields.count);
    for (size_t i = 0; i < table->fields.count; i++)
        is_unread[i] = true;
    hr_texts choices = hr_split(arena, table->options->columns, ',');
    HR_EACH (choice, &choices) {
        hr_texts parts = hr_split(arena, *choice, ':');
        const hr_field *field = parts.count ? hr_fields_match(&table->fields, hr_unquote(arena, *parts.items)) : NULL;
        /* "*" names no field, and a generated column may be made from any other. */
        if (!field || field->computed)
            return NULL;
        is_unread[field - table->fields.items] = false;
    }
    return is_unread;
}

void hr_style_loosen_table(hr_arena *arena, hr_table *table)
{
    hr_fields fields = {0};
    HR_EACH (field, &table->fields)
        *HR_PUSH(arena, &fields) = *field;
    table->key_is_unique = false;
    table->fields = fields;
    HR_EACH (field, &table->fields)
        field->type = hr_type_with_nulls(arena, field->type, true);
}

const char *hr_style_warning(hr_arena *arena, const hr_captured_table *table)
{
    const hr_table *source = &table->logged->table;
    if (!table->needs_load || !table->logged->omits_values || hr_style_of(table) == HR_CHANGES_APPLY)
        return NULL;
    return hr_format(
        arena,
        "the log leaves out the large values of %s that an update does not change, and a later run %s if the "
        "source no longer has one; to rule that out: ALTER TABLE %s REPLICA IDENTITY FULL",
        source->label, source->options->mode == HR_MODE_UNSET ? "stops" : "reads the table in full", source->relation);
}

hr_status hr_style_give_up_changes(const hr_captured_table *table, hr_error *err)
{
    const hr_table *source = &table->logged->table;
    if (source->options->mode != HR_MODE_UNSET) {
        table->logged->stale = "the log has left out a large value that the source no longer has";
        return HR_OK;
    }
    return hr_fail(
        err, HR_ERR_DATA,
        "the log has left out a large value of a row of %s, and the source no longer has it; have the log "
        "keep all values by ALTER TABLE %s REPLICA IDENTITY FULL, and run this once with --mode sync, which %s",
        source->label, source->relation,
        hr_style_of(table) == HR_CHANGES_MARK ? "marks that row with the values that the target has"
                                              : "notes a gap and loads the table again");
}
