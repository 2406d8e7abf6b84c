#include "engine/increment/rereading.h"

#include <inttypes.h>

/* Ranges in which a new row may hide are read again, up to this many rows. */
enum { MOST_DOUBTFUL_ROWS = 50000 };

bool hr_may_have_versions(const hr_table *source, const hr_texts *key)
{
    return !source->key.count || !source->key_is_unique || !hr_texts_contain_all(key, &source->key);
}

const char *hr_restart_advice(hr_arena *arena, const hr_writing *writing)
{
    return hr_format(arena,
                     "replace the rows of %s with --mode replace, or keep them and after `headrace state reset` go on "
                     "above a value with --since",
                     writing->target.table.label);
}

static bool has_key(const hr_transfer *transfer)
{
    const hr_table *table = transfer->reading.table;
    return transfer->options.key || (table->key.count && table->key_is_unique);
}

/* Whether an old version that is read without the newer ones would win against them, or against their delete. */
static bool needs_newer_rows(const hr_transfer *transfer, hr_repeats repeats)
{
    const hr_writing *writing = &transfer->writing;
    if (repeats != HR_REPEATS_ABSORBED)
        return repeats == HR_REPEATS_REPLACE;
    if (writing->spec.mode == HR_MODE_UPSERT)
        return writing->spec.may_repeat_keys && writing->spec.deleted;
    return hr_may_have_versions(transfer->reading.table, writing->target.unversioned_key.count
                                                             ? &writing->target.unversioned_key
                                                             : &writing->target.table.key);
}

static const char *describe_range(hr_arena *arena, const hr_compared_range *range)
{
    return range->from ? hr_format(arena, "from %s to below %s", range->from, range->below)
                       : hr_format(arena, "below %s", range->below);
}

static const char *describe_boundary(hr_arena *arena, const hr_watermark *old)
{
    return old->loaded ? hr_format(arena, "NULL or %s", old->loaded) : "NULL";
}

static void warn_of_changes(hr_arena *arena, hr_transfer *transfer, const hr_watermark *old, const char *values)
{
    hr_texts_add(arena, &transfer->reading.remarks.warnings,
                 "rows of %s whose \"%s\" is %s have changed, and an append updates none",
                 transfer->reading.table->label, old->cursor, values);
}

/* For a target that cannot take a row twice. If the source has a key, a changed row is not new and only gets a
 * warning. */
static hr_status refuse_new_rows(hr_arena *arena, hr_transfer *transfer, const hr_watermark *old, hr_difference change,
                                 const char *values, hr_error *err)
{
    if (change == HR_EDITED && has_key(transfer)) {
        warn_of_changes(arena, transfer, old, values);
        return HR_OK;
    }
    return hr_fail(
        err, HR_ERR_DATA,
        "there %s new rows of %s whose \"%s\" is %s, and this target cannot tell them from those that it has; "
        "%s. --lookback holds rows back until the late ones have come",
        change == HR_GAINED ? "are" : "may be", transfer->reading.table->label, old->cursor, values,
        hr_restart_advice(arena, &transfer->writing));
}

static hr_status refuse_late_rows(const hr_late_rows *late, const hr_watermark *old, hr_transfer *transfer,
                                  hr_error *err)
{
    hr_arena *arena = late->comparison.cursor->arena;
    if (late->boundary_change >= HR_SHRUNK) {
        /* If the source has a key, a row that has left the boundary was probably updated. */
        bool has_moved = late->boundary_change == HR_SHRUNK && has_key(transfer);
        if (!has_moved)
            HR_TRY(refuse_new_rows(arena, transfer, old, late->boundary_change, describe_boundary(arena, old), err));
    }
    const hr_compared_range *worst = NULL;
    HR_EACH (range, &late->comparison.ranges) {
        bool is_written_again =
            range->change == HR_EDITED && !range->then.has_digest && range->now.rows == range->then.rows;
        if (range->change >= HR_EDITED && !is_written_again && (!worst || range->change > worst->change))
            worst = range;
    }
    return worst ? refuse_new_rows(arena, transfer, old, worst->change, describe_range(arena, worst), err) : HR_OK;
}

/* Marks the ranges to be read, newest first. */
static bool *choose_ranges(const hr_late_rows *late, const hr_watermark *old, const hr_transfer *transfer,
                           hr_repeats repeats)
{
    const hr_range_comparison *comparison = &late->comparison;
    bool *is_read = HR_NEW(comparison->cursor->arena, bool, comparison->old_count);
    bool takes_newer = needs_newer_rows(transfer, repeats);
    uint64_t doubtful = 0, newer = 0, loaded = old->boundary.rows;
    size_t unread_end = comparison->old_count;
    for (size_t i = comparison->old_count; i-- > 0;) {
        const hr_compared_range *range = &comparison->ranges.items[i];
        newer += range->now.rows;
        uint64_t cost = takes_newer ? newer : doubtful + range->now.rows;
        /* Rows that were purged from the target would come back. Those that it has left are taken to be the newest. */
        loaded += range->then.rows;
        bool is_purged = old->target.has_shrunk && loaded > old->target.size;
        bool takes_doubtful = repeats != HR_REPEATS_REPLACE && !is_purged;
        bool is_doubtful =
            hr_difference_is_doubtful(range->change, comparison->trust) && takes_doubtful && cost <= MOST_DOUBTFUL_ROWS;
        doubtful = is_doubtful ? cost : doubtful;
        is_read[i] = is_doubtful || range->change >= (late->has_started_over ? HR_SHRUNK : HR_EDITED);
        for (; is_read[i] && takes_newer && unread_end > i; unread_end--)
            is_read[unread_end - 1] = true;
    }
    return is_read;
}

/* The condition for rows written since the last run, or NULL if unchanged rows must be read too. */
static const char *written_since(const hr_late_rows *late, const hr_transfer *transfer, hr_repeats repeats,
                                 uint64_t horizon)
{
    const hr_cursor *cursor = late->comparison.cursor;
    bool stand_alone = repeats == HR_REPEATS_DISCARDED ? has_key(transfer) : !needs_newer_rows(transfer, repeats);
    if (!stand_alone || late->has_started_over || !late->comparison.trust.writes || !horizon ||
        !cursor->activity.write_number)
        return NULL;
    return hr_format(cursor->arena, "%s >= %" PRIu64, cursor->activity.write_number, horizon);
}

static void choose_rows_behind(const hr_late_rows *late, const hr_watermark *old, hr_repeats repeats,
                               hr_transfer *transfer, hr_rereading *rereading)
{
    const hr_cursor *cursor = late->comparison.cursor;
    const hr_compared_range *ranges = late->comparison.ranges.items, *edited = NULL;
    const bool *is_read = choose_ranges(late, old, transfer, repeats);
    hr_texts conditions = {0};
    for (size_t first = 0, end = 0; first < late->comparison.old_count; first = end = HR_MAX(end, first + 1)) {
        uint64_t horizon = UINT64_MAX;
        for (; end < late->comparison.old_count && is_read[end]; end++) {
            horizon = HR_MIN(horizon, ranges[end].then.horizon);
            rereading->rows += ranges[end].now.rows;
            edited = ranges[end].change == HR_EDITED && ranges[end].then.has_digest ? &ranges[end] : edited;
        }
        if (end > first)
            hr_texts_add(cursor->arena, &conditions, "(%s)",
                         hr_cursor_both(cursor, hr_cursor_is_within(cursor, ranges[first].from, ranges[end - 1].below),
                                        written_since(late, transfer, repeats, horizon)));
    }
    rereading->behind = conditions.count ? hr_join(cursor->arena, &conditions, " OR ") : NULL;
    if (edited && repeats == HR_REPEATS_DISCARDED && has_key(transfer) && !late->has_started_over)
        warn_of_changes(cursor->arena, transfer, old, describe_range(cursor->arena, edited));
}

hr_status hr_rereading_choose(const hr_late_rows *late, const hr_watermark *old, hr_repeats repeats,
                              hr_transfer *transfer, hr_rereading *rereading, hr_error *err)
{
    *rereading = (hr_rereading){0};
    if (repeats == HR_REPEATS_DOUBLE)
        return refuse_late_rows(late, old, transfer, err);
    choose_rows_behind(late, old, repeats, transfer, rereading);
    /* A boundary with an unchanged count and no digest is read again only where repeated rows do no harm. */
    rereading->takes_boundary = late->boundary_change >= (repeats == HR_REPEATS_ABSORBED ? HR_SAME_COUNT : HR_SHRUNK) ||
                                hr_difference_is_doubtful(late->boundary_change, late->comparison.trust) ||
                                (rereading->behind && needs_newer_rows(transfer, repeats));
    if (late->boundary_change == HR_EDITED && repeats == HR_REPEATS_DISCARDED && has_key(transfer) &&
        !late->has_started_over)
        warn_of_changes(late->comparison.cursor->arena, transfer, old,
                        describe_boundary(late->comparison.cursor->arena, old));
    return HR_OK;
}
