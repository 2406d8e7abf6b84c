/* One run of a graph config: it locks the graph, reads the state, purges, copies and writes each mapping, and ends a
 * bulk load with the swap. */
#include <stdlib.h>

#include "connectors/falkordb/deleted.h"
#include "connectors/falkordb/publish.h"
#include "connectors/falkordb/schema.h"
#include "connectors/falkordb/waiting.h"
#include "engine/state/state_file.h"
#include "fronts/graph/copy.h"
#include "fronts/graph/log.h"
#include "fronts/graph/members.h"
#include "fronts/graph/report.h"
#include "jobs/report.h"

/* An edge takes the server 20 microseconds in a batch of 1,000, and 12 in one of 10,000, during which it serves no
 * reader of the graph. */
enum { USUAL_BATCH_ROWS = 5000 };

/* The bookmarks of a mapping that follows the log, once the graph has its first load. */
#define LOADED "{\"loaded\":true}"

/* One mapping in this run. */
typedef struct mapping_run {
    const hr_graph_mapping *mapping;
    hr_graph_load *load;
    hr_request request;
    hr_graph_progress progress;
    const hr_graph_follower *follower; /* NULL unless it follows the log */
    hr_totals totals;
    bool is_purged, has_started;
    bool is_absent;     /* the graph is known to have none of its rows */
    bool is_set_back;   /* the server has lost what an earlier run wrote of it */
    bool has_lost_rows; /* by that or by a purge, so it must read all again */
} mapping_run;

typedef struct runner {
    const hr_graph_config *config;
    const hr_graph_specs *specs;
    hr_arena *arena;
    hr_context context;
    double started;
    hr_output state_lock;
    hr_graph_state state; /* its loads are those of other configs */
    hr_graph_session session;
    hr_graph_log log;
    bool is_bulk, has_retained_log;
    HR_LIST(mapping_run) steps;
    hr_progress shown; /* the sum of the copies that have ended */
    bool has_purged;
} runner;

static void show_copy(void *user, const hr_progress *copy)
{
    const runner *self = user;
    if (self->specs->on_progress)
        self->specs->on_progress(
            self->specs->user,
            &(hr_progress){copy->phase, self->shown.rows + copy->rows, self->shown.bytes + copy->bytes,
                           copy->expected_rows ? self->shown.rows + copy->expected_rows : 0, hr_now() - self->started});
}

static void show_writing(void *user)
{
    show_copy(user, &(hr_progress){"publishing"});
}

/* Names the list of waiting edges. It depends only on the shape, since they stay valid if the source changes. */
static const char *load_id(runner *self, const hr_graph_mapping *mapping)
{
    const char *id = hr_text_hash(self->arena, hr_graph_shape_format(self->arena, &mapping->shape));
    HR_EACH (other, &self->session.loads)
        if (hr_text_equal(other->id, id))
            id = hr_text_hash(self->arena, id);
    return id;
}

/* The other parameters stay, since one may name the database. */
static const char *without_passwords(hr_arena *arena, const char *address)
{
    const char *scheme_end = strstr(address, "://");
    if (!scheme_end)
        return address;
    const char *rest = scheme_end + strlen("://"), *user_end = memrchr(rest, '@', strcspn(rest, "/"));
    hr_texts kept = {0};
    hr_texts_add(arena, &kept, "%.*s", user_end ? (int)strcspn(rest, ":@") : 0, rest);
    for (const char *part = user_end ? user_end + 1 : rest; *part; part += strspn(part, "?&")) {
        size_t size = strcspn(part, "?&");
        if (!hr_text_starts(part, "password=") && !hr_text_starts(part, "sslpassword="))
            *HR_PUSH(arena, &kept) = hr_arena_copy(arena, part, size);
        part += size;
    }
    return hr_join(arena, &kept, "&");
}

/* Names the stored progress, which is valid as long as the shape, the graph, the table and the condition stay the same.
 */
static const char *progress_id(runner *self, const mapping_run *step)
{
    const hr_graph_mapping *mapping = step->mapping;
    return hr_text_hash(self->arena,
                        hr_format(self->arena, "%s\n%s\n%s\n%s\n%s", step->load->id, self->config->graph,
                                  without_passwords(self->arena, mapping->source), mapping->table ? mapping->table : "",
                                  mapping->where ? mapping->where : ""));
}

static hr_status add_steps(runner *self, bool of_edges, hr_error *err)
{
    HR_EACH (mapping, &self->config->mappings) {
        if (of_edges != (mapping->shape.relationship != NULL))
            continue;
        const char *id = load_id(self, mapping);
        *HR_PUSH(self->arena, &self->session.loads) = (hr_graph_load){&mapping->shape, id};
        mapping_run *step = HR_PUSH(self->arena, &self->steps);
        step->mapping = mapping;
        step->is_purged =
            !self->specs->purge_graph && hr_texts_contain(&self->specs->purge_mappings, mapping->shape.name);
        if (hr_graph_request(self->arena, self->config, mapping, &step->request, err) != HR_OK)
            return hr_error_prepend(err, "mapping %s: ", mapping->shape.name);
    }
    return HR_OK;
}

/* Whether removing the rows of the one may remove some of the other's. */
static bool removes_rows_of(const hr_graph_shape *removed, const hr_graph_shape *other)
{
    if (removed->relationship)
        return hr_text_equal(removed->relationship, other->relationship);
    return hr_graph_labels_meet(&removed->labels, &other->labels) ||
           hr_graph_labels_meet(&removed->labels, &other->ends[0].labels) ||
           hr_graph_labels_meet(&removed->labels, &other->ends[1].labels);
}

static void find_lost_rows(runner *self)
{
    hr_texts names = {0};
    HR_EACH (step, &self->steps) {
        *HR_PUSH(self->arena, &names) = step->mapping->shape.name;
        /* A node takes all its labels with it, and its edges. Nodes come first in the list. */
        HR_EACH (other, &self->steps)
            step->has_lost_rows |=
                (other->is_purged || (other->has_lost_rows && !other->mapping->shape.relationship)) &&
                removes_rows_of(&other->mapping->shape, &step->mapping->shape);
    }
    HR_EACH (name, &self->specs->purge_mappings)
        if (!hr_texts_contain(&names, *name))
            hr_log(&self->context, HR_LEVEL_WARNING, "there is no mapping \"%s\" to purge%s", *name,
                   hr_suggest(self->arena, *name, &names));
}

static hr_status prepare(runner *self, hr_error *err)
{
    const hr_graph_config *config = self->config;
    const char *endpoint = config->endpoint, *password = getenv("HEADRACE_TARGET_PASSWORD");
    if (!config->graph[strspn(config->graph, " ")])
        return hr_fail(err, HR_ERR_USAGE, "falkordb.graph is empty; name the graph to load");
    HR_TRY(hr_resolve_variable(self->arena, "falkordb.endpoint", &endpoint, err));
    HR_TRY(hr_falkor_server_parse(self->arena, endpoint, password && *password ? password : NULL, &self->session.server,
                                  err));
    HR_TRY(add_steps(self, false, err));
    HR_TRY(add_steps(self, true, err));
    for (size_t i = 0; i < self->steps.count; i++)
        self->steps.items[i].load = &self->session.loads.items[i];
    find_lost_rows(self);
    return HR_OK;
}

/* Where a mapping with initial_full_load: false starts, if it has never run. */
static const char *choose_beginning(runner *self, const mapping_run *step, const char *watermark)
{
    if (watermark)
        return self->is_bulk && !self->specs->purge_graph ? watermark : NULL;
    if (self->config->saves_state)
        return hr_graph_format_watermark(self->arena, (hr_int128)hr_microseconds_now() * 1000);
    hr_log(&self->context, HR_LEVEL_WARNING,
           "mapping %s reads all rows: with no state file, initial_full_load: false would never load any",
           step->mapping->shape.name);
    return NULL;
}

/* Takes the mapping's progress from the state, unless the graph has lost rows since that was stored. */
static void restore_progress(runner *self, mapping_run *step)
{
    const char *name = step->mapping->shape.name, *watermark = hr_graph_watermark(&self->state, name);
    const hr_graph_progress *own = NULL, *same_name = NULL;
    hr_graph_progress *progress = &step->progress;
    *progress = (hr_graph_progress){progress_id(self, step), name};
    HR_EACH (load, &self->state.loads) {
        own = hr_text_equal(load->id, progress->id) ? load : own;
        same_name = hr_text_equal(load->name, name) ? load : same_name;
    }
    uint64_t runs = own && step->load->runs_key ? own->runs : 0;
    step->is_set_back = !self->is_bulk && runs > step->load->runs;
    step->has_lost_rows |= step->is_set_back;
    step->load->runs = HR_MAX(step->load->runs, runs);
    size_t same_names = 0;
    HR_EACH (other, &self->steps)
        same_names += hr_text_equal(other->mapping->shape.name, name);
    bool may_hold = !self->is_bulk && !step->has_lost_rows && step->request.first_table.cursor;
    bool is_loaded = !self->is_bulk && !step->has_lost_rows && own && hr_text_equal(own->epoch, self->session.epoch);
    if (is_loaded && (may_hold || (step->mapping->follows_log && own->log)))
        *progress = *own;
    else if (may_hold && !same_name && same_names == 1 && !hr_graph_was_purged(&self->session))
        progress->inherited = watermark;
    progress->log = same_name ? same_name->log : NULL;
    progress->runs = runs;
    if (!step->mapping->skips_first_load || !step->request.first_table.cursor)
        progress->since = NULL;
    else if (same_name)
        progress->since = (own ? own : same_name)->since;
    else
        progress->since = choose_beginning(self, step, watermark);
}

/* A purge by another program changes no epoch, and the original loader's even keeps the watermark. */
static hr_status notice_removal(runner *self, mapping_run *step, hr_error *err)
{
    bool has_any = true;
    bool resumes = step->request.first_table.cursor || step->mapping->follows_log;
    if (resumes && self->config->saves_state)
        HR_TRY(hr_graph_read_runs(&self->session, step->load, progress_id(self, step), err));
    if (!self->is_bulk && resumes && !step->mapping->skips_first_load)
        HR_TRY(hr_graph_has_any(&self->session, step->load, &has_any, err));
    step->has_lost_rows |= !has_any;
    step->is_absent = !has_any;
    return HR_OK;
}

static hr_status read_state(runner *self, hr_error *err)
{
    hr_graph_state *state = &self->state;
    HR_TRY(hr_graph_state_read(self->arena, self->config->state_path, state, err));
    HR_EACH (step, &self->steps) {
        HR_TRY(notice_removal(self, step, err));
        restore_progress(self, step);
        if (step->is_set_back && !step->mapping->follows_log)
            hr_log(&self->context, HR_LEVEL_WARNING,
                   "mapping %s reads all rows: the graph is older than the state file, as after a crash of its server",
                   step->progress.name);
    }
    HR_EACH (step, &self->steps) {
        const hr_graph_progress *progress = &step->progress;
        if (step->mapping->shape.version && !progress->bookmarks && !progress->inherited)
            hr_graph_set_watermark(self->arena, state, progress->name, progress->since);
        size_t kept = 0;
        HR_EACH (load, &state->loads)
            if (!hr_text_equal(load->name, progress->name))
                state->loads.items[kept++] = *load;
        state->loads.count = kept;
    }
    return HR_OK;
}

static hr_status save_state(runner *self, hr_error *err)
{
    hr_graph_state all = {self->state.names, self->state.watermarks};
    if (!self->config->saves_state)
        return HR_OK;
    HR_EACH (load, &self->state.loads)
        *HR_PUSH(self->arena, &all.loads) = *load;
    HR_EACH (step, &self->steps) {
        step->progress.epoch = self->session.epoch;
        if (step->mapping->shape.version || step->progress.log)
            *HR_PUSH(self->arena, &all.loads) = step->progress;
    }
    HR_TRY(hr_graph_state_write(self->config->state_path, &all, err));
    self->log.is_unclaimed = false;
    return HR_OK;
}

/* The state's other loads are of mappings that have left the config, or that another config has. If the source keeps
 * its log for them alone, we can tell neither whether it is still needed, nor on which source it is. */
static hr_status check_deleted_followers(runner *self, hr_error *err)
{
    hr_texts ours = {0};
    hr_log_position position;
    HR_EACH (step, &self->steps) {
        HR_TRY(hr_log_position_parse(self->arena, step->progress.log, &position, err));
        if (position.log)
            *HR_PUSH(self->arena, &ours) = position.log;
    }
    HR_EACH (load, &self->state.loads) {
        HR_TRY(hr_log_position_parse(self->arena, load->log, &position, err));
        if (!position.is_kept)
            continue;
        if (!hr_texts_contain(&ours, position.log))
            return hr_fail(
                err, HR_ERR_USAGE,
                "the source keeps its log in %s for the mapping %s, which this config does not have; to "
                "remove that, run once with the mapping back in and `mode: full`; if it is another config's, "
                "give this one a state file of its own",
                position.log, load->name);
        /* The log goes on without it. */
        load->log = NULL;
    }
    return HR_OK;
}

/* A log that nobody reads any more would fill the source's disk. */
static hr_status leave_log(runner *self, hr_error *err)
{
    bool is_needed = self->log.followers.count > 0, has_left = false;
    HR_EACH (step, &self->steps) {
        if (step->mapping->follows_log || !step->progress.log)
            continue;
        if (!is_needed && !has_left)
            HR_TRY(hr_graph_log_remove(&self->context, &step->request, step->progress.log, err));
        step->progress.log = NULL;
        has_left = true;
    }
    return HR_OK;
}

static hr_status read_log(runner *self, hr_error *err)
{
    hr_graph_log *log = &self->log;
    HR_TRY(check_deleted_followers(self, err));
    *log = (hr_graph_log){{.context = self->context}, self->session.server.link.label, self->config->graph};
    HR_EACH (step, &self->steps) {
        bool is_purged = step->is_purged || self->is_bulk;
        if (step->mapping->follows_log)
            *HR_PUSH(self->arena, &log->followers) = (hr_graph_follower){
                step->mapping,    &step->request, &step->progress, is_purged, !is_purged && !step->is_absent,
                step->is_set_back};
    }
    if (log->followers.count)
        HR_TRY(hr_graph_log_read(log, err));
    const hr_graph_follower *next = log->followers.items;
    HR_EACH (step, &self->steps) {
        step->follower = step->mapping->follows_log ? next++ : NULL;
        if (!step->follower || !step->follower->is_new)
            continue;
        step->progress.bookmarks = NULL;
        /* Some of its waiting edges may have been deleted since. */
        if (step->is_absent)
            HR_TRY(hr_graph_waiting_drop(&self->session, step->load, err));
    }
    return leave_log(self, err);
}

/* Before the graph first changes. A bulk load that fails leaves any old graph, so that keeps its old position. */
static hr_status retain_log(runner *self, hr_error *err)
{
    if (!self->log.followers.count || self->has_retained_log)
        return HR_OK;
    self->has_retained_log = true;
    HR_TRY(hr_graph_log_retain(&self->log, err));
    return self->is_bulk && self->session.had_nodes ? HR_OK : save_state(self, err);
}

static hr_status finish(runner *self, hr_error *err)
{
    if (!self->log.followers.count)
        return self->is_bulk ? save_state(self, err) : HR_OK;
    hr_graph_log_advance(&self->log);
    HR_TRY(save_state(self, err));
    return hr_graph_log_confirm(&self->log, err);
}

/* Moves a mapping's progress on, once its rows are in the graph. */
static void advance(runner *self, mapping_run *step)
{
    const hr_graph_load *load = step->load;
    const char *watermark = load->has_newest ? hr_graph_format_watermark(self->arena, load->newest) : NULL;
    step->progress.bookmarks = step->follower ? LOADED : load->state;
    step->progress.inherited = NULL;
    step->progress.runs = load->runs;
    if (watermark)
        hr_graph_set_watermark(self->arena, &self->state, step->progress.name, watermark);
    if (load->waiting)
        hr_log(&self->context, HR_LEVEL_WARNING,
               "mapping %s: the nodes of %s are not in the graph; a later run attaches each edge once they are",
               step->progress.name, hr_format_counted(self->arena, load->waiting, "edge"));
}

static hr_status copy_rows(runner *self, mapping_run *step, hr_table *changes, hr_error *err)
{
    hr_run run = {&step->request, self->context, .on_progress = show_copy, .progress_user = self};
    hr_status status = hr_graph_copy(&run, &self->session, step->load, &step->progress, changes, err);
    hr_totals_add(&step->totals, &run.totals);
    self->shown.rows += run.totals.rows_read;
    self->shown.bytes += run.totals.bytes_read;
    hr_buffer_cleanup(&run.text);
    hr_buffer_cleanup(&run.json);
    hr_arena_cleanup(&run.arena);
    step->load->failed = status != HR_OK && status != HR_ERR_CANCELLED;
    return step->load->failed ? hr_error_prepend(err, "mapping %s: ", step->progress.name) : status;
}

/* A full load is newer than the changes, so it comes last. They still delete what an earlier load has left. */
static hr_status copy(runner *self, mapping_run *step, hr_error *err)
{
    hr_table *changes = step->follower ? hr_graph_log_changes(&self->log, step->follower) : NULL;
    step->has_started = true;
    if (changes)
        HR_TRY(copy_rows(self, step, changes, err));
    return step->follower && step->progress.bookmarks ? HR_OK : copy_rows(self, step, NULL, err);
}

/* A mapping with initial_full_load: false is meant to have no rows. */
static bool is_empty_by_accident(const runner *self, const mapping_run *step)
{
    return step->totals.rows_read == step->totals.rows_rejected && !self->specs->allow_empty && !step->progress.since;
}

static hr_status fail_empty(const mapping_run *step, hr_error *err)
{
    return hr_fail(err, HR_ERR_CHECK,
                   "mapping %s: its source has no rows, so the graph was left as it is; use --allow-empty to purge all "
                   "the same",
                   step->progress.name);
}

/* An empty source must not wipe what the graph has of it. */
static hr_status refuse_empty(runner *self, const mapping_run *step, hr_error *err)
{
    bool has_any = false;
    if (is_empty_by_accident(self, step))
        HR_TRY(hr_graph_has_any(&self->session, step->load, &has_any, err));
    return has_any ? fail_empty(step, err) : HR_OK;
}

static hr_status refuse_empty_graph(runner *self, hr_error *err)
{
    bool all_are_empty = self->steps.count > 0;
    HR_EACH (step, &self->steps) {
        HR_TRY(refuse_empty(self, step, err));
        all_are_empty &= is_empty_by_accident(self, step);
    }
    return all_are_empty ? fail_empty(self->steps.items, err) : HR_OK;
}

static hr_status await(runner *self, mapping_run *step, hr_error *err)
{
    HR_TRY(hr_graph_await(&self->session, show_writing, self, err));
    if (self->is_bulk)
        return HR_OK;
    /* A run with nothing new has nothing to lose. */
    if (step->totals.rows_read || step->is_set_back)
        HR_TRY(hr_graph_count_merge(&self->session, step->load, err));
    advance(self, step);
    return save_state(self, err);
}

/* Each mapping is read while the one before is written. In a merge, that writing is completed even if the reading
 * fails. */
static hr_status load_steps(runner *self, size_t first, size_t past, hr_error *err)
{
    for (size_t i = first; i < past; i++) {
        mapping_run *step = &self->steps.items[i];
        hr_error own;
        hr_status status = copy(self, step, &own);
        if (i > first && (status == HR_OK || !self->is_bulk))
            HR_TRY(await(self, step - 1, err));
        if (status != HR_OK) {
            *err = own;
            return status;
        }
        if (!self->is_bulk)
            HR_TRY(retain_log(self, err));
        HR_TRY(hr_graph_write(&self->session, step->load, err));
    }
    return first < past ? await(self, &self->steps.items[past - 1], err) : HR_OK;
}

/* A deleted node that is back lacks its old edges. The new epoch makes other configs read theirs again too. */
static hr_status rewind_edges(runner *self, hr_error *err)
{
    bool is_back;
    HR_TRY(hr_graph_deleted_any_is_back(&self->session, &is_back, err));
    if (!is_back)
        return HR_OK;
    hr_log(&self->context, HR_LEVEL_INFO, "a node that was deleted is back, so all edges are read again");
    HR_TRY(hr_graph_start_epoch(&self->session, err));
    HR_EACH (step, &self->steps)
        if (step->mapping->shape.relationship)
            step->progress.bookmarks = step->progress.inherited = NULL;
    HR_TRY(save_state(self, err));
    hr_graph_deleted_forget(&self->session);
    return hr_falkor_run(&self->session.control, true, err);
}

static hr_status load_all(runner *self, hr_error *err)
{
    size_t nodes = 0;
    if (self->is_bulk)
        return load_steps(self, 0, self->steps.count, err);
    HR_EACH (step, &self->steps)
        nodes += !step->mapping->shape.relationship;
    HR_TRY(load_steps(self, 0, nodes, err));
    HR_TRY(rewind_edges(self, err));
    return load_steps(self, nodes, self->steps.count, err);
}

/* A purge cannot be undone, so the rows that are to replace the purged ones are first read as a test. */
static hr_status test_read(runner *self, mapping_run step, hr_error *err)
{
    hr_graph_load scratch = *step.load;
    hr_progress shown = self->shown;
    step.load = &scratch;
    hr_status status = copy(self, &step, err);
    hr_sorter_cleanup(&scratch.stage);
    self->shown = shown;
    return status == HR_OK ? refuse_empty(self, &step, err) : status;
}

static hr_status purge(runner *self, hr_error *err)
{
    bool has_purged = false;
    HR_EACH (step, &self->steps)
        if (step->is_purged && !self->is_bulk)
            HR_TRY(test_read(self, *step, err));
    HR_EACH (step, &self->steps) {
        if (step->is_purged)
            HR_TRY(hr_graph_purge(&self->session, step->load, err));
        has_purged |= step->is_purged;
    }
    return has_purged && !self->is_bulk ? save_state(self, err) : HR_OK;
}

static hr_status hold_state(runner *self, hr_error *err)
{
    const char *path = self->config->state_path;
    hr_status status = hr_state_file_hold(self->arena, path, &self->context, &self->state_lock, err);
    if (status == HR_ERR_USAGE)
        return hr_fail(err, status, "state.file_path: %s is not a regular file in a folder that exists", path);
    return status;
}

static hr_status load_graph(runner *self, hr_error *err)
{
    HR_TRY(prepare(self, err));
    if (self->config->saves_state)
        HR_TRY(hold_state(self, err));
    HR_TRY(hr_graph_session_open(&self->session, err));
    self->is_bulk = self->session.staging != NULL;
    HR_TRY(read_state(self, err));
    HR_TRY(read_log(self, err));
    HR_TRY(purge(self, err));
    self->has_purged = !self->is_bulk;
    if (!self->is_bulk)
        HR_TRY(hr_graph_create_indexes(&self->session, err));
    HR_TRY(load_all(self, err));
    if (!self->is_bulk)
        return finish(self, err);
    if (self->session.had_nodes)
        HR_TRY(refuse_empty_graph(self, err));
    HR_TRY(retain_log(self, err));
    HR_TRY(hr_graph_swap(&self->session, err));
    self->has_purged = true;
    HR_EACH (step, &self->steps)
        advance(self, step);
    return finish(self, err);
}

static void count(const runner *self, hr_graph_result *result)
{
    /* What went into a staging key that was dropped is not written. */
    uint64_t counts = self->session.staging == NULL;
    HR_EACH (step, &self->steps) {
        const hr_graph_load *load = step->load;
        if (!step->has_started)
            continue;
        *HR_PUSH(&result->arena, &result->mappings) = (hr_graph_outcome){
            .name = load->shape->name,
            .fetched = step->totals.rows_read,
            .written = counts * load->written,
            .deleted = counts * load->deleted,
            .waiting = counts * load->waiting,
            .superseded = load->superseded,
            .endless = load->endless,
            .rejected = step->totals.rows_rejected,
            .failed = load->failed,
        };
        result->totals.rows_read += step->totals.rows_read;
        result->totals.bytes_read += step->totals.bytes_read;
        result->totals.rows_rejected += step->totals.rows_rejected;
        result->totals.rows_written += counts * load->written;
    }
    result->totals.seconds = hr_now() - self->started;
}

hr_status hr_graph_run(const hr_graph_config *config, const hr_graph_specs *specs, hr_graph_result *result,
                       hr_error *err)
{
    HR_AUTO(hr_arena) arena = {0};
    hr_messenger messenger = {specs->on_message, specs->user, PTHREAD_MUTEX_INITIALIZER};
    runner self = {config, specs, &arena, {NULL, specs->cancel, &messenger, HR_DEFAULT_TIMEOUT_SECONDS}, hr_now()};
    self.session = (hr_graph_session){
        .arena = &arena,
        .context = &self.context,
        .name = config->graph,
        .indexes = config->indexes,
        .batch_rows = config->max_unwind_batch_size ? config->max_unwind_batch_size : USUAL_BATCH_ROWS,
        .replaces = specs->purge_graph,
    };
    hr_status status = load_graph(&self, err);
    result->has_purged = self.has_purged;
    result->log = hr_graph_log_measure(&self.log);
    hr_graph_log_cleanup(&self.log);
    hr_graph_session_cleanup(&self.session);
    hr_output_cleanup(&self.state_lock);
    count(&self, result);
    hr_graph_report(result, self.is_bulk, status == HR_OK ? NULL : err, &messenger);
    hr_messenger_clear(&messenger);
    return status;
}

void hr_graph_result_cleanup(hr_graph_result *result)
{
    hr_arena_cleanup(&result->arena);
}
