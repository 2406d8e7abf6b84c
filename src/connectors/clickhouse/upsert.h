/* An upsert is a replace-keys with one row for each key, and with the target's values in the columns not loaded. */
#pragma once

#include "connectors/clickhouse/sink.h"
#include "connectors/clickhouse/twin.h"

/* What follows FROM, for the stage's rows less those that another of their key supersedes. */
const char *hr_ch_winning_rows(hr_ch_client *client, const hr_writing *writing);

/* For a table of the rows to publish; NULL where the stage is that table. */
const hr_ch_recipe *hr_ch_upsert_recipe(hr_ch_client *client, const hr_writing *writing);

/* A sorting key need not be unique, so unless the user has named it, no two old rows may go for one new row. */
hr_status hr_ch_check_default_key(hr_ch_client *client, const hr_writing *writing, hr_error *err) HR_MUST_CHECK;
