#include "engine/mirror/native.h"

#include "core/base/text_map.h"
#include "engine/design/record.h"

typedef struct option {
    bool is_given;
    const char *flag;
} option;

static const char *first_given(const option *options, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (options[i].is_given)
            return options[i].flag;
    return NULL;
}

static bool is_renamed(const hr_table_options *table)
{
    return table->into && !hr_text_equal(table->into, "*.*");
}

/* An option by which a table differs from the source's, or gets only some of its rows in each run. */
static const char *find_option_by_table(const hr_request *request)
{
    HR_EACH_TABLE_OPTIONS (table, request) {
        const option options[] = {
            {table->query, "--query"},      {is_renamed(table), "--into"},
            {table->types.count, "--type"}, {table->meta, "--meta"},
            {table->cursor, "--cursor"},    {table->mode != HR_MODE_UNSET && table->mode != HR_MODE_REPLACE, "--mode"},
        };
        const char *flag = first_given(options, HR_COUNT(options));
        if (flag)
            return flag;
    }
    return NULL;
}

static hr_status refuse_unfit_options(const hr_request *request, const hr_connector *connector, hr_error *err)
{
    HR_EACH_TABLE_OPTIONS (table, request) {
        const option options[] = {
            {table->in_place, "--in-place"}, {table->triggers == HR_TRIGGERS_ON, "--triggers on"},
            {table->stage, "--stage"},       {table->keep_stage, "--keep-stage"},
            {request->run_id, "--run-id"},   {request->tables_per_publish, "--tables-per-publish"},
        };
        const char *flag = first_given(options, HR_COUNT(options));
        if (flag)
            return hr_fail(err, HR_ERR_USAGE,
                           "a mirror from %s to %s builds the whole database anew and publishes it at once, so it does "
                           "not take %s; leave that out, or load the tables with copy",
                           connector->name, connector->name, flag);
    }
    return HR_OK;
}

/* Whether a mirror by tables has made any of these under its own name. Records that cannot be read do not count: the
 * connector's mirror refuses all tables with rows that it has not made. */
static bool were_mirrored_by_tables(hr_run *run, const hr_source *source, const hr_sink *sink, const hr_tables *tables)
{
    const char *location = hr_design_record_source(&run->arena, source);
    hr_text_map schemas = {0};
    HR_EACH (table, tables) {
        hr_design_records records = {0};
        if (hr_text_map_add(&run->arena, &schemas, table->schema, table) ||
            hr_design_records_read(&run->arena, sink, table->schema, &records, &(hr_error){0}) != HR_OK)
            continue;
        HR_EACH (record, &records)
            if (hr_text_equal(record->source, location) && hr_text_equal(record->source_schema, table->schema) &&
                hr_text_equal(record->source_name, record->target))
                return true;
    }
    return false;
}

/* The cause is NULL unless the mirror goes by tables. Neither kind can refresh what the other has made. */
static hr_status find_cause_for_tables(hr_run *run, const hr_source *source, const hr_sink *sink, hr_tables *tables,
                                       const char **cause, hr_error *err)
{
    bool has_whole, all_are_renamed = true;
    HR_TRY(sink->connector->mirror->find(source->handle, sink->handle, &has_whole, err));
    HR_EACH (table, tables)
        all_are_renamed &= is_renamed(table->options);
    *cause = find_option_by_table(run->request);
    if (!*cause && run->request->cdc)
        HR_TRY(sink->connector->mirror->choose_followed(source->handle, tables, cause, err));
    if (*cause && has_whole && !all_are_renamed)
        return hr_fail(err, HR_ERR_USAGE,
                       "%s takes a mirror by tables, and the target has a mirror of the whole database, whose views, "
                       "functions and sequences would fall behind; mirror into an empty database, or leave such tables "
                       "out with --exclude and load them with copy",
                       *cause);
    if (*cause || has_whole || run->request->take_over || !were_mirrored_by_tables(run, source, sink, tables))
        return HR_OK;
    /* Between some servers --take-over would change nothing. */
    bool could_be_whole;
    if (sink->connector->mirror->accepts(source->handle, sink->handle, &could_be_whole, &(hr_error){0}) != HR_OK ||
        could_be_whole)
        *cause = "the last mirror, until --take-over replaces it";
    return HR_OK;
}

hr_status hr_mirror_choose_kind(hr_run *run, const hr_source *source, const hr_sink *sink, hr_tables *tables,
                                hr_error *err)
{
    const hr_request *request = run->request;
    const char *cause = NULL;
    run->mirrors_natively = false;
    if (hr_may_mirror_natively(source, sink)) {
        HR_TRY(find_cause_for_tables(run, source, sink, tables, &cause, err));
        if (!cause)
            HR_TRY(sink->connector->mirror->accepts(source->handle, sink->handle, &run->mirrors_natively, err));
    }
    if (run->mirrors_natively && request->cdc && !request->skips_large_objects)
        HR_TRY(sink->connector->mirror->refuse_large_objects(source->handle, err));
    if (run->mirrors_natively)
        return refuse_unfit_options(request, sink->connector, err);
    if (request->mirrors_owners || request->mirrors_grants)
        return cause
                   ? hr_fail(err, HR_ERR_USAGE,
                             "--owners and --grants need a mirror of the whole database, and this one goes by tables "
                             "because of %s",
                             cause)
                   : hr_fail(err, HR_ERR_USAGE, "--owners and --grants cannot be carried between these two databases");
    if (cause && !run->tries.failures)
        hr_log(&run->context, HR_LEVEL_INFO,
               "this mirror goes by tables, as between different databases, because of %s; it makes plain tables, with "
               "no partitions or inheritance, and lists what else it does not carry",
               cause);
    return HR_OK;
}

hr_status hr_mirror_begin_natively(hr_run *run, const hr_source *source, hr_sink *sink, hr_tables *tables,
                                   hr_error *err)
{
    const hr_request *request = run->request;
    const hr_mirror_ops *mirror = sink->connector->mirror;
    bool lists_tables = true;
    HR_EACH_TABLE_OPTIONS (options, request)
        lists_tables &= !hr_texts_contain(&options->tables, "*.*");
    const hr_mirror_spec spec = {
        request->take_over, request->mirrors_owners,  request->mirrors_grants, request->skips_large_objects,
        lists_tables,       request->masks.count > 0, request->keep_going};
    HR_TRY(mirror->begin(source->handle, sink->handle, &spec, tables, err));
    hr_sink_ops ops = mirror->sink();
    hr_connector *connector = hr_arena_copy(&run->arena, sink->connector, sizeof *connector);
    connector->sink = hr_arena_copy(&run->arena, &ops, sizeof ops);
    connector->capabilities &= ~(unsigned)HR_CAN_DISTRIBUTE;
    sink->connector = connector;
    return HR_OK;
}
