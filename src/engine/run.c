#include "engine/run.h"

#include <stdlib.h>

#include "core/bounds.h"

static hr_endpoint endpoint_of(hr_run *run, hr_side side)
{
    const hr_request *request = run->request;
    bool is_source = side == HR_SOURCE_SIDE;
    const char *variable = is_source ? "HEADRACE_SOURCE_PASSWORD" : "HEADRACE_TARGET_PASSWORD";
    const char *password = getenv(variable);
    return (hr_endpoint){
        .url = is_source ? request->source : request->target,
        .role = is_source ? "source" : "target",
        .password = password && *password ? password : NULL,
        .password_variable = variable,
        .timezone = request->timezone,
        .compression = request->compression,
        .isolation = is_source ? request->isolation : HR_REPEATABLE_READ,
        .max_row_bytes = request->max_row_bytes ? request->max_row_bytes : HR_DEFAULT_MAX_ROW_BYTES,
        .context = &run->context,
        .arena = &run->arena,
    };
}

hr_status hr_run_check_addresses(hr_run *run, hr_error *err)
{
    const hr_request *request = run->request;
    hr_endpoint source = endpoint_of(run, HR_SOURCE_SIDE), target = endpoint_of(run, HR_TARGET_SIDE);
    const hr_connector *connector;
    HR_TRY(hr_connector_find(&source, &connector, err));
    if (request->final && !(connector->capabilities & HR_CAN_FINAL))
        return hr_fail(err, HR_ERR_USAGE, "--final does not apply to a %s source, which has no collapsing engines",
                       connector->schemes[0]);
    if (request->isolation == HR_SERIALIZABLE && !(connector->capabilities & HR_CAN_ISOLATE))
        return hr_fail(err, HR_ERR_USAGE,
                       "--isolation serializable does not apply to a %s source, which has no transactions",
                       connector->schemes[0]);
    return target.url ? hr_connector_find(&target, &connector, err) : HR_OK;
}

hr_status hr_source_open(hr_run *run, hr_side side, hr_source *source, hr_error *err)
{
    hr_endpoint endpoint = endpoint_of(run, side);
    HR_TRY(hr_connector_find(&endpoint, &source->connector, err));
    return source->connector->source->open(&endpoint, &source->handle, err);
}

hr_status hr_sink_open(hr_run *run, hr_sink *sink, hr_error *err)
{
    hr_endpoint endpoint = endpoint_of(run, HR_TARGET_SIDE);
    HR_TRY(hr_connector_find(&endpoint, &sink->connector, err));
    return sink->connector->sink->open(&endpoint, &sink->handle, err);
}

void hr_source_cleanup(hr_source *source)
{
    if (source->handle)
        source->connector->source->close(source->handle);
    source->handle = NULL;
}

void hr_sink_cleanup(hr_sink *sink)
{
    if (sink->handle)
        sink->connector->sink->close(sink->handle);
    sink->handle = NULL;
}

void hr_run_show_progress(hr_run *run, const char *phase)
{
    run->progress.phase = phase;
    run->progress.seconds = hr_now() - run->started;
    if (run->on_progress)
        run->on_progress(run->progress_user, &run->progress);
}
