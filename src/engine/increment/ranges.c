#include "engine/increment/ranges.h"

enum {
    MOST_RECENT_ROWS = 10000,
    FEWEST_RECENT_ROWS = 100,
    RECENT_BYTES = 4 << 20,
    PARTS = 32,        /* a merged range has at most 1/PARTS of all rows */
    MANY_RANGES = 200, /* a binary search over them must fit the ten nested CASEs that some servers allow */
};

hr_difference hr_summary_compare(const hr_summary *then, const hr_summary *now, hr_trust trust)
{
    bool knows_writes = trust.writes && then->horizon;
    if (now->rows > then->rows)
        return HR_GAINED;
    if (!now->rows || (knows_writes && now->last_write < then->horizon))
        return HR_INTACT;
    bool was_written = knows_writes && now->last_write > then->last_write;
    if (now->rows < then->rows)
        return was_written ? HR_EDITED : HR_SHRUNK;
    if (trust.hashes && now->cursors != then->cursors)
        return HR_GAINED;
    if (trust.hashes && now->has_digest && then->has_digest)
        return now->digest == then->digest ? HR_INTACT : HR_EDITED;
    return was_written ? HR_EDITED : HR_SAME_COUNT;
}

bool hr_difference_is_doubtful(hr_difference change, hr_trust trust)
{
    return change == HR_SHRUNK || (change == HR_SAME_COUNT && !trust.hashes);
}

void hr_summary_keep(const hr_summary *then, hr_summary *now, hr_trust trust)
{
    if (trust.writes && now->last_write < then->horizon)
        now->horizon = then->horizon;
}

/* A range may grow to half of the rows that are newer. That keeps the recent ones small, and a few dozen in all. */
static bool may_merge(uint64_t rows, uint64_t newer_rows, uint64_t all_rows)
{
    return rows <= HR_MAX(HR_MIN(newer_rows / 2, all_rows / PARTS), 1);
}

/* Digests are the main cost of a run with nothing new. If no row of these ranges was written, the stored ones hold. */
static hr_status try_without_digests(const hr_range_comparison *self, size_t first, const hr_ranges *ranges,
                                     const char *below, bool *suffices, hr_error *err)
{
    HR_TRY(hr_cursor_summarize_ranges(self->cursor, ranges, below, false, err));
    *suffices = true;
    for (size_t i = 0; i < ranges->count; i++) {
        const hr_summary *then = &self->ranges.items[first + i].then;
        hr_summary *now = &ranges->items[i].summary;
        *suffices &= now->rows == then->rows && now->last_write < then->horizon;
        now->digest = then->digest;
        now->has_digest = true;
    }
    return HR_OK;
}

static hr_status summarize(hr_range_comparison *self, size_t first, size_t end, bool with_digests, hr_error *err)
{
    hr_ranges ranges = {0};
    for (size_t i = first; i < end; i++)
        *HR_PUSH(self->cursor->arena, &ranges) = (hr_range){self->ranges.items[i].from};
    if (!ranges.count)
        return HR_OK;
    const char *below = self->ranges.items[end - 1].below;
    bool is_done = false;
    if (with_digests && end <= self->old_count && self->trust.hashes && self->trust.writes &&
        self->cursor->activity.horizon)
        HR_TRY(try_without_digests(self, first, &ranges, below, &is_done, err));
    if (!is_done)
        HR_TRY(hr_cursor_summarize_ranges(self->cursor, &ranges, below, with_digests, err));
    for (size_t i = first; i < end; i++) {
        hr_compared_range *range = &self->ranges.items[i];
        range->now = ranges.items[i - first].summary;
        range->change = i < self->old_count ? hr_summary_compare(&range->then, &range->now, self->trust) : HR_INTACT;
        range->was_compared = true;
        hr_summary_keep(&range->then, &range->now, self->trust);
    }
    return HR_OK;
}

/* Compares the remaining ranges from `first` on. Neighbours that all have a digest, or all lack one, share a query. */
static hr_status summarize_from(hr_range_comparison *self, size_t first, hr_error *err)
{
    const hr_compared_range *ranges = self->ranges.items;
    for (size_t end = first; first < self->ranges.count; first = end) {
        while (end < self->ranges.count && ranges[end].was_compared == ranges[first].was_compared &&
               ranges[end].then.has_digest == ranges[first].then.has_digest)
            end++;
        if (!ranges[first].was_compared)
            HR_TRY(summarize(self, first, end, ranges[first].then.has_digest, err));
    }
    return HR_OK;
}

static void add_range(hr_range_comparison *self, const char *from, hr_summary then, const char *below)
{
    if (self->ranges.count)
        self->ranges.items[self->ranges.count - 1].below = from;
    *HR_PUSH(self->cursor->arena, &self->ranges) = (hr_compared_range){from, below, then, then};
}

/* The values of the newest rows, highest first, each with the number of those rows that have it. */
static hr_status find_newest(const hr_range_comparison *self, const char *condition, hr_rows *values, hr_error *err)
{
    const hr_cursor *cursor = self->cursor;
    hr_arena *arena = cursor->arena;
    const char *newest =
        hr_sql_limit(arena, cursor->source->connector->dialect, (int)self->recent_rows + 1,
                     hr_format(arena, "SELECT %s AS " HR_OWN_PREFIX "value FROM %s WHERE %s ORDER BY %s DESC",
                               cursor->value, cursor->rows, condition, cursor->value));
    return hr_cursor_query(cursor,
                           hr_format(arena,
                                     "SELECT %s AS " HR_OWN_PREFIX
                                     "spelled, count(*) FROM (%s) AS newest GROUP BY " HR_OWN_PREFIX
                                     "value ORDER BY " HR_OWN_PREFIX "value DESC",
                                     cursor->dialect->as_text(arena, cursor->field, HR_OWN_PREFIX "value"), newest),
                           values, err);
}

/* Divides the older rows into equal spans of the cursor, since equal counts would take a sort. */
static hr_status add_older_ranges(hr_range_comparison *self, const char *from, const char *below, hr_error *err)
{
    const hr_cursor *cursor = self->cursor;
    const char *lowest = NULL;
    HR_TRY(hr_cursor_find_lowest(cursor, hr_cursor_is_within(cursor, from, below), &lowest, err));
    hr_texts bounds = lowest ? hr_cursor_divide(cursor, lowest, below, PARTS) : (hr_texts){0};
    add_range(self, from, (hr_summary){0}, below);
    HR_EACH (bound, &bounds)
        add_range(self, *bound, (hr_summary){0}, below);
    return HR_OK;
}

static hr_status add_passed_ranges(hr_range_comparison *self, uint64_t table_rows, const char *from, const char *safe,
                                   hr_error *err)
{
    enum { VALUE, ROWS };
    hr_rows values;
    HR_TRY(find_newest(self, hr_cursor_is_within(self->cursor, from, safe), &values, err));
    uint64_t found = 0, newer = 0, rows = 0;
    HR_EACH_ROW (row, &values)
        found += hr_cell_count(row[ROWS]);
    bool has_older = found > self->recent_rows;
    uint64_t all_rows = HR_MAX(table_rows, hr_range_comparison_rows(self) + found);

    /* The last value's rows may not all have been found. */
    size_t recent = values.count - has_older;
    hr_texts bounds = {0};
    for (size_t i = 0; i < recent; i++) {
        rows += hr_cell_count(hr_row(&values, i)[ROWS]);
        if (i + 1 < recent && may_merge(rows + hr_cell_count(hr_row(&values, i + 1)[ROWS]), newer, all_rows))
            continue;
        *HR_PUSH(self->cursor->arena, &bounds) = hr_row(&values, i)[VALUE];
        newer += rows;
        rows = 0;
    }
    if (has_older)
        HR_TRY(add_older_ranges(self, from, bounds.count ? bounds.items[bounds.count - 1] : safe, err));
    else
        add_range(self, from, (hr_summary){.has_digest = true}, safe);
    /* Without older rows, the lowest of these ranges has just been added, with the gap below it. */
    bounds.count -= !has_older && bounds.count;
    while (bounds.count)
        add_range(self, bounds.items[--bounds.count], (hr_summary){.has_digest = true}, safe);
    return HR_OK;
}

/* Only ranges that were compared together can merge, so where they pile up the comparison reaches further back. */
static size_t first_to_compare(const hr_range_comparison *self)
{
    const hr_compared_range *ranges = self->ranges.items;
    uint64_t all_rows = hr_range_comparison_rows(self), newer = all_rows;
    size_t first = 0;
    for (; first < self->old_count && !ranges[first].then.has_digest; first++) {
        newer -= ranges[first].then.rows;
        uint64_t next = first + 1 < self->old_count ? ranges[first + 1].then.rows : newer;
        if (self->ranges.count > MANY_RANGES && may_merge(ranges[first].then.rows + next, newer - next, all_rows))
            break;
    }
    return first;
}

hr_status hr_range_comparison_start(hr_range_comparison *self, const hr_table *table, const hr_watermark *old,
                                    const char *passed_from, const char *safe, hr_error *err)
{
    uint64_t fitting = table->bytes && table->rows ? RECENT_BYTES / (table->bytes / table->rows + 1) : UINT64_MAX;
    self->recent_rows = HR_MAX(HR_MIN(fitting, MOST_RECENT_ROWS), FEWEST_RECENT_ROWS);
    HR_EACH (range, &old->ranges)
        add_range(self, range->from, range->summary, old->safe);
    self->old_count = self->ranges.count;
    if (safe && !hr_text_equal(passed_from, safe))
        HR_TRY(add_passed_ranges(self, table->rows, passed_from, safe, err));
    return summarize_from(self, first_to_compare(self), err);
}

hr_status hr_range_comparison_finish(hr_range_comparison *self, hr_error *err)
{
    return summarize_from(self, 0, err);
}

uint64_t hr_range_comparison_rows(const hr_range_comparison *self)
{
    uint64_t rows = 0;
    HR_EACH (range, &self->ranges)
        rows += range->now.rows;
    return rows;
}

static hr_summary sum_of(const hr_summary *a, const hr_summary *b, uint64_t horizon)
{
    return (hr_summary){a->rows + b->rows,
                        a->cursors + b->cursors,
                        a->digest + b->digest,
                        a->has_digest,
                        HR_MAX(a->last_write, b->last_write),
                        horizon};
}

hr_ranges hr_range_comparison_ranges(const hr_range_comparison *self)
{
    size_t count = self->ranges.count, first = count;
    hr_range *merged = HR_NEW(self->cursor->arena, hr_range, count);
    uint64_t all_rows = hr_range_comparison_rows(self), passed = 0;
    bool is_recent = true;
    for (size_t i = count; i-- > 0;) {
        const hr_compared_range *range = &self->ranges.items[i];
        hr_summary summary = range->now;
        is_recent &= summary.has_digest && passed + summary.rows <= self->recent_rows;
        summary.has_digest = is_recent;
        const hr_summary *next = first < count ? &merged[first].summary : NULL;
        if (next && range->was_compared && next->has_digest == is_recent &&
            may_merge(summary.rows + next->rows, passed - next->rows, all_rows))
            merged[first] = (hr_range){range->from, sum_of(&summary, next, self->cursor->activity.horizon)};
        else
            merged[--first] = (hr_range){range->from, summary};
        passed += summary.rows;
    }
    hr_ranges ranges = {0};
    while (first < count)
        *HR_PUSH(self->cursor->arena, &ranges) = merged[first++];
    return ranges;
}
