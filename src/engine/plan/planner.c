#include "engine/plan/planner.h"

#include "engine/plan/casts.h"
#include "engine/plan/checks.h"
#include "engine/plan/deduplication.h"
#include "engine/plan/key.h"
#include "engine/plan/modes.h"
#include "engine/plan/schema_change.h"
#include "engine/plan/sync.h"
#include "engine/plan/unique_key.h"
#include "engine/plan/zones.h"

hr_status hr_plan_reading(hr_planner *self, hr_table *table, const hr_design *design, hr_transfer *transfer,
                          hr_source_columns *incoming, hr_error *err)
{
    hr_run *run = self->run;
    hr_writing *writing = &transfer->writing;
    transfer->rules = hr_table_rules(&run->rules, &transfer->options);
    if (table->is_read_once && transfer->options.verify)
        return hr_fail(err, HR_ERR_USAGE, "--verify reads the source again, and %s can be read only once",
                       table->label);
    HR_TRY(hr_select_columns(run, table, self->sink->connector, writing->target.exists ? &writing->target.table : NULL,
                             &transfer->reading, &incoming->names, err));
    hr_choose_unique_key(&run->arena, transfer, design, table);
    writing->spec.keeps_order = self->source->capabilities & HR_KEEPS_ORDER;
    HR_TRY(hr_choose_mode(run, self->sink, transfer, err));
    if (writing->spec.direct && writing->spec.mode == HR_MODE_REPLACE &&
        hr_text_equal(run->request->source, run->request->target) &&
        hr_text_equal(table->relation, writing->target.table.relation))
        return hr_fail(err, HR_ERR_USAGE, "--direct would empty %s before it is read; leave it out", table->label);
    return hr_columns_complete_source(self, transfer, incoming, err);
}

/* A transform may map two values to one, so a key that it changes may no longer be unique. */
static void forget_changed_key(hr_table *table, const hr_transfer *transfer)
{
    HR_EACH (step, &transfer->steps)
        if (!step->keeps_distinct && hr_texts_contain(&table->key, transfer->mappings.items[step->column].source.name))
            table->key_is_unique = false;
}

hr_status hr_plan_writing(hr_planner *self, hr_table *table, hr_source_columns *incoming, hr_transfer *transfer,
                          hr_error *err)
{
    HR_TRY(hr_columns_match(self, transfer, incoming, err));
    HR_TRY(hr_follow_schema(self, transfer, err));
    HR_TRY(hr_zones_plan(self->run, transfer, err));
    forget_changed_key(table, transfer);
    HR_TRY(hr_columns_add_extras(self, transfer, incoming, err));
    HR_TRY(hr_choose_key(self->run, self->sink, transfer, err));
    if (transfer->writing.spec.is_sync)
        HR_TRY(hr_sync_plan(self, transfer, err));
    return hr_deduplication_plan(self->run, self->sink, transfer, err);
}

static bool reads_stage(const hr_run *run, const hr_transfer *transfer)
{
    const hr_request *request = run->request;
    const hr_writing *writing = &transfer->writing;
    bool does = (writing->spec.mode != HR_MODE_APPEND && writing->spec.mode != HR_MODE_REPLACE &&
                 !writing->spec.is_change_batch) ||
                transfer->increment || writing->spec.direct || writing->spec.keep_stage ||
                writing->spec.stage_is_named || writing->spec.run_has_users_sql || request->stage_only ||
                transfer->options.compare_with || run->queue || run->is_remote_slice;
    HR_EACH (check, &transfer->checks)
        does |= check->spec->kind > HR_CHECK_TOTAL && !writing->spec.is_change_batch;
    return does;
}

/* The sink's transaction lasts for as long as the table is read, so that must go quickly. If it is lost, even to a
 * busy lock, it takes a retry, which has a stage. A state file may measure the target before the publish. */
static bool may_append_at_once(hr_run *run, const hr_transfer *transfer)
{
    const hr_request *request = run->request;
    const hr_table *table = transfer->reading.table;
    return transfer->writing.spec.mode == HR_MODE_APPEND && transfer->writing.spec.is_large && !table->is_read_once &&
           !request->statements && !hr_run_reads_changes(run) && !transfer->reading.where &&
           request->rows_per_second.value == 0 && request->bytes_per_second.value == 0 && run->retries &&
           !run->tries.breaks && !request->state_file && !reads_stage(run, transfer);
}

static void plan_publish(hr_run *run, hr_transfer *transfer)
{
    hr_writing *writing = &transfer->writing;
    writing->spec.is_small = transfer->reading.table->is_small;
    writing->spec.is_large = transfer->reading.table->bytes >= 8 << 20;
    /* The sink would hold the rows in memory while the table is read, and with --where that can take any time. */
    writing->spec.may_skip_stage = (writing->spec.is_small || writing->spec.is_change_batch) &&
                                   !transfer->reading.where && !reads_stage(run, transfer);
    writing->spec.may_append_at_once = may_append_at_once(run, transfer);
}

hr_status hr_plan_loading(hr_planner *self, hr_transfer *transfer, hr_error *err)
{
    const hr_writing *writing = &transfer->writing;
    HR_TRY(hr_checks_plan(self->run, transfer, err));
    if ((writing->spec.may_repeat_keys && writing->spec.keeps_order) || transfer->skips_known_rows)
        HR_TRY(hr_columns_add_order(self, transfer, err));
    HR_TRY(hr_choose_casts(self->run, self->source, transfer, err));
    plan_publish(self->run, transfer);
    return hr_checks_finalise(self->run, transfer, self->source, self->sink->connector, err);
}
