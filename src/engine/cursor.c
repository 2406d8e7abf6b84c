#include "engine/cursor.h"

#include <math.h>

#include "core/value_format.h"
#include "engine/winners.h"

static hr_status check_kind(const hr_run *run, const hr_cursor *cursor, hr_error *err)
{
    const hr_field *field = cursor->field;
    const hr_lookback *lookback = &run->request->lookback;
    if (!cursor->is_time && !hr_type_is_summable(field->type))
        return hr_fail(err, HR_ERR_USAGE, "--cursor needs a date, a timestamp or a number, and \"%s\" is %s",
                       field->name, field->declared);
    if (!cursor->is_time && lookback->seconds.given && !lookback->number)
        return hr_fail(err, HR_ERR_USAGE, "--lookback: the cursor \"%s\" is a number, so give a number, with no unit",
                       field->name);
    return HR_OK;
}

hr_status hr_cursor_open(hr_run *run, const hr_source *source, const hr_table *table, hr_cursor *cursor, hr_error *err)
{
    hr_arena *arena = &run->arena;
    const hr_dialect *dialect = source->connector->dialect;
    *cursor = (hr_cursor){arena, source, dialect->cursor};
    HR_TRY(hr_select_field(run, &table->fields, run->request->terms.cursor, "--cursor", &cursor->field, err));
    const hr_field *field = cursor->field;
    cursor->is_time = hr_type_is_moment(field->type) || (field->type->kind == HR_TEXT && cursor->dialect->reads_text);
    HR_TRY(check_kind(run, cursor, err));

    hr_reading reading;
    HR_TRY(hr_select_columns(run, table, source->connector, NULL, &reading, &(hr_texts){0}, err));
    /* A change to either of these counts, even where --columns leaves it out. */
    const char *flag_word = hr_deleted_column(arena, &run->request->terms);
    const hr_field *flag = field;
    HR_TRY(flag_word ? hr_select_field(run, &table->fields, flag_word, "--deleted-when", &flag, err) : HR_OK);
    *HR_PUSH(arena, &reading.fields) = *field;
    *HR_PUSH(arena, &reading.fields) = *flag;
    hr_texts names = {0}, digested = {0};
    HR_EACH (read, &reading.fields) {
        const char *name = hr_sql_name(arena, dialect, read->name);
        if (hr_texts_contain(&names, name))
            continue;
        *HR_PUSH(arena, &names) = name;
        *HR_PUSH(arena, &digested) =
            cursor->dialect->digestible ? cursor->dialect->digestible(arena, read, name) : name;
    }
    HR_TRY(source->connector->source->slice(source->handle, &reading, 1, err));
    const char *name = hr_sql_name(arena, dialect, field->name);
    cursor->value = cursor->dialect->comparable ? cursor->dialect->comparable(arena, field, name) : name;
    cursor->rows = hr_format(arena, "(SELECT %s FROM %s) AS source_rows", hr_join(arena, &names, ", "), reading.from);
    cursor->digest = cursor->dialect->digest(arena, &digested);
    return HR_OK;
}

hr_status hr_cursor_read_value(const hr_run *run, const hr_cursor *cursor, const char **value, hr_error *err)
{
    const hr_type *type = cursor->field->type;
    if (type->kind == HR_TEXT)
        type =
            hr_type_temporal(cursor->arena, HR_TIMESTAMP, sizeof(int64_t), HR_NANOSECOND_SCALE, INT64_MIN, INT64_MAX);
    HR_AUTO(hr_parser) parser = {.zone = run->rules.zone};
    HR_AUTO(hr_column) column = {0};
    HR_AUTO(hr_buffer) text = {0};
    hr_column_reset(&column, type);
    if (hr_value_parse(&parser, type, hr_span_of(*value), &column) != HR_FITS ||
        hr_value_format(&text, type, &column, 0) != HR_FITS)
        return hr_fail(err, HR_ERR_USAGE, "\"%s\" is no value of the cursor \"%s\", which is %s", *value,
                       cursor->field->name, cursor->field->declared);
    *value = hr_text_from(cursor->arena, &text);
    return HR_OK;
}

static const char *literal(const hr_cursor *cursor, const char *text)
{
    return cursor->dialect->literal(cursor->arena, cursor->field, text);
}

const char *hr_cursor_is(const hr_cursor *cursor, const char *relation, const char *bound)
{
    return bound ? hr_format(cursor->arena, "%s %s %s", cursor->value, relation, literal(cursor, bound)) : NULL;
}

const char *hr_cursor_is_behind(const hr_cursor *cursor, const char *bound, const hr_lookback *lookback)
{
    hr_arena *arena = cursor->arena;
    uint64_t seconds = (uint64_t)ceil(HR_MIN(lookback->seconds.value, (double)INT32_MAX));
    return hr_format(arena, "%s <= %s", cursor->value,
                     cursor->is_time ? cursor->dialect->earlier(arena, literal(cursor, bound), seconds)
                                     : hr_format(arena, "%s - %s", literal(cursor, bound), lookback->number));
}

const char *hr_cursor_both(const hr_cursor *cursor, const char *a, const char *b)
{
    return a && b ? hr_format(cursor->arena, "(%s) AND (%s)", a, b) : a ? a : b;
}

const char *hr_cursor_is_missing(const hr_cursor *cursor)
{
    const hr_cursor_dialect *dialect = cursor->dialect;
    const char *unordered =
        dialect->is_unordered ? dialect->is_unordered(cursor->arena, cursor->field, cursor->value) : NULL;
    /* A needless test for NULL has SQLite scan a table that its row numbers would serve. */
    if (unordered && !cursor->field->type->nullable)
        return unordered;
    return unordered ? hr_format(cursor->arena, "%s IS NULL OR %s", cursor->value, unordered)
                     : hr_format(cursor->arena, "%s IS NULL", cursor->value);
}

const char *hr_cursor_or_missing(const hr_cursor *cursor, const char *condition)
{
    return condition ? hr_format(cursor->arena, "(%s) OR %s", condition, hr_cursor_is_missing(cursor)) : NULL;
}

static hr_status ask(const hr_cursor *cursor, const char *sql, hr_rows *rows, hr_error *err)
{
    return cursor->source->connector->source->query(cursor->source->handle, sql, rows, err);
}

/* Not by max(), which in ClickHouse makes up a value for no rows. */
hr_status hr_cursor_find_highest(const hr_cursor *cursor, const char *condition, const char **highest, hr_error *err)
{
    hr_arena *arena = cursor->arena;
    const char *value = cursor->value;
    const char *spelled = cursor->dialect->spelled(arena, cursor->field, value);
    hr_rows rows;
    const char *sql = hr_format(
        arena, "SELECT %s AS " HR_OWN_PREFIX "highest FROM %s WHERE %s ORDER BY %s DESC", spelled, cursor->rows,
        hr_cursor_both(cursor, hr_format(arena, "NOT (%s)", hr_cursor_is_missing(cursor)), condition), value);
    HR_TRY(ask(cursor, hr_sql_limit(arena, cursor->source->connector->dialect, 1, sql), &rows, err));
    *highest = rows.count ? rows.cells.items[0] : *highest;
    return HR_OK;
}

hr_status hr_cursor_digest(const hr_cursor *cursor, const char *condition, uint64_t *rows, const char **digest,
                           hr_error *err)
{
    enum { MOST_DIGESTED = 100000 };
    hr_arena *arena = cursor->arena;
    const char *from = hr_format(arena, "%s WHERE %s", cursor->rows, condition);
    hr_rows answer;
    const hr_dialect *dialect = cursor->source->connector->dialect;
    const char *edge = hr_sql_limit(arena, dialect, MOST_DIGESTED + 1, hr_format(arena, "SELECT * FROM %s", from));
    HR_TRY(ask(cursor, hr_format(arena, "SELECT count(*), %s FROM (%s) AS edge", cursor->digest, edge), &answer, err));
    *rows = hr_cell_count(answer.cells.items[0]);
    *digest = *rows ? answer.cells.items[1] : "0";
    if (*rows <= MOST_DIGESTED)
        return HR_OK;
    HR_TRY(ask(cursor, hr_format(arena, "SELECT %s FROM %s", hr_sql_count(dialect), from), &answer, err));
    *rows = hr_cell_count(answer.cells.items[0]);
    *digest = NULL;
    return HR_OK;
}
