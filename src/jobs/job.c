/* The public API. */
#include <stdlib.h>

#include "jobs/options.h"
#include "jobs/report.h"

struct hr_job {
    hr_arena arena;
    hr_request request;
    hr_messenger messenger;
    hr_progress_handler *on_progress;
    void *progress_user;
    atomic_bool cancelled;

    hr_totals totals;
    hr_buffer text, json;
};

const char *hr_version(void)
{
    return HR_VERSION;
}

hr_job *hr_job_new(const char *source, const char *target)
{
    hr_job *job = hr_alloc(sizeof *job);
    job->request.source = source ? hr_text_copy(&job->arena, source) : NULL;
    job->request.target = target ? hr_text_copy(&job->arena, target) : NULL;
    pthread_mutex_init(&job->messenger.lock, NULL);
    return job;
}

void hr_job_free(hr_job *job)
{
    if (!job)
        return;
    pthread_mutex_destroy(&job->messenger.lock);
    hr_buffer_cleanup(&job->text);
    hr_buffer_cleanup(&job->json);
    hr_arena_cleanup(&job->arena);
    free(job);
}

hr_status hr_job_set(hr_job *job, const char *name, const char *value, hr_error *err)
{
    return hr_options_set(&job->arena, &job->request, name, value, err);
}

void hr_job_on_message(hr_job *job, hr_message_handler *handler, void *user)
{
    job->messenger.handler = handler;
    job->messenger.user = user;
}

void hr_job_on_progress(hr_job *job, hr_progress_handler *handler, void *user)
{
    job->on_progress = handler;
    job->progress_user = user;
}

void hr_job_cancel(hr_job *job)
{
    job->cancelled = true;
}

static hr_status run_command(hr_run *run, hr_command command, hr_error *err)
{
    HR_TRY(hr_options_check(run->request, command, err));
    HR_TRY(hr_run_check_addresses(run, command, err));
    HR_TRY(hr_context_check(&run->context, err));
    switch (command) {
    case HR_COPY:
        return hr_run_copy(run, err);
    case HR_PLAN:
        return hr_run_plan(run, err);
    case HR_INSPECT:
        return hr_run_inspect(run, err);
    default:
        return hr_run_diff(run, err);
    }
}

hr_status hr_job_run(hr_job *job, hr_command command, hr_error *err)
{
    const hr_request *request = &job->request;
    hr_zone *zone = request->timezone ? hr_zone_open(request->timezone) : NULL;
    hr_run run = {
        .request = request,
        .context = {.stop = &job->cancelled, .messenger = &job->messenger},
        .rules = {request->round, request->unfit, zone},
        .on_progress = job->on_progress,
        .progress_user = job->progress_user,
    };
    hr_run_start(&run);
    hr_status status = run_command(&run, command, err);
    job->totals = run.totals;
    job->totals.seconds = hr_now() - run.started;

    hr_buffer_cleanup(&job->text);
    job->text = run.text;
    job->json.size = 0;
    hr_report_json(&job->json, status == HR_OK ? NULL : err, &job->totals, hr_buffer_span(&run.json));
    hr_buffer_text(&job->text);
    hr_buffer_text(&job->json);
    hr_buffer_cleanup(&run.json);
    hr_buffer_cleanup(&job->messenger.warnings);
    hr_arena_cleanup(&run.arena);
    hr_zone_close(zone);
    return status;
}

const hr_totals *hr_job_totals(const hr_job *job)
{
    return &job->totals;
}

const char *hr_job_report(const hr_job *job, hr_report_format format)
{
    const hr_buffer *report = format == HR_REPORT_JSON ? &job->json : &job->text;
    return report->data ? (const char *)report->data : "";
}
