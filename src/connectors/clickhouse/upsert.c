#include "connectors/clickhouse/upsert.h"

#include "connectors/clickhouse/partitions.h"
#include "connectors/publish_sql.h"

#define KEY HR_OWN_PREFIX "key"

const char *hr_ch_winning_rows(hr_ch_client *client, const hr_writing *writing)
{
    hr_writing stored = *writing;
    stored.columns = ((const hr_ch_load *)writing->detail)->stored;
    return hr_sql_new_rows(client->arena, &hr_ch_dialect, &stored);
}

/* None if an EPHEMERAL column is loaded, since its values are there to fill the others. */
static hr_texts columns_to_keep(hr_arena *arena, const hr_writing *writing)
{
    hr_texts kept = {0};
    HR_EACH (field, &writing->table.fields) {
        bool is_loaded = hr_texts_contain(&writing->columns, field->name);
        if (field->implicit && is_loaded)
            return (hr_texts){0};
        if (!field->implicit && !is_loaded)
            *HR_PUSH(arena, &kept) = field->name;
    }
    return kept;
}

static const char *key_of(hr_ch_client *client, const hr_writing *writing)
{
    return hr_ch_key_expression(client, &writing->table.fields, &writing->key);
}

/* What follows FROM, for the target's rows that have a staged key. */
static const char *old_rows(hr_ch_client *client, const hr_writing *writing)
{
    const char *key = key_of(client, writing);
    return hr_format(client->arena, "%s%s WHERE (%s) IN (SELECT %s FROM %s)", writing->table.relation,
                     hr_ch_collapses(writing->table.detail) ? " FINAL" : "", key, key, writing->stage);
}

const hr_ch_recipe *hr_ch_upsert_recipe(hr_ch_client *client, const hr_writing *writing)
{
    hr_arena *arena = client->arena;
    const hr_ch_load *load = writing->detail;
    hr_texts kept = columns_to_keep(arena, writing);
    if (writing->mode != HR_MODE_UPSERT || !(kept.count || writing->order || writing->repeated_rows))
        return NULL;

    hr_ch_recipe *recipe = HR_NEW(arena, hr_ch_recipe, 1);
    *recipe = hr_ch_recipe_for(client, &writing->table, load->stem, "_rows");
    hr_ch_recipe_twin(client, &writing->table, recipe);
    const char *rows = hr_ch_winning_rows(client, writing), *key = key_of(client, writing);
    if (kept.count) {
        const char *old = old_rows(client, writing);
        const char *joined =
            hr_format(arena,
                      "(SELECT %s, tuple(%s) AS " KEY " FROM %s) AS staged INNER JOIN "
                      "(SELECT %s, tuple(%s) AS " KEY " FROM %s LIMIT 1 BY " KEY ") AS old USING (" KEY ")",
                      hr_sql_names(arena, &hr_ch_dialect, &writing->columns), key, rows,
                      hr_sql_names(arena, &hr_ch_dialect, &kept), key, old);
        hr_texts_extend(arena, &kept, &writing->columns);
        *HR_PUSH(arena, &recipe->statements) = hr_ch_insert_statement(client, recipe->relation, &kept, joined);
        rows = hr_format(arena, "%s WHERE (%s) NOT IN (SELECT %s FROM %s)", rows, key, key, recipe->relation);
    }
    *HR_PUSH(arena, &recipe->statements) = hr_ch_insert_statement(client, recipe->relation, &load->stored, rows);
    return recipe;
}

hr_status hr_ch_check_default_key(hr_ch_client *client, const hr_writing *writing, hr_error *err)
{
    if (writing->mode != HR_MODE_UPSERT || !writing->exists || writing->key_is_named)
        return HR_OK;
    const char *key = hr_sql_names(client->arena, &hr_ch_dialect, &writing->key);
    hr_texts repeated = {0};
    HR_TRY(hr_ch_query_column(client,
                              hr_format(client->arena,
                                        "SELECT toString(tuple(%s)) FROM %s GROUP BY %s HAVING count() > 1 LIMIT 1",
                                        key, old_rows(client, writing), key),
                              &repeated, err));
    if (!repeated.count)
        return HR_OK;
    return hr_fail(err, HR_ERR_USAGE,
                   "%s has several rows with %.200s for its sorting key (%s), and an upsert would leave one; say with "
                   "--key what identifies a row",
                   writing->table.label, repeated.items[0], hr_join(client->arena, &writing->key, ", "));
}
