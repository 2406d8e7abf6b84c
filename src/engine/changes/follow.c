#include "engine/changes/follow.h"

#include "engine/changes/attach.h"
#include "engine/changes/position.h"
#include "engine/changes/rounds.h"
#include "engine/copy.h"
#include "engine/lookup/lookup.h"
#include "engine/lookup/target.h"
#include "engine/report/copy_report.h"

typedef struct follower {
    hr_rounds rounds;
    hr_source source;
    hr_followed_tables tables;
    hr_buffer *positions; /* for each table, the one that its target should have; empty for none */
} follower;

static void follower_cleanup(follower *self)
{
    hr_rounds_cleanup(&self->rounds);
    hr_source_cleanup(&self->source);
    for (size_t i = 0; self->positions && i < self->tables.count; i++)
        hr_buffer_cleanup(&self->positions[i]);
}

static hr_tables list_tables(follower *self, bool all)
{
    hr_tables tables = {0};
    HR_EACH (followed, &self->tables)
        if (all || followed->is_due)
            *HR_PUSH(&self->rounds.round.arena, &tables) = followed->table;
    return tables;
}

static hr_buffer *expected_position(const follower *self, const hr_followed_table *followed)
{
    return &self->positions[followed - self->tables.items];
}

static void expect_position(const follower *self, const hr_followed_table *followed, const char *position)
{
    expected_position(self, followed)->size = 0;
    hr_buffer_puts(expected_position(self, followed), position ? position : "");
}

/* Has the publish store the new position. It fails if another run has moved the old one, which can happen before the
 * first round, or in a target with no locks. */
static hr_status plan_position(follower *self, hr_transfer *transfer, hr_error *err)
{
    const hr_followed_table *followed = hr_followed_table_of(&self->tables, transfer);
    hr_mode mode = transfer->writing.spec.mode;
    hr_stored_position *stored = HR_NEW(&self->rounds.round.arena, hr_stored_position, 1);
    HR_TRY(
        hr_position_read(&self->rounds.round, &self->rounds.sink, &transfer->writing, followed->bookmark, stored, err));
    if (!hr_text_equal(stored->value ? stored->value : "", hr_buffer_text(expected_position(self, followed))))
        return hr_fail(err, HR_ERR_SERVER,
                       "another run has synced, emptied or reset %s since this one began; run it again to go on from "
                       "there",
                       transfer->writing.target.table.label);
    if (mode == HR_MODE_REPLACE)
        stored->target = (hr_target_fingerprint){0};
    bool can_go_on = followed->position && !hr_text_equal(followed->position, HR_NO_POSITION);
    transfer->state_update = (hr_state_update){
        .state = stored->state,
        .name = followed->position ? followed->bookmark : NULL,
        .value = followed->position,
        .is_repeatable = mode == HR_MODE_UPSERT || mode == HR_MODE_REPLACE,
        .target = can_go_on ? &stored->target : NULL,
    };
    return HR_OK;
}

static hr_status plan_round(follower *self, hr_error *err)
{
    hr_tables due = list_tables(self, false);
    self->rounds.plan = (hr_copy_plan){0};
    HR_TRY(hr_plan_copy(&self->rounds.round, &self->source, &due, &self->rounds.sink, &self->rounds.plan, err));
    HR_EACH (transfer, &self->rounds.plan.transfers)
        HR_TRY(plan_position(self, transfer, err));
    return HR_OK;
}

/* Notes the position that the next round should find. An empty target has none, so it is read back if the publish may
 * have left no rows. */
static hr_status note_position(follower *self, const hr_transfer *transfer, hr_error *err)
{
    const hr_followed_table *followed = hr_followed_table_of(&self->tables, transfer);
    const hr_writing *published = &transfer->writing;
    if (followed->position && hr_writing_has_rows(published) && !published->result.deleted_rows &&
        !published->spec.run_has_users_sql && published->spec.mode != HR_MODE_REPLACE) {
        expect_position(self, followed, hr_position_of(&self->rounds.round.arena, followed->position));
        return HR_OK;
    }
    hr_writing writing = {0};
    hr_stored_position stored;
    HR_TRY(hr_describe_target(&self->rounds.sink, &followed->table, &writing, err));
    HR_TRY(hr_position_read(&self->rounds.round, &self->rounds.sink, &writing, followed->bookmark, &stored, err));
    expect_position(self, followed, stored.value);
    return HR_OK;
}

static hr_status copy_due_tables(follower *self, bool is_last, hr_error *err)
{
    /* The connection may have broken while it was idle. */
    if (self->rounds.sink.handle && plan_round(self, err) != HR_OK) {
        if (err->status == HR_ERR_CANCELLED)
            return err->status;
        hr_log(&self->rounds.run->context, HR_LEVEL_DEBUG, "connecting to the target again: %s", err->message);
        hr_rounds_close_sink(&self->rounds);
    }
    if (!self->rounds.sink.handle) {
        HR_TRY(hr_rounds_open_sink(&self->rounds, err));
        hr_tables claimed = list_tables(self, self->rounds.sink.connector->sink->reset != NULL);
        HR_TRY(hr_copy_claim(&self->rounds.round, &self->rounds.sink, &claimed, err));
        HR_TRY(plan_round(self, err));
    }
    /* Only the last round records a --run-id, since a repeat of the run must go on after a checkpoint. */
    HR_EACH (transfer, &self->rounds.plan.transfers)
        if (!is_last && hr_run_resumes(self->rounds.run))
            transfer->record.name = NULL;
    if (self->rounds.plan.transfers.count)
        HR_TRY(hr_copy_as_planned(&self->rounds.round, &self->source, &self->rounds.sink, &self->rounds.plan,
                                  &self->rounds.rejects, err));
    HR_EACH (transfer, &self->rounds.plan.transfers)
        if (!is_last)
            HR_TRY(note_position(self, transfer, err));
    return HR_OK;
}

/* Rows that have gone to a pipe, to the target itself, to a kept stage or to the rejects cannot be taken back. */
static bool has_one_try(const follower *self)
{
    const hr_request *request = self->rounds.run->request;
    bool has = request->direct || self->rounds.rejects.path || self->tables.items->target.takes_one_round;
    HR_EACH_TABLE_OPTIONS (options, request)
        has |= options->keep_stage;
    return has;
}

/* Undeclared fields are rare and looking for them is slow. So where a round can be repeated, its reader finds them by
 * failing. */
static hr_status widen_and_copy(follower *self, bool is_last, hr_error *err)
{
    const hr_changes_ops *ops = self->source.connector->changes;
    bool has_widened = false;
    if (ops->widen && has_one_try(self))
        HR_TRY(ops->widen(self->source.handle, true, &has_widened, err));
    hr_status status = copy_due_tables(self, is_last, err);
    if (status != HR_ERR_DATA || !ops->widen || has_one_try(self))
        return status;
    HR_TRY(ops->widen(self->source.handle, false, &has_widened, err));
    if (!has_widened)
        return status;
    hr_rounds_close_sink(&self->rounds);
    return copy_due_tables(self, is_last, err);
}

static hr_status run_round(follower *self, bool is_last, hr_error *err)
{
    hr_status status = widen_and_copy(self, is_last, err);
    hr_rounds_end(&self->rounds, status == HR_OK && !is_last);
    HR_TRY(status);
    HR_AUTO(hr_arena) scratch = {0};
    if (!is_last)
        hr_log(&self->rounds.run->context, HR_LEVEL_INFO, "checkpoint: %s published",
               hr_format_counted(&scratch, self->rounds.run->totals.rows_written, "row"));
    return self->source.connector->changes->acknowledge(self->source.handle, err);
}

static bool any_is_due(const follower *self)
{
    HR_EACH (followed, &self->tables)
        if (followed->is_due)
            return true;
    return false;
}

static hr_status follow(follower *self, const hr_other_positions *others, hr_error *err)
{
    hr_run *run = self->rounds.run;
    const hr_changes_ops *ops = self->source.connector->changes;
    HR_TRY(ops->start(self->source.handle, &self->tables, others, err));
    for (hr_changes_progress progress = {0}; !progress.has_ended;) {
        hr_error failure;
        hr_status status = ops->next(self->source.handle, &progress, &failure);
        run->progress = (hr_progress){.rows = progress.rows, .bytes = progress.bytes};
        hr_run_show_progress(run, "reading");
        if (any_is_due(self) && run_round(self, progress.has_ended, err) != HR_OK)
            return status == HR_OK ? err->status : hr_error_append(err, "; before that, %s", failure.message);
        if (status != HR_OK) {
            *err = failure;
            return status;
        }
    }
    return HR_OK;
}

static hr_status run_rounds(follower *self, hr_error *err)
{
    hr_run *run = self->rounds.run;
    hr_other_positions others = {0};
    HR_TRY(hr_source_open(run, HR_SOURCE_SIDE, &self->source, err));
    HR_TRY(hr_changes_attach(run, &self->source, &self->tables, &others, &self->rounds.sum.plan, err));
    if (!self->rounds.sum.plan.transfers.count)
        return HR_OK;
    self->positions = HR_NEW(&run->arena, hr_buffer, self->tables.count);
    HR_EACH (followed, &self->tables)
        expect_position(self, followed, followed->target.position);
    HR_TRY(hr_rejects_open(&self->rounds.rejects, run, err));
    hr_status status = follow(self, &others, err);
    if (status == HR_OK || !run->totals.rows_written || !hr_run_resumes(run))
        return status;
    return hr_error_append(err, "; the next run goes on after the %s that this one has published",
                           hr_format_counted(&run->arena, run->totals.rows_written, "row"));
}

hr_status hr_follow_changes(hr_run *run, hr_error *err)
{
    HR_AUTO(follower) self = {{run}};
    hr_status status = run_rounds(&self, err);
    hr_report_copy(run, &self.rounds.sum.plan, status == HR_OK);
    return status;
}
