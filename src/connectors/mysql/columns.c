/* Chooses the types of the columns that we create, and refuses those that cannot be loaded. */
#include "connector/decimals.h"
#include "connectors/mysql/sink.h"

enum { LONGEST_VARCHAR = 4000, MOST_KEY_BYTES = 3072, MOST_ROW_BYTES = 65000 };

static bool follows_data(const hr_type *number)
{
    hr_extent most = hr_extent_of_type(number);
    return number->kind != HR_INTEGER &&
           (!number->precision || most.whole + most.scale > HR_MY_MOST_DIGITS || most.scale > HR_MY_MOST_SCALE);
}

/* The server adds and multiplies exactly, whatever the types, up to 30 digits after the point. */
static const hr_type *fit(hr_arena *arena, const hr_type *number, const hr_extent *data)
{
    enum { SPARE_DIGITS = 4, LEAST_WHOLE = 18, LEAST_SCALE = 9 };
    static const hr_extent unknown = {LEAST_WHOLE, 14};
    if (!follows_data(number))
        return number;
    hr_extent needed = data ? *data : unknown;
    int scale = HR_MIN(HR_MAX(needed.scale + SPARE_DIGITS, LEAST_SCALE), HR_MY_MOST_SCALE);
    int whole =
        HR_MIN(HR_MAX(needed.whole + SPARE_DIGITS, LEAST_WHOLE), HR_MY_MOST_DIGITS - HR_MIN(needed.scale, scale));
    whole = HR_MAX(whole, needed.whole);
    return hr_decimal_within(arena, HR_MIN(whole + scale, HR_MY_MOST_DIGITS), whole, scale);
}

const hr_decimal_rule hr_my_decimals = {
    .family = &hr_mysql_family, .follows_data = follows_data, .fit = fit, .text_type = "longtext"};

static const char *declare_number(hr_arena *arena, const hr_type *type)
{
    static const char *const by_width[] = {[1] = "tinyint", [2] = "smallint", [4] = "int", [8] = "bigint"};
    if (type->kind == HR_INTEGER && type->width <= sizeof(int64_t))
        return hr_format(arena, "%s%s", by_width[type->width], type->is_unsigned ? " unsigned" : "");
    hr_extent digits = hr_extent_of_type(fit(arena, type, NULL));
    return hr_format(arena, "decimal(%d,%d)", HR_MIN(digits.whole + digits.scale, HR_MY_MOST_DIGITS), digits.scale);
}

/* An instant goes into a DATETIME too, since a TIMESTAMP has only the years 1970 to 2038. */
static const char *declare(hr_arena *arena, const hr_type *type)
{
    int scale = HR_MIN(type->scale, HR_MY_FINEST_SCALE);
    switch (type->kind) {
    case HR_BOOL:
        return "tinyint(1)";
    case HR_INTEGER:
    case HR_DECIMAL:
    case HR_NUMBER:
        return declare_number(arena, type);
    case HR_FLOAT:
        return type->width == sizeof(float) ? "float" : "double";
    case HR_DATE:
        return "date";
    case HR_TIME:
    case HR_TIMESTAMP:
        return hr_format(arena, "%s%s", type->kind == HR_TIME ? "time" : "datetime",
                         scale ? hr_format(arena, "(%d)", scale) : "");
    case HR_UUID:
        return "varchar(36)";
    case HR_INET:
    case HR_INTERVAL:
        return "varchar(100)";
    case HR_BINARY:
        return type->length && type->length <= LONGEST_VARCHAR ? hr_format(arena, "varbinary(%zu)", type->length)
                                                               : "longblob";
    case HR_TEXT:
        return type->length && type->length <= LONGEST_VARCHAR ? hr_format(arena, "varchar(%zu)", type->length)
                                                               : "longtext";
    default:
        return type->kind == HR_JSON || hr_type_is_nested(type) ? "json" : "longtext";
    }
}

static bool keeps_own_type(const hr_my_sink *self, const hr_field *source)
{
    if (source->family != &hr_mysql_family)
        return false;
    const hr_my_type *type = hr_my_type_of(source);
    if (type->kind == HR_MY_UUID || type->kind == HR_MY_INET || type->scale > HR_MY_MOST_SCALE)
        return self->my.link.is_mariadb;
    return !hr_my_has_unsure_labels(type);
}

hr_status hr_my_design_column(void *handle, const hr_column_spec *spec, hr_field *field, hr_remarks *remarks,
                              hr_error *err)
{
    (void)remarks;
    hr_my_sink *self = handle;
    hr_arena *arena = self->sql.arena;
    const hr_field *source = spec->source;
    hr_my_field detail = {0};
    hr_my_type *type = &detail.type;
    if (!spec->declared && keeps_own_type(self, source)) {
        *type = *hr_my_type_of(source);
        /* MySQL and MariaDB each have collations that the other lacks. */
        if (!hr_texts_contain(&self->collations.cells, type->collation))
            type->charset = type->collation = NULL;
    } else if (hr_my_parse_type(arena, spec->declared ? spec->declared : declare(arena, source->type), type)) {
        detail.is_our_choice = !spec->declared;
    } else {
        return hr_fail(err, HR_ERR_USAGE,
                       "--type %s=%s: that is not one of MySQL's own types, with at most UNSIGNED, CHARACTER SET and "
                       "COLLATE after it",
                       spec->name, spec->declared);
    }
    type->is_mariadb = self->my.link.is_mariadb;
    if (hr_my_has_charset(type) && !type->charset)
        type->charset = "utf8mb4";
    *field = hr_my_make_field(arena, spec->name, &detail, source->type->nullable || spec->nullable, true);
    return HR_OK;
}

/* MODIFY COLUMN states the whole definition anew. */
hr_status hr_my_alter_column(void *handle, const hr_writing *writing, hr_column_change *change, hr_error *err)
{
    (void)err;
    hr_arena *arena = ((hr_my_sink *)handle)->sql.arena;
    const hr_my_field *old = hr_my_detail(&change->old);
    const hr_builder builder = hr_sql_builder(&hr_my_sql_ops, arena, (hr_writing *)writing);
    hr_my_field detail = *old;
    detail.type = *hr_my_type_of(&change->new);
    if (hr_my_has_charset(&detail.type) && hr_my_has_charset(&old->type)) {
        detail.type.charset = old->type.charset;
        detail.type.collation = old->type.collation;
    }
    change->new = hr_my_make_field(arena, change->old.name, &detail, change->new.type->nullable, true);
    if (!old->attributes || hr_my_has_unsure_labels(&detail.type))
        change->obstacle = "MODIFY COLUMN would have to repeat its ON UPDATE, CHECK or other attributes";
    else if (hr_my_is_long(&detail.type) && hr_texts_contain(&writing->target.table.key, change->old.name))
        change->obstacle = "a primary key takes no TEXT or BLOB";
    hr_texts_add(arena, &change->actions, "MODIFY COLUMN %s%s", hr_my_dml.define_column(&builder, &change->new),
                 old->attributes ? old->attributes : "");
    return HR_OK;
}

const char *hr_my_exact_collation(const hr_my_sink *self)
{
    const char *without_padding = self->my.link.is_mariadb ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin";
    return hr_texts_contain(&self->collations.cells, without_padding) ? without_padding : "utf8mb4_bin";
}

/* Changes how a new table's column is declared. The cast to it stays, and the server refuses what that lets pass. */
static void redeclare(hr_arena *arena, hr_writing *writing, const char *name, const char *words, const char *collation)
{
    hr_fields *lists[] = {&writing->target.table.fields, &writing->spec.fields};
    for (size_t i = 0; i < HR_COUNT(lists); i++) {
        hr_field *field = (hr_field *)hr_fields_find(lists[i], name);
        if (!field)
            continue;
        hr_my_field *detail = hr_arena_copy(arena, field->detail, sizeof *detail);
        hr_my_type old = detail->type;
        hr_my_parse_type(arena, words, &detail->type);
        detail->type.charset = old.charset;
        detail->type.collation = collation;
        detail->type.is_mariadb = old.is_mariadb;
        field->detail = detail;
        field->declared = words;
    }
}

static bool is_in_a_key(const hr_writing *writing, const char *column)
{
    HR_EACH (index, &writing->spec.design.indexes)
        if (index->is_unique && hr_texts_contain(&index->columns, column))
            return true;
    return hr_texts_contain(&writing->target.table.key, column) || hr_texts_contain(&writing->spec.key, column);
}

/* A new table's text key gets a collation that tells all texts apart. Where the source sets no limit to its length, it
 * gets the longest that an index takes. */
static void design_key(const hr_my_sink *self, hr_writing *writing)
{
    hr_arena *arena = self->sql.arena;
    hr_table *table = &writing->target.table;
    size_t used = 0, open = 0;
    HR_EACH (field, &table->fields) {
        const hr_my_type *type = hr_my_type_of(field);
        bool is_primary = hr_texts_contain(&table->key, field->name);
        if (is_in_a_key(writing, field->name) && !type->collation && hr_text_equal(type->charset, "utf8mb4") &&
            type->kind <= HR_MY_TEXT)
            redeclare(arena, writing, field->name, type->words, hr_my_exact_collation(self));
        if (is_primary && hr_my_is_long(type) && type->kind != HR_MY_JSON && hr_my_detail(field)->is_our_choice)
            open++;
        else if (is_primary)
            used += hr_my_is_long(type) ? MOST_KEY_BYTES + 1 : hr_my_most_bytes(type);
        table->key_is_unique &= !is_primary || !field->type->nullable;
    }
    if (table->key_is_unique && used + open * UINT8_MAX > MOST_KEY_BYTES) {
        table->key_is_unique = false;
        hr_texts_add(
            arena, &writing->strategy.remarks.warnings,
            "%s gets no primary key, since (%s) could be longer than the %d bytes that an index takes; give its "
            "columns shorter types with --type",
            table->label, hr_join(arena, &table->key, ", "), MOST_KEY_BYTES);
    }
    HR_EACH (name, &table->key) {
        const hr_my_type *type = hr_my_type_of(hr_fields_find(&table->fields, *name));
        bool is_text = type->kind == HR_MY_TEXT;
        if (table->key_is_unique && hr_my_is_long(type) && open)
            redeclare(arena, writing, *name,
                      hr_format(arena, "%s(%zu)", is_text ? "varchar" : "varbinary",
                                (MOST_KEY_BYTES - used) / open / (is_text ? HR_MY_BYTES_A_CHARACTER : 1)),
                      type->collation);
    }
}

/* The longest VARCHARs become TEXT, whose values do not count towards the limit of a row. */
static void fit_row(hr_arena *arena, hr_writing *writing)
{
    for (;;) {
        const hr_field *longest = NULL;
        size_t total = 0;
        HR_EACH (field, &writing->target.table.fields) {
            const hr_my_type *type = hr_my_type_of(field);
            total += hr_my_most_bytes(type) + 2;
            if (type->kind == HR_MY_VARCHAR && hr_my_detail(field)->is_our_choice && !type->collation &&
                (!longest || type->length > hr_my_type_of(longest)->length))
                longest = field;
        }
        if (total <= MOST_ROW_BYTES || !longest)
            return;
        redeclare(arena, writing, longest->name, "text", NULL);
    }
}

hr_status hr_my_prepare_columns(const hr_my_sink *self, hr_writing *writing, hr_error *err)
{
    HR_EACH (field, &writing->spec.fields)
        if (hr_my_type_of(field)->kind == HR_MY_UNKNOWN)
            return hr_fail(err, HR_ERR_DATA, "column \"%s\" is %s, which cannot be loaded; leave it out with --columns",
                           field->name, field->declared);
    if (!writing->target.exists) {
        design_key(self, writing);
        fit_row(self->sql.arena, writing);
        /* Such a column takes a default only as an expression. */
        HR_EACH (column, &writing->spec.design.columns) {
            const hr_field *field = hr_fields_find(&writing->target.table.fields, column->name);
            if (column->default_sql && field && hr_my_is_long(hr_my_type_of(field)))
                column->default_sql = hr_format(self->sql.arena, "(%s)", column->default_sql);
        }
    }
    return HR_OK;
}

/* `sql` gives two values that the column takes for one. */
static hr_status refuse_pair(hr_my_sink *self, const hr_field *field, const char *sql, hr_error *err)
{
    hr_rows pair;
    HR_TRY(hr_my_query(&self->my, sql, &pair, err));
    if (!pair.count)
        return HR_OK;
    const char *collation = hr_my_type_of(field)->collation;
    return hr_fail(err, HR_ERR_DATA,
                   "column \"%s\": the keys '%.100s' and '%.100s' are one under %s, so nothing was published; give the "
                   "column the collation %s, or load with --mode replace",
                   field->name, pair.cells.items[0], pair.cells.items[1], collation ? collation : "its collation",
                   hr_my_exact_collation(self));
}

hr_status hr_my_check_keys(hr_my_sink *self, const hr_writing *writing, hr_error *err)
{
    hr_arena *arena = self->sql.arena;
    const hr_builder builder = hr_sql_builder(&hr_my_sql_ops, arena, (hr_writing *)writing);
    const char *stage = writing->strategy.stage;
    bool is_sync = writing->spec.is_sync;
    /* A batch of changes turns 'a' into 'A' by deleting the one and adding the other. */
    const char *staying = writing->spec.is_change_batch || is_sync ? hr_builder_new_rows(&builder) : stage;
    bool key_is_new = !writing->target.exists;
    HR_EACH (column, &writing->spec.key)
        key_is_new |= hr_fields_find(&writing->spec.added, *column) != NULL;
    HR_EACH (column, &writing->spec.key) {
        const hr_field *field = hr_fields_find(&writing->spec.fields, *column);
        const hr_my_type *type = hr_my_type_of(field);
        if (!hr_my_has_charset(type) || hr_text_equal(type->collation, "utf8mb4_nopad_bin") ||
            hr_text_equal(type->collation, "utf8mb4_0900_bin"))
            continue;
        const char *name = hr_my_name(arena, *column);
        /* The engine checks the keys of a sync. But it groups long text by a hash, which knows no collation. */
        if (is_sync && !hr_my_dialect.group_hash(arena, field, name))
            continue;
        const char *new = hr_my_dialect.groupable(arena, field, hr_format(arena, "staged.%s", name));
        const char *old = hr_my_dialect.groupable(arena, field, hr_format(arena, "target.%s", name));
        if (writing->spec.mode == HR_MODE_UPSERT)
            HR_TRY(refuse_pair(self, field,
                               hr_format(arena,
                                         "SELECT MIN(%s), MAX(%s) FROM %s AS staged GROUP BY %s HAVING MIN(%s) <> "
                                         "MAX(%s) LIMIT 1",
                                         new, new, staying, hr_builder_names(&builder, &writing->spec.key), new, new),
                               err));
        const char *is_untouched =
            writing->spec.is_change_batch
                ? hr_format(arena, " AND %s NOT IN (SELECT %s FROM %s AS staged)", old, new, stage)
                : "";
        if (!key_is_new && !is_sync)
            HR_TRY(refuse_pair(
                self, field,
                hr_format(arena, "SELECT %s, %s FROM %s AS staged JOIN %s AS target ON %s WHERE %s <> %s%s LIMIT 1",
                          new, old, stage, writing->target.table.relation, hr_builder_keys_match(&builder), new, old,
                          is_untouched),
                err));
    }
    return HR_OK;
}
