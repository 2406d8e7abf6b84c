#include "engine/lookup/tables.h"

#include <stdlib.h>

#include "core/base/bounds.h"
#include "core/base/text_map.h"
#include "engine/failures.h"
#include "engine/lookup/patterns.h"
#include "engine/lookup/statements.h"
#include "engine/plan/masks.h"
#include "sql/dialect.h"

static int compare_sizes(const void *a, const void *b)
{
    const hr_table *x = a, *y = b;
    if (x->bytes != y->bytes)
        return x->bytes < y->bytes ? 1 : -1;
    int order = strcmp(x->label, y->label);
    return order || !x->options ? order : (int)x->options->number - (int)y->options->number;
}

/* Finds the tables that the options give by a name of their own, or else those that they give by a pattern. */
static hr_status find_listed(const hr_source *source, const hr_table_options *options, bool by_pattern,
                             hr_tables *found, hr_error *err)
{
    HR_EACH (name, &options->tables)
        if (by_pattern == (strchr(*name, '*') != NULL))
            HR_TRY(source->connector->source->find(source->handle, *name, found, err));
    return HR_OK;
}

hr_status hr_find_query(hr_run *run, const hr_source *source, const hr_table_options *options, hr_tables *tables,
                        hr_error *err)
{
    const char *query = options->query;
    if (run->request->statements)
        HR_TRY(hr_statements_find_query(run, source, &query, err));
    bool is_alone = !run->request->first_table.next || !options->into;
    *HR_PUSH(&run->arena, tables) =
        (hr_table){.label = is_alone ? "the query" : hr_format(&run->arena, "the query for %s", options->into),
                   .kind = "query",
                   .relation = hr_sql_subquery(&run->arena, query),
                   .may_repeat_names = options->by_position || options->into_columns,
                   .options = options};
    return HR_OK;
}

/* Adds each table once, unless it is excluded. */
static void add_new(hr_arena *arena, const hr_tables *found, const hr_table_options *options,
                    const hr_text_map *excluded, hr_tables *tables)
{
    hr_text_map added = {0};
    HR_EACH (table, found) {
        if (!table->options)
            table->options = options;
        if (!table->relation ||
            (!hr_text_map_get(excluded, table->relation) && !hr_text_map_add(arena, &added, table->relation, table)))
            *HR_PUSH(arena, tables) = *table;
    }
}

hr_status hr_find_tables(hr_run *run, const hr_source *source, hr_tables *tables, hr_error *err)
{
    /* A table that has options under its own name is left out of every pattern. */
    hr_text_map named = {0};
    HR_EACH_TABLE_OPTIONS (options, run->request) {
        hr_tables found = {0};
        if (options->query)
            HR_TRY(hr_find_query(run, source, options, &found, err));
        else if (!options->tables.count)
            HR_TRY(source->connector->source->find(source->handle, NULL, &found, err));
        HR_TRY(find_listed(source, options, false, &found, err));
        add_new(&run->arena, &found, options, &(hr_text_map){0}, tables);
    }
    HR_EACH (table, tables)
        if (table->relation)
            hr_text_map_add(&run->arena, &named, table->relation, table->relation);
    HR_EACH_TABLE_OPTIONS (options, run->request) {
        hr_tables found = {0};
        HR_TRY(find_listed(source, options, true, &found, err));
        add_new(&run->arena, &found, options, &named, tables);
    }
    return hr_exclude_tables(run, source, tables, err);
}

hr_status hr_describe_tables(const hr_source *source, hr_tables *tables, hr_error *err)
{
    if (!tables->count || !tables->items->is_described)
        HR_TRY(source->connector->source->describe(source->handle, tables, err));
    HR_EACH (table, tables) {
        if (table->fields.count > HR_MAX_COLUMNS)
            return hr_fail(err, HR_ERR_DATA, "%s has %zu columns, past the limit of %d", table->label,
                           table->fields.count, HR_MAX_COLUMNS);
        HR_EACH (field, &table->fields)
            if (!table->may_repeat_names && hr_fields_find(&table->fields, field->name) != field)
                return hr_fail(err, HR_ERR_USAGE, "%s has two columns named \"%s\"; give one another name with AS",
                               table->label, field->name);
    }
    if (tables->count > 1)
        qsort(tables->items, tables->count, sizeof *tables->items, compare_sizes);
    return HR_OK;
}

static hr_status try_alone(hr_run *run, const hr_source *source, hr_table table, hr_error *err)
{
    const hr_dialect *dialect = source->connector->dialect;
    table.fields = (hr_fields){0};
    HR_TRY(hr_describe_tables(source, &(hr_tables){&table, 1}, err));
    if (!dialect || !table.name)
        return HR_OK;
    const char *sql = hr_format(&run->arena, "SELECT 1 FROM %s WHERE 1 = 0", table.relation);
    return source->connector->source->sql.query(source->handle, sql, &(hr_rows){0}, err);
}

hr_status hr_find_unreadable(hr_run *run, const hr_tables *tables, hr_error *err)
{
    if (tables->count == 1 || !hr_failure_is_of_table(run, err))
        return err->status;
    bool is_explained = false;
    HR_EACH (table, tables) {
        HR_AUTO(hr_source) source = {0};
        hr_error own;
        if (hr_source_open(run, HR_SOURCE_SIDE, &source, &own) != HR_OK)
            break;
        if (try_alone(run, &source, *table, &own) == HR_OK)
            continue;
        if (!hr_failure_is_of_table(run, &own))
            break;
        if (run->request->masks.count)
            hr_masks_withhold(false, &own);
        is_explained |= strstr(err->message, own.message) != NULL;
        hr_error_prepend(&own, "%s: ", table->label);
        hr_failures_add(run, table, &own);
    }
    /* A failure that no table has alone is that of their combination. */
    if (!is_explained)
        run->failures.count = run->tries.failures;
    return is_explained ? hr_failures_sum_up(run, err) : err->status;
}

void hr_drop_spare_columns(hr_run *run, hr_table *table, const hr_fields *known)
{
    hr_fields kept = {0};
    HR_EACH (field, &table->fields) {
        bool has_place = known->count ? hr_fields_match(known, field->name) != NULL : field->spare == HR_SPARE_LABELS;
        if (!field->spare || has_place)
            *HR_PUSH(&run->arena, &kept) = *field;
        else if (field->spare == HR_SPARE_LABELS)
            hr_log(&run->context, HR_LEVEL_INFO,
                   "The unnamed index is left out, since the target has no column \"%s\"; give it a name to load it",
                   field->name);
    }
    if (kept.count < table->fields.count)
        table->fields = kept;
}

/* A mode that needs no key accepts any --key, so the option alone shows nothing. */
static bool has_key_column(const hr_table *table)
{
    HR_AUTO(hr_arena) arena = {0};
    hr_texts words = table->options->key ? hr_split(&arena, table->options->key, ',') : (hr_texts){0};
    HR_EACH (word, &words)
        if (hr_fields_match(&table->fields, hr_unquote(&arena, *word)))
            return true;
    return false;
}

/* Whether a header's names are those of the target, or the user has picked a column by one. */
static bool has_known_name(const hr_table *table, const hr_fields *known)
{
    const hr_table_options *options = table->options;
    HR_EACH (field, &table->fields)
        if (hr_fields_match(known, field->name))
            return true;
    if (options && options->columns && !hr_text_equal(options->columns, "*"))
        return true;
    return options && !known->count && (has_key_column(table) || options->cursor || options->types.count);
}

hr_fields hr_find_target_columns(const hr_sink *sink, const hr_writing *writing, const hr_table *table)
{
    const hr_sink_ops *ops = sink->connector->sink;
    bool are_needed = table->header_doubt != NULL;
    HR_EACH (field, &table->fields)
        are_needed |= field->spare != HR_NOT_SPARE;
    if (!are_needed || !ops->find_stored)
        return writing->target.table.fields;
    /* No mode is planned yet. */
    hr_writing asked = *writing;
    asked.spec.mode = table->options->mode;
    return ops->find_stored(sink->handle, &asked);
}

hr_status hr_take_target_columns(hr_run *run, const hr_source *source, hr_table *table, const hr_fields *fields,
                                 hr_error *err)
{
    if (table->header_doubt && !has_known_name(table, fields))
        return hr_fail(err, HR_ERR_DATA, "%s", table->header_doubt);
    hr_drop_spare_columns(run, table, fields);
    hr_fields target = {0};
    for (size_t i = 0; table->lacks_columns && i < fields->count; i++)
        if (!fields->items[i].computed)
            *HR_PUSH(&run->arena, &target) = fields->items[i];
    if (target.count)
        return source->connector->source->schema.take_columns(source->handle, table, &target, err);
    if (!table->lacks_columns || table->fields.count)
        return HR_OK;
    return hr_fail(
        err, HR_ERR_USAGE,
        "%s %snames no columns; load it into a table that exists, or name them as in --declare 'id bigint, note text'",
        table->label, table->is_empty_text ? "is empty, so it " : "");
}
