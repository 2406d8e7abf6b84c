#include "connectors/file/formats/text_columns.h"

#include "connectors/common/declared.h"
#include "connectors/file/formats/pgcopy.h"

hr_status hr_text_columns_skip_mark(hr_file *file, hr_input *input, hr_error *err)
{
    HR_TRY(hr_input_fill(input, 3, 0, err));
    hr_span start = hr_input_ready(input);
    if (start.size >= 2 && (hr_load16(start.data) == 0xFEFF || hr_load16(start.data) == 0xFFFE))
        return hr_fail(err, HR_ERR_DATA, "it is not UTF-8; name its character set, as with --encoding UTF-16");
    file->start = hr_utf8_mark_size(start);
    input->taken += file->start;
    file->first_line = 1;
    return HR_OK;
}

hr_status hr_text_columns_sample(hr_file_source *source, hr_file *file, hr_input *input, hr_sampler *sampler,
                                 hr_error *err)
{
    enum { STEP = 128 << 10 };
    /* Some of each file is sampled, so that the first alone does not decide how the others spell their dates. */
    for (size_t wanted = STEP, sampled = 0; source->sample_left || !sampled;) {
        HR_TRY(hr_input_fill(input, wanted, 0, err));
        hr_input_end_line(input, file->dialect.line_end);
        hr_span text = hr_input_ready(input);
        size_t taken = 0;
        HR_TRY(sampler(source, file, (hr_span){text.data, HR_MIN(text.size, wanted)}, &taken, err));
        /* The reader will report what is wrong with the rest, since it knows the line. */
        if (!taken && ((input->ended && text.size <= wanted) || wanted > source->endpoint.max_row_bytes))
            return HR_OK;
        wanted = taken ? STEP : 2 * wanted;
        input->taken += taken;
        sampled += taken;
        source->sampled_bytes += taken;
        source->sample_left -= HR_MIN(source->sample_left, taken);
    }
    HR_TRY(hr_input_fill(input, 1, 0, err));
    source->sample_is_partial |= hr_input_ready(input).size > 0;
    return HR_OK;
}

/* Between commas, "1,2" is as likely a list as a number. */
static bool may_be_lists(const hr_file_source *source, const hr_guess *guess)
{
    return source->files.items->dialect.delimiter == ',' && !guess->by_mark[HR_MARK_COMMA].is_no_list;
}

/* Whether 1.234 may be a thousand and more. Semicolons are what those use who have a decimal comma. */
static bool may_have_decimal_commas(const hr_file_source *source)
{
    HR_EACH (column, &source->columns)
        if (hr_guess_uniform_notation(&column->guess).mark == HR_MARK_COMMA)
            return true;
    return source->files.items->dialect.delimiter == ';' && !source->files.items->pack.kind;
}

/* A column is read as its own values prove: another column is no proof. The option comes before both. Where it is
 * plainly meant for other columns, the mark stays unknown, and each value is read in the one way that it can be. */
static hr_decimal_mark choose_mark(const hr_guess *guess, hr_decimal_mark given, hr_decimal_mark otherwise)
{
    hr_decimal_mark own = hr_guess_notation(guess).mark;
    if (!given)
        return own ? own : otherwise;
    return own && own != given && !guess->has_ambiguous_numbers ? HR_MARK_UNKNOWN : given;
}

/* Every country that has decimal commas and dates with dots writes the day first. */
static bool dots_put_day_first(const hr_file_source *source)
{
    HR_EACH (column, &source->columns)
        if (column->guess.order_is_proven[HR_MONTH_FIRST])
            return false;
    return may_have_decimal_commas(source);
}

/* As choose_mark, for dates. */
static hr_date_order choose_order(const hr_file_source *source, const hr_guess *guess, hr_date_order given)
{
    hr_date_order own = hr_guess_notation(guess).order;
    if (given)
        return own && own != given && !guess->has_ambiguous_dots && !guess->has_ambiguous_slashes ? HR_ORDER_UNKNOWN
                                                                                                  : given;
    bool has_only_dots = guess->has_ambiguous_dots && !guess->has_ambiguous_slashes;
    return !own && has_only_dots && dots_put_day_first(source) ? HR_DAY_FIRST : own;
}

static hr_field make_field(const hr_file_source *source, hr_file_column *column, hr_decimal_mark unproven_mark)
{
    const hr_file_options *options = &source->options;
    column->notation = (hr_notation){choose_mark(&column->guess, options->decimal, unproven_mark),
                                     choose_order(source, &column->guess, options->date_order)};
    bool are_lists = hr_guess_notation(&column->guess).mark == HR_MARK_COMMA && options->decimal != HR_MARK_COMMA &&
                     may_be_lists(source, &column->guess);
    const hr_type *type = column->stated;
    if (!type)
        type = hr_guess_type(source->arena, &column->guess, are_lists ? HR_MARK_POINT : column->notation.mark);
    /* A target that takes text and bytes alike would otherwise get the hex digits. */
    bool is_declared_bytes = column->stated && type->kind == HR_BINARY;
    return (hr_field){column->name,
                      hr_pg_declare(source->arena, type),
                      type,
                      .is_loose = !is_declared_bytes,
                      .has_bracketed_lists = column->guess.has_brackets,
                      .detail = column};
}

static hr_status apply_declared(hr_file_source *source, hr_error *err)
{
    hr_fields declared = {0}, known = {0};
    HR_TRY(hr_declared_fields(source->arena, source->options.declare, &declared, err));
    if (source->lacks_names && declared.count && declared.count != source->columns.count)
        return hr_fail(err, HR_ERR_USAGE, "--declare names %zu columns, and the file has %zu", declared.count,
                       source->columns.count);
    for (size_t i = 0; i < source->columns.count; i++) {
        if (source->lacks_names && declared.count)
            source->columns.items[i].name = declared.items[i].name;
        HR_PUSH(source->arena, &known)->name = source->columns.items[i].name;
    }
    source->lacks_names &= !declared.count;
    bool may_gain = source->ops->has_named_values || !known.count;
    HR_EACH (field, &declared) {
        const hr_field *match = hr_fields_match(&known, field->name);
        if (!match && !may_gain)
            return hr_fail(err, HR_ERR_USAGE,
                           "--declare: the file has no column \"%s\"; if it has no header, add --header no",
                           field->name);
        hr_file_column *column =
            match ? &source->columns.items[match - known.items] : HR_PUSH(source->arena, &source->columns);
        column->name = match ? column->name : field->name;
        column->stated = field->type;
        source->header_doubt = NULL;
    }
    return HR_OK;
}

hr_status hr_text_columns_describe(hr_file_source *source, hr_table *table, hr_error *err)
{
    HR_TRY(apply_declared(source, err));
    hr_decimal_mark unproven_mark = may_have_decimal_commas(source) ? HR_MARK_UNKNOWN : HR_MARK_PRESUMED_POINT;
    table->fields = (hr_fields){0};
    HR_EACH (column, &source->columns)
        *HR_PUSH(source->arena, &table->fields) = make_field(source, column, unproven_mark);
    table->header_doubt = source->header_doubt;
    table->is_empty_text = !table->fields.count;
    table->lacks_columns = source->lacks_names || table->is_empty_text;
    return HR_OK;
}

hr_status hr_text_columns_take(hr_file_source *source, hr_table *table, const hr_fields *target, hr_error *err)
{
    if (source->lacks_names && source->columns.count != target->count)
        return hr_fail(err, HR_ERR_USAGE, "%s has %zu columns and the target %zu; name the file's with --declare",
                       table->label, source->columns.count, target->count);
    for (size_t i = 0; i < target->count; i++) {
        hr_file_column *column =
            source->lacks_names ? &source->columns.items[i] : HR_PUSH(source->arena, &source->columns);
        column->name = target->items[i].name;
    }
    source->lacks_names = false;
    return hr_text_columns_describe(source, table, err);
}

void hr_text_columns_start_cells(hr_file_reader *reader)
{
    const hr_fields *fields = &reader->reading->fields;
    hr_cell_column *columns = hr_cells_reset(&reader->cells, fields->count, reader->source->endpoint.rules);
    for (size_t i = 0; i < fields->count; i++) {
        const hr_field *field = &fields->items[i];
        const hr_file_column *column = field->detail;
        columns[i] = (hr_cell_column){field->name, field->declared, field->type, column->notation,
                                      .is_guessed = !column->stated && !field->is_adopted};
    }
    hr_cells_start(&reader->cells);
}

/* The same, with only such text as a file in UTF-8 can hold, and such documents as its format can. */
static const hr_type *writable(hr_arena *arena, const hr_type *type, bool is_json)
{
    hr_type *copy = type->kind == HR_TEXT ? hr_type_clean_text(arena) : hr_type_copy(arena, type);
    copy->nullable = type->nullable;
    copy->clean |= type->kind == HR_JSON;
    copy->is_matrix = false;
    if (type->kind == HR_JSON && is_json)
        copy->json_storage = HR_JSON_IN_ROW;
    if (type->kind == HR_UNION || !hr_type_is_nested(type))
        return copy;
    copy->members.items = NULL;
    copy->members.count = 0;
    HR_EACH (member, &type->members) {
        hr_member same = {member->name, writable(arena, member->type, is_json)};
        *HR_PUSH(arena, &copy->members) = same;
    }
    return copy;
}

hr_status hr_text_columns_design(hr_arena *arena, const hr_column_spec *spec, bool is_json, hr_field *field,
                                 hr_error *err)
{
    const hr_field *source = spec->source;
    const hr_type *type = hr_column_spec_type(arena, spec);
    if (spec->declared) {
        HR_TRY(hr_pgcopy_design_text(arena, spec, field, err));
        if (is_json && hr_type_leaf(field->type)->kind == HR_JSON)
            field->type = writable(arena, field->type, true);
        return HR_OK;
    }
    if (type->kind == HR_OPAQUE)
        return hr_fail(err, HR_ERR_DATA, "column \"%s\": only ClickHouse can read a %s from a dump", source->name,
                       source->declared);
    /* In CSV, an array is as its server spells it, which keeps its bounds. */
    if (source->has_text_form && (!is_json || type->kind != HR_LIST))
        type = hr_type_with_nulls(arena, hr_type_new(arena, HR_TEXT), type->nullable);
    *field = (hr_field){spec->name, type->kind == HR_TEXT ? "text" : source->declared, writable(arena, type, is_json)};
    return HR_OK;
}
