#include "engine/capture/stored.h"

#include "core/base/text_map.h"
#include "sql/state_table.h"

static const char *place_of(const hr_run *run, const hr_writing *target)
{
    const char *schema = target->target.table.schema;
    return schema && !run->request->state_file ? schema : "";
}

/* Tells a row of the state from those of other schemas. */
static const char *qualify(hr_run *run, const hr_writing *place, const char *name)
{
    return hr_format(&run->arena, "%s\n%s", place_of(run, place), name ? name : "");
}

/* A position that is set aside has the log's name and a slash before that of its table. */
static const char *table_of(const hr_stored_position_row *row)
{
    size_t size = strlen(row->position.log);
    bool is_set_aside = hr_text_starts(row->target, row->position.log) && row->target[size] == '/';
    return is_set_aside ? row->target + size + 1 : row->target;
}

void hr_stored_job_add(hr_arena *arena, hr_stored_job *job, const hr_stored_position_row *row)
{
    *HR_PUSH(arena, &job->rows) = *row;
    if (row->position.round > job->latest.round)
        job->latest = row->position;
}

const char *hr_stored_job_start(const hr_stored_job *job)
{
    uint64_t in_last_round = 0;
    HR_EACH (row, &job->rows)
        in_last_round += row->position.round == job->latest.round;
    return in_last_round < job->latest.tables ? job->latest.from : job->latest.at;
}

static void add_row(hr_arena *arena, hr_stored_jobs *jobs, const hr_stored_position_row *row)
{
    hr_stored_job *job = NULL;
    HR_EACH (known, jobs)
        job = hr_text_equal(known->latest.log, row->position.log) ? known : job;
    hr_stored_job_add(arena, job ? job : HR_PUSH(arena, jobs), row);
}

/* What is damaged is passed over, so that it can still be reset. */
static void add_state(hr_arena *arena, hr_stored_jobs *jobs, hr_writing *place, const char *const *cells)
{
    hr_state state = {0};
    hr_error ignored;
    if (hr_state_parse(arena, cells, &state, &ignored) != HR_OK)
        return;
    HR_EACH (bookmark, &state.bookmarks) {
        hr_stored_position_row row = {place, cells[HR_STATE_TARGET], bookmark->name, .is_pending = !bookmark->value};
        const char *value = bookmark->value ? bookmark->value : bookmark->pending;
        if (hr_log_position_parse(arena, value, &row.position, &ignored) == HR_OK && row.position.log)
            add_row(arena, jobs, &row);
    }
}

static void sum_up(hr_run *run, hr_stored_job *job)
{
    hr_text_map members = {0};
    HR_EACH (row, &job->rows) {
        if (row->position.epoch != job->latest.epoch)
            continue;
        job->followers += table_of(row) == row->target;
        hr_text_map_add(&run->arena, &members, qualify(run, row->place, table_of(row)), row);
    }
    job->start = hr_stored_job_start(job);
    job->is_whole = members.count >= job->latest.job_tables;
}

hr_status hr_stored_jobs_read(hr_run *run, const hr_sink *sink, const hr_writings *targets, hr_stored_jobs *jobs,
                              hr_error *err)
{
    hr_text_map places = {0};
    *jobs = (hr_stored_jobs){0};
    HR_EACH (target, targets) {
        hr_rows states;
        if (hr_text_map_add(&run->arena, &places, place_of(run, *target), *target))
            continue;
        HR_TRY(hr_state_fetch(run, sink, &(*target)->target.table, true, &states, err));
        HR_EACH_ROW (row, &states)
            add_state(&run->arena, jobs, *target, row);
    }
    HR_EACH (job, jobs)
        sum_up(run, job);
    return HR_OK;
}

hr_status hr_stored_job_add_neighbours(hr_run *run, const hr_sink *sink, const hr_writings *targets, hr_stored_job *job,
                                       hr_error *err)
{
    hr_text_map own = {0};
    hr_stored_jobs jobs;
    const char *log = job->rows.items->position.log;
    HR_TRY(hr_stored_jobs_read(run, sink, targets, &jobs, err));
    HR_EACH (target, targets) {
        const char *name = hr_state_address_of(run, sink, &(*target)->target.table).name;
        hr_text_map_add(&run->arena, &own, qualify(run, *target, name), *target);
    }
    HR_EACH (found, &jobs)
        HR_EACH (row, &found->rows)
            if (hr_text_equal(row->position.log, log) && !row->is_pending &&
                !hr_text_map_get(&own, qualify(run, row->place, row->target)))
                hr_stored_job_add(&run->arena, job, row);
    return HR_OK;
}

const hr_stored_position_row *hr_stored_job_find(hr_run *run, const hr_sink *sink, const hr_stored_job *job,
                                                 const hr_writing *target)
{
    const char *name = hr_state_address_of(run, sink, &target->target.table).name;
    const char *bookmark = run->request->last_table ? NULL : run->request->first_table.state_name;
    HR_EACH (row, &job->rows)
        if (hr_text_equal(place_of(run, row->place), place_of(run, target)) &&
            hr_text_equal(row->target, name ? name : "") && (!bookmark || hr_text_equal(bookmark, row->bookmark)))
            return row;
    return NULL;
}

/* A NULL value removes the bookmark. */
static hr_status store(hr_run *run, const hr_sink *sink, const hr_stored_position_row *row, const char *value,
                       hr_error *err)
{
    hr_state state = {.address = {HR_STATE_KIND, row->target, run->request->state_file}};
    HR_TRY(hr_state_read_stored(run, sink, row->place, &state, err));
    hr_bookmark *bookmark = hr_state_find(&state, row->bookmark);
    *(bookmark ? bookmark : HR_PUSH(&run->arena, &state.bookmarks)) = (hr_bookmark){row->bookmark, value};
    return hr_state_write(run, sink, row->place, &state, err);
}

hr_status hr_stored_job_set_aside(hr_run *run, const hr_sink *sink, const hr_stored_position_row *row, hr_error *err)
{
    hr_stored_position_row aside = *row;
    aside.target = hr_format(&run->arena, "%s/%s", row->position.log, row->target);
    return store(run, sink, &aside, hr_log_position_format(&run->arena, &row->position), err);
}

hr_status hr_stored_job_forget(hr_run *run, const hr_sink *sink, const hr_stored_job *job, hr_error *err)
{
    HR_EACH (row, &job->rows)
        HR_TRY(store(run, sink, row, NULL, err));
    return HR_OK;
}

hr_status hr_open_log_init(hr_open_log *self, hr_run *run, const char *name, hr_error *err)
{
    const hr_connector *connector;
    hr_endpoint endpoint = hr_run_endpoint(run, HR_SOURCE_SIDE);
    HR_TRY(hr_connector_find(&endpoint, &connector, err));
    self->ops = connector->log;
    if (!self->ops)
        return hr_fail(err, HR_ERR_USAGE, "a %s source has no log; give the database that --cdc follows",
                       connector->name);
    return self->ops->open(&endpoint, name, &self->handle, err);
}

void hr_open_log_cleanup(hr_open_log *self)
{
    if (self->handle)
        self->ops->close(self->handle);
    self->handle = NULL;
}

hr_log_progress hr_log_progress_of(int64_t time, const hr_log_lag *lag)
{
    return (hr_log_progress){.time = (double)time / 1e6,
                             .lag_bytes = (int64_t)hr_amount_or(lag->bytes, -1),
                             .retained_bytes = (int64_t)hr_amount_or(lag->retained_bytes, -1)};
}

const char *hr_log_objects(hr_arena *arena, const hr_log_ops *ops, const char *name)
{
    return ops->objects ? hr_format(arena, "%s %s", ops->objects, name) : NULL;
}
