#include "connectors/file/delta/load.h"

#include <ctype.h>
#include <stdlib.h>

#include "connectors/file/dataset/design.h"
#include "connectors/file/dataset/partitions.h"
#include "connectors/file/delta/partition_zone.h"
#include "core/base/json_writer.h"
#include "core/base/random.h"
#include "formats/delta/statistics.h"

hr_status hr_delta_design_stage(hr_delta_load *self, hr_writing *writing, hr_dataset_stage *stage, hr_error *err)
{
    const hr_endpoint *endpoint = self->table.endpoint;
    *stage =
        (hr_dataset_stage){self->table.folder, .summarise = hr_delta_statistics, .lock = PTHREAD_MUTEX_INITIALIZER};
    HR_TRY(hr_dataset_design(endpoint, writing, &self->table.partition_columns, stage, err));
    stage->is_verified = false; /* the files need no drafts to be read */
    /* A run can make several loads in a second, so its own number would not do. */
    stage->prefix =
        hr_format(endpoint->arena, HR_DELTA_FILE_PREFIX "%.*s%s", (int)(strlen(stage->prefix) - strlen(endpoint->run)),
                  stage->prefix, hr_random_nonce(endpoint->arena));
    return HR_OK;
}

static hr_status respell(const hr_delta_load *self, hr_arena *arena, const hr_zone *zone, hr_hive_key *key,
                         hr_error *err)
{
    const hr_field *field = hr_fields_find(&self->columns, key->name);
    if (hr_delta_respell_partition_value(arena, field->type, zone, &key->value))
        return HR_OK;
    return hr_fail(err, HR_ERR_DATA, "column \"%s\": \"%.100s\" cannot be the value of a partition of %s", key->name,
                   key->value, self->table.label);
}

hr_status hr_delta_partition_of(const hr_delta_load *self, hr_arena *arena, const hr_delta_file *file,
                                const char **folder, hr_error *err)
{
    hr_hive_keys keys = {0};
    HR_EACH (name, &self->table.partition_columns) {
        hr_hive_key *key = HR_PUSH(arena, &keys);
        key->name = *name;
        HR_TRY(hr_delta_find_partition(arena, file, hr_fields_find(&self->columns, *name), &key->value, err));
        HR_TRY(respell(self, arena, file->zone, key, err));
    }
    *folder = hr_hive_folder(arena, &keys);
    return HR_OK;
}

/* The log has a path as a URI. */
static const char *escape_path(hr_arena *arena, const char *name)
{
    HR_AUTO(hr_buffer) path = {0};
    for (const uint8_t *at = (const uint8_t *)name; *at; at++)
        hr_buffer_printf(&path, *at < 0x80 && (isalnum(*at) || strchr("-._~/=", *at)) ? "%c" : "%%%02X", *at);
    return hr_text_from(arena, &path);
}

static hr_status write_add(hr_delta_load *self, const hr_dataset_file *file, hr_buffer *json, hr_error *err)
{
    HR_AUTO(hr_arena) arena = {0};
    hr_hive_keys keys = hr_hive_parse(&arena, file->name);
    hr_json_open(json, NULL, '{');
    hr_json_text(json, "path", escape_path(&arena, file->name));
    hr_json_open(json, "partitionValues", '{');
    HR_EACH (key, &keys) {
        if (hr_text_equal(key->value, ""))
            return hr_fail(
                err, HR_ERR_DATA,
                "column \"%s\" has the empty text, which Delta would read as NULL in a partition; replace it "
                "in a --query, or partition by another column",
                key->name);
        HR_TRY(respell(self, &arena, NULL, key, err));
        hr_json_text(json, key->name, key->value);
    }
    hr_buffer_put(json, '}');
    hr_json_count(json, "size", file->output.size);
    hr_json_count(json, "modificationTime", (uint64_t)hr_microseconds_now() / 1000);
    hr_json_bool(json, "dataChange", true);
    hr_json_text(json, "stats", file->summary);
    hr_buffer_put(json, '}');
    return HR_OK;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(hr_dataset_file *const *)a)->name, (*(hr_dataset_file *const *)b)->name);
}

hr_status hr_delta_list_stage(hr_delta_load *self, hr_dataset_stage *stage, size_t first, hr_delta_files *files,
                              hr_error *err)
{
    hr_arena *arena = &self->table.arena;
    /* By their names, the rows are in the source's order. */
    if (first < stage->files.count)
        qsort((void *)(stage->files.items + first), stage->files.count - first, sizeof(hr_dataset_file *),
              compare_names);
    for (size_t i = first; i < stage->files.count; i++) {
        HR_AUTO(hr_buffer) json = {0};
        const hr_dataset_file *written = stage->files.items[i];
        HR_TRY(write_add(self, written, &json, err));
        hr_delta_file *file = *HR_PUSH(arena, files) = HR_NEW(arena, hr_delta_file, 1);
        *file = (hr_delta_file){written->name, hr_json_document(hr_span_of(hr_text_from(arena, &json))),
                                .size = written->output.size};
    }
    return HR_OK;
}

void hr_delta_keep_stage(hr_delta_load *self, hr_delta_changes *changes)
{
    HR_EACH (file, &self->staged)
        *HR_PUSH(&self->table.arena, &changes->added) = *file;
}

static void remove_uncommitted(hr_delta_load *self, const hr_dataset_stage *stage, const hr_context *context)
{
    hr_delta_table *table = &self->table;
    HR_EACH (file, &stage->files) {
        hr_output_cleanup(&(*file)->output);
        if (hr_text_map_get(&self->committed, (*file)->name))
            continue;
        /* What stays is left to a vacuum. So are empty folders, which another writer may be about to use. */
        const char *path = hr_format(&table->arena, "%s%s", table->folder, (*file)->name);
        if (table->storage->remove(path, context, &(hr_error){0}) != HR_OK)
            break;
    }
}

static void free_stage(hr_dataset_stage *stage)
{
    hr_partitions_free(stage->partitions);
    hr_dataset_stage_cleanup(stage);
}

void hr_delta_load_cleanup(hr_delta_load *self)
{
    hr_context context = hr_context_for_cleanup(self->table.endpoint->context);
    /* The committed names are in both stages' memory, so neither is freed before this is done. */
    remove_uncommitted(self, &self->stage, &context);
    remove_uncommitted(self, &self->rewritten, &context);
    free_stage(&self->stage);
    free_stage(&self->rewritten);
    hr_delta_condition_cleanup(&self->scope);
    hr_delta_table_cleanup(&self->table);
}
