/* How far a cursor has got: the value of its bookmark. Values of the cursor are in the source's own spelling. */
#pragma once

#include "core/text.h"

/* The highest value that had been committed at one moment, which is safe to pass once all who could then still commit
 * a lower one are done. */
typedef struct hr_sighting {
    const char *value;
    int64_t at; /* by hr_microseconds_now */
    hr_texts writers;
} hr_sighting;

/* The edge is the rows from `safe` to `loaded`, both included, and those with no cursor. Only there can a row appear
 * that the cursor does not show to be new. */
typedef struct hr_mark {
    const char *cursor; /* its column; NULL before the first load */
    const char *safe;   /* no row will appear below it; may be NULL */
    const char *loaded; /* the highest that was read; may be NULL */
    uint64_t edge_rows;
    const char *edge_digest;        /* NULL for an edge too large to be worth one */
    HR_LIST(hr_sighting) sightings; /* oldest first */
} hr_mark;

/* json may be NULL. */
hr_mark hr_mark_parse(hr_arena *arena, const char *json);
const char *hr_mark_spell(hr_arena *arena, const hr_mark *mark);
