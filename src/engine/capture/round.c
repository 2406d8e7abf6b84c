#include "engine/capture/round.h"

#include "engine/capture/collapse.h"
#include "engine/capture/due.h"
#include "engine/capture/gaps.h"
#include "engine/capture/mirror.h"
#include "engine/capture/publish.h"
#include "engine/capture/styles.h"

/* A server may collect a round's changes in a file of its own before it sends them. */
enum { ENOUGH_CHANGES = 2000000 };

/* While only other tables change, the position is stored this often, so that the source can let go of its log. */
enum { IDLE_STORE_SECONDS = 10 };

/* Finds the tables that cannot take their changes, and must be read in full. */
static hr_status find_stale_tables(hr_capture_round *self, hr_error *err)
{
    HR_EACH (table, &self->survey->tables) {
        const hr_table_changes *changes = hr_round_changes(self, table);
        if (changes->truncated_at && changes->has_deletes)
            table->logged->stale = "it has no key, and rows were updated or deleted after a TRUNCATE";
        if (changes->lacks_large_value)
            HR_TRY(hr_style_give_up_changes(table, err));
        self->is_outdated |= !table->needs_load && table->logged->stale;
    }
    return HR_OK;
}

/* Has all that the tables share, but for the number of due ones. */
static hr_log_position next_position(const hr_capture_round *self, const hr_log_read *read, int64_t time)
{
    const hr_capture_survey *survey = self->survey;
    hr_log_position position = survey->job;
    position.job_tables = survey->tables.count;
    position.is_kept = survey->ops->remove != NULL;
    position.round++;
    if (survey->begins_epoch)
        position.epoch = position.round;
    position.previous_sum = 0;
    HR_EACH (table, &survey->tables)
        position.previous_sum += table->position.round;
    position.from = read->from;
    position.at = read->end;
    position.time = time;
    position.number = self->spool.last_number + self->spool.changes + HR_NUMBERS_FOR_GAP_AND_LOAD;
    return position;
}

static hr_status read_log(hr_capture_round *self, hr_error *err)
{
    hr_capture_survey *survey = self->survey;
    bool any_follows = false;
    HR_EACH (table, &survey->tables)
        any_follows |= !table->needs_load;
    /* Even if all tables are loaded: should the publish be interrupted, the rest must go on from where they were. */
    const char *from = survey->start ? hr_text_copy(&self->arena, hr_buffer_text(&self->progress->read_to)) : self->pin;
    hr_log_read read = {from, self->pin, ENOUGH_CHANGES, hr_collapse_take, &self->spool, &self->arena, self->pin};
    int64_t now = hr_microseconds_now();
    self->spool = hr_capture_new_spool(&self->arena, survey);
    if (any_follows)
        HR_TRY(survey->ops->read(survey->log, &read, err));
    /* A load is as of the run's start, so the run may end with it. */
    self->is_at_present = read.is_at_present || self->pin;
    self->is_outdated = read.is_outdated;
    self->needs_confirm = read.needs_confirm;
    /* The clock keeps the numbers rising if the state is ever lost. */
    self->spool.last_number = HR_MAX(survey->job.number, (uint64_t)now);
    self->position = next_position(self, &read, self->is_at_present ? now : self->spool.last_commit);
    if (self->is_outdated)
        return HR_OK;
    HR_TRY(hr_collapse_seal(&self->spool, err));
    return find_stale_tables(self, err);
}

/* Whether the plan may change the targets' definitions, for which it asks the source. */
static bool any_is_redefined(const hr_capture_round *self)
{
    HR_EACH (table, &self->survey->tables)
        if (hr_is_redefined(table))
            return true;
    return false;
}

static void find_due_tables(hr_capture_round *self, bool redefines)
{
    const hr_capture_survey *survey = self->survey;
    bool all_are_due = survey->begins_epoch || (redefines && survey->run->request->mirror);
    HR_EACH (table, &survey->tables) {
        const hr_table_changes *changes = hr_round_changes(self, table);
        if (all_are_due || changes->rows || changes->truncated_at || changes->truncates.count || hr_is_redefined(table))
            hr_text_map_add(&self->arena, &self->due, table->logged->table.relation, table);
    }
    self->position.tables = self->due.count;
}

void hr_capture_progress_move(hr_capture_progress *self, const char *position, int64_t time)
{
    self->read_to.size = 0;
    hr_buffer_puts(&self->read_to, position);
    hr_buffer_text(&self->read_to);
    self->time = time ? time : self->time;
}

static hr_status confirm(hr_capture_round *self, hr_error *err)
{
    hr_capture_survey *survey = self->survey;
    hr_capture_progress *progress = self->progress;
    HR_EACH (table, &survey->tables) {
        const hr_change_counts *counts = &hr_round_changes(self, table)->counts;
        progress->counts.inserts += counts->inserts;
        progress->counts.updates += counts->updates;
        progress->counts.deletes += counts->deletes;
    }
    hr_capture_progress_move(self->progress, self->position.at, self->position.time);
    progress->stored_at = hr_now();
    survey->job.round = self->position.round;
    survey->job.number = self->position.number;
    survey->job.epoch = self->position.epoch;
    survey->start = survey->start ? survey->start : self->pin;
    survey->begins_epoch = false;
    return survey->ops->confirm ? survey->ops->confirm(survey->log, self->position.at, err) : HR_OK;
}

/* Whether the last round has ended at the same place. */
static bool is_stored(const hr_capture_round *self)
{
    HR_EACH (table, &self->survey->tables)
        if (table->position.round == self->survey->job.round && hr_text_equal(table->position.at, self->position.at))
            return true;
    return false;
}

hr_status hr_capture_round_run(hr_capture_round *self, hr_error *err)
{
    hr_capture_survey *survey = self->survey;
    bool redefines = survey->run->mirrors_natively ? hr_capture_refreshes_mirror(survey) : any_is_redefined(self);
    if (!redefines)
        hr_source_cleanup(&survey->source);
    HR_TRY(read_log(self, err));
    if (self->is_outdated)
        return HR_OK;
    find_due_tables(self, redefines);
    bool is_recent = survey->run->request->follow && hr_now() < self->progress->stored_at + IDLE_STORE_SECONDS;
    if (!self->due.count && self->is_at_present && is_recent && !self->needs_confirm) {
        hr_capture_progress_move(self->progress, self->position.at, self->position.time);
        return HR_OK;
    }
    if (!self->due.count && is_stored(self)) {
        self->position.round--;
        return confirm(self, err);
    }
    if (self->pin)
        HR_TRY(hr_capture_publish_gaps(self, err));
    hr_status status =
        self->due.count ? hr_capture_publish(self, redefines, err) : hr_capture_publish_position(self, err);
    hr_source_cleanup(&survey->source);
    /* A sink that has changed definitions, or has made a mirror's records, starts afresh. */
    hr_rounds_end(self->rounds, status == HR_OK && !redefines && !self->is_outdated);
    return status != HR_OK || self->is_outdated ? status : confirm(self, err);
}

void hr_capture_round_cleanup(hr_capture_round *self)
{
    hr_change_spool_cleanup(&self->spool);
    hr_arena_cleanup(&self->arena);
}
