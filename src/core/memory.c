#include "core/memory.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_SIZE = 16 * 1024 };

struct hr_arena_block {
    struct hr_arena_block *next;
    size_t used, capacity;
    alignas(max_align_t) unsigned char data[];
};

void *hr_allocated(void *memory)
{
    if (!memory) {
        fputs("headrace: out of memory\n", stderr);
        _Exit(HR_ERR_SERVER);
    }
    return memory;
}

void *hr_alloc(size_t size)
{
    return hr_allocated(calloc(1, size ? size : 1));
}

void *hr_realloc(void *memory, size_t size)
{
    return hr_allocated(realloc(memory, size ? size : 1));
}

void *hr_arena_alloc(hr_arena *arena, size_t size)
{
    size = (size + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
    struct hr_arena_block *block = arena->blocks;
    if (!block || block->capacity - block->used < size) {
        size_t capacity = HR_MAX(size, BLOCK_SIZE);
        block = hr_alloc(sizeof *block + capacity);
        block->capacity = capacity;
        block->next = arena->blocks;
        arena->blocks = block;
    }
    block->used += size;
    return block->data + block->used - size;
}

void *hr_arena_copy(hr_arena *arena, const void *data, size_t size)
{
    void *copy = hr_arena_alloc(arena, size + 1);
    return size ? memcpy(copy, data, size) : copy;
}

/* A list's capacity is the power of two at or above its count, so it needs no field. */
void *hr_arena_grow(hr_arena *arena, const void *items, size_t count, size_t item_size)
{
    if (count & (count - 1))
        return (void *)items;
    void *larger = hr_arena_alloc(arena, HR_MAX(2 * count, 1) * item_size);
    return count ? memcpy(larger, items, count * item_size) : larger;
}

void hr_arena_cleanup(hr_arena *arena)
{
    while (arena->blocks) {
        struct hr_arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}
