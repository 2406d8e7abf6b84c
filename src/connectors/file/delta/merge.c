/* Two external sorts keep the memory flat. The first brings the rows of each key together, the winner first. The second
 * puts the losers in the order of their files, for the rewrite. Only the keys are sorted, and not the rows. */
#include "connectors/file/delta/merge.h"

#include <stdlib.h>
#include <xxhash.h>

#include "connectors/file/delta/rewrite.h"
#include "connectors/file/delta/scan.h"
#include "connectors/file/delta/skipping.h"
#include "core/casts/value_hash.h"
#include "core/text/value_format.h"
#include "io/sorter.h"

/* A row's identity in the first sort is a tag, its key's hash, its key, its rank and its place. In the second it is a
 * tag and its place: the number of its file, and its own number there. */
enum { TAG_SIZE = 1, FILE_SIZE = 4, PLACE_SIZE = FILE_SIZE + 8, FILTER_BITS = 1 << 26 };

/* A rank is the cursor, the highest first, then one of these, and then the row's order, the last first. A delete
 * that has no cursor comes before all other rows of its key. */
enum { STAGED, OLD };
enum { DELETE_LACKS_CURSOR, CURSOR_GOES_ON, CURSOR_ENDS, CURSOR_IS_NULL };

/* What else the first sort has of a row. */
typedef struct details {
    uint32_t key_end, cursor_end; /* in its identity */
    uint64_t hash;                /* of all its values, where rows that tie must be equal */
} details;

typedef struct merge {
    hr_delta_load *load;
    hr_writing *writing;
    const hr_texts *key;
    hr_arena arena;
    hr_delta_files files; /* the staged ones, and then the table's */
    hr_fields fields;     /* that are read to compare rows; the key comes first */
    size_t old_fields;    /* how many of those the table's files are asked for */
    const hr_field *cursor, *order, *flag;
    bool compares_ties;
    hr_column deleting; /* the flag's value that deletes; no row for any */

    uint32_t file;
    uint64_t row;
    hr_buffer filter; /* a bit for the hash of each staged key, which spares the sort most old rows */
    hr_delta_skipper skipper;
    hr_sorter keys, losers;
    hr_buffer identity, text;
    hr_parser parser;

    hr_sorter_row loser; /* the next */
} merge;

static void merge_cleanup(merge *self)
{
    hr_column_cleanup(&self->deleting);
    hr_buffer_cleanup(&self->filter);
    hr_buffer_cleanup(&self->identity);
    hr_buffer_cleanup(&self->text);
    hr_sorter_cleanup(&self->keys);
    hr_sorter_cleanup(&self->losers);
    hr_parser_cleanup(&self->parser);
    hr_delta_skipper_cleanup(&self->skipper);
    hr_arena_cleanup(&self->arena);
}

hr_status hr_delta_check_merge(const hr_writing *writing, hr_error *err)
{
    const hr_field *cursor = writing->spec.cursor ? hr_fields_find(&writing->spec.fields, writing->spec.cursor) : NULL;
    if (cursor && hr_type_is_nested(cursor->type))
        return hr_fail(err, HR_ERR_USAGE, "--cursor: the values of column \"%s\" have no order", cursor->name);
    return HR_OK;
}

static const hr_column *column_of(const merge *self, const hr_batch *batch, const hr_field *field)
{
    return &batch->columns[field - self->fields.items];
}

/* Equal values, and only those, give equal bytes. */
static void put_key_value(hr_buffer *out, const hr_type *type, const hr_column *column, size_t row)
{
    static const double zero = 0;
    bool is_null = hr_column_is_null(column, row);
    hr_buffer_put(out, is_null);
    if (is_null)
        return;
    if (type->width) {
        bool is_zero = type->kind == HR_FLOAT && hr_column_float(column, type, row) == 0;
        hr_buffer_append(out, is_zero ? (const void *)&zero : hr_column_slot(column, type, row), type->width);
        return;
    }
    size_t start = out->size;
    hr_buffer_extend(out, sizeof(uint32_t));
    if (hr_type_is_bytes(type))
        hr_buffer_append(out, hr_column_bytes(column, row).data, hr_column_bytes(column, row).size);
    else
        hr_value_format_json(out, type, column, row);
    hr_store32(out->data + start, (uint32_t)(out->size - start));
}

/* Bytes that sort as the values do, but the highest first and NULL last. */
static void put_descending(hr_buffer *out, const hr_type *type, const hr_column *column, size_t row)
{
    if (hr_column_is_null(column, row)) {
        hr_buffer_put(out, CURSOR_IS_NULL);
        return;
    }
    hr_span value =
        type->width ? (hr_span){hr_column_slot(column, type, row), type->width} : hr_column_bytes(column, row);
    bool is_negative_float = type->kind == HR_FLOAT && value.data[value.size - 1] & 0x80;
    hr_buffer_put(out, CURSOR_GOES_ON);
    for (size_t i = 0; i < value.size; i++) {
        uint8_t byte = value.data[type->width ? value.size - 1 - i : i];
        if (!type->width)
            hr_buffer_put(out, CURSOR_GOES_ON);
        hr_buffer_put(out, is_negative_float ? byte : (uint8_t)~(type->width && !i ? byte ^ 0x80 : byte));
    }
    hr_buffer_put(out, CURSOR_ENDS);
}

static void put_place(hr_buffer *out, uint32_t file, uint64_t row)
{
    hr_store_be32(hr_buffer_extend(out, FILE_SIZE), file);
    hr_store_be64(hr_buffer_extend(out, sizeof row), row);
}

static bool deletes_key(merge *self, const hr_batch *batch, size_t row)
{
    if (!self->flag || hr_column_is_null(column_of(self, batch, self->flag), row))
        return false;
    if (!self->deleting.length)
        return true;
    self->text.size = 0;
    put_key_value(&self->text, self->flag->type, &self->deleting, 0);
    size_t size = self->text.size;
    put_key_value(&self->text, self->flag->type, column_of(self, batch, self->flag), row);
    return self->text.size == 2 * size && memcmp(self->text.data, self->text.data + size, size) == 0;
}

static hr_status add_key(merge *self, const hr_batch *batch, size_t row, hr_error *err)
{
    const hr_load_spec *spec = &self->writing->spec;
    hr_buffer *identity = &self->identity;
    bool is_staged = self->file < self->load->staged.count;
    size_t key_start = TAG_SIZE + sizeof(uint64_t);
    identity->size = 0;
    hr_buffer_fill(identity, 0, key_start);
    for (size_t i = 0; i < self->key->count; i++)
        put_key_value(identity, self->fields.items[i].type, &batch->columns[i], row);
    uint64_t hash = XXH3_64bits(identity->data + key_start, identity->size - key_start);
    uint8_t *bits = &self->filter.data[hash % FILTER_BITS / 8], bit = (uint8_t)(1 << hash % 8);
    if (!is_staged && !(*bits & bit))
        return HR_OK;
    *bits |= bit;
    hr_store64(identity->data + TAG_SIZE, hash);

    details more = {(uint32_t)identity->size};
    if (is_staged && self->cursor && self->order && hr_column_is_null(column_of(self, batch, self->cursor), row) &&
        deletes_key(self, batch, row))
        hr_buffer_put(identity, DELETE_LACKS_CURSOR);
    else if (self->cursor && (is_staged || !spec->overrides_newer_rows))
        put_descending(identity, self->cursor->type, column_of(self, batch, self->cursor), row);
    else
        hr_buffer_put(identity, CURSOR_IS_NULL);
    more.cursor_end = (uint32_t)identity->size;
    hr_buffer_put(identity, is_staged ? STAGED : OLD);
    /* Two keys of a log can be one after their casts. The row that stays then beats the one that deletes. */
    if (is_staged && spec->is_change_batch)
        hr_buffer_put(identity, deletes_key(self, batch, row));
    if (is_staged && self->order)
        put_descending(identity, self->order->type, column_of(self, batch, self->order), row);
    put_place(identity, self->file, self->row + row);
    for (size_t i = 0; is_staged && self->compares_ties && i < self->fields.count; i++)
        more.hash =
            hr_hash_pair(more.hash, hr_value_hash(&self->parser, self->fields.items[i].type, &batch->columns[i], row));
    return hr_sorter_add(&self->keys,
                         &(hr_sorter_row){hr_buffer_span(identity),
                                          {(const uint8_t *)&more, sizeof more},
                                          .is_delete = is_staged && deletes_key(self, batch, row)},
                         err);
}

static hr_status add_keys(void *state, hr_batch *batch, hr_error *err)
{
    merge *self = state;
    if (self->file < self->load->staged.count)
        hr_delta_skipper_add(&self->skipper, batch);
    for (size_t row = 0; row < batch->rows; row++)
        HR_TRY(add_key(self, batch, row, err));
    self->row += batch->rows;
    return HR_OK;
}

static void add_field(merge *self, const char *name)
{
    if (name && !hr_fields_find(&self->fields, name))
        *HR_PUSH(&self->arena, &self->fields) = *hr_fields_find(&self->writing->spec.fields, name);
}

static const hr_field *find_field(const merge *self, const char *name)
{
    return name ? hr_fields_find(&self->fields, name) : NULL;
}

static hr_status choose_fields(merge *self, hr_error *err)
{
    const hr_load_spec *spec = &self->writing->spec;
    HR_EACH (name, self->key)
        *HR_PUSH(&self->arena, &self->fields) = *hr_fields_find(&spec->fields, *name);
    add_field(self, spec->cursor);
    self->old_fields = self->fields.count;
    add_field(self, spec->order);
    add_field(self, spec->deleted_column);
    self->compares_ties = spec->may_repeat_keys && !spec->order;
    for (size_t i = 0; self->compares_ties && i < spec->fields.count; i++)
        add_field(self, spec->fields.items[i].name);
    self->cursor = find_field(self, spec->cursor);
    self->order = find_field(self, spec->order);
    self->flag = find_field(self, spec->deleted_column);
    if (!self->flag || !spec->deleted_value)
        return HR_OK;
    hr_column_reset(&self->deleting, self->flag->type);
    if (hr_value_parse(&self->parser, self->flag->type, hr_span_of(spec->deleted_value), &self->deleting) != HR_FITS)
        return hr_fail(err, HR_ERR_USAGE, "--deleted-when: \"%s\" is no value of its column", spec->deleted_value);
    return HR_OK;
}

static hr_status sort_keys(merge *self, hr_error *err)
{
    hr_buffer_fill(&self->filter, 0, FILTER_BITS / 8);
    for (self->file = 0; self->file < self->files.count; self->file++) {
        bool is_staged = self->file < self->load->staged.count;
        if (!is_staged && hr_delta_can_skip(&self->skipper, self->file - self->load->staged.count))
            continue;
        hr_fields fields = {self->fields.items, is_staged ? self->fields.count : self->old_fields};
        self->row = 0;
        HR_TRY(hr_delta_visit(&self->load->table, self->files.items[self->file], &fields, add_keys, self, err));
    }
    hr_buffer_cleanup(&self->filter);
    return HR_OK;
}

static const uint8_t *place_of(hr_span identity)
{
    return identity.data + identity.size - PLACE_SIZE;
}

static hr_status add_loser(merge *self, hr_span identity, hr_error *err)
{
    uint8_t place[TAG_SIZE + PLACE_SIZE] = {0};
    memcpy(place + TAG_SIZE, place_of(identity), PLACE_SIZE);
    return hr_sorter_add(&self->losers, &(hr_sorter_row){{place, sizeof place}}, err);
}

/* Leaves the key of the row that is numbered `row` in the text. */
static hr_status show_key(void *state, hr_batch *batch, hr_error *err)
{
    (void)err;
    merge *self = state;
    for (size_t i = 0; self->row < batch->rows && i < batch->column_count; i++) {
        hr_buffer_printf(&self->text, "%s%s = ", i ? ", " : "", self->fields.items[i].name);
        if (self->fields.items[i].is_masked)
            hr_buffer_puts(&self->text, "...");
        else
            hr_value_show(&self->text, self->fields.items[i].type, &batch->columns[i], self->row);
    }
    self->row -= batch->rows;
    return HR_OK;
}

static hr_status refuse_tie(merge *self, hr_span identity, hr_error *err)
{
    self->text.size = 0;
    self->row = hr_load_be64(place_of(identity) + FILE_SIZE);
    HR_TRY(hr_delta_visit(&self->load->table, self->files.items[hr_load_be32(place_of(identity))],
                          &(hr_fields){self->fields.items, self->key->count}, show_key, self, err));
    return hr_fail(err, HR_ERR_DATA,
                   "a key occurs with differing values%s (%s), and a table has no last row that could win; choose one "
                   "row for each key in a --query, or keep them all with --mode replace-keys",
                   self->cursor ? " under its highest cursor" : "", hr_buffer_text(&self->text));
}

static bool starts_alike(hr_span identity, const hr_buffer *other, size_t size)
{
    return identity.size >= size && other->size >= size && memcmp(identity.data, other->data, size) == 0;
}

/* Whether the winner so far is a delete with no cursor, and this staged row of its key came later. */
static bool follows_delete(hr_span identity, const details *more, const hr_buffer *winner)
{
    hr_span order = {identity.data + more->cursor_end + 1, identity.size - PLACE_SIZE - more->cursor_end - 1};
    const uint8_t *rank = winner->data + more->key_end;
    return rank[0] == DELETE_LACKS_CURSOR && memcmp(order.data, rank + 2, order.size) < 0;
}

/* A staged winner displaces all other rows of its key, though under replace-keys only the old ones. An old winner
 * displaces the staged rows. */
static hr_status find_losers(merge *self, hr_error *err)
{
    hr_load_result *result = &self->writing->result;
    bool keeps_one = self->writing->spec.mode != HR_MODE_REPLACE_KEYS, winner_is_staged = false;
    hr_buffer *winner = &self->identity;
    uint64_t winner_hash = 0;
    winner->size = result->repeated_rows = result->deleted_rows = 0;
    for (hr_sorter_row row;;) {
        details more;
        HR_TRY(hr_context_check(self->load->table.endpoint->context, err));
        HR_TRY(hr_sorter_next(&self->keys, &row, err));
        if (!row.identity.size)
            return HR_OK;
        memcpy(&more, row.values.data, sizeof more);
        bool is_staged = row.identity.data[more.cursor_end] == STAGED, loses;
        bool is_new_key = !starts_alike(row.identity, winner, more.key_end);
        bool restores_key = !is_new_key && is_staged && follows_delete(row.identity, &more, winner);
        result->deleted_rows -= restores_key;
        result->repeated_rows += restores_key;
        if (is_new_key || restores_key) {
            winner->size = 0;
            hr_buffer_append(winner, row.identity.data, row.identity.size);
            winner_hash = more.hash;
            winner_is_staged = is_staged;
            result->deleted_rows += loses = row.is_delete;
        } else if (is_staged) {
            if (more.hash != winner_hash && starts_alike(row.identity, winner, more.cursor_end))
                return refuse_tie(self, row.identity, err);
            result->repeated_rows += loses = keeps_one;
        } else {
            loses = winner_is_staged;
        }
        if (loses)
            HR_TRY(add_loser(self, row.identity, err));
    }
}

static bool file_has_loser(const merge *self)
{
    return self->loser.identity.size && hr_load_be32(place_of(self->loser.identity)) == self->file;
}

static hr_status drop_losers(void *state, const hr_column *columns, size_t rows, uint8_t *dropped, hr_error *err)
{
    (void)columns;
    merge *self = state;
    while (file_has_loser(self)) {
        uint64_t row = hr_load_be64(place_of(self->loser.identity) + FILE_SIZE) - self->row;
        if (row >= rows)
            break;
        dropped[row] = 1;
        HR_TRY(hr_sorter_next(&self->losers, &self->loser, err));
    }
    self->row += rows;
    return HR_OK;
}

static hr_status rewrite_files(merge *self, hr_delta_changes *changes, hr_error *err)
{
    hr_delta_load *load = self->load;
    const hr_load_spec *spec = &self->writing->spec;
    HR_AUTO(hr_delta_rewriter) rewriter = {load, drop_losers, self};
    HR_TRY(hr_sorter_next(&self->losers, &self->loser, err));
    for (self->file = 0; self->file < self->files.count; self->file++) {
        bool is_staged = self->file < load->staged.count;
        bool must_change = file_has_loser(self) || (is_staged && spec->fields.count > spec->columns.count);
        self->row = 0;
        if (must_change)
            HR_TRY(hr_delta_rewrite(&rewriter, self->files.items[self->file], err));
        hr_delta_files *list = is_staged ? &changes->added : &changes->removed;
        if (is_staged != must_change)
            *HR_PUSH(&load->table.arena, list) = self->files.items[self->file];
    }
    return hr_delta_rewriter_end(&rewriter, &changes->added, err);
}

hr_status hr_delta_merge(hr_delta_load *load, hr_writing *writing, hr_delta_changes *changes, hr_error *err)
{
    HR_AUTO(merge) self = {load, writing, hr_writing_row_key(writing)};
    const hr_load_spec *spec = &writing->spec;
    hr_delta_files old =
        spec->mode == HR_MODE_REPLACE ? (hr_delta_files){0} : hr_delta_live_files(&load->table.snapshot);
    if (!load->staged.count || (!old.count && !spec->may_repeat_keys && !spec->deleted_column)) {
        hr_delta_keep_stage(load, changes);
        return HR_OK;
    }
    HR_EACH (file, &load->staged)
        *HR_PUSH(&self.arena, &self.files) = *file;
    HR_EACH (file, &old)
        *HR_PUSH(&self.arena, &self.files) = *file;
    HR_TRY(choose_fields(&self, err));
    hr_delta_skipper_init(&self.skipper, &load->table, &old, (hr_fields){self.fields.items, self.key->count});
    HR_TRY(sort_keys(&self, err));
    HR_TRY(find_losers(&self, err));
    hr_sorter_cleanup(&self.keys);
    return rewrite_files(&self, changes, err);
}
