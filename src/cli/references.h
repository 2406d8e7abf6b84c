/* The commands that print something made from the tables of options and connectors, and touch no database. */
#pragma once

#include <stddef.h>

typedef struct reference {
    const char *name, *purpose;
    void (*print)(void);
} reference;

/* NULL past the last, and for a word that names none. */
const reference *reference_at(size_t index);
const reference *reference_named(const char *word);

void print_manual(void);
void print_completions(void);
void print_connectors(void);
