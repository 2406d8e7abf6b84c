#include "connectors/postgres/mirror/definitions.h"

#include "connectors/postgres/mirror/dump.h"
#include "sql/lexer.h"

/* Each of the source's own tables, with its size if its rows are loaded. */
static const char tables_query[] =
    "WITH RECURSIVE loaded (id) AS (SELECT root::oid FROM {roots} UNION SELECT inhrelid FROM loaded "
    "JOIN pg_inherits ON inhparent = id JOIN pg_class parent ON parent.oid = id AND relkind = 'p') "
    "SELECT c.tableoid, c.oid, pg_relation_size(id), has_table_privilege(c.oid, 'SELECT') AND "
    "has_schema_privilege(relnamespace, 'USAGE') FROM pg_class c LEFT JOIN loaded ON id = c.oid "
    "WHERE relkind IN ('r', 'p') AND c.oid >= 16384 AND relpersistence <> 't'";
enum { CATALOG, OID, BYTES, IS_READABLE };

typedef struct choice {
    hr_text_map sizes;    /* of the loaded tables, by OID */
    hr_text_map left_out; /* objects, by label */
    hr_texts unreadable;  /* tables that pg_dump could not lock */
} choice;

static bool is_ours(const hr_pg_object *object)
{
    return hr_text_starts(object->name, HR_OWN_PREFIX) || hr_text_starts(object->schema, HR_OWN_PREFIX);
}

static hr_status choose_tables(hr_pg_mirror *self, choice *chosen, hr_error *err)
{
    hr_pg *pg = &self->source->pg;
    hr_pg_tables tables = {0};
    hr_rows rows;
    HR_EACH (table, self->tables)
        *HR_PUSH(pg->arena, &tables) = table;
    HR_EACH (table, &self->columnless)
        *HR_PUSH(pg->arena, &tables) = table;
    HR_EACH (table, &self->unloaded)
        *HR_PUSH(pg->arena, &tables) = table;
    HR_TRY(hr_pg_query(pg, HR_PG_SQL(pg, tables_query, "roots", hr_pg_roots(pg, &tables)), &rows, err));
    HR_EACH_ROW (row, &rows) {
        const hr_pg_object *table = hr_pg_object_at(pg->arena, &self->inventory, row[CATALOG], row[OID]);
        if (row[BYTES])
            hr_text_map_add(pg->arena, &chosen->sizes, row[OID], row[BYTES]);
        if (row[BYTES] || !table || table->whole != table || is_ours(table))
            continue;
        if (!hr_texts_contain(&self->known_tables, row[OID])) {
            hr_error_set(err, HR_ERR_SERVER, "the source gained the %s just as the mirror began; run it again",
                         table->label);
            return hr_error_transient(err);
        }
        hr_text_map_add(pg->arena, &chosen->left_out, table->label, table);
        if (!hr_cell_true(row[IS_READABLE]))
            *HR_PUSH(pg->arena, &chosen->unreadable) = hr_pg_qualified(pg, table->schema, table->name);
    }
    return HR_OK;
}

/* The catalog is asked, and not the archive, since that knows nothing of the tables which pg_dump could not read. */
static void leave_out_dependents(const hr_pg_mirror *self, hr_text_map *left_out)
{
    for (size_t count = 0; count != left_out->count;) {
        count = left_out->count;
        HR_EACH (object, &self->inventory.objects)
            HR_EACH (needed, &(*object)->needs)
                if ((*object)->whole == *object && hr_text_map_get(left_out, (*needed)->label))
                    hr_text_map_add(self->pg->arena, left_out, (*object)->label, *needed);
    }
}

/* The archive has no OID for a user mapping, but calls it "USER MAPPING me SERVER there". */
static hr_pg_object *find_object(const hr_pg_mirror *self, const hr_dump_entry *entry)
{
    hr_arena *arena = self->pg->arena;
    const char *server = hr_text_equal(entry->kind, "USER MAPPING") ? strstr(entry->name, " SERVER ") : NULL;
    if (!server)
        return hr_pg_object_at(arena, &self->inventory, entry->catalog, entry->oid);
    const char *user = entry->name + strlen("USER MAPPING ");
    user = hr_arena_copy(arena, user, server > user ? (size_t)(server - user) : 0);
    server += strlen(" SERVER ");
    hr_pg_object *plain =
        hr_pg_object_named(&self->inventory, hr_format(arena, "user mapping %s on server %s", user, server));
    return plain ? plain
                 : hr_pg_object_named(&self->inventory, hr_format(arena, "user mapping %s on server %s",
                                                                  hr_pg_name(self->pg, user), server));
}

static void link_definitions(hr_pg_mirror *self, const hr_dump_entries *entries)
{
    hr_arena *arena = self->pg->arena;
    hr_text_map by_id = {0};
    self->definitions.items = HR_NEW(arena, hr_pg_definition, entries->count);
    HR_EACH (entry, entries) {
        hr_pg_definition *definition = &self->definitions.items[self->definitions.count++];
        hr_pg_object *object = find_object(self, entry);
        *definition = (hr_pg_definition){entry, object, .timing = HR_PG_IN_PUBLISH};
        definition->label = object ? object->label : hr_format(arena, "%s of %s", entry->kind, entry->name);
        if (object && !object->definition && !hr_pg_defines(definition, "SHELL TYPE"))
            object->definition = definition;
        hr_text_map_add(arena, &by_id, hr_format(arena, "%d", entry->id), definition);
    }
    HR_EACH (definition, &self->definitions)
        HR_EACH (id, &definition->entry->needs) {
            hr_pg_definition *needed = hr_text_map_get(&by_id, hr_format(arena, "%d", *id));
            if (needed)
                *HR_PUSH(arena, &definition->needs) = needed;
        }
}

/* The target's database is the user's, with its own name, settings and comment. */
static bool concerns_database(const hr_pg_definition *definition)
{
    return HR_PG_DEFINES_ANY(definition, "ENCODING", "STDSTRINGS", "SEARCHPATH", "DATABASE", "DATABASE PROPERTIES") ||
           (!*definition->entry->schema && !definition->object && hr_text_starts(definition->entry->name, "DATABASE "));
}

/* --cdc has made it, and names it with this prefix and a hash. */
static bool is_our_publication(const hr_pg_definition *definition)
{
    static const char prefix[] = "headrace_";
    const char *name = definition->entry->name;
    return hr_pg_defines(definition, "PUBLICATION") && hr_text_starts(name, prefix) &&
           !name[strlen(prefix) + strspn(name + strlen(prefix), "0123456789abcdef")];
}

static hr_status apply_choice(const hr_pg_mirror *self, const choice *chosen, hr_pg_definition *definition,
                              hr_error *err)
{
    const hr_pg_object *object = definition->object;
    const hr_pg_object *cause = object ? hr_text_map_get(&chosen->left_out, object->whole->label) : NULL;
    const char *bytes =
        hr_pg_defines(definition, "TABLE") ? hr_text_map_get(&chosen->sizes, definition->entry->oid) : NULL;
    if (hr_pg_defines(definition, "STDSTRINGS") && strstr(definition->entry->sql, "'off'"))
        return hr_fail(err, HR_ERR_USAGE,
                       "the source has standard_conforming_strings off; add "
                       "?options=-c%%20standard_conforming_strings%%3Don to its address");
    const char *lacking = cause ? cause->label : NULL;
    HR_EACH (needed, &definition->needs)
        if (!lacking && (*needed)->timing == HR_PG_LEFT_OUT)
            lacking = (*needed)->label;
    if (lacking && bytes)
        return hr_fail(err, HR_ERR_USAGE, "the %s needs the %s, which is left out; mirror both or neither",
                       definition->label, lacking);
    definition->bytes = hr_cell_count(bytes);
    if (lacking || concerns_database(definition) || is_our_publication(definition))
        definition->timing = HR_PG_LEFT_OUT;
    bool goes_with_table = object && object->parent && hr_text_map_get(&chosen->left_out, object->parent->label);
    /* After a table has failed, the run goes on only to find further faults, and so leaves nothing out. */
    bool will_publish = self->spec.keeps_going || self->tables->count == self->chosen.count;
    if (cause && cause != object && object->definition == definition && object->whole == object && !goes_with_table &&
        will_publish)
        hr_log(self->pg->context, HR_LEVEL_INFO, "leaving out the %s, which needs the %s", object->label, cause->label);
    return HR_OK;
}

/* NULL where the load carries them. A sequence ignores snapshots, so it gives a value above all that our rows have. */
static const char *contents_query(const hr_pg_mirror *self, const hr_pg_definition *definition)
{
    const hr_pg *pg = self->pg;
    const hr_dump_entry *entry = definition->entry;
    if (definition->timing == HR_PG_LEFT_OUT)
        return NULL;
    if (hr_pg_defines(definition, "SEQUENCE"))
        return hr_format(pg->arena, "SELECT last_value || ', ' || is_called FROM %s",
                         hr_pg_qualified(pg, entry->schema, entry->name));
    HR_EACH (table, &self->columnless)
        if (hr_pg_defines_table(definition, table))
            return hr_format(pg->arena, "SELECT count(*) FROM ONLY %s", table->relation);
    return NULL;
}

static hr_status read_contents(const hr_pg_mirror *self, hr_error *err)
{
    hr_pg *pg = &self->source->pg;
    hr_rows *values = HR_NEW(pg->arena, hr_rows, self->definitions.count);
    for (size_t i = 0; i < self->definitions.count; i++) {
        const char *query = contents_query(self, &self->definitions.items[i]);
        if (query)
            hr_pg_enqueue(pg, (hr_pg_request){query, &values[i]});
    }
    HR_TRY(hr_pg_run_queue(pg, err));
    for (size_t i = 0; i < self->definitions.count; i++)
        if (values[i].count)
            self->definitions.items[i].contents = values[i].cells.items[0];
    return HR_OK;
}

/* pg_dump has the rows of these among its data, which we do not ask for. */
static hr_status check_other_data(const hr_pg_mirror *self, hr_error *err)
{
    static const char settings_query[] =
        "SELECT format('SELECT %L FROM %s %s LIMIT 1', extconfig[i]::regclass, extconfig[i]::regclass, "
        "extcondition[i]) "
        "FROM pg_extension, generate_subscripts(extconfig, 1) AS i, pg_class c WHERE c.oid = extconfig[i] "
        "AND relkind = 'r' AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')";
    hr_pg *pg = &self->source->pg;
    hr_texts queries = {0};
    const char *found;
    HR_TRY(hr_pg_query_column(pg, settings_query, &queries, err));
    HR_EACH (query, &queries) {
        HR_TRY(hr_pg_query_value(pg, *query, &found, err));
        if (found)
            hr_log(pg->context, HR_LEVEL_INFO, "leaving out the rows of %s, which are an extension's settings", found);
    }
    return HR_OK;
}

hr_status hr_pg_read_definitions(hr_pg_mirror *self, hr_error *err)
{
    choice chosen = {0};
    hr_dump_entries entries = {0};
    if (!self->source->snapshot)
        return hr_fail(err, HR_ERR_USAGE,
                       "a mirror shares its snapshot with pg_dump, so it takes neither --isolation read-committed nor "
                       "a standby before PostgreSQL 10");
    HR_TRY(check_other_data(self, err));
    HR_TRY(hr_pg_take_inventory(&self->source->pg, &self->inventory, err));
    HR_TRY(choose_tables(self, &chosen, err));
    leave_out_dependents(self, &chosen.left_out);
    HR_TRY(hr_pg_dump(self->source, self->spec.grants, &chosen.unreadable, &entries, err));
    link_definitions(self, &entries);
    HR_EACH (definition, &self->definitions)
        HR_TRY(apply_choice(self, &chosen, definition, err));
    return read_contents(self, err);
}

hr_status hr_pg_queue_definition(const hr_pg_mirror *self, hr_pg *pg, const hr_pg_definition *definition,
                                 const char *sql, hr_error *err)
{
    /* Where the target lacks the source's tablespace, its default will do. */
    static const char with_tablespace[] = "SELECT set_config('default_tablespace', coalesce((SELECT spcname FROM "
                                          "pg_tablespace WHERE spcname = {name}), ''), true)";
    const hr_dump_entry *entry = definition->entry;
    const char *path = definition->staged.search_path;
    if (hr_pg_defines(definition, "MATERIALIZED VIEW DATA") && definition->may_call_function)
        path = self->search_path;
    size_t size = strlen(sql);
    while (size && strchr("; \n", sql[size - 1]))
        size--;
    if (!*hr_sql_past_blanks(sql))
        return HR_OK;
    if (*entry->tablespace)
        hr_pg_queue(pg, HR_PG_SQL(pg, with_tablespace, "name", hr_pg_literal(pg, entry->tablespace)));
    if (*entry->access_method)
        hr_pg_queue(pg, hr_format(pg->arena, "SET LOCAL default_table_access_method = %s",
                                  hr_pg_name(pg, entry->access_method)));
    if (path)
        hr_pg_queue(pg, hr_format(pg->arena, "SET LOCAL search_path = %s", path));
    hr_pg_enqueue(pg, (hr_pg_request){hr_arena_copy(pg->arena, sql, size), .origin = definition->label});
    /* The queue counts statements by their semicolons, which such a body has too. */
    if (strstr(sql, "BEGIN ATOMIC"))
        HR_TRY(hr_pg_run_queue(pg, err));
    if (path)
        hr_pg_queue(pg, "SET LOCAL search_path = ''");
    if (*entry->tablespace)
        hr_pg_queue(pg, "SET LOCAL default_tablespace = ''");
    return HR_OK;
}
