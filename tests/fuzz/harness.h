/* What the fuzz targets share. A target is a file fuzz_NAME.c that defines the first two functions. */
#pragma once

#include "../unit/support.h"

/* Hands fuzz_add_seed what our own encoders write. */
void fuzz_seed(void);

/* The input lies in an hr_buffer, as it does for the decoders in the product. */
void fuzz_one(hr_span input);

void fuzz_add_seed(hr_span bytes);

enum { FUZZ_MAX_ROW_BYTES = 1 << 16 };

#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* Formats every value, as a load into text would, and so reads all that a decoder wrote. Appends to `text`. */
void fuzz_read_column(const hr_column *column, const hr_type *type, size_t rows, hr_buffer *text);

/* Three rows of each type, in the words of core_type and fill_column. */
typedef struct fuzz_sample {
    const char *type, *values;
} fuzz_sample;

extern const fuzz_sample fuzz_clickhouse_samples[], fuzz_postgres_samples[];
extern const size_t fuzz_clickhouse_sample_count, fuzz_postgres_sample_count;

/* One of either list, and its type with room for NULL. */
const fuzz_sample *fuzz_sample_for(uint8_t choice);
const hr_type *fuzz_type_for(uint8_t choice);
