#include "engine/lookup/patterns.h"

#include <fnmatch.h>

#include "sql/dialect.h"

/* Each part is a pattern for fnmatch. */
typedef struct pattern {
    const char *schema, *name; /* a NULL schema matches all */
    int flags;
} pattern;

static const char *like_to_glob(hr_arena *arena, const char *like)
{
    HR_AUTO(hr_buffer) glob = {0};
    for (const char *at = like; *at; at++) {
        if (*at == '%') {
            hr_buffer_put(&glob, '*');
            continue;
        }
        at += *at == '\\';
        hr_buffer_puts(&glob, strchr("*?[\\", *at) ? "\\" : "");
        hr_buffer_put(&glob, (uint8_t)*at);
    }
    return hr_text_from(arena, &glob);
}

static hr_status parse_pattern(hr_arena *arena, const hr_dialect *dialect, const char *text, pattern *out,
                               hr_error *err)
{
    *out = (pattern){.name = text};
    if (!dialect)
        return HR_OK;
    hr_table_name name;
    HR_TRY(hr_sql_parse_name(arena, dialect, text, &name, err));
    *out = (pattern){name.schema ? like_to_glob(arena, name.schema_pattern) : NULL,
                     like_to_glob(arena, name.name_pattern), dialect->is_same_name ? FNM_CASEFOLD : 0};
    return HR_OK;
}

static bool matches(const pattern *wanted, const hr_table *table)
{
    if (!wanted->schema && table->file_name && fnmatch(wanted->name, table->file_name, 0) == 0)
        return true;
    if (!table->name || fnmatch(wanted->name, table->name, wanted->flags) != 0)
        return false;
    return !wanted->schema || (table->schema && fnmatch(wanted->schema, table->schema, wanted->flags) == 0);
}

/* A misspelt name would let the table through. A pattern may be there for tables that come and go. */
static hr_status check_matched(hr_run *run, const hr_texts *matched, hr_error *err)
{
    hr_texts unmatched = {0};
    HR_EACH_TABLE_OPTIONS (options, run->request)
        HR_EACH (text, &options->excluded)
            if (!hr_texts_contain(matched, *text))
                hr_texts_add_once(&run->arena, &unmatched, *text);
    HR_EACH (text, &unmatched) {
        if (!strchr(*text, '*'))
            return hr_fail(
                err, HR_ERR_USAGE,
                "--exclude %s names none of the tables that would be read; mend its spelling, or leave it out", *text);
        hr_log(&run->context, HR_LEVEL_INFO, "--exclude %s matches no table", *text);
    }
    return HR_OK;
}

hr_status hr_exclude_tables(hr_run *run, const hr_source *source, hr_tables *tables, hr_error *err)
{
    hr_texts matched = {0};
    size_t kept = 0;
    /* Such a source must know what it is not to send, so its `find` has left those out. */
    if (source->connector->changes)
        return HR_OK;
    HR_EACH (table, tables) {
        bool is_excluded = false;
        HR_EACH (text, &table->options->excluded) {
            pattern excluded;
            HR_TRY(parse_pattern(&run->arena, source->connector->dialect, *text, &excluded, err));
            if (!matches(&excluded, table))
                continue;
            is_excluded = true;
            hr_texts_add_once(&run->arena, &matched, *text);
        }
        if (!is_excluded)
            tables->items[kept++] = *table;
    }
    if (tables->count && !kept)
        return hr_fail(err, HR_ERR_USAGE, "--exclude leaves no table to read");
    tables->count = kept;
    return check_matched(run, &matched, err);
}
