#include "connectors/falkordb/key_set.h"

#include <stdlib.h>
#include <xxhash.h>

static hr_span key_at(const hr_key_set *set, size_t number)
{
    if (!set->ends.size)
        return (hr_span){set->keys.data + number * set->key_size, set->key_size};
    const size_t *ends = (const size_t *)set->ends.data;
    size_t start = number ? ends[number - 1] : 0;
    return (hr_span){set->keys.data + start, ends[number] - start};
}

static uint32_t *slot_of(const hr_key_set *set, hr_span key)
{
    size_t mask = set->slot_count - 1, at = XXH3_64bits(key.data, key.size) & mask;
    while (set->slots[at] && hr_span_compare(key_at(set, set->slots[at] - 1), key) != 0)
        at = (at + 1) & mask;
    return &set->slots[at];
}

/* The old slots go first, so that both are never held at once. */
static void grow(hr_key_set *set)
{
    enum { FEWEST_SLOTS = 16 };
    free(set->slots);
    set->slot_count = HR_MAX(2 * set->slot_count, FEWEST_SLOTS);
    set->slots = hr_alloc(set->slot_count * sizeof *set->slots);
    for (size_t number = 0; number < set->count; number++)
        *slot_of(set, key_at(set, number)) = (uint32_t)number + 1;
}

static void append(hr_key_set *set, hr_span key)
{
    hr_buffer_append(&set->keys, key.data, key.size);
    set->key_size = set->count ? set->key_size : key.size;
    if (!set->ends.size && key.size == set->key_size)
        return;
    for (size_t number = set->ends.size / sizeof(size_t); number < set->count; number++)
        hr_buffer_append(&set->ends, &(size_t){(number + 1) * set->key_size}, sizeof(size_t));
    hr_buffer_append(&set->ends, &set->keys.size, sizeof(size_t));
}

size_t hr_key_set_add(hr_key_set *set, hr_span key)
{
    if (2 * set->count >= set->slot_count)
        grow(set);
    uint32_t *slot = slot_of(set, key);
    if (!*slot) {
        append(set, key);
        *slot = (uint32_t)++set->count;
    }
    return *slot - 1;
}

size_t hr_key_set_find(const hr_key_set *set, hr_span key)
{
    uint32_t found = set->count ? *slot_of(set, key) : 0;
    return found ? found - 1 : HR_NO_KEY;
}

size_t hr_key_set_bytes(const hr_key_set *set)
{
    return set->keys.size + set->ends.size + set->slot_count * sizeof *set->slots;
}

void hr_key_set_cleanup(hr_key_set *set)
{
    hr_buffer_cleanup(&set->keys);
    hr_buffer_cleanup(&set->ends);
    free(set->slots);
    *set = (hr_key_set){0};
}
