/* RENAME and EXCHANGE, which must happen once. EXCHANGE is its own inverse, so before either is sent again we look
 * which table has the name. */
#pragma once

#include "connectors/clickhouse/common/catalog.h"

typedef struct hr_ch_move {
    const char *name, *to; /* bare */
    const char *uuid;      /* of the table that has the name now; NULL if that is yet to be looked up */
    bool is_done;
} hr_ch_move;

typedef struct hr_ch_moves {
    const char *database;
    bool exchanges;
    HR_LIST(hr_ch_move) list;
    bool is_in_doubt; /* after a failure: those that are not marked may be done too */
} hr_ch_moves;

/* Leaves out those that are done. */
const char *hr_ch_move_statement(hr_ch_client *client, const hr_ch_moves *moves);

/* The server moves one table after another, so after a failure some may be done. */
hr_status hr_ch_move_tables(hr_ch_client *client, hr_ch_moves *moves, hr_error *err) HR_MUST_CHECK;

hr_status hr_ch_rename(hr_ch_client *client, const char *database, const char *name, const char *to, hr_error *err)
    HR_MUST_CHECK;

/* Leaves a table of ours to the user, under a name that no run drops. `kept` is for SQL. */
hr_status hr_ch_keep_table(hr_ch_client *client, const char *database, const char *name, const char **kept,
                           hr_error *err) HR_MUST_CHECK;
