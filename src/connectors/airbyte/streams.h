/* Which streams are read, how each is synced, and the tables that they become. */
#pragma once

#include "connectors/airbyte/source.h"

/* Functions of hr_source_ops. */
hr_status hr_airbyte_find(void *handle, const char *name, hr_tables *tables, hr_error *err);
hr_status hr_airbyte_describe(void *handle, hr_tables *tables, hr_error *err);

/* For an upsert that gets all of the stream's rows. It is then published only once, at the source's end. */
void hr_airbyte_apply_missing_rows(const hr_airbyte_source *source, hr_airbyte_sync *sync);

/* Whether --ignore-stream has this name, which the catalog lacks. */
bool hr_airbyte_is_ignored(const hr_airbyte_source *source, hr_json_value name);

/* The content of the file for the source's --catalog. */
const char *hr_airbyte_configured_catalog(hr_airbyte_source *source);

hr_field hr_airbyte_field_of(hr_arena *arena, const hr_airbyte_column *column, bool is_raw);

/* The stream that a message names, or NULL. The second takes an object with a stream_descriptor. */
hr_airbyte_sync *hr_airbyte_sync_named(hr_airbyte_source *source, hr_json_value name, hr_json_value namespace);
hr_airbyte_sync *hr_airbyte_sync_described(hr_airbyte_source *source, hr_json_value holder);
