/* ClickHouse's Native format. */
#include "connectors/common/native.h"
#include "connectors/file/format_writer.h"
#include "connectors/file/formats/typed_columns.h"
#include "core/base/bounds.h"

typedef struct decoder {
    hr_native_decoder native;
    hr_projection projection;
} decoder;

/* Its detail is an hr_native_parsed. */
static hr_status make_field(hr_arena *arena, const char *name, const char *declared, hr_native_years years,
                            hr_field *field, hr_error *err)
{
    hr_native_parsed *parsed = HR_NEW(arena, hr_native_parsed, 1);
    if (hr_native_parse_type(arena, declared, years, parsed, err) != HR_OK)
        return hr_error_prepend(err, "column \"%s\": ", name);
    *field = (hr_field){name,
                        parsed->wire_name,
                        parsed->type->core,
                        .family = &hr_clickhouse_family,
                        .signature = parsed->has_nothing ? NULL : parsed->wire_name,
                        .detail = parsed};
    /* Only ClickHouse can look into these. */
    if (parsed->has_dynamic || parsed->has_json)
        hr_field_set_form(arena, field, HR_FORM_OPAQUE);
    return HR_OK;
}

static hr_status examine(hr_file_source *source, hr_file *file, hr_input *input, hr_error *err)
{
    (void)file;
    hr_native_layout layout = {0};
    for (size_t wanted = 1; wanted;) {
        size_t had = hr_input_ready(input).size;
        HR_TRY(hr_input_fill(input, HR_MAX(wanted, 2 * had), 0, err));
        if (hr_input_ready(input).size < wanted)
            return had ? hr_fail(err, HR_ERR_DATA, "the Native data is cut short in its first block") : HR_OK;
        if (hr_native_read_layout(source->arena, hr_input_ready(input), source->endpoint.max_row_bytes, &layout,
                                  &wanted, err) != HR_OK)
            return err->status = HR_ERR_DATA;
    }
    hr_fields fields = {0};
    for (const hr_native_column *column = layout.columns; column < layout.columns + layout.count; column++)
        HR_TRY(make_field(source->arena, column->name, column->type_name, HR_NATIVE_ALL_YEARS,
                          HR_PUSH(source->arena, &fields), err));
    return hr_typed_columns_adopt(source, &fields, err);
}

static hr_status take_columns(hr_file_source *source, hr_table *table, const hr_fields *target, hr_error *err)
{
    HR_EACH (field, target)
        HR_TRY(make_field(source->arena, field->name, hr_native_declare(source->arena, field->type, true),
                          HR_NATIVE_ALL_YEARS, HR_PUSH(source->arena, &source->fields), err));
    table->fields = source->fields;
    return HR_OK;
}

static hr_status begin(hr_file_reader *reader, hr_error *err)
{
    const hr_fields *all = &reader->source->fields;
    decoder *self = reader->decoder = HR_NEW(&reader->arena, decoder, 1);
    HR_TRY(hr_projection_start(reader, &self->projection, err));
    const hr_field **wanted = self->projection.wanted;
    hr_native_column *columns = HR_NEW(&reader->arena, hr_native_column, all->count);
    for (size_t i = 0; i < all->count; i++)
        columns[i] = (hr_native_column){all->items[i].name, all->items[i].declared,
                                        ((const hr_native_parsed *)all->items[i].detail)->type,
                                        !wanted[i] || wanted[i]->form == HR_FORM_OPAQUE};
    self->native =
        (hr_native_decoder){{columns, all->count}, reader->source->endpoint.max_row_bytes, .is_strict = true};
    return HR_OK;
}

static hr_status decode(hr_file_reader *reader, hr_batch *batch, hr_error *err)
{
    decoder *self = reader->decoder;
    hr_span rest = reader->text;
    bool complete;
    if (hr_native_decode(&self->native, &rest, &self->projection.all, &complete, err) != HR_OK)
        return err->status = HR_ERR_DATA;
    if (self->native.wanted > HR_MAX_BATCH_BYTES)
        return hr_fail(err, HR_ERR_DATA, "a column of one Native block is past the limit of 1 GiB");
    if (complete)
        hr_projection_take(&self->projection, batch);
    batch->source_bytes = reader->text.size - rest.size;
    return HR_OK;
}

static hr_status end(hr_file_reader *reader, hr_error *err)
{
    const hr_native_decoder *native = &((const decoder *)reader->decoder)->native;
    if (reader->text.size || native->in_block)
        return hr_fail(err, HR_ERR_DATA, "the Native data is cut short in the middle of a block");
    if (native->awaits_block)
        return hr_fail(err, HR_ERR_DATA, "the Native data is cut short: its last block says that another follows");
    return HR_OK;
}

static void close_decoder(void *handle)
{
    decoder *self = handle;
    hr_native_decoder_cleanup(&self->native);
    hr_batch_cleanup(&self->projection.all);
}

const hr_format_reader hr_native_file_reader = {
    examine, hr_typed_columns_describe, take_columns, begin, decode, end, close_decoder};

static hr_status design_column(hr_arena *arena, const hr_column_spec *spec, hr_field *field, hr_error *err)
{
    /* Any server can load the file then. */
    static const hr_native_years years = {.wide_timestamps = true};
    const hr_field *source = spec->source;
    const char *declared = spec->declared ? spec->declared
                           : source->family == &hr_clickhouse_family && source->signature
                               ? source->declared
                               : hr_native_declare(arena, hr_column_spec_type(arena, spec), true);
    return make_field(arena, spec->name, declared, years, field, err) == HR_OK ? HR_OK : (err->status = HR_ERR_USAGE);
}

static hr_status prepare(const hr_file_sink *sink, hr_writing *writing, hr_error *err)
{
    (void)err;
    hr_file_load *load = writing->detail;
    hr_native_layout layout = hr_fields_native_layout(sink->arena, &writing->spec.fields);
    load->detail = hr_arena_copy(sink->arena, &layout, sizeof layout);
    return HR_OK;
}

static hr_misfit encode(const hr_file_load *load, const hr_batch *batch, hr_buffer *out)
{
    hr_native_encode_with_sequel(load->detail, batch, out);
    return HR_FITS;
}

/* A block without rows ends the file, and names the columns of an empty one. */
static void end_blocks(const hr_file_load *load, hr_buffer *out)
{
    if (load->appends && !load->stage.has_rows)
        return;
    HR_AUTO(hr_batch) batch = {0};
    hr_batch_init(&batch, load->names.count);
    for (size_t i = 0; i < batch.column_count; i++)
        hr_column_reset(&batch.columns[i], load->types[i]);
    hr_native_encode(load->detail, &batch, out);
}

static const hr_decimal_rule decimals = {HR_NATIVE_DECIMAL_RULE};

const hr_format_writer hr_native_file_writer = {design_column, prepare, encode, end_blocks, &decimals};
