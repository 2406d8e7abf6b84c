#include "connectors/postgres/publish/swap.h"

#include "connectors/postgres/publish/sequences.h"
#include "connectors/postgres/publish/views.h"
#include "connectors/postgres/sink/ddl.h"
#include "core/base/utf8.h"

static const char *index_name(hr_pg *pg, const hr_pg_load *load, size_t index)
{
    return hr_format(pg->arena, "%s_%zu", load->name_prefix, index);
}

/* As the server makes a name of a table's, a column's (which may be "") and a label: the longer part is cut first. */
static const char *make_name(hr_arena *arena, const char *table, const char *column, const char *label)
{
    size_t first = strlen(table), second = strlen(column);
    size_t room = HR_PG_LONGEST_NAME - strlen(label) - (second ? 2 : 1);
    while (first + second > room)
        *(first > second ? &first : &second) -= 1;
    return hr_format(arena, "%.*s%s%.*s_%s", (int)hr_utf8_prefix(table, strlen(table), first), table,
                     *column ? "_" : "", (int)hr_utf8_prefix(column, strlen(column), second), column, label);
}

static const char *name_in_schema(hr_pg *pg, const char *schema, const char *name)
{
    return hr_format(pg->arena, "%s.%s", hr_pg_name(pg, schema), name);
}

/* Marks the name as taken, and says whether it was free. */
static bool take_name(hr_pg *pg, hr_text_map *taken, const char *schema, const char *name)
{
    return !hr_text_map_add(pg->arena, taken, name_in_schema(pg, schema, name), name);
}

static const char *choose_name(hr_pg *pg, const hr_table *table, const char *column, const char *label,
                               hr_text_map *taken)
{
    const char *name = make_name(pg->arena, table->name, column, label);
    for (unsigned number = 1; !take_name(pg, taken, table->schema, name); number++)
        name = make_name(pg->arena, table->name, column, hr_format(pg->arena, "%s%u", label, number));
    return hr_pg_name(pg, name);
}

/* A NOT NULL's name must be unique only within its table, so it can be final from the start. Frozen rows show to all
 * snapshots, whichever of these tables they began before. */
static void stage_late(const hr_builder *self, hr_pg *pg)
{
    const hr_writing *writing = self->writing;
    const hr_table *table = &writing->target.table;
    hr_text_map taken = {0};
    hr_texts parts = {0};
    HR_EACH (field, &table->fields) {
        const char *not_null = field->type->nullable ? "" : " NOT NULL";
        if (*not_null && pg->version >= HR_PG_18)
            not_null = hr_format(pg->arena, " CONSTRAINT %s NOT NULL",
                                 choose_name(pg, table, field->name, "not_null", &taken));
        hr_texts_add(pg->arena, &parts, "%s %s%s", hr_pg_name(pg, field->name), field->declared, not_null);
    }
    if (hr_pg_has_key(table))
        hr_texts_add(pg->arena, &parts, "CONSTRAINT %s PRIMARY KEY (%s)", index_name(pg, writing->detail, 0),
                     hr_pg_names(pg, &table->key));
    HR_PG_ADD(self, HR_PHASE_FINISH, "CREATE TABLE %s (%s)", writing->strategy.stage, hr_join(pg->arena, &parts, ", "));
    HR_PG_ADD(self, HR_PHASE_FINISH, "%s", hr_pg_copy_statement(pg, writing, writing->strategy.stage, true));
    hr_pg_stage_design_indexes(self);
}

void hr_pg_stage_new_table(const hr_builder *self)
{
    const hr_pg_load *load = self->writing->detail;
    const hr_table *table = &self->writing->target.table;
    const char *stage = self->writing->strategy.stage;
    if (load->has_late_stage) {
        stage_late(self, load->pg);
        return;
    }
    HR_PG_ADD(self, HR_PHASE_STAGE, "%s", hr_pg_create_statement(load->pg, table, stage, false));
    hr_pg_stage_design_indexes(self);
    if (hr_pg_has_key(table))
        HR_PG_ADD(self, HR_PHASE_FINISH, "%s",
                  hr_pg_key_statement(load->pg, table, stage, index_name(load->pg, load, 0)));
    HR_PG_ADD(self, HR_PHASE_FINISH, "%s", hr_pg_analyze_statement(load->pg, table, stage));
}

static void create_shadow(hr_pg *pg, const hr_writing *writing, hr_script *script, hr_phase phase)
{
    const hr_pg_target *target = &hr_pg_load_of(writing)->target;
    hr_script_format(pg->arena, script, phase, "CREATE %sTABLE %s (LIKE %s INCLUDING ALL EXCLUDING INDEXES%s%s)%s",
                     target->is_unlogged ? "UNLOGGED " : "", writing->strategy.stage, writing->target.table.relation,
                     writing->spec.added.count ? ", " : "", hr_pg_column_definitions(pg, &writing->spec.added, ""),
                     target->options);
    /* The shadow table's identity has a new sequence, which goes on from where the old one is. */
    HR_EACH (sequence, &target->sequences)
        if (sequence->is_identity)
            hr_script_format(pg->arena, script, phase,
                             "SELECT setval(pg_get_serial_sequence(%s, %s), last_value, is_called) FROM %s",
                             hr_pg_literal(pg, writing->strategy.stage), hr_pg_literal(pg, sequence->column),
                             sequence->relation);
}

/* Several CREATE INDEX can run on one table at once, but no ALTER TABLE beside them. So the indexes come first, and
 * then the constraints adopt theirs. */
static void index_shadow(hr_pg *pg, const hr_writing *writing, hr_script *script, hr_phase phase)
{
    const hr_pg_load *load = writing->detail;
    const char *stage = writing->strategy.stage;
    hr_texts constraints = {0};
    for (size_t i = 0; i < load->target.indexes.count; i++) {
        const hr_pg_index *index = &load->target.indexes.items[i];
        const char *name = index_name(pg, load, i);
        bool is_adopted = index->adopter && load->target.indexes.count > 1;
        if (is_adopted)
            hr_texts_add(pg->arena, &constraints, "%s %s USING INDEX %s", name, index->adopter, name);
        else if (index->constraint)
            hr_texts_add(pg->arena, &constraints, "%s %s", name, index->constraint);
        if (is_adopted || !index->constraint)
            hr_script_format(pg->arena, script, phase, "CREATE %sINDEX %s ON %s%s", index->is_unique ? "UNIQUE " : "",
                             name, stage, index->definition);
    }
    HR_EACH (constraint, &constraints)
        hr_script_format(pg->arena, script, phase, "ALTER TABLE %s ADD CONSTRAINT %s", stage, *constraint);
    hr_script_format(pg->arena, script, phase, "%s",
                     hr_pg_analyze_statement(pg, &writing->target.table, writing->strategy.stage));
}

void hr_pg_stage_shadow(const hr_builder *self)
{
    hr_pg_load *load = self->writing->detail;
    create_shadow(load->pg, self->writing, self->script, HR_PHASE_STAGE);
    index_shadow(load->pg, self->writing, self->script, HR_PHASE_FINISH);
    load->definition = hr_pg_target_definition(self->arena, &load->target);
}

static const hr_rows *ask(hr_pg *pg, const hr_writing *writing, const char *query, const char *start)
{
    return hr_pg_ask(pg, HR_PG_SQL(pg, query, "schema", hr_pg_literal(pg, writing->target.table.schema), "stage",
                                   hr_pg_literal(pg, writing->strategy.stage), "start", start));
}

/* The names in the schema that are like those we will choose: for this table, or for any. Each comes with
 * the table to which it belongs. */
static const hr_rows *ask_for_taken_names(hr_pg *pg, const hr_writing *writing, bool for_any)
{
    static const char query[] =
        "SELECT name, (SELECT relname FROM pg_class WHERE oid = coalesce(owner, "
        "(SELECT indrelid FROM pg_index WHERE indexrelid = id))) "
        "FROM (SELECT relname, relnamespace, oid, NULL::oid FROM pg_class UNION ALL "
        "SELECT conname, connamespace, NULL, conrelid FROM pg_constraint) AS names (name, namespace, id, owner) "
        "WHERE namespace = (SELECT oid FROM pg_namespace WHERE nspname = {schema}) "
        "AND name ~ '_(pkey|not_null)[0-9]*$' "
        "AND name LIKE replace(replace(replace({start}, '!', '!!'), '%', '!%'), '_', '!_') || '%' ESCAPE '!'";
    const char *name = for_any ? "" : writing->target.table.name;
    size_t length = strlen(name), surely_kept = pg->version < HR_PG_18 ? 48 : 22;
    const char *start =
        hr_arena_copy(pg->arena, name, length < surely_kept ? length : hr_utf8_prefix(name, length, surely_kept - 1));
    return ask(pg, writing, query, hr_pg_literal(pg, start));
}

static const char not_nulls_query[] =
    "SELECT conname, attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1] "
    "WHERE conrelid = to_regclass({stage}) AND contype = 'n' ORDER BY attnum";

/* Who has privileges on the shadow table, or will have by default once it is made. The owner is a NULL, and there is no
 * row while the privileges are the usual ones. */
#define GRANTEES(acls)                                                                                                 \
    "SELECT DISTINCT CASE WHEN grantee <> owner THEN " HR_PG_GRANTEE " END FROM (" acls ") AS acls (acl, owner) "      \
    "LEFT JOIN aclexplode(nullif(acl, '{}')) ON true"
static const char grantees_query[] =
    GRANTEES("SELECT relacl, relowner FROM pg_class WHERE oid = to_regclass({stage}) AND relacl IS NOT NULL");
static const char default_grantees_query[] =
    GRANTEES("SELECT defaclacl, defaclrole FROM pg_default_acl WHERE defaclobjtype = 'r' "
             "AND pg_get_userbyid(defaclrole) = current_user "
             "AND defaclnamespace IN (0, (SELECT oid FROM pg_namespace WHERE nspname = {schema}))");

static const char identities_query[] = "SELECT attname, pg_get_serial_sequence(attrelid::regclass::text, attname) "
                                       "FROM pg_attribute WHERE attrelid = to_regclass({stage}) AND attidentity <> ''";

void hr_pg_ask_about_swaps(hr_pg *pg, const hr_writings *writings)
{
    /* Each search for names may read the whole catalog, so many tables share one for each schema. */
    bool are_many = writings->count > HR_PG_FEW_TABLES;
    hr_text_map searched = {0};
    HR_EACH (item, writings) {
        const hr_writing *writing = *item;
        hr_pg_load *load = writing->detail;
        load->taken_names = NULL;
        if (load->kind == HR_PG_NEW_TABLE && (hr_pg_has_key(&writing->target.table) || pg->version >= HR_PG_18) &&
            !(are_many && hr_text_map_add(pg->arena, &searched, writing->target.table.schema, load)))
            load->taken_names = ask_for_taken_names(pg, writing, are_many);
        if (load->kind == HR_PG_NEW_TABLE && pg->version >= HR_PG_18 && !load->has_late_stage)
            load->not_nulls = ask(pg, writing, not_nulls_query, "");
        if (load->kind == HR_PG_SHADOW)
            load->grantees = ask(pg, writing, load->is_spooled ? default_grantees_query : grantees_query, "");
        if (load->kind == HR_PG_SHADOW && hr_pg_has_identity(&load->target))
            load->shadow_sequences = ask(pg, writing, identities_query, "");
    }
}

/* Gives a new table's constraints the names that CREATE TABLE would have. From 18 on, a NOT NULL has one too. */
void hr_pg_name_constraints(hr_pg *pg, const hr_writings *writings)
{
    enum { NAME, COLUMN, OWNER = COLUMN };
    hr_text_map taken = {0}, rebuilt = {0};
    /* A table that is made anew has freed its names by then. */
    HR_EACH (writing, writings)
        if ((*writing)->target.is_rebuilt)
            take_name(pg, &rebuilt, (*writing)->target.table.schema, (*writing)->target.table.name);
    HR_EACH (writing, writings) {
        const hr_table *table = &(*writing)->target.table;
        const hr_rows *names = hr_pg_load_of(*writing)->taken_names;
        take_name(pg, &taken, table->schema, table->name);
        if (names)
            HR_EACH_ROW (row, names)
                if (!row[OWNER] || !hr_text_map_get(&rebuilt, name_in_schema(pg, table->schema, row[OWNER])))
                    take_name(pg, &taken, table->schema, row[NAME]);
    }
    HR_EACH (writing, writings) {
        const hr_table *table = &(*writing)->target.table;
        hr_pg_load *load = (*writing)->detail;
        load->renames = (hr_texts){0};
        if (load->kind != HR_PG_NEW_TABLE)
            continue;
        if (load->not_nulls)
            HR_EACH_ROW (row, load->not_nulls)
                hr_texts_add(pg->arena, &load->renames, "ALTER TABLE %s RENAME CONSTRAINT %s TO %s", table->relation,
                             hr_pg_name(pg, row[NAME]), choose_name(pg, table, row[COLUMN], "not_null", &taken));
        if (hr_pg_has_key(table))
            hr_texts_add(pg->arena, &load->renames, "ALTER INDEX %s.%s RENAME TO %s", hr_pg_name(pg, table->schema),
                         index_name(pg, load, 0), choose_name(pg, table, "", "pkey", &taken));
    }
}

#define SWAP(...) hr_script_format(pg->arena, script, HR_PHASE_SWAP, __VA_ARGS__)

static void rename_new_table(hr_pg *pg, const hr_writing *writing, hr_script *script)
{
    const hr_pg_load *load = writing->detail;
    HR_EACH (grant, &load->grants)
        SWAP("%s", *grant);
    if (writing->spec.stage_is_named)
        SWAP("COMMENT ON TABLE %s IS NULL", writing->strategy.stage);
    SWAP("ALTER TABLE %s RENAME TO %s", writing->strategy.stage, hr_pg_name(pg, writing->target.table.name));
    HR_EACH (rename, &load->renames)
        SWAP("%s", *rename);
}

/* Default privileges may have given the shadow table some that the target has had taken away. */
static void copy_grants(hr_pg *pg, const hr_writing *writing, hr_script *script)
{
    const hr_pg_load *load = writing->detail;
    const hr_pg_target *target = &load->target;
    const hr_texts *grantees = load->grantees ? &load->grantees->cells : &(hr_texts){0};
    if (target->has_default_acl && !grantees->count)
        return;
    SWAP("REVOKE ALL ON %s FROM %s", writing->strategy.stage, hr_pg_name(pg, target->owner));
    HR_EACH (grantee, grantees)
        if (*grantee)
            SWAP("REVOKE ALL ON %s FROM %s", writing->strategy.stage, *grantee);
    HR_EACH (grant, &target->grants)
        SWAP("GRANT %s ON %s TO %s%s", grant->privileges, writing->strategy.stage, grant->grantee,
             grant->is_grantable ? " WITH GRANT OPTION" : "");
}

static const char *shadow_sequence(const hr_pg_load *load, const hr_pg_sequence *sequence)
{
    if (load->shadow_sequences)
        HR_EACH_ROW (row, load->shadow_sequences)
            if (hr_text_equal(row[0], sequence->column))
                return row[1];
    return "<its new sequence>";
}

static void move_sequence(hr_pg *pg, const hr_writing *writing, const hr_pg_sequence *sequence, hr_script *script)
{
    if (!sequence->is_identity) {
        SWAP("ALTER SEQUENCE %s OWNED BY %s.%s", sequence->relation, writing->strategy.stage,
             hr_pg_name(pg, sequence->column));
        return;
    }
    const char *shadow = shadow_sequence(writing->detail, sequence);
    SWAP("SELECT setval(%s, old.last_value) FROM %s AS old, %s AS new WHERE old.last_value %s new.last_value "
         "OR old.last_value = new.last_value AND old.is_called",
         hr_pg_literal(pg, shadow), sequence->relation, shadow, sequence->descends ? "<" : ">");
    /* LIKE may have made it a bigint. */
    SWAP("ALTER SEQUENCE %s AS %s", shadow, sequence->type);
}

void hr_pg_script_swap(const hr_builder *self)
{
    const hr_writing *writing = self->writing;
    const hr_table *table = &writing->target.table;
    const hr_pg_load *load = writing->detail;
    const hr_pg_target *target = &load->target;
    hr_pg *pg = load->pg;
    hr_script *script = self->script;
    if (!writing->target.exists) {
        rename_new_table(pg, writing, script);
        return;
    }
    /* A snapshot that starts before our commit must not find the table empty. */
    if (load->is_spooled) {
        create_shadow(pg, writing, script, HR_PHASE_SWAP);
        SWAP("%s", hr_pg_copy_statement(pg, writing, writing->strategy.stage, true));
        index_shadow(pg, writing, script, HR_PHASE_SWAP);
    }
    hr_pg_script_sequences(self, load->is_spooled ? HR_PHASE_SWAP : HR_PHASE_WRITE, writing->strategy.stage);
    hr_pg_script_view_locks(self);
    SWAP("LOCK TABLE %s IN ACCESS EXCLUSIVE MODE", table->relation);
    SWAP("ALTER TABLE %s OWNER TO %s", writing->strategy.stage, hr_pg_name(pg, target->owner));
    copy_grants(pg, writing, script);
    if (target->comment || writing->spec.stage_is_named)
        SWAP("COMMENT ON TABLE %s IS %s", writing->strategy.stage,
             target->comment ? hr_pg_literal(pg, target->comment) : "NULL");
    if (target->row_type_comment)
        SWAP("COMMENT ON TYPE %s IS %s", writing->strategy.stage, hr_pg_literal(pg, target->row_type_comment));
    HR_EACH (sequence, &target->sequences)
        if (sequence->is_owned)
            move_sequence(pg, writing, sequence, script);
    if (target->views.count)
        SWAP("ALTER TABLE %s RENAME TO %s_old", table->relation, load->name_prefix);
    else
        SWAP("DROP TABLE %s", table->relation);
    SWAP("ALTER TABLE %s RENAME TO %s", writing->strategy.stage, hr_pg_name(pg, table->name));
    hr_pg_script_views(self);
    if (target->views.count)
        SWAP("DROP TABLE %s", hr_pg_work_table(writing, "old"));
    /* Renaming an index renames its constraint too. */
    for (size_t i = 0; i < target->indexes.count; i++)
        SWAP("ALTER INDEX %s.%s RENAME TO %s", hr_pg_name(pg, table->schema), index_name(pg, load, i),
             hr_pg_name(pg, target->indexes.items[i].name));
    HR_EACH (sequence, &target->sequences)
        if (sequence->is_owned && sequence->is_identity)
            SWAP("ALTER SEQUENCE %s RENAME TO %s", shadow_sequence(load, sequence), hr_pg_name(pg, sequence->name));
}
