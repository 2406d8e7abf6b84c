#include "connectors/clickhouse/partitions.h"

#include <stdlib.h>

enum {
    /* Between our last look at a partition and its replacement, a writer goes unnoticed. Few at once keep that short.
     */
    PARTITIONS_AT_ONCE = 32,
    MOST_REBUILDS = 5,
};

typedef struct replacement {
    hr_ch_change *change;
    hr_ch_client *client;
    const char *target, *rows;
    const char *doomed; /* the condition on an old row to go; NULL where all of a partition's do */

    hr_rows versions;   /* of the target's partitions, before we read them */
    hr_texts losing;    /* those with rows that must go */
    hr_texts concerned; /* those that gain rows, and then the rest of those that lose some */
    const char *source; /* has them as they should be */
    hr_texts filled;    /* those of them that have rows there */
    bool was_overtaken; /* another writer has changed one */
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
        self.doomed = hr_format(client->arena, "(%s) IN (SELECT %s FROM %s)", key, key, self.rows);
    else if (change->scope)
        self.doomed = hr_format(client->arena, "(%s\n)", change->scope);
    self.source = self.rows;
    return self;
}

static hr_status list_partitions(hr_ch_client *client, const char *rows, hr_texts *ids, hr_error *err)
{
    *ids = (hr_texts){0};
    return hr_ch_query_column(
        client, hr_format(client->arena, "SELECT DISTINCT _partition_id FROM %s ORDER BY 1", rows), ids, err);
}

static int compare_first_cells(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *const *look_up(const hr_texts *sorted, size_t width, const char *id)
{
    if (!sorted->count)
        return NULL;
    return (const char *const *)bsearch((const void *)&id, (const void *)sorted->items, sorted->count / width,
                                        width * sizeof *sorted->items, compare_first_cells);
}

/* An insert, a mutation or a dropped part changes a partition's version, and a merge does not. */
static hr_status read_versions(const replacement *self, hr_rows *versions, hr_error *err)
{
    hr_ch_client *client = self->client;
    const hr_table *target = self->change->target;
    return hr_ch_query(client,
                       hr_format(client->arena,
                                 "SELECT replaceRegexpOne(partition_id, '^patch-[0-9a-f]+-', '') AS id, "
                                 "toString((max(greatest(max_block_number, toInt64(data_version))), %s)) "
                                 "FROM system.parts WHERE %s AND rows > 0 GROUP BY id ORDER BY id",
                                 hr_ch_sheds_rows(target->detail) ? "0" : "sum(rows)",
                                 hr_ch_parts_condition(client, target)),
                       versions, err);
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
        if (context->timeout > 0 && hr_now() - since > context->timeout)
            return hr_fail(err, HR_ERR_SERVER, "a mutation of %s ran for longer than --timeout; see system.mutations",
                           self->change->target->label);
        if (!tries)
            hr_log(context, HR_LEVEL_INFO, "waiting: a mutation of the target is under way");
        HR_TRY(hr_context_back_off(context, HR_MIN(tries, 4), err));
    }
}

static hr_status look_for_writers(replacement *self, const hr_texts *ids, hr_error *err)
{
    hr_rows now;
    uint64_t mutations;
    HR_TRY(catch_up(self, err));
    HR_TRY(count_mutations(self, &mutations, err));
    HR_TRY(read_versions(self, &now, err));
    self->was_overtaken = mutations > 0;
    HR_EACH (id, ids) {
        const char *const *was = look_up(&self->versions.cells, 2, *id), *const *is = look_up(&now.cells, 2, *id);
        self->was_overtaken |= !hr_text_equal(was ? was[1] : NULL, is ? is[1] : NULL);
    }
    return HR_OK;
}

static const char *doomed_rows(const replacement *self, const char *relation)
{
    return hr_format(self->client->arena, "%s AS %s WHERE %s", relation,
                     hr_ch_name(self->client, self->change->target->name), self->doomed);
}

static hr_status find_concerned(replacement *self, hr_error *err)
{
    HR_TRY(list_partitions(self->client, self->rows, &self->filled, err));
    if (self->change->mode != HR_MODE_REPLACE_PARTITIONS)
        HR_TRY(list_partitions(self->client, self->doomed ? doomed_rows(self, self->target) : self->target,
                               &self->losing, err));
    hr_texts_extend(self->client->arena, &self->concerned, &self->filled);
    HR_EACH (id, &self->losing)
        if (!look_up(&self->filled, 1, *id))
            *HR_PUSH(self->client->arena, &self->concerned) = *id;
    return HR_OK;
}

static hr_texts group_at(const hr_texts *ids, size_t start)
{
    return (hr_texts){ids->items + start, HR_MIN(ids->count - start, PARTITIONS_AT_ONCE)};
}

/* REPLACE refuses to take a partition from a table that lacks it. */
static const char *replace_statement(hr_ch_client *client, const char *to, const char *from, const hr_texts *ids,
                                     const hr_texts *filled)
{
    hr_texts clauses = {0};
    HR_EACH (id, ids) {
        if (look_up(filled, 1, *id))
            hr_texts_add(client->arena, &clauses, "REPLACE PARTITION ID %s FROM %s", hr_ch_literal(client, *id), from);
        else
            hr_texts_add(client->arena, &clauses, "DROP PARTITION ID %s", hr_ch_literal(client, *id));
    }
    return hr_format(client->arena, "ALTER TABLE %s %s", to, hr_join(client->arena, &clauses, ", "));
}

static hr_ch_recipe twin_recipe(const replacement *self, const char *ending)
{
    hr_ch_client *client = self->client;
    const char *stem = hr_format(client->arena, HR_STAGE_PREFIX "%s_", client->endpoint.run);
    hr_ch_recipe recipe = hr_ch_recipe_for(client, self->change->target, stem, ending);
    hr_ch_recipe_twin(client, self->change->target, &recipe);
    return recipe;
}

/* For a twin with some of the target's partitions, as they are at this moment and whatever a row policy hides. */
static hr_ch_recipe link_recipe(const replacement *self, const char *ending, const hr_texts *ids)
{
    hr_ch_recipe recipe = twin_recipe(self, ending);
    for (size_t start = 0; start < ids->count; start += PARTITIONS_AT_ONCE) {
        hr_texts group = group_at(ids, start), clauses = {0};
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
    const char *staying = hr_format(client->arena, "%s AS %s WHERE NOT ifNull(%s, 0)%s", old,
                                    hr_ch_name(client, self->change->target->name), self->doomed, order);
    hr_ch_add_transfer(client, self->source, staying, &self->change->columns, statements);
    hr_ch_add_transfer(client, self->source, self->rows, NULL, statements);
}

static hr_status rebuild(replacement *self, hr_error *err)
{
    hr_ch_client *client = self->client;
    hr_texts intact = {0}, filling = {0};
    HR_EACH (id, &self->filled)
        if (!look_up(&self->losing, 1, *id))
            *HR_PUSH(client->arena, &intact) = *id;
    hr_ch_recipe old = link_recipe(self, "old", &self->losing), rebuilt = link_recipe(self, "rebuilt", &intact);
    self->source = rebuilt.relation;
    HR_TRY(hr_ch_follow(client, &old, err));
    HR_TRY(hr_ch_follow(client, &rebuilt, err));

    const char *const *expected;
    HR_TRY(hr_ch_query_row(client,
                           hr_format(client->arena,
                                     "SELECT (SELECT count() FROM %s) + (SELECT count() FROM %s) + "
                                     "(SELECT count() FROM %s) - (SELECT count() FROM %s)",
                                     self->source, self->rows, old.relation, doomed_rows(self, old.relation)),
                           &expected, err));
    add_filling(self, old.relation, &filling);
    HR_EACH (statement, &filling)
        HR_TRY(hr_ch_query(client, *statement, NULL, err));
    uint64_t found;
    HR_TRY(hr_ch_count(client, self->source, &found, err));
    HR_TRY(hr_sql_confirm_rows("in the rebuilt partitions", hr_cell_count(expected[0]), found, err));
    return list_partitions(client, self->source, &self->filled, err);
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
                  self->rows, key, key, doomed_rows(self, self->target), self->rows, key, key, self->rows);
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

static hr_status send_ahead(replacement *self, const char *movers, hr_error *err)
{
    hr_texts statements = {0};
    hr_ch_add_transfer(self->client, self->target, movers, NULL, &statements);
    HR_EACH (statement, &statements)
        HR_TRY(hr_ch_query_once(self->client, *statement, err));
    return read_versions(self, &self->versions, err);
}

static hr_status put_in_place(replacement *self, const char *movers, hr_error *err)
{
    hr_ch_change *change = self->change;
    bool was_begun = change->was_begun;
    if (self->client->is_cloud)
        HR_TRY(hr_ch_query(self->client, hr_ch_sync_statement(self->client, self->source), NULL, err));
    HR_TRY(hr_ch_change_begin(change, self->concerned.count == 1, err));
    for (size_t start = 0; start < self->concerned.count; start += PARTITIONS_AT_ONCE) {
        hr_texts group = group_at(&self->concerned, start);
        if (self->doomed)
            HR_TRY(look_for_writers(self, start ? &group : &self->concerned, err));
        if (self->was_overtaken && !start && !was_begun) {
            HR_TRY(hr_ch_change_end(change, err));
            change->was_begun = false;
        }
        if (self->was_overtaken)
            return HR_OK;
        if (movers && !start)
            HR_TRY(send_ahead(self, movers, err));
        HR_TRY(hr_ch_query_once(
            self->client, replace_statement(self->client, self->target, self->source, &group, &self->filled), err));
    }
    return HR_OK;
}

static hr_status replace_once(replacement *self, hr_error *err)
{
    hr_ch_change *change = self->change;
    const char *movers = NULL;
    HR_TRY(catch_up(self, err));
    if (self->doomed) {
        HR_TRY(wait_for_mutations(self, err));
        HR_TRY(read_versions(self, &self->versions, err));
    }
    if (change->recipe && !change->was_begun)
        HR_TRY(hr_ch_follow(self->client, change->recipe, err));
    HR_TRY(find_concerned(self, err));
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
    return hr_ch_persist(&change->sink->client, try_replacing, change, err);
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
        self.source = rebuilt.relation;
        hr_texts_extend(client->arena, statements, &old.statements);
        hr_texts_extend(client->arena, statements, &rebuilt.statements);
        add_filling(&self, old.relation, statements);
    }
    *HR_PUSH(client->arena, statements) = replace_statement(client, self.target, self.source, &each, &each);
    if (change->mode == HR_MODE_REPLACE)
        *HR_PUSH(client->arena, statements) =
            replace_statement(client, self.target, self.source,
                              &(hr_texts){(const char *[]){"<each other partition>"}, 1}, &(hr_texts){0});
}
