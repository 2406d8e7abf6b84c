/* What a format supplies to be written, and what it gets for that. */
#pragma once

#include "connector/decimals.h"
#include "connector/sink.h"
#include "connectors/file/format.h"
#include "connectors/file/options.h"
#include "connectors/file/text_address.h"
#include "io/storage.h"

/* A file that is being written. Its writers share it. */
typedef struct hr_file_stage {
    hr_output output;
    pthread_mutex_t lock;
    pthread_cond_t turn_passed;
    size_t turn;           /* the slice that may write, where the rows keep their order */
    uint64_t content_size; /* before compression */
    atomic_bool has_rows, awaits_header;
} hr_file_stage;

/* The detail of a writing. */
typedef struct hr_file_load {
    hr_file_stage stage; /* where each slice has a file of its own, this one only keeps other runs out */
    const hr_context *context;
    hr_compression compression;
    hr_pack pack;
    uint64_t payload_start; /* of a pack */
    hr_texts names;
    const hr_type **types;

    /* For rows that follow those of the old file. */
    bool appends, needs_line_end;
    uint8_t delimiter; /* of CSV: the old file's, or else the format's choice */

    /* The format's `prepare` fills in these, and a pack's columns. */
    hr_span header;
    void *detail;

    /* The slices' own files, under the stage's lock. */
    hr_arena arena;
    HR_LIST(hr_file_stage *) parts;
} hr_file_load;

typedef struct hr_file_sink {
    hr_endpoint endpoint;
    hr_arena *arena;
    hr_file_options options;
    hr_file_name name;
    hr_file_target target;
    const hr_text_address *text; /* for the format of plain text; else NULL */
    const hr_file_format *format;
    HR_LIST(hr_file_load *) loads;
} hr_file_sink;

/* How a file's draft is filled. */
typedef struct hr_file_staging {
    hr_writing_step *create;
    const hr_writer_ops *writer;
    hr_writing_step *seal;
} hr_file_staging;

typedef struct hr_format_writer {
    hr_status (*design_column)(hr_arena *arena, const hr_column_spec *spec, hr_field *field, hr_error *err);
    hr_status (*prepare)(const hr_file_sink *sink, hr_writing *writing, hr_error *err); /* may be NULL */
    /* Called by several threads at once, unless `prepare` has asked for one writer. */
    hr_misfit (*encode)(const hr_file_load *load, const hr_batch *batch, hr_buffer *out);

    /* Optional. */
    void (*end)(const hr_file_load *load, hr_buffer *out);
    const hr_decimal_rule *decimals;
    const hr_file_staging *staging; /* in place of `encode` and `end`, for a format that is no mere series of rows */
} hr_format_writer;

/* The source's type, with the nulls that the column needs. */
static inline const hr_type *hr_column_spec_type(hr_arena *arena, const hr_column_spec *spec)
{
    return hr_type_with_nulls(arena, spec->source->type, spec->source->type->nullable || spec->nullable);
}

/* Keeps a copy of these bytes as the load's header. */
static inline void hr_file_set_header(hr_arena *arena, hr_file_load *load, hr_buffer *header)
{
    load->header = (hr_span){hr_arena_copy(arena, hr_buffer_span(header).data, header->size), header->size};
}
