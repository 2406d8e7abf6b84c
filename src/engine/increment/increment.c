#include "engine/increment/increment.h"

#include "core/base/json_writer.h"
#include "engine/changes/position.h"
#include "engine/increment/hidden_deletes.h"
#include "engine/increment/known_rows.h"
#include "engine/increment/rereading.h"
#include "engine/plan/masks.h"
#include "engine/report/layout.h"

typedef struct hr_increment {
    hr_run *run;
    hr_arena *arena;
    const hr_survey *survey;
    hr_transfer *transfer; /* while it is planned */
    hr_cursor cursor;
    const hr_field *target_cursor; /* NULL where the target does not get it */
    hr_repeats repeats;
    hr_watermark old, new;
    hr_late_rows late;
    hr_rereading rereading;
    bool rereads_all;
    hr_known_rows known;
} increment;

static bool absorbs_repeats(const increment *self)
{
    return self->repeats == HR_REPEATS_ABSORBED;
}

/* Whether rows that the target has can be found by comparing it with the stage. That needs exact casts, and a target
 * that only this source fills. */
static bool can_compare_with_target(const increment *self)
{
    const hr_writing *writing = &self->transfer->writing;
    const hr_cast_rules *rules = &self->transfer->rules;
    const hr_state *state = &self->survey->state_update.state;
    if (writing->target.remedy != HR_REMEDY_REPLACE_KEYS || writing->spec.mode != HR_MODE_APPEND ||
        !hr_rules_are_exact(rules) ||
        state->bookmarks.count > (hr_state_find(state, self->survey->state_update.name) != NULL))
        return false;
    if (!self->target_cursor || hr_fields_find(&writing->spec.added, self->target_cursor->name))
        return false;
    /* When daylight saving ends, two instants have the same local time. */
    return !rules->zone || !self->cursor.field->type->zoned || self->target_cursor->type->zoned;
}

static void look_at_target(increment *self)
{
    const hr_transfer *transfer = self->transfer;
    const hr_writing *writing = &transfer->writing;
    const hr_field *read = hr_fields_find(&transfer->reading.fields, self->cursor.field->name);
    const hr_column_mapping *mapping = read ? &transfer->mappings.items[read - transfer->reading.fields.items] : NULL;
    if (mapping && !mapping->is_only_staged)
        self->target_cursor = hr_arena_copy(self->arena, &mapping->target, sizeof mapping->target);
    if (writing->spec.mode == HR_MODE_UPSERT || writing->spec.mode == HR_MODE_REPLACE ||
        (writing->spec.mode == HR_MODE_APPEND && writing->target.remedy == HR_REMEDY_APPEND))
        self->repeats = HR_REPEATS_ABSORBED;
    else if (writing->spec.mode == HR_MODE_REPLACE_KEYS)
        self->repeats = HR_REPEATS_REPLACE;
    else
        self->repeats = can_compare_with_target(self) ? HR_REPEATS_DISCARDED : HR_REPEATS_DOUBLE;
}

static const char *boundary_digest(const increment *self)
{
    return absorbs_repeats(self) ? self->cursor.digest : self->cursor.stable_digest;
}

static hr_status start_since(increment *self, hr_error *err)
{
    hr_watermark *old = &self->old;
    *old = (hr_watermark){self->cursor.field->name, self->cursor.options->since, .has_ranges = true};
    if (hr_cursor_read_value(self->run, &self->cursor, &old->safe, err) != HR_OK)
        return hr_error_prepend(err, "--since: ");
    old->loaded = old->safe;
    return hr_cursor_summarize(&self->cursor, hr_boundary_rows(&self->cursor, old), boundary_digest(self),
                               &old->boundary, err);
}

static hr_status start_anew(increment *self, hr_error *err)
{
    hr_writing *writing = &self->transfer->writing;
    const hr_state *state = &self->survey->state_update.state;
    bool was_replaced = self->survey->target_change == HR_TARGET_REPLACED;
    bool may_append_twice = !absorbs_repeats(self) && hr_writing_has_rows(writing) && !self->survey->is_in_doubt;
    /* --since does not lift this refusal, since it may have been part of the job all along. */
    if (may_append_twice && self->survey->is_overtaken)
        return hr_fail(
            err, HR_ERR_USAGE,
            "%s has been filled without --cursor since the last increment, so its rows could be appended twice; start "
            "anew with --mode replace and --cursor, or after `headrace state reset` go on with --since",
            writing->target.table.label);
    if (may_append_twice && was_replaced)
        return hr_fail(err, HR_ERR_DATA,
                       "%s has been made anew or has lost its newest rows since the last increment, so it is not known "
                       "which rows it has; %s",
                       writing->target.table.label, hr_restart_advice(self->arena, writing));
    if (was_replaced)
        hr_log(&self->run->context, HR_LEVEL_INFO,
               "%s has been made anew or has lost its newest rows, so all rows are read again",
               writing->target.table.label);
    if (self->cursor.options->since)
        return start_since(self, err);
    if (!may_append_twice || (self->cursor.options->state_name && state->bookmarks.count))
        return HR_OK;
    if (state->bookmarks.count)
        return hr_fail(
            err, HR_ERR_USAGE,
            "the rows of %s came from \"%s\"; if this is the same source, go on with that as --state-name, and "
            "if it is another, give it a new --state-name",
            writing->target.table.label, state->bookmarks.items[0].name);
    return hr_fail(
        err, HR_ERR_USAGE,
        "%s has rows but no state, so they could be appended twice; say where to go on with --since VALUE, or "
        "start anew with --mode replace",
        writing->target.table.label);
}

/* Whether --lookback has passed by the clock. Otherwise an append would hold its newest rows until newer ones came. */
static bool has_aged(const increment *self, const hr_observation *observation)
{
    const hr_lookback *lookback = &self->cursor.options->lookback;
    return self->cursor.is_time && !absorbs_repeats(self) &&
           (double)(self->run->started_at - observation->at) / 1e6 >= lookback->seconds.value;
}

static hr_status move_safe_watermark(increment *self, hr_error *err)
{
    const hr_cursor *cursor = &self->cursor;
    const hr_lookback *lookback = &self->cursor.options->lookback;
    hr_texts bounds = {0};
    HR_EACH (observation, &self->survey->watermark.observations) {
        bool is_final = !lookback->seconds.given || has_aged(self, observation);
        if (!observation->writers.count)
            *HR_PUSH(self->arena, &bounds) = is_final ? hr_cursor_is(cursor, "<=", observation->value)
                                                      : hr_cursor_is_behind(cursor, observation->value, lookback);
        if (observation->writers.count || (!is_final && cursor->is_time && !absorbs_repeats(self)))
            *HR_PUSH(self->arena, &self->new.observations) = *observation;
    }
    if (self->survey->doubted && !absorbs_repeats(self))
        *HR_PUSH(self->arena, &bounds) = hr_cursor_is(cursor, "<=", self->survey->doubted);
    /* One by one, since no index serves an OR in order. The last is mostly the highest. */
    for (size_t i = bounds.count; i-- > 0;)
        HR_TRY(hr_cursor_find_highest(
            cursor, hr_cursor_both(cursor, hr_cursor_is(cursor, ">", self->new.safe), bounds.items[i]), &self->new.safe,
            err));
    return HR_OK;
}

static const char *why_held_back(const increment *self)
{
    HR_EACH (observation, &self->new.observations)
        if (observation->writers.count)
            return hr_format(self->arena, "a transaction that is still open (%s) could commit lower values",
                             observation->writers.items[0]);
    return self->cursor.options->lookback.seconds.given ? "they are within --lookback"
           : self->cursor.is_time                       ? "they lie in the future, or came during this run"
                                                        : "they are not finite, or came during this run";
}

static hr_status move_loaded_watermark(increment *self, hr_error *err)
{
    const hr_cursor *cursor = &self->cursor;
    const char *is_new = hr_cursor_is(cursor, ">", self->old.loaded), *highest = NULL;
    HR_TRY(hr_cursor_find_highest(cursor, is_new, &highest, err));
    if (!highest || absorbs_repeats(self) || hr_text_equal(highest, self->new.safe)) {
        self->new.loaded = highest ? highest : self->old.loaded;
        return HR_OK;
    }
    self->transfer->held_back = why_held_back(self);
    if (!self->new.safe)
        return HR_OK;
    return hr_cursor_find_highest(cursor, hr_cursor_both(cursor, is_new, hr_cursor_is(cursor, "<=", self->new.safe)),
                                  &self->new.loaded, err);
}

static hr_status move_watermark(increment *self, hr_error *err)
{
    self->new = (hr_watermark){self->cursor.field->name, self->old.safe, self->old.loaded, .target = self->old.target};
    HR_TRY(move_safe_watermark(self, err));
    HR_TRY(move_loaded_watermark(self, err));
    return hr_late_rows_find(self->run, &self->cursor, self->survey, self->transfer, boundary_digest(self), &self->old,
                             &self->new, &self->late, err);
}

static hr_status fail_started_over(const increment *self, const hr_transfer *transfer, hr_error *err)
{
    return hr_fail(err, HR_ERR_DATA,
                   "%s has been made anew or its \"%s\" has started over: it has other rows up to %s than were loaded; "
                   "%s. If they are the same rows with other values, load with a --key and --recheck never",
                   transfer->reading.table->label, self->old.cursor, self->old.loaded,
                   hr_restart_advice(self->arena, &transfer->writing));
}

/* After the source's cursor was reset: reads all rows again, and sets the watermark to the rows that it has now. */
static hr_status start_over(increment *self, hr_error *err)
{
    const hr_cursor *cursor = &self->cursor;
    hr_transfer *transfer = self->transfer;
    hr_texts_add(
        self->arena, &transfer->reading.remarks.warnings,
        "%s has been made anew or its \"%s\" has started over, so all its rows are read again. The target keeps "
        "the old rows that they do not replace; %s would remove those",
        transfer->reading.table->label, self->old.cursor,
        transfer->writing.target.restart_option ? transfer->writing.target.restart_option : "--mode replace");
    const char *floor = cursor->is_time ? hr_watermark_floor(self->run, cursor, &transfer->writing, &self->old) : NULL;
    transfer->starts_over = self->rereads_all = true;
    self->old = (hr_watermark){.safe = floor, .has_ranges = true, .target = self->old.target};
    self->new = (hr_watermark){cursor->field->name, floor, .target = self->old.target};
    const char *is_above = hr_cursor_is(cursor, ">=", floor);
    const char *is_plausible = cursor->dialect->is_plausible(self->arena, cursor->field, cursor->value);
    HR_TRY(hr_cursor_find_highest(cursor, hr_cursor_both(cursor, is_above, is_plausible), &self->new.safe, err));
    HR_TRY(hr_cursor_find_highest(cursor, is_above, &self->new.loaded, err));
    return hr_late_rows_find(self->run, cursor, self->survey, transfer, boundary_digest(self), &self->old, &self->new,
                             &self->late, err);
}

/* Whether some range has its old timestamps but other values. Then the table was not recreated: its rows were updated,
 * or a view computes a column from the clock. */
static bool has_kept_its_times(const increment *self)
{
    const hr_range_comparison *comparison = &self->late.comparison;
    if (self->cursor.is_time && comparison->trust.hashes)
        HR_EACH (range, &comparison->ranges)
            if (range->change == HR_EDITED && range->now.rows == range->then.rows)
                return true;
    return false;
}

/* An append that can compare with its target decides on a restart later, from the stage: the rows may be the same. */
static hr_status choose_rereading(increment *self, hr_error *err)
{
    if (self->late.has_started_over && absorbs_repeats(self))
        return start_over(self, err);
    if (self->repeats == HR_REPEATS_DISCARDED && has_kept_its_times(self))
        self->late.has_started_over = false;
    if (self->late.has_retreated || (self->late.has_started_over && self->repeats != HR_REPEATS_DISCARDED))
        return fail_started_over(self, self->transfer, err);
    return hr_rereading_choose(&self->late, &self->old, self->repeats, self->transfer, &self->rereading, err);
}

static hr_status resolve_doubt(increment *self, hr_error *err)
{
    if (self->repeats != HR_REPEATS_DOUBLE)
        return HR_OK;
    return hr_fail(err, HR_ERR_SERVER,
                   "a run was interrupted while it appended to %s, which has changed too much since to show whether "
                   "the rows up to %s arrived; look, and after `headrace state reset` go on with --since",
                   self->transfer->writing.target.table.label, self->survey->doubted ? self->survey->doubted : "NULL");
}

static const char *loaded_name(hr_arena *arena, const hr_field *read, const hr_column_mapping *mapping)
{
    return hr_text_equal(read->name, mapping->target.name)
               ? read->name
               : hr_format(arena, "%s:%s", read->name, mapping->target.name);
}

/* A column that is loaded for the first time may have values in rows whose cursor has not moved. */
static hr_status fill_new_column(increment *self, const hr_field *read, const char *name, hr_error *err)
{
    const hr_cursor *cursor = &self->cursor;
    hr_transfer *transfer = self->transfer;
    const char *floor = hr_watermark_floor(self->run, cursor, &transfer->writing, &self->old);
    const char *was_loaded = hr_cursor_or_missing(cursor, hr_cursor_both(cursor, hr_cursor_is(cursor, ">=", floor),
                                                                         hr_cursor_is(cursor, "<=", self->old.loaded)));
    const char *has_value = hr_format(self->arena, "%s IS NOT NULL",
                                      hr_sql_name(self->arena, cursor->source->connector->dialect, read->name));
    HR_TRY(hr_cursor_has_rows(cursor, hr_cursor_both(cursor, was_loaded, has_value), &self->rereads_all, err));
    if (!self->rereads_all)
        return HR_OK;
    if (!absorbs_repeats(self))
        return hr_fail(err, HR_ERR_DATA,
                       "column \"%s\" is loaded for the first time, and an append cannot give its values to the old "
                       "rows; fill it with --mode upsert and a --key, or %s",
                       name, hr_restart_advice(self->arena, &transfer->writing));
    hr_texts_add(self->arena, &transfer->reading.remarks.notes, "column \"%s\" is new, so all rows are read again",
                 name);
    return HR_OK;
}

#define MASKED_BY " masked by "

/* The old rows have other values in a column whose mask, or its key, has changed. */
static hr_status remask_column(increment *self, const char *name, hr_error *err)
{
    hr_transfer *transfer = self->transfer;
    if (!absorbs_repeats(self) || hr_texts_contain(&transfer->writing.spec.key, name) ||
        hr_texts_contain(&transfer->writing.target.upsert_key, name))
        return hr_fail(err, HR_ERR_USAGE,
                       "the old rows have column \"%s\" under another --mask or " HR_MASK_KEY
                       "; go back to that, or %s",
                       name, hr_restart_advice(self->arena, &transfer->writing));
    self->rereads_all = true;
    hr_texts_add(self->arena, &transfer->reading.remarks.notes,
                 "the mask of column \"%s\" has changed, so all rows are read again", name);
    return HR_OK;
}

static bool has_column(hr_arena *arena, const hr_texts *loaded, const char *name)
{
    const char *masked = hr_format(arena, "%s" MASKED_BY, name);
    HR_EACH (each, loaded)
        if (hr_text_equal(*each, name) || hr_text_starts(*each, masked))
            return true;
    return false;
}

static hr_status fill_new_columns(increment *self, hr_error *err)
{
    const hr_transfer *transfer = self->transfer;
    for (size_t i = 0; i < transfer->reading.fields.count; i++) {
        const hr_field *read = &transfer->reading.fields.items[i];
        const hr_column_mapping *mapping = &transfer->mappings.items[i];
        if (mapping->is_only_staged)
            continue;
        const char *plain = loaded_name(self->arena, read, mapping);
        const char *mask = hr_mask_identity(self->run, transfer->reading.table, read->name);
        const char *name = mask ? hr_format(self->arena, "%s" MASKED_BY "%s", plain, mask) : plain;
        *HR_PUSH(self->arena, &self->new.columns) = name;
        bool is_new = hr_fields_find(&transfer->writing.spec.added, mapping->target.name) ||
                      (self->old.columns.count && !hr_texts_contain(&self->old.columns, name));
        if (is_new && self->survey->watermark.loaded && has_column(self->arena, &self->old.columns, plain) &&
            !hr_texts_contain(&self->old.columns, name))
            HR_TRY(remask_column(self, mapping->target.name, err));
        if (is_new && self->survey->watermark.loaded && !self->rereads_all)
            HR_TRY(fill_new_column(self, read, mapping->target.name, err));
    }
    return HR_OK;
}

/* A reread row with a NULL cursor would replace a newer version in a target that keeps the last row written, and would
 * bring back a key that a newer version has deleted. So then all rows are read again, and the newest of each key wins
 * within the load. */
static hr_status reread_newer_versions(increment *self, hr_error *err)
{
    hr_reading *reading = &self->transfer->reading;
    const hr_writing *writing = &self->transfer->writing;
    const hr_texts *unversioned_key = &writing->target.unversioned_key;
    bool may_replace = unversioned_key->count && hr_may_have_versions(reading->table, unversioned_key);
    bool may_bring_back =
        writing->spec.mode == HR_MODE_UPSERT && writing->spec.may_repeat_keys && writing->spec.deleted;
    if (!(may_replace || may_bring_back) || !self->rereading.takes_boundary || self->rereads_all || !self->old.loaded)
        return HR_OK;
    HR_TRY(hr_cursor_has_rows(&self->cursor, hr_cursor_is_missing(&self->cursor), &self->rereads_all, err));
    if (self->rereads_all)
        hr_texts_add(self->arena, &reading->remarks.notes,
                     "all rows of %s are read again, lest one whose \"%s\" is NULL replace a newer version",
                     reading->table->label, self->old.cursor);
    return HR_OK;
}

/* The condition for this run's rows. It ends at the new watermark: a source with no snapshot may have later rows by
 * now, and the next run would append those again. */
static const char *choose_rows(const increment *self)
{
    const hr_cursor *cursor = &self->cursor;
    const char *behind = self->rereading.behind;
    bool takes_boundary = !self->old.cursor || self->rereading.takes_boundary || self->rereads_all;
    if (!self->new.loaded)
        return takes_boundary ? hr_cursor_is_missing(cursor) : "1 = 0";
    const char *from = self->rereads_all ? hr_watermark_floor(self->run, cursor, &self->transfer->writing, &self->old)
                                         : self->old.safe;
    const char *rows = hr_cursor_both(
        cursor, takes_boundary ? hr_cursor_is(cursor, ">=", from) : hr_cursor_is(cursor, ">", self->old.loaded),
        hr_cursor_is(cursor, "<=", self->new.loaded));
    rows = takes_boundary ? hr_cursor_or_missing(cursor, rows) : rows;
    return behind && !self->rereads_all ? hr_format(self->arena, "(%s) OR %s", rows, behind) : rows;
}

static hr_status find_identity(increment *self, hr_error *err)
{
    const hr_transfer *transfer = self->transfer;
    const hr_reading *reading = &transfer->reading;
    hr_indexes *identity = &self->known.identity;
    if (transfer->options.key) {
        hr_texts words = hr_split(self->arena, transfer->options.key, ',');
        return hr_transfer_find_columns(self->run, transfer, &words, "--key", identity, err);
    }
    /* If the newest rows were deleted, their numbers may have been reused, so the key does not identify a row. */
    HR_EACH (range, &self->late.comparison.ranges)
        if (range->change == HR_GAINED && !self->cursor.is_time &&
            !(self->old.boundary.rows && self->late.boundary.rows))
            return HR_OK;
    HR_EACH (field, &reading->fields)
        if (reading->table->key_is_unique && hr_texts_contain(&reading->table->key, field->name))
            *HR_PUSH(self->arena, identity) = (size_t)(field - reading->fields.items);
    identity->count = identity->count == reading->table->key.count ? identity->count : 0;
    return HR_OK;
}

static uint64_t count_arrivals(const increment *self)
{
    const hr_range_comparison *comparison = &self->late.comparison;
    uint64_t behind = 0, ahead = self->new.boundary.rows;
    for (size_t i = 0; i < comparison->ranges.count; i++) {
        const hr_compared_range *range = &comparison->ranges.items[i];
        if (i >= comparison->old_count)
            ahead += range->now.rows;
        else if (range->change == HR_GAINED)
            behind += range->now.rows > range->then.rows ? range->now.rows - range->then.rows : 1;
    }
    return behind ? behind + ahead - HR_MIN(ahead, self->late.boundary.rows) : 0;
}

/* Only a row that the last run saw can have been changed since. */
static bool rereads_seen_rows(const increment *self)
{
    const hr_range_comparison *comparison = &self->late.comparison;
    HR_EACH (range, &comparison->ranges)
        if (self->rereading.behind && range->then.rows &&
            (range->change >= HR_EDITED || hr_difference_is_doubtful(range->change, comparison->trust)))
            return true;
    return self->rereading.takes_boundary && self->old.boundary.rows;
}

/* Besides those that are read again, the target may have new rows from an interrupted run or from another load. */
static hr_status plan_comparison(increment *self, hr_error *err)
{
    hr_transfer *transfer = self->transfer;
    bool rereads = self->rereading.takes_boundary || self->rereading.behind;
    transfer->skips_known_rows =
        self->repeats == HR_REPEATS_DISCARDED && hr_writing_has_rows(&transfer->writing) &&
        !transfer->has_nothing_new &&
        (rereads || self->survey->is_in_doubt || self->survey->target_change == HR_TARGET_GROWN);
    if (!transfer->skips_known_rows)
        return HR_OK;
    hr_texts_add(self->arena, &transfer->writing.strategy.remarks.notes,
                 "it may have some of the rows that are read, so those are found in the stage and left out");
    self->known.cursor = self->target_cursor;
    self->known.arrivals = count_arrivals(self);
    if (!self->late.has_started_over)
        HR_TRY(find_identity(self, err));
    self->known.refuses_changes =
        rereads_seen_rows(self) && !self->known.identity.count && !self->late.has_started_over;
    return HR_OK;
}

static hr_status warn_of_risks(const increment *self, const hr_source *source, hr_error *err)
{
    hr_reading *reading = &self->transfer->reading;
    const hr_source_ops *ops = source->connector->source;
    hr_texts risks = {0};
    if (!self->cursor.options->lookback.seconds.given && ops->cursor.find_risks &&
        (self->repeats == HR_REPEATS_DOUBLE || !self->new.has_ranges))
        HR_TRY(ops->cursor.find_risks(source->handle, reading->table, self->cursor.field, &risks, err));
    HR_EACH (risk, &risks)
        hr_texts_add(self->arena, &reading->remarks.warnings,
                     "%s, so a row of %s could appear behind the cursor, %s; allow for that with --lookback", *risk,
                     reading->table->label,
                     self->new.has_ranges ? "which this target could not take" : "and be missed");
    return HR_OK;
}

static hr_status choose_watermarks_and_rows(increment *self, hr_error *err)
{
    if (!self->old.cursor)
        HR_TRY(start_anew(self, err));
    if (self->old.loaded)
        HR_TRY(hr_refuse_hidden_deletes(self->run, &self->cursor, self->transfer->reading.table,
                                        hr_cursor_is(&self->cursor, ">=", self->old.safe), err));
    HR_TRY(move_watermark(self, err));
    if (self->old.cursor)
        HR_TRY(choose_rereading(self, err));
    if (self->survey->is_in_doubt)
        HR_TRY(resolve_doubt(self, err));
    HR_TRY(fill_new_columns(self, err));
    HR_TRY(reread_newer_versions(self, err));
    self->transfer->has_nothing_new = self->old.cursor && hr_text_equal(self->old.loaded, self->new.loaded) &&
                                      !self->rereading.takes_boundary && !self->rereading.behind && !self->rereads_all;
    return plan_comparison(self, err);
}

hr_status hr_increment_plan(hr_run *run, const hr_source *source, const hr_survey *survey, hr_transfer *transfer,
                            hr_error *err)
{
    hr_reading *reading = &transfer->reading;
    increment *self = transfer->increment = HR_NEW(&run->arena, increment, 1);
    *self = (increment){run, &run->arena, survey, transfer, .old = survey->watermark};
    HR_TRY(hr_cursor_open(run, source, reading->table, &survey->activity, &self->cursor, err));
    look_at_target(self);
    HR_TRY(choose_watermarks_and_rows(self, err));

    const char *rows = choose_rows(self);
    reading->where = reading->where ? hr_format(self->arena, "(%s\n) AND (%s)", reading->where, rows) : rows;
    reading->is_small_part = self->old.loaded && !self->rereads_all && self->rereading.rows <= reading->table->rows / 4;
    transfer->state_update = survey->state_update;
    transfer->state_update.value = hr_watermark_format(self->arena, &self->new);
    transfer->state_update.is_repeatable = self->repeats != HR_REPEATS_DOUBLE;
    transfer->is_partial = self->old.loaded != NULL;
    if (self->rereading.behind && !self->rereads_all)
        hr_texts_add(self->arena, &reading->remarks.notes,
                     "rows below %s have changed, so up to %s of them are read again", self->old.safe,
                     hr_format_count(self->arena, self->rereading.rows));
    if (transfer->held_back)
        hr_texts_add(self->arena,
                     transfer->options.lookback.seconds.given ? &reading->remarks.notes : &reading->remarks.warnings,
                     "rows of %s are held back for a later run, since %s", reading->table->label, transfer->held_back);
    return !survey->watermark.cursor || run->only_plans ? warn_of_risks(self, source, err) : HR_OK;
}

hr_status hr_increment_validate_stage(hr_run *run, const hr_sink *sink, hr_transfer *transfer, hr_error *err)
{
    increment *self = transfer->increment;
    if (!self)
        return hr_position_mark_stage(run, sink, transfer, err);
    if (transfer->skips_known_rows)
        HR_TRY(hr_known_rows_discard(run, sink, &self->known, transfer, err));
    uint64_t unpublished = transfer->known_rows + transfer->rejected + transfer->transformed.filtered;
    if (self->late.has_started_over && unpublished < self->rereading.rows)
        return fail_started_over(self, transfer, err);
    /* A stage of only late rows must not set the fingerprint's newest value: old rows may soon be purged from the
     * target. */
    bool may_lack_newest = hr_text_equal(self->old.loaded, self->new.loaded) || transfer->sync.counts.unchanged;
    const hr_field *cursor = may_lack_newest ? NULL : self->target_cursor;
    HR_TRY(hr_target_fingerprint_add_stage(run, sink, &transfer->writing, cursor, &self->new.target, err));
    transfer->state_update.value = hr_watermark_format(self->arena, &self->new);
    return HR_OK;
}

/* Ignores a failure: the rows are published, and the watermark is valid without the newer fingerprint. */
void hr_increment_note_publish(hr_run *run, const hr_sink *sink, hr_transfer *transfer)
{
    increment *self = transfer->increment;
    if (!self)
        hr_position_mark_publish(run, sink, transfer);
    else if (hr_target_fingerprint_add_publish(run, sink, &transfer->writing, &self->new.target, &(hr_error){0}) ==
             HR_OK)
        transfer->state_update.value = hr_watermark_format(self->arena, &self->new);
}

void hr_increment_report(hr_run *run, const hr_transfer *transfer)
{
    if (!transfer->increment)
        return;
    const char *from = transfer->increment->old.loaded, *to = transfer->increment->new.loaded;
    hr_json_open(&run->json, "cursor", '{');
    hr_json_text(&run->json, "from", from);
    hr_json_text(&run->json, "to", to);
    hr_json_text(&run->json, "held_back", transfer->held_back);
    hr_buffer_put(&run->json, '}');
    const char *range = !to                       ? "no value yet"
                        : !from                   ? hr_format(&run->arena, "up to %s", to)
                        : hr_text_equal(from, to) ? hr_format(&run->arena, "still at %s", to)
                                                  : hr_format(&run->arena, "from %s to %s", from, to);
    hr_write_line(&run->text, run->only_plans ? "  Cursor: " : "  cursor: ",
                  hr_format(&run->arena, "%s%s", range, transfer->held_back ? "; later rows are held back" : ""));
}
