/* An EXCHANGE waits for no INSERT. One that is running goes on into the old table, and reports success. So what that
 * table has gained since our last look at it is handed on to the new one. */
#pragma once

#include "connectors/clickhouse/sink/load.h"

/* A merge would mix the new rows of a busy target with its old ones. Says whether the server has let us stop merges, or
 * start them again after an EXCHANGE that failed. Unlike a setting, that state is not passed on to the next stage. */
bool hr_ch_switch_merges(hr_ch_client *client, const hr_table *target, bool on);

/* Before the EXCHANGE. `now` is the target as hr_ch_find_tables_with_blocks has just given it. */
hr_status hr_ch_note_old_table(hr_ch_client *client, const hr_writing *writing, const hr_table *now, hr_error *err)
    HR_MUST_CHECK;

/* After it, for those of the writings that were published. They have one database. An old table whose new rows cannot
 * be handed on is kept, and the sink's `stranded_rows` says so. */
void hr_ch_hand_on_rows(hr_ch_sink *sink, const hr_writings *writings);
