#include "connectors/mysql/sink.h"

#include <stdlib.h>

#include "connectors/mysql/mysql.h"
#include "sql/catalog.h"
#include "sql/changed_table.h"
#include "sql/claim.h"
#include "sql/publish.h"
#include "sql/stage.h"
#include "sql/stage_rows.h"
#include "sql/state.h"

static hr_status sink_open(const hr_endpoint *endpoint, void **handle, hr_error *err)
{
    enum { NAME, VALUE };
    hr_my_sink *self = *handle = hr_alloc(sizeof *self);
    hr_my *my = &self->my;
    hr_rows variables;
    self->sql = hr_sql_sink_for(&hr_my_sql_ops, endpoint);
    self->is_throttled = endpoint->is_throttled;
    HR_TRY(hr_my_open(my, endpoint, err));
    HR_TRY(hr_my_query(my, "SHOW GRANTS", &self->grants, err));
    HR_TRY(hr_my_query(my, "SELECT COLLATION_NAME FROM information_schema.COLLATIONS", &self->collations, err));
    HR_TRY(hr_my_query(
        my,
        "SHOW VARIABLES WHERE Variable_name IN ('local_infile', 'max_allowed_packet', 'innodb_buffer_pool_size', "
        "'sql_require_primary_key', 'innodb_force_primary_key', 'sql_generate_invisible_primary_key')",
        &variables, err));
    HR_EACH_ROW (row, &variables) {
        if (hr_text_equal(row[NAME], "max_allowed_packet"))
            self->longest_packet = hr_cell_count(row[VALUE]);
        else if (hr_text_equal(row[NAME], "innodb_buffer_pool_size"))
            self->cache_bytes = hr_cell_count(row[VALUE]);
        else if (hr_text_equal(row[NAME], "local_infile"))
            self->takes_load_data = hr_text_equal(row[VALUE], "ON");
        else
            self->needs_primary_keys |= hr_text_equal(row[VALUE], "ON");
    }
    return HR_OK;
}

static void sink_drop_stages(void *handle)
{
    ((hr_my_sink *)handle)->ledger = NULL;
    hr_sql_drop_stages(handle);
}

static hr_status sink_reset(void *handle, hr_error *err)
{
    ((hr_my_sink *)handle)->ledger = NULL;
    return hr_sql_reset(handle, err);
}

static void sink_close(void *handle)
{
    if (!handle)
        return;
    sink_drop_stages(handle);
    hr_my_cleanup(hr_my_of(handle));
    free(handle);
}

static hr_status find_partitions(hr_my *my, hr_writing *writing, hr_error *err)
{
    enum { NAME, METHOD, EXPRESSION };
    const hr_table *table = &writing->target.table;
    hr_rows rows;
    HR_TRY(hr_my_query(my,
                       hr_format(my->arena,
                                 "SELECT DISTINCT PARTITION_NAME, PARTITION_METHOD, PARTITION_EXPRESSION FROM "
                                 "information_schema.PARTITIONS WHERE %s AND PARTITION_NAME IS NOT NULL",
                                 hr_my_is_table(my->arena, "TABLE_SCHEMA", "TABLE_NAME", table)),
                       &rows, err));
    HR_EACH_ROW (row, &rows) {
        if (!hr_text_starts(row[METHOD], "RANGE") && !hr_text_starts(row[METHOD], "LIST"))
            return hr_fail(err, HR_ERR_USAGE,
                           "%s is partitioned by %s, so a partition has rows that have nothing in common; use --mode "
                           "replace, replace-where or replace-keys",
                           table->label, row[METHOD]);
        *HR_PUSH(my->arena, &hr_my_load_of(writing)->partitions) = hr_my_name(my->arena, row[NAME]);
        writing->strategy.partition_key = row[EXPRESSION];
    }
    return HR_OK;
}

static hr_status prepare_table(void *handle, hr_writing *writing, hr_error *err)
{
    hr_my_sink *self = handle;
    hr_table *stage = &hr_my_load_of(writing)->stage;
    bool exists = false;
    if (writing->spec.direct)
        return hr_fail(
            err, HR_ERR_USAGE,
            "--direct does not apply to MySQL, where a new or replaced table takes its stage's place without "
            "a second copy");
    HR_TRY(hr_my_prepare_columns(self, writing, err));
    hr_sql_name_table(self->sql.arena, &hr_my_dialect, writing->target.table.schema, writing->spec.stage_name, stage);
    writing->strategy.stage = stage->relation;
    writing->strategy.publishes_at_once = true;
    if (writing->spec.stage_is_named)
        HR_TRY(hr_sql_table_exists(&self->sql, stage->schema, stage->name, &exists, err));
    if (exists)
        return hr_sql_fail_stage_exists(writing, err);
    if (!self->takes_load_data)
        *HR_PUSH(self->sql.arena, &writing->strategy.remarks.notes) =
            "the rows go by INSERT, since the server's local_infile is off; LOAD DATA is faster";
    if (writing->spec.mode == HR_MODE_REPLACE_PARTITIONS && writing->target.exists)
        return find_partitions(&self->my, writing, err);
    return HR_OK;
}

static const char *name_new_rows(const hr_sql_sink *sink, const hr_writing *writing)
{
    return hr_format(sink->arena, "%s.`" HR_STAGE_PREFIX "%s_%zu_new`",
                     hr_my_name(sink->arena, writing->target.table.schema), sink->run, writing->number);
}

static hr_status script_table(void *handle, hr_writing *writing, hr_error *err)
{
    hr_my_sink *self = handle;
    hr_builder builder = hr_sql_builder(&hr_my_sql_ops, self->sql.arena, writing);
    hr_my_script_stage(&builder, self->needs_primary_keys);
    if (hr_my_load_of(writing)->indexes_stage && writing->spec.deleted)
        hr_my_load_of(writing)->new_rows = name_new_rows(&self->sql, writing);
    hr_sql_script_publish(&hr_my_sql_ops, self->sql.arena, writing);
    HR_EACH (statement, &writing->strategy.script) {
        if (statement->origin && statement->phase == HR_PHASE_WRITE && hr_my_commits(statement->sql))
            return hr_fail(err, HR_ERR_USAGE,
                           "--publish-sql: MySQL commits before it runs %.60s, so the publish would not be one step; "
                           "move that to --pre-sql or --post-sql",
                           statement->sql);
        if (statement->origin && statement->timing != HR_IN_TRANSACTION)
            writing->strategy.publishes_at_once = false;
    }
    return HR_OK;
}

/* With any DDL in it, all of --pre-sql runs ahead of the transaction. */
static hr_status refuse_early_change(hr_my_sink *self, const hr_writings *writings, const hr_statement *statement,
                                     hr_error *err)
{
    if (!statement->origin || statement->timing != HR_BEFORE_TRANSACTION)
        return HR_OK;
    HR_EACH (writing, writings) {
        const hr_table *target = &(*writing)->target.table;
        const char *schema = self->my.address->database ? self->my.address->database : target->schema;
        if (hr_sql_changes_table(self->sql.arena, &hr_my_dialect, statement->sql, schema, target))
            return hr_fail(
                err, HR_ERR_USAGE,
                "--pre-sql: MySQL commits at each DDL statement, so \"%.80s\" would take effect ahead of the "
                "publish, and stay if that failed; use --mode replace, or a --pre-sql with no DDL or TRUNCATE",
                statement->sql);
    }
    return HR_OK;
}

static hr_status sink_prepare(void *handle, const hr_writings *writings, hr_error *err)
{
    HR_TRY(hr_writings_each(handle, writings, prepare_table, err));
    HR_TRY(hr_my_examine(handle, writings, err));
    HR_TRY(hr_my_choose_publish(handle, writings, err));
    HR_TRY(hr_writings_each(handle, writings, script_table, err));
    HR_EACH (writing, writings)
        HR_EACH (statement, &(*writing)->strategy.script)
            HR_TRY(refuse_early_change(handle, writings, statement, err));
    return HR_OK;
}

const char *hr_my_ledger_entry(hr_arena *arena, const hr_my_sink *self, const hr_writing *writing, int64_t slice)
{
    return hr_format(arena, "INSERT INTO %s VALUES (%zu, %lld)", self->ledger, writing->number, (long long)slice);
}

static hr_status try_create_stage(hr_my_sink *self, hr_writing *writing, bool is_retry, hr_error *err)
{
    hr_arena *arena = self->sql.arena;
    if (is_retry && !writing->spec.stage_is_named)
        HR_TRY(hr_sql_query(self, hr_format(arena, "DROP TABLE IF EXISTS %s", writing->strategy.stage), NULL, err));
    HR_TRY(hr_sql_create_stage(self, writing, err));
    if (self->ledger)
        return HR_OK;
    const char *ledger = hr_format(arena, "%s.`" HR_STAGE_PREFIX "%s_ledger`",
                                   hr_my_name(arena, writing->target.table.schema), self->sql.run);
    hr_texts_add(arena, &self->sql.stages, "DROP TABLE IF EXISTS %s", ledger);
    HR_TRY(hr_sql_query(self,
                        hr_format(arena,
                                  "CREATE TABLE IF NOT EXISTS %s (target bigint, slice bigint, "
                                  "PRIMARY KEY (target, slice)) ENGINE = InnoDB",
                                  ledger),
                        NULL, err));
    self->ledger = ledger;
    return HR_OK;
}

static hr_status create_stage(void *handle, hr_writing *writing, hr_error *err)
{
    for (unsigned failures = 1; try_create_stage(handle, writing, failures > 1, err) != HR_OK; failures++)
        HR_TRY(hr_sql_reclaim(handle, failures, err));
    return HR_OK;
}

/* The stage of a replace-partitions has the target's partitions. */
static hr_status seal_stage(void *handle, hr_writing *writing, hr_error *err)
{
    hr_my_sink *self = handle;
    hr_texts *partitions = &hr_my_load_of(writing)->partitions, filled = {0};
    HR_TRY(hr_sql_seal_stage(self, writing, err));
    HR_EACH (name, partitions) {
        bool is_empty;
        HR_TRY(hr_sql_find_is_empty(&self->sql,
                                    hr_format(self->sql.arena, "%s PARTITION (%s)", writing->strategy.stage, *name),
                                    &is_empty, err));
        if (!is_empty)
            *HR_PUSH(self->sql.arena, &filled) = *name;
    }
    *partitions = filled;
    return hr_my_check_keys(self, writing, err);
}

/* A subquery in its place would have no index. */
static hr_status copy_new_rows(hr_sql_sink *sink, const hr_writing *writing, hr_error *err)
{
    hr_arena *arena = sink->arena;
    const char *columns = hr_sql_names(arena, &hr_my_dialect, &writing->spec.columns);
    const char *table = name_new_rows(sink, writing);
    hr_texts statements = {0};
    hr_texts_add(arena, &sink->stages, "DROP TABLE IF EXISTS %s", table);
    hr_texts_add(arena, &statements, "CREATE TABLE %s LIKE %s", table, writing->strategy.stage);
    hr_texts_add(arena, &statements, "INSERT INTO %s (%s) SELECT %s FROM %s AS staged", table, columns, columns,
                 hr_sql_new_rows(arena, &hr_my_dialect, writing));
    hr_my_load_of(writing)->new_rows = table;
    return hr_sql_run_all(sink, &statements, err);
}

static hr_status finish_stage(void *handle, hr_writing *writing, hr_error *err)
{
    hr_sql_sink *sink = handle;
    hr_texts statements = hr_script_texts(sink->arena, &writing->strategy.script, HR_PHASE_FINISH, HR_PHASE_FINISH);
    if (hr_my_load_of(writing)->indexes_stage && (writing->result.repeated_rows || writing->spec.deleted))
        HR_TRY(copy_new_rows(sink, writing, err));
    return hr_sql_run_all(sink, &statements, err);
}

static const char *sink_location(void *handle)
{
    return hr_my_location(hr_my_of(handle));
}

const hr_sink_ops hr_my_sink_ops = {
    .open = sink_open,
    .describe.each = hr_sql_describe,
    .design_column = hr_my_design_column,
    .prepare.all = sink_prepare,
    .stage.create.each = create_stage,
    .stage.seal.each = seal_stage,
    .stage.finish.each = finish_stage,
    .stage.drop = sink_drop_stages,
    .writer = &hr_my_writer_ops,
    .publish = hr_my_publish,
    .close = sink_close,
    .longest_name = 64,
    .alter_column = hr_my_alter_column,
    .ddl = hr_my_ddl,
    .claim = hr_sql_claim,
    .reset = sink_reset,
    .sql.query = hr_sql_query,
    .sql.discard = hr_sql_discard,
    .state.read = hr_sql_read_state,
    .state.write = hr_sql_write_state,
    .state.location = sink_location,
};
