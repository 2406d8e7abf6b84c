#include "sql/defaults.h"

#include <stdlib.h>

#include "core/text/value_format.h"
#include "core/text/value_parse.h"
#include "sql/lexer.h"

/* Servers print a default in brackets, and with casts. */
static bool is_only_wrapping(const char *rest)
{
    rest += strspn(rest, ") ");
    return !*rest || (hr_text_starts(rest, "::") && !strpbrk(rest, "+-*/%|'=<>") && !strstr(rest, " AT "));
}

static bool is_call_of(const char *sql, const char *const *names)
{
    if (!hr_sql_starts_with_any(sql, names))
        return false;
    const char *rest = sql + strcspn(sql, "(): ");
    if (*rest == '(')
        rest += 1 + strspn(rest + 1, "0123456789");
    return is_only_wrapping(rest);
}

bool hr_sql_default_is_null(const char *sql)
{
    return is_call_of(sql + strspn(sql, "( "), (const char *const[]){"NULL", NULL});
}

static const char *read_string(hr_arena *arena, const hr_dialect *dialect, const char *at, const char **rest)
{
    static const char escapes[] = "'\\nrt", meanings[] = "'\\\n\r\t";
    HR_AUTO(hr_buffer) text = {0};
    for (at++; *at != '\'' || at[1] == '\''; at++) {
        bool is_escape = *at == '\'' || (*at == '\\' && (dialect->backslash_escapes || dialect->literals_have_escapes));
        at += is_escape;
        const char *escape = *at && is_escape ? strchr(escapes, *at) : NULL;
        if (!*at || (is_escape && !escape))
            return NULL;
        hr_buffer_put(&text, (uint8_t)(escape ? meanings[escape - escapes] : *at));
    }
    *rest = at + 1;
    return is_only_wrapping(*rest) ? hr_text_from(arena, &text) : NULL;
}

/* A literal's value as text; NULL for any other expression. `rest` gets the end of a string, and else stays. */
static const char *read_constant(hr_arena *arena, const hr_dialect *dialect, const char *at, const char **rest)
{
    at += *at == 'N' && at[1] == '\'';
    /* MySQL shows the character set of a literal in an expression, and a BIT as bits. */
    if (hr_text_starts(at, "_utf8mb4'") || hr_text_starts(at, "b'0'") || hr_text_starts(at, "b'1'"))
        at = strchr(at, '\'');
    if (*at == '\'')
        return read_string(arena, dialect, at, rest);
    if (is_call_of(at, (const char *const[]){"true", "false", NULL}))
        return hr_sql_starts_with(at, "true") ? "1" : "0";
    size_t sign = *at == '-', size = sign + strspn(at + sign, "0123456789.");
    return size > sign && is_only_wrapping(at + size) ? hr_arena_copy(arena, at, size) : NULL;
}

static size_t fraction_digits(const char *value)
{
    const char *point = strchr(value, '.');
    return point ? strspn(point + 1, "0123456789") : 0;
}

/* Whether a cast to the named type, with these numbers in its brackets, leaves a value as it is on its way into a
 * column. The value is NULL for the current time. The cast that `is_label` only says of what type a string is. */
static bool cast_keeps(const char *name, const char *modifiers, bool is_label, const char *value, const hr_type *column)
{
    enum { FLOAT_DIGITS = 6, DOUBLE_DIGITS = 15 };
    size_t limit = modifiers ? strtoul(modifiers, NULL, 10) : SIZE_MAX;
    if (hr_text_starts(name, "timestamp")) {
        size_t digits = value ? fraction_digits(value) : (size_t)column->scale;
        bool is_zoned = strstr(name, "with time zone") != NULL;
        return value ? column->kind == HR_TIMESTAMP && is_zoned == column->zoned && digits <= limit : digits <= limit;
    }
    if (hr_text_equal(name, "date"))
        return column->kind == HR_DATE || (is_label && column->kind == HR_TIMESTAMP);
    if (!value)
        return false;
    if (hr_sql_starts_with_any(name, (const char *const[]){"text", "character", "bpchar", NULL}))
        return column->kind == HR_TEXT && strlen(value) <= limit &&
               (column->padded || !*value || value[strlen(value) - 1] != ' ' || hr_text_equal(name, "text") ||
                strstr(name, "varying"));
    if (hr_sql_starts_with_any(name, (const char *const[]){"smallint", "integer", "bigint", NULL}))
        return !fraction_digits(value);
    if (hr_text_equal(name, "numeric")) {
        const char *scale = modifiers ? strchr(modifiers, ',') : NULL;
        return !modifiers || (scale && scale[1] != '-' && fraction_digits(value) <= strtoul(scale + 1, NULL, 10));
    }
    if (hr_text_equal(name, "real"))
        return hr_type_is_numeric(column) && ((column->kind == HR_FLOAT && column->width == sizeof(float)) ||
                                              (!fraction_digits(value) && strlen(value) <= FLOAT_DIGITS));
    if (hr_text_equal(name, "double precision"))
        return column->kind == HR_FLOAT || (hr_type_is_numeric(column) && strlen(value) <= DOUBLE_DIGITS);
    return is_label && !modifiers;
}

/* For each cast in `rest`, as a server prints it: (1.26)::numeric(2,1) is 1.3. */
static bool casts_keep(hr_arena *arena, const char *rest, const char *value, const hr_type *column)
{
    for (const char *at = rest; (at = strstr(at, "::"));) {
        bool is_label = value && at == rest;
        at += strlen("::");
        size_t size = strcspn(at, "():");
        const char *name = hr_arena_copy(arena, at, size), *modifiers = at[size] == '(' ? at + size + 1 : NULL;
        const char *words = modifiers ? strchr(modifiers, ')') : NULL;
        if (words)
            name = hr_format(arena, "%s%.*s", name, (int)strcspn(words + 1, "):"), words + 1);
        if (!cast_keeps(name, modifiers, is_label, value, column))
            return false;
    }
    return true;
}

/* CURRENT_TIMESTAMP(0) is coarser than a column with fractions. */
static bool has_all_digits(const char *call, const hr_type *column)
{
    const char *argument = call + strcspn(call, "(): ");
    return *argument != '(' || argument[1] == ')' || strtol(argument + 1, NULL, 10) >= column->scale;
}

/* A server may show a default as in CAST(now() AS Timestamp NULL). A cast to the column's own kind changes nothing. */
static const char *without_cast(hr_arena *arena, const char *sql, const hr_type *type)
{
    const char *name = type->kind == HR_TIMESTAMP ? " AS Timestamp" : " AS Date";
    const char *end = hr_text_starts(sql, "CAST(") ? strstr(sql, name) : NULL;
    if (!end || !hr_type_is_datetime(type) || end[strlen(name) + strspn(end + strlen(name), " NULL_Tz)")])
        return sql;
    sql += strlen("CAST(");
    return hr_arena_copy(arena, sql, (size_t)(end - sql));
}

/* Babelfish shows -1.5 as CAST('-1.5' AS numeric), and N'abc' as CAST(('abc') AS nvarchar(3)), counting bytes. */
static const char *without_literal_cast(hr_arena *arena, const char *sql)
{
    static const char national[] = ") AS nvarchar(";
    if (!hr_text_starts(sql, "CAST('") && !hr_text_starts(sql, "CAST(('"))
        return sql;
    const char *start = strchr(sql, '\''), *end = strrchr(sql, '\'') + 1;
    size_t size = 0;
    for (const char *at = start + 1; at < end - 1; at += *at == '\'' ? 2 : 1)
        size++;
    char *rest = NULL;
    bool keeps = hr_text_equal(end, " AS int)") || hr_text_equal(end, " AS numeric)") ||
                 (hr_text_starts(end, national) && size <= strtoul(end + strlen(national), &rest, 10) &&
                  hr_text_equal(rest, "))"));
    return keeps ? hr_arena_copy(arena, start, (size_t)(end - start)) : sql;
}

/* In our own spelling; NULL if the type has no such value. */
static const char *normalise(hr_arena *arena, const hr_type *type, const char *text)
{
    HR_AUTO(hr_parser) parser = {0};
    HR_AUTO(hr_column) column = {0};
    HR_AUTO(hr_buffer) out = {0};
    hr_column_reset(&column, type);
    if (hr_value_parse(&parser, type, hr_span_of(text), &column) != HR_FITS ||
        hr_value_format(&out, type, &column, 0) != HR_FITS)
        return NULL;
    return hr_text_from(arena, &out);
}

const char *hr_sql_translate_default(hr_arena *arena, const hr_dialect *from, const char *sql, const hr_type *from_type,
                                     const hr_dialect *to, const hr_ddl *ddl, const hr_type *type)
{
    static const char *const now[] = {
        "CURRENT_TIMESTAMP", "LOCALTIMESTAMP",    "now", "now64", "clock_timestamp", "getdate",
        "sysdatetime",       "sysdatetimeoffset", NULL};
    static const char *const today[] = {"CURRENT_DATE", "today", "curdate", NULL};
    sql = without_cast(arena, without_literal_cast(arena, sql + strspn(sql, "( ")), type);
    if (type->kind == HR_TIMESTAMP && is_call_of(sql, now))
        return has_all_digits(sql, from_type) && casts_keep(arena, sql, NULL, from_type) ? ddl->now : NULL;
    if (type->kind == HR_DATE && (is_call_of(sql, now) || is_call_of(sql, today)))
        return casts_keep(arena, sql, NULL, type) ? ddl->today : NULL;
    const char *rest = sql, *constant = read_constant(arena, from, sql, &rest);
    if (!constant || !casts_keep(arena, rest, constant, from_type))
        return NULL;
    /* The source's column rounds its default too, where the target's may have more digits. */
    if (hr_type_is_counted(from_type) && !normalise(arena, from_type, constant))
        return NULL;
    /* As text, a truth is a word in one database and a digit in another. */
    if (type->kind == HR_TEXT && hr_sql_starts_with_any(sql, (const char *const[]){"true", "false", NULL}))
        return NULL;
    const char *value = hr_type_is_nested(type) ? NULL : normalise(arena, type, constant);
    if (!value)
        return NULL;
    if (type->kind == HR_BOOL && ddl->booleans_are_numbers)
        return *value == 't' ? "1" : "0";
    if (type->kind == HR_BOOL)
        return *value == 't' ? "true" : "false";
    if (hr_type_is_numeric(type))
        return value[strspn(value, "-0123456789.")] ? NULL : value;
    /* Databases agree on how these are written. */
    bool is_plain = type->kind == HR_TEXT || type->kind == HR_JSON || type->kind == HR_UUID ||
                    (hr_type_is_counted(type) && !type->zoned && !value[strspn(value, "-0123456789:. ")]);
    return is_plain ? hr_sql_literal(arena, to, value) : NULL;
}
