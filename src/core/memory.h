/* Allocation never fails: without memory the process ends, which before a publish leaves the target as it was. Sizes
 * that come from outside are tested against the limits first. */
#pragma once

#include <stddef.h>

#include "core/error.h"

#define HR_ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

void *hr_alloc(size_t size) HR_ALLOCATES; /* zeroed */
void *hr_realloc(void *memory, size_t size) HR_ALLOCATES;

/* Applies the same rule to what a library has allocated. */
void *hr_allocated(void *memory) HR_ALLOCATES;

/* Holds what lives as long as a plan, a statement or a call, and frees it all at once. Starts zeroed; one thread. */
typedef struct hr_arena {
    struct hr_arena_block *blocks;
} hr_arena;

void *hr_arena_alloc(hr_arena *arena, size_t size) HR_ALLOCATES;                  /* zeroed */
void *hr_arena_copy(hr_arena *arena, const void *data, size_t size) HR_ALLOCATES; /* with a NUL after it */
void hr_arena_cleanup(hr_arena *arena);

#define HR_NEW(arena, type, count) ((type *)hr_arena_alloc(arena, sizeof(type) * (count)))

/* A list that grows in an arena. HR_PUSH gives the new last item, and may move the others. It is zeroed, unless the
 * count was set back. */
#define HR_LIST(type)                                                                                                  \
    struct {                                                                                                           \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                                          \
        size_t count;                                                                                                  \
    }
#define HR_PUSH(arena, list)                                                                                           \
    ((list)->items = (__typeof__((list)->items))hr_arena_grow(arena, (const void *)(list)->items, (list)->count,       \
                                                              sizeof(__typeof__(*(list)->items))),                     \
     &(list)->items[(list)->count++])
#define HR_EACH(item, list)                                                                                            \
    for (__auto_type item = (list)->items; /* NOLINT(bugprone-macro-parentheses) */                                    \
         (item) && (item) < (list)->items + (list)->count; (item)++)

void *hr_arena_grow(hr_arena *arena, const void *items, size_t count, size_t item_size) HR_ALLOCATES;
