#include "engine/plan/deduplication.h"

#include "core/text/value_format.h"

const char *hr_deleted_column(hr_arena *arena, const hr_table_options *options)
{
    return options->deleted_when ? hr_split(arena, options->deleted_when, '=').items[0] : NULL;
}

/* Normalises the user's value. A boolean becomes 1 or 0, which most databases accept. */
static hr_status format_value(hr_arena *arena, const hr_field *field, const char **value, hr_error *err)
{
    HR_AUTO(hr_parser) parser = {0};
    HR_AUTO(hr_column) column = {0};
    HR_AUTO(hr_buffer) text = {0};
    hr_column_reset(&column, field->type);
    if (hr_value_parse(&parser, field->type, hr_span_of(*value), &column) != HR_FITS ||
        hr_value_format(&text, field->type, &column, 0) != HR_FITS)
        return hr_fail(err, HR_ERR_USAGE, "--deleted-when: \"%s\" is no value of column \"%s\", which is %s", *value,
                       field->name, field->declared);
    *value = field->type->kind != HR_BOOL ? hr_text_from(arena, &text) : column.values.data[0] ? "1" : "0";
    return HR_OK;
}

static hr_status find_mapping(hr_run *run, const hr_transfer *transfer, const char *word, const char *option,
                              const hr_column_mapping **mapping, hr_error *err)
{
    hr_indexes found = {0};
    HR_TRY(hr_transfer_find_columns(run, transfer, &(hr_texts){&word, 1}, option, &found, err));
    *mapping = &transfer->mappings.items[found.items[0]];
    return HR_OK;
}

hr_texts hr_cursor_sort_keys(hr_arena *arena, const hr_dialect *dialect, const hr_field *cursor, const char *qualifier)
{
    const char *name = hr_format(arena, "%s%s", qualifier, hr_sql_name(arena, dialect, cursor->name));
    const char *comparable = dialect->cursor->comparable ? dialect->cursor->comparable(arena, cursor, name) : name;
    hr_texts keys = {0};
    if (comparable != name && dialect->cursor->reads_text)
        hr_texts_add(arena, &keys, "coalesce(%s, 0)", comparable);
    *HR_PUSH(arena, &keys) = name;
    return keys;
}

static hr_status plan_cursor(hr_run *run, const hr_dialect *dialect, hr_transfer *transfer, hr_error *err)
{
    hr_arena *arena = &run->arena;
    const hr_column_mapping *mapping;
    HR_TRY(find_mapping(run, transfer, transfer->options.cursor, "--cursor", &mapping, err));
    transfer->writing.spec.cursor = mapping->target.name;
    if (!dialect && hr_type_is_numeric(mapping->source.type) && hr_type_is_bytes(mapping->target.type))
        return hr_fail(err, HR_ERR_USAGE,
                       "--cursor: the target has the numbers of column \"%s\" as text, where 9 is above 10; choose "
                       "another cursor, or give a new table a number's --type for it",
                       mapping->source.name);
    if (!dialect)
        return HR_OK;
    hr_texts keys = hr_cursor_sort_keys(arena, dialect, &mapping->target, "");
    const char *nulls_last =
        dialect->nulls_are_lowest ? "" : hr_format(arena, "%s IS NULL, ", keys.items[keys.count - 1]);
    transfer->writing.spec.cursor_order = hr_format(arena, "%s%s DESC", nulls_last, hr_join(arena, &keys, " DESC, "));
    return HR_OK;
}

/* Without a value, a column that cannot be NULL would mark every row, and so would `false`. */
static hr_status check_bare_flag(const hr_column_mapping *flag, hr_error *err)
{
    const hr_type *type = flag->source.type;
    if (type->kind != HR_BOOL && type->nullable && flag->target.type->nullable)
        return HR_OK;
    return hr_fail(err, HR_ERR_USAGE,
                   "--deleted-when: with no value it deletes each row whose \"%s\" is not NULL, and that column is %s; "
                   "name the value that marks a deleted row, as in %s=%s",
                   flag->source.name, type->kind == HR_BOOL ? "a boolean" : "never NULL", flag->source.name,
                   type->kind == HR_BOOL ? "true" : "1");
}

/* NULL where the option names only its column. */
static const char *deleted_value(hr_arena *arena, const hr_table_options *options)
{
    const char *word = hr_deleted_column(arena, options);
    const char *sign = strchr(strstr(options->deleted_when, word) + strlen(word), '=');
    return sign ? sign + 1 : NULL;
}

hr_status hr_deleted_condition(hr_arena *arena, const hr_dialect *dialect, const hr_table_options *options,
                               const hr_field *flag, bool is_untyped, const char **condition, hr_error *err)
{
    const char *name = hr_sql_name(arena, dialect, flag->name), *value = deleted_value(arena, options);
    if (!value) {
        *condition = hr_format(arena, "%s IS NOT NULL", name);
        return HR_OK;
    }
    HR_TRY(format_value(arena, flag, &value, err));
    if (dialect->boolean_words && flag->type->kind == HR_BOOL)
        value = hr_cell_true(value) ? "true" : "false";
    const char *literal = hr_sql_literal(arena, dialect, value);
    /* A column with no type does not read a literal as the number that it holds. */
    *condition = is_untyped && hr_type_is_numeric(flag->type)
                     ? hr_format(arena, "%s IN (%s, CAST(%s AS NUMERIC))", name, literal, literal)
                     : hr_format(arena, "%s = %s", name, literal);
    return HR_OK;
}

static hr_status plan_deletes(hr_run *run, const hr_sink *sink, hr_transfer *transfer, hr_error *err)
{
    const hr_dialect *dialect = sink->connector->dialect;
    hr_arena *arena = &run->arena;
    hr_writing *writing = &transfer->writing;
    const hr_table_options *options = &transfer->options;
    const hr_column_mapping *flag;
    bool deduplicates = writing->spec.mode == HR_MODE_UPSERT || writing->spec.deduplication_key.count;
    if (!deduplicates || !(dialect || sink->connector->sink->merges_rows))
        return hr_fail(err, HR_ERR_USAGE, "--deleted-when deletes by key, so it needs --mode upsert into a database");
    HR_TRY(find_mapping(run, transfer, hr_deleted_column(arena, options), "--deleted-when", &flag, err));
    if (hr_split(arena, options->deleted_when, '=').count == 1 && !writing->spec.is_change_batch)
        HR_TRY(check_bare_flag(flag, err));
    if (writing->spec.is_sync) {
        transfer->sync.mark_column = (size_t)(flag - transfer->mappings.items);
        transfer->sync.mark = deleted_value(arena, options);
        return transfer->sync.mark ? format_value(arena, &flag->target, &transfer->sync.mark, err) : HR_OK;
    }
    writing->spec.deleted_column = flag->target.name;
    if (!dialect) {
        writing->spec.deleted = options->deleted_when;
        writing->spec.deleted_value = deleted_value(arena, options);
        return writing->spec.deleted_value ? format_value(arena, &flag->target, &writing->spec.deleted_value, err)
                                           : HR_OK;
    }
    const hr_field *existing = hr_fields_find(&writing->target.table.fields, flag->target.name);
    return hr_deleted_condition(arena, dialect, options, &flag->target, existing && existing->untyped,
                                &writing->spec.deleted, err);
}

hr_status hr_deduplication_plan(hr_run *run, const hr_sink *sink, hr_transfer *transfer, hr_error *err)
{
    const hr_dialect *dialect = sink->connector->dialect;
    transfer->starts_over |= transfer->options.missing_rows != HR_MISSING_UNSET;
    if ((dialect || sink->connector->sink->merges_rows) && transfer->options.cursor &&
        transfer->writing.spec.may_repeat_keys)
        HR_TRY(plan_cursor(run, dialect, transfer, err));
    return transfer->options.deleted_when ? plan_deletes(run, sink, transfer, err) : HR_OK;
}
