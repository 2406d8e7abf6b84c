/* Numbers and texts in a row, from one process to another of the same version. They are never stored. */
#pragma once

#include "core/bytes.h"
#include "core/text.h"

static inline void hr_parcel_put(hr_buffer *out, uint64_t number)
{
    hr_store64(hr_buffer_extend(out, sizeof number), number);
}

static inline void hr_parcel_put_bytes(hr_buffer *out, hr_span bytes)
{
    hr_parcel_put(out, bytes.size);
    hr_buffer_append(out, bytes.data, bytes.size);
}

/* NULL stays NULL. */
static inline void hr_parcel_put_text(hr_buffer *out, const char *text)
{
    hr_parcel_put_bytes(out, (hr_span){(const uint8_t *)text, text ? strlen(text) + 1 : 0});
}

/* One that is being read. Past its end it gives zeros. */
typedef struct hr_parcel {
    hr_arena *arena;
    hr_span rest;
    bool is_cut_short;
} hr_parcel;

static inline hr_span hr_parcel_advance(hr_parcel *parcel, uint64_t size)
{
    parcel->is_cut_short |= size > parcel->rest.size;
    hr_span taken = {parcel->rest.data, parcel->is_cut_short ? 0 : size};
    if (taken.size)
        parcel->rest = (hr_span){taken.data + size, parcel->rest.size - size};
    return taken;
}

static inline uint64_t hr_parcel_take(hr_parcel *parcel)
{
    hr_span number = hr_parcel_advance(parcel, sizeof(uint64_t));
    return number.size ? hr_load64(number.data) : 0;
}

static inline hr_span hr_parcel_take_bytes(hr_parcel *parcel)
{
    return hr_parcel_advance(parcel, hr_parcel_take(parcel));
}

static inline const char *hr_parcel_take_text(hr_parcel *parcel)
{
    hr_span text = hr_parcel_take_bytes(parcel);
    return text.size ? hr_arena_copy(parcel->arena, text.data, text.size) : NULL;
}
