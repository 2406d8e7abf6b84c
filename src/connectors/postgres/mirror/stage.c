#include "connectors/postgres/mirror/stage.h"

#include <stdlib.h>

#include "connectors/postgres/mirror/definitions.h"
#include "connectors/postgres/sink/lock_capacity.h"
#include "connectors/postgres/sink/tasks.h"
#include "connectors/postgres/sink/transaction.h"
#include "sql/lexer.h"

/* Below this, a table's indexes are not worth a connection each, and autovacuum is quick to analyse it. */
enum { LARGE_TABLE_BYTES = 1 << 20 };

typedef struct step {
    const hr_pg_definition *definition; /* that it serves */
    const char *sql;
} step;

/* The work of one transaction. */
typedef struct batch {
    const hr_pg_mirror *mirror;
    HR_LIST(step) steps;
    bool forgoes_workers; /* the server's own, which cost more in all than one process that sorts alone */
} batch;

/* Tasks that are run together. */
typedef struct wave {
    const hr_pg_mirror *mirror;
    hr_pg_tasks tasks;
    batch *open; /* takes further small steps */
} wave;

static hr_status run_batch(hr_pg *pg, void *argument, hr_error *err)
{
    const batch *self = argument;
    hr_pg_queue(pg, HR_PG_INDEX_MEMORY "; SET LOCAL search_path = ''");
    if (self->forgoes_workers)
        hr_pg_queue(pg, "SET LOCAL max_parallel_maintenance_workers = 0");
    HR_EACH (next, &self->steps)
        HR_TRY(hr_pg_queue_definition(self->mirror, pg, next->definition, next->sql, err));
    return hr_pg_run_queue(pg, err);
}

static batch *add_batch(wave *self, size_t follows)
{
    hr_arena *arena = self->mirror->pg->arena;
    batch *new = hr_arena_copy(arena, &(batch){self->mirror}, sizeof *new);
    *HR_PUSH(arena, &self->tasks) = (hr_pg_task){run_batch, new, follows};
    return new;
}

static void add_step(batch *self, const hr_pg_definition *definition, const char *sql)
{
    *HR_PUSH(self->mirror->pg->arena, &self->steps) = (step){definition, sql};
}

/* A batch with room for the locks of a further step, which runs after all earlier ones or beside them. */
static batch *open_batch(wave *self, bool is_in_order)
{
    const hr_pg *pg = self->mirror->pg;
    size_t most = hr_pg_tables_per_transaction(pg) / (is_in_order ? 1 : hr_pg_task_connections(pg));
    if (!self->open || self->open->steps.count > most)
        self->open = add_batch(self, is_in_order && self->open);
    return self->open;
}

/* The ledger tells the waves apart by numbers that no table has. */
static hr_status run_wave(wave *self, size_t number, hr_error *err)
{
    hr_writing owner = *self->mirror->writings.items[0];
    owner.number = self->mirror->writings.count + number;
    return hr_pg_run_tasks(self->mirror->sink, &owner, &self->tasks, err);
}

enum { CREATING, KEEPING, INDEXING, COMPLETING, VALIDATING };

static bool is_new(const hr_pg_mirror *self, const char *label)
{
    return !hr_pg_object_named(&self->before.inventory, label) && !hr_texts_contain(&self->new_containers, label);
}

/* A database has each extension once, so it is created in its real schema. */
static hr_status create_extension(hr_pg_mirror *self, const hr_pg_definition *extension, hr_error *err)
{
    hr_pg *pg = self->pg;
    HR_EACH (schema, &extension->needs)
        if (hr_pg_defines(*schema, "SCHEMA") && is_new(self, (*schema)->label)) {
            HR_TRY(hr_pg_queue_definition(self, pg, *schema, (*schema)->entry->sql, err));
            *HR_PUSH(pg->arena, &self->new_containers) = (*schema)->label;
        }
    *HR_PUSH(pg->arena, &self->new_containers) = extension->label;
    return hr_pg_queue_definition(self, pg, extension, extension->entry->sql, err);
}

static hr_status create_schemas(hr_pg_sink *sink, void *argument, hr_error *err)
{
    static const char grantees[] = "SELECT DISTINCT format('REVOKE ALL ON SCHEMA %I FROM %s', nspname, " HR_PG_GRANTEE
                                   ") FROM pg_namespace, aclexplode(nspacl) WHERE grantee <> nspowner AND "
                                   "starts_with(nspname, '" HR_STAGE_PREFIX "{run}')";
    hr_pg_mirror *self = argument;
    hr_pg *pg = &sink->pg;
    hr_texts revokes = {0};
    self->new_containers.count = 0;
    HR_EACH (definition, &self->definitions)
        if (definition->timing == HR_PG_FIRST && is_new(self, definition->label))
            HR_TRY(create_extension(self, definition, err));
    for (size_t i = 0; i < self->schemas.count; i++)
        hr_pg_queue(pg, hr_format(pg->arena, "CREATE SCHEMA IF NOT EXISTS %s", hr_pg_run_schema(pg, "new", i)));
    /* Default privileges may have opened them. */
    HR_TRY(hr_pg_query_column(pg, HR_PG_SQL(pg, grantees, "run", pg->endpoint.run), &revokes, err));
    HR_EACH (revoke, &revokes)
        hr_pg_queue(pg, *revoke);
    return HR_OK;
}

hr_status hr_pg_create_mirror_stage(hr_pg_mirror *self, hr_error *err)
{
    hr_pg *pg = self->pg;
    wave all = {self};
    HR_EACH (definition, &self->definitions)
        if (definition->timing == HR_PG_BEFORE_ROWS)
            add_step(open_batch(&all, true), definition, definition->staged.sql);
    if (pg->endpoint.only_plans) {
        hr_pg_queue(pg, hr_pg_begin_writing(pg));
        HR_TRY(create_schemas(self->sink, self, err));
        HR_EACH (task, &all.tasks)
            HR_TRY(run_batch(pg, task->argument, err));
        return HR_OK;
    }
    self->sink->must_sweep = true;
    HR_TRY(hr_pg_transact(self->sink, create_schemas, self, err));
    self->unwanted = self->new_containers;
    HR_TRY(hr_pg_open_ledger(self->sink, hr_pg_run_schema(pg, "new", 0), err));
    return run_wave(&all, CREATING, err);
}

static const char *staged_name(const hr_pg_mirror *self, const hr_dump_entry *entry)
{
    return hr_pg_qualified(self->pg, hr_text_map_get(&self->renaming.stages, entry->schema), entry->name);
}

/* The table, if this is an index or the like that needs nothing but that table's rows. Else NULL. */
static const hr_pg_definition *indexed_table(const hr_pg_definition *definition)
{
    if (definition->timing != HR_PG_AFTER_ROWS || !definition->object || !definition->object->parent ||
        !(hr_pg_defines(definition, "INDEX") || hr_pg_defines(definition, "CONSTRAINT") ||
          hr_pg_defines(definition, "STATISTICS")))
        return NULL;
    HR_EACH (needed, &definition->needs)
        if ((*needed)->timing == HR_PG_AFTER_ROWS)
            return NULL;
    const hr_pg_definition *table = definition->object->parent->definition;
    return table && hr_pg_defines(table, "TABLE") ? table : NULL;
}

static const char *copy_between(hr_arena *arena, const char *start, const char *end)
{
    return hr_arena_copy(arena, start, (size_t)(end - start));
}

/* Several CREATE INDEX can share a table, but no ALTER TABLE can. So this gives the statement that builds a
 * definition's index, or NULL, and leaves the rest in *sql. A key adopts the index that was built for it. */
static const char *split_index(const hr_pg_mirror *self, const hr_pg_definition *table,
                               const hr_pg_definition *definition, const char **sql)
{
    hr_arena *arena = self->pg->arena;
    const char *start = *sql, *end = hr_sql_find_phrase(&hr_pg_dialect, start, ";");
    if (!end || hr_pg_defines(definition, "STATISTICS"))
        return NULL;
    const char *first = copy_between(arena, start, end);
    if (hr_pg_defines(definition, "INDEX")) {
        *sql = end + 1;
        return first;
    }
    const char *kind = hr_sql_find_phrase(&hr_pg_dialect, first, "PRIMARY KEY (") ? "PRIMARY KEY" : "UNIQUE";
    const char *key = hr_sql_find_phrase(&hr_pg_dialect, first, hr_format(arena, "%s (", kind));
    const char *name = hr_sql_past(hr_sql_find_phrase(&hr_pg_dialect, first, "ADD CONSTRAINT"), "ADD CONSTRAINT");
    if (!key || !name || key[strlen(key) - 1] != ')' || strstr(key, "WITHOUT OVERLAPS"))
        return NULL;
    name = copy_between(arena, name, key);
    *sql = hr_format(arena, "%s%s USING INDEX %s%s", copy_between(arena, first, key), kind, name, end);
    return hr_format(arena, "CREATE UNIQUE INDEX %sON %s%s", name, staged_name(self, table->entry), key + strlen(kind));
}

static bool is_users_index(const hr_pg_dependent *dependent)
{
    return hr_pg_object_is(dependent->object, "index") && dependent->sql;
}

bool hr_pg_has_staged_index(const hr_pg_mirror *self, const hr_pg_dependent *dependent)
{
    /* With --pre-sql, the index may be gone by the publish. */
    HR_EACH (earlier, &self->before.dependents)
        if (is_users_index(earlier) && hr_text_equal(earlier->sql, dependent->sql) && !self->has_pre_sql) {
            const hr_pg_definition *table = hr_pg_definition_named(self, earlier->object->parent->label);
            return table && hr_pg_defines(table, "TABLE");
        }
    return false;
}

typedef HR_LIST(const hr_pg_definition *) definitions;

static void index_table(wave *self, const hr_pg_definition *table, const definitions *indexes)
{
    const hr_pg_mirror *mirror = self->mirror;
    bool is_large = table->bytes >= LARGE_TABLE_BYTES;
    batch rest = {mirror};
    size_t first_task = self->tasks.count;
    HR_EACH (index, indexes) {
        const char *sql = (*index)->staged.sql, *build = is_large ? split_index(mirror, table, *index, &sql) : NULL;
        if (build)
            add_step(add_batch(self, 0), *index, build);
        add_step(&rest, *index, sql);
    }
    HR_EACH (dependent, &mirror->before.dependents)
        if (is_users_index(dependent) && hr_text_equal(dependent->object->parent->label, table->label) &&
            hr_pg_has_staged_index(mirror, dependent) && table->bytes)
            add_step(is_large ? add_batch(self, 0) : &rest, table, hr_pg_rename(&mirror->renaming, dependent->sql).sql);
    if (is_large)
        add_step(&rest, table, hr_format(mirror->pg->arena, "ANALYZE %s", staged_name(mirror, table->entry)));
    if (!rest.steps.count)
        return;
    batch *last = is_large ? add_batch(self, self->tasks.count - first_task) : open_batch(self, false);
    HR_EACH (next, &rest.steps)
        add_step(last, next->definition, next->sql);
}

static int compare_sizes(const void *a, const void *b)
{
    const hr_pg_definition *x = *(const hr_pg_definition *const *)a, *y = *(const hr_pg_definition *const *)b;
    if (x->bytes != y->bytes)
        return x->bytes < y->bytes ? 1 : -1;
    return x->entry->id - y->entry->id;
}

static hr_status build_indexes(const hr_pg_mirror *self, hr_error *err)
{
    hr_arena *arena = self->pg->arena;
    definitions tables = {0}, *indexes = HR_NEW(arena, definitions, self->definitions.count);
    HR_EACH (definition, &self->definitions) {
        const hr_pg_definition *table = indexed_table(definition);
        if (table)
            *HR_PUSH(arena, &indexes[table - self->definitions.items]) = definition;
        else if (hr_pg_defines(definition, "TABLE") && hr_pg_is_staged(definition))
            *HR_PUSH(arena, &tables) = definition;
    }
    if (tables.count > 1)
        qsort(tables.items, tables.count, sizeof *tables.items, compare_sizes);
    wave all = {self};
    uint64_t sorted_bytes = 0, largest = 1;
    HR_EACH (table, &tables) {
        const definitions *own = &indexes[*table - self->definitions.items];
        index_table(&all, *table, own);
        sorted_bytes += (*table)->bytes * own->count;
        largest = HR_MAX(largest, own->count ? (*table)->bytes : 0);
    }
    bool fills_server = hr_pg_tasks_fill_server(self->pg, sorted_bytes / largest);
    HR_EACH (task, &all.tasks)
        ((batch *)task->argument)->forgoes_workers = fills_server;
    return run_wave(&all, INDEXING, err);
}

/* Adding a foreign key locks both of its tables, and validating it hardly does. So those of large tables are added
 * unchecked, and then validated side by side. */
static const char *put_off_validation(wave *validations, const hr_pg_definition *key)
{
    hr_arena *arena = validations->mirror->pg->arena;
    const char *sql = key->staged.sql;
    const hr_pg_definition *table = key->object && key->object->parent ? key->object->parent->definition : NULL;
    const char *add = hr_sql_find_phrase(&hr_pg_dialect, sql, "ADD CONSTRAINT");
    const char *foreign = hr_sql_find_phrase(&hr_pg_dialect, sql, "FOREIGN KEY");
    const char *end = hr_sql_find_phrase(&hr_pg_dialect, sql, ";");
    if (!table || table->bytes < LARGE_TABLE_BYTES || !add || !foreign || !end || strstr(sql, " NOT VALID") ||
        strstr(sql, " NOT ENFORCED"))
        return sql;
    add_step(add_batch(validations, 0), key,
             hr_format(arena, "%s VALIDATE%s", copy_between(arena, sql, add),
                       copy_between(arena, add + strlen("ADD"), foreign)));
    return hr_format(arena, "%s NOT VALID%s", copy_between(arena, sql, end), end);
}

/* A masked number may lie past the source's last, and the sequence would then draw it again. */
static void pass_masked_numbers(wave *rest, const hr_writing *writing)
{
    static const char statement[] =
        "SELECT setval(seqrelid, least(highest, seqmax)::bigint) FROM pg_sequence, "
        "(SELECT max({column}) AS highest FROM {stage}) AS masked, pg_attribute a "
        "WHERE attrelid = {stage_name}::regclass AND attname = {name} AND seqincrement > 0 "
        "AND highest >= coalesce(pg_sequence_last_value(seqrelid), seqstart) AND seqrelid IN ("
        "SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = "
        "attnum "
        "UNION SELECT refobjid FROM pg_depend JOIN pg_attrdef d ON classid = d.tableoid AND objid = d.oid "
        "WHERE adrelid = attrelid AND adnum = attnum)";
    hr_pg *pg = rest->mirror->pg;
    const hr_pg_definition *table = NULL;
    if (!hr_fields_have_masks(&writing->spec.fields))
        return;
    HR_EACH (definition, &rest->mirror->definitions)
        if (hr_pg_defines(definition, "TABLE") && hr_pg_is_staged(definition) &&
            hr_text_equal(staged_name(rest->mirror, definition->entry), writing->strategy.stage))
            table = definition;
    HR_EACH (field, &writing->spec.fields)
        if (table && field->is_masked && field->default_sql && hr_type_is_summable(field->type))
            add_step(open_batch(rest, true), table,
                     HR_PG_SQL(pg, statement, "column", hr_pg_name(pg, field->name), "name",
                               hr_pg_literal(pg, field->name), "stage", writing->strategy.stage, "stage_name",
                               hr_pg_literal(pg, writing->strategy.stage)));
}

hr_status hr_pg_finish_mirror_stage(hr_pg_mirror *self, hr_error *err)
{
    hr_pg *pg = self->pg;
    wave kept = {self}, rest = {self}, validations = {self};
    HR_EACH (definition, &self->definitions)
        if (definition->old_rows)
            add_step(add_batch(&kept, 0), definition, definition->old_rows);
    HR_TRY(run_wave(&kept, KEEPING, err));
    HR_TRY(build_indexes(self, err));
    HR_EACH (definition, &self->definitions) {
        const char *sql = definition->staged.sql;
        if (definition->contents && hr_pg_defines(definition, "TABLE"))
            sql = hr_format(pg->arena, "INSERT INTO %s SELECT FROM generate_series(1, %s)",
                            staged_name(self, definition->entry), definition->contents);
        else if (definition->contents && hr_pg_is_staged(definition))
            sql = hr_format(pg->arena, "SELECT setval(%s, %s)", hr_pg_literal(pg, staged_name(self, definition->entry)),
                            definition->contents);
        else if (definition->timing != HR_PG_AFTER_ROWS || indexed_table(definition))
            continue;
        if (hr_pg_defines(definition, "FK CONSTRAINT"))
            sql = put_off_validation(&validations, definition);
        if (hr_pg_defines(definition, "MATERIALIZED VIEW DATA"))
            sql = hr_format(pg->arena, "%sANALYZE %s", sql, staged_name(self, definition->entry));
        add_step(open_batch(&rest, true), definition, sql);
    }
    HR_EACH (writing, &self->writings)
        pass_masked_numbers(&rest, *writing);
    /* An index of the user's on a table without pages of its own may have to reach partitions. */
    HR_EACH (dependent, &self->before.dependents) {
        if (!hr_pg_has_staged_index(self, dependent))
            continue;
        const hr_pg_definition *table = hr_pg_definition_named(self, dependent->object->parent->label);
        if (!table->bytes)
            add_step(open_batch(&rest, true), table, hr_pg_rename(&self->renaming, dependent->sql).sql);
    }
    HR_TRY(run_wave(&rest, COMPLETING, err));
    return run_wave(&validations, VALIDATING, err);
}
