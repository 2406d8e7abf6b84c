#include "connectors/arrow/source.h"

#include <errno.h>
#include <stdlib.h>

#include "connectors/common/declared.h"

hr_status hr_stream_fail(hr_stream_source *source, int number, hr_error *err)
{
    const char *reason = source->stream.get_last_error(&source->stream);
    reason = reason && *reason ? reason : hr_system_error(number);
    return hr_fail(err, number == EDOM ? HR_ERR_DATA : HR_ERR_SERVER, "the stream failed: %.*s",
                   (int)strcspn(reason, "\n"), reason);
}

static hr_status source_open(const hr_endpoint *endpoint, void **handle, hr_error *err)
{
    hr_stream_source *source = *handle = hr_alloc(sizeof *source);
    *source = (hr_stream_source){*endpoint, hr_streams_of(endpoint)->input, .lock = PTHREAD_MUTEX_INITIALIZER};
    hr_streams_of(endpoint)->input.release = NULL;
    return source->stream.release
               ? HR_OK
               : hr_fail(err, HR_ERR_USAGE, "the job has no stream to read; each can be read only once");
}

static void source_close(void *handle)
{
    hr_stream_source *source = handle;
    if (!source)
        return;
    hr_stream_stop(source);
    HR_ARROW_RELEASE(&source->stream);
    free(source);
}

static hr_status source_find(void *handle, const char *name, hr_tables *tables, hr_error *err)
{
    (void)name;
    (void)err;
    *HR_PUSH(((hr_stream_source *)handle)->endpoint.arena, tables) =
        (hr_table){.label = "the stream", .relation = HR_ARROW_ADDRESS, .kind = "Arrow", .is_read_once = true};
    return HR_OK;
}

static void parse_as(hr_field *field, const hr_field *declared, bool is_guessed)
{
    hr_stream_column *column = (hr_stream_column *)field->detail;
    column->is_parsed = true;
    column->is_guessed = is_guessed;
    *field = (hr_field){declared->name,   declared->declared,          declared->type,
                        .is_loose = true, .has_bracketed_lists = true, .detail = column};
}

static hr_status describe_column(hr_arena *arena, const struct ArrowSchema *schema, size_t index, hr_field *field,
                                 hr_error *err)
{
    hr_stream_column *column = HR_NEW(arena, hr_stream_column, 1);
    const char *name =
        schema->name && *schema->name ? hr_text_copy(arena, schema->name) : hr_format(arena, "column%zu", index + 1);
    column->index = index;
    if (hr_arrow_read_type(arena, schema, &column->type, err) != HR_OK)
        return hr_error_prepend(err, "column \"%s\": ", name);
    *field = (hr_field){name, hr_pg_declare(arena, column->type->core), column->type->core, .detail = column};
    const char *labels = hr_arrow_metadata(arena, schema, HR_ARROW_INDEX);
    if (labels)
        field->spare = hr_text_equal(labels, "positions") ? HR_SPARE_POSITIONS : HR_SPARE_LABELS;
    const char *type_name = hr_type_is_bytes(field->type) ? hr_arrow_metadata(arena, schema, HR_ARROW_AS_TEXT) : NULL;
    hr_field guessed;
    if (!type_name)
        return HR_OK;
    HR_TRY(hr_declared_field(arena, HR_ARROW_AS_TEXT, name, type_name, &guessed, err));
    parse_as(field, &guessed, true);
    return HR_OK;
}

/* A stream without rows cannot have shown its columns, so it gets any. */
static hr_status name_columns(hr_stream_source *source, hr_table *table, const hr_fields *named, bool takes_types,
                              hr_error *err)
{
    if (source->width && source->width != named->count)
        return hr_fail(err, HR_ERR_USAGE, "the rows have %zu values, and %s %zu columns", source->width,
                       takes_types ? "--declare names" : "the target has", named->count);
    for (size_t i = 0; i < named->count; i++) {
        const hr_field *name = &named->items[i];
        if (!source->width)
            HR_PUSH(source->endpoint.arena, &table->fields)->detail =
                HR_NEW(source->endpoint.arena, hr_stream_column, 1);
        hr_field *field = &table->fields.items[i];
        field->name = name->name;
        if (!source->width || (takes_types && field->is_loose))
            parse_as(field, name, false);
    }
    table->lacks_columns = false;
    return HR_OK;
}

static hr_status source_take_columns(void *handle, hr_table *table, const hr_fields *target, hr_error *err)
{
    return name_columns(handle, table, target, false, err);
}

static hr_status apply_declared(hr_stream_source *source, hr_table *table, hr_error *err)
{
    hr_fields declared = {0};
    HR_TRY(hr_declared_fields(source->endpoint.arena, source->endpoint.table_options->declare, &declared, err));
    if (declared.count && table->lacks_columns)
        return name_columns(source, table, &declared, true, err);
    HR_EACH (spec, &declared) {
        hr_field *field = (hr_field *)hr_fields_match(&table->fields, spec->name);
        if (!field || !field->is_loose)
            return hr_fail(err, HR_ERR_USAGE,
                           "--declare: the stream has no column \"%s\" without a type; --type sets the target's",
                           spec->name);
        spec->name = field->name;
        parse_as(field, spec, false);
    }
    return HR_OK;
}

static void release_schema(struct ArrowSchema *schema)
{
    HR_ARROW_RELEASE(schema);
}

static hr_status source_describe(void *handle, hr_tables *tables, hr_error *err)
{
    hr_stream_source *source = handle;
    hr_arena *arena = source->endpoint.arena;
    hr_table *table = tables->items;
    __attribute__((cleanup(release_schema))) struct ArrowSchema schema = {0};
    int failure = source->stream.get_schema(&source->stream, &schema);
    if (failure)
        return hr_stream_fail(source, failure, err);
    if (!hr_text_equal(schema.format, "+s"))
        return hr_fail(err, HR_ERR_USAGE, "the stream is one column and not a table; put it into one");
    source->width = (size_t)schema.n_children;
    for (size_t i = 0; i < source->width; i++)
        HR_TRY(describe_column(arena, schema.children[i], i, HR_PUSH(arena, &table->fields), err));
    table->lacks_columns = !source->width || hr_arrow_metadata(arena, &schema, HR_ARROW_NAMELESS);
    return apply_declared(source, table, err);
}

static hr_status source_slice(void *handle, hr_reading *reading, size_t wanted, hr_error *err)
{
    hr_stream_source *source = handle;
    if (source->was_sliced)
        return hr_fail(err, HR_ERR_USAGE, "a stream can be read only once");
    source->was_sliced = true;
    for (size_t i = 0; i < (reading->needs_order ? 1 : wanted); i++)
        *HR_PUSH(source->endpoint.arena, &reading->slices) = "the next rows of the stream";
    return HR_OK;
}

const hr_source_ops hr_arrow_source = {
    .open = source_open,
    .find = source_find,
    .describe = source_describe,
    .schema.take_columns = source_take_columns,
    .slice = source_slice,
    .close = source_close,
    .reader = &hr_stream_reader_ops,
};
