#include "connectors/clickhouse/reader.h"

#include <stdlib.h>

#include "connectors/clickhouse/catalog.h"
#include "connectors/clickhouse/errors.h"

/* The last bytes received might be the start of an exception's mark and tag, so they wait for those that follow. */
enum { HELD_BACK = 64 };

typedef struct reader {
    hr_ch_client *client;
    const hr_context *context;
    hr_http *http;

    hr_arena arena; /* of the slice */
    hr_native_decoder decoder;
    hr_buffer input;
    size_t decoded; /* bytes of input */
    bool ended;
} reader;

hr_status hr_ch_reader_open(void *source, size_t worker, const hr_context *context, void **handle, hr_error *err)
{
    (void)worker;
    (void)err;
    reader *self = *handle = hr_alloc(sizeof *self);
    self->client = source;
    self->context = context;
    self->http = hr_http_new(&self->client->server, context);
    return HR_OK;
}

void hr_ch_reader_close(void *handle)
{
    reader *self = handle;
    if (!self)
        return;
    hr_http_free(self->http);
    hr_native_decoder_cleanup(&self->decoder);
    hr_buffer_cleanup(&self->input);
    hr_arena_cleanup(&self->arena);
    free(self);
}

static hr_status find_layout(reader *self, const hr_fields *fields, hr_native_layout *layout, hr_error *err)
{
    hr_fields arriving = {0};
    HR_EACH (field, fields) {
        hr_field *column = HR_PUSH(&self->arena, &arriving);
        *column = *field;
        if (field->form != HR_FORM_TEXT)
            continue;
        hr_native_parsed *text = HR_NEW(&self->arena, hr_native_parsed, 1);
        HR_TRY(hr_native_parse_type(&self->arena, hr_ch_text_type(field), self->client->years, text, err));
        column->detail = text;
    }
    *layout = hr_fields_native_layout(&self->arena, &arriving);
    return HR_OK;
}

hr_status hr_ch_reader_start(void *handle, const hr_reading *reading, size_t slice, hr_error *err)
{
    reader *self = handle;
    hr_ch_client *client = self->client;
    const char *sql = reading->slices.items[slice];
    hr_log(self->context, HR_LEVEL_DEBUG, "%s: %s", client->endpoint.role, sql);
    hr_arena_cleanup(&self->arena);
    hr_native_decoder_cleanup(&self->decoder);
    self->decoder = (hr_native_decoder){.max_row_bytes = client->endpoint.max_row_bytes};
    HR_TRY(find_layout(self, &reading->fields, &self->decoder.layout, err));
    self->input.size = self->decoded = 0;
    self->ended = false;
    hr_http_post(self->http, hr_ch_new_query(client, &self->arena, "&default_format=Native"), sql,
                 client->compression.codec);
    return HR_OK;
}

/* An older server appends its exception with no mark, so what went wrong here may only be its echo. */
static hr_status prefer_exception(reader *self, hr_error *err)
{
    enum { LONGEST_EXCEPTION = 16 * 1024 };
    hr_error later;
    bool ended = self->ended;
    for (size_t before = SIZE_MAX, limit = self->input.size + LONGEST_EXCEPTION;
         !ended && self->input.size != before && self->input.size < limit;) {
        before = self->input.size;
        if (hr_http_receive(self->http, &self->input, HR_IDLE_SECONDS, &ended, &later) != HR_OK)
            break;
    }
    if (err->status != HR_ERR_CANCELLED)
        hr_ch_explain_exception(self->client, self->http, hr_buffer_span(&self->input), err);
    return err->status;
}

static hr_status receive(reader *self, hr_error *err)
{
    size_t searched = self->input.size - HR_MIN(self->input.size, HELD_BACK);
    if (hr_http_receive(self->http, &self->input, HR_IDLE_SECONDS, &self->ended, err) != HR_OK)
        return err->transient ? prefer_exception(self, err) : err->status;
    hr_span fresh = {hr_buffer_span(&self->input).data + searched, self->input.size - searched};
    if (self->ended || hr_ch_reply_failed(self->http) || hr_ch_find_exception(self->http, fresh))
        return hr_ch_finish(self->client, self->http, &self->input, err);
    return HR_OK;
}

static hr_span ready_input(reader *self)
{
    size_t size = self->input.size - self->decoded;
    return (hr_span){hr_buffer_span(&self->input).data + self->decoded,
                     self->ended ? size : size - HR_MIN(size, HELD_BACK)};
}

hr_status hr_ch_reader_read(void *handle, hr_batch *batch, hr_read_result *result, hr_error *err)
{
    reader *self = handle;
    double idle_at = hr_now() + HR_IDLE_SECONDS;
    for (;;) {
        hr_span input = ready_input(self);
        bool complete;
        if (hr_native_decode(&self->decoder, &input, batch, &complete, err) != HR_OK)
            return prefer_exception(self, err);
        self->decoded = (size_t)(input.data - self->input.data);
        if (complete && !batch->rows)
            continue;
        *result = complete ? HR_READ_BATCH : self->ended ? HR_READ_END : HR_READ_IDLE;
        if (*result == HR_READ_END && (input.size || self->decoder.in_block)) {
            hr_error_set(err, HR_ERR_SERVER, "the reply of %s is cut short in the middle of a block",
                         self->client->server.label);
            return prefer_exception(self, err);
        }
        if (*result != HR_READ_IDLE || hr_now() >= idle_at)
            return HR_OK;

        /* Each try walks the column from its start, so a long one is tried only when it has grown by half. */
        size_t wanted = HR_MAX(self->decoder.wanted, input.size + input.size / 2);
        hr_buffer_drop(&self->input, self->decoded);
        self->decoded = 0;
        do
            HR_TRY(receive(self, err));
        while (!self->ended && ready_input(self).size < wanted && hr_now() < idle_at);
    }
}
