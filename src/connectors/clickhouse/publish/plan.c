#include "connectors/clickhouse/publish/plan.h"

#include "connectors/clickhouse/common/layout.h"
#include "connectors/clickhouse/publish/in_place.h"
#include "connectors/clickhouse/publish/partitions.h"
#include "connectors/clickhouse/publish/patches.h"
#include "connectors/clickhouse/publish/upsert.h"
#include "connectors/clickhouse/sink/method.h"
#include "connectors/clickhouse/sink/rename.h"
#include "connectors/clickhouse/sink/script.h"
#include "connectors/clickhouse/sink/widen.h"
#include "sql/modes.h"

static void add_users_sql(hr_ch_script *script, const hr_writing *writing, hr_phase phase, const char *option,
                          const char *sql)
{
    hr_builder builder = {script->client->arena, &hr_ch_dialect, NULL, writing, &script->statements};
    hr_script_users_sql(&builder, phase, option, sql);
}

static void add_move(hr_ch_script *script, const hr_table *target, hr_ch_move move, bool exchanges)
{
    const hr_ch_moves moves = {target->schema, exchanges, {&move, 1}};
    hr_ch_add_step(script, (hr_ch_step){HR_CH_RENAMES}, hr_ch_move_statement(script->client, &moves));
}

/* Gets a target that stays, or is yet to be made, ready for the stage's columns. */
static void add_target_set_up(hr_ch_script *script, const hr_writing *writing)
{
    const hr_table *target = &writing->target.table;
    if (!writing->target.exists)
        HR_CH_ADD(script, "CREATE TABLE %s %s", target->relation, hr_ch_new_table(script->client, writing, false));
    else if (writing->spec.direct && writing->spec.mode == HR_MODE_REPLACE)
        HR_CH_ADD(script, "TRUNCATE TABLE %s", target->relation);
    hr_ch_add_widening(script, writing, target->relation);
    hr_ch_add_columns(script, target->relation, &writing->spec.added);
}

static void add_deleted_keys(hr_ch_script *script, const hr_writing *writing)
{
    hr_arena *arena = script->client->arena;
    hr_fields key = hr_change_part_fields(arena, &writing->spec, HR_DELETED_KEYS);
    hr_texts columns = {0};
    HR_EACH (field, &key)
        hr_texts_add(arena, &columns, "%s %s", hr_ch_name(script->client, field->name), field->declared);
    hr_ch_add_create(script, hr_ch_load_of(writing)->deleted_keys,
                     hr_format(arena, "(%s) ENGINE = MergeTree ORDER BY ()", hr_join(arena, &columns, ", ")));
}

/* The stage is made under a name that shows whose it is, and gets the user's name only when it is whole. */
static void add_stage(hr_ch_script *script, const hr_writing *writing)
{
    hr_ch_client *client = script->client;
    const hr_table *target = &writing->target.table;
    const char *name = hr_ch_load_of(writing)->prefix, *stage = hr_ch_beside_target(client, writing, name);
    if (writing->target.exists) {
        hr_fields staged = hr_ch_staged_fields(client->arena, writing), more = {0};
        HR_EACH (field, &staged)
            if (!hr_fields_find(&target->fields, field->name))
                *HR_PUSH(client->arena, &more) = *field;
        hr_ch_add_table_like(script, target, stage);
        hr_ch_add_widening(script, writing, stage);
        hr_ch_add_columns(script, stage, &more);
        /* A row that deletes its key need not meet the constraints. The others meet them in the rows table. */
        const char *drop_constraints = hr_ch_table_of(target)->drop_constraints;
        if (*drop_constraints && writing->spec.deleted && hr_ch_needs_rows_table(client->arena, writing))
            HR_CH_ADD(script, "ALTER TABLE %s %s", stage, drop_constraints);
    } else {
        hr_ch_add_create(script, stage, hr_ch_new_table(client, writing, true));
    }
    if (hr_ch_load_of(writing)->deleted_keys)
        add_deleted_keys(script, writing);
    if (!hr_text_equal(name, writing->spec.stage_name)) {
        add_move(script, target, (hr_ch_move){name, writing->spec.stage_name}, false);
        hr_ch_add_hiding(script, writing->strategy.stage);
    }
}

void hr_ch_script_stage(hr_ch_client *client, hr_writing *writing)
{
    hr_ch_script script = {client, .phase = HR_PHASE_STAGE};
    if (writing->spec.direct) {
        add_users_sql(&script, writing, HR_PHASE_STAGE, "--pre-sql", writing->spec.pre_sql);
        add_target_set_up(&script, writing);
    } else {
        add_stage(&script, writing);
    }
    writing->strategy.script = script.statements;
}

static bool is_shaped_as_target(const hr_ch_client *client, const hr_writing *writing)
{
    const hr_table *target = &writing->target.table;
    if (writing->target.exists)
        return hr_ch_table_like_is_identical(target->detail);
    return !hr_ch_replicates(client, target->schema) && hr_ch_has_plain_engine(writing) &&
           !hr_ch_awaits_patches(client, writing) &&
           hr_text_equal(hr_sql_field_names(client->arena, &hr_ch_dialect, &writing->spec.fields),
                         hr_sql_field_names(client->arena, &hr_ch_dialect, &target->fields));
}

static bool stage_can_replace_target(const hr_ch_sink *sink, const hr_writing *writing)
{
    const hr_ch_load *load = writing->detail;
    bool is_wanted_afterwards = writing->spec.keep_stage || writing->spec.stage_is_named || writing->spec.post_sql;
    bool may_be_altered = sink->has_pre_sql || load->stage_was_mutated || load->target_has_changed;
    /* Another process that was given up for lost may still be inserting into it. */
    bool may_gain_rows = sink->is_shared && !load->uses_slice_tables;
    return !is_wanted_afterwards && !may_be_altered && !may_gain_rows && hr_writing_publishes_stage(writing) &&
           is_shaped_as_target(&sink->client, writing);
}

const char *hr_ch_replacement(const hr_ch_sink *sink, const hr_writing *writing)
{
    if (stage_can_replace_target(sink, writing))
        return writing->spec.stage_name;
    return hr_format(sink->client.arena, "%s_next", hr_ch_load_of(writing)->prefix);
}

/* Makes a table with the target's form and the new rows, where the stage cannot take the target's place itself. */
static void add_replacement(hr_ch_script *script, const hr_writing *writing, const char *relation)
{
    hr_ch_client *client = script->client;
    const hr_ch_load *load = writing->detail;
    const hr_table *target = &writing->target.table;
    const char *definition = hr_ch_table_of(target)->wider_definition;
    if (!definition)
        definition = writing->target.exists ? hr_format(client->arena, "AS %s", target->relation)
                                            : hr_ch_new_table(client, writing, false);
    hr_ch_add_create(script, relation, definition);
    hr_ch_add_widening(script, writing, relation);
    hr_ch_add_columns(script, relation, &writing->spec.added);
    /* A replicated table would skip a part that equals another, and one that merges rows takes a part as merged. */
    bool needs_insert =
        !writing->target.exists && (hr_ch_replicates(client, target->schema) || !hr_ch_has_plain_engine(writing));
    if (load->stage_has_parts && hr_writing_publishes_stage(writing) && !needs_insert)
        hr_ch_add_transfer(script, relation, writing->strategy.stage, NULL);
    else
        hr_ch_add_transfer(script, relation, hr_ch_deduplicated_rows(client, writing), &load->stored);
}

static void add_swap(hr_ch_script *script, const hr_ch_sink *sink, const hr_writing *writing)
{
    const hr_table *target = &writing->target.table;
    const char *replacement = hr_ch_replacement(sink, writing);
    if (!stage_can_replace_target(sink, writing)) {
        /* It is made ahead of the publish, unless only the publish will show what the target and the stage are like. */
        script->phase =
            sink->has_pre_sql || hr_ch_load_of(writing)->target_has_changed ? HR_PHASE_SET_UP : HR_PHASE_FINISH;
        add_replacement(script, writing, hr_ch_beside_target(script->client, writing, replacement));
    }
    script->phase = HR_PHASE_SWAP;
    add_move(script, target, (hr_ch_move){replacement, target->name}, hr_ch_exchanges(writing));
}

static const char *keyed_rows(hr_ch_client *client, const hr_writing *writing)
{
    const char *deleted = hr_ch_load_of(writing)->deleted_keys, *key = hr_ch_names(client, &writing->spec.key);
    if (!deleted)
        return writing->strategy.stage;
    return hr_format(client->arena, "(SELECT %s FROM %s UNION ALL SELECT %s FROM %s)", key, writing->strategy.stage,
                     key, deleted);
}

hr_ch_change hr_ch_change_of(hr_ch_sink *sink, const hr_writing *writing)
{
    hr_arena *arena = sink->client.arena;
    const hr_ch_load *load = writing->detail;
    bool replaces = load->method == HR_CH_PARTITIONS || load->method == HR_CH_IN_PLACE;
    bool has_rows_table = hr_ch_needs_rows_table(arena, writing);
    return (hr_ch_change){.sink = sink,
                          .client = &sink->client,
                          .target = &writing->target.table,
                          .rows = has_rows_table ? hr_format(arena, "%s_rows", load->prefix) : writing->spec.stage_name,
                          .columns = load->stored,
                          .mode = replaces ? writing->spec.mode : HR_MODE_APPEND,
                          .feeds_views = !hr_ch_load_options(writing)->leave_views &&
                                         *hr_ch_table_of(&writing->target.table)->views,
                          .prefix = load->prefix,
                          .key = writing->spec.key,
                          .keyed_rows = keyed_rows(&sink->client, writing),
                          .new_rows = load->deleted_keys ? hr_writing_new_rows(writing) : 0,
                          .scope = writing->spec.scope};
}

static void add_change(hr_ch_script *script, hr_ch_sink *sink, const hr_writing *writing)
{
    hr_ch_method method = hr_ch_load_of(writing)->method;
    hr_ch_change change = hr_ch_change_of(sink, writing);
    const char *rows = hr_ch_change_rows(&change);
    script->phase = HR_PHASE_SET_UP;
    add_target_set_up(script, writing);
    if (hr_ch_needs_rows_table(sink->client.arena, writing))
        hr_ch_add_rows_table(script, writing, rows);
    if (method == HR_CH_CUSTOM) {
        /* The user's SQL may put the stage in the target's place. */
        script->phase = HR_PHASE_FINISH;
        hr_ch_add_target_merges(script, change.target, writing->strategy.stage);
        add_users_sql(script, writing, HR_PHASE_WRITE, "--publish-sql", writing->spec.publish_sql);
    } else if (method == HR_CH_ATTACH || method == HR_CH_INSERT) {
        script->phase = HR_PHASE_WRITE;
        hr_ch_add_transfer(script, change.target->relation, rows, method == HR_CH_ATTACH ? NULL : &change.columns);
    } else if (sink->client.endpoint.only_plans) {
        /* A copy builds these statements by the same functions, once it knows the values of their parameters. */
        if (method == HR_CH_PARTITIONS)
            hr_ch_plan_partitions(script, &change);
        else if (hr_ch_takes_patches(&sink->client, writing))
            hr_ch_plan_patch(script, &change);
        else
            hr_ch_plan_in_place(script, &change);
    }
}

void hr_ch_script_publish(hr_ch_sink *sink, hr_writing *writing)
{
    hr_ch_script script = hr_ch_phase(&sink->client, &writing->strategy.script, HR_PHASE_STAGE);
    if (hr_ch_inserts_first(writing)) {
        script.phase = HR_PHASE_WRITE;
        hr_ch_add_transfer(&script, writing->target.table.relation, writing->strategy.stage,
                           &hr_ch_load_of(writing)->stored);
    }
    if (!writing->spec.direct) {
        add_users_sql(&script, writing, HR_PHASE_PRE_SQL, "--pre-sql", writing->spec.pre_sql);
        if (hr_ch_swaps(writing))
            add_swap(&script, sink, writing);
        else
            add_change(&script, sink, writing);
    }
    HR_EACH (statement, &writing->spec.definitions)
        *HR_PUSH(sink->client.arena, &script.statements) = *statement;
    add_users_sql(&script, writing, HR_PHASE_POST_SQL, "--post-sql", writing->spec.post_sql);
    writing->strategy.script = script.statements;
}
