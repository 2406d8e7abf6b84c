/* All tables are published in one transaction. Its statements are chosen again under its locks, so that a view, a grant
 * or an index that was added during the load is not lost. */
#include "connectors/postgres/sink.h"

#include "core/utf8.h"

/* A sequence only ever moves on: setval is not undone by a rollback, and old values may live on elsewhere. */
static void advance_sequences(hr_pg *pg, const hr_writing *writing, const hr_pg_target *target, bool swapped,
                              hr_texts *body)
{
    HR_EACH (sequence, &target->sequences) {
        const hr_field *field = hr_fields_find(&writing->fields, sequence->column);
        const hr_type *core = field ? ((const hr_pg_type *)field->detail)->core : NULL;
        if (!core || !hr_type_is_numeric(core))
            continue;
        /* As a scalar subquery it runs first, so that setval runs on Greenplum's coordinator, where alone it may. */
        hr_texts_add(
            pg->arena, body,
            "SELECT setval(%s, loaded::bigint) FROM (SELECT (SELECT %s(%s) FROM %s) AS loaded OFFSET 0) AS stage, %s "
            "WHERE loaded %s last_value OR loaded = last_value AND NOT is_called",
            hr_pg_literal(pg, sequence->relation), sequence->descends ? "min" : "max", hr_pg_name(pg, sequence->column),
            swapped ? writing->table.relation : writing->stage, sequence->relation, sequence->descends ? "<" : ">");
    }
}

/* The name that the server would give a new table's key, unless it is taken. */
static hr_status name_new_key(hr_pg *pg, const hr_writing *writing, hr_texts *body, hr_error *err)
{
    enum { LONGEST_STEM = 56 };
    const hr_table *table = &writing->table;
    const char *stem =
        hr_arena_copy(pg->arena, table->name, hr_utf8_prefix(table->name, strlen(table->name), LONGEST_STEM));
    const char *const *name;
    HR_TRY(hr_pg_query_row(
        pg,
        hr_format(pg->arena,
                  "SELECT (SELECT name FROM (SELECT i, %s || '_pkey' || coalesce(nullif(i, 0)::text, '') AS name "
                  "FROM generate_series(0, 99) AS i) AS names WHERE name NOT IN (SELECT relname::text FROM pg_class c "
                  "JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = %s) ORDER BY i LIMIT 1)",
                  hr_pg_literal(pg, stem), hr_pg_literal(pg, table->schema)),
        &name, err));
    if (name[0])
        hr_texts_add(pg->arena, body, "ALTER INDEX %s.%s RENAME TO %s", hr_pg_name(pg, table->schema),
                     hr_pg_index_name(pg, writing->detail, 0), hr_pg_name(pg, name[0]));
    return HR_OK;
}

static hr_status script_swap(hr_pg *pg, const hr_writing *writing, const hr_pg_target *target, hr_texts *body,
                             hr_error *err)
{
    hr_arena *arena = pg->arena;
    const hr_table *table = &writing->table;
    hr_texts_add(arena, body, "ALTER TABLE %s OWNER TO %s", writing->stage, hr_pg_name(pg, target->owner));
    HR_TRY(hr_pg_add_grants(pg, writing, body, err));
    if (target->comment)
        hr_texts_add(arena, body, "COMMENT ON TABLE %s IS %s", writing->stage, hr_pg_literal(pg, target->comment));
    hr_texts renames = {0};
    HR_EACH (sequence, &target->sequences) {
        if (!sequence->is_identity) {
            hr_texts_add(arena, body, "ALTER SEQUENCE %s OWNED BY %s.%s", sequence->relation, writing->stage,
                         hr_pg_name(pg, sequence->column));
            continue;
        }
        const char *twin = hr_format(arena, "pg_get_serial_sequence(%s, %s)", hr_pg_literal(pg, writing->stage),
                                     hr_pg_literal(pg, sequence->column));
        const char *const *found;
        HR_TRY(hr_pg_query_row(
            pg,
            hr_format(arena, "SELECT CASE WHEN to_regclass(%s) IS NULL THEN '<its new sequence>' ELSE %s END",
                      hr_pg_literal(pg, writing->stage), twin),
            &found, err));
        hr_texts_add(
            arena, body,
            "SELECT setval(%s, old.last_value) FROM %s AS old, %s AS new WHERE old.last_value %s new.last_value", twin,
            sequence->relation, found[0], sequence->descends ? "<" : ">");
        /* LIKE may have made it a bigint. */
        hr_texts_add(arena, body, "ALTER SEQUENCE %s AS %s", found[0], sequence->type);
        hr_texts_add(arena, &renames, "ALTER SEQUENCE %s RENAME TO %s", found[0], hr_pg_name(pg, sequence->name));
    }
    hr_texts_add(arena, body, "DROP TABLE %s", table->relation);
    hr_texts_add(arena, body, "ALTER TABLE %s RENAME TO %s", writing->stage, hr_pg_name(pg, table->name));
    /* Renaming an index renames its constraint too. */
    for (size_t i = 0; i < target->indexes.count; i++)
        hr_texts_add(arena, body, "ALTER INDEX %s.%s RENAME TO %s", hr_pg_name(pg, table->schema),
                     hr_pg_index_name(pg, writing->detail, i), hr_pg_name(pg, target->indexes.items[i].name));
    hr_texts_extend(arena, body, &renames);
    advance_sequences(pg, writing, target, true, body);
    return HR_OK;
}

static const char *insert_statement(hr_pg *pg, const hr_writing *writing)
{
    const char *columns = hr_sql_field_names(pg->arena, &hr_pg_dialect, &writing->fields);
    return hr_format(pg->arena, "INSERT INTO %s (%s) %sSELECT %s FROM %s", writing->table.relation, columns,
                     pg->version >= HR_PG_10 ? "OVERRIDING SYSTEM VALUE " : "", columns, writing->stage);
}

static hr_status script_in_place(hr_pg *pg, const hr_writing *writing, const hr_pg_target *target, hr_pg_script *script,
                                 hr_error *err)
{
    hr_arena *arena = pg->arena;
    const char *relation = writing->table.relation;
    if (writing->mode == HR_MODE_REPLACE) {
        /* Without these keys nothing can cascade, and putting them back proves that no row was orphaned. */
        HR_TRY(hr_pg_add_incoming_keys(pg, &writing->table, &script->unlink, &script->relink, err));
        hr_texts_add(arena, &script->body, "%s %s", target->may_truncate ? "TRUNCATE" : "DELETE FROM", relation);
    }
    if (writing->added.count)
        hr_texts_add(arena, &script->body, "ALTER TABLE %s %s", relation,
                     hr_pg_column_definitions(pg, &writing->added, "ADD COLUMN "));
    hr_texts_add(arena, &script->body, "%s", insert_statement(pg, writing));
    advance_sequences(pg, writing, target, false, &script->body);
    hr_texts_add(arena, &script->body, "DROP TABLE %s", writing->stage);
    hr_texts_add(arena, &script->body, "ANALYZE %s", relation);
    return HR_OK;
}

static bool swaps(const hr_writing *writing, const hr_pg_target *target)
{
    const hr_pg_load *load = writing->detail;
    return load->twin_of && !target->obstacle && hr_text_equal(load->twin_of, target->definition) &&
           (writing->mode == HR_MODE_REPLACE || writing->is_empty);
}

hr_status hr_pg_script_table(hr_pg *pg, const hr_writing *writing, const hr_pg_target *target, hr_pg_script *script,
                             hr_error *err)
{
    const hr_table *table = &writing->table;
    if (writing->exists)
        return swaps(writing, target) ? script_swap(pg, writing, target, &script->body, err)
                                      : script_in_place(pg, writing, target, script, err);
    hr_texts_add(pg->arena, &script->body, "ALTER TABLE %s RENAME TO %s", writing->stage, hr_pg_name(pg, table->name));
    return table->key.count && table->key_is_unique ? name_new_key(pg, writing, &script->body, err) : HR_OK;
}

typedef struct publication {
    hr_writing *writing;
    hr_pg_target target;
    hr_pg_script script;
    bool done;
} publication;

static hr_status lock_and_examine(hr_pg *pg, publication *table, hr_error *err)
{
    hr_writing *writing = table->writing;
    const hr_pg_load *load = writing->detail;
    if (!writing->exists)
        return HR_OK;
    bool excludes_readers = load->twin_of || writing->mode == HR_MODE_REPLACE || writing->added.count;
    HR_TRY(hr_pg_query(pg,
                       hr_format(pg->arena, "LOCK TABLE %s IN %s MODE", writing->table.relation,
                                 excludes_readers ? "ACCESS EXCLUSIVE" : "ROW EXCLUSIVE"),
                       NULL, err));
    if (load->twin_of)
        HR_TRY(hr_pg_find_is_empty(pg, writing, err));
    return hr_pg_examine_target(pg, &writing->table, &table->target, err);
}

static hr_status run_statements(hr_pg *pg, const publication *table, const hr_texts *statements, hr_error *err)
{
    const char *insert = insert_statement(pg, table->writing);
    HR_EACH (statement, statements) {
        HR_TRY(hr_pg_query(pg, *statement, NULL, err));
        /* A trigger or a rule may send rows elsewhere, and then the count says nothing. */
        if (hr_text_equal(*statement, insert) && !table->target.has_triggers)
            HR_TRY(hr_sql_confirm_rows("in the publish", ((const hr_pg_load *)table->writing->detail)->rows,
                                       pg->last_count, err));
    }
    return HR_OK;
}

/* The tables that foreign keys point to come first. In a cycle, any will do. */
static publication *next_table(hr_pg *pg, publication *tables, size_t count)
{
    publication *first_left = NULL;
    for (publication *table = tables; table < tables + count; table++) {
        bool waits = table->done;
        for (const publication *other = tables; !waits && table->target.references.count && other < tables + count;
             other++)
            waits = !other->done && hr_texts_contain(&table->target.references,
                                                     hr_format(pg->arena, "%s.%s", other->writing->table.schema,
                                                               other->writing->table.name));
        if (!waits)
            return table;
        first_left = first_left || table->done ? first_left : table;
    }
    return first_left;
}

static hr_status try_publish(hr_pg *pg, hr_writing *const *writings, size_t count, hr_error *err)
{
    publication *tables = HR_NEW(pg->arena, publication, count), *end = tables + count;
    /* A lock that waits makes every later reader wait, so we give way soon, and try again. */
    HR_TRY(hr_pg_begin(pg, HR_PG_WRITING, "SET LOCAL lock_timeout = '1s'", err));
    for (publication *table = tables; table < end; table++) {
        table->writing = writings[table - tables];
        HR_TRY(lock_and_examine(pg, table, err));
    }
    /* Tables that refer to each other can be filled only with their checks put off. */
    HR_TRY(hr_pg_query(pg, "SET CONSTRAINTS ALL DEFERRED", NULL, err));
    for (publication *table = tables; table < end; table++) {
        if (table->writing->exists)
            HR_TRY(hr_pg_script_table(pg, table->writing, &table->target, &table->script, err));
        HR_TRY(run_statements(pg, table, &table->script.unlink, err));
    }
    for (publication *table = next_table(pg, tables, count); table; table = next_table(pg, tables, count)) {
        /* Only now is it known which names the tables before it have taken. */
        if (!table->writing->exists)
            HR_TRY(hr_pg_script_table(pg, table->writing, &table->target, &table->script, err));
        HR_TRY(run_statements(pg, table, &table->script.body, err));
        table->done = true;
    }
    /* A table with checks still deferred cannot be altered. */
    HR_TRY(hr_pg_query(pg, "SET CONSTRAINTS ALL IMMEDIATE", NULL, err));
    for (publication *table = tables; table < end; table++)
        HR_TRY(run_statements(pg, table, &table->script.relink, err));
    return HR_OK;
}

static hr_status commit(hr_pg *pg, hr_error *err)
{
    const hr_context *context = pg->context;
    hr_context unstoppable = hr_context_unstoppable(context, context->timeout);
    pg->context = &unstoppable;
    hr_status status = hr_pg_query(pg, "COMMIT", NULL, err);
    pg->context = context;
    if (status != HR_OK && (pg->busy || PQstatus(pg->conn) != CONNECTION_OK))
        return hr_error_append(err, "; the COMMIT was not answered, so the target may or may not have the new rows");
    return status;
}

hr_status hr_pg_publish(void *handle, hr_writing *const *writings, size_t count, hr_error *err)
{
    static const double LONGEST_PAUSE = 10;
    hr_pg_sink *sink = handle;
    hr_pg *pg = &sink->catalog.pg;
    double since = hr_now(), pause = 0.25;
    while (try_publish(pg, writings, count, err) != HR_OK) {
        if (!err->transient || pg->busy || PQstatus(pg->conn) != CONNECTION_OK)
            return err->status;
        if (pg->context->timeout > 0 && hr_now() - since > pg->context->timeout)
            return hr_error_append(err, "; another session held the target for longer than --timeout");
        hr_log(pg->context, HR_LEVEL_INFO, "waiting to publish: another session holds a lock on the target");
        HR_TRY(hr_pg_query(pg, "ROLLBACK", NULL, err));
        HR_TRY(hr_context_sleep(pg->context, pause, err));
        pause = HR_MIN(2 * pause, LONGEST_PAUSE);
    }
    HR_TRY(commit(pg, err));
    sink->leftovers.count = 0;
    return HR_OK;
}
