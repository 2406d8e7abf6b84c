#include "fronts/graph/log.h"

#include "engine/capture/collapse.h"
#include "engine/capture/supply.h"
#include "engine/lookup/tables.h"

static const char *name_of(const hr_graph_follower *follower)
{
    return follower->mapping->shape.name;
}

static hr_logged_table *table_of(const hr_graph_log *self, const hr_graph_follower *follower)
{
    return &self->tables.items[follower->table];
}

/* A graph cannot be compared with a table, and nodes of its labels may be another config's. So the user decides. */
static hr_status fail_missed(hr_graph_log *self, const hr_logged_table *table, const char *reason, hr_error *err)
{
    hr_texts flags = {0};
    HR_EACH (follower, &self->followers)
        if (!table || table_of(self, follower) == table)
            hr_texts_add(&self->run.arena, &flags, "--purge-mapping %s", name_of(follower));
    return hr_fail(err, HR_ERR_USAGE,
                   "the log cannot bring the graph up to date with %s, since %s; run this once with %s, or with "
                   "--purge-graph",
                   table ? table->table.label : "its source", reason, hr_join(&self->run.arena, &flags, " "));
}

/* Several mappings may read one table. */
static hr_status find_table(hr_graph_log *self, hr_graph_follower *follower, hr_error *err)
{
    hr_tables found = {0};
    self->run.request = follower->request;
    HR_TRY(hr_find_tables(&self->run, &self->source, &found, err));
    if (found.count != 1)
        return hr_fail(err, HR_ERR_USAGE, "a mapping reads one table, and its name matches several");
    while (follower->table < self->tables.count &&
           !hr_text_equal(table_of(self, follower)->table.relation, found.items->relation))
        follower->table++;
    if (follower->table == self->tables.count)
        *HR_PUSH(&self->run.arena, &self->tables) = (hr_logged_table){found.items[0]};
    return HR_OK;
}

/* A position's `members` is the graph, and its `options` the table. `from` is the config's own, and `at` the table's.
 */
static hr_status read_positions(hr_graph_log *self, hr_error *err)
{
    hr_arena *arena = &self->run.arena;
    HR_EACH (follower, &self->followers) {
        hr_log_position *stored = &follower->stored;
        if (find_table(self, follower, err) != HR_OK ||
            hr_log_position_parse(arena, follower->progress->log, stored, err) != HR_OK)
            return hr_error_prepend(err, "mapping %s: ", name_of(follower));
        if (stored->log && !hr_text_equal(stored->members, self->graph))
            return hr_fail(err, HR_ERR_USAGE,
                           "the state file has mapping %s follow the log into the graph %s; give each graph a state "
                           "file of its own",
                           name_of(follower), stored->members);
        self->job = stored->round > self->job.round ? *stored : self->job;
    }
    return HR_OK;
}

/* The same config gets the same name, so that it finds what a killed first run has left. */
static const char *name_log(hr_graph_log *self)
{
    hr_arena *arena = &self->run.arena;
    hr_texts parts = {0};
    hr_texts_add(arena, &parts, "%s\n%s\n%s", self->source.connector->source->cursor.location(self->source.handle),
                 self->server, self->graph);
    HR_EACH (follower, &self->followers)
        *HR_PUSH(arena, &parts) = name_of(follower);
    return hr_format(arena, HR_LOG_PREFIX "%s", hr_text_hash(arena, hr_join(arena, &parts, "\n")));
}

/* NULL if its position holds. */
static const char *find_gap(const hr_graph_log *self, const hr_graph_follower *follower)
{
    const hr_log_position *stored = &follower->stored;
    if (!stored->log || !hr_text_equal(stored->options, table_of(self, follower)->table.label))
        return "the graph already has rows of it that the log has not put there";
    bool is_current = stored->round == self->job.round && hr_text_equal(stored->log, self->job.log);
    return is_current ? NULL : "the log was read without it";
}

static hr_status resume(hr_graph_log *self, hr_error *err)
{
    const char *lost = NULL;
    self->job.log = self->job.log ? self->job.log : name_log(self);
    HR_TRY(hr_open_log_init(&self->log, &self->run, self->job.log, err));
    self->is_connected = true;
    if (self->job.from)
        HR_TRY(self->log.ops->resume(self->log.handle, self->job.from, &lost, err));
    self->start = lost ? NULL : self->job.from;
    HR_EACH (follower, &self->followers) {
        if (follower->is_set_back && follower->has_rows)
            return fail_missed(self, NULL, "the graph is older than the state file, as after a crash of its server",
                               err);
        hr_logged_table *table = table_of(self, follower);
        const char *gap = lost ? lost : find_gap(self, follower);
        if (gap && follower->has_rows)
            return fail_missed(self, lost ? NULL : table, gap, err);
        follower->is_new = gap || follower->is_purged || follower->is_set_back;
        if (follower->is_new)
            continue;
        table->position = follower->stored.at;
        table->old_definition = follower->stored.definition;
    }
    return HR_OK;
}

static hr_status examine(hr_graph_log *self, hr_error *err)
{
    const hr_log_ops *ops = self->log.ops;
    hr_tables tables = {0};
    hr_texts problems = {0};
    bool has_new = false;
    HR_TRY(ops->find_problems(self->log.handle, &self->tables, &problems, err));
    if (problems.count)
        return hr_fail(err, HR_ERR_USAGE, "the log of this source cannot be followed yet: %s",
                       hr_join(&self->run.arena, &problems, "; also, "));
    HR_EACH (table, &self->tables) {
        *HR_PUSH(&self->run.arena, &tables) = table->table;
        has_new |= !table->position;
    }
    if (ops->subscribe && (has_new || self->job.job_tables != tables.count))
        HR_TRY(ops->subscribe(self->log.handle, &self->tables, err));
    HR_TRY(has_new ? ops->pin(self->log.handle, self->source.handle, &tables, &self->pin, err)
                   : self->source.connector->source->describe(self->source.handle, &tables, err));
    for (size_t i = 0; i < tables.count; i++)
        self->tables.items[i].table = tables.items[i];
    return ops->examine(self->log.handle, &self->tables, err);
}

/* The changes are collapsed by the columns that tell one node or edge from another. So when one of those changes, the
 * old node or edge is deleted. */
static hr_status choose_key(hr_graph_log *self, const hr_graph_follower *follower, hr_table_changes *changes,
                            hr_error *err)
{
    hr_arena *arena = &self->run.arena;
    const hr_logged_table *logged = table_of(self, follower);
    const hr_table *table = &logged->table;
    const hr_texts *unique = logged->key.count || !table->key_is_unique ? &logged->key : &table->key;
    hr_graph_properties identity = hr_graph_identity(arena, &follower->mapping->shape);
    hr_texts columns = {0};
    changes->columns = table->fields.count;
    HR_EACH (part, &identity) {
        const hr_field *field = hr_fields_find(&table->fields, part->column);
        if (!field)
            return hr_fail(err, HR_ERR_USAGE, "%s has no column \"%s\"", table->label, part->column);
        *HR_PUSH(arena, &columns) = field->name;
        *HR_PUSH(arena, &changes->key) = (size_t)(field - table->fields.items);
    }
    if (!unique->count)
        return hr_fail(err, HR_ERR_USAGE,
                       "%s has no primary key, so a delete could remove what another row still stands for; give it one",
                       table->label);
    if (!hr_texts_contain_all(&columns, unique))
        return hr_fail(err, HR_ERR_USAGE,
                       "a delete could remove what another row still stands for; let the mapping's `key`, or an "
                       "edge's ends, have the key of %s, which is %s",
                       table->label, hr_join(arena, unique, ", "));
    if (!logged->has_old_rows && !hr_texts_contain_all(&logged->key, &columns))
        return hr_fail(err, HR_ERR_USAGE,
                       "the log names a row of %s by %s alone, and its old edge is found by %s: ALTER TABLE %s "
                       "REPLICA IDENTITY FULL",
                       table->label, hr_join(arena, &logged->key, ", "), hr_join(arena, &columns, ", "),
                       table->relation);
    return HR_OK;
}

static hr_table_changes *changes_of(const hr_graph_log *self, const hr_graph_follower *follower)
{
    return &self->spool.tables[follower - self->followers.items];
}

static hr_status take(void *user, const hr_row_change *change, hr_error *err)
{
    hr_graph_log *self = user;
    if (change->kind == HR_LOG_TRUNCATE)
        return fail_missed(self, &self->tables.items[change->table], "it was truncated", err);
    HR_EACH (follower, &self->followers) {
        hr_row_change own = *change;
        own.table = (size_t)(follower - self->followers.items);
        if (follower->table == change->table && !follower->is_new)
            HR_TRY(hr_collapse_take(&self->spool, &own, err));
    }
    return HR_OK;
}

static hr_status check_not_stale(hr_graph_log *self, hr_error *err)
{
    HR_EACH (table, &self->tables)
        if (table->position && table->stale)
            return fail_missed(self, table, table->stale, err);
    return HR_OK;
}

static hr_status read_changes(hr_graph_log *self, hr_error *err)
{
    hr_log_read read = {self->start, self->pin, .take = take, self, &self->run.arena, self->pin};
    bool any_follows = false;
    HR_EACH (table, &self->tables)
        any_follows |= table->position != NULL;
    HR_TRY(check_not_stale(self, err));
    if (any_follows)
        HR_TRY(self->log.ops->read(self->log.handle, &read, err));
    HR_TRY(check_not_stale(self, err));
    if (read.is_outdated) {
        hr_error_set(err, HR_ERR_SERVER, "a table was altered while its log was read; run this again");
        return hr_error_transient(err);
    }
    self->end = hr_text_copy(&self->run.arena, read.end);
    return hr_collapse_seal(&self->spool, err);
}

hr_status hr_graph_log_read(hr_graph_log *self, hr_error *err)
{
    hr_run *run = &self->run;
    run->request = self->followers.items->request;
    hr_run_start(run);
    HR_TRY(hr_source_open(run, HR_SOURCE_SIDE, &self->source, err));
    if (!self->source.connector->log)
        return hr_fail(err, HR_ERR_USAGE, "`mode: cdc` follows the log of PostgreSQL or MySQL, and this is a %s source",
                       self->source.connector->name);
    HR_TRY(read_positions(self, err));
    HR_TRY(resume(self, err));
    HR_TRY(examine(self, err));
    hr_source_cleanup(&self->source);
    self->spool = (hr_change_spool){&run->arena, HR_NEW(&run->arena, hr_table_changes, self->followers.count)};
    HR_EACH (follower, &self->followers)
        if (choose_key(self, follower, changes_of(self, follower), err) != HR_OK)
            return hr_error_prepend(err, "mapping %s: ", name_of(follower));
    return read_changes(self, err);
}

hr_table *hr_graph_log_changes(hr_graph_log *self, const hr_graph_follower *follower)
{
    const hr_logged_table *logged = table_of(self, follower);
    const hr_change_supply supply = {self->log.ops->decoder, self->log.handle, logged, &self->spool,
                                     changes_of(self, follower)};
    if (!supply.changes->rows)
        return NULL;
    hr_table *table = hr_arena_copy(&self->run.arena, &logged->table, sizeof *table);
    table->is_described = true;
    hr_change_supply_attach(&self->run.arena, &supply, table);
    return table;
}

static void set_positions(hr_graph_log *self, bool has_ended)
{
    hr_log_position *job = &self->job;
    job->round++;
    job->members = self->graph;
    job->job_tables = self->tables.count;
    job->is_kept = self->log.ops->remove != NULL;
    job->from = has_ended ? self->end : self->start ? self->start : self->pin;
    job->time = has_ended ? self->run.started_at : job->time;
    HR_EACH (follower, &self->followers) {
        const hr_logged_table *table = table_of(self, follower);
        bool stays = !has_ended && table->position;
        job->at = stays ? table->position : self->end;
        job->definition = stays ? table->old_definition : table->definition;
        job->options = table->table.label;
        follower->progress->log = hr_log_position_format(&self->run.arena, job);
    }
}

hr_status hr_graph_log_retain(hr_graph_log *self, hr_error *err)
{
    self->is_unclaimed = !self->start && self->log.ops->retain;
    if (self->is_unclaimed)
        HR_TRY(self->log.ops->retain(self->log.handle, err));
    set_positions(self, false);
    return HR_OK;
}

void hr_graph_log_advance(hr_graph_log *self)
{
    set_positions(self, true);
}

hr_status hr_graph_log_confirm(hr_graph_log *self, hr_error *err)
{
    return self->log.ops->confirm ? self->log.ops->confirm(self->log.handle, self->end, err) : HR_OK;
}

hr_log_progress hr_graph_log_measure(const hr_graph_log *self)
{
    hr_log_lag lag;
    if (!self->job.time || !self->is_connected ||
        self->log.ops->measure(self->log.handle, self->job.from, &lag, &(hr_error){0}) != HR_OK)
        lag = (hr_log_lag){0};
    return hr_log_progress_of(self->job.time, &lag);
}

void hr_graph_log_cleanup(hr_graph_log *self)
{
    hr_error err;
    if (self->is_unclaimed) {
        self->run.sides[HR_SOURCE_SIDE] = hr_context_for_cleanup(&self->run.context);
        if (self->log.ops->remove(self->log.handle, &err) != HR_OK)
            hr_log(&self->run.context, HR_LEVEL_WARNING, "%s is left on the source, and the next run will reuse it: %s",
                   self->job.log, err.message);
    }
    hr_change_spool_cleanup(&self->spool);
    hr_source_cleanup(&self->source);
    hr_open_log_cleanup(&self->log);
    hr_arena_cleanup(&self->run.arena);
}

hr_status hr_graph_log_remove(const hr_context *context, const hr_request *request, const char *position, hr_error *err)
{
    HR_AUTO(hr_graph_log) self = {{request, *context}};
    hr_log_lag lag;
    hr_run_start(&self.run);
    HR_TRY(hr_log_position_parse(&self.run.arena, position, &self.job, err));
    if (!self.job.is_kept)
        return HR_OK;
    const hr_connector *connector;
    HR_TRY(hr_run_find_connector(&self.run, HR_SOURCE_SIDE, &connector, err));
    lag.is_kept = connector->log && connector->log->remove;
    if (lag.is_kept) {
        HR_TRY(hr_open_log_init(&self.log, &self.run, self.job.log, err));
        HR_TRY(connector->log->measure(self.log.handle, self.job.from, &lag, err));
        HR_TRY(connector->log->remove(self.log.handle, err));
    }
    if (lag.is_kept)
        hr_log(context, HR_LEVEL_INFO, "no mapping follows the log any more, so %s are removed",
               hr_log_objects(&self.run.arena, connector->log, self.job.log));
    else
        hr_log(context, HR_LEVEL_WARNING, "%s is not on this source; if an earlier one still has it, drop it by hand",
               self.job.log);
    return HR_OK;
}
