#include "engine/check/repeated_keys.h"

#include "engine/check/stage_sql.h"
#include "engine/plan/deduplication.h"
#include "sql/stage_rows.h"

#define LAST_DELETE HR_OWN_PREFIX "last_delete"

typedef struct staged_keys {
    hr_arena *arena;
    const hr_sink *sink;
    const hr_dialect *dialect;
    hr_writing *writing;
    const char *key, *groups; /* its columns, for SELECT and for GROUP BY */
    const char *contenders;   /* the staged rows that must beat the target's row of their key */
} staged_keys;

/* The condition on a staged row that its values in these columns are those of a row of the subquery. */
static const char *is_among(const staged_keys *self, const hr_texts *columns, const char *subquery)
{
    hr_arena *arena = self->arena;
    /* Some servers let a DELETE read its own table only through a derived one. */
    if (!self->dialect->lacks_row_values)
        return hr_format(arena, "(%s) IN (SELECT * FROM %s AS listed)", hr_join(arena, columns, ", "), subquery);
    const char *stage = hr_sql_name(arena, self->dialect, self->writing->spec.stage_name);
    hr_texts matches = {0};
    HR_EACH (column, columns)
        hr_texts_add(arena, &matches, "listed.%s = %s.%s", *column, stage, *column);
    return hr_format(arena, "EXISTS (SELECT 1 FROM %s AS listed WHERE %s)", subquery,
                     hr_join(arena, &matches, " AND "));
}

/* A delete that has no cursor cannot be ranked by one. It supersedes the rows of its key that came before it, and the
 * target's row. The rows that follow it compete only with each other. */
static hr_status apply_deletes_without_cursor(staged_keys *self, hr_error *err)
{
    hr_arena *arena = self->arena;
    const hr_load_spec *spec = &self->writing->spec;
    const char *stage = self->writing->strategy.stage;
    if (!spec->deleted || !spec->cursor || !spec->order ||
        hr_texts_contain(hr_writing_row_key(self->writing), spec->cursor))
        return HR_OK;
    const char *cursor = hr_sql_name(arena, self->dialect, spec->cursor);
    const char *order = hr_sql_name(arena, self->dialect, spec->order);
    const char *is_such = hr_format(arena, "%s AND %s IS NULL", spec->deleted, cursor);
    uint64_t found;
    HR_TRY(hr_sink_count(arena, self->sink, hr_format(arena, "%s WHERE %s", stage, is_such), &found, err));
    if (!found)
        return HR_OK;
    const char *marked = hr_format(
        arena, "(SELECT %s, %s, %s, max(CASE WHEN %s THEN %s END) OVER (PARTITION BY %s) AS %s FROM %s) AS marked",
        self->key, cursor, order, is_such, order, hr_sql_key_partitioning(arena, self->dialect, self->writing),
        LAST_DELETE, stage);
    self->contenders =
        hr_format(arena, "(SELECT %s, %s FROM %s WHERE " LAST_DELETE " IS NULL)", self->key, cursor, marked);
    const char *earlier = hr_format(arena, "(SELECT %s FROM %s WHERE %s < " LAST_DELETE ")", order, marked, order);
    return self->sink->connector->sink->sql.discard(self->sink->handle, self->writing,
                                                    is_among(self, &(hr_texts){&order, 1}, earlier), err);
}

/* Discards the staged rows that are older than the target's, for one pattern of NULLs in `columns` (the key, then the
 * cursor). Each pattern has its own query, since a join that lets NULL match NULL is slow on every server. */
static hr_status discard_outdated_with(const staged_keys *self, const hr_field *cursor, const hr_texts *columns,
                                       const char *const *is_null, hr_error *err)
{
    hr_arena *arena = self->arena;
    const hr_writing *writing = self->writing;
    hr_texts values = {0}, staged = {0}, matches = {0}, filters = {0}, conditions = {0};
    for (size_t i = 0; i < columns->count; i++) {
        const char *name = hr_sql_name(arena, self->dialect, columns->items[i]);
        bool is_key = i < writing->spec.key.count;
        if (hr_cell_count(is_null[i])) {
            hr_texts_add(arena, &conditions, "%s IS NULL", name);
            hr_texts_add(arena, &filters, "staged.%s IS NULL AND target.%s IS %s", name, name,
                         is_key ? "NULL" : "NOT NULL");
            continue;
        }
        *HR_PUSH(arena, &values) = name;
        hr_texts_add(arena, &staged, "staged.%s", name);
        if (is_key) {
            hr_texts_add(arena, &matches, "target.%s = staged.%s", name, name);
            continue;
        }
        hr_texts old = hr_cursor_sort_keys(arena, self->dialect, cursor, "target."),
                 new = hr_cursor_sort_keys(arena, self->dialect, cursor, "staged.");
        hr_texts_add(arena, &filters, "target.%s IS NOT NULL AND (%s) > (%s)", name, hr_join(arena, &old, ", "),
                     hr_join(arena, &new, ", "));
    }
    if (self->dialect->needs_tuples && staged.count > 1) {
        staged.items[0] = hr_format(arena, "(%s)", hr_join(arena, &staged, ", "));
        staged.count = 1;
    }
    const char *outdated = hr_format(
        arena, "(SELECT %s FROM %s AS target JOIN %s AS staged ON %s WHERE %s)",
        staged.count ? hr_join(arena, &staged, ", ") : "1 AS one", writing->target.table.relation, self->contenders,
        matches.count ? hr_join(arena, &matches, " AND ") : "1 = 1", hr_join(arena, &filters, " AND "));
    uint64_t found;
    HR_TRY(hr_sink_count(arena, self->sink, hr_format(arena, "%s AS counted", outdated), &found, err));
    if (!found)
        return HR_OK;
    if (values.count)
        *HR_PUSH(arena, &conditions) = is_among(self, &values, outdated);
    return self->sink->connector->sink->sql.discard(self->sink->handle, writing, hr_join(arena, &conditions, " AND "),
                                                    err);
}

/* As among the staged rows, a NULL cursor is the lowest. */
static hr_status discard_outdated(const staged_keys *self, const hr_transfer *transfer, hr_error *err)
{
    hr_arena *arena = self->arena;
    const hr_writing *writing = self->writing;
    if (!writing->spec.cursor || transfer->starts_over || !hr_writing_has_rows(writing) ||
        hr_fields_find(&writing->spec.added, writing->spec.cursor) ||
        hr_texts_contain(&writing->spec.key, writing->spec.cursor))
        return HR_OK;
    const hr_column_mapping *cursor = transfer->mappings.items;
    while (!hr_text_equal(cursor->target.name, writing->spec.cursor))
        cursor++;
    hr_texts columns = {0}, tests = {0};
    hr_texts_extend(arena, &columns, &writing->spec.key);
    *HR_PUSH(arena, &columns) = writing->spec.cursor;
    HR_EACH (column, &columns)
        hr_texts_add(arena, &tests, "CASE WHEN %s IS NULL THEN 1 ELSE 0 END",
                     hr_sql_name(arena, self->dialect, *column));
    hr_rows patterns;
    HR_TRY(hr_sink_query(
        self->sink,
        hr_format(arena, "SELECT DISTINCT %s FROM %s", hr_join(arena, &tests, ", "), writing->strategy.stage),
        &patterns, err));
    HR_EACH_ROW (is_null, &patterns)
        HR_TRY(discard_outdated_with(self, &cursor->target, &columns, is_null, err));
    return HR_OK;
}

static hr_status refuse_ties(const staged_keys *self, const hr_transfer *transfer, hr_error *err)
{
    hr_arena *arena = self->arena;
    const hr_writing *writing = self->writing;
    hr_indexes all = {0};
    for (size_t i = 0; i < transfer->mappings.count; i++)
        *HR_PUSH(arena, &all) = i;
    const char *candidates = writing->strategy.stage;
    if (writing->spec.cursor)
        candidates = hr_format(arena,
                               "(SELECT %s, rank() OVER (PARTITION BY %s ORDER BY %s) AS " HR_OWN_PREFIX
                               "rank FROM %s) AS ranked WHERE " HR_OWN_PREFIX "rank = 1",
                               hr_sql_field_names(arena, self->dialect, &writing->spec.fields),
                               hr_sql_key_partitioning(arena, self->dialect, writing), writing->spec.cursor_order,
                               writing->strategy.stage);
    hr_rows rows;
    const char *sql = hr_format(
        arena, "SELECT %s FROM (SELECT %s FROM %s GROUP BY %s, %s) AS each_version GROUP BY %s HAVING count(*) > 1",
        self->key, self->key, candidates, self->groups, hr_grouping_columns(arena, self->dialect, transfer, &all),
        self->groups);
    HR_TRY(hr_sink_query_first(arena, self->sink, HR_SAMPLE_ROWS, sql, &rows, err));
    if (!rows.count)
        return HR_OK;
    return hr_fail(err, HR_ERR_DATA,
                   "a key occurs with differing values%s (%s), and a table has no last row that could win; choose one "
                   "row for each key in a --query, or keep them all with --mode replace-keys",
                   writing->spec.cursor ? " under its highest cursor" : "",
                   hr_sample_rows(arena, hr_writing_row_key(writing), &rows));
}

hr_status hr_count_repeated_keys(hr_run *run, const hr_sink *sink, hr_transfer *transfer, hr_error *err)
{
    hr_arena *arena = &run->arena;
    hr_writing *writing = &transfer->writing;
    const hr_dialect *dialect = sink->connector->dialect;
    staged_keys self = {arena,
                        sink,
                        dialect,
                        writing,
                        hr_sql_names(arena, dialect, hr_writing_row_key(writing)),
                        hr_sql_key_grouping(arena, dialect, writing),
                        writing->strategy.stage};
    if (writing->spec.may_repeat_keys) {
        uint64_t keys;
        HR_TRY(apply_deletes_without_cursor(&self, err));
        HR_TRY(discard_outdated(&self, transfer, err));
        HR_TRY(hr_sink_count(arena, sink,
                             hr_format(arena, "(SELECT %s FROM %s GROUP BY %s) AS counted", self.key,
                                       writing->strategy.stage, self.groups),
                             &keys, err));
        writing->result.repeated_rows = writing->result.rows - keys;
    }
    if (writing->result.repeated_rows && !writing->spec.order)
        HR_TRY(refuse_ties(&self, transfer, err));
    if (!writing->spec.deleted)
        return HR_OK;
    const char *deleted = hr_format(arena, "%s AS counted", hr_sql_deleted_rows(arena, dialect, writing));
    return hr_sink_count(arena, sink, deleted, &writing->result.deleted_rows, err);
}
