/* A Delta table as a target. No lock is taken: publish.h has what becomes of two writers. */
#include <stdlib.h>
#include <strings.h>

#include "connectors/common/columnar.h"
#include "connectors/file/dataset/listing.h"
#include "connectors/file/dataset/writer.h"
#include "connectors/file/delta/history.h"
#include "connectors/file/delta/merge.h"
#include "connectors/file/delta/options.h"
#include "connectors/file/delta/partition_zone.h"
#include "connectors/file/delta/publish.h"
#include "connectors/file/delta/scan.h"
#include "connectors/file/delta/scope.h"
#include "connectors/file/delta/source.h"
#include "connectors/file/delta/state.h"
#include "connectors/file/file.h"
#include "connectors/file/target.h"
#include "core/casts/value_hash.h"

typedef struct sink {
    hr_endpoint endpoint;
    HR_LIST(hr_delta_load *) loads;
    bool has_published;
} sink;

static hr_status sink_open(const hr_endpoint *endpoint, void **handle, hr_error *err)
{
    sink *self = *handle = hr_alloc(sizeof *self);
    self->endpoint = *endpoint;
    return hr_delta_check_address(endpoint, err);
}

static void sink_close(void *handle)
{
    sink *self = handle;
    if (!self)
        return;
    HR_EACH (load, &self->loads)
        hr_delta_load_cleanup(*load);
    free(self);
}

static hr_delta_load *load_of(const sink *self, const char *label)
{
    HR_EACH (load, &self->loads)
        if (hr_text_equal((*load)->table.label, label))
            return *load;
    return NULL;
}

/* Reads its log, the first time. */
static hr_status find_load(sink *self, const hr_writing *writing, hr_delta_load **found, hr_error *err)
{
    hr_arena *arena = self->endpoint.arena;
    const char *address;
    HR_TRY(hr_file_target_path(arena, self->endpoint.url, writing, &address, err));
    hr_delta_load *load = HR_NEW(arena, hr_delta_load, 1);
    hr_delta_table_init(&load->table, &self->endpoint, address);
    *found = load_of(self, load->table.label);
    if (*found)
        return HR_OK;
    *found = *HR_PUSH(arena, &self->loads) = load;
    return hr_delta_table_load(&load->table, -1, err);
}

static hr_status sink_claim(void *handle, const hr_writings *targets, hr_error *err)
{
    const char *url = ((sink *)handle)->endpoint.url;
    if (targets->count > 1 && !strchr(url, '*'))
        return hr_fail(err, HR_ERR_USAGE,
                       "%s is one table; put a * in its name, as in 'delta:lake/*', for each table's own", url);
    return HR_OK;
}

/* A vacuum would take other files for strays. Ours may be there, from a first load that died or is under way. */
static hr_status check_folder_is_free(hr_delta_table *table, hr_error *err)
{
    hr_file_infos files = {0};
    HR_TRY(hr_list_dataset(&table->arena, table->folder, HR_LIST_DELTA, table->endpoint->context, &files, err));
    HR_EACH (file, &files)
        if (!hr_text_starts(strrchr(file->path, '/') + 1, HR_DELTA_FILE_PREFIX))
            return hr_fail(err, HR_ERR_USAGE,
                           "%s is no Delta table, and has other files such as %s; give the table a folder of its own",
                           table->folder, file->path + strlen(table->folder));
    return HR_OK;
}

static hr_status sink_describe(void *handle, hr_writing *writing, hr_error *err)
{
    hr_target_info *target = &writing->target;
    hr_delta_load *load;
    hr_delta_schema schema;
    HR_TRY(find_load(handle, writing, &load, err));
    hr_delta_table *table = &load->table;
    writing->detail = load;
    load->base = table->snapshot.version;
    /* The state is asked for by the schema. Its rows are named after the table, and must outlast a move. */
    *target = (hr_target_info){
        .table = {table->label, "", table->label, table->label, "Delta table"},
        .exists = load->base >= 0,
        .is_partitioned = table->partition_columns.count > 0,
        .decimals = &hr_columnar_decimals,
    };
    hr_delta_files files = hr_delta_live_files(&table->snapshot);
    target->has_exact_rows = hr_delta_count_rows(&files, &target->table.rows);
    target->is_empty = target->has_exact_rows && !target->table.rows;
    HR_EACH (file, &files)
        target->table.bytes += (*file)->size;
    if (!target->exists)
        return check_folder_is_free(table, err);
    HR_TRY(hr_delta_table_describe(table, true, &schema, &target->table.fields, err));
    return hr_delta_find_zones(table, &target->table.fields, err);
}

static hr_status sink_design_column(void *handle, const hr_column_spec *spec, hr_field *field, hr_remarks *remarks,
                                    hr_error *err)
{
    hr_arena *arena = ((sink *)handle)->endpoint.arena;
    const hr_type *wanted;
    HR_TRY(hr_columnar_wanted_type(arena, spec, &wanted, err));
    const hr_type *type = hr_delta_nearest_type(arena, wanted);
    if (hr_type_is_numeric(wanted) && type->kind == HR_TEXT)
        hr_texts_add(arena, &remarks->notes, "column \"%s\" is kept as text, since Delta's numbers end at %d digits",
                     spec->name, HR_NARROW_DIGITS);
    *field = (hr_field){spec->name, hr_delta_type_name(arena, type), type};
    return HR_OK;
}

/* No statement does it: the publish rewrites the files. */
static hr_status sink_alter_column(void *handle, const hr_writing *writing, hr_column_change *change, hr_error *err)
{
    (void)writing;
    (void)err;
    change->new.type = hr_type_with_nulls(((sink *)handle)->endpoint.arena, change->new.type, change->needed->nullable);
    if (change->converts)
        change->obstacle = "a column of a Delta table can only be widened";
    return HR_OK;
}

static hr_status check_options(const hr_delta_load *load, const hr_writing *writing, hr_error *err)
{
    hr_mode mode = writing->spec.mode;
    if (mode == HR_MODE_CUSTOM)
        return hr_fail(err, HR_ERR_USAGE,
                       "a Delta table runs no SQL, so --mode custom does not apply; use replace-where or replace-keys");
    if (mode == HR_MODE_REPLACE_PARTITIONS && !load->table.partition_columns.count)
        return hr_fail(err, HR_ERR_USAGE,
                       "--mode replace-partitions needs partitions; name their columns with --partition-by");
    if (hr_writing_needs_database(writing) || writing->spec.options->order_by || writing->spec.options->engine)
        return hr_fail(err, HR_ERR_USAGE,
                       "--direct, --stage, --keep-stage, --in-place, --pre-sql, --post-sql, --order-by and --engine do "
                       "not apply to a Delta table");
    return hr_delta_check_merge(writing, err);
}

/* A column that is not loaded is NULL in the new rows. */
static hr_status check_unloaded(const hr_delta_load *load, const hr_writing *writing, const hr_field *field,
                                hr_error *err)
{
    const hr_load_spec *spec = &writing->spec;
    const char *label = load->table.label;
    if (!field->type->nullable || hr_texts_contain(&load->table.partition_columns, field->name))
        return hr_fail(err, HR_ERR_USAGE,
                       "the source has no column \"%s\", which %s %s; load it with --columns NAME:%s", field->name,
                       label, field->type->nullable ? "is partitioned by" : "has as NOT NULL", field->name);
    if (writing->target.is_empty || spec->mode == HR_MODE_APPEND)
        return HR_OK;
    if (spec->mode == HR_MODE_UPSERT)
        return hr_fail(err, HR_ERR_USAGE,
                       "the source has no column \"%s\", and an upsert into %s replaces whole rows; load that column "
                       "too, or let it become NULL with --mode replace-keys and --columns '*'",
                       field->name, label);
    if (!spec->options->columns && !spec->options->into_columns)
        return hr_fail(err, HR_ERR_USAGE,
                       "the source has no column \"%s\", so %s would lose the values that it has there; if it was "
                       "renamed, load it with --columns NEW:%s, and if that is meant, give --columns '*'",
                       field->name, label, field->name);
    return HR_OK;
}

static hr_status add_column(hr_delta_load *load, const hr_field *field, hr_error *err)
{
    hr_delta_table *table = &load->table;
    HR_EACH (other, &load->columns)
        if (strcasecmp(other->name, field->name) == 0)
            return hr_fail(err, HR_ERR_USAGE,
                           "a Delta table takes \"%s\" and \"%s\" for one name; rename one with --columns", other->name,
                           field->name);
    if (load->old_schema && hr_delta_has_local_timestamp(field->type) &&
        !hr_delta_takes_local_timestamps(&table->snapshot))
        return hr_fail(err, HR_ERR_USAGE,
                       "column \"%s\" needs the table feature timestampNtz, which would shut the older readers of %s "
                       "out; add the feature yourself, or use --type %s",
                       field->name, table->label, hr_column_argument(&table->arena, field->name, "timestamptz"));
    *HR_PUSH(table->endpoint->arena, &load->columns) = *field;
    return HR_OK;
}

static hr_status choose_columns(hr_delta_load *load, const hr_writing *writing, hr_error *err)
{
    hr_delta_table *table = &load->table;
    const hr_fields *old = &writing->target.table.fields, *new = writing->target.exists ? &writing->spec.added : old;
    HR_LIST(hr_member) members = {0};
    load->old_schema = hr_delta_schema_text(&table->snapshot);
    load->columns = (hr_fields){0};
    for (size_t i = 0; writing->target.exists && i < old->count; i++) {
        if (!hr_fields_find(&writing->spec.fields, old->items[i].name))
            HR_TRY(check_unloaded(load, writing, &old->items[i], err));
        hr_field *column = HR_PUSH(table->endpoint->arena, &load->columns);
        *column = old->items[i];
        HR_EACH (change, &writing->spec.widened)
            if (hr_text_equal(change->old.name, column->name)) {
                *column = change->new;
                *HR_PUSH(&table->arena, &members) = (hr_member){column->name, column->type};
                load->widens |= !change->keeps_type;
            }
    }
    HR_EACH (field, new) {
        HR_TRY(add_column(load, field, err));
        *HR_PUSH(&table->arena, &members) = (hr_member){field->name, field->type};
    }
    load->new_schema = hr_delta_extend_schema(&table->arena, load->old_schema, members.items, members.count);
    return HR_OK;
}

/* Those of --partition-by. A name that matches no column is left for the design to refuse. */
static hr_texts choose_partitions(hr_arena *arena, const hr_writing *writing)
{
    const char *option = writing->spec.options->partition_by;
    hr_texts names = option ? hr_split(arena, option, ',') : (hr_texts){0};
    HR_EACH (name, &names) {
        const hr_field *field = hr_fields_match(&writing->target.table.fields, hr_unquote(arena, *name));
        *name = field ? field->name : hr_unquote(arena, *name);
    }
    return names;
}

static void write_script(const hr_delta_load *load, hr_writing *writing)
{
    static const char *const removals[] = {[HR_MODE_REPLACE] = ", and removes all others",
                                           [HR_MODE_REPLACE_PARTITIONS] =
                                               ", and removes the others of their partitions"};
    hr_arena *arena = load->table.endpoint->arena;
    hr_strategy *strategy = &writing->strategy;
    const hr_texts *keys = &load->table.partition_columns;
    hr_mode mode = writing->spec.mode;
    hr_script_format(arena, &strategy->script, HR_PHASE_STAGE, "write files of up to %s%s%s",
                     hr_format_bytes(arena, load->stage.file_bytes), keys->count ? ", in a folder for each " : "",
                     hr_join(arena, keys, " and "));
    HR_EACH (change, &writing->spec.widened)
        hr_script_format(arena, &strategy->script, HR_PHASE_DELETE, "%s \"%s\" %s",
                         change->keeps_type ? "let column" : "rewrite all files that stay, with column",
                         change->new.name,
                         change->keeps_type ? "take NULL" : hr_format(arena, "as %s", change->new.declared));
    if (writing->spec.scope)
        hr_script_format(arena, &strategy->script, HR_PHASE_DELETE,
                         "remove or rewrite the files that have a row where %s", writing->spec.scope);
    if (hr_delta_merges(mode))
        hr_script_format(arena, &strategy->script, HR_PHASE_DELETE,
                         "rewrite the files that have a row with the same %s",
                         hr_join(arena, &writing->spec.key, " and "));
    hr_script_format(arena, &strategy->script, HR_PHASE_COMMIT, "commit a version that adds the new files%s",
                     mode == HR_MODE_REPLACE || mode == HR_MODE_REPLACE_PARTITIONS ? removals[mode] : "");
}

static hr_status sink_prepare(void *handle, hr_writing *writing, hr_error *err)
{
    hr_arena *arena = ((sink *)handle)->endpoint.arena;
    hr_delta_load *load = writing->detail;
    hr_delta_table *table = &load->table;
    hr_delta_schema schema;
    hr_texts wanted = choose_partitions(arena, writing), *own = &table->partition_columns;
    if (!writing->target.exists)
        *own = wanted;
    /* It would remove other rows than the user means. */
    if (writing->spec.mode == HR_MODE_REPLACE_PARTITIONS && wanted.count &&
        !(hr_texts_contain_all(&wanted, own) && hr_texts_contain_all(own, &wanted)))
        return hr_fail(err, HR_ERR_USAGE,
                       "%s has other partitions (%s) than --partition-by names; leave that out to replace its own, or "
                       "use --mode replace-keys with --key",
                       table->label, own->count ? hr_join(arena, own, ", ") : "none");
    HR_TRY(check_options(load, writing, err));
    HR_EACH (name, &table->partition_columns)
        if (writing->target.exists && !hr_hive_takes_type(hr_fields_find(&writing->target.table.fields, *name)->type))
            return hr_fail(err, HR_ERR_USAGE, "%s is partitioned by the %s column \"%s\", so headrace cannot write it",
                           table->label, hr_fields_find(&writing->target.table.fields, *name)->declared, *name);
    HR_TRY(choose_columns(load, writing, err));
    hr_delta_change change = hr_delta_change_of(load, writing->spec.mode);
    if (writing->target.exists) {
        HR_TRY(hr_delta_table_describe(table, true, &schema, &(hr_fields){0}, err));
        if (hr_delta_check_writing(&table->snapshot, &schema, change, err) != HR_OK)
            return hr_error_prepend(err, "%s: ", table->label);
    }
    if (writing->spec.scope && hr_delta_condition_parse(&load->scope, writing->spec.scope, &load->columns,
                                                        table->endpoint->rules->zone, err) != HR_OK)
        return hr_error_prepend(err, "--scope: ");
    HR_TRY(hr_delta_design_stage(load, writing, &load->stage, err));
    if (change == HR_DELTA_REWRITES_FILES || writing->spec.deduplication_key.count)
        HR_TRY(hr_delta_design_stage(load,
                                     &(hr_writing){.spec = {.fields = load->columns, .options = writing->spec.options}},
                                     &load->rewritten, err));
    writing->strategy.stage = table->label;
    writing->strategy.reason = "one new file in its log publishes the load";
    writing->strategy.publishes_at_once = writing->strategy.cannot_repeat_slices = true;
    write_script(load, writing);
    return HR_OK;
}

static hr_status seal_stage(void *handle, hr_writing *writing, hr_error *err)
{
    hr_delta_load *load = writing->detail;
    uint64_t rows = 0;
    HR_TRY(hr_dataset_seal(&load->stage, ((sink *)handle)->endpoint.context, err));
    HR_EACH (file, &load->stage.files)
        rows += (*file)->rows;
    if (rows != writing->result.rows)
        return hr_fail(err, HR_ERR_SERVER, "the new files of %s have %ju rows, and not the %ju that were written",
                       load->table.label, (uintmax_t)rows, (uintmax_t)writing->result.rows);
    HR_TRY(hr_delta_list_stage(load, &load->stage, 0, &load->staged, err));
    return writing->spec.scope ? hr_delta_check_scope(load, err) : HR_OK;
}

static hr_status count_scope(void *handle, const hr_writing *writing, uint64_t *rows, hr_error *err)
{
    (void)handle;
    return hr_delta_count_scope(writing->detail, rows, err);
}

static hr_status open_stage(void *handle, const hr_writing *writing, void **source, hr_error *err)
{
    (void)handle;
    (void)err;
    const hr_delta_load *load = writing->detail;
    *source = hr_delta_source_of_files(&load->table, load->stage.fields, &load->staged);
    return HR_OK;
}

/* Of rows in any order. */
typedef struct digest {
    const hr_fields *fields;
    hr_parser *parser;
    uint64_t rows, sum;
} digest;

static hr_status add_to_digest(void *state, hr_batch *batch, hr_error *err)
{
    (void)err;
    digest *self = state;
    for (size_t row = 0; row < batch->rows; row++) {
        uint64_t hash = 0;
        for (size_t i = 0; i < batch->column_count; i++)
            hash =
                hr_hash_pair(hash, hr_value_hash(self->parser, self->fields->items[i].type, &batch->columns[i], row));
        self->sum += hash;
    }
    self->rows += batch->rows;
    return HR_OK;
}

/* Compares the stage with the files of the append whose record was read last. */
static hr_status repeats_last_append(void *handle, const hr_writing *writing, bool *does, hr_error *err)
{
    (void)handle;
    const hr_delta_load *load = writing->detail;
    HR_AUTO(hr_parser) parser = {0};
    digest staged = {load->stage.fields, &parser}, last = staged;
    HR_EACH (file, &load->staged)
        HR_TRY(hr_delta_visit(&load->table, *file, staged.fields, add_to_digest, &staged, err));
    HR_EACH (file, &load->table.snapshot.files)
        if (!(*file)->is_removed && load->last_append && strstr((*file)->name, load->last_append))
            HR_TRY(hr_delta_visit(&load->table, *file, last.fields, add_to_digest, &last, err));
    *does = staged.rows == last.rows && staged.sum == last.sum;
    return HR_OK;
}

static hr_status sink_publish(void *handle, hr_writing *const *writings, size_t count, hr_error *err)
{
    sink *self = handle;
    for (size_t i = 0; i < count; i++) {
        if (hr_delta_publish(writings[i]->detail, writings[i], err) != HR_OK) {
            /* The whole copy would start over, and load the published tables twice. */
            writings[i]->result.must_load_again &= !self->has_published;
            return i ? hr_error_append(err, "; %zu other tables were published", i) : err->status;
        }
        self->has_published = true;
    }
    return HR_OK;
}

static hr_status read_state(void *handle, const char *schema, const char *kind, const char *name, hr_rows *states,
                            hr_error *err)
{
    return hr_delta_read_state(load_of(handle, schema), kind, name, states, err);
}

static hr_status write_state(void *handle, const hr_writing *writing, hr_error *err)
{
    hr_delta_load *load = load_of(handle, writing->target.table.label);
    HR_EACH (row, &writing->states) {
        bool is_done;
        HR_TRY(hr_delta_rewrite_state(load, row, &is_done, err));
        if (!is_done && load->table.snapshot.version >= 0)
            HR_TRY(hr_delta_publish_state(load, row, err));
    }
    return HR_OK;
}

static hr_status list_versions(void *handle, const hr_writing *writing, size_t most, hr_table_versions *versions,
                               hr_error *err)
{
    hr_delta_load *load;
    if (!writing->into && strchr(((sink *)handle)->endpoint.url, '*'))
        return HR_OK;
    HR_TRY(find_load(handle, writing, &load, err));
    return hr_delta_list_versions(&load->table, most, versions, err);
}

static const hr_sink_ops sink_ops = {
    .open = sink_open,
    .claim = sink_claim,
    .describe.each = sink_describe,
    .design_column = sink_design_column,
    .alter_column = sink_alter_column,
    .prepare.each = sink_prepare,
    .stage.create.each = hr_dataset_create_stage,
    .stage.seal.each = seal_stage,
    .stage.open = open_stage,
    .stage.ends_target = repeats_last_append,
    .writer = &hr_dataset_writer_ops,
    .publish = sink_publish,
    .close = sink_close,
    .lays_out_tables = true,
    .merges_rows = true,
    .count_scope = count_scope,
    .list_versions = list_versions,
    .state = {.read = read_state, .write = write_state, .takes_optional_rows = true},
};

static bool takes_path(const char *address)
{
    return hr_text_starts(address, HR_DELTA_PREFIX);
}

const hr_connector hr_delta_connector = {
    .schemes = (const char *const[]){"delta", NULL},
    .name = "Delta table",
    .takes_path = takes_path,
    .capabilities = HR_IS_ONE_TABLE | HR_KEEPS_ORDER | HR_COMMITS_STATE,
    .source = &hr_delta_source_ops,
    .sink = &sink_ops,
    .option_groups = HR_OPTION_GROUPS(&hr_delta_option_group),
};
