/* The named connections of a job file. */
#pragma once

#include "jobs/document.h"

typedef struct hr_connections {
    hr_texts names, addresses; /* an address holds its connection's password */
    hr_texts with_password;    /* the names of those that have the key */
} hr_connections;

/* map may be NULL. */
hr_status hr_connections_read(hr_arena *arena, const hr_node *map, hr_connections *connections, hr_error *err)
    HR_MUST_CHECK;

/* Replaces a connection's name by its address, and leaves an address as it is. variable is the environment's password
 * for the side that it is to serve. */
hr_status hr_connections_resolve(const hr_connections *connections, const char *variable, const char **word,
                                 hr_error *err) HR_MUST_CHECK;
