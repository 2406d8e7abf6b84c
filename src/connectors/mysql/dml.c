/* MySQL's SQL for the stage, and for the statements of sql/modes.h. */
#include "connectors/mysql/options.h"
#include "connectors/mysql/sink.h"
#include "sql/stage_rows.h"

#define CHECKS_OFF "SET " HR_MY_USUAL_CHECKS " = @@foreign_key_checks, foreign_key_checks = 0"
#define CHECKS_ON "SET foreign_key_checks = " HR_MY_USUAL_CHECKS
#define BEGIN_TRIAL "SAVEPOINT " HR_OWN_PREFIX "trial"
#define END_TRIAL "ROLLBACK TO SAVEPOINT " HR_OWN_PREFIX "trial"
#define REKEYS "@" HR_OWN_PREFIX "rekeys"

/* Text that has no collation of its own gets its database's, if that is for all of Unicode. */
static const char *column_with(const hr_builder *self, const hr_field *field, bool nullable)
{
    const hr_my_type *type = hr_my_type_of(field);
    const char *usual = hr_my_load_of(self->writing)->schema_collation, *collation = type->collation, *text = "";
    if (!collation && hr_text_equal(type->charset, "utf8mb4") && usual && hr_text_starts(usual, "utf8mb4_"))
        collation = usual;
    if (hr_my_has_charset(type))
        text = hr_format(self->arena, " %s %s", collation ? "COLLATE" : "CHARACTER SET",
                         collation ? collation : type->charset);
    return hr_format(self->arena, "%s %s%s %s", hr_builder_name(self, field->name),
                     hr_my_has_unsure_labels(type) && self->writing->target.exists ? "text" : type->words, text,
                     nullable ? "NULL" : "NOT NULL");
}

static const char *define_column(const hr_builder *self, const hr_field *field)
{
    const hr_column_design *design = hr_design_column(&self->writing->spec.design, field->name);
    bool counts = design && design->next_number && self->writing->target.table.key_is_unique;
    const char *comment = design && design->comment ? hr_my_literal(self->arena, design->comment) : NULL;
    return hr_format(self->arena, "%s%s%s%s", column_with(self, field, field->type->nullable),
                     counts && !self->writing->target.exists ? " AUTO_INCREMENT" : "", comment ? " COMMENT " : "",
                     comment ? comment : "");
}

static const char *with_table_options(const hr_builder *self, const char *body)
{
    const char *comment = self->writing->spec.design.comment;
    return hr_format(self->arena, "%s ENGINE = InnoDB%s%s", body, comment ? " COMMENT " : "",
                     comment ? hr_my_literal(self->arena, comment) : "");
}

/* The undo of a failed publish drops the table, so one that another session has made must be an error. */
static const char *create_table(const hr_builder *self, const char *body)
{
    bool may_exist = false;
    HR_EACH (statement, self->script)
        may_exist |= statement->phase == HR_PHASE_PRE_SQL && hr_my_commits(statement->sql);
    return hr_format(self->arena, "CREATE TABLE %s%s %s", may_exist ? "IF NOT EXISTS " : "",
                     self->writing->target.table.relation, with_table_options(self, body));
}

static const char *matches(const hr_builder *self, const hr_field *field, const char *old, const char *new)
{
    return hr_format(self->arena, "%s %s %s", old, field->type->nullable ? "<=>" : "=", new);
}

static const char *rows_with_staged_keys(const hr_builder *self)
{
    return hr_sql_rows_with_keys(self->arena, self->writing, self->writing->strategy.stage,
                                 hr_builder_keys_match(self));
}

static const char *delete_keys(const hr_builder *self, const char *keys)
{
    if (keys == self->writing->strategy.stage)
        return hr_format(self->arena, "DELETE target FROM %s", rows_with_staged_keys(self));
    return hr_format(self->arena,
                     "DELETE target FROM %s AS target JOIN (SELECT DISTINCT %s FROM %s AS listed) AS staged ON %s",
                     self->writing->target.table.relation, hr_builder_names(self, &self->writing->spec.key), keys,
                     hr_builder_keys_match(self));
}

static const char *new_rows(const hr_builder *self)
{
    const char *copied = hr_my_load_of(self->writing)->new_rows;
    return copied ? copied : hr_builder_new_rows(self);
}

/* Without an index on the target, MariaDB would scan it for each staged row. A derived table is joined by a hash. */
static const char *lacks_key(const hr_builder *self)
{
    const char *match = hr_builder_keys_match(self);
    if (!hr_my_load_of(self->writing)->indexes_stage)
        return hr_format(self->arena, " WHERE NOT EXISTS (SELECT 1 FROM %s AS target WHERE %s)",
                         self->writing->target.table.relation, match);
    return hr_format(self->arena,
                     " LEFT JOIN (SELECT DISTINCT %s, 1 AS " HR_OWN_PREFIX "found FROM %s) AS target ON %s "
                     "WHERE " HR_OWN_PREFIX "found IS NULL",
                     hr_builder_names(self, &self->writing->spec.key), rows_with_staged_keys(self), match);
}

static const char *insert(const hr_builder *self, bool only_new_keys)
{
    return hr_format(self->arena, "INSERT INTO %s (%s) SELECT %s FROM %s AS staged%s",
                     self->writing->target.table.relation, hr_builder_names(self, &self->writing->spec.columns),
                     hr_builder_values(self), new_rows(self), only_new_keys ? lacks_key(self) : "");
}

/* Both tables of the join could be updated, so each column needs the target's name. */
static const char *update(const hr_builder *self, const char *assignments)
{
    hr_texts each = hr_split(self->arena, assignments, ',');
    /* MariaDB changes the first table of a join while it scans it, and meets a row again that has moved to a later
     * partition. That row would count twice, and fire its triggers twice. */
    const char *first = self->writing->target.is_partitioned ? "(SELECT 1) AS " HR_OWN_PREFIX "first JOIN " : "";
    return hr_format(self->arena, "UPDATE %s%s AS target JOIN %s AS staged ON %s SET target.%s", first,
                     self->writing->target.table.relation, new_rows(self), hr_builder_keys_match(self),
                     hr_join(self->arena, &each, ", target."));
}

static const char *rows_in_scope(const hr_builder *self)
{
    const hr_writing *writing = self->writing;
    const hr_texts *partitions = &hr_my_load_of(writing)->partitions;
    const char *relation = writing->target.table.relation;
    if (writing->spec.mode != HR_MODE_REPLACE_PARTITIONS)
        return hr_format(self->arena, "%s%s", relation, hr_sql_where(self->arena, writing->spec.scope, NULL));
    if (!partitions->count)
        return hr_format(self->arena, "%s WHERE FALSE", relation);
    return hr_format(self->arena, "%s PARTITION (%s /* if the stage has rows there */)", relation,
                     hr_join(self->arena, partitions, ", "));
}

static bool may_have_children(const hr_my_load *load)
{
    return load->inbound.count || !load->sees_children;
}

/* A join that finds the rows of `old` whose `own` columns have no match in the `columns` of `rows`. */
static const char *without_match(const hr_builder *self, const hr_texts *own, const char *rows, const hr_texts *columns,
                                 hr_texts *conditions)
{
    hr_arena *arena = self->arena;
    const char *alias = hr_format(arena, "other%zu", conditions->count);
    hr_texts equal = {0};
    for (size_t i = 0; i < own->count; i++)
        hr_texts_add(arena, &equal, "%s.%s = old.%s", alias, hr_builder_name(self, columns->items[i]),
                     hr_builder_name(self, own->items[i]));
    hr_texts_add(arena, conditions, "%s.%s IS NULL", alias, hr_builder_name(self, columns->items[0]));
    return hr_format(arena, " LEFT JOIN (SELECT DISTINCT %s FROM %s AS listed) AS %s ON %s",
                     hr_builder_names(self, columns), rows, alias, hr_join(arena, &equal, " AND "));
}

/* Deletes those of the rows of which no unique key comes back, and to which no child refers that we can see. NULL if
 * the stage does not show which these are. */
static const char *delete_for_good(const hr_builder *self, const char *rows)
{
    hr_arena *arena = self->arena;
    const hr_writing *writing = self->writing;
    const hr_my_load *load = hr_my_load_of(writing);
    hr_texts needed = {0}, joins = {0}, conditions = {0}, identity = {0};
    const hr_texts *first = load->unique_keys.count ? load->unique_keys.items : NULL;
    if (!first)
        return NULL;
    HR_EACH (key, &load->unique_keys) {
        hr_texts loaded = {0};
        bool is_numbered_anew = false;
        HR_EACH (column, key) {
            const hr_field *field = hr_fields_find(&writing->target.table.fields, *column);
            hr_texts_add_once(arena, &needed, *column);
            if (hr_texts_contain(&writing->spec.columns, *column))
                *HR_PUSH(arena, &loaded) = *column;
            else
                is_numbered_anew |= field && hr_my_detail(field)->is_auto_increment;
        }
        if (is_numbered_anew)
            continue;
        if (!loaded.count)
            return NULL;
        *HR_PUSH(arena, &joins) = without_match(self, &loaded, new_rows(self), &loaded, &conditions);
    }
    HR_EACH (key, &load->inbound) {
        HR_EACH (column, &(*key)->parent_columns)
            hr_texts_add_once(arena, &needed, *column);
        *HR_PUSH(arena, &joins) =
            without_match(self, &(*key)->parent_columns, (*key)->child.relation, &(*key)->columns, &conditions);
    }
    HR_EACH (column, first)
        hr_texts_add(arena, &identity, "old.%s", hr_builder_name(self, *column));
    return hr_format(
        arena,
        "DELETE target FROM %s AS target JOIN (SELECT DISTINCT %s FROM (SELECT %s FROM %s) AS old%s WHERE %s) "
        "AS gone USING (%s)",
        writing->target.table.relation, hr_join(arena, &identity, ", "), hr_builder_names(self, &needed), rows,
        hr_join(arena, &joins, ""), conditions.count ? hr_join(arena, &conditions, " AND ") : "TRUE",
        hr_builder_names(self, first));
}

static bool allows_orphans(const hr_builder *self)
{
    return hr_my_options_of(self->writing->spec.options)->allows_orphans;
}

/* Where children may be hidden, refuses the publish if the condition holds, unless the table is nobody's parent. A
 * REPLACE of one row by itself shows that. The server counts one row only where it may update in place of a delete and
 * an insert: the table has one unique key, no trigger for deletes, and no foreign key refers to it. */
static void refuse_unseen_children(const hr_builder *self, hr_phase phase, const char *condition)
{
    hr_arena *arena = self->arena;
    const hr_table *target = &self->writing->target.table;
    const hr_unique_keys *keys = &hr_my_load_of(self->writing)->unique_keys;
    if (!keys->count || allows_orphans(self))
        return;
    hr_texts stored = {0}, conditions = {0};
    HR_EACH (field, &target->fields)
        if (!field->computed)
            *HR_PUSH(arena, &stored) = field->name;
    HR_EACH (column, keys->items)
        hr_texts_add(arena, &conditions, "%s IS NOT NULL", hr_builder_name(self, *column));
    *HR_PUSH(arena, &conditions) = condition;
    hr_script_add(arena, self->script, phase, BEGIN_TRIAL);
    hr_script_format(arena, self->script, phase, "REPLACE INTO %1$s (%2$s) SELECT %2$s FROM %1$s WHERE %3$s LIMIT 1",
                     target->relation, hr_builder_names(self, &stored), hr_join(arena, &conditions, " AND "));
    hr_statement *check =
        hr_script_add(arena, self->script, phase, "SELECT 1 FROM DUAL WHERE ROW_COUNT() NOT IN (0, 1)");
    check->expects = HR_EXPECT_NO_ROW;
    check->refusal = hr_format(arena,
                               "a table that this user cannot see may refer to rows or keys that leave %s; GRANT "
                               "REFERENCES ON *.* TO the user, or accept that with --allow-orphans",
                               target->label);
    hr_script_add(arena, self->script, phase, END_TRIAL);
}

/* The server would refuse to delete a parent that is about to come back, or cascade to its children. But only the
 * server knows the children that we cannot see. So under --allow-orphans, the rows that go for good are first deleted
 * on trial while it checks, and that is rolled back with whatever it has cascaded to. */
static hr_phase before_delete(const hr_builder *self, const char *rows, bool can_wait)
{
    (void)can_wait;
    const char *checked = allows_orphans(self) ? delete_for_good(self, rows) : NULL;
    bool checks_are_off = hr_script_has(self->script, HR_PHASE_DELETE);
    if (checked && checks_are_off)
        hr_script_add(self->arena, self->script, HR_PHASE_DELETE, CHECKS_ON);
    if (checked) {
        hr_script_add(self->arena, self->script, HR_PHASE_DELETE, BEGIN_TRIAL);
        hr_script_add(self->arena, self->script, HR_PHASE_DELETE, checked);
        hr_script_add(self->arena, self->script, HR_PHASE_DELETE, END_TRIAL);
    }
    if (may_have_children(hr_my_load_of(self->writing)) && (checked || !checks_are_off))
        hr_script_add(self->arena, self->script, HR_PHASE_DELETE, CHECKS_OFF);
    refuse_unseen_children(self, HR_PHASE_DELETE, hr_format(self->arena, "EXISTS (SELECT 1 FROM %s)", rows));
    return HR_PHASE_DELETE;
}

static hr_unique_keys unique_keys(const hr_builder *self)
{
    return hr_my_load_of(self->writing)->all_unique_keys;
}

const hr_dml hr_my_dml = {
    .define_column = define_column,
    .create_table = create_table,
    .add_column = "ADD COLUMN",
    .has_primary_keys = true,
    .matches = matches,
    .insert = insert,
    .update = update,
    .delete_keys = delete_keys,
    .rows_in_scope = rows_in_scope,
    .unique_keys = unique_keys,
    .drop_temporary = "DROP TEMPORARY TABLE",
    .before_delete = before_delete,
};

/* It has no index, so it takes any rows, and fast. */
static const char *plain_stage(const hr_builder *self, bool needs_primary_key)
{
    hr_arena *arena = self->arena;
    hr_fields unloaded = hr_sql_unloaded_fields(arena, self->writing);
    hr_texts columns = {0};
    HR_EACH (field, &self->writing->spec.fields)
        *HR_PUSH(arena, &columns) = column_with(
            self, field, field->type->nullable || !hr_texts_contain(&self->writing->spec.columns, field->name));
    HR_EACH (field, &unloaded) {
        bool has_default = field->default_sql && !hr_my_detail(field)->is_auto_increment;
        hr_texts_add(arena, &columns, "%s DEFAULT %s", column_with(self, field, true),
                     has_default ? field->default_sql : "NULL");
    }
    if (needs_primary_key)
        *HR_PUSH(arena, &columns) = HR_OWN_PREFIX "row bigint AUTO_INCREMENT INVISIBLE PRIMARY KEY";
    return hr_format(arena, "(%s) ENGINE = InnoDB", hr_join(arena, &columns, ", "));
}

/* An index is built faster by one sort than row by row. */
static void defer_keys(const hr_builder *self, const hr_texts *keys)
{
    hr_arena *arena = self->arena;
    const char *stage = self->writing->strategy.stage;
    hr_texts names = {0};
    HR_EACH (key, keys)
        *HR_PUSH(arena, &names) = hr_split(arena, *key, ' ').items[1];
    hr_script_format(arena, self->script, HR_PHASE_STAGE, "ALTER TABLE %s DROP KEY %s", stage,
                     hr_join(arena, &names, ", DROP KEY "));
    hr_script_format(arena, self->script, HR_PHASE_FINISH, "ALTER TABLE %s ADD %s", stage,
                     hr_join(arena, keys, ", ADD "));
}

/* An UPDATE or a DELETE cannot join by a hash. Without an index on either side, it would compare each row with each. */
static void index_key(const hr_builder *self)
{
    enum { MOST_COLUMNS = 12, MOST_CHARACTERS = 63 }; /* which fit into an index, and into a TINYTEXT */
    const hr_writing *writing = self->writing;
    const hr_texts *primary = &writing->target.table.key;
    hr_texts parts = {0};
    if (primary->count && hr_texts_contain_all(&writing->spec.key, primary))
        return;
    HR_EACH (column, &writing->spec.key) {
        const hr_my_type *type = hr_my_type_of(hr_fields_find(&writing->spec.fields, *column));
        bool is_cut = hr_my_is_long(type) || hr_my_has_unsure_labels(type) ||
                      hr_my_most_bytes(type) > (size_t)HR_MY_BYTES_A_CHARACTER * MOST_CHARACTERS;
        if (parts.count < MOST_COLUMNS && type->kind != HR_MY_JSON && type->kind != HR_MY_GEOMETRY)
            hr_texts_add(self->arena, &parts, "%s%s", hr_builder_name(self, *column),
                         is_cut ? hr_format(self->arena, "(%d)", MOST_CHARACTERS) : "");
    }
    hr_my_load_of(writing)->indexes_stage = parts.count > 0;
    if (parts.count)
        hr_script_format(self->arena, self->script, HR_PHASE_SEAL, "ALTER TABLE %s ADD INDEX (%s)",
                         writing->strategy.stage, hr_join(self->arena, &parts, ", "));
}

void hr_my_script_stage(const hr_builder *self, bool needs_primary_key)
{
    hr_arena *arena = self->arena;
    const hr_writing *writing = self->writing;
    const hr_my_load *load = hr_my_load_of(writing);
    const char *stage = writing->strategy.stage;
    bool is_like_target = writing->target.exists && (load->is_swapped || load->partitions.count);
    const char *body = is_like_target     ? hr_format(arena, "LIKE %s", writing->target.table.relation)
                       : load->is_swapped ? with_table_options(self, hr_builder_table_body(self))
                                          : plain_stage(self, needs_primary_key);
    if (!load->schema_collation)
        hr_script_format(arena, self->script, HR_PHASE_STAGE, "CREATE DATABASE IF NOT EXISTS %s",
                         hr_builder_name(self, load->stage.schema));
    hr_script_format(arena, self->script, HR_PHASE_STAGE, "CREATE TABLE %s %s", stage, body)->undo =
        hr_format(arena, "DROP TABLE IF EXISTS %s", stage);
    HR_EACH (field, &writing->spec.added)
        if (is_like_target)
            hr_script_format(arena, self->script, HR_PHASE_STAGE, "ALTER TABLE %s ADD COLUMN %s", stage,
                             define_column(self, field));
    if (is_like_target && writing->spec.widened.count)
        hr_script_add(arena, self->script, HR_PHASE_STAGE,
                      hr_column_changes_at_once(arena, stage, &writing->spec.widened));
    if (writing->spec.key.count && writing->target.exists)
        index_key(self);
    if (load->is_swapped && load->late_keys.count)
        defer_keys(self, &load->late_keys);
    if (load->is_swapped && !writing->spec.is_small)
        hr_script_format(arena, self->script, HR_PHASE_FINISH, "ANALYZE TABLE %s", stage);
}

/* What follows FROM for the rows of a key's `child` that the load may have left without a parent. For a batch of
 * changes that is only a few. */
static const char *suspect_children(const hr_builder *self, const hr_my_foreign_keys *keys,
                                    const hr_my_foreign_key *key)
{
    const hr_writing *writing = self->writing;
    const hr_my_load *load = hr_my_load_of(writing);
    bool is_narrow = writing->spec.is_change_batch && !writing->strategy.fires_triggers;
    if (is_narrow && keys == &load->outbound && hr_texts_contain_all(&writing->spec.columns, &key->columns))
        return hr_format(self->arena, "%s AS child", new_rows(self));
    if (!is_narrow || keys != &load->inbound || !hr_texts_contain_all(&writing->spec.key, &key->parent_columns))
        return hr_format(self->arena, "%s AS child", key->child.relation);
    hr_texts equal = {0};
    for (size_t i = 0; i < key->columns.count; i++)
        hr_texts_add(self->arena, &equal, "gone.%s = child.%s", hr_builder_name(self, key->parent_columns.items[i]),
                     hr_builder_name(self, key->columns.items[i]));
    return hr_format(self->arena, "%s AS gone JOIN %s AS child ON %s",
                     hr_sql_deleted_rows(self->arena, self->dialect, writing), key->child.relation,
                     hr_join(self->arena, &equal, " AND "));
}

/* A locking read sees the newest rows, and keeps the parents that it finds until the commit. */
static void check_foreign_keys(const hr_builder *self, const hr_my_foreign_keys *keys)
{
    hr_arena *arena = self->arena;
    HR_EACH (item, keys) {
        const hr_my_foreign_key *key = *item;
        hr_texts values = {0}, equal = {0};
        for (size_t i = 0; i < key->columns.count; i++) {
            hr_texts_add(arena, &values, "child.%s", hr_builder_name(self, key->columns.items[i]));
            hr_texts_add(arena, &equal, "parent.%s = %s", hr_builder_name(self, key->parent_columns.items[i]),
                         values.items[i]);
        }
        hr_statement *check =
            hr_script_format(arena, self->script, HR_PHASE_RESTORE,
                             "SELECT CONCAT_WS(', ', %s) FROM %s LEFT JOIN %s AS parent ON %s WHERE %s IS NOT NULL AND "
                             "parent.%s IS NULL LIMIT 1 LOCK IN SHARE MODE",
                             hr_join(arena, &values, ", "), suspect_children(self, keys, key), key->parent.relation,
                             hr_join(arena, &equal, " AND "), hr_join(arena, &values, " IS NOT NULL AND "),
                             hr_builder_name(self, key->parent_columns.items[0]));
        check->expects = HR_EXPECT_NO_VALUE;
        check->refusal = hr_format(arena, "under its foreign key %s, %s would refer to a row that %s lacks:", key->name,
                                   key->child.label, key->parent.label);
    }
}

/* A condition for each column that an upsert updates and to which a child may refer. It holds if the value stays. */
static hr_texts referred_values_stay(const hr_builder *self)
{
    const hr_load_spec *spec = &self->writing->spec;
    const hr_my_load *load = hr_my_load_of(self->writing);
    hr_texts referred = {0}, conditions = {0};
    HR_EACH (key, &load->unique_keys)
        hr_texts_extend(self->arena, &referred, key);
    HR_EACH (key, &load->inbound)
        hr_texts_extend(self->arena, &referred, &(*key)->parent_columns);
    HR_EACH (column, &spec->columns)
        if (hr_texts_contain(&referred, *column) && !hr_texts_contain(&spec->key, *column))
            hr_texts_add(self->arena, &conditions, "CAST(target.%1$s AS binary) <=> CAST(staged.%1$s AS binary)",
                         hr_builder_name(self, *column));
    return conditions;
}

static const char *changes_referred_value(const hr_builder *self, const hr_texts *stay)
{
    return hr_format(self->arena, "EXISTS (SELECT 1 FROM %s AS target JOIN %s AS staged ON %s WHERE NOT (%s))",
                     self->writing->target.table.relation, new_rows(self), hr_builder_keys_match(self),
                     hr_join(self->arena, stay, " AND "));
}

/* An update of such a column would cascade. So if one changes, the upsert runs on trial while the server checks, and
 * then for good while it does not. Says whether the checks may be off. */
static bool try_rekeying(const hr_builder *self)
{
    hr_arena *arena = self->arena;
    hr_texts stay = referred_values_stay(self);
    if (self->writing->spec.mode != HR_MODE_UPSERT || !stay.count)
        return false;
    hr_script_format(arena, self->script, HR_PHASE_WRITE, "SET " REKEYS " = %s", changes_referred_value(self, &stay));
    hr_script_add(arena, self->script, HR_PHASE_WRITE, BEGIN_TRIAL);
    hr_script_format(arena, self->script, HR_PHASE_WRITE, "%s WHERE " REKEYS,
                     update(self, hr_builder_assignments(self)));
    hr_script_format(arena, self->script, HR_PHASE_WRITE, "%s AND " REKEYS, insert(self, true));
    hr_script_add(arena, self->script, HR_PHASE_WRITE, END_TRIAL);
    hr_script_add(arena, self->script, HR_PHASE_WRITE,
                  "SET " HR_MY_USUAL_CHECKS
                  " = @@foreign_key_checks, foreign_key_checks = @@foreign_key_checks AND NOT " REKEYS);
    refuse_unseen_children(self, HR_PHASE_WRITE, REKEYS);
    return true;
}

/* The server checks a foreign key row by row, and cannot defer that. So its checks are off while rows are deleted, and
 * while a table that refers to itself is filled or a batch of changes is written. Queries take their place before the
 * commit, also for what the triggers did meanwhile. */
static void script_rows(const hr_builder *self)
{
    const hr_my_load *load = hr_my_load_of(self->writing);
    hr_texts stay = referred_values_stay(self);
    bool writes_unchecked =
        self->writing->spec.is_change_batch && (load->inbound.count || load->outbound.count || stay.count);
    HR_EACH (key, &load->outbound)
        writes_unchecked |= hr_text_equal((*key)->parent.relation, self->writing->target.table.relation) &&
                            self->writing->spec.mode != HR_MODE_CUSTOM;
    if (writes_unchecked)
        hr_script_add(self->arena, self->script, HR_PHASE_WRITE, CHECKS_OFF);
    if (writes_unchecked && stay.count && self->writing->spec.mode == HR_MODE_UPSERT)
        refuse_unseen_children(self, HR_PHASE_WRITE, changes_referred_value(self, &stay));
    bool rekeys = !writes_unchecked && try_rekeying(self);
    hr_script_mode(self);
    bool deletes_unchecked = may_have_children(load) && hr_script_has(self->script, HR_PHASE_DELETE);
    if (deletes_unchecked)
        hr_script_add(self->arena, self->script, HR_PHASE_DELETE, CHECKS_ON);
    if (writes_unchecked || rekeys)
        hr_script_add(self->arena, self->script, HR_PHASE_WRITE, CHECKS_ON);
    if (writes_unchecked)
        check_foreign_keys(self, &load->outbound);
    if (deletes_unchecked || rekeys || (writes_unchecked && self->writing->spec.mode == HR_MODE_UPSERT))
        check_foreign_keys(self, &load->inbound);
    if (deletes_unchecked || rekeys || writes_unchecked)
        check_foreign_keys(self, &load->of_triggers);
}

/* DDL commits, so it cannot stand in the transaction. The user's statements keep their order. */
static void move_out_ddl(hr_script *script, hr_phase phase, hr_timing timing)
{
    bool has_ddl = false;
    HR_EACH (statement, script)
        has_ddl |= statement->phase == phase && statement->timing == HR_IN_TRANSACTION && hr_my_commits(statement->sql);
    HR_EACH (statement, script)
        if (has_ddl && statement->phase == phase)
            statement->timing = timing;
}

void hr_my_script_publish(const hr_builder *self)
{
    const hr_writing *writing = self->writing;
    if (hr_my_load_of(writing)->is_swapped) {
        hr_script_format(self->arena, self->script, HR_PHASE_SWAP, "RENAME TABLE %s",
                         hr_my_renames(self->arena, writing))
            ->timing = HR_AFTER_TRANSACTION;
        return;
    }
    /* This keeps DDL away, and in an empty table it also locks the gap into which a row would go. */
    if (writing->target.exists)
        hr_script_format(self->arena, self->script, HR_PHASE_LOCK, "SELECT 1 FROM %s LIMIT %d FOR UPDATE",
                         writing->target.table.relation, writing->spec.must_be_empty);
    script_rows(self);
    move_out_ddl(self->script, HR_PHASE_PRE_SQL, HR_BEFORE_TRANSACTION);
    move_out_ddl(self->script, HR_PHASE_SET_UP, HR_BEFORE_TRANSACTION);
    move_out_ddl(self->script, HR_PHASE_POST_SQL, HR_AFTER_TRANSACTION);
}
