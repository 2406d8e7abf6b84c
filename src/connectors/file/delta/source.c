/* The log says which files a version has. They are then shared out and read as any others. */
#include "connectors/file/delta/source.h"

#include <stdlib.h>

#include "connectors/file/delta/options.h"
#include "connectors/file/delta/partition_zone.h"
#include "connectors/file/delta/scan.h"
#include "connectors/file/formats.h"
#include "connectors/file/reader.h"
#include "connectors/file/slices.h"

typedef struct source {
    hr_file_source files;
    const hr_delta_table *table;
    hr_delta_table own;
    uint64_t rows;
    /* A target with a * in its address is no table itself. Each one that is asked for gets a source of its own. */
    HR_LIST(struct source *) members;
} source;

static hr_status begin_file(hr_file_reader *reader, hr_error *err)
{
    hr_delta_scan *scan = reader->decoder = HR_NEW(&reader->arena, hr_delta_scan, 1);
    *scan = (hr_delta_scan){((const source *)reader->source)->table, &reader->reading->fields, reader->context};
    return hr_delta_scan_open(scan, reader->file->detail, reader->part_start, reader->part_end, err);
}

static hr_status read_batch(hr_file_reader *reader, hr_batch *batch, hr_error *err)
{
    return hr_delta_scan_read(reader->decoder, batch, err);
}

static void close_file(void *scan)
{
    hr_delta_scan_cleanup(scan);
}

static const hr_format_reader file_reader = {
    .begin = begin_file, .read = read_batch, .close = close_file, .has_constant_files = true};

static source *new_source(const hr_endpoint *endpoint)
{
    source *self = hr_alloc(sizeof *self);
    self->files = (hr_file_source){*endpoint, endpoint->arena, .ops = &file_reader, .lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

static void add_files(source *self, const hr_delta_files *files)
{
    /* A smaller one has seldom more than one row group. */
    enum { LARGE_FILE = 16 << 20 };
    hr_arena *arena = self->files.arena;
    const hr_file_format *parquet = hr_file_format_at(hr_file_format_index("parquet"));
    hr_delta_count_rows(files, &self->rows);
    HR_EACH (file, files) {
        const char *path = hr_format(arena, "%s%s", self->table->folder, (*file)->name);
        *HR_PUSH(arena, &self->files.files) =
            (hr_file){{path, HR_FILE_REGULAR, (*file)->size},    path,           parquet, .is_seekable = true,
                      .can_be_cut = (*file)->size >= LARGE_FILE, .detail = *file};
    }
}

void *hr_delta_source_of_files(const hr_delta_table *table, const hr_fields *fields, const hr_delta_files *files)
{
    source *self = new_source(table->endpoint);
    self->table = table;
    self->files.fields = *fields;
    add_files(self, files);
    return self;
}

hr_status hr_delta_check_address(const hr_endpoint *endpoint, hr_error *err)
{
    const char *path = endpoint->url + strlen(HR_DELTA_PREFIX);
    bool is_url = strstr(path, "://") != NULL;
    if (!*path || hr_text_starts(path, "//") || (is_url && hr_storage_of(path) == &hr_local_storage))
        return hr_fail(err, HR_ERR_USAGE,
                       "the %s must name a table's folder, as in delta:lake/orders or delta:s3://bucket/orders",
                       endpoint->role);
    return HR_OK;
}

static hr_status source_open(const hr_endpoint *endpoint, void **handle, hr_error *err)
{
    source *self = *handle = new_source(endpoint);
    hr_amount as_of = hr_delta_options_of(endpoint)->as_of;
    hr_delta_schema schema;
    HR_TRY(hr_delta_check_address(endpoint, err));
    if (endpoint->table_options->declare && hr_text_equal(endpoint->role, "source"))
        return hr_fail(err, HR_ERR_USAGE,
                       "a Delta table states its types, so --declare does not apply; --type sets the target's");
    if (hr_text_equal(endpoint->role, "target") && strchr(endpoint->url, '*'))
        return HR_OK;
    hr_delta_table_init(&self->own, &self->files.endpoint, endpoint->url);
    self->table = &self->own;
    bool is_old = as_of.given && hr_text_equal(endpoint->role, "source");
    HR_TRY(hr_delta_table_load(&self->own, is_old ? (int64_t)HR_MIN(as_of.value, 1e18) : -1, err));
    if (self->own.snapshot.version < 0)
        return hr_fail(err, HR_ERR_USAGE, "there is no Delta table at %s: %s_delta_log has no commit", self->own.label,
                       self->own.folder);
    HR_TRY(hr_delta_table_describe(&self->own, false, &schema, &self->files.fields, err));
    HR_TRY(hr_delta_find_zones(&self->own, &self->files.fields, err));
    hr_delta_files live = hr_delta_live_files(&self->own.snapshot);
    add_files(self, &live);
    return HR_OK;
}

static void source_close(void *handle)
{
    source *self = handle;
    if (!self)
        return;
    HR_EACH (member, &self->members)
        source_close(*member);
    hr_delta_table_cleanup(&self->own);
    free(self);
}

static void add_table(source *self, hr_tables *tables)
{
    const char *label = self->table->label, *slash = strrchr(label, '/');
    hr_table *table = HR_PUSH(self->files.arena, tables);
    *table = (hr_table){.name = slash ? slash + 1 : label + strlen(HR_DELTA_PREFIX),
                        .label = label,
                        .relation = label,
                        .kind = "Delta table",
                        .rows = self->rows};
    HR_EACH (file, &self->files.files)
        table->bytes += file->info.size;
}

static hr_status add_member(source *self, const char *address, hr_tables *tables, hr_error *err)
{
    hr_arena *arena = self->files.arena;
    hr_endpoint endpoint = self->files.endpoint;
    hr_supply supply = {NULL, hr_file_slice, &hr_file_reader_ops};
    if (!address || !hr_text_starts(address, HR_DELTA_PREFIX) || strchr(address, '*'))
        return hr_fail(err, HR_ERR_USAGE, "%s stands for several tables; name one of them", endpoint.url);
    endpoint.url = address;
    hr_status status = source_open(&endpoint, &supply.handle, err);
    *HR_PUSH(arena, &self->members) = supply.handle;
    HR_TRY(status);
    add_table(supply.handle, tables);
    tables->items[tables->count - 1].supply = hr_arena_copy(arena, &supply, sizeof supply);
    return HR_OK;
}

static hr_status source_find(void *handle, const char *name, hr_tables *tables, hr_error *err)
{
    source *self = handle;
    if (!self->table)
        return add_member(self, name, tables, err);
    add_table(self, tables);
    return HR_OK;
}

static hr_status source_describe(void *handle, hr_tables *tables, hr_error *err)
{
    (void)err;
    HR_EACH (table, tables)
        table->fields = ((source *)(table->supply ? table->supply->handle : handle))->files.fields;
    return HR_OK;
}

const hr_source_ops hr_delta_source_ops = {.open = source_open,
                                           .find = source_find,
                                           .describe = source_describe,
                                           .slice = hr_file_slice,
                                           .close = source_close,
                                           .reader = &hr_file_reader_ops};
