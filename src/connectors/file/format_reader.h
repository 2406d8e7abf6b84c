/* What a format supplies to be read, and what it gets for that. */
#pragma once

#include "connector/source.h"
#include "connectors/file/format.h"
#include "connectors/file/options.h"
#include "connectors/file/text_address.h"
#include "core/base/temporary.h"
#include "formats/csv/csv.h"
#include "io/storage.h"

typedef struct hr_file {
    hr_file_info info;
    const char *label;
    const hr_file_format *format;
    hr_codec codec; /* of the file as a whole */
    hr_pack pack;
    bool is_seekable; /* a regular file that is neither compressed nor converted */

    /* The format's `examine` fills in these. */
    size_t start;           /* the offset of the first row */
    uint64_t first_line;    /* and its line */
    hr_csv_dialect dialect; /* of text: how the ends of its records are found */
    bool can_be_cut;        /* after any record that the dialect finds */
    void *detail;           /* the format's own */
} hr_file;

/* The detail of a field of CSV or JSON. */
typedef struct hr_file_column {
    const char *name;
    hr_guess guess;
    const hr_type *stated; /* by the file or the user; NULL where it is guessed */
    hr_notation notation;
} hr_file_column;

typedef struct hr_file_source {
    hr_endpoint endpoint;
    hr_arena *arena;
    hr_file_options options;
    hr_file_name name;
    const hr_text_address *text; /* NULL where the address is a path */
    HR_LIST(hr_file) files;
    const struct hr_format_reader *ops; /* of all of them */
    size_t root_length;                 /* of the start of their paths that the user has spelt out */
    void *detail;                       /* the format's own */

    bool is_stream;      /* its one file can be read only once */
    hr_input *stream;    /* that file's content, from describe until a reader takes it */
    hr_spill_file saved; /* that content, for a format that is read by ranges */

    hr_fields fields; /* where the files state their columns' types */

    /* Where the types are guessed from a sample. */
    HR_LIST(hr_file_column) columns;
    uint64_t sample_left; /* in bytes */
    uint64_t sampled_bytes, sampled_rows;
    bool sample_is_partial, lacks_names;
    const char *header_doubt;   /* as hr_table has it */
    atomic_bool has_misguessed; /* a later row does not fit a guess */

    pthread_mutex_t lock;      /* over the slices' ends, and over what `examine_later` learns */
    HR_LIST(hr_input **) held; /* where parts of files keep the bytes that were fetched to cut them */
    bool was_sliced;
} hr_file_source;

typedef struct hr_file_reader {
    hr_file_source *source;
    const hr_context *context;
    const hr_reading *reading;
    const hr_file *file, *past_last_file;
    hr_cells cells; /* of text */

    /* Of the current file. */
    hr_arena arena;
    bool is_open;
    uint64_t part_start, part_end; /* for a format with `read`: the offsets between which this slice has its rows */
    hr_input *input;               /* for any other */
    void *decoder;                 /* the format's own */
    size_t wanted;                 /* bytes for the next batch */
    hr_span text;                  /* that the batch came from */
    uint64_t line;                 /* on which that starts */
    const uint8_t *located; /* the last row that was located, with its line, since the next is mostly a later one */
    uint64_t located_line;
} hr_file_reader;

typedef struct hr_format_reader {
    /* Learns a file's columns from the start of its content, and compares them with those of the files before. */
    hr_status (*examine)(hr_file_source *source, hr_file *file, hr_input *input, hr_error *err);
    /* Gives the table its fields, once all files are examined. */
    hr_status (*describe)(hr_file_source *source, hr_table *table, hr_error *err);
    /* For files that name no columns: takes those of the target. */
    hr_status (*take_columns)(hr_file_source *source, hr_table *table, const hr_fields *target, hr_error *err);

    /* Makes the decoder for the reader's file, whose input stands at a row. */
    hr_status (*begin)(hr_file_reader *reader, hr_error *err);
    /* Fills a batch from the reader's text, and sets source_bytes to what it took. That may give no rows. */
    hr_status (*decode)(hr_file_reader *reader, hr_batch *batch, hr_error *err);
    /* The input has ended, and the reader's text is what could not be taken. */
    hr_status (*end)(hr_file_reader *reader, hr_error *err);
    void (*close)(void *decoder);

    /* Only for text, which is decoded through the reader's cells: a row of the batch as the file has it. */
    hr_span (*row)(const hr_file_reader *reader, size_t row);
    bool has_named_values;   /* each row names its columns, so a later row may bring a new one */
    bool takes_unended_line; /* otherwise a last line without an end is given one */

    /* In place of decode and end, for a format that fetches its own ranges. It gives no rows at the end of the part. */
    hr_status (*read)(hr_file_reader *reader, hr_batch *batch, hr_error *err);
    bool has_constant_files; /* none is ever changed, so nobody need look whether it was */
    /* Optional: refuses columns that cannot be read. */
    hr_status (*check_reading)(const hr_file_source *source, const hr_reading *reading, hr_error *err);
    /* Optional: `examine` for any file but the first, with one request. Several threads may call it. */
    hr_status (*examine_later)(hr_file_source *source, hr_file *file, const hr_context *context, hr_error *err);
} hr_format_reader;

/* "orders.csv, line 12", for a byte of the reader's text. */
const char *hr_file_locate(hr_file_reader *reader, const uint8_t *byte, hr_arena *arena);

/* Puts the same before a failure's message. */
hr_status hr_file_fail_at(hr_file_reader *reader, const uint8_t *byte, hr_error *err);

hr_status hr_file_fail_changed(hr_error *err);

/* Passes a failure on, with the file's name unless it has that. */
hr_status hr_file_blame(const hr_file *file, hr_error *err);
