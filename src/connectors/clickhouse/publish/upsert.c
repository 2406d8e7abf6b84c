#include "connectors/clickhouse/publish/upsert.h"

#include "connectors/clickhouse/publish/expressions.h"
#include "connectors/clickhouse/sink/script.h"
#include "sql/stage_rows.h"

#define KEY HR_OWN_PREFIX "key"

const char *hr_ch_deduplicated_rows(hr_ch_client *client, const hr_writing *writing)
{
    hr_writing stored = hr_ch_as_staged(client->arena, writing);
    stored.spec.columns = hr_ch_load_of(writing)->stored;
    return hr_sql_new_rows(client->arena, &hr_ch_dialect, &stored);
}

static bool mentions_any(hr_arena *arena, const char *expression, const hr_texts *columns)
{
    for (const char *at = expression; *at;) {
        bool is_string = *at == '\'';
        const char *word = (const char *)hr_native_take_word(arena, &at).data;
        if (!word)
            at++;
        else if (!is_string && *at != '(')
            HR_EACH (column, columns)
                if (hr_text_starts(word, *column) && strchr(".", word[strlen(*column)]))
                    return true;
    }
    return false;
}

/* These columns, and those that are not loaded and are computed from them, however indirectly. */
static hr_texts with_derived(hr_arena *arena, const hr_writing *writing, const hr_texts *origins)
{
    hr_texts columns = {0};
    hr_texts_extend(arena, &columns, origins);
    for (size_t known = 0; known < columns.count;) {
        known = columns.count;
        HR_EACH (field, &writing->target.table.fields)
            if (field->default_sql && mentions_any(arena, field->default_sql, &columns) &&
                !hr_texts_contain(&columns, field->name) && !hr_texts_contain(&writing->spec.columns, field->name))
                *HR_PUSH(arena, &columns) = field->name;
    }
    return columns;
}

/* Where the stored columns of a row that exists get their values. The server computes the rest again. */
typedef struct origins {
    hr_texts staged, kept;
} origins;

/* An EPHEMERAL column is stored nowhere, so what was computed from it cannot be computed again. */
static origins find_origins(hr_arena *arena, const hr_writing *writing)
{
    if (writing->spec.mode != HR_MODE_UPSERT)
        return (origins){0};
    const hr_texts *stored = &hr_ch_load_of(writing)->stored;
    hr_texts loaded_ephemeral = {0}, other_ephemeral = {0};
    HR_EACH (field, &writing->target.table.fields) {
        hr_texts *ephemeral =
            hr_texts_contain(&writing->spec.columns, field->name) ? &loaded_ephemeral : &other_ephemeral;
        if (field->implicit && !field->computed)
            *HR_PUSH(arena, ephemeral) = field->name;
    }
    hr_texts fed = with_derived(arena, writing, &loaded_ephemeral);
    hr_texts unfed = with_derived(arena, writing, &other_ephemeral);
    hr_texts changing = unfed.count ? with_derived(arena, writing, &writing->spec.columns) : (hr_texts){0};
    origins found = {0};
    HR_EACH (name, stored) {
        if (hr_texts_contain(&writing->spec.columns, *name) || hr_texts_contain(&fed, *name))
            *HR_PUSH(arena, &found.staged) = *name;
        else if (!hr_fields_find(&writing->target.table.fields, *name)->computed ||
                 (hr_texts_contain(&unfed, *name) && !hr_texts_contain(&changing, *name)))
            *HR_PUSH(arena, &found.kept) = *name;
    }
    return found;
}

bool hr_ch_needs_rows_table(hr_arena *arena, const hr_writing *writing)
{
    hr_mode mode = writing->spec.mode;
    bool chooses_rows = writing->spec.deleted || writing->spec.may_repeat_keys;
    if (!writing->target.exists || (mode != HR_MODE_UPSERT && mode != HR_MODE_APPEND && !chooses_rows))
        return false;
    hr_writing staged = hr_ch_as_staged(arena, writing);
    return !hr_writing_publishes_stage(&staged) || find_origins(arena, writing).kept.count > 0;
}

void hr_ch_add_rows_table(hr_ch_script *script, const hr_writing *writing, const char *relation)
{
    hr_ch_client *client = script->client;
    hr_arena *arena = client->arena;
    const hr_table *target = &writing->target.table;
    const char *rows = hr_ch_deduplicated_rows(client, writing);
    origins from = find_origins(arena, writing);
    hr_ch_add_table_like(script, target, relation);
    /* First the keys that the target has, joined with their old rows. Then the other keys. */
    if (from.kept.count) {
        const char *key = hr_ch_key_expression(client, &target->fields, &writing->spec.key);
        const char *old =
            hr_format(arena, "%s%s WHERE (%s) IN (SELECT %s FROM %s)", target->relation,
                      hr_ch_table_of(target)->collapses ? " FINAL" : "", key, key, writing->strategy.stage);
        const char *joined =
            hr_format(arena,
                      "(SELECT %s, tuple(%s) AS " KEY " FROM %s) AS staged INNER JOIN "
                      "(SELECT %s, tuple(%s) AS " KEY " FROM %s LIMIT 1 BY " KEY ") AS old USING (" KEY ")",
                      hr_ch_names(client, &from.staged), key, rows, hr_ch_names(client, &from.kept), key, old);
        hr_texts columns = from.kept;
        hr_texts_extend(arena, &columns, &from.staged);
        hr_ch_add_transfer(script, relation, joined, &columns);
        rows = hr_format(arena, "%s WHERE (%s) NOT IN (SELECT %s FROM %s)", rows, key, key, relation);
    }
    hr_ch_add_transfer(script, relation, rows, &hr_ch_load_of(writing)->stored);
}
