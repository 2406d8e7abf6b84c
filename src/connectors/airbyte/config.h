/* A source's config, any value of which may be a secret. */
#pragma once

#include "core/base/context.h"
#include "formats/json/scan.h"

typedef struct hr_airbyte_secret {
    const char *text, *key;
} hr_airbyte_secret;

/* Starts zeroed. */
typedef struct hr_airbyte_config {
    const char *path; /* NULL where the config is the empty object */
    bool is_read_only, has_refresh_token;
    const char *spare_path; /* has the config, once `path` could not take it; or NULL */
    hr_buffer text;
    HR_LIST(hr_airbyte_secret) secrets; /* the longest first; those of before an update too */
    hr_arena arena;
} hr_airbyte_config;

/* Refuses a config with a refresh token if a new one could not be saved. */
hr_status hr_airbyte_config_open(hr_airbyte_config *config, const char *path, bool is_read_only,
                                 const hr_context *context, hr_error *err) HR_MUST_CHECK;
void hr_airbyte_config_cleanup(hr_airbyte_config *config);

/* Merges the object's members in, and then replaces the file. If that fails, the error names a private file that has
 * the new config. */
hr_status hr_airbyte_config_update(hr_airbyte_config *config, hr_json_value object, const hr_context *context,
                                   hr_error *err) HR_MUST_CHECK;

/* A source's own words, with <KEY> for each value of the config. */
const char *hr_airbyte_redact(hr_arena *arena, const hr_airbyte_config *config, hr_span words);
