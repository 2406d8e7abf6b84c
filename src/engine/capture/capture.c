#include "engine/capture/capture.h"

#include "connector/mirror.h"
#include "engine/capture/mirror.h"
#include "engine/capture/round.h"
#include "engine/capture/status.h"
#include "engine/copy.h"
#include "engine/lookup/tables.h"
#include "engine/mirror/tables.h"
#include "engine/plan/masks.h"
#include "engine/report/copy_report.h"

/* With --follow. A round costs both servers something however small it is. */
static const double SECONDS_A_ROUND = 0.2;
enum { NEW_TABLE_SECONDS = 10 };

/* A table that is redefined again and again, or a key that keeps changing under a large value, could hold a run. */
enum { MOST_SURVEYS_WITHOUT_A_ROUND = 20 };

typedef struct capture {
    hr_run *run;
    hr_rounds rounds;
    hr_capture_progress progress;
    hr_capture_status status;
    hr_arena stale_arena;
    hr_stale_tables stale;
    unsigned surveys, failures; /* since the last round */
    double failing_since;
    bool has_begun, has_ended, is_connecting;

    /* Of one survey. */
    hr_run surveying; /* a copy of the run, with its own arena */
    hr_capture_survey survey;
} capture;

static void end_survey(capture *self)
{
    hr_rounds_close_sink(&self->rounds);
    hr_capture_survey_cleanup(&self->survey);
    hr_arena_cleanup(&self->surveying.arena);
}

static void capture_cleanup(capture *self)
{
    end_survey(self);
    hr_rounds_cleanup(&self->rounds);
    hr_buffer_cleanup(&self->progress.read_to);
    hr_capture_status_cleanup(&self->status);
    hr_arena_cleanup(&self->stale_arena);
}

static hr_status survey_tables(capture *self, hr_error *err)
{
    hr_run *run = &self->surveying;
    hr_rounds *rounds = &self->rounds;
    hr_capture_survey *survey = &self->survey;
    hr_tables tables = {0};
    *run = *self->run;
    run->arena = (hr_arena){0};
    *survey = (hr_capture_survey){run};
    self->is_connecting = true;
    HR_TRY(hr_rounds_open_sink(rounds, err));
    /* A sink on the source's server knows our own readers by it, and does not wait for them. */
    run->nonce = hr_text_copy(&run->arena, rounds->round.nonce);
    HR_TRY(hr_source_open(run, HR_SOURCE_SIDE, &survey->source, err));
    self->is_connecting = false;
    HR_TRY(hr_choose_tables(run, &survey->source, &rounds->sink, &tables, err));
    HR_TRY(hr_copy_claim(&rounds->round, &rounds->sink, &tables, err));
    HR_TRY(hr_capture_survey_tables(survey, &rounds->round, &rounds->sink, &tables, &self->stale, err));
    if (survey->problems.count)
        return hr_fail(err, HR_ERR_USAGE, "--cdc cannot follow this source yet%s: %s",
                       survey->problems.count > 1 ? " (`headrace plan` lists all that it lacks)" : "",
                       hr_join(&run->arena, &survey->problems, "; also, "));
    hr_capture_progress_move(&self->progress, survey->start ? survey->start : "", survey->job.time);
    return HR_OK;
}

/* *pin stays NULL unless some table is to be loaded. */
static hr_status describe_tables(capture *self, const char **pin, hr_error *err)
{
    hr_capture_survey *survey = &self->survey;
    const hr_source *source = &survey->source;
    hr_tables tables = hr_logged_tables_list(&survey->run->arena, &survey->logged);
    bool loads = hr_capture_needs_load(survey);
    if ((loads || survey->begins_epoch) && survey->ops->subscribe)
        HR_TRY(survey->ops->subscribe(survey->log, &survey->logged, err));
    HR_TRY(loads ? survey->ops->pin(survey->log, source->handle, &tables, pin, err)
                 : source->connector->source->describe(source->handle, &tables, err));
    HR_TRY(hr_masks_check_matched(survey->run, &tables, err));
    HR_TRY(hr_capture_examine(survey, &tables, err));
    hr_capture_review_mirror(survey);
    return HR_OK;
}

/* The next survey could not find these by itself in time, since its snapshot comes after its choice. */
static void note_stale_tables(capture *self)
{
    hr_arena *arena = &self->stale_arena;
    HR_EACH (table, &self->survey.tables) {
        const char *reason = table->needs_load ? table->reason : table->logged->stale;
        if (reason)
            *HR_PUSH(arena, &self->stale) =
                (hr_stale_table){hr_text_copy(arena, table->logged->table.label), hr_text_copy(arena, reason)};
    }
}

static hr_status find_again(hr_run *run, const hr_capture_survey *survey, bool *has_others, hr_error *err)
{
    HR_AUTO(hr_source) source = {0};
    hr_tables tables = {0};
    hr_text_map known = {0};
    HR_TRY(hr_source_open(run, HR_SOURCE_SIDE, &source, err));
    HR_TRY(hr_find_tables(run, &source, &tables, err));
    if (run->mirrors_natively)
        HR_TRY(source.connector->mirror->choose_followed(source.handle, &tables, &(const char *){NULL}, err));
    HR_EACH (logged, &survey->logged)
        hr_text_map_add(&run->arena, &known, logged->table.relation, logged);
    HR_EACH (table, &tables)
        *has_others |= !hr_text_map_get(&known, table->relation);
    return HR_OK;
}

static hr_status look_for_new_tables(const capture *self, bool *has_others, hr_error *err)
{
    hr_run quiet = self->surveying;
    quiet.arena = (hr_arena){0};
    quiet.context.messenger = NULL;
    bool has_pattern = false;
    HR_EACH_TABLE_OPTIONS (options, quiet.request)
        HR_EACH (name, &options->tables)
            has_pattern |= strchr(*name, '*') != NULL;
    hr_status status = has_pattern ? find_again(&quiet, &self->survey, has_others, err) : HR_OK;
    hr_arena_cleanup(&quiet.arena);
    return status;
}

static void list_in_report(capture *self)
{
    HR_EACH (table, &self->survey.tables) {
        if (table->needs_load && table->reason)
            hr_log(&self->run->context, HR_LEVEL_INFO, "reading all of %s, since %s", table->logged->table.label,
                   table->reason);
        hr_sum_list(&self->run->arena, &self->rounds.sum, table->logged->table.label, table->target,
                    table->key.count ? HR_MODE_UPSERT : HR_MODE_APPEND);
    }
}

static hr_status run_round(capture *self, const char *pin, bool *is_outdated, bool *is_at_present, hr_error *err)
{
    HR_AUTO(hr_capture_round) round = {&self->survey, &self->rounds, &self->progress, pin};
    HR_TRY(hr_capture_round_run(&round, err));
    *is_outdated = round.is_outdated;
    *is_at_present = round.is_at_present;
    if (round.is_outdated)
        return HR_OK;
    self->has_begun = true;
    hr_capture_status_show(&self->status, &self->survey);
    self->surveys = self->failures = 0;
    self->stale = (hr_stale_tables){0};
    hr_arena_cleanup(&self->stale_arena);
    return HR_OK;
}

/* Returns when the run has ended, or must start over. */
static hr_status survey_and_follow(capture *self, hr_error *err)
{
    const char *pin = NULL;
    HR_TRY(survey_tables(self, err));
    HR_TRY(describe_tables(self, &pin, err));
    bool is_outdated = !pin && hr_capture_needs_load(&self->survey);
    if (!is_outdated)
        list_in_report(self);
    for (double looked_at = hr_now(); !is_outdated; pin = NULL) {
        double began = hr_now();
        bool is_at_present = false;
        HR_TRY(run_round(self, pin, &is_outdated, &is_at_present, err));
        if (is_outdated || !is_at_present)
            continue;
        if (!self->run->request->follow) {
            HR_TRY(hr_capture_follow_sequences(&self->survey, err));
            self->has_ended = true;
            return HR_OK;
        }
        HR_TRY(hr_context_sleep(&self->run->context, HR_MAX(began + SECONDS_A_ROUND - hr_now(), 0), err));
        if (hr_now() < looked_at + NEW_TABLE_SECONDS)
            continue;
        HR_TRY(hr_capture_follow_sequences(&self->survey, err));
        HR_TRY(look_for_new_tables(self, &is_outdated, err));
        looked_at = hr_now();
    }
    note_stale_tables(self);
    if (++self->surveys < MOST_SURVEYS_WITHOUT_A_ROUND)
        return HR_OK;
    return hr_fail(err, HR_ERR_SERVER, "the tables have changed under each of %u tries to follow them; run it again",
                   self->surveys);
}

/* Once --follow is under way, it waits for a server that is down for as long as --timeout allows. */
static bool should_try_again(capture *self, const hr_error *err)
{
    const hr_run *run = self->run;
    if (!self->failures++)
        self->failing_since = hr_now();
    if (!run->request->follow || !self->has_begun)
        return (err->transient || (self->is_connecting && self->failures > 1)) && self->failures <= run->retries;
    bool has_time = run->context.timeout == 0 || hr_now() < self->failing_since + run->context.timeout;
    return run->retries && has_time && (err->transient || (self->is_connecting && err->status == HR_ERR_SERVER));
}

/* A log that no target follows would fill the source's disk. */
static void remove_unused_log(capture *self)
{
    hr_capture_survey *survey = &self->survey;
    hr_error err;
    if (!self->progress.has_retained || self->progress.has_published || !survey->log || survey->start)
        return;
    hr_context cleanup = hr_context_for_cleanup(&self->run->context);
    self->surveying.sides[HR_SOURCE_SIDE] = cleanup;
    if (survey->ops->remove(survey->log, &err) != HR_OK)
        hr_log(&cleanup, HR_LEVEL_WARNING, "%s is left on the source, and the next run will reuse it: %s",
               survey->job.log, err.message);
}

static hr_status follow(capture *self, hr_error *err)
{
    HR_TRY(hr_rejects_open(&self->rounds.rejects, self->run, err));
    while (!self->has_ended) {
        end_survey(self);
        if (survey_and_follow(self, err) == HR_OK)
            continue;
        if (!should_try_again(self, err))
            return err->status;
        hr_log(&self->run->context, self->failures == 1 ? HR_LEVEL_INFO : HR_LEVEL_DEBUG, "trying again: %s",
               err->message);
        /* As in a copy that starts over, the sink then takes its more careful ways. */
        self->run->tries.breaks = self->failures;
        remove_unused_log(self);
        end_survey(self);
        hr_capture_status_show(&self->status, NULL);
        HR_TRY(hr_context_back_off(&self->run->context, self->failures, err));
    }
    return HR_OK;
}

hr_status hr_capture(hr_run *run, hr_error *err)
{
    /* The position already makes a repeat harmless, and a slice of changes is on this machine only. */
    hr_request *request = hr_arena_copy(&run->arena, run->request, sizeof *request);
    request->run_id = NULL;
    run->request = request;
    run->queue = NULL;

    HR_AUTO(capture) self = {run, {run}};
    self.status = (hr_capture_status){run, &self.progress, &self.rounds};
    hr_status status = follow(&self, err);
    if (status != HR_OK)
        remove_unused_log(&self);
    run->was_stopped = status == HR_ERR_CANCELLED && request->follow && self.has_begun;
    if (run->was_stopped)
        hr_error_set(err, status, "stopped following the log");
    hr_capture_status_report(&self.status, status == HR_OK ? NULL : err);
    hr_report_copy(run, &self.rounds.sum.plan, status == HR_OK || run->was_stopped);
    return status;
}
