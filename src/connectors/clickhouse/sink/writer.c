/* The server gives up on a request that is silent for 30 seconds, and no request can raise that. So an INSERT starts
 * only with a batch in hand, and ends whenever the source falls silent. */
#include "connectors/clickhouse/sink/writer.h"

#include <stdlib.h>

#include "connectors/clickhouse/common/types.h"
#include "connectors/clickhouse/sink/load.h"
#include "connectors/common/native.h"

/* A process that loads for another's run learns that the run is over only when its INSERT is killed. The server says so
 * at the INSERT's end, so such a process ends its INSERTs this often. */
enum { SHARED_INSERT_SECONDS = 5 };

enum { MOST_DELETED_BYTES = 2 << 20 };

typedef struct writer {
    hr_ch_sink *sink;
    hr_ch_client *client;
    const hr_context *context;
    hr_http *http;
    hr_buffer bytes;

    /* The slice under way. */
    const hr_writing *writing;
    size_t slice;
    unsigned attempt;
    hr_buffer table; /* for SQL: the stage, or a table for this attempt alone */
    bool is_stage, table_exists;

    /* Of a batch of changes. The keys that it deletes wait until the INSERT of its other rows has ended. */
    hr_change_splitter splitter;
    hr_buffer deleted;
    uint64_t deleted_rows;

    /* The INSERT under way, if it has rows. */
    uint64_t rows;
    double began;
    hr_arena arena;
    hr_native_layout layout;
} writer;

static hr_status writer_open(void *sink, const hr_context *context, void **handle, hr_error *err)
{
    (void)err;
    writer *self = *handle = hr_alloc(sizeof *self);
    self->sink = sink;
    self->client = &self->sink->client;
    self->context = context;
    self->http = hr_http_new(&self->client->server, context);
    return HR_OK;
}

static void writer_close(void *handle)
{
    writer *self = handle;
    if (!self)
        return;
    hr_http_free(self->http);
    hr_buffer_cleanup(&self->bytes);
    hr_buffer_cleanup(&self->table);
    hr_buffer_cleanup(&self->deleted);
    hr_change_splitter_cleanup(&self->splitter);
    hr_arena_cleanup(&self->arena);
    free(self);
}

static void begin_insert(writer *self, const char *table, hr_fields fields)
{
    hr_arena *arena = &self->arena;
    self->began = hr_now();
    self->layout = hr_fields_native_layout(arena, &fields);
    /* In the body, the statement can be longer than a proxy lets a URL be. */
    hr_buffer_printf(&self->bytes, "INSERT INTO %s (%s) FORMAT Native\n", table,
                     hr_sql_field_names(arena, &hr_ch_dialect, &fields));
    hr_log(self->context, HR_LEVEL_DEBUG, "%s: %s", self->client->endpoint.role, hr_buffer_text(&self->bytes));

    /* A column that travels as another type needs the server's lenient cast. That cannot harm the other columns, which
     * have exactly the target's types. */
    const char *casts = "";
    for (size_t i = 0; i < self->layout.count; i++)
        if (!hr_text_equal(self->layout.columns[i].type_name, fields.items[i].declared))
            casts = "&input_format_native_allow_types_conversion=1";
    /* The server gathers max_query_size bytes of the body before it starts. */
    const char *size = strstr(self->client->parameters, "&max_query_size=")
                           ? hr_format(arena, "&max_query_size=%zu", self->bytes.size + 1024)
                           : "";
    hr_http_post_streamed(
        self->http, hr_ch_new_query(self->client, arena, hr_format(arena, "&wait_end_of_query=1%s%s", casts, size)),
        self->client->compression);
}

static hr_status confirm_insert(writer *self, hr_error *err)
{
    static const char key[] = "\"written_rows\":\"";
    self->bytes.size = 0;
    HR_TRY(hr_ch_finish(self->client, self->http, &self->bytes, err));
    const char *summary = hr_http_header(self->http, "X-ClickHouse-Summary");
    const char *written = summary ? strstr(summary, key) : NULL;
    uint64_t sent = self->rows, confirmed = hr_cell_count(written ? written + strlen(key) : NULL);
    self->rows = 0;
    /* The count includes the rows of the target's materialized views, and of its shards. */
    return hr_sql_confirm_rows("in the INSERT", sent, self->writing->spec.direct ? HR_MIN(confirmed, sent) : confirmed,
                               err);
}

static const char *slice_table(hr_arena *arena, const hr_writing *writing, size_t slice, unsigned attempt)
{
    return hr_format(arena, "%s_%zu_%u", hr_ch_load_of(writing)->prefix, slice, attempt);
}

void hr_ch_accept_slice(void *handle, hr_writing *writing, size_t slice, unsigned attempt)
{
    hr_ch_sink *sink = handle;
    HR_LOCK(&sink->lock);
    const char *name = slice_table(&sink->slice_arena, writing, slice, attempt);
    *HR_PUSH(&sink->slice_arena, &hr_ch_load_of(writing)->slice_tables) = name;
}

static hr_status create_slice_table(writer *self, hr_error *err)
{
    const char *table = hr_buffer_text(&self->table);
    const char *sql = hr_format(&self->arena, "CREATE TABLE %s AS %s", table, self->writing->strategy.stage);
    self->table_exists = true;
    HR_TRY(hr_ch_query_on(self->client, self->http, sql, err));
    hr_texts hiding = hr_ch_hiding_statements(self->client, &self->arena, table);
    HR_EACH (statement, &hiding)
        HR_TRY(hr_ch_query_on(self->client, self->http, *statement, err));
    return HR_OK;
}

static hr_status writer_begin(void *handle, const hr_writing *writing, size_t slice, unsigned attempt, hr_error *err)
{
    writer *self = handle;
    hr_ch_load *load = writing->detail;
    /* Every replica has the stage, and each has only the rows that were sent to it. */
    if (hr_ch_replicates(self->client, writing->target.table.schema))
        HR_TRY(hr_ch_connect_to_node(self->client, self->context, &self->http, err));
    bool may_abandon_stage =
        writing->result.has_one_slice && !writing->spec.keep_stage && !writing->spec.stage_is_named;
    self->writing = writing;
    self->slice = slice;
    self->attempt = attempt;
    self->table.size = 0;
    self->table_exists = self->is_stage = !load->uses_slice_tables || (may_abandon_stage && !attempt);
    if (self->is_stage) {
        hr_buffer_puts(&self->table, writing->strategy.stage);
        return HR_OK;
    }
    hr_buffer_printf(&self->table, "%s.%s", hr_sql_name(&self->arena, &hr_ch_dialect, writing->target.table.schema),
                     slice_table(&self->arena, writing, slice, attempt));
    if (!may_abandon_stage)
        return HR_OK;
    /* This table is to become the stage, so it must exist even if it gets no row. */
    load->has_abandoned_stage = true;
    return create_slice_table(self, err);
}

static bool allows_uneven_arrays(const hr_ch_client *client, const hr_writing *writing)
{
    const hr_ch_table *target = hr_ch_table_of(&writing->target.table);
    return writing->target.exists ? strstr(target->engine_full, "share_nested_offsets") != NULL
                                  : hr_ch_nested_setting(client, &writing->spec.fields) != NULL;
}

static size_t array_length(const hr_column *column, size_t row)
{
    return hr_column_start(column, row + 1) - hr_column_start(column, row);
}

/* The server refuses a Nested column whose arrays differ in length, but only once it has gathered a million rows. */
static hr_status check_nested(const hr_ch_client *client, const hr_writing *writing, const hr_batch *batch,
                              hr_error *err)
{
    const hr_field *fields = writing->spec.fields.items;
    for (size_t i = 0; i < writing->spec.fields.count; i++) {
        size_t first = hr_ch_first_nested_member(&writing->spec.fields, i);
        if (first == i || fields[i].form == HR_FORM_OPAQUE || fields[first].form == HR_FORM_OPAQUE ||
            allows_uneven_arrays(client, writing))
            continue;
        for (size_t row = 0; row < batch->rows; row++) {
            size_t expected = array_length(&batch->columns[first], row), found = array_length(&batch->columns[i], row);
            if (expected != found)
                return hr_fail(err, HR_ERR_DATA,
                               "column \"%s\" has an array of %zu where \"%s\" has one of %zu; " HR_CH_NESTED_ADVICE,
                               fields[i].name, found, fields[first].name, expected);
        }
    }
    return HR_OK;
}

static hr_status writer_pause(void *handle, hr_error *err)
{
    writer *self = handle;
    if (!self->rows)
        return HR_OK;
    HR_TRY(hr_http_send(self->http, hr_span_of(""), true, err));
    return confirm_insert(self, err);
}

static hr_status write_rows(writer *self, const hr_batch *batch, hr_error *err)
{
    self->bytes.size = 0;
    if (!self->table_exists)
        HR_TRY(create_slice_table(self, err));
    if (!self->rows) {
        hr_arena_cleanup(&self->arena);
        begin_insert(self, hr_buffer_text(&self->table), hr_ch_staged_fields(&self->arena, self->writing));
    }
    self->rows += batch->rows;
    hr_native_encode(&self->layout, batch, &self->bytes);
    hr_ch_load_of(self->writing)->sent_bytes += self->bytes.size;
    HR_TRY(hr_http_send(self->http, hr_buffer_span(&self->bytes), false, err));
    if (hr_http_answered(self->http))
        return confirm_insert(self, err);
    bool is_due = self->client->endpoint.shared && hr_now() - self->began > SHARED_INSERT_SECONDS;
    return is_due ? writer_pause(self, err) : HR_OK;
}

/* A slice that is tried again adds its keys again, which does no harm. */
static hr_status send_deleted_keys(writer *self, hr_error *err)
{
    HR_TRY(writer_pause(self, err));
    if (!self->deleted_rows)
        return HR_OK;
    self->bytes.size = 0;
    begin_insert(self, hr_ch_load_of(self->writing)->deleted_keys,
                 hr_change_part_fields(&self->arena, &self->writing->spec, HR_DELETED_KEYS));
    hr_buffer_append(&self->bytes, self->deleted.data, self->deleted.size);
    self->rows = self->deleted_rows;
    self->deleted.size = self->deleted_rows = 0;
    HR_TRY(hr_http_send(self->http, hr_buffer_span(&self->bytes), true, err));
    return confirm_insert(self, err);
}

static hr_status write_changes(writer *self, const hr_batch *batch, hr_error *err)
{
    const hr_load_spec *spec = &self->writing->spec;
    hr_batch keys = hr_change_part_of(&self->splitter, spec, HR_DELETED_KEYS, batch);
    if (keys.rows) {
        HR_AUTO(hr_arena) arena = {0};
        hr_fields fields = hr_change_part_fields(&arena, spec, HR_DELETED_KEYS);
        hr_native_layout layout = hr_fields_native_layout(&arena, &fields);
        hr_native_encode(&layout, &keys, &self->deleted);
        self->deleted_rows += keys.rows;
    }
    if (self->deleted.size > MOST_DELETED_BYTES)
        HR_TRY(send_deleted_keys(self, err));
    hr_batch rows = hr_change_part_of(&self->splitter, spec, HR_NEW_ROWS, batch);
    return rows.rows ? write_rows(self, &rows, err) : HR_OK;
}

static hr_status writer_write(void *handle, const hr_batch *batch, hr_error *err)
{
    writer *self = handle;
    HR_TRY(check_nested(self->client, self->writing, batch, err));
    return hr_ch_load_of(self->writing)->deleted_keys ? write_changes(self, batch, err) : write_rows(self, batch, err);
}

static hr_status writer_commit(void *handle, hr_error *err)
{
    writer *self = handle;
    HR_TRY(send_deleted_keys(self, err));
    if (!self->is_stage && self->table_exists)
        hr_ch_accept_slice(self->sink, (hr_writing *)self->writing, self->slice, self->attempt);
    return HR_OK;
}

const hr_writer_ops hr_ch_writer_ops = {.open = writer_open,
                                        .begin = writer_begin,
                                        .write = writer_write,
                                        .pause = writer_pause,
                                        .commit = writer_commit,
                                        .close = writer_close};
