/* CSV, TSV and the payload of a CSVPack. */
#include "connectors/file/formats/pgcopy.h"
#include "connectors/file/formats/text_columns.h"
#include "core/base/bounds.h"
#include "formats/csv/fields.h"
#include "formats/csv/layout.h"

enum { HEAD_BYTES = 64 << 10, MOST_HEAD_BYTES = 1 << 20, FEWEST_HEAD_LINES = 50 };

/* The detail of a file that is read. */
typedef struct csv_file {
    hr_csv_layout layout;
    size_t used_width; /* up to the last column that has a name, or a value so far */
    size_t *fields;    /* the index of each of the source's columns in a record */
} csv_file;

static uint8_t default_delimiter(const hr_file_format *format)
{
    return hr_text_equal(format->name, "tsv") ? '\t' : ',';
}

static const char *null_of(const hr_file_source *source, const hr_file *file)
{
    if (file->pack.kind)
        return hr_text_equal(file->pack.origin, "clickhouse") ? "\\N" : "";
    return source->options.null ? source->options.null : "";
}

/* Appends the records that types are guessed from, as size_t. */
static void choose_sample(const hr_file_source *source, csv_file *csv, hr_csv_records *records, hr_buffer *chosen)
{
    for (size_t record = 0; record < records->count; record++) {
        bool is_short = hr_csv_width(records, record) < csv->layout.named_width && !source->options.fill_short_rows;
        if (is_short || (csv->layout.width > 1 && !hr_csv_filled(records, record)))
            continue;
        if ((source->options.totals == HR_CSV_SKIP && hr_csv_is_total(records, record)) ||
            (source->options.repeated_headers == HR_CSV_SKIP &&
             hr_csv_repeats_header(records, record, csv->layout.header)))
            continue;
        hr_buffer_append(chosen, &record, sizeof record);
        if (csv->used_width < csv->layout.width) {
            size_t used = hr_csv_used_width(records, record);
            csv->used_width = used <= csv->layout.width ? HR_MAX(csv->used_width, used) : csv->used_width;
        }
    }
}

static hr_status sample(hr_file_source *source, hr_file *file, hr_span text, size_t *taken, hr_error *err)
{
    (void)err;
    csv_file *csv = file->detail;
    HR_AUTO(hr_csv_records) records = {file->dialect};
    HR_AUTO(hr_guesser) guesser = {0};
    HR_AUTO(hr_buffer) chosen = {0};
    HR_AUTO(hr_buffer) numbers = {0};
    hr_csv_split(&records, text);
    choose_sample(source, csv, &records, &chosen);
    const size_t *rows = (const size_t *)chosen.data, count = chosen.size / sizeof *rows;
    const char *null = null_of(source, file);
    for (size_t i = 0; i < source->columns.count; i++, numbers.size = 0) {
        hr_guess *guess = &source->columns.items[i].guess;
        for (size_t row = 0; row < count; row++) {
            hr_span field = {text.data, 0};
            bool is_bare = csv->fields[i] >= hr_csv_width(&records, rows[row]) ||
                           hr_csv_field(&records, rows[row], csv->fields[i], &field) == HR_CSV_BARE;
            field.size = is_bare && hr_span_is(field, null) ? 0 : field.size;
            hr_guess_field(&guesser, guess, field, !is_bare);
            if (is_bare)
                hr_buffer_append(&numbers, &field, sizeof field);
            else if (field.size && csv->layout.quotes_mark_text && hr_csv_quotes_are_needless(&file->dialect, field))
                hr_guess_text(guess);
        }
        hr_guess_versions(guess, (hr_span *)numbers.data, numbers.size / sizeof(hr_span));
    }
    source->sampled_rows += count;
    *taken = records.text.size;
    return HR_OK;
}

static hr_status skip_lines(hr_file *file, hr_input *input, uint8_t line_end, double count, hr_error *err)
{
    while (count > 0) {
        HR_TRY(hr_input_fill(input, 1, 0, err));
        if (!hr_input_ready(input).size)
            break;
        bool ends_line = *hr_input_ready(input).data == line_end;
        count -= ends_line;
        file->first_line += ends_line;
        file->start++;
        input->taken++;
    }
    return HR_OK;
}

static hr_csv_known known_of_pack(const hr_pack *pack)
{
    return (hr_csv_known){{pack->delimiter, pack->quote ? pack->quote : '"', '\n'},
                          .has_start = true,
                          .has_header = pack->has_header,
                          .lacks_header = !pack->has_header,
                          .trusts_quotes = true};
}

/* Takes what stands before the text that is decided on: a byte order mark, `sep=;` and the lines to skip. */
static hr_status skip_to_table(const hr_file_options *options, hr_file *file, hr_input *input, hr_csv_known *known,
                               hr_error *err)
{
    if (options->ignore_quotes && options->trust_quotes)
        return hr_fail(err, HR_ERR_USAGE, "give --ignore-quotes or --trust-quotes, not both");
    if (options->keep_blank_rows && options->skip_blank_rows)
        return hr_fail(err, HR_ERR_USAGE, "give --keep-blank-rows or --skip-blank-rows, not both");
    if (options->row_names && options->header == HR_HEADER_NO)
        return hr_fail(err, HR_ERR_USAGE, "--row-names is for a file with a header");
    *known =
        (hr_csv_known){{options->delimiter, options->ignore_quotes ? 0 : '"'},
                       .is_tsv = default_delimiter(file->format) == '\t',
                       .has_start = options->skip_lines.given || options->header == HR_HEADER_NO || options->row_names,
                       .has_header = options->header == HR_HEADER_YES || options->row_names,
                       .has_row_names = options->row_names,
                       .lacks_header = options->header == HR_HEADER_NO,
                       .fills_short_rows = options->fill_short_rows,
                       .trusts_quotes = options->trust_quotes};
    HR_TRY(hr_text_columns_skip_mark(file, input, err));
    HR_TRY(hr_input_fill(input, HEAD_BYTES, 0, err));
    bool has_sep_line = hr_csv_read_first_line(hr_input_ready(input), known);
    HR_TRY(skip_lines(file, input, known->dialect.line_end, HR_MAX(options->skip_lines.value, has_sep_line), err));
    known->lines_above = file->first_line - 1;
    return HR_OK;
}

static hr_status decide(hr_file_source *source, hr_input *input, const hr_csv_known *known, hr_csv_layout *layout,
                        hr_error *err)
{
    for (size_t wanted = HEAD_BYTES;; wanted *= 4) {
        HR_TRY(hr_input_fill(input, wanted, 0, err));
        hr_input_end_line(input, known->dialect.line_end);
        hr_span text = hr_input_ready(input);
        bool is_all = input->ended && text.size <= wanted;
        text.size = HR_MIN(text.size, wanted);
        /* Long rows need more bytes to show as much. */
        if (!is_all && wanted < MOST_HEAD_BYTES && hr_count_byte(text, known->dialect.line_end) < FEWEST_HEAD_LINES)
            continue;
        HR_TRY(hr_csv_decide(source->arena, text, known, layout, err));
        if (layout->width || (is_all && layout->start >= text.size))
            return HR_OK;
        if (is_all || wanted > source->endpoint.max_row_bytes)
            return hr_fail(err, HR_ERR_DATA,
                           "its first row never ends; if a quote is left open because it is plain text, add "
                           "--ignore-quotes");
    }
}

/* The first file says what the columns are. In a later one they may stand in another order, and in another case. */
static hr_status match_columns(hr_file_source *source, csv_file *csv, const hr_texts *names, hr_error *err)
{
    hr_fields own = {0};
    HR_EACH (name, names)
        HR_PUSH(source->arena, &own)->name = *name;
    if (!source->columns.count)
        HR_EACH (field, &own)
            HR_PUSH(source->arena, &source->columns)->name = field->name;
    if (own.count != source->columns.count)
        return hr_fail(err, HR_ERR_DATA, "it has %zu columns, and the files before it %zu", own.count,
                       source->columns.count);
    csv->fields = HR_NEW(source->arena, size_t, own.count);
    for (size_t i = 0; i < own.count; i++) {
        const hr_field *same = hr_fields_match(&own, source->columns.items[i].name);
        if (!same)
            return hr_fail(err, HR_ERR_DATA, "it has no column \"%s\", as the files before it have",
                           source->columns.items[i].name);
        csv->fields[i] = (size_t)(same - own.items);
    }
    return HR_OK;
}

static hr_status examine_pack(hr_file_source *source, hr_file *file, hr_error *err)
{
    csv_file *csv = file->detail;
    hr_texts names = {0};
    HR_EACH (column, &file->pack.columns)
        *HR_PUSH(source->arena, &names) = column->name;
    names = hr_csv_number_names(source->arena, &names);
    csv->layout.width = names.count;
    csv->layout.padded_width = 0;
    HR_TRY(match_columns(source, csv, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        hr_file_column *column = &source->columns.items[i];
        const hr_pack_column *packed = &file->pack.columns.items[csv->fields[i]];
        column->stated = column->stated ? column->stated : hr_pack_csv_type(source->arena, &file->pack, packed);
        column->guess.has_brackets = !packed->spec.base;
    }
    return HR_OK;
}

static void warn_of_layout(const hr_file_source *source, const hr_file *file, const hr_csv_layout *layout)
{
    const hr_context *context = source->endpoint.context;
    if (layout->title_lines)
        hr_log(context, HR_LEVEL_WARNING, "%s: left out a title of %s above the header (%.200s)", file->label,
               hr_format_counted(source->arena, layout->title_lines, "line"),
               hr_join(source->arena, &layout->names, ", "));
    if (layout->lacks_header && source->options.header != HR_HEADER_NO && file == source->files.items)
        hr_log(context, HR_LEVEL_WARNING, "%s has no header: its first line is a row like the others", file->label);
    if (layout->is_spaced && file == source->files.items)
        hr_log(context, HR_LEVEL_WARNING,
               "%s has a space after each delimiter; text keeps that space, and any quotes that follow it",
               file->label);
}

/* A delimiter at the end of every line makes no column. The first file with columns says how many there are. */
static hr_status sample_columns(hr_file_source *source, hr_file *file, hr_input *input, hr_texts names, hr_error *err)
{
    csv_file *csv = file->detail;
    bool is_first = !source->columns.count;
    if (!is_first)
        names.count = HR_MIN(names.count, HR_MAX(csv->layout.named_width, source->columns.count));
    HR_TRY(match_columns(source, csv, &names, err));
    HR_TRY(hr_text_columns_sample(source, file, input, sample, err));
    if (is_first)
        source->columns.count = csv->used_width;
    return HR_OK;
}

static hr_status examine(hr_file_source *source, hr_file *file, hr_input *input, hr_error *err)
{
    hr_csv_known known = known_of_pack(&file->pack);
    hr_csv_layout layout;
    file->first_line = 1;
    if (!file->pack.kind)
        HR_TRY(skip_to_table(&source->options, file, input, &known, err));
    HR_TRY(decide(source, input, &known, &layout, err));
    file->dialect = layout.dialect;
    file->detail = hr_arena_copy(source->arena, &(csv_file){layout, layout.named_width}, sizeof(csv_file));
    file->first_line += hr_count_byte((hr_span){hr_input_ready(input).data, layout.start}, layout.dialect.line_end);
    file->start += layout.start;
    input->taken += layout.start;
    file->can_be_cut = true;
    if (file->pack.kind)
        return examine_pack(source, file, err);
    if (layout.width > HR_MAX_COLUMNS)
        return hr_fail(err, HR_ERR_DATA, "it has %zu columns, past the limit of %d", layout.width, HR_MAX_COLUMNS);
    if (!layout.width)
        return HR_OK;
    warn_of_layout(source, file, &layout);
    source->lacks_names = layout.lacks_header;
    /* A later file must have the same names, which shows that they are names. */
    source->header_doubt = NULL;
    if (layout.header_doubt && !source->columns.count)
        source->header_doubt = hr_format(source->arena, "%s: %s", file->label, layout.header_doubt);
    return sample_columns(source, file, input, layout.names, err);
}

static hr_status begin(hr_file_reader *reader, hr_error *err)
{
    (void)err;
    const hr_file_source *source = reader->source;
    const hr_file *file = reader->file;
    const csv_file *csv = file->detail;
    const hr_fields *fields = &reader->reading->fields;
    size_t *indexes = HR_NEW(&reader->arena, size_t, fields->count);
    for (size_t i = 0; csv->fields && i < fields->count; i++)
        indexes[i] = csv->fields[(const hr_file_column *)fields->items[i].detail - source->columns.items];
    hr_csv_decoder *decoder = reader->decoder = HR_NEW(&reader->arena, hr_csv_decoder, 1);
    decoder->records.dialect = file->dialect;
    decoder->width = csv->layout.width ? source->columns.count : 0;
    decoder->header_width = csv->layout.width;
    decoder->padded_width = csv->layout.padded_width;
    decoder->fields = indexes;
    decoder->null = null_of(source, file);
    decoder->blank_rows = source->options.keep_blank_rows || file->pack.kind ? HR_CSV_KEEP
                          : source->options.skip_blank_rows                  ? HR_CSV_SKIP
                                                                             : HR_CSV_REFUSE;
    decoder->totals = file->pack.kind ? HR_CSV_KEEP : source->options.totals;
    decoder->repeated_headers = file->pack.kind ? HR_CSV_KEEP : source->options.repeated_headers;
    decoder->header = csv->layout.header;
    decoder->fills_short_rows = source->options.fill_short_rows;
    decoder->trusts_quotes = csv->layout.trusts_quotes;
    hr_text_columns_start_cells(reader);
    return HR_OK;
}

static hr_status decode(hr_file_reader *reader, hr_batch *batch, hr_error *err)
{
    (void)err;
    hr_cells_begin_batch(&reader->cells, batch);
    hr_csv_decode(reader->decoder, reader->text, &reader->cells, batch);
    return HR_OK;
}

static hr_status end(hr_file_reader *reader, hr_error *err)
{
    bool ends_file = reader->part_end >= reader->file->info.size;
    if (ends_file && ((const hr_csv_decoder *)reader->decoder)->ends_with_total)
        return hr_fail(err, HR_ERR_DATA,
                       "its last line looks like the total of the others; to leave out such lines, add --totals skip, "
                       "and if it is a row, --totals keep");
    if (!reader->text.size)
        return HR_OK;
    return hr_fail(err, HR_ERR_DATA,
                   "%s: a quote of this row is never closed; if the file is whole, and its quotes are plain text, add "
                   "--ignore-quotes",
                   hr_file_locate(reader, reader->text.data, &reader->arena));
}

static hr_span row(const hr_file_reader *reader, size_t index)
{
    return hr_csv_row(reader->decoder, index);
}

static void close_decoder(void *decoder)
{
    hr_csv_decoder_cleanup(decoder);
}

const hr_format_reader hr_csv_file_reader = {
    examine, hr_text_columns_describe, hr_text_columns_take, begin, decode, end, close_decoder, row};

/* The detail of a load. */
typedef struct csv_load {
    hr_csv_style style;
    atomic_bool has_blank_row;
} csv_load;

static hr_status design_column(hr_arena *arena, const hr_column_spec *spec, hr_field *field, hr_error *err)
{
    return hr_text_columns_design(arena, spec, false, field, err);
}

static hr_status prepare(const hr_file_sink *sink, hr_writing *writing, hr_error *err)
{
    hr_file_load *load = writing->detail;
    const hr_file_options *options = &sink->options;
    csv_load *csv = load->detail = HR_NEW(sink->arena, csv_load, 1);
    if (!load->appends)
        load->delimiter = options->delimiter ? options->delimiter : default_delimiter(sink->format);
    csv->style = (hr_csv_style){load->delimiter, options->null ? options->null : "", options->escape_formulas};
    if (strpbrk(csv->style.null, "\"\r\n") || strchr(csv->style.null, load->delimiter))
        return hr_fail(err, HR_ERR_USAGE, "--null stands bare, so it cannot have the delimiter, a quote or a line end");
    HR_AUTO(hr_buffer) header = {0};
    if (options->header != HR_HEADER_NO)
        hr_csv_encode_header(&csv->style, &load->names, &header);
    hr_file_set_header(sink->arena, load, &header);
    return HR_OK;
}

static hr_status prepare_pack(const hr_file_sink *sink, hr_writing *writing, hr_error *err)
{
    (void)err;
    hr_file_load *load = writing->detail;
    csv_load *csv = load->detail = HR_NEW(sink->arena, csv_load, 1);
    csv->style = (hr_csv_style){',', "", .is_postgres = true};
    hr_pgcopy_list_columns(sink->arena, &writing->spec.fields, &load->pack);
    return HR_OK;
}

static hr_misfit encode(const hr_file_load *load, const hr_batch *batch, hr_buffer *out)
{
    csv_load *csv = load->detail;
    bool has_blank_row = false;
    HR_TRY_FIT(hr_csv_encode(&csv->style, load->types, batch, out, &has_blank_row));
    if (has_blank_row)
        csv->has_blank_row = true;
    return HR_FITS;
}

static void warn_of_blank_rows(const hr_file_load *load, hr_buffer *out)
{
    (void)out;
    if (((const csv_load *)load->detail)->has_blank_row)
        hr_log(load->context, HR_LEVEL_WARNING,
               "%s has rows that are all NULL, and so look blank; read it with --keep-blank-rows",
               load->stage.output.label);
}

const hr_format_writer hr_csv_file_writer = {design_column, prepare, encode, warn_of_blank_rows};
const hr_format_writer hr_csvpack_file_writer = {hr_pgcopy_design_text, prepare_pack, encode};
