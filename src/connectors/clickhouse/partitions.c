#include "connectors/clickhouse/partitions.h"

#include "connectors/clickhouse/progress.h"

#define IDENTITY HR_OWN_PREFIX "identity"
#define GOES HR_OWN_PREFIX "goes"

enum { MOST_REBUILDS = 5 };

typedef struct replacement {
    hr_ch_change *change;
    hr_ch_client *client;
    const char *target, *rows;
    const char *doomed; /* the condition on an old row to go; NULL where all of a partition's do */

    hr_ch_versions versions; /* of the target's partitions, before we read them */
    hr_texts losing;         /* those with rows that must go */
    hr_texts concerned;      /* those that gain rows, and then the rest of those that lose some */
    const char *source;      /* the bare name of the table that has them as they should be */
    hr_texts filled;         /* those of them that have rows there */
    bool was_overtaken;      /* another writer has changed one */
} replacement;

const char *hr_ch_key_expression(hr_ch_client *client, const hr_fields *fields, const hr_texts *key)
{
    hr_texts parts = {0};
    HR_EACH (column, key) {
        const char *name = hr_ch_name(client, *column);
        const hr_field *field = hr_fields_find(fields, *column);
        /* Not by transform_null_in, which would change what the user's own IN means. */
        if (!field || field->type->nullable)
            hr_texts_add(client->arena, &parts, "isNull(%s), ifNull(%s, defaultValueOfArgumentType(assumeNotNull(%s)))",
                         name, name, name);
        else
            *HR_PUSH(client->arena, &parts) = name;
    }
    return hr_join(client->arena, &parts, ", ");
}

static replacement start(hr_ch_change *change)
{
    hr_ch_client *client = &change->sink->client;
    replacement self = {change, client, change->target->relation, hr_ch_change_rows(change)};
    const char *key = hr_ch_key_expression(client, &change->target->fields, &change->key);
    if (change->key.count)
        self.doomed = hr_format(client->arena, "(%s) IN (SELECT %s FROM %s)", key, key, change->keyed_rows);
    else if (change->scope)
        self.doomed = hr_format(client->arena, "(%s\n)", change->scope);
    self.source = change->rows;
    return self;
}

static const char *source_of(const replacement *self)
{
    return hr_ch_relation(self->client, self->change->target->schema, self->source);
}

/* A mutation that is still under way would miss the parts that we put in place of its own. */
static hr_status count_mutations(const replacement *self, uint64_t *count, hr_error *err)
{
    const hr_table *target = self->change->target;
    return hr_ch_count(
        self->client,
        hr_format(self->client->arena, "system.mutations WHERE database = %s AND table = %s AND NOT is_done",
                  hr_ch_literal(self->client, target->schema), hr_ch_literal(self->client, target->name)),
        count, err);
}

static hr_status catch_up(const replacement *self, hr_error *err)
{
    if (!hr_ch_is_replicated(self->change->target->detail))
        return HR_OK;
    return hr_ch_query(self->client, hr_ch_sync_statement(self->client, self->target), NULL, err);
}

static hr_status wait_for_mutations(const replacement *self, hr_error *err)
{
    const hr_context *context = &self->client->context;
    double since = hr_now();
    for (unsigned tries = 0;; tries++) {
        uint64_t count;
        HR_TRY(count_mutations(self, &count, err));
        if (!count)
            return HR_OK;
        HR_TRY(hr_context_wait_turn(context, "a mutation", self->change->target->label, since, tries, err));
    }
}

static hr_status look_for_writers(replacement *self, const hr_texts *ids, hr_error *err)
{
    hr_ch_versions now;
    uint64_t mutations;
    HR_TRY(catch_up(self, err));
    HR_TRY(count_mutations(self, &mutations, err));
    HR_TRY(hr_ch_read_versions(self->change, &now, err));
    self->was_overtaken = mutations > 0;
    HR_EACH (id, ids)
        self->was_overtaken |= !hr_text_equal(hr_ch_version_of(&self->versions, *id), hr_ch_version_of(&now, *id));
    return HR_OK;
}

/* What follows FROM. The user's scope may call the table by its name. */
static const char *rows_where(const replacement *self, const char *relation, const char *condition)
{
    return hr_format(self->client->arena, "%s AS %s WHERE %s", relation,
                     hr_ch_name(self->client, self->change->target->name), condition);
}

/* Whether rows that a merge would make one could differ in what the key or the scope looks at. */
static bool may_split_versions(const hr_ch_change *change)
{
    bool is_within_sorting_key = change->key.count > 0;
    HR_EACH (column, &change->key)
        is_within_sorting_key &= hr_texts_contain(&change->target->key, *column);
    return hr_ch_collapses(change->target->detail) && !is_within_sorting_key;
}

/* The condition on a row of the target, or of a twin with some of its partitions, to go. Rows that a merge would make
 * one go or stay together: by the merged row, or where they cancel out, if any of them is doomed. */
static const char *doom_in(const replacement *self, const char *relation)
{
    hr_arena *arena = self->client->arena;
    const hr_ch_table *target = self->change->target->detail;
    if (!may_split_versions(self->change))
        return self->doomed;
    /* A replicated table's twin has no engine that merges. */
    if (hr_ch_is_replicated(target))
        relation = self->target;
    const char *identity = hr_ch_row_hash(
        self->client, hr_format(arena, "_partition_id%s%s", *target->sorting_key ? ", " : "", target->sorting_key));
    const char *unmerged = rows_where(self, relation, self->doomed);
    return hr_format(arena,
                     "(%s IN (SELECT " IDENTITY " FROM (SELECT %s AS " IDENTITY ", ifNull(%s, 0) != 0 AS " GOES " "
                     "FROM %s AS %s FINAL WHERE " GOES " OR " IDENTITY " IN (SELECT %s FROM %s) "
                     "SETTINGS do_not_merge_across_partitions_select_final = 1 UNION ALL SELECT %s, 1 FROM %s) "
                     "GROUP BY " IDENTITY " HAVING min(" GOES ")))",
                     identity, identity, self->doomed, relation, hr_ch_name(self->client, self->change->target->name),
                     identity, unmerged, identity, unmerged);
}

static const char *doomed_rows(const replacement *self, const char *relation)
{
    return rows_where(self, relation, doom_in(self, relation));
}

/* `among` is NULL for all. */
static hr_status find_concerned(replacement *self, const hr_texts *among, hr_error *err)
{
    hr_ch_client *client = self->client;
    self->concerned = (hr_texts){0};
    HR_TRY(hr_ch_list_partitions(client, self->rows, &self->filled, err));
    if (self->change->mode != HR_MODE_REPLACE_PARTITIONS)
        HR_TRY(hr_ch_list_partitions(client, self->doomed ? doomed_rows(self, self->target) : self->target,
                                     &self->losing, err));
    HR_EACH (id, &self->filled)
        if (!among || hr_texts_contain(among, *id))
            *HR_PUSH(client->arena, &self->concerned) = *id;
    HR_EACH (id, &self->losing)
        if (!hr_ch_sorted_contain(&self->filled, *id) && (!among || hr_texts_contain(among, *id)))
            *HR_PUSH(client->arena, &self->concerned) = *id;
    return HR_OK;
}

/* REPLACE refuses to take a partition from a table that lacks it. */
static const char *replace_statement(hr_ch_client *client, const char *to, const char *from, const hr_texts *ids,
                                     const hr_texts *filled)
{
    hr_texts clauses = {0};
    HR_EACH (id, ids) {
        if (hr_ch_sorted_contain(filled, *id))
            hr_texts_add(client->arena, &clauses, "REPLACE PARTITION ID %s FROM %s", hr_ch_literal(client, *id), from);
        else
            hr_texts_add(client->arena, &clauses, "DROP PARTITION ID %s", hr_ch_literal(client, *id));
    }
    return hr_format(client->arena, "ALTER TABLE %s %s", to, hr_join(client->arena, &clauses, ", "));
}

static hr_ch_recipe twin_recipe(const replacement *self, const char *ending)
{
    hr_ch_client *client = self->client;
    const char *stem = hr_format(client->arena, "%s_round%u_", self->change->stem, self->change->rounds_begun);
    hr_ch_recipe recipe = hr_ch_recipe_for(client, self->change->target, stem, ending);
    hr_ch_recipe_twin(client, self->change->target, &recipe);
    return recipe;
}

/* For a twin with some of the target's partitions, as they are at this moment and whatever a row policy hides. */
static hr_ch_recipe link_recipe(const replacement *self, const char *ending, const hr_texts *ids)
{
    hr_ch_recipe recipe = twin_recipe(self, ending);
    for (size_t start = 0; start < ids->count; start += HR_CH_PARTITIONS_AT_ONCE) {
        hr_texts group = hr_ch_group_at(ids, start), clauses = {0};
        HR_EACH (id, &group)
            hr_texts_add(self->client->arena, &clauses, "ATTACH PARTITION ID %s FROM %s",
                         hr_ch_literal(self->client, *id), self->target);
        hr_texts_add(self->client->arena, &recipe.statements, "ALTER TABLE %s %s", recipe.relation,
                     hr_join(self->client->arena, &clauses, ", "));
    }
    return recipe;
}

/* Adds the statements that give the source the old rows that stay, and then the new ones. */
static void add_filling(const replacement *self, const char *old, hr_texts *statements)
{
    hr_ch_client *client = self->client;
    /* Of the rows of a key that are not merged yet, the one inserted last wins. */
    const char *order = hr_ch_collapses(self->change->target->detail)
                            ? " ORDER BY toInt64(splitByChar('_', _part)[2]), _part_offset "
                              "SETTINGS max_insert_threads = 1, max_bytes_before_external_sort = 1000000000"
                            : "";
    const char *staying =
        rows_where(self, old, hr_format(client->arena, "NOT ifNull(%s, 0)%s", doom_in(self, old), order));
    hr_ch_add_transfer(client, source_of(self), staying, &self->change->columns, statements);
    hr_ch_add_transfer(client, source_of(self), self->rows, NULL, statements);
}

/* The server tests constraints only on rows that it writes, so an old row can break one that was added later. */
static hr_status blame_old_row(const replacement *self, hr_error *err)
{
    return hr_fail(err, HR_ERR_SERVER,
                   "an old row of %s, which is not of this load but must be copied to rebuild its partition, breaks a "
                   "constraint of the table; mend that row, or drop the constraint: %s",
                   self->change->target->label, err->message);
}

static hr_status rebuild(replacement *self, hr_error *err)
{
    hr_ch_client *client = self->client;
    hr_texts intact = {0}, filling = {0};
    HR_EACH (id, &self->filled)
        if (!hr_ch_sorted_contain(&self->losing, *id))
            *HR_PUSH(client->arena, &intact) = *id;
    hr_ch_recipe old = link_recipe(self, "old", &self->losing), rebuilt = link_recipe(self, "rebuilt", &intact);
    self->source = rebuilt.name;
    HR_TRY(hr_ch_follow(client, &old, err));
    HR_TRY(hr_ch_follow(client, &rebuilt, err));

    const char *const *expected;
    HR_TRY(hr_ch_query_row(client,
                           hr_format(client->arena,
                                     "SELECT (SELECT count() FROM %s) + (SELECT count() FROM %s) + "
                                     "(SELECT count() FROM %s) - (SELECT count() FROM %s)",
                                     rebuilt.relation, self->rows, old.relation, doomed_rows(self, old.relation)),
                           &expected, err));
    add_filling(self, old.relation, &filling);
    HR_EACH (statement, &filling)
        if (hr_ch_query(client, *statement, NULL, err) != HR_OK)
            return strstr(err->message, "(VIOLATED_CONSTRAINT)") ? blame_old_row(self, err) : err->status;
    uint64_t found;
    HR_TRY(hr_ch_count(client, rebuilt.relation, &found, err));
    HR_TRY(hr_sql_confirm_rows("in the rebuilt partitions", hr_cell_count(expected[0]), found, err));
    return hr_ch_list_partitions(client, rebuilt.relation, &self->filled, err);
}

/* A key that leaves a partition which also gains rows would be missing until its new partition had its turn. The new
 * rows of such keys are found here, to be attached ahead of the rest. */
static hr_status gather_movers(const replacement *self, const char **movers, hr_error *err)
{
    hr_ch_client *client = self->client;
    const char *key = hr_ch_key_expression(client, &self->change->target->fields, &self->change->key);
    const char *rows =
        hr_format(client->arena,
                  "%s WHERE (%s) IN (SELECT %s FROM %s AND _partition_id IN (SELECT _partition_id FROM %s) "
                  "AND (%s, _partition_id) NOT IN (SELECT %s, _partition_id FROM %s))",
                  self->rows, key, key, rows_where(self, self->target, self->doomed), self->rows, key, key, self->rows);
    uint64_t count;
    HR_TRY(hr_ch_count(client, rows, &count, err));
    if (!count)
        return HR_OK;
    hr_ch_recipe recipe = twin_recipe(self, "movers");
    *HR_PUSH(client->arena, &recipe.statements) =
        hr_ch_insert_statement(client, recipe.relation, &self->change->columns, rows);
    *movers = recipe.relation;
    return hr_ch_follow(client, &recipe, err);
}

static hr_status begin_round(const replacement *self, hr_error *err)
{
    hr_ch_change *change = self->change;
    change->round = (hr_ch_round){self->source, self->concerned};
    HR_EACH (id, &self->concerned)
        *HR_PUSH(self->client->arena, &change->round.versions) = hr_ch_version_of(&self->versions, *id);
    return hr_ch_change_begin(change, self->concerned.count == 1, err);
}

static hr_status send_ahead(replacement *self, const char *movers, hr_error *err)
{
    hr_ch_change *change = self->change;
    bool had_changed = change->has_changed;
    change->has_changed = true;
    HR_TRY(begin_round(self, err));
    HR_TRY(look_for_writers(self, &self->concerned, err));
    if (self->was_overtaken) {
        change->has_changed = had_changed;
        return HR_OK;
    }
    hr_texts statements = {0};
    hr_ch_add_transfer(self->client, self->target, movers, NULL, &statements);
    HR_EACH (statement, &statements)
        HR_TRY(hr_ch_query_once(self->client, *statement, err));
    return hr_ch_read_versions(change, &self->versions, err);
}

static hr_status replace_concerned(replacement *self, bool heeds_writers, hr_error *err)
{
    hr_ch_change *change = self->change;
    for (size_t start = 0; start < self->concerned.count; start += HR_CH_PARTITIONS_AT_ONCE) {
        hr_texts group = hr_ch_group_at(&self->concerned, start);
        if (heeds_writers)
            HR_TRY(look_for_writers(self, start ? &group : &self->concerned, err));
        if (self->was_overtaken)
            return HR_OK;
        change->round.sent = HR_MAX(change->round.sent, start + group.count);
        HR_TRY(hr_ch_query_once(
            self->client, replace_statement(self->client, self->target, source_of(self), &group, &self->filled), err));
        change->has_changed = true;
    }
    return HR_OK;
}

static hr_status put_in_place(replacement *self, const char *movers, hr_error *err)
{
    if (self->client->is_cloud)
        HR_TRY(hr_ch_query(self->client, hr_ch_sync_statement(self->client, source_of(self)), NULL, err));
    if (movers)
        HR_TRY(send_ahead(self, movers, err));
    if (!self->was_overtaken) {
        HR_TRY(begin_round(self, err));
        HR_TRY(replace_concerned(self, self->doomed != NULL, err));
    }
    return self->was_overtaken && !self->change->has_changed ? hr_ch_change_call_off(self->change, err) : HR_OK;
}

static hr_status read_target(replacement *self, const hr_texts *among, hr_error *err)
{
    HR_TRY(self->doomed ? wait_for_mutations(self, err) : HR_OK);
    HR_TRY(hr_ch_read_versions(self->change, &self->versions, err));
    if (self->change->recipe)
        HR_TRY(hr_ch_follow(self->client, self->change->recipe, err));
    return find_concerned(self, among, err);
}

/* No part can be linked while a patch to it is pending. Applying one changes the partition's version. */
static hr_status apply_patches(replacement *self, const hr_texts *among, hr_error *err)
{
    hr_ch_client *client = self->client;
    hr_texts statements = {0};
    HR_EACH (id, &self->concerned)
        if (hr_ch_has_patches(&self->versions, *id))
            hr_texts_add(client->arena, &statements, "ALTER TABLE %s APPLY PATCHES IN PARTITION ID %s", self->target,
                         hr_ch_literal(client, *id));
    HR_EACH (statement, &statements)
        HR_TRY(hr_ch_query(client, *statement, NULL, err));
    return statements.count ? read_target(self, among, err) : HR_OK;
}

static hr_status replace_once(replacement *self, hr_error *err)
{
    hr_ch_change *change = self->change;
    const char *movers = NULL;
    hr_ch_progress earlier = {0};
    HR_TRY(catch_up(self, err));
    if (change->was_begun) {
        HR_TRY(hr_ch_find_progress(change, &earlier, err));
        if (!earlier.pending.count)
            return HR_OK;
        change->has_changed = earlier.has_changed;
        change->rounds_begun++;
    }
    /* Keys doom the same rows each time. A scope may go by the clock or by the table, and then miss our own rows. */
    const hr_texts *among = earlier.has_changed && !change->key.count ? &earlier.pending : NULL;
    HR_TRY(read_target(self, among, err));
    HR_TRY(self->doomed ? apply_patches(self, among, err) : HR_OK);
    if (!self->concerned.count)
        return HR_OK;
    if (change->key.count && self->filled.count > 1)
        HR_TRY(gather_movers(self, &movers, err));
    if (self->doomed)
        HR_TRY(rebuild(self, err));
    return put_in_place(self, movers, err);
}

static hr_status try_replacing(hr_ch_client *client, void *argument, hr_error *err)
{
    hr_ch_change *change = argument;
    for (unsigned tries = 1;; tries++) {
        replacement self = start(change);
        HR_TRY(replace_once(&self, err));
        if (!self.was_overtaken)
            return HR_OK;
        if (tries == MOST_REBUILDS)
            return hr_fail(
                err, HR_ERR_SERVER,
                "another writer changed a partition of %s during each of %d rebuilds, and replacing it would "
                "lose that writer's rows; pause the writer, or append to a ReplacingMergeTree",
                change->target->label, MOST_REBUILDS);
        hr_log(&client->context, HR_LEVEL_INFO, "rebuilding again: another writer has changed the target");
        HR_TRY(hr_context_back_off(&client->context, tries - 1, err));
    }
}

hr_status hr_ch_replace_partitions(hr_ch_change *change, hr_error *err)
{
    hr_ch_client *client = &change->sink->client;
    if (hr_ch_persist(client, try_replacing, change, err) == HR_OK)
        return HR_OK;
    hr_error later;
    hr_ch_progress progress;
    if (change->was_begun && !client->queries_open && hr_ch_find_progress(change, &progress, &later) == HR_OK &&
        !progress.has_changed && hr_ch_change_call_off(change, &later) != HR_OK)
        hr_log(&client->context, HR_LEVEL_DEBUG, "the next run will call the publish off: %s", later.message);
    return err->status;
}

typedef struct finish {
    hr_ch_change *change;
    hr_ch_ending *ending;
} finish;

static hr_status try_finish(hr_ch_client *client, void *argument, hr_error *err)
{
    const finish *task = argument;
    replacement self = start(task->change);
    hr_ch_progress progress;
    HR_TRY(catch_up(&self, err));
    HR_TRY(wait_for_mutations(&self, err));
    HR_TRY(hr_ch_find_progress(task->change, &progress, err));
    self.versions = progress.versions;
    self.concerned = progress.pending;
    self.was_overtaken = progress.is_overtaken;
    if (progress.has_changed && !progress.is_overtaken) {
        HR_TRY(hr_ch_list_partitions(client, self.rows, &self.filled, err));
        HR_TRY(hr_ch_lease_confirm(&task->change->sink->lease, err));
        HR_TRY(hr_ch_pass_point_of_no_return(client, err));
        HR_TRY(replace_concerned(&self, true, err));
    }
    *task->ending = !progress.has_changed ? HR_CH_CALLED_OFF : self.was_overtaken ? HR_CH_LEFT_TO_USER : HR_CH_FINISHED;
    return HR_OK;
}

hr_status hr_ch_finish_partitions(hr_ch_change *change, hr_ch_ending *ending, hr_error *err)
{
    return hr_ch_persist(&change->sink->client, try_finish, &(finish){change, ending}, err);
}

void hr_ch_show_partitions(const hr_ch_change *change, hr_texts *statements)
{
    replacement self = start((hr_ch_change *)change);
    hr_ch_client *client = self.client;
    hr_texts each = {0};
    hr_texts_add(client->arena, &each, "<each partition that %s rows>", self.doomed ? "gains or loses" : "has new");
    if (self.doomed) {
        hr_ch_recipe old =
            link_recipe(&self, "old", &(hr_texts){(const char *[]){"<each partition that loses rows>"}, 1});
        hr_ch_recipe rebuilt =
            link_recipe(&self, "rebuilt", &(hr_texts){(const char *[]){"<each that only gains rows>"}, 1});
        self.source = rebuilt.name;
        hr_texts_extend(client->arena, statements, &old.statements);
        hr_texts_extend(client->arena, statements, &rebuilt.statements);
        add_filling(&self, old.relation, statements);
    }
    *HR_PUSH(client->arena, statements) = replace_statement(client, self.target, source_of(&self), &each, &each);
    if (change->mode == HR_MODE_REPLACE)
        *HR_PUSH(client->arena, statements) =
            replace_statement(client, self.target, source_of(&self),
                              &(hr_texts){(const char *[]){"<each other partition>"}, 1}, &(hr_texts){0});
}
