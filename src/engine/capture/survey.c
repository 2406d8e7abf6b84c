#include "engine/capture/survey.h"

#include "engine/capture/stored.h"
#include "engine/capture/styles.h"
#include "engine/lookup/target.h"
#include "engine/plan/masks.h"
#include "engine/plan/selection.h"

/* The look at the targets. */
typedef struct lookup {
    hr_capture_survey *survey;
    hr_run *run; /* the sink's */
    const hr_sink *sink;
    hr_writings targets;
    hr_stored_job stored;   /* the positions of the job's tables, and of those that have left it */
    hr_stored_job replaced; /* those that the targets have from other tables of a source */
} lookup;

static const char *hash_names(hr_arena *arena, const hr_capture_survey *self)
{
    hr_texts names = {0};
    HR_EACH (table, &self->tables)
        hr_texts_add(arena, &names, "%s\n%s", table->logged->table.label, table->target);
    hr_texts_sort(&names);
    return hr_text_hash(arena, hr_join(arena, &names, "\n"));
}

static bool has_lost_rows(const hr_writing *target, const hr_bookmark *bookmark, const hr_log_position *position)
{
    bool is_missing = !target->target.exists && !target->target.is_overwritten;
    return is_missing || bookmark->is_overtaken || (position->rows && !hr_writing_has_rows(target));
}

hr_status hr_capture_read_position(hr_run *run, const hr_sink *sink, const hr_writing *target, const char *bookmark,
                                   hr_state *state, hr_log_position *position, hr_error *err)
{
    *state = (hr_state){0};
    HR_TRY(hr_state_load(run, sink, target, state, err));
    const hr_bookmark *found = hr_state_find(state, bookmark);
    HR_TRY(hr_log_position_parse(&run->arena, found ? found->value : NULL, position, err));
    if (found && has_lost_rows(target, found, position))
        *position = (hr_log_position){0};
    return HR_OK;
}

static void need_load(hr_captured_table *table, const char *reason)
{
    table->reason = table->needs_load ? table->reason : reason;
    table->needs_load = true;
    table->logged->position = NULL;
}

static const char *source_location(const lookup *self)
{
    const hr_source *source = &self->survey->source;
    return source->connector->source->cursor.location(source->handle);
}

static const char *target_location(const lookup *self)
{
    const hr_sink_state_ops *state = &self->sink->connector->sink->state;
    return state->location ? state->location(self->sink->handle) : "";
}

static void note_replaced(lookup *self, const hr_state *state)
{
    hr_arena *arena = &self->survey->run->arena;
    HR_EACH (bookmark, &state->bookmarks) {
        hr_log_position position;
        hr_error ignored;
        if (hr_log_position_parse(arena, bookmark->value, &position, &ignored) == HR_OK && position.is_kept)
            hr_stored_job_add(arena, &self->replaced, &(hr_stored_position_row){.position = position});
    }
}

static hr_status read_table(lookup *self, hr_captured_table *table, const hr_writing *target, hr_error *err)
{
    hr_arena *arena = &self->survey->run->arena;
    hr_state state;
    hr_log_position usable, stored;
    HR_TRY(hr_capture_read_position(self->run, self->sink, target, table->bookmark, &state, &usable, err));
    const hr_bookmark *found = hr_state_find(&state, table->bookmark);
    table->target = hr_text_copy(arena, target->target.table.label);
    table->target_has_rows = hr_writing_has_rows(target);
    table->target_style = hr_style_of_target(target);
    table->is_ours = found && !found->is_overtaken;
    /* Even a position that no longer holds for its table says how far the log was read. */
    HR_TRY(hr_log_position_parse(arena, found ? found->value : NULL, &stored, err));
    if (stored.log)
        hr_stored_job_add(arena, &self->stored, &(hr_stored_position_row){.position = stored});
    else
        note_replaced(self, &state);
    if (!usable.log) {
        need_load(table, stored.log && target->target.exists ? "its target has lost the rows of the last run" : NULL);
        return HR_OK;
    }
    table->position = stored;
    table->logged->position = stored.at;
    table->logged->old_definition = stored.definition;
    table->was_interrupted = found && found->pending;
    return HR_OK;
}

static hr_status read_positions(lookup *self, hr_error *err)
{
    hr_capture_survey *survey = self->survey;
    HR_EACH (table, &survey->logged) {
        hr_writing *target = *HR_PUSH(&self->run->arena, &self->targets) = HR_NEW(&self->run->arena, hr_writing, 1);
        *target = hr_writing_for(&table->table);
        target->number = self->targets.count - 1;
    }
    HR_TRY(hr_describe_targets(self->sink, &self->targets, err));
    for (size_t i = 0; i < self->targets.count; i++)
        HR_TRY(read_table(self, &survey->tables.items[i], self->targets.items[i], err));
    if (!self->stored.rows.count)
        return HR_OK;
    /* The last round may have changed only tables that have left the job since. */
    return hr_stored_job_add_neighbours(survey->run, self->sink, &self->targets, &self->stored, err);
}

/* The latest position holds only for the tables of its log and its epoch. */
static hr_status check_members(hr_capture_survey *survey, hr_error *err)
{
    HR_EACH (table, &survey->tables) {
        const hr_log_position *own = &table->position;
        if (own->log && !hr_text_equal(own->log, survey->job.log))
            return hr_fail(err, HR_ERR_USAGE,
                           "%s has been following the log for another job than the other tables; to join them, remove "
                           "its position with `headrace state reset`, and run this one with --mode sync",
                           table->target);
        if (own->log && own->epoch != survey->job.epoch)
            need_load(table, "the log was read without it");
    }
    return HR_OK;
}

/* A table that no round has changed keeps an older position, and so does one that was restored from a backup along
 * with its state. Only the sum tells them apart. */
static void find_restored_tables(hr_capture_survey *self)
{
    uint64_t sum = 0, members = 0;
    HR_EACH (table, &self->tables) {
        const hr_log_position *own = &table->position;
        if (!own->log || own->epoch != self->job.epoch)
            continue;
        members++;
        sum += own->round == self->job.round ? own->previous : own->round;
    }
    if (members != self->job.job_tables || sum == self->job.previous_sum)
        return;
    self->begins_epoch = true;
    HR_EACH (table, &self->tables)
        if (table->position.log && table->position.round < self->job.round)
            need_load(table, "some of the targets have gone back to an earlier round");
}

/* A new job that takes all targets of an old one, as after a rename in the source, also takes the name of its log.
 * Otherwise the source would keep that log for ever. */
static void succeed_replaced_job(const lookup *self)
{
    const hr_log_position *latest = &self->replaced.latest;
    uint64_t members = 0;
    HR_EACH (row, &self->replaced.rows)
        members += hr_text_equal(row->position.log, latest->log) && row->position.epoch == latest->epoch;
    if (members && members == latest->job_tables)
        self->survey->job = *latest;
}

/* The same job gets the same name, so that it finds what a killed first run has left. */
static const char *name_log(const lookup *self, const char *members)
{
    hr_arena *arena = &self->survey->run->arena;
    const char *source = source_location(self), *target = target_location(self);
    return hr_format(arena, HR_LOG_PREFIX "%s",
                     hr_text_hash(arena, hr_format(arena, "%s\n%s\n%s", source, target, members)));
}

static bool may_overwrite(const hr_captured_table *table)
{
    return !table->target_has_rows || table->logged->table.options->mode != HR_MODE_UNSET;
}

/* A mirror drops the tables that have left its source. */
static bool may_drop_tables(const hr_capture_survey *self, const char *members)
{
    const hr_request *request = self->run->request;
    uint64_t known = 0;
    HR_EACH (table, &self->tables)
        known += table->is_ours;
    return request->mirror && known < self->job.job_tables && !hr_text_equal(members, self->job.members);
}

static hr_status give_up_log(hr_capture_survey *self, const char *lost, const char *members, hr_error *err)
{
    if (may_drop_tables(self, members) && !self->run->request->first_table.allow_empty)
        return hr_fail(err, HR_ERR_CHECK,
                       "the log cannot be followed from where the last run ended (%s), and the source lacks some of "
                       "the mirror's tables; if it is the right source, run this once with --allow-empty to drop them",
                       lost);
    HR_EACH (table, &self->tables)
        if (!may_overwrite(table))
            return hr_fail(err, HR_ERR_USAGE,
                           "the log cannot be followed from where the last run ended: %s; run this once with --mode "
                           "sync, which compares the tables and goes on from there",
                           lost);
    hr_log(&self->run->context, HR_LEVEL_WARNING,
           "the log cannot be followed from where the last run ended, so all tables are read in full: %s", lost);
    HR_EACH (table, &self->tables)
        need_load(table, NULL);
    self->start = NULL;
    return HR_OK;
}

static hr_status resume_or_begin(const lookup *self, hr_error *err)
{
    hr_capture_survey *survey = self->survey;
    const char *members = hash_names(&survey->run->arena, survey), *lost = NULL;
    hr_endpoint endpoint = hr_run_endpoint(survey->run, HR_SOURCE_SIDE);
    survey->job.log = survey->job.log ? survey->job.log : name_log(self, members);
    HR_TRY(survey->ops->open(&endpoint, survey->job.log, &survey->log, err));
    if (survey->start)
        HR_TRY(survey->ops->resume(survey->log, survey->start, &lost, err));
    if (lost)
        HR_TRY(give_up_log(survey, lost, members, err));
    survey->begins_epoch |= !survey->start || !hr_text_equal(members, survey->job.members);
    survey->job.members = members;
    return HR_OK;
}

static hr_status list_tables(hr_capture_survey *self, const hr_tables *tables, hr_error *err)
{
    hr_arena *arena = &self->run->arena;
    hr_text_map seen = {0};
    HR_EACH (table, tables) {
        if (hr_text_map_add(arena, &seen, table->relation, table))
            return hr_fail(err, HR_ERR_USAGE, "--cdc follows a table once in a job, and %s is listed twice",
                           table->label);
        *HR_PUSH(arena, &self->logged) = (hr_logged_table){*table};
    }
    /* The name has no address in it: the position says which server it is of, and holds after a move. */
    HR_EACH (logged, &self->logged) {
        const char *given = logged->table.options->state_name;
        *HR_PUSH(arena, &self->tables) =
            (hr_captured_table){logged, given ? given : hr_format(arena, "the log of %s", logged->table.label)};
    }
    return HR_OK;
}

hr_status hr_capture_survey_tables(hr_capture_survey *self, hr_run *sink_run, const hr_sink *sink,
                                   const hr_tables *tables, const hr_stale_tables *stale, hr_error *err)
{
    lookup look = {self, sink_run, sink};
    self->ops = self->source.connector->log;
    HR_TRY(list_tables(self, tables, err));
    HR_TRY(read_positions(&look, err));
    self->job = look.stored.latest;
    self->start = hr_stored_job_start(&look.stored);
    HR_TRY(check_members(self, err));
    if (self->job.log)
        find_restored_tables(self);
    else
        succeed_replaced_job(&look);
    bool is_one_database = hr_text_equal(source_location(&look), target_location(&look));
    HR_EACH (table, &self->tables) {
        if (is_one_database && hr_text_equal(table->target, table->logged->table.label))
            return hr_fail(err, HR_ERR_USAGE,
                           "%s would be its own target, and each round would write its older rows over it; name "
                           "another with --into, or leave it out with --exclude",
                           table->target);
        if (!table->is_ours && !may_overwrite(table))
            return hr_fail(err, HR_ERR_USAGE,
                           "the target %s already has rows that --cdc has not put there; make it equal to the source "
                           "with --mode sync, or load it anew with --mode replace",
                           table->target);
        HR_EACH (known, stale)
            if (hr_text_equal(known->label, table->logged->table.label))
                need_load(table, known->reason);
    }
    HR_TRY(resume_or_begin(&look, err));
    return self->ops->find_problems(self->log, &self->logged, &self->problems, err);
}

hr_status hr_capture_name_log(hr_capture_survey *self, const hr_sink *sink, const hr_tables *tables, const char **name,
                              hr_error *err)
{
    lookup look = {self, self->run, sink};
    HR_TRY(list_tables(self, tables, err));
    HR_TRY(read_positions(&look, err));
    *name = name_log(&look, hash_names(&self->run->arena, self));
    return HR_OK;
}

/* With other such options, the rows that the target has would differ from those that come. */
static const char *hash_options(hr_run *run, const hr_table *table)
{
    hr_arena *arena = &run->arena;
    const hr_table_options *options = table->options;
    const char *const given[] = {options->columns, options->into_columns, options->meta, run->request->timezone};
    hr_texts parts = {0};
    for (size_t i = 0; i < HR_COUNT(given); i++)
        *HR_PUSH(arena, &parts) = given[i] ? given[i] : "";
    if (options->changes)
        hr_texts_add(arena, &parts, "changes %d", options->changes);
    hr_texts_extend(arena, &parts, &options->date_patterns);
    HR_EACH (transform, &options->transforms)
        *HR_PUSH(arena, &parts) = hr_call_write(arena, transform);
    HR_EACH (field, &table->fields) {
        const char *mask = hr_mask_identity(run, table, field->name);
        if (mask)
            hr_texts_add(arena, &parts, "%s=%s", field->name, mask);
    }
    return hr_text_hash(arena, hr_join(arena, &parts, "\n"));
}

/* --key can give a key to a table whose log has whole rows. */
static hr_status choose_key(hr_run *run, hr_captured_table *table, hr_error *err)
{
    hr_table *source = &table->logged->table;
    const hr_texts *logged = &table->logged->key;
    hr_texts words = source->options->key ? hr_split(&run->arena, source->options->key, ',') : (hr_texts){0};
    HR_EACH (word, &words) {
        const hr_field *field;
        HR_TRY(hr_select_field(run, &source->fields, *word, "--key", &field, err));
        *HR_PUSH(&run->arena, &table->key) = field->name;
    }
    if (words.count && logged->count && (words.count != logged->count || !hr_texts_contain_all(&table->key, logged)))
        return hr_fail(err, HR_ERR_USAGE, "the log names a row of %s by %s, so --key cannot be another; leave it out",
                       source->label, hr_join(&run->arena, logged, ", "));
    table->key = logged->count ? *logged : table->key;
    if (table->key.count) {
        source->key = table->key;
        source->key_is_unique = true;
    }
    return HR_OK;
}

hr_status hr_capture_examine(hr_capture_survey *self, const hr_tables *described, hr_error *err)
{
    for (size_t i = 0; i < described->count; i++)
        self->logged.items[i].table = described->items[i];
    HR_TRY(self->ops->examine(self->log, &self->logged, err));
    HR_EACH (table, &self->tables) {
        HR_TRY(choose_key(self->run, table, err));
        HR_TRY(hr_style_check(&self->run->arena, table, err));
        table->is_unread = hr_style_find_unread(&self->run->arena, &table->logged->table);
        table->options_hash = hash_options(self->run, &table->logged->table);
        if (!table->needs_load && table->logged->stale)
            need_load(table, table->logged->stale);
        if (!table->needs_load && table->was_interrupted && !table->key.count)
            need_load(table, "it has no key, and its last publish was interrupted");
        if (!table->needs_load && !hr_text_equal(table->options_hash, table->position.options))
            need_load(table, "its columns, transforms, masks or --changes are not those of the last run");
        const char *warning = hr_style_warning(&self->run->arena, table);
        if (warning && !self->run->only_plans)
            hr_log(&self->run->context, HR_LEVEL_WARNING, "%s", warning);
    }
    return HR_OK;
}

bool hr_capture_needs_load(const hr_capture_survey *self)
{
    HR_EACH (table, &self->tables)
        if (table->needs_load)
            return true;
    return false;
}

void hr_capture_survey_cleanup(hr_capture_survey *self)
{
    hr_source_cleanup(&self->source);
    if (self->log)
        self->ops->close(self->log);
    HR_EACH (table, &self->tables)
        hr_arena_cleanup(&table->position_arena);
    *self = (hr_capture_survey){self->run};
}
