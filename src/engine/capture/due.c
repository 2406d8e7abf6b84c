#include "engine/capture/due.h"

#include "engine/capture/styles.h"
#include "engine/capture/supply.h"

hr_mode hr_capture_load_mode(const hr_captured_table *table)
{
    hr_mode given = table->logged->table.options->mode;
    if (hr_style_of(table) == HR_CHANGES_APPEND)
        return HR_MODE_APPEND;
    bool replaces = given == HR_MODE_REPLACE && hr_style_of(table) == HR_CHANGES_APPLY;
    return replaces || !table->target_has_rows ? HR_MODE_REPLACE : HR_MODE_SYNC;
}

/* A sync reads the rows that the changes delete from the target. A transform may turn any change into a delete. */
static hr_mode choose_change_mode(const hr_table_changes *changes, const hr_table_options *options)
{
    if (changes->style == HR_CHANGES_APPEND)
        return HR_MODE_APPEND;
    if (changes->truncated_at)
        return HR_MODE_REPLACE;
    if (changes->has_deletes || (changes->style == HR_CHANGES_MARK && options->transforms.count))
        return HR_MODE_SYNC;
    return changes->key.count ? HR_MODE_UPSERT : HR_MODE_APPEND;
}

/* Only a log that goes on shows that the source is still the same. Otherwise an empty table may be another server's. */
static bool may_be_empty(const hr_capture_survey *survey, const hr_captured_table *table)
{
    return !table->target_has_rows || (survey->start && (table->is_ours || survey->run->request->mirror));
}

hr_table hr_capture_make_due(hr_arena *arena, const hr_due_round *round, const hr_captured_table *captured)
{
    const hr_table_changes *changes = &round->spool->tables[captured - round->survey->tables.items];
    hr_table table = captured->logged->table;
    hr_table_options *options = hr_arena_copy(arena, table.options, sizeof *options);
    table.options = options;
    table.is_described = options->applies_changes = true;
    options->allow_empty |= may_be_empty(round->survey, captured);
    options->add_columns |= captured->is_ours && !options->by_position && !options->into_columns;
    options->mode = captured->needs_load ? hr_capture_load_mode(captured) : choose_change_mode(changes, options);
    bool goes_by_key = captured->key.count && options->mode != HR_MODE_REPLACE && options->mode != HR_MODE_APPEND;
    table.stamp = changes->truncates.count ? changes->truncates.items[0] : round->stamp;
    if (changes->style == HR_CHANGES_APPEND)
        hr_style_loosen_table(arena, &table);
    options->key = goes_by_key ? hr_sql_names(arena, round->survey->source.connector->dialect, &captured->key) : NULL;
    if (captured->needs_load && !round->notes_gaps)
        return table;

    /* The source's triggers have done their work, and the mirror knows its tables by their identity. */
    if (round->survey->run->mirrors_natively) {
        options->triggers = HR_TRIGGERS_OFF;
        options->in_place = true;
    }
    options->deleted_when = options->mode == HR_MODE_UPSERT ? HR_DELETE_MARK : NULL;
    hr_change_supply_adapt(arena, options);
    hr_change_supply_attach(arena,
                            &(hr_change_supply){round->notes_gaps ? NULL : round->survey->ops->decoder,
                                                round->survey->log, captured->logged, round->spool, changes},
                            &table);
    return table;
}
