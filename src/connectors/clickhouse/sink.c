/* The stage is a twin of the target, so publishing moves no rows: it renames, exchanges or links the stage's parts. */
#include <stdlib.h>

#include "connectors/clickhouse/catalog.h"
#include "connectors/clickhouse/clickhouse.h"
#include "connectors/clickhouse/writer.h"

typedef struct sink {
    hr_ch_client client; /* first, for the writers */
    hr_texts stages;     /* that may exist */
} sink;

/* Left alone, ClickHouse drops what it does not know, turns NULL into 0, wraps integers, reads dates into JSON strings,
 * and discards a block that equals a recent one. */
static const hr_ch_setting writing_settings[] = {
    {"input_format_skip_unknown_fields", "0", false},
    {"input_format_null_as_default", "0", false},
    {"input_format_native_allow_types_conversion", "0", false},
    {"input_format_native_decode_types_in_binary_format", "0", false},
    {"input_format_try_infer_dates", "0", false},
    {"input_format_try_infer_datetimes", "0", false},
    {"input_format_json_read_numbers_as_strings", "0", false},
    {"input_format_json_read_bools_as_numbers", "0", false},
    {"input_format_json_read_bools_as_strings", "0", false},
    {"insert_deduplicate", "0", false},
    {"deduplicate_insert", "disable", false},
    {"deduplicate_insert_select", "disable", false},
    {"async_insert", "0", false},
    {"max_partitions_per_insert_block", "0", false},
    {"max_table_size_to_drop", "0", false},
    {"data_type_default_nullable", "0", false},
    /* Our workers are the threads. Parts of 64 MB cost the server less to gather than its own of 256, and are still
       few. */
    {"max_insert_threads", "1", .yields = true},
    {"min_insert_block_size_bytes", "67108864", .yields = true},
    /* A twin must be allowed whatever its original was. */
    {"allow_suspicious_low_cardinality_types", "1", false},
    {"allow_suspicious_fixed_string_types", "1", false},
    {"allow_suspicious_variant_types", "1", false},
    {"enable_nullable_tuple_type", "1", false},
    {"flatten_nested", "0", false},
    {0},
};

static hr_status sink_open(const hr_endpoint *endpoint, void **handle, hr_error *err)
{
    sink *self = *handle = hr_alloc(sizeof *self);
    return hr_ch_open(&self->client, endpoint, writing_settings, err);
}

static void sink_close(void *handle)
{
    sink *self = handle;
    if (!self)
        return;
    hr_ch_client *client = &self->client;
    hr_ch_wind_down(client);
    HR_EACH (stage, &self->stages) {
        hr_error err;
        if (hr_ch_query(client, hr_format(client->arena, "DROP TABLE IF EXISTS %s SYNC", *stage), NULL, &err) != HR_OK)
            hr_log(&client->context, HR_LEVEL_WARNING, "cannot drop the stage %s, so drop it by hand: %s", *stage,
                   err.message);
    }
    hr_ch_close(client);
    free(self);
}

static hr_status check_engine(const hr_table *table, hr_error *err)
{
    static const char *const simple_engines[] = {"Memory", "Log", "TinyLog", "StripeLog"};
    const hr_ch_table *detail = table->detail;
    for (size_t i = 0; i < HR_COUNT(simple_engines); i++)
        if (hr_text_equal(detail->engine, simple_engines[i]))
            return HR_OK;
    if (hr_ch_is_merge_tree(detail) && !hr_text_starts(detail->engine, "Replicated") &&
        !hr_text_starts(detail->engine, "Shared"))
        return HR_OK;
    return hr_fail(
        err, HR_ERR_USAGE,
        "%s has the engine %s, and headrace cannot yet publish to that safely; it loads MergeTree tables that "
        "are not replicated, and Log and Memory tables",
        table->label, detail->engine);
}

static hr_status sink_describe(void *handle, const char *into, const char *source_name, hr_writing *writing,
                               hr_error *err)
{
    hr_ch_client *client = handle;
    hr_arena *arena = client->arena;
    hr_table_name name;
    hr_tables found = {0};
    HR_TRY(hr_sql_parse_target(arena, &hr_ch_dialect, into, source_name, &name, err));
    HR_TRY(hr_ch_list_tables(client, hr_ch_name_condition(client, &name), &found, err));
    writing->exists = found.count > 0;
    if (!writing->exists) {
        hr_sql_name_table(arena, &hr_ch_dialect, name.schema ? name.schema : client->database, name.name,
                          &writing->table);
        return hr_ch_query(client,
                           hr_format(arena, "SHOW TABLES FROM %s LIMIT 0", hr_ch_name(client, writing->table.schema)),
                           NULL, err);
    }
    writing->table = found.items[0];
    HR_TRY(check_engine(&writing->table, err));
    HR_TRY(hr_ch_describe(client, &writing->table, err));
    hr_rows first;
    HR_TRY(hr_ch_query(client, hr_format(arena, "SELECT 1 FROM %s LIMIT 1", writing->table.relation), &first, err));
    writing->is_empty = !first.count;
    return HR_OK;
}

static hr_status sink_design_column(void *handle, const hr_column_wish *wish, hr_field *field, hr_remarks *remarks,
                                    hr_error *err)
{
    (void)remarks;
    hr_ch_client *client = handle;
    const hr_field *source = wish->source;
    const char *declared = source->declared;
    if (wish->declared) {
        /* The server reads the user's words as a type and nothing else, and spells it in full. */
        const char *const *spelled;
        const char *sql = hr_format(client->arena, "SELECT toTypeName(defaultValueOfTypeName(%s))",
                                    hr_ch_literal(client, wish->declared));
        if (hr_ch_query_row(client, sql, &spelled, err) != HR_OK)
            return hr_error_prepend(err, "--type %s=%s: ", wish->name, wish->declared);
        declared = spelled[0];
    } else if (!wish->same_family || !source->signature) {
        declared = hr_ch_declare(
            client, hr_type_with_nulls(client->arena, source->type, source->type->nullable || wish->nullable));
    }
    return hr_ch_make_field(client, wish->name, declared, field, err);
}

static const char *column_definitions(hr_ch_client *client, const hr_fields *fields, const char *prefix)
{
    hr_texts definitions = {0};
    HR_EACH (field, fields)
        hr_texts_add(client->arena, &definitions, "%s%s %s", prefix, hr_ch_name(client, field->name), field->declared);
    return hr_join(client->arena, &definitions, ", ");
}

static void prepare_new_table(hr_ch_client *client, hr_writing *writing)
{
    hr_arena *arena = client->arena;
    const hr_table *table = &writing->table;
    bool nullable_key = false;
    HR_EACH (name, &table->key)
        nullable_key |= strstr(hr_fields_find(&table->fields, *name)->declared, "Nullable(") != NULL;
    hr_texts_add(arena, &writing->before_load, "CREATE TABLE %s (%s) ENGINE = MergeTree ORDER BY (%s)%s",
                 writing->stage, column_definitions(client, &table->fields, ""),
                 hr_sql_names(arena, &hr_ch_dialect, &table->key),
                 nullable_key ? " SETTINGS allow_nullable_key = 1" : "");
    hr_texts_add(arena, &writing->publish, "RENAME TABLE %s TO %s", writing->stage, table->relation);
}

static void prepare_append(hr_ch_client *client, hr_writing *writing)
{
    hr_arena *arena = client->arena;
    const hr_table *table = &writing->table;
    const hr_ch_table *detail = table->detail;
    if (writing->added.count)
        hr_texts_add(arena, &writing->publish, "ALTER TABLE %s %s", table->relation,
                     column_definitions(client, &writing->added, "ADD COLUMN "));
    if (hr_ch_is_merge_tree(detail) && !*detail->views) {
        hr_texts_add(arena, &writing->publish, "ALTER TABLE %s ATTACH PARTITION ALL FROM %s", table->relation,
                     writing->stage);
        writing->publishes_at_once = !*detail->partition_key;
        if (*detail->partition_key)
            hr_texts_add(
                arena, &writing->remarks.warnings,
                "%s is partitioned, and ClickHouse does not promise that several partitions appear in one step",
                table->label);
        return;
    }
    /* Only INSERT feeds a materialized view. A MATERIALIZED column is copied, since what it was made from may be gone.
     */
    hr_texts stored = hr_fields_names(arena, &writing->added);
    hr_texts_extend(arena, &stored, &detail->stored);
    const char *columns = hr_sql_names(arena, &hr_ch_dialect, &stored);
    hr_texts_add(arena, &writing->publish,
                 "INSERT INTO %s (%s) SETTINGS insert_allow_materialized_columns = 1 SELECT %s FROM %s",
                 table->relation, columns, columns, writing->stage);
    writing->publishes_at_once = false;
    hr_texts_add(arena, &writing->remarks.warnings, "%s %s, so it is published by an INSERT, which is not one step",
                 table->label,
                 *detail->views ? hr_format(arena, "feeds the materialized view %s", detail->views)
                                : "has no parts to attach");
}

static hr_status sink_prepare(void *handle, hr_writing *writing, hr_error *err)
{
    hr_ch_client *client = handle;
    hr_arena *arena = client->arena;
    const hr_table *table = &writing->table;
    const hr_ch_table *detail = table->detail;
    HR_EACH (field, &writing->fields)
        if (((const hr_native_parsed *)field->detail)->has_dynamic && field->form != HR_FORM_OPAQUE)
            return hr_fail(err, HR_ERR_DATA, "column \"%s\": only a column of the same type can fill a %s", field->name,
                           field->declared);

    writing->stage =
        hr_format(arena, "%s.%s", hr_ch_name(client, table->schema), hr_ch_name(client, writing->stage_name));
    writing->publishes_at_once = true;
    if (!writing->exists) {
        prepare_new_table(client, writing);
        return HR_OK;
    }
    hr_texts_add(arena, &writing->before_load, "CREATE TABLE %s AS %s", writing->stage, table->relation);
    if (writing->added.count)
        hr_texts_add(arena, &writing->before_load, "ALTER TABLE %s %s", writing->stage,
                     column_definitions(client, &writing->added, "ADD COLUMN "));
    if (writing->mode != HR_MODE_REPLACE) {
        prepare_append(client, writing);
        return HR_OK;
    }
    hr_texts_add(arena, &writing->publish, "EXCHANGE TABLES %s AND %s", writing->stage, table->relation);
    if (*detail->views)
        hr_texts_add(arena, &writing->remarks.warnings,
                     "%s feeds the materialized view %s, which will not see the rows of a replace", table->label,
                     detail->views);
    return HR_OK;
}

static hr_status run_statements(hr_ch_client *client, const hr_texts *statements, hr_error *err)
{
    HR_EACH (sql, statements)
        HR_TRY(hr_ch_query(client, *sql, NULL, err));
    return HR_OK;
}

static hr_status sink_create_stage(void *handle, hr_writing *writing, hr_error *err)
{
    sink *self = handle;
    *HR_PUSH(self->client.arena, &self->stages) = writing->stage;
    hr_status status = hr_ch_query(&self->client, writing->before_load.items[0], NULL, err);
    /* With no query open, the server itself has said no, so there is nothing to drop. */
    self->stages.count -= status != HR_OK && !self->client.queries_open;
    HR_TRY(status);
    return run_statements(&self->client, &(hr_texts){writing->before_load.items + 1, writing->before_load.count - 1},
                          err);
}

static hr_status sink_query(void *handle, const char *sql, hr_rows *rows, hr_error *err)
{
    return hr_ch_query(handle, sql, rows, err);
}

static hr_status sink_seal_stage(void *handle, hr_writing *writing, hr_error *err)
{
    hr_ch_client *client = handle;
    const hr_ch_table *detail = writing->table.detail;
    /* Such a table sheds rows by design. The server has confirmed each INSERT's count. */
    if (detail && (hr_ch_collapses(detail) || detail->has_ttl))
        return HR_OK;
    const char *const *count;
    HR_TRY(hr_ch_query_row(client, hr_format(client->arena, "SELECT count() FROM %s", writing->stage), &count, err));
    return hr_sql_confirm_rows("in the stage", writing->rows, hr_cell_count(count[0]), err);
}

static hr_status sink_publish(void *handle, hr_writing *const *writings, size_t count, hr_error *err)
{
    hr_ch_client *client = handle;
    /* There is no way back from here, so the best answer to a signal is to finish. */
    client->context = hr_context_unstoppable(&client->context, client->context.timeout);
    hr_texts published = {0};
    for (size_t i = 0; i < count; i++) {
        const char *label = writings[i]->table.label;
        if (run_statements(client, &writings[i]->publish, err) != HR_OK) {
            bool unknown = client->queries_open || !writings[i]->publishes_at_once;
            return hr_error_append(err, "; %s %s%s%s", label,
                                   unknown ? "may or may not have the new rows" : "is unchanged",
                                   i ? ", and these were published: " : "", hr_join(client->arena, &published, ", "));
        }
        *HR_PUSH(client->arena, &published) = label;
    }
    return HR_OK;
}

const hr_sink_ops hr_clickhouse_sink = {
    .open = sink_open,
    .describe = sink_describe,
    .design_column = sink_design_column,
    .prepare = sink_prepare,
    .query = sink_query,
    .create_stage = sink_create_stage,
    .seal_stage = sink_seal_stage,
    .publish = sink_publish,
    .close = sink_close,
    .open_writer = hr_ch_writer_open,
    .begin = hr_ch_writer_begin,
    .write = hr_ch_writer_write,
    .pause = hr_ch_writer_commit,
    .commit = hr_ch_writer_commit,
    .close_writer = hr_ch_writer_close,
};
