/* A folder of Parquet files as a target. */
#include <stdlib.h>

#include "connector/connector.h"
#include "connectors/common/columnar.h"
#include "connectors/file/dataset/design.h"
#include "connectors/file/dataset/journal.h"
#include "connectors/file/dataset/listing.h"
#include "connectors/file/dataset/partitions.h"
#include "connectors/file/dataset/writer.h"
#include "connectors/file/formats.h"
#include "connectors/file/options.h"
#include "connectors/file/parquet/fields.h"
#include "connectors/file/source.h"
#include "connectors/file/target.h"
#include "core/base/parallel.h"
#include "core/base/text_map.h"

typedef struct load {
    hr_dataset_stage stage;
    hr_output lock; /* a draft that is never committed */
    bool made_folder;
    hr_file_infos old;
} load;

typedef struct sink {
    hr_endpoint endpoint;
    HR_LIST(load *) loads;
} sink;

static hr_status sink_open(const hr_endpoint *endpoint, void **handle, hr_error *err)
{
    sink *self = *handle = hr_alloc(sizeof *self);
    unsigned format = hr_file_options_of(endpoint).format;
    *self = (sink){*endpoint};
    if (format && format != hr_file_format_index("parquet") && !endpoint->file_source)
        return hr_fail(
            err, HR_ERR_USAGE,
            "a folder takes only Parquet files; for --format %s name a file, or one for each table with '%s*.%s'",
            hr_format_names[format], endpoint->url, hr_format_names[format]);
    return HR_OK;
}

static void close_load(const hr_endpoint *endpoint, load *self)
{
    hr_context context = hr_context_for_cleanup(endpoint->context);
    const char *folder = self->stage.folder;
    HR_EACH (file, &self->stage.files) {
        hr_output_cleanup(&(*file)->output);
        hr_remove_empty_folders(endpoint->arena, folder, (*file)->name, &context);
    }
    hr_partitions_free(self->stage.partitions);
    hr_dataset_stage_cleanup(&self->stage);
    hr_output_cleanup(&self->lock);
    if (self->made_folder)
        hr_storage_of(folder)->remove_folder(folder, &context);
}

static void sink_close(void *handle)
{
    sink *self = handle;
    if (!self)
        return;
    HR_EACH (each, &self->loads)
        close_load(&self->endpoint, *each);
    free(self);
}

/* Adds it, the first time. */
static hr_status find_load(sink *self, const hr_writing *writing, load **found, hr_error *err)
{
    hr_arena *arena = self->endpoint.arena;
    const char *folder;
    HR_TRY(hr_file_target_path(arena, self->endpoint.url, writing, &folder, err));
    HR_EACH (each, &self->loads)
        if (hr_text_equal((*each)->stage.folder, folder)) {
            *found = *each;
            return HR_OK;
        }
    *found = *HR_PUSH(arena, &self->loads) = HR_NEW(arena, load, 1);
    (*found)->stage = (hr_dataset_stage){folder, .lock = PTHREAD_MUTEX_INITIALIZER};
    return HR_OK;
}

/* What a killed run left lies in the folder or in its partitions. */
static hr_status remove_drafts(const hr_endpoint *endpoint, const char *pattern, hr_error *err)
{
    const hr_storage *storage = hr_storage_of(pattern);
    hr_file_infos partitions = {0};
    bool has_deeper =
        storage->remove_drafts(hr_format(endpoint->arena, "%spart-*.parquet", pattern), endpoint->context);
    HR_TRY(storage->list(endpoint->arena, hr_format(endpoint->arena, "%s*=*", pattern), endpoint->context, &partitions,
                         err));
    return partitions.count || has_deeper ? remove_drafts(endpoint, hr_format(endpoint->arena, "%s*=*/", pattern), err)
                                          : HR_OK;
}

static hr_status claim_folder(const hr_endpoint *endpoint, load *self, hr_error *err)
{
    hr_arena *arena = endpoint->arena;
    const char *folder = self->stage.folder;
    const hr_storage *storage = hr_storage_of(folder);
    hr_file_info info;
    HR_TRY(storage->stat(arena, folder, endpoint->context, &info, err));
    self->made_folder = info.type == HR_FILE_MISSING;
    HR_TRY(storage->make_folder(folder, err));
    HR_TRY(storage->resolve(arena, hr_format(arena, "%slock", folder), &self->lock, err));
    self->lock.label = folder;
    HR_TRY(storage->begin(&self->lock, endpoint->context, err));
    HR_TRY(remove_drafts(endpoint, hr_glob_escape(arena, folder), err));
    return hr_journal_recover(arena, folder, endpoint->context, err);
}

static hr_status sink_claim(void *handle, const hr_writings *targets, hr_error *err)
{
    sink *self = handle;
    load *found;
    if (targets->count > 1 && !strchr(self->endpoint.url, '*'))
        return hr_fail(err, HR_ERR_USAGE,
                       "a folder holds one table; put a * in its name, as in '%s*/', for each table's own",
                       self->endpoint.url);
    HR_EACH (target, targets)
        HR_TRY(find_load(self, *target, &found, err));
    HR_EACH (each, &self->loads)
        HR_TRY(claim_folder(&self->endpoint, *each, err));
    return HR_OK;
}

static const char *name_within(const load *self, const hr_file_info *file)
{
    return file->path + strlen(self->stage.folder);
}

/* A replace removes them all, so it must be sure that they are one table. */
static hr_status list_old_files(const hr_endpoint *endpoint, load *self, hr_error *err)
{
    self->old = (hr_file_infos){0};
    HR_TRY(hr_list_dataset(endpoint->arena, self->stage.folder, HR_LIST_TO_WRITE, endpoint->context, &self->old, err));
    HR_EACH (file, &self->old) {
        const char *name = name_within(self, file), *suffix = strrchr(name, '.');
        if (!hr_text_equal(suffix, ".parquet") ||
            hr_hive_parse(endpoint->arena, name).count != hr_count_byte(hr_span_of(name), '/'))
            return hr_fail(err, HR_ERR_USAGE,
                           "%s has %s, which is no Parquet file of its own table; give the table a folder of its own",
                           self->stage.folder, name);
    }
    return HR_OK;
}

static hr_hive_keys old_keys(hr_arena *arena, const load *self)
{
    return self->old.count ? hr_hive_parse(arena, name_within(self, self->old.items)) : (hr_hive_keys){0};
}

static hr_status read_old_footer(const hr_endpoint *endpoint, hr_arena *arena, const hr_file_info *file,
                                 hr_parquet_footer *footer, hr_error *err)
{
    HR_AUTO(hr_buffer) bytes = {0};
    if (hr_parquet_fetch_footer(arena, file, endpoint->context, &bytes, footer, err) != HR_OK)
        return hr_error_prepend(err, "%s: ", file->path);
    return HR_OK;
}

/* A file that cannot be read is left to `prepare` to refuse. */
static hr_fields find_stored(void *handle, const hr_writing *writing)
{
    const hr_endpoint *endpoint = &((sink *)handle)->endpoint;
    hr_parquet_footer footer;
    hr_fields fields = {0};
    if (writing->target.is_overwritten && writing->spec.mode != HR_MODE_REPLACE &&
        read_old_footer(endpoint, endpoint->arena, ((load *)writing->detail)->old.items, &footer, &(hr_error){0}) ==
            HR_OK)
        HR_EACH (column, &footer.schema.root.children)
            *HR_PUSH(endpoint->arena, &fields) = (hr_field){column->name, .type = column->type};
    return fields;
}

static hr_status sink_describe(void *handle, hr_writing *writing, hr_error *err)
{
    sink *self = handle;
    hr_target_info *target = &writing->target;
    load *found;
    HR_TRY(find_load(self, writing, &found, err));
    HR_TRY(list_old_files(&self->endpoint, found, err));
    const char *folder = found->stage.folder;
    writing->detail = found;
    *target = (hr_target_info){
        .table = {.label = folder, .relation = folder, .kind = "parquet"},
        .is_partitioned = old_keys(self->endpoint.arena, found).count > 0,
        .is_overwritten = found->old.count > 0,
        .record_file = hr_format(self->endpoint.arena, "%s_headrace_loads", folder),
        .decimals = &hr_columnar_decimals,
    };
    HR_EACH (file, &found->old)
        target->table.bytes += file->size;
    return HR_OK;
}

static hr_status sink_design_column(void *handle, const hr_column_spec *spec, hr_field *field, hr_remarks *remarks,
                                    hr_error *err)
{
    (void)remarks;
    const hr_endpoint *endpoint = &((sink *)handle)->endpoint;
    hr_column_spec wanted = *spec;
    wanted.is_native = hr_file_options_of(endpoint).native_types;
    return hr_parquet_design_column(endpoint->arena, &wanted, field, err);
}

/* Those of --partition-by, or else the folder's own. */
static hr_texts choose_keys(hr_arena *arena, const hr_writing *writing)
{
    hr_texts names = {0};
    hr_hive_keys old = old_keys(arena, writing->detail);
    if (writing->spec.options->partition_by) {
        names = hr_split(arena, writing->spec.options->partition_by, ',');
        HR_EACH (name, &names)
            *name = hr_unquote(arena, *name);
        return names;
    }
    HR_EACH (key, &old)
        *HR_PUSH(arena, &names) = key->name;
    return names;
}

/* Readers take a folder for one table, and some would silently leave out the columns that differ. */
static hr_status check_likeness(const hr_endpoint *endpoint, const load *self, hr_error *err)
{
    const hr_dataset_stage *stage = &self->stage;
    hr_parquet_footer old;
    HR_TRY(read_old_footer(endpoint, endpoint->arena, self->old.items, &old, err));
    hr_hive_keys keys = old_keys(endpoint->arena, self);
    bool is_alike = keys.count == stage->keys.count && old.schema.root.children.count == stage->stored.count;
    for (size_t i = 0; is_alike && i < keys.count; i++)
        is_alike = hr_text_equal(keys.items[i].name, stage->fields->items[stage->keys.items[i]].name);
    HR_EACH (column, &stage->schema.root.children) {
        const hr_parquet_node *stored = hr_parquet_find_column(&old.schema, column->name);
        if (stored && !hr_parquet_merge_types(endpoint->arena, stored->type, column->type))
            return hr_fail(err, HR_ERR_USAGE,
                           "column \"%s\" would have another type than in %s; match it with --type or --native-types, "
                           "or use --mode replace",
                           column->name, self->old.items->path);
        is_alike &= stored != NULL;
    }
    if (!is_alike)
        return hr_fail(err, HR_ERR_USAGE,
                       "the new files would have other columns or partitions than %s; match them with --columns and "
                       "--partition-by, or use --mode replace",
                       self->old.items->path);
    return HR_OK;
}

/* A file beside the table's, such as customers.parquet, may be another table, whatever its columns. */
static hr_status check_removal(const load *self, hr_error *err)
{
    HR_EACH (file, &self->old) {
        const char *name = name_within(self, file);
        if (!hr_text_starts(name, "part-") && !strchr(name, '/'))
            return hr_fail(err, HR_ERR_USAGE,
                           "%s may be another table, since its name does not start with part-; give the table a "
                           "folder of its own, or remove or rename that file",
                           file->path);
    }
    return HR_OK;
}

static hr_status check_options(const hr_writing *writing, const hr_texts *keys, hr_error *err)
{
    hr_mode mode = writing->spec.mode;
    if (mode != HR_MODE_APPEND && mode != HR_MODE_REPLACE && (mode != HR_MODE_REPLACE_PARTITIONS || !keys->count))
        return hr_fail(err, HR_ERR_USAGE,
                       "a folder can be replaced or appended to, or have the partitions of --partition-by replaced; "
                       "--mode %s does not apply",
                       hr_mode_names[mode]);
    if (hr_writing_needs_database(writing) || writing->spec.options->order_by || writing->spec.options->engine)
        return hr_fail(err, HR_ERR_USAGE,
                       "--direct, --stage, --keep-stage, --in-place, --pre-sql, --post-sql, --order-by and --engine do "
                       "not apply to a folder");
    return HR_OK;
}

static hr_status sink_prepare(void *handle, hr_writing *writing, hr_error *err)
{
    const hr_endpoint *endpoint = &((sink *)handle)->endpoint;
    hr_arena *arena = endpoint->arena;
    hr_strategy *strategy = &writing->strategy;
    load *self = writing->detail;
    hr_mode mode = writing->spec.mode;
    hr_texts keys = choose_keys(arena, writing);
    HR_TRY(check_options(writing, &keys, err));
    HR_TRY(hr_dataset_design(endpoint, writing, &keys, &self->stage, err));
    if (mode == HR_MODE_REPLACE)
        HR_TRY(check_removal(self, err));
    else if (self->old.count)
        HR_TRY(check_likeness(endpoint, self, err));
    strategy->stage = self->stage.folder;
    strategy->reason = "plain files appear one by one, so a reader may see some new ones beside the old";
    if (hr_storage_of(self->stage.folder)->is_remote)
        strategy->reason = hr_format(arena, "%s; for one step, load delta:%s", strategy->reason, self->stage.folder);
    hr_script_format(arena, &strategy->script, HR_PHASE_STAGE, "write hidden files of up to %s%s%s",
                     hr_format_bytes(arena, self->stage.file_bytes), keys.count ? ", in a folder for each " : "",
                     hr_join(arena, &keys, " and "));
    hr_script_add(arena, &strategy->script, HR_PHASE_WRITE, "give them their names");
    if (self->old.count && mode != HR_MODE_APPEND)
        hr_script_add(arena, &strategy->script, HR_PHASE_DELETE_LATE,
                      mode == HR_MODE_REPLACE ? "remove the old files" : "remove the old files of their partitions");
    return HR_OK;
}

static hr_status seal_stage(void *handle, hr_writing *writing, hr_error *err)
{
    const hr_context *context = ((sink *)handle)->endpoint.context;
    load *self = writing->detail;
    HR_TRY(hr_dataset_seal(&self->stage, context, err));
    if (self->stage.files.count || (self->old.count && writing->spec.mode != HR_MODE_REPLACE))
        return HR_OK;
    /* Readers learn the columns of an empty table from a file without rows. */
    HR_AUTO(hr_file_series) series = {0};
    hr_hive_keys nulls = {0};
    HR_EACH (index, &self->stage.keys)
        *HR_PUSH(&self->stage.arena, &nulls) = (hr_hive_key){self->stage.fields->items[*index].name};
    hr_file_series_begin(&series, &self->stage, hr_hive_folder(&self->stage.arena, &nulls), 0, context);
    return hr_file_series_end(&series, true, err);
}

static hr_status open_stage(void *handle, const hr_writing *writing, void **source, hr_error *err)
{
    const hr_endpoint *endpoint = &((sink *)handle)->endpoint;
    const hr_dataset_stage *stage = writing->detail;
    hr_texts drafts = {0};
    HR_EACH (file, &stage->files)
        *HR_PUSH(endpoint->arena, &drafts) = (*file)->output.draft;
    return hr_file_source_open_listed(endpoint, stage->folder, &drafts, (hr_file_source **)source, err);
}

/* The same for any way of escaping it or of writing its values: another program's month=01 is our month=1. */
static const char *partition_of(hr_arena *arena, const hr_dataset_stage *stage, hr_hive_keys keys)
{
    HR_EACH (key, &keys) {
        const hr_field *field = hr_fields_find(stage->fields, key->name);
        const char *ours = field && key->value ? hr_hive_respell(arena, key->value, field->type) : NULL;
        if (ours)
            key->value = ours;
    }
    return hr_hive_folder(arena, &keys);
}

static hr_status read_old_keys(const hr_endpoint *endpoint, const load *self, const hr_file_info *file,
                               hr_hive_keys *keys, hr_error *err)
{
    HR_AUTO(hr_arena) scratch = {0};
    hr_parquet_footer footer = {0};
    *keys = hr_hive_parse(endpoint->arena, name_within(self, file));
    if (strstr(name_within(self, file), HR_HIVE_PLAIN_NULL))
        HR_TRY(read_old_footer(endpoint, &scratch, file, &footer, err));
    if (footer.has_plain_null_folders)
        hr_hive_take_plain_nulls(keys);
    return HR_OK;
}

static hr_status list_changes(const hr_endpoint *endpoint, const hr_writing *writing, hr_journal *journal,
                              hr_error *err)
{
    hr_arena *arena = endpoint->arena;
    load *self = writing->detail;
    hr_text_map partitions = {0};
    *journal = (hr_journal){self->stage.folder};
    HR_EACH (file, &self->stage.files) {
        *HR_PUSH(arena, &journal->added) = (*file)->name;
        hr_text_map_add(arena, &partitions, partition_of(arena, &self->stage, hr_hive_parse(arena, (*file)->name)),
                        *file);
    }
    if (writing->spec.mode == HR_MODE_APPEND && !writing->spec.must_be_empty)
        return HR_OK;
    HR_TRY(list_old_files(endpoint, self, err));
    if (writing->spec.must_be_empty && self->old.count)
        return hr_fail(err, HR_ERR_USAGE,
                       "%s has gained files during the load, so nothing was published; choose a --mode",
                       self->stage.folder);
    HR_TRY(check_removal(self, err));
    HR_EACH (file, &self->old) {
        hr_hive_keys keys = {0};
        if (writing->spec.mode != HR_MODE_REPLACE)
            HR_TRY(read_old_keys(endpoint, self, file, &keys, err));
        if (writing->spec.mode == HR_MODE_REPLACE ||
            hr_text_map_get(&partitions, partition_of(arena, &self->stage, keys)))
            *HR_PUSH(arena, &journal->removed) = name_within(self, file);
    }
    return HR_OK;
}

static hr_status commit_file(void *stage, size_t index, const hr_context *context, hr_error *err)
{
    (void)context;
    hr_output *output = &((hr_dataset_stage *)stage)->files.items[index]->output;
    return output->storage->commit(output, err);
}

static hr_status publish_folder(const hr_endpoint *endpoint, hr_writing *writing, hr_error *err)
{
    const hr_context context = hr_context_unstoppable(endpoint->context, endpoint->context->timeout);
    const hr_dataset_stage *stage = writing->detail;
    hr_journal journal;
    hr_output *lock = &((load *)writing->detail)->lock;
    /* In a bucket this proves that the lock is still ours. */
    HR_TRY(lock->storage->finish(lock, err));
    HR_TRY(list_changes(endpoint, writing, &journal, err));
    HR_TRY(hr_journal_write(endpoint->arena, &journal, &context, err));
    if (hr_run_tasks(stage->files.count, lock->storage->requests_at_once, commit_file, writing->detail, &context,
                     err) != HR_OK) {
        if (hr_journal_settle(endpoint->arena, &journal, false, &context, &(hr_error){0}) != HR_OK)
            hr_error_append(err, "; %s may have some of the new files, until the next run", stage->folder);
        return err->status;
    }
    writing->result.is_published = true;
    if (hr_journal_settle(endpoint->arena, &journal, true, &context, err) != HR_OK)
        return hr_error_prepend(err, "the new files are there, and the next run completes their publish: ");
    return HR_OK;
}

static hr_status sink_publish(void *handle, hr_writing *const *writings, size_t count, hr_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (publish_folder(&((sink *)handle)->endpoint, writings[i], err) != HR_OK)
            return i ? hr_error_append(err, "; %zu other folders were published", i) : err->status;
    return HR_OK;
}

static const hr_sink_ops sink_ops = {
    .open = sink_open,
    .claim = sink_claim,
    .describe.each = sink_describe,
    .design_column = sink_design_column,
    .prepare.each = sink_prepare,
    .stage.create.each = hr_dataset_create_stage,
    .stage.seal.each = seal_stage,
    .stage.open = open_stage,
    .writer = &hr_dataset_writer_ops,
    .publish = sink_publish,
    .find_stored = find_stored,
    .close = sink_close,
    .lays_out_tables = true,
};

static bool takes_path(const char *address)
{
    return hr_is_file_path(address) && address[strlen(address) - 1] == '/';
}

const hr_connector hr_dataset_connector = {
    .schemes = (const char *const[]){NULL},
    .name = "folder",
    .takes_path = takes_path,
    .capabilities = HR_IS_ONE_TABLE | HR_KEEPS_ORDER,
    .source = &hr_file_source_ops,
    .sink = &sink_ops,
};
