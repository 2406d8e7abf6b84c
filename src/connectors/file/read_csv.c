/* CSV, TSV and the payload of a CSVPack. */
#include "connectors/file/source.h"
#include "core/bounds.h"
#include "core/utf8.h"

static const char *null_of(const hr_file_source *source, const hr_file *file)
{
    if (file->pack.kind)
        return hr_text_equal(file->pack.origin, "clickhouse") ? "\\N" : "";
    return source->options.null ? source->options.null : "";
}

static hr_status sample(hr_file_source *source, hr_file *file, hr_span text, size_t *taken, hr_error *err)
{
    (void)err;
    HR_AUTO(hr_csv_records) records = {file->dialect};
    HR_AUTO(hr_guesser) guesser = {0};
    hr_csv_split(&records, text);
    const char *null = null_of(source, file);
    for (size_t record = 0; record < records.count; record++) {
        if (hr_csv_width(&records, record) < file->width || (file->width > 1 && !hr_csv_filled(&records, record)))
            continue;
        source->sampled_rows++;
        for (size_t i = 0; i < source->columns.count; i++) {
            hr_span field;
            bool is_bare = hr_csv_field(&records, record, file->places[i], &field) == HR_CSV_BARE;
            field.size = is_bare && hr_span_is(field, null) ? 0 : field.size;
            hr_guess_field(&guesser, &source->columns.items[i].guess, field, !is_bare);
        }
    }
    *taken = records.text.size;
    return HR_OK;
}

static hr_status skip_lines(hr_file *file, hr_input *input, double count, hr_error *err)
{
    while (count > 0) {
        HR_TRY(hr_input_fill(input, 1, 0, err));
        if (!hr_input_ready(input).size)
            break;
        bool ends_line = *hr_input_ready(input).data == '\n';
        count -= ends_line;
        file->first_line += ends_line;
        file->start++;
        input->taken++;
    }
    return HR_OK;
}

static hr_status read_head(hr_file_source *source, hr_file *file, hr_input *input, hr_csv_head *head, hr_error *err)
{
    const hr_file_options *options = &source->options;
    const hr_csv_dialect given = file->pack.kind ? (hr_csv_dialect){file->pack.delimiter, file->pack.quote, '\n'}
                                                 : (hr_csv_dialect){options->delimiter              ? options->delimiter
                                                                    : file->format == HR_FORMAT_TSV ? '\t'
                                                                                                    : 0};
    bool is_exact = file->pack.kind || options->skip_lines.given || options->header == HR_HEADER_NO;
    for (size_t wanted = 64 << 10;; wanted *= 4) {
        HR_TRY(hr_input_fill(input, wanted, 0, err));
        hr_span text = hr_input_ready(input);
        bool is_all = input->ended && text.size <= wanted;
        *head = (hr_csv_head){given, options->ignore_quotes && !file->pack.kind};
        hr_csv_read_head(source->arena, (hr_span){text.data, HR_MIN(text.size, wanted)}, is_all, is_exact, head);
        hr_input_end_line(input, head->dialect.line_end);
        if (head->width || (is_all && head->start >= text.size))
            return HR_OK;
        if (is_all || wanted > source->endpoint.max_row_bytes)
            return hr_fail(err, HR_ERR_DATA, "its first row never ends; is a quote left open?");
    }
}

/* A header has words, above values of which at least some are none. */
static bool looks_like_data(const hr_file_source *source, const hr_texts *names, const hr_file *file)
{
    HR_AUTO(hr_arena) arena = {0};
    HR_AUTO(hr_guesser) guesser = {0};
    bool has_value = false;
    for (size_t i = 0; i < source->columns.count; i++) {
        hr_guess guess = source->columns.items[i].guess;
        const char *name = names->items[file->places[i]];
        hr_decimal_mark mark = hr_guess_spelling(&guess).mark;
        if (hr_guess_type(&arena, &guess, mark)->kind == HR_TEXT)
            continue;
        hr_guess_field(&guesser, &guess, hr_span_of(name), false);
        if (hr_guess_type(&arena, &guess, mark)->kind == HR_TEXT)
            return false;
        has_value |= *name != '\0';
    }
    return has_value;
}

/* The first file says what the columns are. In a later one they may stand in another order, and in another case. */
static hr_status place_columns(hr_file_source *source, hr_file *file, const hr_texts *names, hr_error *err)
{
    hr_fields own = {0};
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        if (!hr_utf8_valid((const uint8_t *)name, strlen(name)))
            return hr_fail(err, HR_ERR_DATA, "its header is not UTF-8; name its character set with --encoding");
        name = *name ? name : hr_format(source->arena, "column%zu", i + 1);
        if (hr_fields_find(&own, name))
            return hr_fail(err, HR_ERR_DATA,
                           "its header has \"%s\" twice; name the columns with --skip-lines 1 --header no --declare",
                           name);
        HR_PUSH(source->arena, &own)->name = name;
    }
    if (!source->columns.count)
        HR_EACH (field, &own)
            HR_PUSH(source->arena, &source->columns)->name = field->name;
    if (own.count != source->columns.count)
        return hr_fail(err, HR_ERR_DATA, "it has %zu columns, and the files before it %zu", own.count,
                       source->columns.count);
    file->width = own.count;
    file->places = HR_NEW(source->arena, size_t, own.count);
    for (size_t i = 0; i < own.count; i++) {
        const hr_field *same = hr_fields_match(&own, source->columns.items[i].name);
        if (!same)
            return hr_fail(err, HR_ERR_DATA, "it has no column \"%s\", as the files before it have",
                           source->columns.items[i].name);
        file->places[i] = (size_t)(same - own.items);
    }
    return HR_OK;
}

static hr_status examine_pack(hr_file_source *source, hr_file *file, hr_error *err)
{
    hr_texts names = {0};
    HR_EACH (column, &file->pack.columns)
        *HR_PUSH(source->arena, &names) = column->name;
    HR_TRY(place_columns(source, file, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        hr_file_column *column = &source->columns.items[i];
        const hr_pack_column *packed = &file->pack.columns.items[file->places[i]];
        column->stated = column->stated ? column->stated : hr_pack_csv_type(source->arena, &file->pack, packed);
        column->guess.has_brackets = !packed->spec.base;
    }
    return HR_OK;
}

static bool has_a_value(const hr_texts *names)
{
    HR_AUTO(hr_buffer) spare = {0};
    HR_EACH (name, names) {
        hr_span text = hr_span_of(*name);
        if (hr_respell_number(text, HR_MARK_POINT, &spare) || hr_respell_number(text, HR_MARK_COMMA, &spare) ||
            hr_respell_moment(text, HR_DAY_FIRST, &spare) || hr_respell_moment(text, HR_MONTH_FIRST, &spare))
            return true;
    }
    return false;
}

/* Says what may have been misjudged. A header with few names looks like a title, and a row would then take its place.
 */
static hr_status review_head(const hr_file_source *source, const hr_file *file, const hr_csv_head *head, hr_error *err)
{
    const hr_context *context = source->endpoint.context;
    const char *names = hr_join(source->arena, &head->names, ", "),
               *title = hr_format_counted(source->arena, head->title_lines, "line");
    if (head->title_lines && has_a_value(&head->names))
        return hr_fail(err, HR_ERR_DATA,
                       "it seems to have a title of %s, but the row under that (%.200s) does not look like a header; "
                       "say how many lines are above the header with --skip-lines, which may be 0",
                       title, names);
    if (head->title_lines)
        hr_log(context, HR_LEVEL_WARNING,
               "%s: took %s above the header (%.200s) for a title; --skip-lines says where the header is", file->label,
               title, names);
    if (file != source->files.items)
        return HR_OK;
    if (head->is_spaced)
        hr_log(context, HR_LEVEL_WARNING,
               "%s has a space after each delimiter; text keeps that space, and any quotes that follow it",
               file->label);
    if (head->width == 1 && file->format == HR_FORMAT_TSV && !source->options.delimiter && strpbrk(names, ",;|"))
        hr_log(context, HR_LEVEL_WARNING, "%s has no tabs, and so one column; --delimiter names another delimiter",
               file->label);
    return HR_OK;
}

static hr_status examine(hr_file_source *source, hr_file *file, hr_input *input, hr_error *err)
{
    const hr_file_options *options = &source->options;
    hr_csv_head head;
    file->first_line = 1;
    if (!file->pack.kind) {
        HR_TRY(hr_file_skip_mark(file, input, err));
        HR_TRY(skip_lines(file, input, options->skip_lines.value, err));
    }
    HR_TRY(read_head(source, file, input, &head, err));
    bool has_header = file->pack.kind ? file->pack.has_header : options->header != HR_HEADER_NO;
    size_t skipped = head.start + (has_header ? head.size : 0);
    if (has_header && memchr(hr_input_ready(input).data, 0, skipped))
        return hr_fail(err, HR_ERR_DATA,
                       "its header has NUL bytes; if it is text, name its character set, as with --encoding UTF-16LE");
    file->dialect = head.dialect;
    file->first_line += hr_count_byte((hr_span){hr_input_ready(input).data, skipped}, head.dialect.line_end);
    file->start += skipped;
    input->taken += skipped;
    file->can_be_cut = true;
    if (file->pack.kind)
        return examine_pack(source, file, err);
    if (head.width > HR_MAX_COLUMNS)
        return hr_fail(err, HR_ERR_DATA, "it has %zu columns, past the limit of %d", head.width, HR_MAX_COLUMNS);
    if (!head.width)
        return HR_OK;
    HR_TRY(review_head(source, file, &head, err));

    /* A delimiter at the end of every line makes no column. */
    while (has_header && head.names.count > HR_MAX(head.used_width, 1) && !*head.names.items[head.names.count - 1])
        head.names.count--;
    for (size_t i = 0; !has_header && i < head.names.count; i++)
        head.names.items[i] = "";
    source->lacks_names = !has_header;
    HR_TRY(place_columns(source, file, &head.names, err));
    HR_TRY(hr_file_sample(source, file, input, sample, err));
    if (options->header == HR_HEADER_LIKELY && looks_like_data(source, &head.names, file))
        return hr_fail(err, HR_ERR_DATA,
                       "its first row (%.200s) looks like the others, not like a header; say which it is with --header "
                       "no or --header yes",
                       hr_join(source->arena, &head.names, ", "));
    return HR_OK;
}

static hr_status begin(hr_file_reader *reader, hr_error *err)
{
    (void)err;
    const hr_file_source *source = reader->source;
    const hr_file *file = reader->file;
    const hr_fields *fields = &reader->reading->fields;
    size_t *places = HR_NEW(&reader->arena, size_t, fields->count);
    for (size_t i = 0; file->places && i < fields->count; i++)
        places[i] = file->places[(const hr_file_column *)fields->items[i].detail - source->columns.items];
    hr_csv_decoder *decoder = &reader->csv;
    decoder->records.dialect = file->dialect;
    decoder->width = file->width;
    decoder->fields = places;
    decoder->null = null_of(source, file);
    decoder->keeps_blank_rows = source->options.keep_blank_rows || file->pack.kind;
    hr_file_start_cells(reader);
    return HR_OK;
}

static hr_status decode(hr_file_reader *reader, hr_batch *batch, hr_error *err)
{
    (void)err;
    hr_cells_begin_batch(&reader->cells, batch);
    hr_csv_decode(&reader->csv, reader->text, &reader->cells, batch);
    if (reader->csv.first_blank.data && !atomic_exchange(&reader->source->has_warned, true))
        hr_log(reader->context, HR_LEVEL_WARNING,
               "%s: rows that have only delimiters are left out; --keep-blank-rows makes them rows of NULLs",
               hr_file_locate(reader, reader->csv.first_blank.data, &reader->arena));
    return HR_OK;
}

static hr_status end(hr_file_reader *reader, hr_error *err)
{
    if (!reader->text.size)
        return HR_OK;
    return hr_fail(err, HR_ERR_DATA,
                   "%s: a quote of this row is never closed; if the file is whole, and its quotes are plain text, add "
                   "--ignore-quotes",
                   hr_file_locate(reader, reader->text.data, &reader->arena));
}

static hr_span row(const hr_file_reader *reader, size_t index)
{
    return hr_csv_row(&reader->csv, index);
}

const hr_file_kind hr_csv_files = {examine, begin, decode, end, row};
