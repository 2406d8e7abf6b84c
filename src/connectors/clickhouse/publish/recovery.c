#include "connectors/clickhouse/publish/recovery.h"

#include "connectors/clickhouse/publish/append.h"
#include "connectors/clickhouse/publish/in_place.h"
#include "connectors/clickhouse/publish/mutations.h"
#include "connectors/clickhouse/publish/partitions.h"
#include "connectors/clickhouse/sink/rename.h"

/* An interrupted publish can be finished only on its own server, where its statements may still run, and by a user
 * who sees its rows. Moves the client there, or fails. */
static hr_status move_to_node(hr_ch_sink *sink, const hr_ch_database *database, const hr_ch_journal *journal,
                              hr_error *err)
{
    hr_ch_client *client = &sink->client;
    const char *own = client->node, *node = NULL;
    HR_EACH (entry, journal) {
        if (!entry->has_rows || !hr_ch_lease_covers(&database->lease, entry->target))
            continue;
        const char *rows = hr_ch_relation(client, database->name, entry->change.rows);
        if (*entry->owner && !hr_text_equal(entry->owner, client->server.user))
            return hr_fail(err, HR_ERR_SERVER,
                           "an interrupted publish to %s has rows that only user \"%s\" sees; run as that user, or "
                           "call it off by dropping %s",
                           entry->target, entry->owner, rows);
        /* A state table that one server has to itself was written there, whatever that server was then called. */
        if (!*entry->node || !(database->state.is_replicated || client->is_cloud))
            continue;
        bool is_elsewhere = node && !hr_text_equal(node, entry->node);
        node = entry->node;
        if (!is_elsewhere && hr_ch_stay_on_node(client, node, err) == HR_OK)
            continue;
        client->node = own;
        return hr_fail(err, HR_ERR_SERVER,
                       "a publish to %s was interrupted on the server %s, and can be finished only there; load that "
                       "table through it, or call the publish off by dropping %s",
                       entry->target, node, rows);
    }
    return hr_text_equal(own, client->node) ? HR_OK : hr_ch_state_sync(&database->state, err);
}

/* Gives the change its target. *lost names a table that it needs and that is gone, or is NULL. */
static hr_status find_tables(const hr_ch_database *database, hr_ch_journal_entry *entry, const char **lost,
                             hr_error *err)
{
    hr_ch_change *change = &entry->change;
    hr_ch_client *client = change->client;
    const char *needed[] = {entry->target, change->rows, hr_ch_round_table(change, "hashes"),
                            hr_ch_round_table(change, "groups")};
    hr_texts names = {needed, change->is_in_place ? HR_COUNT(needed) : 2};
    hr_table *tables;
    HR_TRY(hr_ch_find_tables(client, database->name, &names, &tables, err));
    change->target = &tables[0];
    *lost = NULL;
    if (!hr_text_equal(change->target->identity, entry->target_uuid))
        *lost = hr_format(client->arena, "its target, the earlier %s,", entry->target);
    for (size_t i = 1; i < names.count && !*lost; i++)
        *lost = tables[i].name ? NULL : needed[i];
    return *lost ? HR_OK : hr_ch_describe(client, tables, 1, err);
}

/* Dropping the target or one of our tables is the user's way to call a publish off. */
static hr_status call_off(hr_ch_sink *sink, const hr_ch_database *database, const hr_ch_journal_entry *entry,
                          const char *lost, hr_error *err)
{
    hr_ch_client *client = &sink->client;
    hr_log(&client->context, HR_LEVEL_WARNING, "called off the interrupted %s of an earlier run, since %s is gone",
           entry->mode_name, lost);
    /* A mutation that reads a dropped table fails for ever, and holds up all later ones. */
    if (entry->change.is_in_place) {
        const char *sql =
            hr_format(client->arena, "KILL MUTATION WHERE database = %s AND NOT is_done AND position(command, %s) > 0",
                      hr_ch_literal(client, database->name),
                      hr_ch_literal(client, hr_format(client->arena, "%s_round", entry->change.prefix)));
        HR_TRY(hr_ch_query(client, sql, NULL, err));
    }
    return hr_ch_state_put(&database->state, HR_CH_JOURNAL_KIND, entry->target, "", err);
}

/* The rows are the only record of what the target should have got, so they are kept. */
static hr_status hand_to_user(const hr_ch_change *change, hr_error *err)
{
    hr_ch_client *client = change->client;
    const char *kept;
    HR_TRY(hr_ch_keep_table(client, change->target->schema, change->rows, &kept, err));
    hr_log(&client->context, HR_LEVEL_WARNING,
           "an earlier run's %s of %s was interrupted, and %s in %s, which is yours to compare and to drop",
           hr_mode_names[change->mode], change->target->label,
           change->mode == HR_MODE_APPEND
               ? "the table does not show which of its rows arrived; they are all"
               : "stays half done, since finishing it could undo what was written since; run that job again, or find "
                 "the partitions as it would have left them",
           kept);
    return HR_OK;
}

static hr_status finish_change(hr_ch_change *change, hr_error *err)
{
    const hr_context *context = &change->client->context;
    const char *mode = hr_mode_names[change->mode], *label = change->target->label;
    hr_ch_work *finish = change->is_in_place              ? hr_ch_finish_in_place
                         : change->mode == HR_MODE_APPEND ? hr_ch_finish_append
                                                          : hr_ch_finish_partitions;
    hr_status status = hr_ch_retry(change->client, finish, change, err);
    hr_error later;
    if (hr_ch_resume_merges(change, &later) != HR_OK)
        hr_log(context, HR_LEVEL_DEBUG, "the next run will resume merges: %s", later.message);
    HR_TRY(status);
    if (change->outcome == HR_CH_LEFT_TO_USER)
        HR_TRY(hand_to_user(change, err));
    else if (change->outcome == HR_CH_FINISHED)
        hr_log(context, HR_LEVEL_INFO, "finished the interrupted %s of an earlier run, so %s has that run's rows", mode,
               label);
    else
        hr_log(context, HR_LEVEL_INFO, "called off the interrupted %s of an earlier run, which had not changed %s",
               mode, label);
    return hr_ch_change_end(change, err);
}

static hr_status end_entry(hr_ch_sink *sink, const hr_ch_database *database, hr_ch_journal_entry *entry, hr_error *err)
{
    hr_ch_change *change = &entry->change;
    if (!entry->is_understood)
        return hr_fail(err, HR_ERR_SERVER,
                       "a later release of headrace was interrupted while it published to %s; run that release again",
                       entry->target);
    HR_TRY(hr_ch_end_queries(&sink->client, hr_ch_run_prefix(&sink->client, entry->run), err));
    const char *lost;
    HR_TRY(find_tables(database, entry, &lost, err));
    if (lost)
        return call_off(sink, database, entry, lost, err);
    if (change->round.versions.count != change->round.partitions.count)
        return hr_fail(err, HR_ERR_SERVER, "the entry for %s in %s is damaged; call that publish off by dropping %s",
                       entry->target, database->state.relation, hr_ch_change_rows(change));
    if (finish_change(change, err) == HR_OK)
        return HR_OK;
    hr_error_prepend(err, "cannot finish an earlier run's publish to %s: ", change->target->label);
    return hr_error_append(err, "; mend that, or call the publish off by dropping %s", hr_ch_change_rows(change));
}

hr_status hr_ch_finish_interrupted(hr_ch_sink *sink, const hr_ch_database *database, hr_error *err)
{
    hr_ch_journal journal;
    HR_TRY(hr_ch_read_journal(sink, &database->state, &journal, err));
    HR_TRY(move_to_node(sink, database, &journal, err));
    /* That server may know more than the one that we asked first. */
    HR_TRY(hr_ch_read_journal(sink, &database->state, &journal, err));
    HR_EACH (entry, &journal)
        if (hr_ch_lease_covers(&database->lease, entry->target))
            HR_TRY(end_entry(sink, database, entry, err));
    /* Signals count again. */
    sink->client.context = *sink->client.endpoint.context;
    return HR_OK;
}

hr_status hr_ch_warn_of_interrupted(hr_ch_sink *sink, const char *database, const hr_writings *writings, hr_error *err)
{
    hr_ch_state state;
    hr_ch_journal journal = {0};
    HR_TRY(hr_ch_state_find(&state, &sink->client, database, err));
    if (state.relation)
        HR_TRY(hr_ch_read_journal(sink, &state, &journal, err));
    HR_EACH (entry, &journal)
        HR_EACH (writing, writings)
            if ((*writing)->target.exists && hr_text_equal((*writing)->target.table.schema, database) &&
                hr_text_equal((*writing)->target.table.name, entry->target))
                hr_texts_add(sink->client.arena, &(*writing)->strategy.remarks.warnings,
                             "another run's %s of %s is under way or was interrupted; a copy first finishes it, or "
                             "calls it off if it has changed nothing",
                             entry->mode_name, (*writing)->target.table.label);
    return HR_OK;
}
