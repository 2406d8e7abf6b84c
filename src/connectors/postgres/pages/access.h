/* Whether a server and a table can be read by pages, and what it takes to decode them. An obstacle is a text for the
 * user that follows "because", or NULL where there is none. */
#pragma once

#include "connectors/postgres/common/catalog.h"
#include "formats/heap/heap.h"

#define HR_PG_SEE_PAGES "see docs/postgresql-pages.md"

/* What holds for all tables of one transaction. Starts zeroed. */
typedef struct hr_pg_page_access {
    bool is_known;
    const char *obstacle;
    const char *function;    /* that gives a page: pageinspect's, or the manual's wrapper around it */
    const char *number_type; /* of its second argument */
    bool is_granted;         /* as far as the catalog shows. Some hosted servers allow more */
    const char *snapshot;    /* as txid_current_snapshot gives it */
    hr_text_map heaps;       /* those that can be read, by their `select` */
} hr_pg_page_access;

/* Asks the server, unless it is known. */
hr_status hr_pg_find_page_access(hr_pg *pg, hr_pg_page_access *access, hr_error *err) HR_MUST_CHECK;

/* A table that holds rows. */
typedef struct hr_pg_heap {
    const char *obstacle;
    uint64_t pages;
    uint64_t row_bytes;    /* that SQL would send, on average; 0 if that is not known */
    hr_heap_layout layout; /* for the reading's fields */
    const char *name;      /* as a literal */
    const char *select;    /* the SQL for the same rows */
    const char *page;      /* the SQL for the page with the number n */
} hr_pg_heap;

/* `relation` is that of a leaf of the reading's table, and has at least one page. */
hr_status hr_pg_find_heap(hr_pg *pg, hr_pg_page_access *access, const hr_reading *reading, const char *relation,
                          hr_pg_heap *heap, hr_error *err) HR_MUST_CHECK;

/* What that has found before, if it had no obstacle; else NULL. It changes nothing, so workers may share `access`. */
const hr_pg_heap *hr_pg_known_heap(hr_pg *pg, const hr_pg_page_access *access, const hr_reading *reading,
                                   const char *relation);
