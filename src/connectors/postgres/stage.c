/* Chooses the stage. Where it can become the target, the rows are written once: into a table without indexes, which
 * gets them afterwards. Otherwise it is a bare unlogged table, from which the publish copies them. */
#include "connectors/postgres/sink.h"

const char *hr_pg_column_definitions(hr_pg *pg, const hr_fields *fields, const char *prefix)
{
    hr_texts definitions = {0};
    HR_EACH (field, fields)
        hr_texts_add(pg->arena, &definitions, "%s%s %s%s", prefix, hr_pg_name(pg, field->name), field->declared,
                     field->type->nullable ? "" : " NOT NULL");
    return hr_join(pg->arena, &definitions, ", ");
}

const char *hr_pg_index_name(hr_pg *pg, const hr_pg_load *load, size_t index)
{
    return hr_format(pg->arena, "%s_%zu", load->stage_name, index);
}

static void stage_new_table(hr_pg *pg, hr_writing *writing, hr_pg_load *load)
{
    const hr_table *table = &writing->table;
    bool has_key = table->key.count && table->key_is_unique;
    const char *key = hr_sql_names(pg->arena, &hr_pg_dialect, &table->key), *distribution = "";
    if (pg->is_greenplum)
        distribution = has_key ? hr_format(pg->arena, " DISTRIBUTED BY (%s)", key) : " DISTRIBUTED RANDOMLY";
    hr_texts_add(pg->arena, &writing->before_load, "CREATE TABLE %s (%s)%s", writing->stage,
                 hr_pg_column_definitions(pg, &table->fields, ""), distribution);
    if (has_key)
        hr_texts_add(pg->arena, &writing->after_load, "ALTER TABLE %s ADD CONSTRAINT %s PRIMARY KEY (%s)",
                     writing->stage, hr_pg_index_name(pg, load, 0), key);
    load->stage_is_logged = true;
}

static void stage_twin(hr_pg *pg, hr_writing *writing, hr_pg_load *load, const hr_pg_target *target)
{
    hr_arena *arena = pg->arena;
    hr_texts_add(arena, &writing->before_load, "CREATE %sTABLE %s (LIKE %s INCLUDING ALL EXCLUDING INDEXES%s)%s",
                 target->is_unlogged ? "UNLOGGED " : "", writing->stage, writing->table.relation,
                 writing->added.count ? hr_format(arena, ", %s", hr_pg_column_definitions(pg, &writing->added, ""))
                                      : "",
                 target->options);
    /* The twin's identity has a new sequence, which goes on from where the old one is. */
    HR_EACH (sequence, &target->sequences)
        if (sequence->is_identity)
            hr_texts_add(arena, &writing->before_load,
                         "SELECT setval(pg_get_serial_sequence(%s, %s), last_value, is_called) FROM %s",
                         hr_pg_literal(pg, writing->stage), hr_pg_literal(pg, sequence->column), sequence->relation);
    for (size_t i = 0; i < target->indexes.count; i++) {
        const hr_pg_index *index = &target->indexes.items[i];
        const char *name = hr_pg_index_name(pg, load, i);
        if (index->constraint)
            hr_texts_add(arena, &writing->after_load, "ALTER TABLE %s ADD CONSTRAINT %s %s", writing->stage, name,
                         index->constraint);
        else
            hr_texts_add(arena, &writing->after_load, "CREATE %sINDEX %s ON %s%s", index->is_unique ? "UNIQUE " : "",
                         name, writing->stage, index->definition);
    }
    load->twin_of = target->definition;
    load->stage_is_logged = !target->is_unlogged;
}

static void stage_bare(hr_pg *pg, hr_writing *writing, const hr_pg_target *target)
{
    /* With the target's distribution, no row changes its segment in the publish. The key may be a column that we do not
     * load, so there the stage has them all. */
    if (pg->is_greenplum)
        hr_texts_add(
            pg->arena, &writing->before_load, "CREATE UNLOGGED TABLE %s (LIKE %s INCLUDING DEFAULTS%s)%s",
            writing->stage, writing->table.relation,
            writing->added.count ? hr_format(pg->arena, ", %s", hr_pg_column_definitions(pg, &writing->added, "")) : "",
            target->greenplum_layout);
    else
        hr_texts_add(pg->arena, &writing->before_load, "CREATE UNLOGGED TABLE %s (%s) WITH (autovacuum_enabled = off)",
                     writing->stage, hr_pg_column_definitions(pg, &writing->fields, ""));
    HR_EACH (field, &writing->table.fields)
        if (pg->is_greenplum && !field->type->nullable && !hr_fields_find(&writing->fields, field->name))
            hr_texts_add(pg->arena, &writing->before_load, "ALTER TABLE %s ALTER %s DROP NOT NULL", writing->stage,
                         hr_pg_name(pg, field->name));
}

/* Binary COPY casts nothing, so text that the server must parse lands in a table of its own first. */
static void add_inbox(hr_pg *pg, hr_writing *writing, hr_pg_load *load)
{
    hr_arena *arena = pg->arena;
    hr_texts columns = {0}, values = {0};
    bool needed = false;
    HR_EACH (field, &writing->fields) {
        const char *name = hr_pg_name(pg, field->name), *carrier = hr_pg_carrier(field);
        hr_texts_add(arena, &columns, "%s %s", name, carrier ? carrier : field->declared);
        /* Without the modifier: a cast would cut a value to fit it, where an INSERT refuses. */
        hr_texts_add(arena, &values, "%s%s%s", name, carrier ? "::" : "",
                     carrier ? ((const hr_pg_type *)field->detail)->unmodified : "");
        needed |= carrier != NULL;
    }
    load->inbox = needed ? hr_format(arena, "%s_in", writing->stage) : writing->stage;
    if (!needed)
        return;
    hr_texts_add(arena, &writing->before_load, "CREATE UNLOGGED TABLE %s (%s)%s", load->inbox,
                 hr_join(arena, &columns, ", "), pg->is_greenplum ? " DISTRIBUTED RANDOMLY" : "");
    hr_texts_add(arena, &writing->after_load, "INSERT INTO %s (%s) %sSELECT %s FROM %s", writing->stage,
                 hr_sql_field_names(arena, &hr_pg_dialect, &writing->fields),
                 pg->version >= HR_PG_10 ? "OVERRIDING SYSTEM VALUE " : "", hr_join(arena, &values, ", "), load->inbox);
    hr_texts_add(arena, &writing->after_load, "DROP TABLE %s", load->inbox);
}

hr_status hr_pg_prepare(void *handle, hr_writing *writing, hr_error *err)
{
    hr_pg *pg = &((hr_pg_sink *)handle)->catalog.pg;
    hr_arena *arena = pg->arena;
    hr_pg_load *load = writing->detail = HR_NEW(arena, hr_pg_load, 1);
    load->stage_name = writing->stage_name;
    writing->stage = hr_format(arena, "%s.%s", hr_pg_name(pg, writing->table.schema), load->stage_name);
    writing->publishes_at_once = true;
    add_inbox(pg, writing, load);

    hr_pg_target target = {0};
    if (writing->exists)
        HR_TRY(hr_pg_examine_target(pg, &writing->table, &target, err));
    bool becomes_target =
        !target.obstacle && (!writing->exists || writing->mode == HR_MODE_REPLACE || writing->is_empty);
    if (!writing->exists)
        stage_new_table(pg, writing, load);
    else if (becomes_target)
        stage_twin(pg, writing, load, &target);
    else
        stage_bare(pg, writing, &target);
    if (becomes_target)
        hr_texts_add(arena, &writing->after_load, "ANALYZE %s", writing->stage);
    else if (writing->mode == HR_MODE_REPLACE && !pg->is_greenplum)
        hr_texts_add(arena, &writing->remarks.notes, "the rows are replaced in place, because a swap would lose %s",
                     target.obstacle);

    hr_pg_script script = {0};
    HR_TRY(hr_pg_script_table(pg, writing, &target, &script, err));
    writing->publish = script.unlink;
    hr_texts_extend(arena, &writing->publish, &script.body);
    hr_texts_extend(arena, &writing->publish, &script.relink);
    return HR_OK;
}
