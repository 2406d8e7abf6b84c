#include "connectors/file/delta/publish.h"

#include <inttypes.h>

#include "connectors/file/delta/merge.h"
#include "connectors/file/delta/options.h"
#include "connectors/file/delta/partition_zone.h"
#include "connectors/file/delta/rewrite.h"
#include "connectors/file/delta/scope.h"
#include "connectors/file/delta/state.h"
#include "connectors/file/delta/vacuum.h"
#include "core/base/json_writer.h"
#include "core/base/random.h"
#include "formats/delta/checkpoint.h"
#include "sql/state_table.h"

enum { MOST_RACES = 1000, MOST_MERGES = 10 };

hr_delta_change hr_delta_change_of(const hr_delta_load *load, hr_mode mode)
{
    if (hr_delta_merges(mode) || mode == HR_MODE_REPLACE_WHERE || (load->widens && mode != HR_MODE_REPLACE))
        return HR_DELTA_REWRITES_FILES;
    return mode == HR_MODE_APPEND ? HR_DELTA_ADDS_FILES : HR_DELTA_REMOVES_FILES;
}

static hr_status fail_outdated(hr_writing *writing, const char *what, hr_error *err)
{
    writing->result.must_load_again = true;
    return hr_fail(err, HR_ERR_SERVER, "another writer has %s %s during the load, so nothing was published; run again",
                   what, writing->target.table.label);
}

static bool has_same_texts(const hr_texts *a, const hr_texts *b)
{
    return a->count == b->count && hr_texts_contain_all(a, b);
}

/* Whether what the plan found still holds. Another run may have created the table, or added our columns, just as we
 * would. */
static hr_status check_table(hr_delta_load *load, hr_writing *writing, hr_error *err)
{
    hr_delta_table *table = &load->table;
    hr_delta_schema schema;
    hr_fields fields;
    if (table->snapshot.version == load->base)
        return HR_OK;
    const char *now = hr_delta_schema_text(&table->snapshot);
    hr_texts partitions = hr_delta_partition_columns(&table->snapshot);
    if ((!hr_text_equal(now, load->old_schema) && !hr_text_equal(now, load->new_schema)) ||
        !has_same_texts(&partitions, &table->partition_columns))
        return fail_outdated(writing, "changed the columns of", err);
    HR_TRY(hr_delta_table_describe(table, true, &schema, &fields, err));
    HR_TRY(hr_delta_find_zones(table, &fields, err));
    if (hr_delta_check_writing(&table->snapshot, &schema, hr_delta_change_of(load, writing->spec.mode), err) != HR_OK)
        return hr_error_prepend(err, "%s: ", table->label);
    return HR_OK;
}

static hr_status check_states(hr_delta_load *load, hr_writing *writing, hr_error *err)
{
    HR_EACH (row, &writing->states) {
        hr_rows now = {0};
        if (hr_state_is_optional(row->kind))
            continue;
        HR_TRY(hr_delta_read_state(load, row->kind, row->name, &now, err));
        writing->result.must_load_again = hr_state_confirm_unchanged(writing, row, &now, err) != HR_OK;
        if (writing->result.must_load_again)
            return err->status;
    }
    return HR_OK;
}

/* The rows that another writer has brought meanwhile may be newer than ours, so they must not be replaced. */
static hr_status find_replaced(hr_delta_load *load, hr_writing *writing, hr_delta_files *removed, hr_error *err)
{
    HR_AUTO(hr_arena) arena = {0};
    hr_text_map loaded = {0};
    const char *partition;
    bool replaces_all = writing->spec.mode == HR_MODE_REPLACE;
    HR_EACH (file, &load->staged) {
        HR_TRY(hr_delta_partition_of(load, &arena, *file, &partition, err));
        hr_text_map_add(&arena, &loaded, partition, *file);
    }
    HR_EACH (file, &load->table.snapshot.files) {
        bool is_new = (*file)->filled_in > load->base;
        if ((*file)->is_removed && !is_new)
            continue;
        if (!replaces_all) {
            HR_TRY(hr_delta_partition_of(load, &arena, *file, &partition, err));
            if (!hr_text_map_get(&loaded, partition))
                continue;
        }
        if (is_new)
            return fail_outdated(writing, "added rows to", err);
        *HR_PUSH(&load->table.arena, removed) = *file;
    }
    return HR_OK;
}

static hr_status find_changes(hr_delta_load *load, hr_writing *writing, hr_delta_changes *changes, hr_error *err)
{
    hr_mode mode = writing->spec.mode;
    bool is_outdated = false;
    if (writing->spec.must_be_empty && hr_delta_live_files(&load->table.snapshot).count &&
        load->table.snapshot.version != load->base)
        return hr_fail(err, HR_ERR_USAGE,
                       "%s has gained rows during the load, so nothing was published; choose a --mode",
                       load->table.label);
    if (hr_writing_row_key(writing)->count)
        HR_TRY(hr_delta_merge(load, writing, changes, err));
    else
        hr_delta_keep_stage(load, changes);
    if (mode == HR_MODE_REPLACE || mode == HR_MODE_REPLACE_PARTITIONS)
        HR_TRY(find_replaced(load, writing, &changes->removed, err));
    if (mode == HR_MODE_REPLACE_WHERE)
        HR_TRY(hr_delta_clear_scope(load, changes, &is_outdated, err));
    if (is_outdated)
        return fail_outdated(writing, "added rows to", err);
    /* The table feature typeWidening would spare this, and shut out most readers. */
    if (load->widens && !hr_text_equal(hr_delta_schema_text(&load->table.snapshot), load->new_schema))
        HR_TRY(hr_delta_rewrite_others(load, changes, err));
    return HR_OK;
}

/* Leaves the object open. */
static void begin_info(hr_delta_table *table, const char *operation, uint64_t now, hr_buffer *out)
{
    hr_buffer_puts(out, "{\"commitInfo\":{");
    hr_json_count(out, "timestamp", now);
    hr_json_text(out, "operation", operation);
    hr_json_text(out, "engineInfo", hr_format(&table->arena, HR_DELTA_WRITER "/%s", hr_version()));
    hr_json_text(out, "txnId", hr_random_nonce(&table->arena));
}

static void write_info(hr_delta_load *load, const hr_writing *writing, uint64_t now, hr_buffer *out)
{
    hr_mode mode = writing->spec.mode;
    bool merges = hr_delta_merges(mode);
    begin_info(&load->table, merges ? "MERGE" : "WRITE", now, out);
    hr_json_open(out, "operationParameters", '{');
    if (!merges)
        hr_json_text(out, "mode", mode == HR_MODE_APPEND ? "Append" : "Overwrite");
    if (writing->spec.scope)
        hr_json_text(out, "predicate", writing->spec.scope);
    hr_buffer_printf(out, "},\"operationMetrics\":{\"%s\":\"%" PRIu64 "\"}", merges ? "numSourceRows" : "numOutputRows",
                     writing->result.rows);
    hr_json_bool(out, "isBlindAppend", hr_delta_change_of(load, mode) == HR_DELTA_ADDS_FILES);
    hr_buffer_puts(out, "}}\n");
}

static const char *random_uuid(hr_arena *arena)
{
    const char *a = hr_random_nonce(arena), *b = hr_random_nonce(arena);
    return hr_format(arena, "%.8s-%.4s-4%.3s-8%.3s-%.12s", a, a + 8, a + 12, b, b + 3);
}

static void write_metadata(hr_delta_load *load, uint64_t now, hr_buffer *out)
{
    hr_delta_table *table = &load->table;
    hr_arena *arena = &table->arena;
    hr_json_parts old = hr_json_members(arena, table->snapshot.metadata);
    hr_type *row = hr_type_new(arena, HR_STRUCT);
    HR_EACH (field, &load->columns)
        *HR_PUSH(arena, &row->members) = (hr_member){field->name, field->type};
    if (!old.count)
        hr_buffer_printf(out, "{\"protocol\":%s}\n", hr_delta_protocol_for(row));
    hr_buffer_puts(out, "{\"metaData\":{");
    HR_EACH (member, &old)
        if (!hr_text_equal(member->name, "schemaString"))
            hr_json_copy(out, member->name, member->value);
    if (!old.count) {
        hr_json_text(out, "id", random_uuid(arena));
        hr_buffer_puts(out, ",\"format\":{\"provider\":\"parquet\",\"options\":{}},\"configuration\":{}");
        hr_json_texts(out, "partitionColumns", &table->partition_columns);
        hr_json_count(out, "createdTime", now);
    }
    hr_json_text(out, "schemaString", load->new_schema);
    hr_buffer_puts(out, "}}\n");
}

static void write_changes(const hr_delta_changes *changes, uint64_t now, hr_buffer *out)
{
    static const char *const repeated[] = {"path", "partitionValues", "size"};
    HR_EACH (file, &changes->removed) {
        hr_buffer_printf(
            out, "{\"remove\":{\"deletionTimestamp\":%" PRIu64 ",\"dataChange\":true,\"extendedFileMetadata\":true",
            now);
        for (size_t i = 0; i < HR_COUNT(repeated); i++)
            hr_json_copy(out, repeated[i], hr_json_member((*file)->action, repeated[i]));
        hr_buffer_puts(out, "}}\n");
    }
    HR_EACH (file, &changes->added) {
        hr_buffer_put(out, '{');
        hr_json_copy(out, "add", (*file)->action);
        hr_buffer_puts(out, "}\n");
    }
}

static hr_status try_commit(hr_delta_load *load, hr_writing *writing, hr_span states, hr_error *err)
{
    hr_delta_table *table = &load->table;
    HR_AUTO(hr_buffer) actions = {0};
    hr_delta_changes changes = {0};
    hr_delta_outcome outcome;
    HR_TRY(hr_delta_table_refresh(table, err));
    HR_TRY(check_table(load, writing, err));
    HR_TRY(check_states(load, writing, err));
    HR_TRY(find_changes(load, writing, &changes, err));
    uint64_t now = (uint64_t)hr_microseconds_now() / 1000;
    write_info(load, writing, now, &actions);
    if (!hr_text_equal(hr_delta_schema_text(&table->snapshot), load->new_schema))
        write_metadata(load, now, &actions);
    hr_buffer_append(&actions, states.data, states.size);
    write_changes(&changes, now, &actions);
    HR_TRY(hr_context_check(table->endpoint->context, err));
    /* From here on, whatever goes wrong must not delete the files. */
    HR_EACH (file, &changes.added)
        hr_text_map_add(&table->arena, &load->committed, (*file)->name, *file);
    hr_status status = hr_delta_commit(table, hr_buffer_span(&actions), &outcome, err);
    if (outcome == HR_DELTA_NOT_COMMITTED)
        load->committed = (hr_text_map){0};
    writing->result.is_published = outcome == HR_DELTA_COMMITTED;
    return status;
}

/* The load is published, so a failure is only a warning. */
static void tidy_up(hr_delta_load *load)
{
    hr_delta_table *table = &load->table;
    const hr_context *context = table->endpoint->context;
    hr_amount vacuum = hr_delta_options_of(table->endpoint)->vacuum;
    hr_error err;
    if (hr_delta_checkpoint_is_due(&table->snapshot) && hr_delta_write_checkpoint(table, &err) != HR_OK)
        hr_log(context, HR_LEVEL_WARNING, "%s is published, but has no new checkpoint: %s", table->label, err.message);
    if (vacuum.given && hr_delta_vacuum(load, vacuum.value, &err) != HR_OK)
        hr_log(context, HR_LEVEL_WARNING, "%s is published, but its vacuum has failed: %s", table->label, err.message);
}

hr_status hr_delta_publish(hr_delta_load *load, hr_writing *writing, hr_error *err)
{
    HR_AUTO(hr_buffer) states = {0};
    unsigned most = hr_delta_change_of(load, writing->spec.mode) == HR_DELTA_REWRITES_FILES ? MOST_MERGES : MOST_RACES;
    HR_EACH (row, &writing->states)
        HR_TRY(hr_delta_stage_state(load, row, &states, err));
    for (unsigned tries = 0; !writing->result.is_published; tries++) {
        if (tries == most)
            return hr_fail(err, HR_ERR_SERVER,
                           "other writers of %s have been quicker %u times, so nothing was published; run again when "
                           "they pause",
                           load->table.label, most);
        HR_TRY(try_commit(load, writing, hr_buffer_span(&states), err));
    }
    tidy_up(load);
    return HR_OK;
}

hr_status hr_delta_publish_state(hr_delta_load *load, const hr_state_row *row, hr_error *err)
{
    HR_AUTO(hr_buffer) actions = {0};
    hr_delta_outcome outcome;
    begin_info(&load->table, "SET STATE", (uint64_t)hr_microseconds_now() / 1000, &actions);
    hr_buffer_puts(&actions, ",\"operationParameters\":{}}}\n");
    HR_TRY(hr_delta_stage_state(load, row, &actions, err));
    HR_TRY(hr_delta_commit(&load->table, hr_buffer_span(&actions), &outcome, err));
    if (outcome != HR_DELTA_COMMITTED)
        return hr_fail(err, HR_ERR_SERVER, "another writer has changed %s meanwhile; run again", load->table.label);
    return HR_OK;
}
