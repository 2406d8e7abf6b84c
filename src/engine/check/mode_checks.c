#include "engine/check/mode_checks.h"

#include "engine/check/repeated_keys.h"
#include "engine/check/stage_sql.h"
#include "engine/plan/key.h"
#include "engine/sync/sync.h"
#include "sql/lexer.h"
#include "sql/stage_rows.h"

/* A row for which the scope is NULL would never be deleted again, so it is outside too. */
static const char *outside_scope(hr_arena *arena, const hr_sink *sink, const hr_writing *writing, const char *relation)
{
    return hr_format(arena, "%s AS %s WHERE CASE WHEN (%s\n) THEN 0 ELSE 1 END = 1", relation,
                     hr_sql_name(arena, sink->connector->dialect, writing->target.table.name),
                     hr_writing_scope(writing));
}

hr_status hr_try_scope(hr_run *run, const hr_sink *sink, const hr_writing *writing, hr_error *err)
{
    if (!hr_writing_scope(writing) || !writing->target.exists || !sink->connector->dialect || writing->spec.added.count)
        return HR_OK;
    hr_rows none;
    const char *sql = hr_format(&run->arena, "SELECT 1 FROM %s",
                                outside_scope(&run->arena, sink, writing, writing->target.table.relation));
    if (hr_sink_query_first(&run->arena, sink, 0, sql, &none, err) != HR_OK)
        return hr_error_prepend(
            err, "%s: ",
            writing->spec.options->scope ? "--scope" : "with no --scope, --where is also applied to the target");
    return HR_OK;
}

static hr_status refuse_rows_outside_scope(hr_run *run, const hr_sink *sink, const hr_writing *writing, hr_error *err)
{
    hr_arena *arena = &run->arena;
    const hr_dialect *dialect = sink->connector->dialect;
    hr_rows outside;
    const char *sql = hr_format(arena, "SELECT %s FROM %s", hr_sql_names(arena, dialect, &writing->spec.columns),
                                outside_scope(arena, sink, writing, writing->strategy.stage));
    if (hr_sink_query_first(arena, sink, 1, sql, &outside, err) != HR_OK)
        return hr_error_prepend(err, "--scope: ");
    if (!outside.count)
        return HR_OK;
    return hr_fail(err, HR_ERR_DATA,
                   "a new row lies outside --scope, so nothing was published: %s; widen the scope, or leave such rows "
                   "out with --where",
                   hr_sample_rows(arena, &writing->spec.columns, &outside));
}

/* Where an upsert goes by the target's primary key and the source has another, the two must agree on the staged rows.
 */
static hr_status check_keys_agree(hr_run *run, const hr_sink *sink, const hr_transfer *transfer, hr_error *err)
{
    hr_arena *arena = &run->arena;
    const hr_dialect *dialect = sink->connector->dialect;
    const hr_writing *writing = &transfer->writing;
    hr_texts sources = hr_identifying_key(arena, transfer), shown = {0};
    bool may_disagree = !hr_texts_contain_all(&sources, &writing->spec.key);
    HR_EACH (name, &sources)
        hr_texts_add(arena, &shown, "staged.%s", hr_sql_name(arena, dialect, *name));
    if (transfer->options.key || !sources.count || !may_disagree || !hr_writing_has_rows(writing))
        return HR_OK;
    hr_rows rows;
    const char *sql =
        hr_format(arena, "SELECT %s FROM %s AS target JOIN %s AS staged ON %s WHERE NOT (%s)",
                  hr_join(arena, &shown, ", "), writing->target.table.relation, writing->strategy.stage,
                  hr_same_values(arena, dialect, &sources), hr_same_values(arena, dialect, &writing->spec.key));
    HR_TRY(hr_sink_query_first(arena, sink, 1, sql, &rows, err));
    if (!rows.count)
        return HR_OK;
    return hr_fail(err, HR_ERR_USAGE,
                   "the source's row with %s is in %s under another primary key; give --key %s to replace that row, or "
                   "--key %s to keep both",
                   hr_sample_rows(arena, &sources, &rows), writing->target.table.label, hr_join(arena, &sources, ","),
                   hr_join(arena, &writing->spec.key, ","));
}

/* The rows that --where has chosen need no look, and the stage has only the columns that are loaded. */
static hr_status validate_sync(hr_run *run, const hr_sink *sink, hr_transfer *transfer, hr_error *err)
{
    hr_writing written = transfer->writing;
    bool tests_scope = written.spec.sync_scope && transfer->options.scope;
    HR_EACH (field, &written.target.table.fields)
        if (tests_scope && hr_sql_mentions(written.spec.sync_scope, field->name))
            tests_scope = hr_texts_contain(&written.spec.columns, field->name);
    if (tests_scope) {
        written.strategy.stage = hr_sql_new_rows(&run->arena, sink->connector->dialect, &written);
        HR_TRY(refuse_rows_outside_scope(run, sink, &written, err));
    }
    return hr_sync_check_keys(run, sink, transfer, err);
}

hr_status hr_validate_stage(hr_run *run, const hr_sink *sink, hr_transfer *transfer, hr_error *err)
{
    if (transfer->writing.spec.scope)
        return sink->connector->dialect ? refuse_rows_outside_scope(run, sink, &transfer->writing, err) : HR_OK;
    if (transfer->writing.spec.is_sync)
        return validate_sync(run, sink, transfer, err);
    if (transfer->writing.spec.mode != HR_MODE_UPSERT && !transfer->writing.spec.deduplication_key.count)
        return HR_OK;
    transfer->writing.spec.overrides_newer_rows = transfer->starts_over;
    if (sink->connector->sink->merges_rows || transfer->writing.spec.is_change_batch)
        return HR_OK;
    HR_TRY(check_keys_agree(run, sink, transfer, err));
    return hr_count_repeated_keys(run, sink, transfer, err);
}
