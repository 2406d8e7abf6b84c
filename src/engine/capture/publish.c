#include "engine/capture/publish.h"

#include "engine/capture/due.h"
#include "engine/capture/mirror.h"
#include "engine/capture/styles.h"
#include "engine/copy.h"
#include "engine/lookup/lookup.h"
#include "engine/lookup/target.h"
#include "engine/mirror/native.h"

static hr_table make_due(const hr_capture_round *self, const hr_captured_table *table)
{
    const hr_capture_survey *survey = self->survey;
    hr_arena *arena = &self->rounds->round.arena;
    const hr_stamp stamp = {self->position.time, self->position.number};
    if (table->needs_load)
        return hr_due_load(arena, survey, table, stamp);
    const hr_change_supply supply = {survey->ops->decoder, survey->log, table->logged, &self->spool,
                                     hr_round_changes(self, table)};
    return hr_due_changes(arena, survey, table, &supply, stamp);
}

/* They last as long as the sink, which may refer to them. */
static hr_tables *list_due_tables(const hr_capture_round *self)
{
    hr_arena *arena = &self->rounds->round.arena;
    hr_tables *due = HR_NEW(arena, hr_tables, 1);
    HR_EACH (table, &self->survey->tables)
        if (hr_text_map_get(&self->due, table->logged->table.relation))
            *HR_PUSH(arena, due) = make_due(self, table);
    return due;
}

static hr_status open_sink(hr_capture_round *self, hr_error *err)
{
    hr_rounds *rounds = self->rounds;
    /* A mirror has a claim of its own. */
    if (hr_capture_refreshes_mirror(self->survey)) {
        hr_rounds_close_sink(rounds);
        return hr_rounds_open_sink(rounds, err);
    }
    if (rounds->sink.handle)
        return HR_OK;
    HR_TRY(hr_rounds_open_sink(rounds, err));
    hr_tables all = hr_logged_tables_list(&rounds->round.arena, &self->survey->logged);
    return hr_copy_claim(&rounds->round, &rounds->sink, &all, err);
}

/* Someone may have emptied the target, or another run have got ahead while the sink was closed. */
static hr_status read_state(hr_capture_round *self, const hr_captured_table *table, const hr_writing *target,
                            hr_state_update *update, hr_error *err)
{
    hr_log_position stored;
    *update = (hr_state_update){.name = table->bookmark, .is_repeatable = target->spec.mode != HR_MODE_APPEND};
    HR_TRY(hr_capture_read_position(&self->rounds->round, &self->rounds->sink, target, table->bookmark, &update->state,
                                    &stored, err));
    self->is_outdated |= !table->needs_load && stored.round != table->position.round;
    return HR_OK;
}

static const char *format_position(const hr_capture_round *self, const hr_captured_table *table, uint64_t rows)
{
    hr_log_position position = self->position;
    position.previous = table->position.round;
    position.definition = table->logged->definition;
    position.options = table->options_hash;
    position.rows = rows;
    return hr_log_position_format(&self->rounds->round.arena, &position);
}

/* About how many rows the target has after the publish. A later run needs that to tell an emptied target. */
static uint64_t expect_rows(const hr_capture_round *self, const hr_captured_table *table, const hr_transfer *transfer)
{
    const hr_change_counts *counts = &hr_round_changes(self, table)->counts;
    if (table->needs_load || transfer->writing.spec.mode == HR_MODE_REPLACE)
        return hr_transfer_rows(transfer);
    uint64_t rows = table->position.rows + counts->inserts;
    return rows - HR_MIN(rows, counts->deletes + transfer->transformed.filtered + transfer->rejected);
}

static hr_captured_table *captured_of(const hr_capture_round *self, const hr_transfer *transfer)
{
    return hr_text_map_get(&self->due, transfer->reading.table->relation);
}

static hr_status before_publish(void *argument, hr_error *err)
{
    hr_capture_round *self = argument;
    const hr_capture_survey *survey = self->survey;
    HR_EACH (transfer, &self->rounds->plan.transfers) {
        const hr_captured_table *table = captured_of(self, transfer);
        transfer->state_update.value = format_position(self, table, expect_rows(self, table, transfer));
    }
    if (survey->start || !survey->ops->retain)
        return HR_OK;
    self->progress->has_retained = true;
    return survey->ops->retain(survey->log, err);
}

/* The table has been published with this position. */
static hr_status note_stored(hr_captured_table *table, const char *value, hr_error *err)
{
    hr_arena_cleanup(&table->position_arena);
    HR_TRY(hr_log_position_parse(&table->position_arena, value, &table->position, err));
    table->logged->position = table->position.at;
    table->logged->stale = NULL;
    table->needs_load = false;
    table->is_ours = true;
    return HR_OK;
}

/* A change finds its row in the target by the key, so that must arrive, and still tell the rows apart. */
static hr_status check_key(const hr_captured_table *table, const hr_transfer *transfer, hr_error *err)
{
    HR_EACH (name, &table->key)
        if (!hr_fields_find(&transfer->reading.fields, *name))
            return hr_fail(err, HR_ERR_USAGE, "the log names a row of %s by \"%s\", so --columns must have that too",
                           table->logged->table.label, *name);
    HR_EACH (step, &transfer->steps) {
        const hr_column_mapping *column = &transfer->mappings.items[step->column];
        if (!step->keeps_distinct && hr_style_of(table) != HR_CHANGES_APPEND &&
            hr_texts_contain(&table->key, column->source.name))
            return hr_fail(err, HR_ERR_USAGE,
                           "the log names a row of %s by \"%s\", and after %s a change could reach another row; leave "
                           "that column as it is, or use --mode sync without --cdc",
                           table->logged->table.label, column->source.name, step->name);
    }
    return HR_OK;
}

static hr_status plan(hr_capture_round *self, const hr_source *source, hr_tables *due, hr_error *err)
{
    hr_rounds *rounds = self->rounds;
    hr_run *run = &rounds->round;
    hr_request *request = hr_arena_copy(&run->arena, self->survey->run->request, sizeof *request);
    /* Only then has the round all tables, which a mirror's design and the checks of the options need. */
    bool is_whole = source->handle && due->count == self->survey->tables.count;
    request->mirror &= is_whole;
    run->request = request;
    run->plan_cache = is_whole ? NULL : &rounds->plan_cache;
    run->mirrors_natively = self->survey->run->mirrors_natively;
    if (hr_capture_refreshes_mirror(self->survey)) {
        HR_TRY(hr_mirror_begin_natively(run, source, &rounds->sink, due, err));
        if (!run->only_plans)
            HR_TRY(hr_copy_claim(run, &rounds->sink, due, err));
    }
    HR_TRY(hr_plan_copy(run, source, due, &rounds->sink, &rounds->plan, err));
    HR_EACH (transfer, &rounds->plan.transfers) {
        const hr_captured_table *table = captured_of(self, transfer);
        HR_TRY(check_key(table, transfer, err));
        if (transfer->writing.spec.added.count && !hr_is_redefined(table)) {
            table->logged->stale = "its target has lost a column";
            self->is_outdated = true;
        }
        HR_TRY(read_state(self, table, &transfer->writing, &transfer->state_update, err));
    }
    hr_texts warnings =
        source->handle && !run->only_plans ? hr_plan_warnings(&run->arena, &rounds->plan) : (hr_texts){0};
    HR_EACH (warning, &warnings)
        hr_log(&run->context, HR_LEVEL_WARNING, "%s", *warning);
    rounds->plan.before_publish = before_publish;
    rounds->plan.user = self;
    return HR_OK;
}

/* Marks as stale each table without a key whose changes the target cannot take. Returns whether the round is outdated.
 */
static bool give_up_keyless_tables(hr_capture_round *self)
{
    hr_rounds *rounds = self->rounds;
    HR_EACH (transfer, &rounds->plan.transfers)
        if (transfer->sync.obstacle) {
            captured_of(self, transfer)->logged->stale = transfer->sync.obstacle;
            self->is_outdated = true;
        }
    if (self->is_outdated)
        rounds->plan = (hr_copy_plan){0};
    return self->is_outdated;
}

hr_status hr_capture_publish(hr_capture_round *self, bool needs_source, hr_error *err)
{
    /* Plain changes are planned by what the survey has found, so that the source need hold no snapshot and no lock. */
    const hr_source *source = needs_source ? &self->survey->source : &hr_change_source;
    hr_rounds *rounds = self->rounds;
    HR_TRY(open_sink(self, err));
    /* The steps of five rounds a second would only flicker. */
    rounds->round.on_progress = self->survey->run->request->follow && !self->pin ? NULL : rounds->run->on_progress;
    HR_TRY(plan(self, source, list_due_tables(self), err));
    if (self->is_outdated || give_up_keyless_tables(self))
        return HR_OK;
    hr_status status = hr_copy_as_planned(&rounds->round, source, &rounds->sink, &rounds->plan, &rounds->rejects, err);
    HR_EACH (transfer, &rounds->plan.transfers)
        self->progress->has_published |= transfer->writing.result.is_published;
    if (status == HR_ERR_DATA && give_up_keyless_tables(self))
        return HR_OK;
    HR_TRY(status);
    HR_EACH (transfer, &rounds->plan.transfers)
        HR_TRY(note_stored(captured_of(self, transfer), transfer->state_update.value, err));
    return HR_OK;
}

/* Any one table can hold it. */
hr_status hr_capture_publish_position(hr_capture_round *self, hr_error *err)
{
    hr_rounds *rounds = self->rounds;
    hr_captured_table *table = self->survey->tables.items;
    hr_state_update update;
    HR_TRY(open_sink(self, err));
    hr_writing *target = HR_NEW(&rounds->round.arena, hr_writing, 1);
    HR_TRY(hr_describe_target(&rounds->sink, &table->logged->table, target, err));
    HR_TRY(read_state(self, table, target, &update, err));
    if (self->is_outdated)
        return HR_OK;
    self->position.tables = 1;
    update.value = format_position(self, table, table->position.rows);
    HR_TRY(hr_state_update_alone(&rounds->round, &rounds->sink, target, &update, err));
    return note_stored(table, update.value, err);
}

hr_status hr_capture_plan(hr_capture_round *self, hr_error *err)
{
    self->spool = hr_capture_new_spool(&self->arena, self->survey);
    HR_EACH (table, &self->survey->tables)
        hr_text_map_add(&self->arena, &self->due, table->logged->table.relation, table);
    return plan(self, &self->survey->source, list_due_tables(self), err);
}
