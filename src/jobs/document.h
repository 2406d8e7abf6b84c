/* A YAML or JSON document as nodes that know their lines. Every scalar stays the text that was written. */
#pragma once

#include "jobs/parameters.h"

enum { HR_MAX_NODES = 1000000 };

typedef enum hr_node_kind { HR_NODE_NULL, HR_NODE_TEXT, HR_NODE_LIST, HR_NODE_MAP } hr_node_kind;

typedef struct hr_node hr_node;

typedef struct hr_child {
    const hr_node *key; /* a text; NULL in a list */
    const hr_node *value;
} hr_child;

struct hr_node {
    hr_node_kind kind;
    int line;
    const char *text; /* of a null too: "null", "~", or "" where nothing was written */
    bool is_bare;     /* a scalar without quotes */
    HR_LIST(hr_child) children;
};

/* Aliases and merge keys are resolved, and no map has a key twice. Parameters go into the values, never the keys.
 * Every failure starts with "line N: ", and quotes no value, which may be a password. */
hr_status hr_document_read(hr_arena *arena, hr_span text, hr_parameters *parameters, const hr_node **root,
                           hr_error *err) HR_MUST_CHECK;

/* The value of a key, or NULL if the map lacks it or it is null. */
const hr_node *hr_node_get(const hr_node *map, const char *key);

#define hr_fail_at(err, line, ...)                                                                                     \
    (hr_error_set(err, HR_ERR_USAGE, __VA_ARGS__), hr_error_at(err, line), (hr_status)HR_ERR_USAGE)

/* Puts "line N: " before a failure, and returns its status. */
hr_status hr_error_at(hr_error *err, int line);

/* The failure for a key that is none of these, with the nearest of them. */
hr_status hr_fail_unknown_key(const hr_node *key, const hr_texts *known, hr_error *err);
