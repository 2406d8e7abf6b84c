/* One run of one command: what was asked, and where its results go. */
#pragma once

#include "connectors/connector.h"
#include "core/cast.h"

/* A job as plain data. The option table fills it in; zero is each option's default. */
typedef struct hr_request {
    const char *source, *target;

    hr_texts tables;
    const char *query, *where, *columns, *split_by;
    bool final;
    hr_isolation isolation;

    const char *into, *key;
    hr_mode mode;
    hr_texts types;
    bool add_columns, allow_empty, verify;

    bool round;
    hr_unfit unfit;
    const char *timezone;

    size_t jobs, max_row_bytes;
    hr_compression compression;
    double timeout;
} hr_request;

typedef struct hr_run {
    const hr_request *request;
    hr_context context;
    hr_arena arena;
    hr_cast_rules rules;
    double started;

    hr_progress_handler *on_progress;
    void *progress_user;
    hr_progress progress;

    /* The report: text for people, and the members of a JSON object that is already open. */
    hr_totals totals;
    hr_buffer text, json;
} hr_run;

/* A source or a sink, with the connector that it belongs to. Starts zeroed. */
typedef struct hr_source {
    const hr_connector *connector;
    void *handle;
} hr_source;

typedef struct hr_sink {
    const hr_connector *connector;
    void *handle;
} hr_sink;

typedef enum hr_side { HR_SOURCE_SIDE, HR_TARGET_SIDE } hr_side;

/* A source may be opened on the target's side too, to read what is there. */
hr_status hr_source_open(hr_run *run, hr_side side, hr_source *source, hr_error *err) HR_MUST_CHECK;
hr_status hr_sink_open(hr_run *run, hr_sink *sink, hr_error *err) HR_MUST_CHECK;
void hr_source_cleanup(hr_source *source);
void hr_sink_cleanup(hr_sink *sink);

/* Fails for an address that no connector takes, before any server is asked. */
hr_status hr_run_check_addresses(hr_run *run, hr_error *err) HR_MUST_CHECK;

void hr_run_show_progress(hr_run *run, const char *phase);

/* The commands. */
hr_status hr_run_copy(hr_run *run, hr_error *err) HR_MUST_CHECK;
hr_status hr_run_plan(hr_run *run, hr_error *err) HR_MUST_CHECK;
hr_status hr_run_inspect(hr_run *run, hr_error *err) HR_MUST_CHECK;
hr_status hr_run_diff(hr_run *run, hr_error *err) HR_MUST_CHECK;
