/* The state file: the watermarks of the original loader (ClickHouse-to-FalkorDB), and our own member beside them.
 * docs/internals/formats.md has its format. */
#pragma once

#include "core/base/bytes.h"
#include "core/base/text.h"

typedef struct hr_graph_progress {
    const char *id, *name; /* of the load, and of its mapping */
    const char *epoch;     /* of the graph that has its rows */
    const char *bookmarks; /* the engine's document */
    const char *inherited; /* a watermark of the original, to go on from while there are no bookmarks */
    const char *since;     /* the time at which a mapping without a first load began */
    const char *log;       /* its position in the source's log, as JSON */
    uint64_t runs;         /* as in hr_graph_load */
} hr_graph_progress;

/* Any text may be NULL. */
typedef struct hr_graph_state {
    hr_texts names, watermarks;
    HR_LIST(hr_graph_progress) loads;
} hr_graph_state;

/* A missing file has nothing. A load whose watermark someone else has changed is left out, so that the change counts.
 */
hr_status hr_graph_state_read(hr_arena *arena, const char *path, hr_graph_state *state, hr_error *err) HR_MUST_CHECK;

/* Replaces the file in one step. */
hr_status hr_graph_state_write(const char *path, const hr_graph_state *state, hr_error *err) HR_MUST_CHECK;

const char *hr_graph_watermark(const hr_graph_state *state, const char *name);
void hr_graph_set_watermark(hr_arena *arena, hr_graph_state *state, const char *name, const char *watermark);

/* From nanoseconds since 1970, as the original writes it; NULL for a year that it cannot read. */
const char *hr_graph_format_watermark(hr_arena *arena, hr_int128 nanoseconds);
bool hr_graph_parse_watermark(const char *watermark, hr_int128 *nanoseconds);
