#include "engine/state/publish_record.h"

#include <inttypes.h>
#include <xxhash.h>

#include "core/base/json_writer.h"
#include "core/text/json_lookup.h"
#include "core/text/value_parse.h"
#include "engine/check/stage_sql.h"
#include "sql/lexer.h"
#include "sql/state_table.h"

/* Only a hash is stored, since a query or a --run-id may be long or hold secrets. */
static const char *digest(hr_arena *arena, const char *first, const char *second)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(second, strlen(second), XXH3_64bits(first, strlen(first)));
    return hr_format(arena, "%016" PRIx64 "%016" PRIx64, (uint64_t)hash.high64, (uint64_t)hash.low64);
}

static const char *name_source(hr_run *run, const hr_source *source, const hr_table *table)
{
    const hr_source_ops *ops = source->connector->source;
    return digest(&run->arena, ops->cursor.location ? ops->cursor.location(source->handle) : run->request->source,
                  hr_format(&run->arena, "%s %s%s", table->options->columns ? table->options->columns : "*",
                            table->relation ? table->relation : table->label,
                            hr_sql_where(&run->arena, table->options->where, NULL)));
}

/* A record file belongs to one target, so its entries need no name. */
static const char *name_target(const hr_writing *writing)
{
    return writing->target.record_file ? "" : writing->target.table.name;
}

/* An increment's bookmark or a log's position already makes a repeat harmless, and so do the other modes. */
static bool would_load_twice(const hr_transfer *transfer)
{
    return (transfer->options.mode == HR_MODE_APPEND || transfer->options.mode == HR_MODE_CUSTOM) &&
           !hr_is_incremental(&transfer->options) && !transfer->options.applies_changes;
}

static hr_state_address append_address(hr_run *run, const hr_transfer *transfer)
{
    const hr_writing *writing = &transfer->writing;
    return (hr_state_address){HR_APPEND_KIND, digest(&run->arena, name_target(writing), transfer->record.name),
                              writing->target.record_file};
}

static hr_status find_run_id(hr_run *run, const hr_sink *sink, hr_transfer *transfer, hr_error *err)
{
    const hr_request *request = run->request;
    const hr_writing *writing = &transfer->writing;
    hr_state *state = &transfer->record.state;
    state->address = request->state_file
                         ? hr_state_address_of(run, sink, &writing->target.table)
                         : (hr_state_address){.name = name_target(writing), .file = writing->target.record_file};
    state->address.kind = HR_RUN_ID_KIND;
    state->address.name = digest(&run->arena, state->address.name, request->run_id);
    HR_TRY(hr_state_load(run, sink, writing, state, err));
    /* The target was dropped since, so its records do not count. */
    if (!writing->target.exists && !writing->target.is_overwritten)
        state->bookmarks.count = 0;
    HR_EACH (earlier, &state->bookmarks) {
        if (earlier->pending && !transfer->record.is_repeatable)
            return hr_fail(err, HR_ERR_USAGE,
                           "a run with --run-id %s died while it published, and %s has had other writers, so it does "
                           "not show whether the rows arrived; if they are missing, load them under another --run-id",
                           request->run_id, writing->target.table.label);
        if (earlier->value && !hr_text_equal(earlier->name, transfer->record.name))
            return hr_fail(err, HR_ERR_USAGE,
                           "%s has had the load with --run-id %s, but from another source, query or --where; give this "
                           "load a --run-id of its own",
                           writing->target.table.label, request->run_id);
        transfer->was_published |= earlier->value != NULL;
    }
    return HR_OK;
}

hr_status hr_record_plan(hr_run *run, const hr_source *source, const hr_sink *sink, hr_transfer *transfer,
                         hr_error *err)
{
    const hr_request *request = run->request;
    const hr_writing *writing = &transfer->writing;
    const hr_sink_ops *ops = sink->connector->sink;
    bool can_keep =
        ((sink->connector->dialect || ops->stage.ends_target) && ops->state.read) || writing->target.record_file;
    if (request->run_id && !can_keep)
        return hr_fail(err, HR_ERR_USAGE, "%s keeps no record of its loads, so --run-id does not apply to it",
                       writing->target.table.label);
    if (run->is_remote_slice || request->direct || !can_keep || !(request->run_id || would_load_twice(transfer)))
        return HR_OK;
    transfer->record.name = name_source(run, source, transfer->reading.table);
    transfer->record.is_repeatable = !would_load_twice(transfer);
    if (request->run_id)
        return find_run_id(run, sink, transfer, err);
    transfer->record.state.address = append_address(run, transfer);
    return HR_OK;
}

static const char *presence_name(hr_arena *arena, const char *run)
{
    return hr_format(arena, "%s-append", run);
}

hr_presence hr_record_show_presence(hr_run *run)
{
    return hr_presence_show(&run->arena, presence_name(&run->arena, run->nonce));
}

/* Which of the staged rows a target has. */
typedef enum overlap { SOME_OR_UNKNOWN, NO_ROW, EVERY_ROW } overlap;

/* The stage comes second in INTERSECT, since that is the side which a server may hold in memory. */
static hr_status ask_for_staged_rows(hr_run *run, const hr_sink *sink, const hr_transfer *transfer, overlap *found,
                                     hr_error *err)
{
    hr_arena *arena = &run->arena;
    const hr_dialect *dialect = sink->connector->dialect;
    const hr_writing *writing = &transfer->writing;
    hr_texts named = {0};
    for (size_t i = 0; i < transfer->reading.fields.count; i++)
        hr_texts_add(arena, &named, "%s AS " HR_OWN_PREFIX "%zu",
                     hr_groupable_columns(arena, dialect, transfer, &(hr_indexes){&i, 1}), i);
    const char *columns = hr_join(arena, &named, ", "), *count = hr_sql_count(dialect);
    hr_rows counts;
    HR_TRY(hr_sink_query(
        sink,
        hr_format(arena,
                  "SELECT (SELECT %s FROM (SELECT DISTINCT %s FROM %s) AS staged), (SELECT %s FROM (SELECT DISTINCT * "
                  "FROM (SELECT %s FROM %s INTERSECT SELECT %s FROM %s) AS shared) AS found)",
                  count, columns, writing->strategy.stage, count, columns, writing->target.table.relation, columns,
                  writing->strategy.stage),
        &counts, err));
    uint64_t staged = hr_cell_count(counts.cells.items[0]), shared = hr_cell_count(counts.cells.items[1]);
    *found = shared == staged ? EVERY_ROW : shared ? SOME_OR_UNKNOWN : NO_ROW;
    return HR_OK;
}

static overlap find_overlap(hr_run *run, const hr_sink *sink, const hr_transfer *transfer)
{
    const hr_sink_ops *ops = sink->connector->sink;
    overlap found = SOME_OR_UNKNOWN;
    bool has_all = false;
    hr_error err;
    if (!ops->stage.ends_target && !ops->sql.query)
        return found;
    if ((ops->stage.ends_target ? ops->stage.ends_target(sink->handle, &transfer->writing, &has_all, &err)
                                : ask_for_staged_rows(run, sink, transfer, &found, &err)) != HR_OK)
        hr_log(&run->context, HR_LEVEL_DEBUG, "cannot compare the stage with the target: %s", err.message);
    return has_all ? EVERY_ROW : found;
}

/* Whether a row that was loaded before would be the same again, in the stage and in the target. A query or a view may
 * call now(). */
static bool rows_are_recognisable(hr_run *run, const hr_transfer *transfer)
{
    const char *kind = transfer->reading.table->kind;
    return !transfer->options.query && !(kind && strcasestr(kind, "view")) && !hr_run_reads_changes(run) &&
           transfer->writing.spec.mode == HR_MODE_APPEND && transfer->writing.strategy.stores_rows_as_given;
}

/* Where --post-sql is outside the publish's transaction, the dead run may have ended before it. */
static hr_status run_post_sql(hr_run *run, const hr_sink *sink, const hr_writing *writing, hr_error *err)
{
    hr_texts statements = {0};
    hr_sql_add_script(&run->arena, sink->connector->dialect, writing->spec.post_sql, writing, &statements);
    HR_EACH (statement, &statements)
        if (hr_sink_query(sink, *statement, NULL, err) != HR_OK)
            return hr_error_prepend(err, "--post-sql: ");
    return HR_OK;
}

static bool appends_nothing(const hr_writing *writing)
{
    return !writing->result.rows && writing->spec.mode == HR_MODE_APPEND;
}

hr_status hr_record_find_dead_run(hr_run *run, const hr_sink *sink, const hr_presence *presence, hr_transfer *transfer,
                                  hr_error *err)
{
    hr_arena *arena = &run->arena;
    const hr_writing *writing = &transfer->writing;
    hr_state *state = &transfer->record.state;
    if (!transfer->record.name || run->request->run_id)
        return HR_OK;
    HR_TRY(hr_state_load(run, sink, writing, state, err));
    const hr_bookmark *earlier = hr_state_find(state, transfer->record.name);
    if (!earlier || !(earlier->value || earlier->pending) || !hr_writing_has_rows(writing) || appends_nothing(writing))
        return HR_OK;

    HR_AUTO(hr_parser) parser = {0};
    const hr_token *record =
        hr_parser_read_json(&parser, hr_span_of(earlier->value ? earlier->value : earlier->pending));
    const char *machine = hr_token_text(arena, hr_token_member(record, "machine"));
    const char *nonce = hr_token_text(arena, hr_token_member(record, "run"));
    if (nonce && machine && hr_text_equal(machine, presence->machine) &&
        !hr_presence_saw_end(presence, presence_name(arena, nonce), machine))
        return HR_OK;
    uint64_t rows = hr_cell_count(hr_token_text(arena, hr_token_member(record, "rows")));
    overlap found = find_overlap(run, sink, transfer);
    if (found == NO_ROW && rows_are_recognisable(run, transfer))
        return HR_OK;
    if (found != EVERY_ROW || rows != writing->result.rows)
        return hr_fail(err, HR_ERR_USAGE,
                       "an earlier run of this command died, and %s %s to %s; that does not show these to be the same "
                       "rows or new ones, so nothing was published; to load them all the same, run it once with a "
                       "--run-id",
                       earlier->value ? "had published" : "may have published", hr_format_counted(arena, rows, "row"),
                       writing->target.table.label);
    transfer->was_published = true;
    return HR_OK;
}

/* Shared SQL runs with only one of its tables. Gives its option if that would go wrong now that `skipped` is left out:
 * --pre-sql could remove the dead run's rows, and --post-sql would not follow the rows of `other`. Else NULL. */
static const char *find_shared_sql(const hr_dialect *dialect, const hr_transfer *skipped, const hr_transfer *other)
{
    const char *pre_sql = other->writing.spec.pre_sql, *post_sql = skipped->writing.spec.post_sql;
    if (pre_sql && hr_text_equal(pre_sql, skipped->options.pre_sql) && !hr_sql_has_placeholder(dialect, pre_sql))
        return "--pre-sql";
    if (post_sql && hr_text_equal(post_sql, other->options.post_sql) && !hr_sql_has_placeholder(dialect, post_sql) &&
        !appends_nothing(&other->writing))
        return "--post-sql";
    return NULL;
}

static hr_status check_shared_sql(const hr_sink *sink, const hr_copy_plan *plan, const hr_transfer *skipped,
                                  hr_error *err)
{
    HR_EACH (other, &plan->transfers) {
        const char *option = other->was_published ? NULL : find_shared_sql(sink->connector->dialect, skipped, other);
        if (option)
            return hr_fail(err, HR_ERR_USAGE,
                           "an earlier run of this command died, and had published %s, which shares its %s with %s; "
                           "those statements cannot run for only one of them, so nothing was published; run it once "
                           "without them",
                           skipped->writing.target.table.label, option, other->writing.target.table.label);
    }
    return HR_OK;
}

hr_status hr_record_skip_published(hr_run *run, const hr_sink *sink, const hr_copy_plan *plan, hr_error *err)
{
    HR_EACH (transfer, &plan->transfers)
        if (transfer->was_published)
            HR_TRY(check_shared_sql(sink, plan, transfer, err));
    HR_EACH (transfer, &plan->transfers)
        if (transfer->was_published && !(sink->connector->capabilities & HR_COMMITS_STATE))
            HR_TRY(run_post_sql(run, sink, &transfer->writing, err));
    return HR_OK;
}

hr_status hr_record_begin(hr_run *run, const hr_sink *sink, const hr_presence *presence, hr_transfer *transfer,
                          hr_error *err)
{
    hr_state_update *record = &transfer->record;
    hr_writing *writing = &transfer->writing;
    if (!run->request->run_id && appends_nothing(writing))
        record->name = NULL;
    if (!record->name)
        return HR_OK;
    HR_AUTO(hr_buffer) json = {0};
    hr_json_open(&json, NULL, '{');
    hr_json_text(&json, "target", writing->target.table.label);
    hr_json_count(&json, "rows", writing->result.rows);
    if (!run->request->run_id) {
        hr_json_text(&json, "run", run->nonce);
        hr_json_text(&json, "machine", presence->machine);
    }
    hr_buffer_put(&json, '}');
    record->value = hr_text_from(&run->arena, &json);
    record->state.bookmarks.count = 0;
    return hr_state_update_begin(run, sink, writing, record, err);
}

/* --run-id overrides a dead run's record, so such a run removes that too. */
static hr_status find_record_to_remove(hr_run *run, const hr_sink *sink, const hr_transfer *transfer,
                                       hr_state_address *address, hr_error *err)
{
    *address = (hr_state_address){0};
    if (!transfer->record.name || !would_load_twice(transfer))
        return HR_OK;
    hr_state state = {.address = append_address(run, transfer)};
    if (run->request->run_id)
        HR_TRY(hr_state_load(run, sink, &transfer->writing, &state, err));
    if (!run->request->run_id || state.stored)
        *address = state.address;
    return HR_OK;
}

/* All in one transaction where possible. Otherwise a repeat could skip some tables and append to the others. */
static hr_status remove_records(hr_run *run, const hr_sink *sink, const hr_copy_plan *plan, hr_error *err)
{
    hr_writing removal = {.spec.mode = HR_MODE_APPEND};
    HR_EACH (transfer, &plan->transfers) {
        hr_state_address address;
        HR_TRY(find_record_to_remove(run, sink, transfer, &address, err));
        if (!address.kind)
            continue;
        if (removal.states.count &&
            !hr_text_equal(removal.target.table.schema, transfer->writing.target.table.schema)) {
            HR_TRY(sink->connector->sink->state.write(sink->handle, &removal, err));
            removal.states.count = 0;
        }
        removal.target.table = transfer->writing.target.table;
        if (address.file)
            HR_TRY(hr_state_file_write(&run->arena, &address, "", err));
        else
            *HR_PUSH(&run->arena, &removal.states) = (hr_state_row){address.kind, address.name, ""};
    }
    return removal.states.count ? sink->connector->sink->state.write(sink->handle, &removal, err) : HR_OK;
}

void hr_record_end_run(hr_run *run, const hr_sink *sink, hr_copy_plan *plan)
{
    bool has_records = false;
    HR_EACH (transfer, &plan->transfers)
        has_records |= transfer->record.name && would_load_twice(transfer);
    if (!has_records)
        return;
    run->sides[HR_TARGET_SIDE] = hr_context_for_cleanup(&run->sides[HR_TARGET_SIDE]);
    if (sink->connector->sink->stage.drop)
        sink->connector->sink->stage.drop(sink->handle);
    hr_error err;
    if (remove_records(run, sink, plan, &err) != HR_OK && !run->request->run_id)
        hr_log(&run->context, HR_LEVEL_WARNING,
               "the rows are published, but the next run of this command will take this one for dead, unless it has a "
               "--run-id: %s",
               err.message);
}
