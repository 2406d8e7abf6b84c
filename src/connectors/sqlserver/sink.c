#include "connectors/sqlserver/sink.h"

#include <stdlib.h>

#include "connectors/sqlserver/source.h"
#include "connectors/sqlserver/sqlserver.h"
#include "sql/catalog.h"
#include "sql/claim.h"
#include "sql/publish.h"
#include "sql/stage.h"
#include "sql/state.h"

static hr_status sink_open(const hr_endpoint *endpoint, void **handle, hr_error *err)
{
    hr_ms_sink *self = *handle = hr_alloc(sizeof *self);
    self->sql = hr_sql_sink_for(&hr_ms_sql_ops, endpoint);
    self->staging = &self->ms;
    HR_TRY(hr_ms_open(&self->ms, endpoint, err));
    if (!self->ms.address.staging_database)
        return HR_OK;
    self->staging_session = hr_ms_another(&self->ms, endpoint->arena, endpoint->context);
    self->staging_session.address.database = self->ms.address.staging_database;
    self->staging = &self->staging_session;
    return hr_ms_connect(self->staging, err) == HR_OK ? HR_OK : hr_error_prepend(err, "StagingDatabase: ");
}

static void sink_close(void *handle)
{
    hr_ms_sink *self = handle;
    if (!self)
        return;
    hr_sql_drop_stages(self);
    hr_ms_close(&self->staging_session);
    hr_ms_close(&self->ms);
    free(self);
}

static hr_status check_request(const hr_writing *writing, hr_error *err)
{
    if (writing->spec.mode == HR_MODE_REPLACE_PARTITIONS)
        return hr_fail(err, HR_ERR_USAGE,
                       "--mode replace-partitions does not apply to SQL Server; use replace-where or replace-keys");
    if (writing->spec.direct)
        return hr_fail(err, HR_ERR_USAGE,
                       "--direct does not apply to SQL Server, whose writers need a stage with no index");
    return HR_OK;
}

static hr_status sink_prepare(void *handle, hr_writing *writing, hr_error *err)
{
    hr_ms_sink *self = handle;
    hr_arena *arena = self->ms.arena;
    hr_table *stage = &hr_ms_load_of(writing)->stage;
    hr_ms_database database;
    hr_tables existing = {0};
    HR_TRY(check_request(writing, err));
    HR_TRY(hr_ms_prepare_columns(arena, writing, err));
    HR_TRY(hr_ms_find_database(self->staging, writing->target.table.schema, &database, err));
    hr_sql_name_table(arena, &hr_ms_dialect, database.schema, writing->spec.stage_name, stage);
    writing->strategy.stage = self->staging == &self->ms
                                  ? stage->relation
                                  : hr_format(arena, "%s.%s", hr_ms_name(&self->ms, database.name), stage->relation);
    if (writing->spec.stage_is_named)
        HR_TRY(hr_ms_find_tables(self->staging, &(hr_table_name){stage->schema, .name = stage->name}, &existing, err));
    if (existing.count)
        return hr_sql_fail_stage_exists(writing, err);
    writing->strategy.reason = "the table stays, with all that hangs on it, and its rows change in one transaction";
    writing->strategy.locks = "an exclusive lock on the target; readers wait too, unless they read snapshots";
    writing->strategy.publishes_at_once = true;
    HR_TRY(hr_ms_examine_triggers(&self->ms, writing, err));
    hr_builder builder = hr_sql_builder(&hr_ms_sql_ops, arena, writing);
    hr_ms_script_stage(&builder);
    hr_sql_script_publish(&hr_ms_sql_ops, arena, writing);
    return hr_ms_plan_hidden_stage(self, writing, err);
}

static hr_status sink_open_stage(void *handle, const hr_writing *writing, void **source, hr_error *err)
{
    return hr_ms_open_stage(((hr_ms_sink *)handle)->staging, &hr_ms_load_of(writing)->stage, source, err);
}

static const char *sink_location(void *handle)
{
    return hr_ms_location(hr_ms_of(handle));
}

const hr_sink_ops hr_ms_sink_ops = {
    .open = sink_open,
    .claim = hr_sql_claim,
    .describe.each = hr_sql_describe,
    .find_type = hr_ms_find_type,
    .ddl = hr_ms_ddl,
    .design_column = hr_ms_design_column,
    .alter_column = hr_ms_alter_column,
    .prepare.each = sink_prepare,
    .sql.query = hr_sql_query,
    .stage.create.each = hr_sql_create_stage,
    .stage.seal.each = hr_sql_seal_stage,
    .stage.open = sink_open_stage,
    .sql.discard = hr_sql_discard,
    .publish = hr_sql_publish,
    .state.read = hr_sql_read_state,
    .state.write = hr_sql_write_state,
    .state.location = sink_location,
    .stage.drop = hr_sql_drop_stages,
    .reset = hr_sql_reset,
    .close = sink_close,
    .writer = &hr_ms_writer_ops,
};
