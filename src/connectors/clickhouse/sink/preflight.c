#include "connectors/clickhouse/sink/preflight.h"

/* No table has this name, so a statement on it does no harm. Its error shows whether a grant is missing. */
#define NO_TABLE HR_OWN_PREFIX "none"

typedef struct grant {
    const char *words;
    bool is_on_target; /* so no other target needs it */
    const char *probe; /* for a server without CHECK GRANT; NULL where no harmless statement tells */
} grant;

typedef HR_LIST(grant) grants;

static void add(hr_arena *arena, grants *list, const char *privilege, const char *object, const char *probe)
{
    *HR_PUSH(arena, list) = (grant){hr_format(arena, "%s ON %s", privilege, object),
                                    !strstr(object, NO_TABLE) && !hr_text_starts(object, "system."), probe};
}

static void add_system_table(hr_arena *arena, grants *list, const char *table)
{
    add(arena, list, "SELECT", table, hr_format(arena, "SELECT 1 FROM %s LIMIT 0", table));
}

static void add_sync(hr_arena *arena, grants *list, const char *relation)
{
    add(arena, list, "SYSTEM SYNC REPLICA", relation, hr_format(arena, "SYSTEM SYNC REPLICA %s PULL", relation));
}

static grants needed_grants(hr_ch_client *client, const hr_writing *writing)
{
    hr_arena *arena = client->arena;
    const hr_ch_table *target = hr_ch_table_of(&writing->target.table);
    hr_ch_method method = hr_ch_load_of(writing)->method;
    const char *database = writing->target.table.schema, *none = hr_ch_relation(client, database, NO_TABLE);
    grants list = {0};
    if (method == HR_CH_DIRECT)
        return list;
    /* A grant on the database may be revoked for tables that are none of ours, so these ask for a name like ours. */
    add(arena, &list, "CREATE TABLE", none,
        hr_ch_replicates(client, database) ? NULL : hr_format(arena, "CREATE TABLE %s AS %s", none, none));
    add(arena, &list, "DROP TABLE", none, NULL);
    add(arena, &list, "SELECT", none, NULL);
    add(arena, &list, "INSERT", none, NULL);
    add(arena, &list, "ALTER DELETE", none, hr_format(arena, "ALTER TABLE %s DELETE WHERE 0", none));
    if (client->hides_tables)
        add(arena, &list, "CREATE ROW POLICY, DROP ROW POLICY", none, NULL);
    if (client->is_cloud || hr_ch_replicates(client, database))
        add_sync(arena, &list, none);
    if (!writing->target.exists || method == HR_CH_CUSTOM)
        return list;

    bool replaces_rows = method == HR_CH_PARTITIONS || method == HR_CH_IN_PLACE;
    add(arena, &list, "INSERT", writing->target.table.relation, NULL);
    if (replaces_rows)
        add(arena, &list, "ALTER DELETE", writing->target.table.relation, NULL);
    if (replaces_rows || target->sheds_rows)
        add_system_table(arena, &list, "system.parts");
    if (replaces_rows)
        add_system_table(arena, &list, "system.mutations");
    if (replaces_rows && target->is_replicated)
        add_sync(arena, &list, writing->target.table.relation);
    return list;
}

static hr_status try_out(hr_ch_client *client, const char *probe, bool *is_granted, hr_error *err)
{
    hr_status status = probe ? hr_ch_query(client, probe, NULL, err) : HR_OK;
    *is_granted = status == HR_OK || !hr_ch_failed_with(err, "ACCESS_DENIED");
    return status != HR_OK && (err->transient || status == HR_ERR_CANCELLED) ? status : HR_OK;
}

/* The grant as the user should give it: for the whole database where we asked for a table like ours. */
static const char *advice(hr_arena *arena, const char *words)
{
    const char *none = strstr(words, NO_TABLE);
    return none ? hr_format(arena, "GRANT %.*s.*",
                            (int)((const char *)memrchr(words, '.', (size_t)(none - words)) - words), words)
                : hr_format(arena, "GRANT %s", words);
}

/* Leaves out those that were asked for on behalf of another target. */
static grants unknown_grants(hr_ch_client *client, const hr_writing *writing, hr_texts *known)
{
    grants needed = needed_grants(client, writing), unknown = {0};
    HR_EACH (each, &needed) {
        if (hr_texts_contain(known, each->words))
            continue;
        *HR_PUSH(client->arena, &unknown) = *each;
        if (!each->is_on_target)
            *HR_PUSH(client->arena, known) = each->words;
    }
    return unknown;
}

/* Fails with every grant that is missing for this target. */
static hr_status check_one_by_one(hr_ch_sink *sink, const hr_writing *writing, const grants *unknown, hr_error *err)
{
    hr_ch_client *client = &sink->client;
    hr_arena *arena = client->arena;
    hr_texts missing = {0};
    HR_EACH (each, unknown) {
        bool is_granted;
        if (hr_ch_can_check_grants(client))
            HR_TRY(hr_ch_has_grants(client, &(hr_texts){&each->words, 1}, &is_granted, err));
        else
            HR_TRY(try_out(client, each->probe, &is_granted, err));
        if (!is_granted)
            *HR_PUSH(arena, &missing) = advice(arena, each->words);
    }
    bool cannot_hide = strstr(hr_join(arena, &missing, " "), "ROW POLICY") != NULL;
    bool cannot_see =
        hr_ch_database_of(sink, writing)->privacy.missing_grant && writing->target.exists && !writing->spec.direct;
    if (cannot_see)
        hr_texts_add(arena, &missing,
                     "to see whether the target hides rows or columns that its stage would show, GRANT %s",
                     hr_ch_database_of(sink, writing)->privacy.missing_grant);
    if (!missing.count)
        return HR_OK;
    return hr_fail(err, HR_ERR_SERVER, "--mode %s of %s needs rights that user \"%s\" lacks: %s%s",
                   hr_mode_names[writing->spec.mode], writing->target.table.label, client->server.user,
                   hr_join(arena, &missing, "; "), cannot_hide || cannot_see ? "; " HR_CH_PRIVACY_ADVICE : "");
}

static hr_status check_grants(hr_ch_sink *sink, const hr_writings *writings, hr_error *err)
{
    hr_ch_client *client = &sink->client;
    grants *unknown = HR_NEW(client->arena, grants, writings->count);
    hr_texts all = {0};
    for (size_t i = 0; i < writings->count; i++) {
        unknown[i] = unknown_grants(client, writings->items[i], &sink->checked_grants);
        HR_EACH (each, &unknown[i])
            *HR_PUSH(client->arena, &all) = each->words;
    }
    bool has_all;
    HR_TRY(hr_ch_has_grants(client, &all, &has_all, err));
    for (size_t i = 0; i < writings->count; i++)
        if (check_one_by_one(sink, writings->items[i], has_all ? &(grants){0} : &unknown[i], err) != HR_OK)
            return hr_writings_prefix_error(writings, writings->items[i], err);
    return HR_OK;
}

/* Pairs of names: a table and a materialized view that it feeds, or such a view and the table that it fills. */
static const char feeds_query[] =
    "SELECT concat(database, '.', name), "
    "arrayJoin(arrayMap((d, t) -> concat(d, '.', t), dependencies_database, dependencies_table)) FROM system.tables "
    "UNION ALL SELECT concat(database, '.', name), replaceAll(extract(create_table_query, "
    "'^CREATE MATERIALIZED VIEW (?:`[^`]*`|[^ `])+ TO ((?:`[^`]*`|[^ `])+)'), '`', '') FROM system.tables "
    "WHERE engine = 'MaterializedView'";

static const char *plain_name(hr_arena *arena, const hr_writing *writing)
{
    return hr_format(arena, "%s.%s", writing->target.table.schema, writing->target.table.name);
}

static const hr_writing *find_fed_target(hr_arena *arena, const hr_rows *feeds, const hr_text_map *targets,
                                         const hr_writing *feeder)
{
    hr_texts reached = {0};
    *HR_PUSH(arena, &reached) = plain_name(arena, feeder);
    for (size_t i = 0; i < reached.count; i++)
        HR_EACH_ROW (row, feeds) {
            if (!hr_text_equal(row[0], reached.items[i]) || hr_texts_contain(&reached, row[1]))
                continue;
            const hr_writing *fed = hr_text_map_get(targets, row[1]);
            if (fed)
                return fed;
            *HR_PUSH(arena, &reached) = row[1];
        }
    return NULL;
}

/* Whether the load's rows reach views without --feed-views. */
static bool feeds_unasked(const hr_writing *writing)
{
    return *hr_ch_table_of(&writing->target.table)->views && !hr_ch_load_options(writing)->feed_views &&
           writing->spec.mode != HR_MODE_CUSTOM &&
           (writing->spec.mode == HR_MODE_APPEND ||
            (writing->target.is_empty && !hr_ch_load_options(writing)->leave_views));
}

static hr_status check_fed_targets(hr_ch_client *client, const hr_writings *writings, hr_error *err)
{
    hr_arena *arena = client->arena;
    hr_text_map targets = {0};
    hr_rows feeds = {0};
    HR_EACH (writing, writings)
        hr_text_map_add(arena, &targets, plain_name(arena, *writing), *writing);
    HR_EACH (writing, writings) {
        if (writings->count == 1 || !feeds_unasked(*writing))
            continue;
        if (!feeds.count)
            HR_TRY(hr_ch_query(client, feeds_query, &feeds, err));
        const hr_writing *fed = find_fed_target(arena, &feeds, &targets, *writing);
        if (fed)
            return hr_fail(err, HR_ERR_USAGE,
                           "a materialized view passes the rows of %s on to %s, which this command loads too; leave "
                           "that table out, load both as they are by --mode replace with --leave-views, or accept the "
                           "view's rows too by --feed-views",
                           (*writing)->target.table.label, fed->target.table.label);
    }
    return HR_OK;
}

static hr_status check_cluster(void *handle, hr_writing *writing, hr_error *err)
{
    enum { SERVERS, SHARDS };
    hr_ch_sink *sink = handle;
    hr_ch_client *client = &sink->client;
    const hr_table *table = &writing->target.table;
    hr_ch_method method = hr_ch_load_of(writing)->method;
    bool removes_rows = method == HR_CH_EXCHANGE || method == HR_CH_PARTITIONS || method == HR_CH_IN_PLACE;
    if (!removes_rows || !hr_ch_replicates(client, table->schema))
        return HR_OK;
    const char *sql =
        hr_format(client->arena, "SELECT count(), uniqExact(shard_num) FROM system.clusters WHERE cluster = %s",
                  hr_ch_literal(client, table->schema));
    if (!sink->cluster_size)
        HR_TRY(hr_ch_query_row(client, sql, &sink->cluster_size, err));
    const char *const *size = sink->cluster_size;
    bool is_sharded = hr_cell_count(size[SHARDS]) > 1;
    if (!is_sharded && (hr_cell_count(size[SERVERS]) <= 1 || hr_ch_table_of(table)->is_replicated))
        return HR_OK;
    return hr_fail(err, HR_ERR_USAGE,
                   "--mode %s would remove rows of %s on each server of its Replicated database, and give the new ones "
                   "to only one; %s",
                   hr_mode_names[writing->spec.mode], table->label,
                   is_sharded ? "use --mode append, or --publish-sql that suits its shards"
                              : "give the table a Replicated engine, or use --mode append");
}

hr_status hr_ch_preflight(hr_ch_sink *sink, const hr_writings *writings, hr_error *err)
{
    HR_TRY(check_fed_targets(&sink->client, writings, err));
    HR_TRY(check_grants(sink, writings, err));
    return hr_writings_each(sink, writings, check_cluster, err);
}
