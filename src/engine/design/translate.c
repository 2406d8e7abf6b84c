#include "engine/design/translate.h"

#include <ctype.h>
#include <inttypes.h>

#include "core/base/utf8.h"
#include "engine/design/layout.h"
#include "sql/defaults.h"

static const char NOT_COPIED[] = "a column is left out, transformed or masked";

/* The target's field for a column of the source, if it gets the same values. For a key, a mask will do that keeps them
 * apart, since both ends of a foreign key must have the same one. */
static const hr_field *find_copy(const hr_transfer *transfer, const char *column, bool is_for_key)
{
    const hr_column_mapping *mapping = hr_layout_find_mapping(transfer, column);
    HR_EACH (step, &transfer->steps)
        if (mapping == transfer->mappings.items + step->column && !step->only_filters &&
            !(is_for_key && step->is_mask && step->keeps_distinct))
            return NULL;
    return mapping ? &mapping->target : NULL;
}

/* Returns false unless all columns have copies. */
static bool find_copies(hr_arena *arena, const hr_transfer *transfer, const hr_texts *columns, hr_fields *copies)
{
    HR_EACH (column, columns) {
        const hr_field *field = hr_fields_match(&transfer->reading.table->fields, *column);
        const hr_field *copy = field ? find_copy(transfer, field->name, true) : NULL;
        if (!copy)
            return false;
        *HR_PUSH(arena, copies) = *copy;
    }
    return true;
}

static bool take_name(hr_arena *arena, hr_target_schema *schema, const char *name)
{
    char *lower = hr_arena_copy(arena, name, strlen(name));
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return !hr_text_map_add(arena, &schema->names, lower, name);
}

/* Some databases name indexes and keys within their table, and others within the schema. So a name that does not show
 * its table gets that in front. */
static const char *choose_name(const hr_carrier *self, const hr_mirrored *table, const char *given,
                               const hr_texts *columns, const char *ending)
{
    hr_arena *arena = &self->run->arena;
    const hr_table *target = &table->transfer->writing.target.table;
    const char *name = given ? given : hr_format(arena, "%s_%s", hr_join(arena, columns, "_"), ending);
    if (!given || !strcasestr(name, target->name))
        name = hr_format(arena, "%s_%s", target->name, name);
    size_t room = self->ddl->longest_name;
    if (strlen(name) <= room && take_name(arena, hr_carrier_schema(self, table), name))
        return name;
    for (const char *hash = target->name;;) {
        hash = hr_text_hash(arena, hr_format(arena, "%s %s", hash, name));
        int kept = (int)hr_utf8_prefix(name, strlen(name), room - strlen("_12345678"));
        const char *other = hr_format(arena, "%.*s_%.8s", kept, name, hash);
        if (take_name(arena, hr_carrier_schema(self, table), other))
            return other;
    }
}

static const char *why_no_counter(const hr_carrier *self, const hr_writing *writing, const hr_field *field)
{
    const hr_table *target = &writing->target.table;
    if (!self->ddl->count)
        return hr_carrier_lack(self);
    if (field->type->kind != HR_INTEGER || field->type->nullable)
        return "the column is no integer, or takes NULL";
    bool is_key = target->key.count == 1 && hr_texts_contain(&target->key, field->name);
    return self->ddl->counts_only_keys && !is_key ? "the column is not the primary key" : NULL;
}

static void translate_column(const hr_carrier *self, hr_mirrored *table, const hr_column_design *from)
{
    hr_arena *arena = &self->run->arena;
    const hr_table *source = table->design->table;
    hr_writing *writing = &table->transfer->writing;
    const hr_column_mapping *mapping = hr_layout_find_mapping(table->transfer, from->name);
    const hr_field *copy = find_copy(table->transfer, from->name, false);
    if (!mapping)
        return;
    hr_column_design *to = HR_PUSH(arena, &writing->spec.design.columns);
    *to = (hr_column_design){mapping->target.name, .comment = from->comment};
    if (from->comment && !self->ddl->comment && !self->ddl->comments_are_inline)
        hr_carrier_omit(self, source, "comment", from->name, hr_carrier_lack(self));
    const hr_field *field = hr_fields_find(&source->fields, from->name);
    if (field->computed) {
        hr_carrier_omit(self, source, "column expression", from->name, "only its values are copied");
    } else if (from->next_number) {
        const char *obstacle = copy ? why_no_counter(self, writing, copy) : NOT_COPIED;
        if (obstacle)
            hr_carrier_omit(self, source, "counter", from->name, obstacle);
        else
            to->next_number = hr_format(arena, "%" PRId64, hr_cell_integer(from->next_number));
    } else if (from->default_is_unsure) {
        hr_carrier_omit(self, source, "default", from->name, "the source's catalog may show it wrongly");
    } else if (from->default_sql && !hr_sql_default_is_null(from->default_sql)) {
        if (copy)
            to->default_sql =
                hr_sql_translate_default(arena, self->source->connector->dialect, from->default_sql, field->type,
                                         self->sink->connector->dialect, self->ddl, copy->type);
        if (!to->default_sql)
            hr_carrier_omit(self, source, "default", from->name,
                            copy ? "it is neither a plain constant nor the current time" : NOT_COPIED);
    }
}

static bool can_index(const hr_ddl *ddl, const hr_fields *fields)
{
    HR_EACH (field, fields)
        if (!ddl->can_index(field))
            return false;
    return true;
}

static const char *why_no_index(const hr_carrier *self, const hr_mirrored *table, const hr_index *index,
                                hr_fields *copies)
{
    if (!self->ddl->can_index)
        return hr_carrier_lack(self);
    if (index->peculiarity)
        return index->peculiarity;
    if (!find_copies(&self->run->arena, table->transfer, &index->columns, copies))
        return NOT_COPIED;
    return can_index(self->ddl, copies) ? NULL : "the target cannot index a column of that type";
}

static void translate_index(const hr_carrier *self, hr_mirrored *table, const hr_index *from)
{
    hr_arena *arena = &self->run->arena;
    hr_writing *writing = &table->transfer->writing;
    const hr_table *target = &writing->target.table;
    hr_fields copies = {0};
    const char *obstacle = why_no_index(self, table, from, &copies);
    bool keeps_collations = self->ddl->keeps_own_collations && self->source->connector == self->sink->connector;
    if (!obstacle && from->is_unique && from->ignores_case && !keeps_collations)
        hr_carrier_omit(self, table->design->table, "index collation", from->name,
                        "the target's may take 'a' beside 'A'");
    /* The sink makes the primary key, or the sorting key in its place. One that is not unique gets a plain index. */
    bool can_be_key = from->is_unique && (!obstacle || self->ddl->has_only_primary_keys);
    if (from->is_primary && target->key.count && (self->sink->connector->sink->lays_out_tables || can_be_key))
        return;
    if (obstacle) {
        hr_carrier_omit(self, table->design->table, from->is_primary ? "primary key" : "index", from->name, obstacle);
        return;
    }
    hr_index to = {.columns = hr_fields_names(arena, &copies), .is_unique = from->is_unique};
    for (size_t i = 0; i < copies.count; i++)
        if (hr_texts_contain(&from->descending, from->columns.items[i]))
            *HR_PUSH(arena, &to.descending) = to.columns.items[i];
    to.name = choose_name(self, table, from->is_primary ? NULL : from->name, &to.columns, "idx");
    *HR_PUSH(arena, &writing->spec.design.indexes) = to;
}

void hr_translate_table(const hr_carrier *self, hr_mirrored *table)
{
    const hr_design *from = table->design;
    table->transfer->writing.spec.design.comment = from->comment;
    if (from->comment && !self->ddl->comment && !self->ddl->comments_are_inline)
        hr_carrier_omit(self, from->table, "comment", NULL, hr_carrier_lack(self));
    HR_EACH (column, &from->columns)
        translate_column(self, table, column);
    HR_EACH (index, &from->indexes)
        translate_index(self, table, index);
}

static const hr_texts *parent_columns(const hr_foreign_key *key, const hr_mirrored *parent)
{
    return key->parent_columns.count ? &key->parent_columns : &parent->design->table->key;
}

static bool may_lose_rows(const hr_run *run, const hr_table *table)
{
    const hr_table_options *options = table->options;
    HR_EACH (call, &options->transforms)
        if (hr_text_equal(call->name, "drop_if"))
            return true;
    return options->where || options->since || hr_rejects_destination(run->request);
}

static hr_status find_orphan(const hr_carrier *self, const hr_mirrored *table, const hr_foreign_key *key,
                             const hr_mirrored *parent, bool *found, hr_error *err)
{
    hr_arena *arena = &self->run->arena;
    const hr_connector *source = self->source->connector;
    hr_texts filled = {0}, matches = {0};
    for (size_t i = 0; i < key->columns.count; i++) {
        const char *own = hr_sql_name(arena, source->dialect, key->columns.items[i]);
        hr_texts_add(arena, &filled, "child.%s IS NOT NULL", own);
        const hr_field *referred =
            hr_fields_match(&parent->design->table->fields, parent_columns(key, parent)->items[i]);
        const char *parents = hr_format(arena, "parent.%s", hr_sql_name(arena, source->dialect, referred->name));
        const char *childs = hr_format(arena, "child.%s", own);
        hr_texts_add(arena, &matches, "%s = %s", parents, childs);
        /* The source's collation may take 'a' for 'A', where the target's does not. */
        if (referred->type->kind == HR_TEXT && source->dialect->groupable && source != self->sink->connector)
            hr_texts_add(arena, &matches, "%s = %s", source->dialect->groupable(arena, referred, parents),
                         source->dialect->groupable(arena, referred, childs));
    }
    const char *orphans =
        hr_format(arena, "SELECT 1 FROM %s AS child WHERE %s AND NOT EXISTS (SELECT 1 FROM %s AS parent WHERE %s)",
                  table->design->table->relation, hr_join(arena, &filled, " AND "), parent->design->table->relation,
                  hr_join(arena, &matches, " AND "));
    hr_rows rows;
    HR_TRY(
        source->source->sql.query(self->source->handle, hr_sql_limit(arena, source->dialect, 1, orphans), &rows, err));
    *found = rows.count > 0;
    return HR_OK;
}

static bool has_columns(const hr_table *table, const hr_texts *names)
{
    HR_EACH (name, names)
        if (!hr_fields_match(&table->fields, *name))
            return false;
    return true;
}

hr_status hr_translate_check_keys(const hr_carrier *self, hr_mirrored *table, hr_error *err)
{
    const char **obstacle = table->key_obstacles =
        HR_NEW(&self->run->arena, const char *, table->design->foreign_keys.count);
    take_name(&self->run->arena, hr_carrier_schema(self, table), table->transfer->writing.target.table.name);
    HR_EACH (key, &table->design->foreign_keys) {
        const hr_mirrored *parent = hr_carrier_parent(self, key);
        bool has_orphans = false;
        if (!self->ddl->can_refer)
            *obstacle = hr_carrier_lack(self);
        else if (!parent)
            *obstacle = "its parent table is not mirrored";
        else if (parent_columns(key, parent)->count != key->columns.count ||
                 !has_columns(parent->design->table, parent_columns(key, parent)))
            *obstacle = "its parent table has no such key";
        else if (may_lose_rows(self->run, parent->design->table))
            *obstacle = "rows of its parent table may be left out";
        else if (!key->is_checked)
            HR_TRY(find_orphan(self, table, key, parent, &has_orphans, err));
        if (has_orphans)
            *obstacle = "rows of the source have no parent";
        obstacle++;
    }
    return HR_OK;
}

static bool are_same_columns(const hr_texts *a, const hr_texts *b)
{
    return a->count == b->count && hr_texts_contain_all(a, b);
}

static bool can_be_referred_to(const hr_carrier *self, const hr_writing *parent, const hr_fields *fields)
{
    const hr_table *table = &parent->target.table;
    hr_texts names = hr_fields_names(&self->run->arena, fields);
    HR_EACH (field, fields)
        if (field->type->nullable && self->ddl->unique_nulls_collide)
            return false;
    HR_EACH (index, &parent->spec.design.indexes)
        if (index->is_unique && are_same_columns(&index->columns, &names))
            return true;
    return table->key_is_unique && are_same_columns(&table->key, &names) && can_index(self->ddl, fields);
}

/* Fills in `to`, or returns why it cannot. */
static const char *translate_key(const hr_carrier *self, const hr_mirrored *table, const hr_foreign_key *from,
                                 hr_foreign_key *to)
{
    hr_arena *arena = &self->run->arena;
    const hr_mirrored *parent = hr_carrier_parent(self, from);
    const hr_writing *other = &parent->transfer->writing;
    hr_fields own = {0}, referred = {0};
    if (!parent->record.definition)
        return "the mirror did not create its parent table";
    if (parent->transfer->was_published || other->spec.group != table->transfer->writing.spec.group)
        return "its parent table is published apart";
    if (!find_copies(arena, table->transfer, &from->columns, &own) ||
        !find_copies(arena, parent->transfer, parent_columns(from, parent), &referred))
        return NOT_COPIED;
    if (!can_be_referred_to(self, other, &referred))
        return "the parent's columns have no unique index";
    for (size_t i = 0; i < own.count; i++)
        if (!self->ddl->can_refer(&own.items[i], &referred.items[i]))
            return "its columns differ in type from the parent's";
    *to = *from;
    to->columns = hr_fields_names(arena, &own);
    to->parent_columns = hr_fields_names(arena, &referred);
    to->name = choose_name(self, table, from->name, &to->columns, "fkey");
    return NULL;
}

/* RESTRICT is as good as no action. */
static bool acts(const char *action)
{
    return action && !hr_text_equal(action, "RESTRICT");
}

void hr_translate_foreign_keys(const hr_carrier *self, hr_mirrored *table)
{
    const hr_design *design = table->design;
    for (size_t i = 0; i < design->foreign_keys.count; i++) {
        const hr_foreign_key *from = &design->foreign_keys.items[i];
        const char *name = from->name ? from->name : hr_join(&self->run->arena, &from->columns, ", ");
        hr_foreign_key to = {0};
        const char *obstacle =
            table->key_obstacles[i] ? table->key_obstacles[i] : translate_key(self, table, from, &to);
        if (obstacle) {
            hr_carrier_omit(self, design->table, "foreign key", name, obstacle);
            continue;
        }
        if (self->ddl->lacks_key_actions) {
            if (acts(to.on_delete) || acts(to.on_update))
                hr_carrier_omit(self, design->table, "foreign key action", name, "the target refuses many of them");
            to.on_delete = to.on_update = NULL;
        }
        *HR_PUSH(&self->run->arena, &table->transfer->writing.spec.design.foreign_keys) = to;
    }
}
