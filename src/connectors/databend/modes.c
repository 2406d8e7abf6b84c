/* The statements by which each mode changes the target's rows. */
#include "connectors/databend/sink.h"
#include "connectors/publish_sql.h"

static const hr_bend_type *key_type(const hr_writing *writing, const char *name)
{
    return hr_bend_type_of(hr_fields_find(&writing->fields, name));
}

static bool compares_plainly(const hr_bend_type *type)
{
    return type->class == HR_BEND_ORDINARY && type->core->kind < HR_BINARY;
}

/* NULL must match NULL. IS NOT DISTINCT FROM says so, but makes the server try every pair of rows. */
static const char *keys_match(hr_bend_client *client, const hr_writing *writing)
{
    hr_arena *arena = client->arena;
    hr_texts terms = {0};
    HR_EACH (column, &writing->key) {
        const hr_bend_type *type = key_type(writing, *column);
        const char *old = hr_format(arena, "target.%s", hr_bend_name(client, *column));
        const char *new = hr_format(arena, "staged.%s", hr_bend_name(client, *column));
        if (compares_plainly(type) && !type->core->nullable)
            hr_texts_add(arena, &terms, "%s = %s", old, new);
        else
            hr_texts_add(arena, &terms, "coalesce(%s, '') = coalesce(%s, '') AND (%s IS NULL) = (%s IS NULL)",
                         hr_bend_as_string(arena, type, old), hr_bend_as_string(arena, type, new), old, new);
    }
    return hr_join(arena, &terms, " AND ");
}

static const char *qualified(hr_bend_client *client, const char *alias, const hr_texts *columns)
{
    hr_texts names = {0};
    HR_EACH (column, columns)
        hr_texts_add(client->arena, &names, "%s.%s", alias, hr_bend_name(client, *column));
    return hr_join(client->arena, &names, ", ");
}

/* `rows` follows FROM. */
static const char *keys_of(hr_bend_client *client, const hr_writing *writing, const char *rows)
{
    return hr_format(client->arena, "(SELECT DISTINCT %s FROM %s)",
                     hr_sql_names(client->arena, &hr_bend_dialect, &writing->key), rows);
}

static const char *merge(hr_bend_client *client, const hr_writing *writing, const char *rows, const char *actions)
{
    return hr_format(client->arena, "MERGE INTO %s AS target USING %s AS staged ON %s %s", writing->table.relation,
                     rows, keys_match(client, writing), actions);
}

static const char *delete_keys(hr_bend_client *client, const hr_writing *writing, const char *rows)
{
    return merge(client, writing, keys_of(client, writing, rows), "WHEN MATCHED THEN DELETE");
}

static const char *insert(hr_bend_client *client, const hr_writing *writing, const char *verb, const char *clause)
{
    hr_arena *arena = client->arena;
    const char *columns = hr_sql_names(arena, &hr_bend_dialect, &writing->columns);
    return hr_format(arena, "%s %s (%s)%s SELECT %s FROM %s", verb, writing->table.relation, columns, clause, columns,
                     hr_sql_new_rows(arena, &hr_bend_dialect, writing));
}

/* REPLACE takes no NULL for equal, so the old rows with one in their key go first. */
static void upsert_whole_rows(hr_bend_client *client, const hr_writing *writing, hr_texts *statements)
{
    hr_arena *arena = client->arena;
    hr_texts nulls = {0};
    HR_EACH (column, &writing->key)
        if (key_type(writing, *column)->core->nullable)
            hr_texts_add(arena, &nulls, "%s IS NULL", hr_bend_name(client, *column));
    if (nulls.count)
        *HR_PUSH(arena, statements) = delete_keys(
            client, writing, hr_format(arena, "%s WHERE %s", writing->stage, hr_join(arena, &nulls, " OR ")));
    *HR_PUSH(arena, statements) =
        insert(client, writing, "REPLACE INTO",
               hr_format(arena, " ON (%s)", hr_sql_names(arena, &hr_bend_dialect, &writing->key)));
}

/* REPLACE would reset the columns that are not loaded. Old rows that share a key go, since one must remain. */
static void upsert_columns(hr_bend_client *client, const hr_writing *writing, hr_texts *statements)
{
    hr_arena *arena = client->arena;
    const char *key = qualified(client, "target", &writing->key);
    const char *columns = hr_sql_names(arena, &hr_bend_dialect, &writing->columns);
    *HR_PUSH(arena, statements) = delete_keys(
        client, writing,
        hr_format(arena, "(SELECT %s FROM %s AS target JOIN %s AS staged ON %s GROUP BY %s HAVING count(*) > 1)", key,
                  writing->table.relation, keys_of(client, writing, writing->stage), keys_match(client, writing), key));
    hr_texts changes = {0};
    HR_EACH (column, &writing->columns)
        if (!hr_texts_contain(&writing->key, *column))
            hr_texts_add(arena, &changes, "%s = staged.%s", hr_bend_name(client, *column),
                         hr_bend_name(client, *column));
    *HR_PUSH(arena, statements) =
        merge(client, writing,
              hr_format(arena, "(SELECT %s FROM %s)", columns, hr_sql_new_rows(arena, &hr_bend_dialect, writing)),
              hr_format(arena, "%s%s WHEN NOT MATCHED THEN INSERT (%s) VALUES (%s)",
                        changes.count ? "WHEN MATCHED THEN UPDATE SET " : "", hr_join(arena, &changes, ", "), columns,
                        qualified(client, "staged", &writing->columns)));
}

static void upsert(hr_bend_client *client, const hr_writing *writing, hr_texts *statements)
{
    bool can_replace = true;
    HR_EACH (field, &writing->table.fields)
        can_replace &= field->computed || hr_texts_contain(&writing->columns, field->name);
    HR_EACH (column, &writing->key)
        can_replace &= compares_plainly(key_type(writing, *column));
    if (writing->deleted)
        *HR_PUSH(client->arena, statements) =
            delete_keys(client, writing, hr_sql_deleted_rows(client->arena, &hr_bend_dialect, writing));
    (can_replace ? upsert_whole_rows : upsert_columns)(client, writing, statements);
}

hr_texts hr_bend_mode_statements(hr_bend_client *client, const hr_writing *writing)
{
    hr_arena *arena = client->arena;
    hr_texts statements = {0};
    if (writing->mode == HR_MODE_UPSERT) {
        upsert(client, writing, &statements);
        return statements;
    }
    if (writing->mode == HR_MODE_REPLACE_KEYS)
        *HR_PUSH(arena, &statements) = delete_keys(client, writing, writing->stage);
    if (writing->mode == HR_MODE_REPLACE_WHERE)
        hr_texts_add(arena, &statements, "DELETE FROM %s%s", writing->table.relation,
                     hr_sql_where(arena, writing->scope, NULL));
    *HR_PUSH(arena, &statements) =
        insert(client, writing, writing->mode == HR_MODE_REPLACE ? "INSERT OVERWRITE" : "INSERT INTO", "");
    return statements;
}
