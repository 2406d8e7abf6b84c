#include "engine/lookup/lookup.h"

#include "core/base/text_map.h"
#include "engine/check/mode_checks.h"
#include "engine/design/carry.h"
#include "engine/design/layout.h"
#include "engine/failures.h"
#include "engine/increment/increment.h"
#include "engine/load/decimals.h"
#include "engine/load/moment.h"
#include "engine/lookup/references.h"
#include "engine/lookup/slicing.h"
#include "engine/lookup/tables.h"
#include "engine/lookup/target.h"
#include "engine/lookup/unloaded.h"
#include "engine/plan/cache.h"
#include "engine/plan/masks.h"
#include "engine/plan/planner.h"
#include "engine/plan/rule_columns.h"
#include "engine/plan/unique_key.h"
#include "engine/plan/zones.h"
#include "engine/state/column_records.h"
#include "engine/state/publish_record.h"

typedef struct lookup {
    hr_run *run;
    const hr_source *source;
    const hr_sink *sink;
    hr_planner planner;
    hr_text_map surveys; /* by hr_table_id; empty unless some table is read in increments */
    hr_designs designs;  /* of the tables, in their order */
    struct hr_carrier *carrier;
} lookup;

static lookup new_lookup(hr_run *run, const hr_source *source, const hr_sink *sink)
{
    return (lookup){run, source, sink, {run, source->connector, sink}};
}

/* The tables are sorted by their size, which may have changed since the survey. */
static const hr_survey *find_survey(const lookup *self, const hr_table *table)
{
    return self->surveys.count ? hr_text_map_get(&self->surveys, hr_table_id(&self->run->arena, table)) : NULL;
}

static hr_status survey_tables(lookup *self, const hr_tables *tables, hr_error *err)
{
    hr_surveys surveys = {0};
    HR_TRY(hr_survey_tables(self->run, self->source, self->sink, tables, &surveys, err));
    HR_EACH (survey, &surveys)
        hr_text_map_add(&self->run->arena, &self->surveys, survey->table_id, survey);
    return HR_OK;
}

/* After a survey, its descriptions of the targets are reused. */
static hr_status describe_targets(const lookup *self, const hr_tables *tables, hr_copy_plan *plan, hr_error *err)
{
    hr_writings writings = {0};
    HR_EACH (table, tables) {
        const hr_survey *survey = find_survey(self, table);
        hr_transfer *transfer = HR_PUSH(&self->run->arena, &plan->transfers);
        transfer->writing = survey ? survey->target : hr_writing_for(table);
        transfer->writing.number = plan->transfers.count - 1;
    }
    HR_EACH (transfer, &plan->transfers)
        *HR_PUSH(&self->run->arena, &writings) = &transfer->writing;
    return self->surveys.count ? HR_OK : hr_describe_targets(self->sink, &writings, err);
}

static hr_status find_published(const lookup *self, const hr_tables *tables, hr_copy_plan *plan, hr_error *err)
{
    HR_EACH (transfer, &plan->transfers) {
        hr_table *table = &tables->items[transfer->writing.number];
        transfer->options = *table->options;
        transfer->has_transforms = table->options->transforms.count > 0;
        transfer->has_asked_checks = table->options->checks.count || table->options->verify;
        transfer->reading.table = table;
        if (hr_record_plan(self->run, self->source, self->sink, transfer, err) != HR_OK)
            return tables->count > 1 ? hr_error_prepend(err, "%s: ", table->label) : err->status;
    }
    return HR_OK;
}

static void find_peers(hr_run *run, const hr_tables *tables, hr_transfer *transfers)
{
    const hr_table_options *last = run->request->last_table;
    size_t *counts = HR_NEW(&run->arena, size_t, last ? last->number + 1 : 1);
    bool any_has_users_sql = false;
    HR_EACH (table, tables) {
        counts[table->options->number]++;
        any_has_users_sql |= table->options->pre_sql || table->options->publish_sql || table->options->post_sql;
    }
    /* After a run of this --run-id has published some tables, their --pre-sql has run, whatever their order is now. */
    hr_text_map pre_sql = {0}, post_sql = {0};
    for (size_t i = 0; i < tables->count; i++) {
        const char *sql = tables->items[i].options->pre_sql;
        if (sql && transfers[i].was_published)
            hr_text_map_add(&run->arena, &pre_sql, sql, sql);
    }
    for (size_t i = 0; i < tables->count; i++) {
        const hr_table_options *options = tables->items[i].options;
        transfers[i].peers = (hr_peers){tables->count, counts[options->number], .any_has_users_sql = any_has_users_sql};
        transfers[i].peers.is_first =
            options->pre_sql && !hr_text_map_add(&run->arena, &pre_sql, options->pre_sql, options);
    }
    for (size_t i = tables->count; i-- > 0;) {
        const char *sql = tables->items[i].options->post_sql;
        transfers[i].peers.is_last =
            sql && !transfers[i].was_published && !hr_text_map_add(&run->arena, &post_sql, sql, sql);
    }
}

/* Asks for the parts of the designs that the plan of some table needs. */
static hr_status find_designs(lookup *self, const hr_tables *tables, const hr_transfer *transfers, hr_error *err)
{
    const hr_source_ops *ops = self->source->connector->source;
    unsigned parts = hr_run_carries_design(self->run, self->sink) ? HR_WHOLE_DESIGN : 0;
    for (size_t i = 0; i < tables->count; i++) {
        if (hr_needs_unique_key(tables->items[i].options, &tables->items[i]))
            parts |= 1 << HR_DESIGN_INDEXES;
        if (self->sink->connector->sink->lays_out_tables && !transfers[i].writing.target.exists)
            parts |= 1 << HR_DESIGN_PARTITIONS;
    }
    self->designs = hr_designs_new(&self->run->arena, tables, parts);
    return parts && ops->schema.find_design ? ops->schema.find_design(self->source->handle, &self->designs, err)
                                            : HR_OK;
}

static hr_status find_types(const hr_sink *sink, const hr_column_specs *columns, hr_error *err)
{
    const hr_sink_ops *ops = sink->connector->sink;
    HR_EACH (column, columns)
        if (ops->find_type && ops->find_type(sink->handle, column, err) != HR_OK)
            return column->declared ? hr_error_prepend(err, "--type %s=%s: ", column->name, column->declared)
                                    : err->status;
    return HR_OK;
}

static hr_status plan_anew(lookup *self, hr_table *table, hr_transfer *transfer, hr_error *err)
{
    hr_run *run = self->run;
    hr_writing *writing = &transfer->writing;
    const hr_survey *survey = table->options->cursor ? find_survey(self, table) : NULL;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each table has a design */
    const hr_design *design = &self->designs.items[table - self->designs.items->table];
    hr_source_columns incoming = {0};
    if (survey)
        transfer->state_update = survey->state_update;
    if (transfer->options.into_columns && !writing->target.exists)
        return hr_fail(err, HR_ERR_USAGE, "the target %s does not exist, so it has no columns to fill; create it first",
                       writing->target.table.label);
    hr_fields known = hr_find_target_columns(self->sink, writing, table);
    HR_TRY(hr_take_target_columns(run, self->source, table, &known, err));
    HR_TRY(hr_plan_reading(&self->planner, table, design, transfer, &incoming, err));

    HR_TRY(find_types(self->sink, &incoming.new_columns, err));
    HR_TRY(hr_layout_sample(run, self->source, self->sink, transfer, &incoming.new_columns, err));
    if (hr_run_carries_design(run, self->sink))
        incoming.counters =
            hr_layout_find_counters(self->source, self->sink, &self->designs, design, &incoming.new_columns);
    HR_TRY(hr_decimals_measure(run, self->source, self->sink, transfer, &incoming.fields, &incoming.new_names, err));
    HR_TRY(hr_plan_writing(&self->planner, table, &incoming, transfer, err));
    HR_TRY(hr_layout_plan(run, self->sink, design, transfer, err));

    HR_TRY(hr_decimals_review(run, self->sink, transfer, err));
    if (survey)
        HR_TRY(hr_increment_plan(run, self->source, survey, transfer, err));
    return hr_plan_loading(&self->planner, transfer, err);
}

static hr_status plan_transfer(lookup *self, hr_table *table, hr_transfer *transfer, hr_error *err)
{
    hr_run *run = self->run;
    if (transfer->was_published)
        return HR_OK;
    if (!run->plan_cache)
        return plan_anew(self, table, transfer, err);
    const char *key = hr_plan_cache_key(&run->arena, table, &transfer->writing.target);
    if (hr_plan_cache_apply(run, key, table, transfer))
        return HR_OK;
    hr_log(&run->context, HR_LEVEL_DEBUG, "planning %s", table->label);
    HR_TRY(plan_anew(self, table, transfer, err));
    hr_plan_cache_add(run, key, transfer);
    return HR_OK;
}

static hr_status prepare_targets(const lookup *self, const hr_writings *writings, hr_error *err)
{
    const hr_sink_ops *ops = self->sink->connector->sink;
    if (!writings->count)
        return HR_OK;
    return hr_sink_run_step(self->sink->handle, ops->prepare, writings, err);
}

static hr_status follow_target(const lookup *self, hr_transfer *transfer, hr_error *err)
{
    hr_writing *writing = &transfer->writing;
    transfer->reading.slice_bytes = writing->strategy.slice_bytes;
    transfer->reading.needs_order = writing->spec.order || writing->strategy.slice_bytes;
    HR_TRY(hr_zones_validate(self->run, self->source, self->sink, transfer, err));
    HR_TRY(hr_try_scope(self->run, self->sink, writing, err));
    return hr_check_unloaded_columns(self->run, self->sink, writing, err);
}

/* `earlier` has the transfers before it, by their targets. */
static const hr_transfer *find_same_target(const lookup *self, const hr_copy_plan *plan, hr_text_map *earlier,
                                           const hr_transfer *transfer)
{
    const hr_dialect *dialect = self->sink->connector->dialect;
    const char *relation = transfer->writing.target.table.relation;
    if (dialect && dialect->is_same_name && !transfer->writing.target.exists)
        for (const hr_transfer *other = plan->transfers.items; other < transfer; other++)
            if (!other->writing.target.exists && dialect->is_same_name(other->writing.target.table.relation, relation))
                return other;
    return hr_text_map_add(&self->run->arena, earlier, relation ? relation : "", transfer);
}

static hr_status check_sources_survive(const lookup *self, const hr_tables *tables, const hr_writing *writing,
                                       hr_error *err)
{
    const hr_source_ops *ops = self->source->connector->source;
    if (!writing->strategy.emptied.count || self->source->connector != self->sink->connector || !ops->sql.find_read)
        return HR_OK;
    HR_EACH (table, tables) {
        hr_texts read = {0};
        HR_TRY(ops->sql.find_read(self->source->handle, table, &read, err));
        HR_EACH (identity, &writing->strategy.emptied)
            if (hr_texts_contain(&read, *identity) || hr_texts_contain(&read, writing->target.table.relation))
                return hr_fail(
                    err, HR_ERR_USAGE,
                    "--direct would empty %s before the load, and the source may read from it; leave --direct out",
                    writing->target.table.label);
    }
    return HR_OK;
}

/* A publish notices a trigger's changes only in the tables of its own group of --tables-per-publish. */
static hr_status check_triggers_are_seen(const hr_writings *writings, hr_error *err)
{
    if (!writings->count || !writings->items[writings->count - 1]->spec.group)
        return HR_OK;
    HR_EACH (writing, writings)
        if ((*writing)->strategy.fires_triggers && (*writing)->spec.triggers != HR_TRIGGERS_ON)
            return hr_fail(err, HR_ERR_USAGE,
                           "%s has a trigger or a rule, which could change a table of another group unnoticed; leave "
                           "out --tables-per-publish, load without the triggers by --triggers off, or accept their "
                           "changes by --triggers on",
                           (*writing)->target.table.label);
    return HR_OK;
}

static hr_status plan_transfers(lookup *self, const hr_tables *tables, hr_copy_plan *plan, hr_error *err)
{
    hr_writings writings = {0};
    hr_text_map targets = {0};
    bool has_failed = false;
    HR_EACH (transfer, &plan->transfers) {
        hr_table *table = &tables->items[transfer->writing.number];
        if (plan_transfer(self, table, transfer, err) != HR_OK) {
            if ((tables->count == 1 && !self->run->failures.count) ||
                !hr_failures_note(self->run, table, table->label, err))
                return err->status;
            has_failed = true;
            continue;
        }
        const hr_transfer *other = find_same_target(self, plan, &targets, transfer);
        if (other)
            return hr_fail(err, HR_ERR_USAGE,
                           "%s and %s would both be loaded into %s; copy them separately, or keep their names with "
                           "--into 'schema.*', or their schemas too with --into '*.*'",
                           other->reading.table->label, table->label, transfer->writing.target.table.label);
        if (!transfer->was_published)
            *HR_PUSH(&self->run->arena, &writings) = &transfer->writing;
    }
    if (has_failed)
        return hr_failures_sum_up(self->run, err);
    HR_TRY(hr_carry_plan(self->carrier, err));
    HR_TRY(prepare_targets(self, &writings, err));
    HR_TRY(check_triggers_are_seen(&writings, err));
    HR_EACH (transfer, &plan->transfers) {
        if (!transfer->was_published && follow_target(self, transfer, err) != HR_OK)
            return hr_writings_prefix_error(&writings, &transfer->writing, err);
        HR_TRY(check_sources_survive(self, tables, &transfer->writing, err));
    }
    return HR_OK;
}

/* Moves the tables with nothing to load to `idle`. Not those with the user's SQL, or a check that needs a stage. */
static void set_idle_aside(hr_run *run, hr_copy_plan *plan)
{
    size_t busy = 0;
    HR_EACH (transfer, &plan->transfers) {
        bool is_idle = transfer->has_nothing_new && hr_writing_has_rows(&transfer->writing) &&
                       !transfer->writing.spec.added.count && !transfer->writing.spec.widened.count &&
                       !transfer->options.pre_sql && !transfer->options.post_sql && !transfer->options.keep_stage &&
                       !transfer->options.compare_with;
        HR_EACH (check, &transfer->checks)
            is_idle &= check->spec->kind != HR_CHECK_EMPTY && check->spec->kind != HR_CHECK_SQL;
        is_idle &= !transfer->design_records.count && !transfer->writing.spec.definitions.count;
        is_idle |= transfer->was_published;
        *(is_idle ? HR_PUSH(&run->arena, &plan->idle) : &plan->transfers.items[busy++]) = *transfer;
    }
    plan->transfers.count = busy;
}

/* Merging at the source would drop the rows that cancel or delete others, which such a target needs. */
static bool takes_unmerged_rows(const lookup *self, const hr_transfer *transfer)
{
    const hr_writing *writing = &transfer->writing;
    bool merges_alike = self->source->connector == self->sink->connector && writing->target.exists &&
                        hr_text_equal(writing->target.table.kind, transfer->reading.table->kind);
    return (transfer->options.deleted_when && !writing->spec.is_sync) ||
           (merges_alike && writing->spec.mode != HR_MODE_UPSERT);
}

static hr_status describe_sources(lookup *self, hr_tables *tables, hr_error *err)
{
    hr_run *run = self->run;
    hr_status status = hr_reads_increments(run, self->source) ? survey_tables(self, tables, err) : HR_OK;
    if (status == HR_OK && hr_describe_tables(self->source, tables, err) == HR_OK)
        return hr_follow_references(run, self->source, self->sink, tables, err);
    /* A file is described by its first rows. */
    if (run->request->masks.count && !self->source->connector->dialect)
        hr_masks_withhold(false, err);
    return hr_find_unreadable(run, tables, err);
}

hr_status hr_plan_copy(hr_run *run, const hr_source *source, hr_tables *tables, const hr_sink *sink, hr_copy_plan *plan,
                       hr_error *err)
{
    hr_arena *arena = &run->arena;
    lookup self = new_lookup(run, source, sink);
    HR_TRY(describe_sources(&self, tables, err));
    HR_TRY(describe_targets(&self, tables, plan, err));
    HR_TRY(find_published(&self, tables, plan, err));
    hr_column_records_read(run, source, sink, plan);
    find_peers(run, tables, plan->transfers.items);
    HR_TRY(find_designs(&self, tables, plan->transfers.items, err));
    HR_TRY(hr_carry_review(run, source, sink, &self.designs, plan, &self.carrier, err));
    HR_TRY(plan_transfers(&self, tables, plan, err));
    /* A round has only the tables that are due, and all were checked before the first. */
    if (!run->plan_cache)
        HR_TRY(hr_masks_check_matched(run, tables, err));
    bool all_are_planned = !run->plan_cache && !run->failures.count;
    HR_EACH (transfer, &plan->transfers)
        all_are_planned &= !transfer->was_published;
    HR_EACH_TABLE_OPTIONS (options, run->request)
        HR_EACH (option, &options->types)
            if (all_are_planned && !hr_texts_contain(&self.planner.used_types, *option))
                return hr_fail(err, HR_ERR_USAGE, "--type %s names no column that is copied, or names one twice",
                               *option);
    if (all_are_planned)
        HR_TRY(hr_check_rule_columns(run, plan, err));
    set_idle_aside(run, plan);
    if (plan->transfers.count > 1 && !(sink->connector->capabilities & HR_CAN_PUBLISH_ALL))
        hr_texts_add(arena, &plan->remarks.notes,
                     "all tables are loaded first, but this target then publishes them one after another");
    hr_writer_limits writers = {0};
    size_t widest = 1;
    HR_EACH (transfer, &plan->transfers) {
        *HR_PUSH(arena, &plan->readings) = &transfer->reading;
        transfer->reading.is_increment = transfer->increment != NULL;
        transfer->reading.unmerged |= takes_unmerged_rows(&self, transfer);
        writers.only_one |= transfer->writing.strategy.has_one_writer;
        writers.shares_processors |= transfer->writing.strategy.shares_processors;
        widest = HR_MAX(widest, transfer->writing.spec.fields.count);
    }
    if (sink->connector->sink->most_open_columns)
        writers.most_by_default = HR_MAX(sink->connector->sink->most_open_columns / widest, 1);
    HR_TRY(hr_moment_watch(run, source, plan, err));
    return hr_slice_readings(run, source, &plan->readings, writers, &plan->workers, err);
}

hr_status hr_plan_again(hr_run *run, const hr_source *source, hr_table *table, const hr_sink *sink,
                        hr_transfer *transfer, hr_error *err)
{
    lookup self = new_lookup(run, source, sink);
    hr_writing *writing = &transfer->writing;
    HR_TRY(hr_describe_tables(source, &(hr_tables){table, 1}, err));
    size_t number = writing->number;
    *writing = hr_writing_for(table);
    writing->number = number;
    HR_TRY(hr_describe_targets(sink, &(hr_writings){&writing, 1}, err));
    transfer->options = *table->options;
    transfer->reading.table = table;
    HR_TRY(find_designs(&self, &(hr_tables){table, 1}, transfer, err));
    HR_TRY(plan_transfer(&self, table, transfer, err));
    HR_TRY(prepare_targets(&self, &(hr_writings){&writing, 1}, err));
    return follow_target(&self, transfer, err);
}
