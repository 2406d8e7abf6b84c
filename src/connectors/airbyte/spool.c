#include "connectors/airbyte/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/temporary.h"

/* The system keeps whole, aligned pieces in fewer and larger pages. */
enum { WRITE_BYTES = 64 << 10 };

static hr_status fail(hr_error *err)
{
    return hr_temporary_fail("the source's records", err);
}

static hr_status write_out(hr_airbyte_spool *spool, size_t kept, hr_error *err)
{
    size_t size = spool->unwritten.size - kept;
    if (!spool->is_open) {
        spool->file = hr_temporary_file();
        spool->is_open = spool->file >= 0;
    }
    /* After a write that failed halfway, the next must start where that did. */
    off_t place = (off_t)(spool->end.bytes - spool->unwritten.size - spool->file_start);
    if (!spool->is_open || lseek(spool->file, place, SEEK_SET) < 0 ||
        !hr_write_all(spool->file, (hr_span){spool->unwritten.data, size}))
        return fail(err);
    hr_buffer_drop(&spool->unwritten, size);
    return HR_OK;
}

hr_status hr_airbyte_spool_add(hr_airbyte_spool *spool, hr_span line, hr_error *err)
{
    hr_buffer_append(&spool->unwritten, line.data, line.size);
    hr_buffer_put(&spool->unwritten, '\n');
    spool->end.bytes += line.size + 1;
    spool->end.records++;
    size_t past_piece = (spool->end.bytes - spool->file_start) % WRITE_BYTES;
    return past_piece < spool->unwritten.size ? write_out(spool, past_piece, err) : HR_OK;
}

hr_status hr_airbyte_spool_settle(hr_airbyte_spool *spool, hr_error *err)
{
    HR_TRY(spool->unwritten.size ? write_out(spool, 0, err) : HR_OK);
    hr_buffer_cleanup(&spool->unwritten);
    return HR_OK;
}

hr_status hr_airbyte_spool_read(const hr_airbyte_spool *spool, uint64_t from, size_t size, hr_buffer *out,
                                hr_error *err)
{
    uint8_t *room = hr_buffer_extend(out, size);
    for (size_t done = 0; done < size;) {
        errno = EIO;
        ssize_t got = pread(spool->file, room + done, size - done, (off_t)(from - spool->file_start + done));
        if (got <= 0 && errno != EINTR)
            return fail(err);
        done += (size_t)HR_MAX(got, 0);
    }
    return HR_OK;
}

static void close_file(hr_airbyte_spool *spool)
{
    if (spool->is_open)
        close(spool->file);
    spool->is_open = false;
}

void hr_airbyte_spool_forget(hr_airbyte_spool *spool, hr_airbyte_place place)
{
    spool->start = place;
    if (place.bytes == spool->end.bytes) {
        close_file(spool);
        spool->file_start = place.bytes;
    } else if (spool->is_open) {
        fallocate(spool->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)(place.bytes - spool->file_start));
    }
}

void hr_airbyte_spool_cleanup(hr_airbyte_spool *spool)
{
    close_file(spool);
    hr_buffer_cleanup(&spool->unwritten);
}
