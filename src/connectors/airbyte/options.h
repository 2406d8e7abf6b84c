#pragma once

#include "connector/endpoint.h"
#include "connector/table_options.h"

typedef struct hr_airbyte_options {
    const char *config;
    bool config_is_read_only;
    bool incremental, from_start, resume;
    bool raw, raw_only, from_raw;
    hr_texts cursors, keys; /* STREAM=... */
    hr_texts ignored_streams;
    hr_amount checkpoint;
    hr_missing_rows missing_rows;
} hr_airbyte_options;

extern const hr_option_group hr_airbyte_option_group;

static inline const hr_airbyte_options *hr_airbyte_options_of(const hr_endpoint *endpoint)
{
    return hr_option_values_get(&endpoint->options, &hr_airbyte_option_group);
}
