#include "connectors/text/unpack.h"

#include <bzlib.h>
#include <minizip/unzip.h>
#include <strings.h>

enum { PIECE_BYTES = 256 << 10 };

typedef struct hr_unpacking_layer {
    hr_input input; /* first, since freeing it frees the layer */
    bz_stream bzip2;
    unzFile zip;
    bool is_inside; /* a stream of bzip2, or a member of the zip */
    bool is_in_record, has_wide_characters;
    uint8_t record_end;
} layer;

hr_status hr_packing_find(const char *name, hr_packing *packing, hr_error *err)
{
    static const char *const names[] = {
        [HR_UNPACKED] = NULL, [HR_GZIP] = "gzip", [HR_BZIP2] = "bzip2", [HR_ZIP] = "zip"};
    for (*packing = HR_UNPACKED; *packing < HR_COUNT(names); ++*packing)
        if (hr_text_equal(name, names[*packing]))
            return HR_OK;
    return hr_fail(err, HR_ERR_USAGE, "compress takes gzip, bzip2 or zip, not \"%s\"", name);
}

/* Streams may follow one another. */
static hr_status pull_bzip2(hr_input *input, hr_error *err)
{
    layer *self = (layer *)input;
    HR_TRY(hr_input_fill(input->below, 1, 0, err));
    hr_span packed = hr_input_ready(input->below);
    input->ended = !packed.size && !self->is_inside;
    if (input->ended)
        return HR_OK;
    if (!self->is_inside)
        self = hr_allocated(BZ2_bzDecompressInit(&self->bzip2, 0, 0) == BZ_OK ? self : NULL);
    self->is_inside = true;
    self->bzip2.next_in = (char *)packed.data;
    self->bzip2.avail_in = (unsigned)packed.size;
    self->bzip2.next_out = (char *)hr_buffer_reserve(&input->bytes, PIECE_BYTES);
    self->bzip2.avail_out = PIECE_BYTES;
    int result = BZ2_bzDecompress(&self->bzip2);
    input->below->taken += packed.size - self->bzip2.avail_in;
    input->bytes.size += PIECE_BYTES - self->bzip2.avail_out;
    if (result == BZ_STREAM_END) {
        BZ2_bzDecompressEnd(&self->bzip2);
        self->is_inside = false;
    } else if (result != BZ_OK || (!packed.size && self->bzip2.avail_out == PIECE_BYTES)) {
        return hr_fail(err, HR_ERR_DATA, "it is not bzip2, or is damaged or cut short");
    }
    return HR_OK;
}

static hr_status fail_zip(hr_error *err)
{
    return hr_fail(err, HR_ERR_DATA, "it is not a zip, or is damaged, cut short or encrypted");
}

/* Else the last row of one member and the first of the next would become one. */
static hr_status end_record(layer *self, hr_error *err)
{
    if (!self->is_in_record)
        return HR_OK;
    if (self->has_wide_characters)
        return hr_fail(err, HR_ERR_DATA, "a zip of several files is not supported in this encoding; unpack it");
    hr_buffer_put(&self->input.bytes, self->record_end ? self->record_end : '\n');
    self->is_in_record = false;
    return HR_OK;
}

static hr_status pull_zip(hr_input *input, hr_error *err)
{
    layer *self = (layer *)input;
    if (!self->is_inside && unzOpenCurrentFile(self->zip) != UNZ_OK)
        return fail_zip(err);
    int size = unzReadCurrentFile(self->zip, hr_buffer_reserve(&input->bytes, PIECE_BYTES), PIECE_BYTES);
    self->is_inside = size > 0;
    if (size > 0) {
        input->bytes.size += (size_t)size;
        uint8_t last = input->bytes.data[input->bytes.size - 1];
        self->is_in_record = self->record_end ? last != self->record_end : last != '\n' && last != '\r';
        return HR_OK;
    }
    int next = size == 0 && unzCloseCurrentFile(self->zip) == UNZ_OK ? unzGoToNextFile(self->zip) : UNZ_BADZIPFILE;
    input->ended = next == UNZ_END_OF_LIST_OF_FILE;
    return input->ended ? HR_OK : next == UNZ_OK ? end_record(self, err) : fail_zip(err);
}

static bool is_wide(const char *encoding)
{
    static const char *const starts[] = {"UTF-16", "UTF16", "UTF-32", "UTF32", "UCS", "UNICODE"};
    for (size_t i = 0; encoding && i < HR_COUNT(starts); i++)
        if (strncasecmp(encoding, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

hr_status hr_unpacker_open(hr_unpacker *unpacker, const char *path, hr_packing packing, const char *encoding,
                           uint8_t record_end, const hr_context *context, hr_error *err)
{
    HR_TRY(hr_input_open(path, 0, UINT64_MAX, context, &unpacker->input, err));
    if (packing == HR_GZIP)
        hr_input_decompress(&unpacker->input, HR_CODEC_GZIP);
    if (packing == HR_BZIP2 || packing == HR_ZIP) {
        layer *top = unpacker->layer = hr_alloc(sizeof *top);
        top->input = (hr_input){packing == HR_ZIP ? pull_zip : pull_bzip2, unpacker->input, context, .file = -1};
        top->record_end = record_end;
        top->has_wide_characters = is_wide(encoding);
        unpacker->input = &top->input;
        top->zip = packing == HR_ZIP ? unzOpen64(path) : NULL;
        if (packing == HR_ZIP && !top->zip)
            return fail_zip(err);
    }
    return encoding ? hr_input_convert(&unpacker->input, encoding, err) : HR_OK;
}

void hr_unpacker_cleanup(hr_unpacker *unpacker)
{
    layer *top = unpacker->layer;
    if (top && top->zip)
        unzClose(top->zip);
    else if (top && top->is_inside)
        BZ2_bzDecompressEnd(&top->bzip2);
    hr_input_free(unpacker->input);
    *unpacker = (hr_unpacker){0};
}
