/* Tells a header from a row where both would be words, as in a table that has only text. */
#pragma once

#include "formats/csv/csv.h"

/* Whether the first of these records reads as the names of the columns in the others. */
bool hr_csv_reads_as_names(hr_csv_records *records, const size_t *lines, size_t count);
