/* What a connector supplies to mirror a database into another of its own kind, with all its definitions. The run is a
 * copy like any other, whose sink stages and publishes those together with the rows. */
#pragma once

#include "connector/sink.h"

typedef struct hr_mirror_spec {
    bool takes_over;     /* objects that have the source's names, whoever made them */
    bool owners, grants; /* are the source's, and not the target's */
    bool skips_large_objects;
    bool lists_tables; /* it takes those that --table names, and not all but those of --exclude */
    bool has_masks;
    bool keeps_going; /* without the tables that fail */
} hr_mirror_spec;

typedef struct hr_mirror_ops {
    /* Whether it can do so between these two servers. If not, they are mirrored as different databases are. */
    hr_status (*accepts)(void *source, void *sink, bool *does, hr_error *err);
    /* Whether the target has such a mirror of this source. */
    hr_status (*find)(void *source, void *sink, bool *exists, hr_error *err);
    /* Comes before the claim. It may remove tables that the definitions will bring along. The source and the list last
     * until the stages are loaded. A table that the engine removes from it has failed, and must keep its old rows. */
    hr_status (*begin)(void *source, void *sink, const hr_mirror_spec *spec, hr_tables *tables, hr_error *err);
    /* The functions that serve the sink's handle from then on. Its describe creates the stages, which a plan takes
     * back. */
    hr_sink_ops (*sink)(void);

    /* For --cdc, which makes such a mirror in each full load, and applies changes through the ordinary sink. */

    /* Removes the tables that `begin` would. Or else it names what keeps changes from being applied to this mirror. */
    hr_status (*choose_followed)(void *source, hr_tables *tables, const char **obstacle, hr_error *err);
    /* Whether a table that the log has given the one definition, and then the other, needs no new mirror. */
    bool (*is_same_definition)(const char *old, const char *new);
    /* Gives the mirror's sequences the source's values. */
    hr_status (*follow_sequences)(void *source, void *sink, hr_error *err);
    /* Fails if the source has any. The log lacks them, so its rows would refer to objects that never arrive. */
    hr_status (*refuse_large_objects)(void *source, hr_error *err);
} hr_mirror_ops;
