#include "engine/plan/modes.h"

#include "sql/lexer.h"

static hr_mode resolve_mode(const hr_table_options *options, const hr_writing *writing)
{
    if (options->mode == HR_MODE_SYNC)
        return HR_MODE_UPSERT;
    if (options->missing_rows == HR_MISSING_DELETE)
        return HR_MODE_REPLACE;
    if (options->mode != HR_MODE_AUTO)
        return options->mode == HR_MODE_UNSET ? HR_MODE_APPEND : options->mode;
    return options->key                     ? HR_MODE_REPLACE_KEYS
           : writing->target.is_partitioned ? HR_MODE_REPLACE_PARTITIONS
                                            : HR_MODE_REPLACE;
}

/* --pre-sql and --post-sql without {stage} or {target} run once, however many tables have them. */
static hr_status take_users_sql(hr_run *run, const hr_dialect *dialect, hr_transfer *transfer, hr_error *err)
{
    const hr_table_options *options = &transfer->options;
    hr_writing *writing = &transfer->writing;
    const char *const flags[] = {"--pre-sql", "--publish-sql", "--post-sql"};
    const char *const scripts[] = {options->pre_sql, options->publish_sql, options->post_sql};
    for (size_t i = 0; dialect && i < HR_COUNT(scripts); i++)
        if (hr_sql_abandons_transaction(&run->arena, dialect, scripts[i]))
            return hr_fail(err, HR_ERR_USAGE,
                           "%s would end the transaction of the publish, and the rest would run without one; roll back "
                           "to a savepoint, or raise an error to call the publish off",
                           flags[i]);
    writing->spec.run_has_users_sql = transfer->peers.any_has_users_sql;
    writing->spec.publish_sql = options->publish_sql;
    if (transfer->peers.is_first || (dialect && hr_sql_has_placeholder(dialect, options->pre_sql)))
        writing->spec.pre_sql = options->pre_sql;
    if (transfer->peers.is_last || (dialect && hr_sql_has_placeholder(dialect, options->post_sql)))
        writing->spec.post_sql = options->post_sql;
    return HR_OK;
}

void hr_plan_stage_and_group(hr_run *run, hr_writing *writing)
{
    const hr_table_options *options = writing->spec.options;
    writing->spec.stage_name =
        options->stage ? hr_unquote(&run->arena, options->stage)
                       : hr_format(&run->arena, "%s%s_%zu", options->keep_stage ? HR_KEPT_PREFIX : HR_STAGE_PREFIX,
                                   run->nonce, writing->number);
    writing->spec.group = run->publish_groups ? run->publish_groups[writing->number] : 0;
}

hr_status hr_choose_mode(hr_run *run, const hr_sink *sink, hr_transfer *transfer, hr_error *err)
{
    const hr_request *request = run->request;
    const hr_table_options *options = &transfer->options;
    hr_writing *writing = &transfer->writing;
    bool goes_on = transfer->state_update.state.bookmarks.count || options->since || run->is_remote_slice;
    if (options->mode == HR_MODE_UNSET && hr_writing_has_rows(writing) && !goes_on)
        return hr_fail(
            err, HR_ERR_USAGE,
            "the target %s already has rows; say what becomes of them with --mode append or --mode replace%s",
            writing->target.table.label,
            writing->target.is_overwritten
                ? ""
                : ", or with replace-partitions, replace-keys, replace-where, upsert, sync, custom or auto");
    if (options->mode == HR_MODE_REPLACE_PARTITIONS && writing->target.exists && !writing->target.is_partitioned)
        return hr_fail(err, HR_ERR_USAGE, "the target %s has no partitions; use --mode replace, or replace-where",
                       writing->target.table.label);
    if (request->stage_only && !sink->connector->dialect)
        return hr_fail(err, HR_ERR_USAGE, "--stage-only needs a target that runs SQL");
    if (options->stage && transfer->peers.with_same_options > 1)
        return hr_fail(err, HR_ERR_USAGE, "--stage names one stage, and there are %zu tables",
                       transfer->peers.with_same_options);

    writing->spec.options = transfer->reading.table->options;
    writing->spec.mode = resolve_mode(options, writing);
    writing->spec.is_change_batch = options->applies_changes && options->deleted_when &&
                                    options->mode != HR_MODE_SYNC && writing->spec.mode == HR_MODE_UPSERT;
    writing->spec.is_sync = options->mode == HR_MODE_SYNC;
    writing->spec.scope = writing->spec.is_sync ? NULL : options->scope;
    HR_TRY(take_users_sql(run, sink->connector->dialect, transfer, err));
    writing->spec.stage_is_named = options->stage && !run->is_remote_slice;
    hr_plan_stage_and_group(run, writing);
    writing->spec.keep_stage = options->keep_stage;
    writing->spec.reuses_stage = options->reuse_stage && writing->spec.stage_is_named;
    writing->spec.in_place = options->in_place;
    writing->spec.triggers = options->triggers;
    writing->spec.must_be_empty = options->mode == HR_MODE_UNSET && !goes_on;
    writing->spec.direct = request->direct;
    if (writing->spec.stage_is_named && hr_text_equal(writing->spec.stage_name, writing->target.table.name))
        return hr_fail(err, HR_ERR_USAGE, "--stage names the target itself; for a load with no stage, use --direct");
    if (request->stage_only)
        hr_texts_add(&run->arena, &writing->strategy.remarks.notes, "--stage-only ends the run before the publish");
    if (writing->spec.direct)
        hr_texts_add(&run->arena, &writing->strategy.remarks.notes,
                     "with --direct, readers of %s see the load as it goes, and a failure leaves a part of it",
                     writing->target.table.label);
    return HR_OK;
}
