#include "engine/mirror/tables.h"

#include "engine/lookup/tables.h"
#include "engine/mirror/native.h"
#include "sql/dialect.h"

static const char KEEP_SCHEMAS[] = "*.*";

/* NULL if they have several. */
static const char *common_schema(const hr_tables *tables)
{
    HR_EACH (table, tables)
        if (!hr_text_equal(table->schema, tables->items->schema))
            return NULL;
    return tables->count ? tables->items->schema : NULL;
}

/* Where an address names one schema of a server, "*.*" would reach the others too. */
static hr_status find_pattern_for_all(hr_run *run, const hr_source *source, const hr_sink *sink, const char **pattern,
                                      hr_error *err)
{
    hr_tables all = {0};
    HR_TRY(source->connector->source->find(source->handle, NULL, &all, err));
    if (!all.count)
        return hr_fail(err, HR_ERR_USAGE, "the source has no tables; check the database's name in its address");
    const char *schema = common_schema(&all);
    if (!all.items->schema)
        *pattern = "*";
    else if (schema && !hr_may_mirror_natively(source, sink))
        *pattern = hr_format(&run->arena, "%s.*", hr_sql_name(&run->arena, source->connector->dialect, schema));
    else
        *pattern = "*.*";
    return HR_OK;
}

static hr_status apply_defaults(hr_run *run, const hr_source *source, const hr_sink *sink, hr_error *err)
{
    hr_request *request = hr_arena_copy(&run->arena, run->request, sizeof *request);
    for (hr_table_options *options = &request->first_table; options; options = options->next) {
        if (options->next)
            request->last_table = options->next = hr_arena_copy(&run->arena, options->next, sizeof *options);
        if (options->mode == HR_MODE_UNSET && !options->cursor)
            options->mode = HR_MODE_REPLACE;
        /* --cdc lets an empty table through only from a source that it knows to be the same. */
        options->allow_empty |= !request->cdc;
        if (!options->tables.count && !options->query)
            HR_TRY(find_pattern_for_all(run, source, sink, HR_PUSH(&run->arena, &options->tables), err));
    }
    run->request = request;
    return HR_OK;
}

/* The schema in which the source finds a bare name. NULL if that has no tables. */
static hr_status find_default_schema(const hr_source *source, const char **schema, hr_error *err)
{
    hr_tables visible = {0};
    hr_status status = source->connector->source->find(source->handle, "*", &visible, err);
    *schema = common_schema(&visible);
    return status == HR_ERR_USAGE ? HR_OK : status;
}

/* The source's default schema becomes the target's, which may be the database in its address. Every other schema keeps
 * its name. */
static void keep_schemas(hr_run *run, hr_tables *tables, const char *default_schema)
{
    const hr_table_options *given = NULL;
    hr_table_options *changed = NULL;
    HR_EACH (table, tables) {
        if (table->options->into || !table->schema || hr_text_equal(table->schema, default_schema))
            continue;
        if (table->options != given) {
            given = table->options;
            changed = hr_arena_copy(&run->arena, given, sizeof *given);
            changed->into = KEEP_SCHEMAS;
        }
        table->options = changed;
    }
}

hr_status hr_choose_tables(hr_run *run, const hr_source *source, hr_sink *sink, hr_tables *tables, hr_error *err)
{
    if (!run->request->mirror)
        return hr_find_tables(run, source, tables, err);
    const char *default_schema = NULL;
    HR_TRY(apply_defaults(run, source, sink, err));
    HR_TRY(hr_find_tables(run, source, tables, err));
    HR_TRY(hr_mirror_choose_kind(run, source, sink, tables, err));
    /* --cdc begins such a mirror only for a full load, and otherwise writes into its tables. */
    if (run->mirrors_natively && !run->request->cdc)
        return hr_mirror_begin_natively(run, source, sink, tables, err);
    if (!run->mirrors_natively)
        HR_TRY(find_default_schema(source, &default_schema, err));
    keep_schemas(run, tables, default_schema);
    return HR_OK;
}
