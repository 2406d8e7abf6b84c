#include "formats/compression.h"

#include <lz4frame.h>
#include <stdlib.h>
#include <strings.h>
#include <zstd.h>

static const struct {
    const char *name;
    int highest_level;
} codecs[] = {
    [HR_CODEC_AUTO] = {"auto", 0},
    [HR_CODEC_NONE] = {"none", 0},
    [HR_CODEC_LZ4] = {"lz4", 12},
    [HR_CODEC_ZSTD] = {"zstd", 19},
};

const char *hr_codec_name(hr_codec codec)
{
    return codecs[codec].name;
}

hr_status hr_compression_parse(const char *text, hr_compression *out, hr_error *err)
{
    size_t length = strcspn(text, ":");
    for (size_t codec = 0; codec < HR_COUNT(codecs); codec++) {
        if (length != strlen(codecs[codec].name) || strncasecmp(text, codecs[codec].name, length) != 0)
            continue;
        char *end = NULL;
        long level = text[length] ? strtol(text + length + 1, &end, 10) : 0;
        if (end && !codecs[codec].highest_level)
            return hr_fail(err, HR_ERR_USAGE, "%s has no levels", codecs[codec].name);
        if (end && (*end || level < 1 || level > codecs[codec].highest_level))
            return hr_fail(err, HR_ERR_USAGE, "the levels of %s are 1 to %d", codecs[codec].name,
                           codecs[codec].highest_level);
        *out = (hr_compression){(hr_codec)codec, (int)level};
        return HR_OK;
    }
    return hr_fail(err, HR_ERR_USAGE, "\"%s\" is not one of auto, none, lz4, zstd", text);
}

struct hr_compressor {
    ZSTD_CCtx *zstd;
    LZ4F_cctx *lz4;
    LZ4F_preferences_t lz4_preferences;
    bool in_frame;
};

hr_compressor *hr_compressor_new(hr_compression compression)
{
    hr_compressor *compressor = hr_alloc(sizeof *compressor);
    if (compression.codec == HR_CODEC_ZSTD) {
        compressor->zstd = hr_allocated(ZSTD_createCCtx());
        ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_compressionLevel, compression.level ? compression.level : 1);
        ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_checksumFlag, 1);
    } else {
        LZ4F_createCompressionContext(&compressor->lz4, LZ4F_VERSION);
        compressor->lz4 = hr_allocated(compressor->lz4);
        compressor->lz4_preferences = (LZ4F_preferences_t){
            .frameInfo = {.blockSizeID = LZ4F_max256KB, .contentChecksumFlag = LZ4F_contentChecksumEnabled},
            .compressionLevel = compression.level,
            .autoFlush = 1,
        };
    }
    return compressor;
}

void hr_compressor_free(hr_compressor *compressor)
{
    if (!compressor)
        return;
    ZSTD_freeCCtx(compressor->zstd);
    LZ4F_freeCompressionContext(compressor->lz4);
    free(compressor);
}

static hr_status compress_zstd(ZSTD_CCtx *zstd, hr_span input, bool last, hr_buffer *out, hr_error *err)
{
    ZSTD_inBuffer in = {input.data, input.size, 0};
    for (size_t left = 1; left;) {
        size_t room = ZSTD_CStreamOutSize();
        ZSTD_outBuffer written = {hr_buffer_reserve(out, room), room, 0};
        left = ZSTD_compressStream2(zstd, &written, &in, last ? ZSTD_e_end : ZSTD_e_flush);
        if (ZSTD_isError(left))
            return hr_fail(err, HR_ERR_SERVER, "cannot compress with zstd: %s", ZSTD_getErrorName(left));
        out->size += written.pos;
    }
    return HR_OK;
}

static hr_status keep_lz4_output(size_t result, hr_buffer *out, hr_error *err)
{
    if (LZ4F_isError(result))
        return hr_fail(err, HR_ERR_SERVER, "cannot compress with LZ4: %s", LZ4F_getErrorName(result));
    out->size += result;
    return HR_OK;
}

hr_status hr_compress(hr_compressor *compressor, hr_span input, bool last, hr_buffer *out, hr_error *err)
{
    if (compressor->zstd)
        return compress_zstd(compressor->zstd, input, last, out, err);

    LZ4F_cctx *lz4 = compressor->lz4;
    const LZ4F_preferences_t *preferences = &compressor->lz4_preferences;
    size_t room = LZ4F_HEADER_SIZE_MAX + LZ4F_compressBound(input.size, preferences);
    if (!compressor->in_frame)
        HR_TRY(keep_lz4_output(LZ4F_compressBegin(lz4, hr_buffer_reserve(out, room), room, preferences), out, err));
    compressor->in_frame = !last;
    if (input.size)
        HR_TRY(keep_lz4_output(
            LZ4F_compressUpdate(lz4, hr_buffer_reserve(out, room), room, input.data, input.size, NULL), out, err));
    return last ? keep_lz4_output(LZ4F_compressEnd(lz4, hr_buffer_reserve(out, room), room, NULL), out, err) : HR_OK;
}

struct hr_decompressor {
    ZSTD_DCtx *zstd;
    LZ4F_dctx *lz4;
    bool in_frame;
};

hr_decompressor *hr_decompressor_new(hr_codec codec)
{
    hr_decompressor *decompressor = hr_alloc(sizeof *decompressor);
    if (codec == HR_CODEC_ZSTD) {
        decompressor->zstd = hr_allocated(ZSTD_createDCtx());
    } else {
        LZ4F_createDecompressionContext(&decompressor->lz4, LZ4F_VERSION);
        decompressor->lz4 = hr_allocated(decompressor->lz4);
    }
    return decompressor;
}

void hr_decompressor_free(hr_decompressor *decompressor)
{
    if (!decompressor)
        return;
    ZSTD_freeDCtx(decompressor->zstd);
    LZ4F_freeDecompressionContext(decompressor->lz4);
    free(decompressor);
}

hr_status hr_decompress(hr_decompressor *decompressor, hr_span *input, size_t most, hr_buffer *out, hr_error *err)
{
    /* With no input left, a library may still hold output. */
    while (most && (input->size || decompressor->in_frame)) {
        size_t read = input->size, written = most, left_in_frame;
        uint8_t *end = hr_buffer_reserve(out, most);
        if (decompressor->zstd) {
            ZSTD_inBuffer from = {input->data, read, 0};
            ZSTD_outBuffer to = {end, written, 0};
            left_in_frame = ZSTD_decompressStream(decompressor->zstd, &to, &from);
            if (ZSTD_isError(left_in_frame))
                return hr_fail(err, HR_ERR_SERVER, "the zstd data is damaged: %s", ZSTD_getErrorName(left_in_frame));
            read = from.pos;
            written = to.pos;
        } else {
            left_in_frame = LZ4F_decompress(decompressor->lz4, end, &written, input->data, &read, NULL);
            if (LZ4F_isError(left_in_frame))
                return hr_fail(err, HR_ERR_SERVER, "the LZ4 data is damaged: %s", LZ4F_getErrorName(left_in_frame));
        }
        decompressor->in_frame = left_in_frame != 0;
        *input = (hr_span){input->data + read, input->size - read};
        out->size += written;
        most -= written;
        if (!input->size && most)
            break;
    }
    return HR_OK;
}

bool hr_decompressor_at_end(const hr_decompressor *decompressor)
{
    return !decompressor->in_frame;
}
