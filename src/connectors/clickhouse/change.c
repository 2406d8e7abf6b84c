#include "connectors/clickhouse/change.h"

#include "core/json_writer.h"

hr_status hr_ch_change_begin(hr_ch_change *change, bool is_one_step, hr_error *err)
{
    hr_ch_sink *sink = change->sink;
    HR_TRY(hr_ch_lease_confirm(&sink->lease, err));
    HR_TRY(hr_ch_pass_point_of_no_return(&sink->client, err));
    if (!is_one_step || change->is_journalled) {
        HR_AUTO(hr_buffer) json = {0};
        hr_json_open(&json, NULL, '{');
        hr_json_text(&json, "run", sink->client.endpoint.run);
        hr_json_text(&json, "uuid", ((const hr_ch_table *)change->target->detail)->uuid);
        hr_json_text(&json, "rows", change->round.source ? change->round.source : change->rows);
        hr_json_texts(&json, "columns", &change->columns);
        hr_json_text(&json, "mode", hr_mode_names[change->mode]);
        hr_json_texts(&json, "partitions", &change->round.partitions);
        hr_json_texts(&json, "versions", &change->round.versions);
        hr_json_bool(&json, "has_changed", change->has_changed);
        hr_json_count(&json, "rows_before", change->before.rows);
        hr_json_count(&json, "blocks_before", change->before.blocks);
        hr_buffer_put(&json, '}');
        /* The entry may be there even if this fails. */
        change->was_begun = change->is_journalled = true;
        HR_TRY(hr_ch_state_put(&sink->state, "publish", change->target->name, hr_buffer_text(&json), err));
    }
    change->was_begun = true;
    return HR_OK;
}

hr_status hr_ch_change_end(hr_ch_change *change, hr_error *err)
{
    if (change->is_journalled)
        HR_TRY(hr_ch_state_put(&change->sink->state, "publish", change->target->name, "", err));
    change->is_journalled = false;
    return HR_OK;
}

hr_status hr_ch_change_call_off(hr_ch_change *change, hr_error *err)
{
    HR_TRY(hr_ch_change_end(change, err));
    change->was_begun = false;
    return HR_OK;
}

static hr_status read_list(const hr_ch_change *change, const char *key, hr_texts *items, hr_error *err)
{
    hr_ch_client *client = &change->sink->client;
    return hr_ch_query_column(
        client,
        hr_format(client->arena, "SELECT arrayJoin(JSONExtract(value, '%s', 'Array(String)')) FROM %s WHERE name = %s",
                  key, hr_ch_state_facts(&change->sink->state, "publish"), hr_ch_literal(client, change->target->name)),
        items, err);
}

enum { TARGET, VERSION, RUN, TARGET_UUID, ROWS, MODE, HAS_CHANGED, ROWS_BEFORE, BLOCKS_BEFORE };

static hr_status read_entry(hr_ch_sink *sink, const char *const *entry, hr_ch_changes *changes, hr_error *err)
{
    hr_ch_client *client = &sink->client;
    const char *database = sink->state.database, *uuid;
    hr_mode mode = HR_MODE_APPEND;
    while (mode < HR_MODE_CUSTOM && !hr_text_equal(hr_mode_names[mode], entry[MODE]))
        mode++;
    if (hr_cell_count(entry[VERSION]) != HR_STATE_VERSION || mode == HR_MODE_CUSTOM)
        return hr_fail(err, HR_ERR_SERVER,
                       "a later release of headrace was interrupted while it published to %s; run that release again",
                       entry[TARGET]);
    hr_tables targets = {0};
    HR_TRY(hr_ch_end_queries(client, hr_ch_run_prefix(client, entry[RUN]), err));
    HR_TRY(hr_ch_list_tables(client,
                             hr_ch_name_condition(client, &(hr_table_name){.schema = database, .name = entry[TARGET]}),
                             &targets, err));
    HR_TRY(hr_ch_find_uuid(client, database, entry[ROWS], &uuid, err));
    /* Dropping either table is the user's way to call it off. */
    if (!uuid || !targets.count ||
        !hr_text_equal(((const hr_ch_table *)targets.items->detail)->uuid, entry[TARGET_UUID])) {
        hr_log(&client->context, HR_LEVEL_WARNING, "called off the interrupted %s of an earlier run, since %s is gone",
               entry[MODE],
               uuid ? hr_format(client->arena, "its target, the earlier %s,", entry[TARGET]) : entry[ROWS]);
        return hr_ch_state_put(&sink->state, "publish", entry[TARGET], "", err);
    }

    hr_ch_change *change = HR_PUSH(client->arena, changes);
    *change = (hr_ch_change){sink,
                             targets.items,
                             entry[ROWS],
                             .mode = mode,
                             .before = {hr_cell_count(entry[ROWS_BEFORE]), hr_cell_count(entry[BLOCKS_BEFORE])},
                             .round = {entry[ROWS]},
                             .has_changed = hr_cell_true(entry[HAS_CHANGED]),
                             .was_begun = true,
                             .is_journalled = true};
    hr_ch_round *round = &change->round;
    HR_TRY(hr_ch_describe(client, targets.items, err));
    HR_TRY(read_list(change, "columns", &change->columns, err));
    HR_TRY(read_list(change, "partitions", &round->partitions, err));
    HR_TRY(read_list(change, "versions", &round->versions, err));
    round->sent = round->partitions.count;
    if (round->versions.count == round->partitions.count)
        return HR_OK;
    return hr_fail(err, HR_ERR_SERVER, "the entry for %s in %s is damaged; call that publish off by dropping %s",
                   entry[TARGET], sink->state.relation, hr_ch_change_rows(change));
}

hr_status hr_ch_find_interrupted(hr_ch_sink *sink, hr_ch_changes *changes, hr_error *err)
{
    hr_ch_client *client = &sink->client;
    hr_rows entries;
    HR_TRY(hr_ch_query(
        client,
        hr_format(client->arena,
                  "SELECT name, version, JSONExtractString(value, 'run'), JSONExtractString(value, 'uuid'), "
                  "JSONExtractString(value, 'rows'), JSONExtractString(value, 'mode'), "
                  "JSONExtractBool(value, 'has_changed'), JSONExtractUInt(value, 'rows_before'), "
                  "JSONExtractUInt(value, 'blocks_before') FROM %s WHERE name IN (%s)",
                  hr_ch_state_facts(&sink->state, "publish"), hr_ch_literals(client, &sink->lease.targets)),
        &entries, err));
    HR_EACH_ROW (entry, &entries)
        HR_TRY(read_entry(sink, entry, changes, err));
    return HR_OK;
}
