#include "sql/dialect.h"

#include <ctype.h>
#include <inttypes.h>

const char *hr_sql_quote(hr_arena *arena, const char *prefix, char quote, bool escape_backslashes, const char *text)
{
    HR_AUTO(hr_buffer) out = {0};
    hr_buffer_printf(&out, "%s%c", prefix, quote);
    for (; *text; text++)
        hr_buffer_fill(&out, (uint8_t)*text, *text == quote || (*text == '\\' && escape_backslashes) ? 2 : 1);
    hr_buffer_put(&out, (uint8_t)quote);
    return hr_text_from(arena, &out);
}

const char *hr_sql_name(hr_arena *arena, const hr_dialect *dialect, const char *name)
{
    return hr_sql_quote(arena, "", dialect->name_quote, dialect->backslash_escapes, name);
}

/* An E'' literal reads the same under either value of standard_conforming_strings. */
const char *hr_sql_literal(hr_arena *arena, const hr_dialect *dialect, const char *text)
{
    if (dialect->literal)
        return dialect->literal(arena, text);
    if (dialect->plain_literals)
        return hr_sql_quote(arena, "", '\'', false, text);
    return hr_sql_quote(arena, !dialect->backslash_escapes && strchr(text, '\\') ? "E" : "", '\'', true, text);
}

const char *hr_sql_names(hr_arena *arena, const hr_dialect *dialect, const hr_texts *names)
{
    hr_texts list = {0};
    HR_EACH (name, names)
        *HR_PUSH(arena, &list) = hr_sql_name(arena, dialect, *name);
    return hr_join(arena, &list, ", ");
}

const char *hr_sql_partition_term(hr_arena *arena, const hr_dialect *dialect, const hr_field *field, const char *value)
{
    const char *hash =
        dialect->group_hash ? dialect->group_hash(arena, field, hr_sql_name(arena, dialect, field->name)) : NULL;
    return hash ? hash : value;
}

const char *hr_sql_grouping(hr_arena *arena, const hr_dialect *dialect, const hr_fields *fields, const hr_texts *names,
                            const char *list)
{
    if (!dialect->group_hash)
        return list;
    hr_texts parts = {0};
    HR_EACH (name, names) {
        const char *hash =
            dialect->group_hash(arena, hr_fields_find(fields, *name), hr_sql_name(arena, dialect, *name));
        if (hash)
            *HR_PUSH(arena, &parts) = hash;
    }
    *HR_PUSH(arena, &parts) = list;
    return hr_join(arena, &parts, ", ");
}

const char *hr_sql_field_names(hr_arena *arena, const hr_dialect *dialect, const hr_fields *fields)
{
    hr_texts names = hr_fields_names(arena, fields);
    return hr_sql_names(arena, dialect, &names);
}

static const char *quoted_if_needed(hr_arena *arena, const hr_dialect *dialect, const char *name)
{
    for (const char *at = name; *at; at++)
        if (!(isalnum((unsigned char)*at) || *at == '_') || (dialect->folds_names && isupper((unsigned char)*at)))
            return hr_sql_name(arena, dialect, name);
    return name;
}

void hr_sql_name_table(hr_arena *arena, const hr_dialect *dialect, const char *schema, const char *name,
                       hr_table *table)
{
    table->schema = schema;
    table->name = name;
    table->label =
        hr_format(arena, "%s.%s", quoted_if_needed(arena, dialect, schema), quoted_if_needed(arena, dialect, name));
    table->has_implied_schema = dialect->lacks_schemas;
    table->relation = hr_format(arena, "%s.%s", hr_sql_name(arena, dialect, schema), hr_sql_name(arena, dialect, name));
}

/* Reads up to the next dot outside quotes. False when the part is empty, or a quote is left open. */
static bool take_part(hr_arena *arena, const hr_dialect *dialect, const char **text, hr_table_name *out)
{
    HR_AUTO(hr_buffer) bare = {0};
    HR_AUTO(hr_buffer) pattern = {0};
    const char *at = *text;
    char quote = *at == '"' || *at == dialect->name_quote ? *at++ : (char)0;
    if (!quote && *at == '[' && dialect->bracket_names) {
        quote = ']';
        at++;
    }
    for (; *at && (quote ? *at != quote || at[1] == quote : *at != '.'); at++) {
        at += quote && (*at == quote || (*at == '\\' && dialect->backslash_escapes && at[1]));
        bool folds = !quote && dialect->folds_names && *at >= 'A' && *at <= 'Z', wildcard = !quote && *at == '*';
        uint8_t character = (uint8_t)(folds ? *at - 'A' + 'a' : *at);
        hr_buffer_put(&bare, character);
        hr_buffer_puts(&pattern, strchr("%_\\", *at) ? "\\" : "");
        hr_buffer_put(&pattern, wildcard ? '%' : character);
        out->has_wildcard |= wildcard;
    }
    out->name = hr_text_from(arena, &bare);
    out->name_pattern = hr_text_from(arena, &pattern);
    *text = at + (quote && *at);
    return bare.size && (!quote || *at);
}

hr_status hr_sql_parse_name(hr_arena *arena, const hr_dialect *dialect, const char *text, hr_table_name *out,
                            hr_error *err)
{
    *out = (hr_table_name){0};
    const char *at = text;
    bool valid = take_part(arena, dialect, &at, out);
    if (valid && *at == '.') {
        out->schema = out->name;
        out->schema_pattern = out->name_pattern;
        out->schema_has_wildcard = out->has_wildcard;
        at++;
        valid = take_part(arena, dialect, &at, out);
    }
    if (!valid || *at)
        return hr_fail(err, HR_ERR_USAGE,
                       "%s is not a table's name; write name or schema.name, with \"double quotes\" around a part that "
                       "has dots or quotes",
                       text);
    return HR_OK;
}

hr_status hr_sql_parse_target(hr_arena *arena, const hr_dialect *dialect, const hr_writing *writing, hr_table_name *out,
                              hr_error *err)
{
    HR_TRY(hr_sql_parse_name(arena, dialect, writing->into ? writing->into : "*", out, err));
    if (!out->has_wildcard)
        return HR_OK;
    if (!hr_text_equal(out->name_pattern, "%") ||
        (out->schema_has_wildcard && !hr_text_equal(out->schema_pattern, "%")))
        return hr_fail(err, HR_ERR_USAGE,
                       "in --into, * can only stand for the whole name, as in 'archive.*', or for both parts: '*.*'");
    if (!writing->source_name)
        return hr_fail(err, HR_ERR_USAGE,
                       "a query, a stream or a pattern has no name of its own; name the target with --into");
    out->name = writing->source_name;
    if (out->schema_has_wildcard)
        out->schema = dialect->lacks_schemas ? NULL : writing->source_schema;
    return HR_OK;
}

hr_status hr_sql_fail_no_table(hr_arena *arena, const char *role, const char *text, const hr_table_name *name,
                               const hr_tables *all, hr_error *err)
{
    hr_texts names = {0};
    HR_EACH (table, all)
        *HR_PUSH(arena, &names) = table->name;
    const char *nearest = name->has_wildcard ? NULL : hr_nearest(name->name, &names);
    HR_EACH (table, all)
        if (table->name == nearest)
            return hr_fail(err, HR_ERR_USAGE, "the %s has no table %s; did you mean %s?", role, text, table->label);
    if (strchr(text, ','))
        return hr_fail(err, HR_ERR_USAGE, "the %s has no table %s; for several tables, give --table once for each",
                       role, text);
    return hr_fail(err, HR_ERR_USAGE, "the %s has no table %s%s; `headrace inspect` lists those that it has", role,
                   name->has_wildcard ? "that matches " : "", text);
}

hr_status hr_sql_fail_stage_exists(const hr_writing *writing, hr_error *err)
{
    return hr_fail(err, HR_ERR_USAGE, "--stage: %s exists already, and is not ours to drop; drop it, or name another",
                   writing->strategy.stage);
}

const char *hr_sql_subquery(hr_arena *arena, const char *query)
{
    size_t size = strlen(query);
    while (size && (query[size - 1] == ';' || isspace((unsigned char)query[size - 1])))
        size--;
    /* The line break ends a comment. */
    return hr_format(arena, "(%.*s\n)", (int)size, query);
}

const char *hr_sql_limit(hr_arena *arena, const hr_dialect *dialect, int rows, const char *select)
{
    return dialect->limit ? dialect->limit(arena, rows, select) : hr_format(arena, "%s LIMIT %d", select, rows);
}

const char *hr_sql_count(const hr_dialect *dialect)
{
    return dialect->count ? dialect->count : "count(*)";
}

const char *hr_sql_where(hr_arena *arena, const char *users, const char *ours)
{
    if (users && ours)
        return hr_format(arena, " WHERE (%s\n) AND (%s)", users, ours);
    return users ? hr_format(arena, " WHERE (%s\n)", users) : ours ? hr_format(arena, " WHERE %s", ours) : "";
}

hr_status hr_sql_confirm_rows(const char *where, uint64_t sent, uint64_t confirmed, hr_error *err)
{
    if (sent == confirmed)
        return HR_OK;
    return hr_fail(err, HR_ERR_SERVER, "the counts differ: we counted %" PRIu64 " rows, and the server %" PRIu64 " %s",
                   sent, confirmed, where);
}
