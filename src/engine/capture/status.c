#include "engine/capture/status.h"

#include "core/base/json_writer.h"
#include "engine/capture/stored.h"
#include "engine/history/record.h"
#include "engine/report/layout.h"

enum { MEASURE_SECONDS = 10, RECORD_SECONDS = 10 };

static void measure_with(hr_capture_status *self, const hr_log_ops *ops, void *log)
{
    if (ops->measure(log, (const char *)self->progress->read_to.data, &self->lag, &(hr_error){0}) != HR_OK)
        self->lag = (hr_log_lag){0};
}

/* The source's log grows fastest while the target is down, and then no other connection to it is open. */
static void measure_apart(hr_capture_status *self)
{
    hr_run quiet = *self->run;
    hr_open_log log = {0};
    quiet.arena = (hr_arena){0};
    quiet.only_plans = true;
    quiet.retries = 0;
    quiet.sides[HR_SOURCE_SIDE].timeout = MEASURE_SECONDS;
    if (hr_open_log_init(&log, &quiet, hr_buffer_text(&self->name), &(hr_error){0}) == HR_OK)
        measure_with(self, log.ops, log.handle);
    hr_open_log_cleanup(&log);
    hr_arena_cleanup(&quiet.arena);
}

static void measure(hr_capture_status *self, const hr_capture_survey *survey)
{
    bool follows = self->run->request->follow;
    if (follows && self->measured_at > 0 && hr_now() < self->measured_at + MEASURE_SECONDS)
        return;
    self->lag = (hr_log_lag){0};
    if (follows)
        measure_apart(self);
    else if (survey)
        measure_with(self, survey->ops, survey->log);
    self->measured_at = hr_now();
}

void hr_capture_status_show(hr_capture_status *self, const hr_capture_survey *survey)
{
    hr_run *run = self->run;
    const hr_capture_progress *progress = self->progress;
    if (survey) {
        self->name.size = 0;
        hr_buffer_puts(&self->name, survey->job.log);
    }
    if (!self->name.size)
        return;
    if (run->request->follow && (self->recorded_at == 0 || hr_now() > self->recorded_at + RECORD_SECONDS)) {
        hr_history_update(run, &self->rounds->sum.plan);
        self->recorded_at = hr_now();
    }
    if (!run->on_progress)
        return;
    measure(self, survey);
    hr_log_progress log = hr_log_progress_of(progress->time, &self->lag);
    log.position = (const char *)progress->read_to.data;
    log.totals = &run->totals;
    run->progress = (hr_progress){.rows = run->totals.rows_written, .bytes = run->totals.bytes_read, .log = &log};
    hr_run_show_progress(run, "following");
    run->progress = (hr_progress){0};
}

void hr_capture_status_report(const hr_capture_status *self, hr_error *failure)
{
    hr_run *run = self->run;
    hr_arena *arena = &run->arena;
    const hr_change_counts *counts = &self->progress->counts;
    const char *position =
        self->name.size && self->progress->read_to.size ? (const char *)self->progress->read_to.data : NULL;
    double age = HR_MAX((double)(hr_microseconds_now() - self->progress->time) / 1e6, 0);
    hr_json_open(&run->json, "changes", '{');
    hr_json_count(&run->json, "inserts", counts->inserts);
    hr_json_count(&run->json, "updates", counts->updates);
    hr_json_count(&run->json, "deletes", counts->deletes);
    hr_json_text(&run->json, "position", position);
    if (position)
        hr_json_seconds(&run->json, "lag_seconds", age);
    hr_buffer_put(&run->json, '}');
    if (counts->inserts || counts->updates || counts->deletes)
        hr_buffer_printf(
            &run->text, "The log had %s, %s and %s.\n", hr_format_counted(arena, counts->inserts, "insert"),
            hr_format_counted(arena, counts->updates, "update"), hr_format_counted(arena, counts->deletes, "delete"));
    if (failure && position)
        hr_error_append(failure, "; the target has all changes up to %s ago, and the next run goes on from there",
                        hr_format_duration(arena, age));
    else if (failure && run->totals.rows_written)
        hr_error_append(failure, "; the next run goes on after the %s that this one has published",
                        hr_format_counted(arena, run->totals.rows_written, "row"));
}

void hr_capture_status_cleanup(hr_capture_status *self)
{
    hr_buffer_cleanup(&self->name);
}
