#include "connectors/clickhouse/change.h"

#include "core/json_writer.h"

hr_status hr_ch_change_begin(hr_ch_change *change, bool is_one_step, hr_error *err)
{
    hr_ch_sink *sink = change->sink;
    HR_TRY(hr_ch_lease_confirm(&sink->lease, err));
    HR_TRY(hr_ch_pass_point_of_no_return(&sink->client, err));
    if (!is_one_step && !change->is_journalled) {
        HR_AUTO(hr_buffer) json = {0};
        hr_json_open(&json, NULL, '{');
        hr_json_text(&json, "run", sink->client.endpoint.run);
        hr_json_text(&json, "rows", change->rows);
        hr_json_texts(&json, "columns", &change->columns);
        hr_json_text(&json, "mode", hr_mode_names[change->mode]);
        hr_json_texts(&json, "key", &change->key);
        hr_json_text(&json, "scope", change->scope);
        hr_json_count(&json, "rows_before", change->before.rows);
        hr_json_count(&json, "blocks_before", change->before.blocks);
        hr_buffer_put(&json, '}');
        /* From here on the entry may be there, so `rows` must not be made anew. */
        change->was_begun = true;
        HR_TRY(hr_ch_state_put(&sink->state, "publish", change->target->name, hr_buffer_text(&json), err));
        change->is_journalled = true;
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

static hr_status read_list(hr_ch_client *client, const char *json, const char *key, hr_texts *items, hr_error *err)
{
    return hr_ch_query_column(client,
                              hr_format(client->arena, "SELECT arrayJoin(JSONExtract(%s, '%s', 'Array(String)'))",
                                        hr_ch_literal(client, json), key),
                              items, err);
}

enum { TARGET, VERSION, JSON, RUN, ROWS, MODE, SCOPE, ROWS_BEFORE, BLOCKS_BEFORE };

static hr_status read_entry(hr_ch_sink *sink, const char *const *entry, hr_ch_changes *changes, hr_error *err)
{
    hr_ch_client *client = &sink->client;
    const char *database = sink->state.database, *uuid;
    hr_mode mode = HR_MODE_APPEND;
    while (mode < HR_MODE_CUSTOM && !hr_text_equal(hr_mode_names[mode], entry[MODE]))
        mode++;
    if (hr_cell_count(entry[VERSION]) != HR_CH_STATE_VERSION || mode == HR_MODE_CUSTOM)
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
    if (!targets.count || !uuid)
        return hr_ch_state_put(&sink->state, "publish", entry[TARGET], "", err);

    hr_ch_change *change = HR_PUSH(client->arena, changes);
    *change = (hr_ch_change){sink,
                             targets.items,
                             entry[ROWS],
                             .mode = mode,
                             .scope = *entry[SCOPE] ? entry[SCOPE] : NULL,
                             .before = {hr_cell_count(entry[ROWS_BEFORE]), hr_cell_count(entry[BLOCKS_BEFORE])},
                             .was_begun = true,
                             .is_journalled = true};
    HR_TRY(hr_ch_describe(client, targets.items, err));
    HR_TRY(read_list(client, entry[JSON], "columns", &change->columns, err));
    return read_list(client, entry[JSON], "key", &change->key, err);
}

hr_status hr_ch_find_interrupted(hr_ch_sink *sink, hr_ch_changes *changes, hr_error *err)
{
    hr_ch_client *client = &sink->client;
    hr_rows entries;
    HR_TRY(
        hr_ch_query(client,
                    hr_format(client->arena,
                              "SELECT name, version, value, JSONExtractString(value, 'run'), "
                              "JSONExtractString(value, 'rows'), JSONExtractString(value, 'mode'), "
                              "JSONExtractString(value, 'scope'), JSONExtractUInt(value, 'rows_before'), "
                              "JSONExtractUInt(value, 'blocks_before') FROM %s WHERE name IN (%s)",
                              hr_ch_state_facts(&sink->state, "publish"), hr_ch_literals(client, &sink->lease.targets)),
                    &entries, err));
    HR_EACH_ROW (entry, &entries)
        HR_TRY(read_entry(sink, entry, changes, err));
    return HR_OK;
}
