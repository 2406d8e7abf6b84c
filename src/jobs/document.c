#include "jobs/document.h"

#include <search.h>
#include <yaml.h>

#include "core/base/bounds.h"
#include "jobs/json_as_yaml.h"

/* The size of nodes with their aliases written out, which is what it costs to walk them. */
typedef struct extent {
    size_t nodes, bytes, depth;
} extent;

/* The name comes first, since a name_tree compares entries by their first member. */
typedef struct anchor {
    const char *name;
    const hr_node *node; /* NULL until its end is read */
    extent size;
} anchor;

typedef struct name_tree {
    void *root;
} name_tree;

typedef struct reader {
    hr_arena *arena;
    hr_parameters *parameters;
    hr_span text;
    yaml_parser_t parser;
    yaml_event_t event;
    int line;
    name_tree anchors;
    extent size; /* so far; its depth is the deepest within the node that is being read */
} reader;

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void leave_to_arena(void *entry)
{
    (void)entry;
}

static void name_tree_cleanup(name_tree *tree)
{
    tdestroy(tree->root, leave_to_arena);
}

/* Adds the entry unless its name is there already. Returns the slot that holds the entry of that name. */
static const void **name_tree_add(name_tree *tree, const char *const *entry)
{
    return (const void **)hr_allocated(tsearch((const void *)entry, &tree->root, compare_names));
}

static void reader_cleanup(reader *self)
{
    yaml_event_delete(&self->event);
    yaml_parser_delete(&self->parser);
    name_tree_cleanup(&self->anchors);
}

hr_status hr_error_at(hr_error *err, int line)
{
    return hr_error_prepend(err, "line %d: ", line);
}

/* What pasted text brings along, and libyaml's message does not name. NULL if the text has none of it. */
static const char *find_pasted_cause(hr_span text)
{
    static const char *const causes[][2] = {
        {":\xC2\xA0", "a colon is followed by a no-break space; type a plain space there"},
        {"```", "remove the lines of ``` around the job"},
        {" // ", "a comment starts with #, and not with //"},
    };
    for (size_t i = 0; i < HR_COUNT(causes); i++)
        if (memmem(text.data, text.size, causes[i][0], strlen(causes[i][0])))
            return causes[i][1];
    return NULL;
}

/* libyaml's messages are constants, so they cannot quote a password from the file. */
static hr_status fail_to_parse(const reader *self, hr_error *err)
{
    const yaml_parser_t *parser = &self->parser;
    const char *problem = hr_allocated((void *)parser->problem);
    if (parser->error == YAML_READER_ERROR) {
        int line = 1;
        for (size_t at = 0; at < HR_MIN(parser->problem_offset, self->text.size); at++)
            line += self->text.data[at] == '\n';
        return hr_fail_at(err, line, "this is not UTF-8 text (%s); save the file as UTF-8", problem);
    }
    hr_error_set(err, HR_ERR_USAGE, "the syntax is wrong at column %zu: %s", parser->problem_mark.column + 1, problem);
    if (parser->context && parser->context_mark.line != parser->problem_mark.line)
        hr_error_append(err, " %s from line %zu", parser->context, parser->context_mark.line + 1);
    const char *pasted = find_pasted_cause(self->text);
    if (pasted)
        hr_error_append(err, "; %s", pasted);
    if (strstr(problem, "cannot start any token") || strstr(problem, "mapping values are not allowed"))
        hr_error_append(err,
                        "; indent with spaces, and put quotes around a value that starts with a sign or holds \": \"");
    else if (strstr(problem, "expected '-' indicator") || strstr(problem, "expected key"))
        hr_error_append(err, "; the keys of one item must start in the same column");
    return hr_error_at(err, (int)parser->problem_mark.line + 1);
}

static hr_status advance(reader *self, hr_error *err)
{
    yaml_event_delete(&self->event);
    if (!yaml_parser_parse(&self->parser, &self->event))
        return fail_to_parse(self, err);
    self->line = (int)self->event.start_mark.line + 1;
    return HR_OK;
}

static hr_status grow(reader *self, extent more, size_t depth, hr_error *err)
{
    self->size = (extent){self->size.nodes + more.nodes, self->size.bytes + more.bytes,
                          HR_MAX(self->size.depth, depth + more.depth)};
    if (self->size.depth > HR_MAX_NESTING)
        return hr_fail_at(err, self->line, "the nesting is past the limit of %d", HR_MAX_NESTING);
    if (self->size.nodes > HR_MAX_NODES || self->size.bytes > HR_MAX_DESCRIPTION_BYTES)
        return hr_fail_at(err, self->line,
                          "with aliases and parameters written out, the file is past the limit of %d MiB or %s",
                          HR_MAX_DESCRIPTION_BYTES >> 20, hr_format_counted(self->arena, HR_MAX_NODES, "value"));
    return HR_OK;
}

static hr_status read_scalar(reader *self, bool is_key, hr_node *node, hr_error *err)
{
    size_t size = self->event.data.scalar.length;
    const char *text = node->text = hr_arena_copy(self->arena, self->event.data.scalar.value, size);
    if (strlen(text) != size)
        return hr_fail_at(err, node->line, "an escape stands for NUL, which no value may hold");
    node->is_bare = self->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    bool is_null = node->is_bare && (!*text || hr_text_equal(text, "null") || hr_text_equal(text, "~"));
    node->kind = is_null && !is_key ? HR_NODE_NULL : HR_NODE_TEXT;
    if (!is_key && self->parameters && strchr(text, '$')) {
        HR_AUTO(hr_buffer) expanded = {0};
        if (hr_parameters_expand(self->arena, self->parameters, text, &expanded, err) != HR_OK)
            return hr_error_at(err, node->line);
        node->text = hr_text_from(self->arena, &expanded);
    }
    return grow(self, (extent){.bytes = strlen(node->text)}, 0, err);
}

static hr_status read_node(reader *self, size_t depth, bool is_key, const hr_node **out, hr_error *err);

static hr_status read_list(reader *self, size_t depth, hr_node *list, hr_error *err)
{
    list->kind = HR_NODE_LIST;
    while (self->event.type != YAML_SEQUENCE_END_EVENT)
        HR_TRY(read_node(self, depth, false, &HR_PUSH(self->arena, &list->children)->value, err));
    return HR_OK;
}

/* The map's own keys win, and then those of the earlier map. */
static hr_status merge(reader *self, const hr_node *other, name_tree *keys, hr_node *map, hr_error *err)
{
    if (other->kind != HR_NODE_MAP && other->kind != HR_NODE_LIST)
        return hr_fail_at(err, other->line, "<< takes a map, or a list of maps");
    HR_EACH (member, &other->children) {
        if (!member->key) {
            HR_TRY(merge(self, member->value, keys, map, err));
        } else if (!tfind((const void *)&member->key->text, &keys->root, compare_names)) {
            name_tree_add(keys, &member->key->text);
            *HR_PUSH(self->arena, &map->children) = *member;
        }
    }
    return HR_OK;
}

/* Where the space after a colon is missing, the whole line becomes the key, and it may hold a password. */
static int length_to_show(const char *key)
{
    return (int)HR_MIN(strcspn(key, ":=@"), 200);
}

static hr_status read_map(reader *self, size_t depth, hr_node *map, hr_error *err)
{
    HR_AUTO(name_tree) keys = {0};
    const hr_node *merged = NULL;
    map->kind = HR_NODE_MAP;
    while (self->event.type != YAML_MAPPING_END_EVENT) {
        int line = self->line;
        hr_child member;
        HR_TRY(read_node(self, depth, true, &member.key, err));
        if (member.key->kind != HR_NODE_TEXT)
            return hr_fail_at(err, line, "a key must be text; put quotes around a value that starts with { or [");
        const char *const *name = &member.key->text;
        if (tfind((const void *)name, &keys.root, compare_names))
            return hr_fail_at(err, line, "the key \"%.*s\" is given twice", length_to_show(*name), *name);
        name_tree_add(&keys, name);
        HR_TRY(read_node(self, depth, false, &member.value, err));
        if (member.key->is_bare && hr_text_equal(*name, "<<"))
            merged = member.value;
        else
            *HR_PUSH(self->arena, &map->children) = member;
    }
    return merged ? merge(self, merged, &keys, map, err) : HR_OK;
}

static hr_status read_alias(reader *self, size_t depth, const hr_node **out, hr_error *err)
{
    const char *name = (const char *)self->event.data.alias.anchor;
    const anchor *const *found = (const anchor *const *)tfind((const void *)&name, &self->anchors.root, compare_names);
    if (!found || !(*found)->node)
        return hr_fail_at(err, self->line,
                          "this alias has no complete anchor above it; put quotes around a value that starts with *");
    *out = (*found)->node;
    HR_TRY(grow(self, (*found)->size, depth, err));
    return advance(self, err);
}

#define START_OF(event, field)                                                                                         \
    ((event)->type == YAML_SCALAR_EVENT          ? (event)->data.scalar.field                                          \
     : (event)->type == YAML_MAPPING_START_EVENT ? (event)->data.mapping_start.field                                   \
                                                 : (event)->data.sequence_start.field)

/* Reads the node that starts at the current event, and moves past it. */
static hr_status read_node(reader *self, size_t depth, bool is_key, const hr_node **out, hr_error *err)
{
    const yaml_event_t *event = &self->event;
    yaml_event_type_t type = event->type;
    if (type == YAML_ALIAS_EVENT)
        return read_alias(self, depth, out, err);
    if (START_OF(event, tag))
        return hr_fail_at(err, self->line, "YAML's tags are not taken; put quotes around a value that starts with !");
    anchor *mark = NULL;
    if (START_OF(event, anchor)) {
        mark = HR_NEW(self->arena, anchor, 1);
        mark->name = hr_text_copy(self->arena, (const char *)START_OF(event, anchor));
        *name_tree_add(&self->anchors, &mark->name) = mark;
    }
    hr_node *node = HR_NEW(self->arena, hr_node, 1);
    node->line = self->line;
    *out = node;
    extent before = self->size;
    self->size.depth = 0;
    HR_TRY(grow(self, (extent){.nodes = 1, .depth = 1}, depth, err));
    if (type == YAML_SCALAR_EVENT) {
        HR_TRY(read_scalar(self, is_key, node, err));
    } else {
        HR_TRY(advance(self, err));
        HR_TRY((type == YAML_MAPPING_START_EVENT ? read_map : read_list)(self, depth + 1, node, err));
    }
    if (mark)
        *mark = (anchor){mark->name,
                         node,
                         {self->size.nodes - before.nodes, self->size.bytes - before.bytes, self->size.depth - depth}};
    self->size.depth = HR_MAX(self->size.depth, before.depth);
    return advance(self, err);
}

static hr_status read_stream(reader *self, const hr_node **root, hr_error *err)
{
    *root = NULL;
    HR_TRY(advance(self, err));
    HR_TRY(advance(self, err));
    while (self->event.type == YAML_DOCUMENT_START_EVENT) {
        const hr_node *document;
        HR_TRY(advance(self, err));
        HR_TRY(read_node(self, 0, false, &document, err));
        HR_TRY(advance(self, err));
        if (document->kind == HR_NODE_NULL)
            continue;
        if (*root)
            return hr_fail_at(err, document->line, "a second document starts here, and a file may have only one");
        *root = document;
    }
    return *root ? HR_OK : hr_fail_at(err, 1, "the file is empty");
}

hr_status hr_document_read(hr_arena *arena, hr_span text, hr_parameters *parameters, const hr_node **root,
                           hr_error *err)
{
    HR_AUTO(hr_buffer) json = {0};
    HR_AUTO(reader) self = {arena, parameters, hr_json_as_yaml(text, &json) ? hr_buffer_span(&json) : text};
    yaml_parser_set_input_string(hr_allocated(yaml_parser_initialize(&self.parser) ? &self.parser : NULL),
                                 self.text.data, self.text.size);
    return read_stream(&self, root, err);
}

const hr_node *hr_node_get(const hr_node *map, const char *key)
{
    HR_EACH (member, &map->children)
        if (member->key && hr_text_equal(member->key->text, key))
            return member->value->kind == HR_NODE_NULL ? NULL : member->value;
    return NULL;
}

hr_status hr_fail_unknown_key(const hr_node *key, const hr_texts *known, hr_error *err)
{
    enum { MOST_TO_LIST = 8 };
    HR_AUTO(hr_arena) arena = {0};
    const char *shown = hr_arena_copy(&arena, key->text, (size_t)length_to_show(key->text));
    const char *mend = strchr(key->text, ':') ? "; put a space after a key's colon" : hr_suggest(&arena, shown, known);
    if (!*mend && known->count <= MOST_TO_LIST)
        mend = hr_format(&arena, "; the keys here are %s", hr_join(&arena, known, ", "));
    return hr_fail_at(err, key->line, "there is no key \"%s%s\"%s", shown, key->text[strlen(shown)] ? "..." : "", mend);
}
