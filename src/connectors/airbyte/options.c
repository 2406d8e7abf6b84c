#include "connectors/airbyte/options.h"

#include "connector/connector.h"

static const char *const missing_rows[] = {"", [HR_MISSING_KEEP] = "keep", [HR_MISSING_DELETE] = "delete", NULL};

static const hr_option_spec options[] = {
    HR_OPTION(hr_airbyte_options, config, "source-config", "FILE", HR_WRITING | HR_INSPECT,
              "an Airbyte source's config, as JSON; credentials that the source renews are saved there", hr_read_text),
    HR_OPTION(hr_airbyte_options, config_is_read_only, "read-only-config", NULL, HR_WRITING | HR_INSPECT,
              "do not save renewed credentials; for an Airbyte source whose old ones stay valid", hr_read_switch),
    HR_OPTION(hr_airbyte_options, incremental, "incremental", NULL, HR_WRITING,
              "read only what is new in an Airbyte source, with --mode append or upsert", hr_read_switch),
    HR_OPTION(hr_airbyte_options, from_start, "from-start", NULL, HR_WRITING,
              "let --incremental disregard the stored state", hr_read_switch),
    HR_OPTION(hr_airbyte_options, resume, "resume", NULL, HR_WRITING,
              "let --incremental go on from a state of another config, or from one that may repeat appended rows",
              hr_read_switch),
    HR_OPTION(hr_airbyte_options, missing_rows, "missing-rows", "keep|delete", HR_WRITING,
              "when an upsert reads an Airbyte stream from its start: what becomes of the rows that it does not send",
              hr_read_choice, missing_rows),
    HR_OPTION(hr_airbyte_options, checkpoint, "checkpoint", "DURATION", HR_WRITING,
              "how often --incremental publishes what it has; by default 5m, and 0 for whenever the source allows",
              hr_read_duration),
    HR_REPEATABLE(hr_airbyte_options, cursors, "stream-cursor", "STREAM=FIELD", HR_WRITING | HR_INSPECT,
                  "the cursor of an Airbyte stream; a.b is a nested field", hr_read_text),
    HR_REPEATABLE(hr_airbyte_options, keys, "stream-key", "STREAM=A,B", HR_WRITING | HR_INSPECT,
                  "the key of an Airbyte stream", hr_read_text),
    HR_REPEATABLE(hr_airbyte_options, ignored_streams, "ignore-stream", "NAME", HR_WRITING,
                  "leave out the records of a stream that an Airbyte source's catalog lacks", hr_read_text),
    HR_OPTION(hr_airbyte_options, raw, "raw", NULL, HR_WRITING,
              "also keep each Airbyte record as JSON, in _airbyte_raw_STREAM", hr_read_switch),
    HR_OPTION(hr_airbyte_options, raw_only, "raw-only", NULL, HR_WRITING, "write the raw tables and no typed ones",
              hr_read_switch),
    HR_OPTION(hr_airbyte_options, from_raw, "from-raw", NULL, HR_WRITING,
              "rebuild the typed tables from the raw ones, and ask the source only for its schemas", hr_read_switch),
};

static hr_status check(const void *values, const hr_option_context *context, hr_error *err)
{
    const hr_airbyte_options *given = values;
    const hr_table_options *table = context->table;
    bool is_ours = context->source_is_owner;
    int raws = given->raw + given->raw_only + given->from_raw;
    const hr_option_rule rules[] = {
        {given->incremental && ((table->mode != HR_MODE_APPEND && table->mode != HR_MODE_UPSERT) || context->direct),
         "--incremental needs --mode append or --mode upsert, and does not go with --direct"},
        {(given->from_start || given->resume || given->checkpoint.given) && !given->incremental,
         "--from-start, --resume and --checkpoint need --incremental"},
        {given->missing_rows && (!is_ours || table->mode != HR_MODE_UPSERT),
         "--missing-rows is for an Airbyte source with --mode upsert; see also --mode sync"},
        {raws > 1, "give only one of --raw, --raw-only and --from-raw"},
        {raws && table->mode > HR_MODE_REPLACE && table->mode != HR_MODE_UPSERT,
         "raw tables go with --mode append, replace or upsert"},
        {(given->raw || given->from_raw) && table->into && !strchr(table->into, '*'),
         "a stream and its raw table keep their names, so --into can only choose their schema, as in 'shop.*'"},
        {(given->raw || given->raw_only) && context->has_masks,
         "a raw table holds whole records, so --mask could not hide their values; leave out --raw and --raw-only"},
        {is_ours && context->keeps_going,
         "--keep-going does not apply to an Airbyte source, whose streams are published in rounds; use --resume"},
        {given->raw && table->columns, "--columns would apply to the raw tables too; use --raw-only, then --from-raw"},
        {!is_ours && (given->config || given->incremental || raws || given->cursors.count || given->keys.count ||
                      given->ignored_streams.count || given->config_is_read_only),
         "--source-config, --incremental and the options of streams and raw tables are for an Airbyte source; a "
         "database's increments go by --cursor"},
        {is_ours && context->stage_only, "--stage-only needs a source other than Airbyte, whose rows come in rounds"},
        {is_ours && context->command == HR_DIFF,
         "an Airbyte source can only be copied; --verify compares what a copy loads"},
        {is_ours && (table->query || table->where || table->split_by || table->cursor || table->as_text ||
                     context->isolation == HR_SERIALIZABLE),
         "--query, --where, --cursor and the other options for a database do not apply to an Airbyte source; see "
         "--table, --incremental and --stream-cursor"},
    };
    return hr_option_rules_check(rules, HR_COUNT(rules), err);
}

static void apply(const void *values, hr_table_options *table)
{
    table->source_keeps_position = ((const hr_airbyte_options *)values)->incremental;
}

const hr_option_group hr_airbyte_option_group = {HR_OPTION_GROUP("Airbyte", hr_airbyte_options, options),
                                                 .check = check, .apply = apply};
