#pragma once

#include "connector/table_options.h"

typedef struct hr_my_options {
    bool allows_orphans;
} hr_my_options;

extern const hr_option_group hr_my_option_group;

static inline const hr_my_options *hr_my_options_of(const hr_table_options *table)
{
    return hr_table_options_get(table, &hr_my_option_group);
}
