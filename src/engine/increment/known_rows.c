#include "engine/increment/known_rows.h"

#include "engine/check/stage_sql.h"
#include "engine/increment/cursor.h"

#define ORDER HR_OWN_PREFIX "order"
#define STAGED HR_OWN_PREFIX "staged"
#define OLD HR_OWN_PREFIX "old"
#define COPIES HR_OWN_PREFIX "copies"

typedef struct matcher {
    hr_arena *arena;
    const hr_sink *sink;
    const hr_dialect *dialect;
    hr_transfer *transfer;
    const char *cursor;   /* its quoted name */
    const char *identity; /* a list for GROUP BY or PARTITION BY */
    const char *both;     /* a FROM clause: the staged rows, and the target's with the same cursors */
} matcher;

/* A timestamp that a query or a view gives all its rows alike is probably now(), and would match no old row. */
static hr_status is_time_of_reading(const matcher *self, const hr_column_mapping *mapping, bool *is, hr_error *err)
{
    const char *name = hr_sql_name(self->arena, self->dialect, mapping->target.name);
    uint64_t values = 0;
    if (hr_table_is_computed(self->transfer->reading.table) && hr_type_is_datetime(mapping->source.type))
        HR_TRY(hr_sink_count(self->arena, self->sink,
                             hr_format(self->arena, "(SELECT DISTINCT %s FROM %s) AS times", name,
                                       self->transfer->writing.strategy.stage),
                             &values, err));
    *is = values == 1;
    return HR_OK;
}

static hr_status choose_columns(const matcher *self, const hr_known_rows *known, hr_indexes *columns, hr_error *err)
{
    const hr_transfer *transfer = self->transfer;
    for (size_t i = 0; i < transfer->reading.fields.count; i++) {
        const hr_column_mapping *mapping = &transfer->mappings.items[i];
        bool is_left_out = false;
        if (hr_text_equal(mapping->target.name, known->cursor->name))
            is_left_out = false;
        else if (known->identity.count)
            is_left_out = !hr_indexes_contain(&known->identity, i);
        else
            HR_TRY(is_time_of_reading(self, mapping, &is_left_out, err));
        if (!is_left_out && !mapping->is_only_staged &&
            !hr_fields_find(&transfer->writing.spec.added, mapping->target.name))
            *HR_PUSH(self->arena, columns) = i;
    }
    return HR_OK;
}

static hr_status build_union(matcher *self, const hr_indexes *columns, hr_error *err)
{
    hr_arena *arena = self->arena;
    const hr_writing *writing = &self->transfer->writing;
    hr_texts names = {0};
    HR_EACH (index, columns)
        *HR_PUSH(arena, &names) = self->transfer->mappings.items[*index].target.name;
    const char *list = hr_sql_names(arena, self->dialect, &names);
    const char *old =
        hr_format(arena, " UNION ALL SELECT %s, -1 AS " ORDER ", 0 AS " STAGED ", 1 AS " OLD " FROM %s WHERE %s", list,
                  writing->target.table.relation, self->cursor);
    uint64_t nulls;
    HR_TRY(hr_sink_count(self->arena, self->sink,
                         hr_format(arena, "%s WHERE %s IS NULL", writing->strategy.stage, self->cursor), &nulls, err));
    self->both = hr_format(arena,
                           "(SELECT %s, " ORDER ", 1 AS " STAGED ", 0 AS " OLD " FROM %s%s IN (SELECT %s FROM %s)%s%s) "
                           "AS both_sides",
                           list, writing->strategy.stage, old, self->cursor, writing->strategy.stage, nulls ? old : "",
                           nulls ? " IS NULL" : "");
    self->identity = hr_partitioning_columns(arena, self->dialect, self->transfer, columns);
    return HR_OK;
}

/* A changed row shows as one that is gone and one that is new. If fewer are new than gone, we assume deletes. */
static hr_status refuse_changes(const matcher *self, const hr_known_rows *known, hr_error *err)
{
    hr_arena *arena = self->arena;
    const char *surpluses =
        hr_format(arena, "SELECT %s, sum(" STAGED ") - sum(" OLD ") AS " COPIES " FROM %s GROUP BY %s", self->cursor,
                  self->both, self->identity);
    const char *sql = hr_format(
        arena, "SELECT %s FROM (%s) AS surpluses GROUP BY %s HAVING min(" COPIES ") < 0 AND sum(" COPIES ") >= 0",
        self->cursor, surpluses, self->cursor);
    hr_rows rows;
    HR_TRY(hr_sink_query_first(arena, self->sink, 1, sql, &rows, err));
    if (!rows.count)
        return HR_OK;
    return hr_fail(err, HR_ERR_DATA,
                   "the source has other rows with %s than %s has, and without a key it is not known whether they "
                   "are new or changed; name a --key, with --mode upsert to update changed rows or --mode append to "
                   "leave them, or let --mode replace-keys --key %s replace those of each value",
                   hr_sample_rows(arena, &(hr_texts){(const char *[]){known->cursor->name}, 1}, &rows),
                   self->transfer->writing.target.table.label, known->cursor->name);
}

/* What follows FROM, for the staged rows that equal one of the target's. */
static const char *matched_rows(const matcher *self, const char *more)
{
    return hr_format(self->arena,
                     "(SELECT " ORDER ", " STAGED ", sum(" OLD ") OVER (PARTITION BY %s) AS " COPIES
                     "%s FROM %s) AS matched "
                     "WHERE " STAGED " = 1 AND " COPIES " > 0",
                     self->identity, more, self->both);
}

/* Finds the staged rows that equal a target row but are new, since the stage has more copies of it. This precedes the
 * DELETE, because a server that deletes part by part would rank the remaining rows again for each part. */
static hr_status find_further_copies(const matcher *self, hr_rows *numbers, hr_error *err)
{
    enum { MOST_COPIES = 10000 };
    hr_arena *arena = self->arena;
    const char *rank =
        hr_format(arena,
                  ", row_number() OVER (PARTITION BY %s ORDER BY " ORDER " DESC) AS " HR_OWN_PREFIX "rank, "
                  "sum(" STAGED ") OVER (PARTITION BY %s) AS " HR_OWN_PREFIX "all",
                  self->identity, self->identity);
    const char *sql =
        hr_format(arena, "SELECT " ORDER " FROM %s AND " HR_OWN_PREFIX "rank + " COPIES " <= " HR_OWN_PREFIX "all",
                  matched_rows(self, rank));
    HR_TRY(hr_sink_query_first(arena, self->sink, MOST_COPIES + 1, sql, numbers, err));
    if (numbers->count <= MOST_COPIES)
        return HR_OK;
    return hr_fail(err, HR_ERR_DATA,
                   "more than %s new rows equal one that %s has; load a column that tells them apart, or let --mode "
                   "replace-keys with the cursor as --key replace the rows of each value",
                   hr_format_count(arena, MOST_COPIES), self->transfer->writing.target.table.label);
}

/* A key that is reused after its old row was purged would pass for a row that the target has. */
static hr_status refuse_reused_keys(const matcher *self, const hr_known_rows *known, hr_error *err)
{
    const hr_transfer *transfer = self->transfer;
    uint64_t same_keys, same_rows;
    HR_TRY(hr_sink_count(self->arena, self->sink, matched_rows(self, ""), &same_keys, err));
    if (transfer->writing.result.rows + transfer->rejected + transfer->transformed.filtered >=
        same_keys + known->arrivals)
        return HR_OK;
    matcher whole = *self;
    hr_indexes columns = {0};
    HR_TRY(choose_columns(self, &(hr_known_rows){known->cursor}, &columns, err));
    HR_TRY(build_union(&whole, &columns, err));
    HR_TRY(hr_sink_count(self->arena, self->sink, matched_rows(&whole, ""), &same_rows, err));
    if (same_rows == same_keys)
        return HR_OK;
    return hr_fail(err, HR_ERR_DATA,
                   "%s has new rows with the keys of other rows of %s, as if its numbers had started over; overwrite "
                   "those with --mode upsert, or load into another table",
                   transfer->reading.table->label, transfer->writing.target.table.label);
}

hr_status hr_known_rows_discard(hr_run *run, const hr_sink *sink, const hr_known_rows *known, hr_transfer *transfer,
                                hr_error *err)
{
    hr_arena *arena = &run->arena;
    hr_writing *writing = &transfer->writing;
    const hr_dialect *dialect = sink->connector->dialect;
    matcher self = {arena, sink, dialect, transfer, hr_sql_name(arena, dialect, known->cursor->name)};
    hr_indexes columns = {0};
    hr_rows copies;
    uint64_t left;
    if (!writing->result.rows)
        return HR_OK;
    HR_TRY(choose_columns(&self, known, &columns, err));
    HR_TRY(build_union(&self, &columns, err));
    if (known->refuses_changes)
        HR_TRY(refuse_changes(&self, known, err));
    if (known->identity.count && known->arrivals)
        HR_TRY(refuse_reused_keys(&self, known, err));
    HR_TRY(find_further_copies(&self, &copies, err));
    const char *condition = hr_format(arena, ORDER " IN (SELECT " ORDER " FROM %s)", matched_rows(&self, ""));
    if (copies.count)
        condition = hr_format(arena, "%s AND " ORDER " NOT IN (%s)", condition, hr_join(arena, &copies.cells, ", "));
    HR_TRY(sink->connector->sink->sql.discard(sink->handle, writing, condition, err));
    HR_TRY(hr_sink_count(arena, sink, writing->strategy.stage, &left, err));
    transfer->known_rows = writing->result.rows - left;
    writing->result.rows = left;
    return HR_OK;
}
