/* ClickHouse's Native format, as HTTP carries it: blocks of columns, back to back, with no end marker. */
#pragma once

#include "core/types/column.h"
#include "formats/native/type.h"

enum {
    HR_NATIVE_DICTIONARY_VERSION = 1,
    HR_NATIVE_DICTIONARY_IN_BLOCK = 0x600, /* plus the logarithm of the width of an index */
    HR_NATIVE_JSON_AS_STRING = 1,
    HR_NATIVE_NULL_VARIANT = 255,
};

typedef struct hr_native_column {
    const char *name;
    const char *type_name;
    const hr_native_type *type;
    /* The column's values hold one block's bytes as they came, and have no offsets. */
    bool opaque;
} hr_native_column;

typedef struct hr_native_layout {
    const hr_native_column *columns;
    size_t count;
} hr_native_layout;

/* Whether these bytes start as a block does: with two numbers, a name and a type. */
bool hr_native_sniff(hr_span start);

/* The columns of the block at the start of input. *wanted is 0 if it is whole, else a size that input must reach. */
hr_status hr_native_read_layout(hr_arena *arena, hr_span input, size_t max_row_bytes, hr_native_layout *layout,
                                size_t *wanted, hr_error *err) HR_MUST_CHECK;

/* Starts zeroed but for the first four fields, once for each stream. */
typedef struct hr_native_decoder {
    hr_native_layout layout;
    size_t max_row_bytes;
    bool is_strict; /* every block must have the layout's very names and types, as those of one file do */
    /* Past this size, on the wire or decoded, a block of several rows is left to formats/native/split.h. 0 for any. */
    size_t max_block_bytes;

    bool is_too_large; /* so the decoder has stopped somewhere in the block, and cannot go on */
    bool in_block;
    bool awaits_block; /* the last one was written by hr_native_encode_with_sequel */
    size_t next_column;
    size_t wanted; /* no call makes progress until input is this long */
    bool types_checked;
    hr_column dictionary;
    size_t mean_row_bytes; /* of the block's columns so far */
    size_t room;           /* that the block has left for repeated values */
} hr_native_decoder;

void hr_native_decoder_cleanup(hr_native_decoder *decoder);

/* Takes whole columns from the start of input, and moves input past them. It stops at the end of a block, sets
 * *complete, and the batch then holds that block. Input lies in an hr_buffer. */
hr_status hr_native_decode(hr_native_decoder *decoder, hr_span *input, hr_batch *batch, bool *complete, hr_error *err)
    HR_MUST_CHECK;

/* Fails unless a block's name for the column's type means the expected one. */
hr_status hr_native_check_type(const hr_native_column *column, hr_span announced, hr_error *err) HR_MUST_CHECK;

void hr_native_put_varint(hr_buffer *out, uint64_t value);

/* Appends the batch as one block. Every value already fits its column's type, so this cannot fail. */
void hr_native_encode(const hr_native_layout *layout, const hr_batch *batch, hr_buffer *out);

/* The same, with a mark that another block follows, so that a file which ends here is known to be cut short. The mark
 * is a needless last byte of 0 in the count of columns, which other readers take as the same number. */
void hr_native_encode_with_sequel(const hr_native_layout *layout, const hr_batch *batch, hr_buffer *out);
