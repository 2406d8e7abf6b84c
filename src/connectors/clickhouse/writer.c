/* The server gives up on a request that is silent for 30 seconds, and no request can raise that. So an INSERT starts
 * only with a batch in hand, and ends whenever the source falls silent. */
#include "connectors/clickhouse/writer.h"

#include <stdlib.h>

#include "connectors/clickhouse/catalog.h"

typedef struct writer {
    hr_ch_client *client;
    const hr_context *context;
    hr_http *http;
    hr_buffer bytes;
    const hr_writing *writing;

    /* The INSERT under way, if it has rows. */
    uint64_t rows;
    hr_arena arena;
    hr_native_layout layout;
} writer;

hr_status hr_ch_writer_open(void *sink, const hr_context *context, void **handle, hr_error *err)
{
    (void)err;
    writer *self = *handle = hr_alloc(sizeof *self);
    self->client = sink;
    self->context = context;
    self->http = hr_http_new(&self->client->server, context);
    return HR_OK;
}

void hr_ch_writer_close(void *handle)
{
    writer *self = handle;
    if (!self)
        return;
    hr_http_free(self->http);
    hr_buffer_cleanup(&self->bytes);
    hr_arena_cleanup(&self->arena);
    free(self);
}

static void begin_insert(writer *self, const hr_writing *writing)
{
    hr_arena *arena = &self->arena;
    hr_arena_cleanup(arena);
    self->layout = hr_ch_layout(arena, &writing->fields);
    /* Every other column has the target's very type, so the server's forgiving cast has nothing else to touch. */
    const char *parameters = "&wait_end_of_query=1";
    for (size_t i = 0; i < self->layout.count; i++)
        if (!hr_text_equal(self->layout.columns[i].type_name, writing->fields.items[i].declared))
            parameters = "&wait_end_of_query=1&input_format_native_allow_types_conversion=1";
    hr_http_post_streamed(self->http, hr_ch_new_query(self->client, arena, parameters), self->client->compression);

    /* In the body, the statement can be longer than a proxy lets a URL be. */
    hr_buffer_printf(&self->bytes, "INSERT INTO %s (%s) FORMAT Native\n", writing->stage,
                     hr_sql_field_names(arena, &hr_ch_dialect, &writing->fields));
    hr_log(self->context, HR_LEVEL_DEBUG, "%s: %s", self->client->endpoint.role, hr_buffer_text(&self->bytes));
}

static hr_status confirm_insert(writer *self, hr_error *err)
{
    static const char key[] = "\"written_rows\":\"";
    self->bytes.size = 0;
    HR_TRY(hr_ch_finish(self->client, self->http, &self->bytes, err));
    const char *summary = hr_http_header(self->http, "X-ClickHouse-Summary");
    const char *written = summary ? strstr(summary, key) : NULL;
    uint64_t sent = self->rows;
    self->rows = 0;
    return hr_sql_confirm_rows("in the INSERT", sent, hr_cell_count(written ? written + strlen(key) : NULL), err);
}

hr_status hr_ch_writer_begin(void *handle, const hr_writing *writing, size_t slice, unsigned attempt, hr_error *err)
{
    (void)slice;
    (void)attempt;
    (void)err;
    ((writer *)handle)->writing = writing;
    return HR_OK;
}

hr_status hr_ch_writer_write(void *handle, const hr_batch *batch, hr_error *err)
{
    writer *self = handle;
    const hr_writing *writing = self->writing;
    self->bytes.size = 0;
    if (!self->rows)
        begin_insert(self, writing);
    self->rows += batch->rows;
    hr_native_encode(&self->layout, batch, &self->bytes);
    HR_TRY(hr_http_send(self->http, hr_buffer_span(&self->bytes), false, err));
    return hr_http_answered(self->http) ? confirm_insert(self, err) : HR_OK;
}

hr_status hr_ch_writer_commit(void *handle, hr_error *err)
{
    writer *self = handle;
    if (!self->rows)
        return HR_OK;
    HR_TRY(hr_http_send(self->http, hr_span_of(""), true, err));
    return confirm_insert(self, err);
}
