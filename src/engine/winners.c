#include "engine/winners.h"

#include "connectors/publish_sql.h"
#include "core/value_format.h"
#include "engine/stage_sql.h"

const char *hr_deleted_column(hr_arena *arena, const hr_terms *terms)
{
    return terms->deleted_when ? hr_split(arena, terms->deleted_when, '=').items[0] : NULL;
}

/* A truth has many spellings, and 1 and 0 are those that every database compares alike. */
static hr_status spell_value(hr_arena *arena, const hr_field *field, const char **value, hr_error *err)
{
    HR_AUTO(hr_parser) parser = {0};
    HR_AUTO(hr_column) column = {0};
    HR_AUTO(hr_buffer) text = {0};
    hr_column_reset(&column, field->type);
    if (hr_value_parse(&parser, field->type, hr_span_of(*value), &column) != HR_FITS ||
        hr_value_format(&text, field->type, &column, 0) != HR_FITS)
        return hr_fail(err, HR_ERR_USAGE, "--deleted-when: \"%s\" is no value of column \"%s\", which is %s", *value,
                       field->name, field->declared);
    *value = field->type->kind != HR_BOOL ? hr_text_from(arena, &text) : column.values.data[0] ? "1" : "0";
    return HR_OK;
}

static hr_status find_target(hr_run *run, const hr_transfer *transfer, const char *word, const char *option,
                             const hr_field **target, hr_error *err)
{
    hr_indexes found = {0};
    HR_TRY(hr_transfer_find_columns(run, transfer, &(hr_texts){&word, 1}, option, &found, err));
    *target = &transfer->passages.items[found.items[0]].target;
    return HR_OK;
}

hr_status hr_winners_plan(hr_run *run, const hr_sink *sink, hr_transfer *transfer, hr_error *err)
{
    hr_arena *arena = &run->arena;
    hr_writing *writing = &transfer->writing;
    const hr_field *field;
    if (transfer->terms.cursor && writing->may_repeat_keys) {
        HR_TRY(find_target(run, transfer, transfer->terms.cursor, "--cursor", &field, err));
        writing->cursor = field->name;
    }
    const char *word = hr_deleted_column(arena, &transfer->terms);
    if (!word)
        return HR_OK;
    if (writing->mode != HR_MODE_UPSERT || !sink->connector->dialect)
        return hr_fail(err, HR_ERR_USAGE, "--deleted-when deletes by key, so it needs --mode upsert into a database");
    HR_TRY(find_target(run, transfer, word, "--deleted-when", &field, err));
    const char *name = hr_sql_name(arena, sink->connector->dialect, field->name);
    const char *value = strchr(strstr(transfer->terms.deleted_when, word) + strlen(word), '=');
    if (!value++) {
        writing->deleted = hr_format(arena, "%s IS NOT NULL", name);
        return HR_OK;
    }
    HR_TRY(spell_value(arena, field, &value, err));
    writing->deleted = hr_format(arena, "%s = %s", name, hr_sql_literal(arena, sink->connector->dialect, value));
    return HR_OK;
}

typedef struct judge {
    hr_arena *arena;
    const hr_sink *sink;
    const hr_dialect *dialect;
    hr_writing *writing;
    const char *key;
} judge;

/* `rows` follows FROM. */
static hr_status count(const judge *self, const char *rows, uint64_t *found, hr_error *err)
{
    hr_rows answer;
    HR_TRY(self->sink->connector->sink->query(
        self->sink->handle, hr_format(self->arena, "SELECT count(*) FROM %s AS counted", rows), &answer, err));
    *found = hr_cell_count(answer.cells.items[0]);
    return HR_OK;
}

static hr_status discard_outdated(const judge *self, hr_error *err)
{
    hr_arena *arena = self->arena;
    const hr_writing *writing = self->writing;
    if (!writing->cursor || !hr_writing_has_rows(writing) || hr_fields_find(&writing->added, writing->cursor) ||
        hr_texts_contain(&writing->key, writing->cursor))
        return HR_OK;
    const char *cursor = hr_sql_name(arena, self->dialect, writing->cursor);
    hr_texts staged = {0}, matches = {0};
    HR_EACH (column, &writing->key) {
        const char *name = hr_sql_name(arena, self->dialect, *column);
        hr_texts_add(arena, &staged, "staged.%s", name);
        hr_texts_add(arena, &matches, "target.%s = staged.%s", name, name);
    }
    const char *outdated =
        hr_format(arena, "(SELECT %s, staged.%s FROM %s AS target JOIN %s AS staged ON %s WHERE target.%s > staged.%s)",
                  hr_join(arena, &staged, ", "), cursor, writing->table.relation, writing->stage,
                  hr_join(arena, &matches, " AND "), cursor, cursor);
    uint64_t found;
    HR_TRY(count(self, outdated, &found, err));
    return found ? self->sink->connector->sink->discard(self->sink->handle, writing,
                                                        hr_format(arena, "(%s, %s) IN %s", self->key, cursor, outdated),
                                                        err)
                 : HR_OK;
}

static hr_status refuse_draws(const judge *self, const hr_transfer *transfer, hr_error *err)
{
    hr_arena *arena = self->arena;
    const hr_writing *writing = self->writing;
    hr_indexes all = {0};
    for (size_t i = 0; i < transfer->passages.count; i++)
        *HR_PUSH(arena, &all) = i;
    const char *rivals = writing->stage;
    if (writing->cursor)
        rivals = hr_format(arena,
                           "(SELECT %s, rank() OVER (PARTITION BY %s ORDER BY %s DESC NULLS LAST) AS " HR_OWN_PREFIX
                           "rank FROM %s) AS ranked WHERE " HR_OWN_PREFIX "rank = 1",
                           hr_sql_field_names(arena, self->dialect, &writing->fields), self->key,
                           hr_sql_name(arena, self->dialect, writing->cursor), writing->stage);
    hr_rows rows;
    HR_TRY(self->sink->connector->sink->query(
        self->sink->handle,
        hr_format(arena,
                  "SELECT %s FROM (SELECT %s FROM %s GROUP BY %s, %s) AS each_version GROUP BY %s HAVING count(*) > 1 "
                  "LIMIT %d",
                  self->key, self->key, rivals, self->key, hr_groupable_columns(arena, self->dialect, transfer, &all),
                  self->key, HR_SAMPLE_ROWS),
        &rows, err));
    if (!rows.count)
        return HR_OK;
    return hr_fail(err, HR_ERR_DATA,
                   "a key occurs with differing values%s (%s), and a table has no last row that could win; choose one "
                   "row for each key in a --query, or keep them all with --mode replace-keys",
                   writing->cursor ? " under its highest cursor" : "", hr_sample_rows(arena, &writing->key, &rows));
}

hr_status hr_winners_count(hr_run *run, const hr_sink *sink, hr_transfer *transfer, hr_error *err)
{
    hr_arena *arena = &run->arena;
    hr_writing *writing = &transfer->writing;
    const hr_dialect *dialect = sink->connector->dialect;
    const judge self = {arena, sink, dialect, writing, hr_sql_names(arena, dialect, &writing->key)};
    if (writing->may_repeat_keys) {
        uint64_t keys;
        HR_TRY(discard_outdated(&self, err));
        HR_TRY(count(&self, hr_format(arena, "(SELECT %s FROM %s GROUP BY %s)", self.key, writing->stage, self.key),
                     &keys, err));
        writing->repeated_rows = writing->rows - keys;
    }
    if (writing->repeated_rows && !writing->order)
        HR_TRY(refuse_draws(&self, transfer, err));
    return writing->deleted ? count(&self, hr_sql_deleted_rows(arena, dialect, writing), &writing->deleted_rows, err)
                            : HR_OK;
}
