#include "jobs/document.h"

#include <libfyaml.h>
#include <search.h>

#include "core/bounds.h"
#include "core/utf8.h"

/* Of nodes as if their aliases were written out, which is what a walk over them costs. */
typedef struct extent {
    size_t nodes, bytes, depth;
} extent;

/* Like a key's entry in its map's tree, it starts with its name. */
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
    struct fy_diag *diagnostics;
    struct fy_parser *parser;
    struct fy_event *event;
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

/* The place of the entry that has this one's name, which is this one if there was none. */
static const void **name_tree_add(name_tree *tree, const char *const *entry)
{
    return (const void **)hr_allocated(tsearch((const void *)entry, &tree->root, compare_names));
}

static void reader_cleanup(reader *self)
{
    if (self->event)
        fy_parser_event_free(self->parser, self->event);
    fy_parser_destroy(self->parser);
    fy_diag_destroy(self->diagnostics);
    name_tree_cleanup(&self->anchors);
}

hr_status hr_error_at(hr_error *err, int line)
{
    return hr_error_prepend(err, "line %d: ", line);
}

static hr_status advance(reader *self, hr_error *err)
{
    if (self->event)
        fy_parser_event_free(self->parser, self->event);
    self->event = fy_parser_parse(self->parser);
    if (self->event) {
        const struct fy_mark *mark = fy_event_start_mark(self->event);
        self->line = mark ? HR_MAX(mark->line + 1, self->line) : self->line;
        return HR_OK;
    }
    const struct fy_diag_error *cause = fy_diag_errors_iterate(self->diagnostics, &(void *){NULL});
    return hr_fail_at(err, cause ? HR_MAX(cause->line, 1) : self->line, "the syntax is wrong: %s",
                      cause ? cause->msg : "the parser gave up");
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

static hr_span token_text(reader *self, struct fy_token *token)
{
    size_t size = 0;
    const char *text = token ? fy_token_get_text(token, &size) : "";
    return (hr_span){hr_arena_copy(self->arena, text, size), size};
}

static hr_status read_scalar(reader *self, bool is_key, hr_node *node, hr_error *err)
{
    struct fy_token *token = self->event->scalar.value;
    hr_span written = token_text(self, token);
    const char *text = node->text = (const char *)written.data;
    if (strlen(text) != written.size || !hr_utf8_valid(written.data, written.size))
        return hr_fail_at(err, node->line, "an escape stands for NUL, or for no character");
    node->is_bare = !token || fy_token_scalar_style(token) == FYSS_PLAIN;
    bool is_null = node->is_bare && (!*text || hr_text_equal(text, "null") || hr_text_equal(text, "~"));
    node->kind = is_null && !is_key ? HR_NODE_NULL : HR_NODE_TEXT;
    if (!is_key && strchr(text, '$')) {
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
    while (self->event->type != FYET_SEQUENCE_END)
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

/* A colon without its space makes a key of a whole line, with its password. */
static int length_to_show(const char *key)
{
    return (int)HR_MIN(strcspn(key, ":=@"), 200);
}

static hr_status read_map(reader *self, size_t depth, hr_node *map, hr_error *err)
{
    HR_AUTO(name_tree) keys = {0};
    const hr_node *merged = NULL;
    map->kind = HR_NODE_MAP;
    while (self->event->type != FYET_MAPPING_END) {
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
    const char *name = (const char *)token_text(self, self->event->alias.anchor).data;
    const anchor *const *found = (const anchor *const *)tfind((const void *)&name, &self->anchors.root, compare_names);
    if (!found || !(*found)->node)
        return hr_fail_at(err, self->line,
                          "this alias has no complete anchor above it; put quotes around a value that starts with *");
    *out = (*found)->node;
    HR_TRY(grow(self, (*found)->size, depth, err));
    return advance(self, err);
}

/* Reads the node that starts at the current event, and moves past it. */
static hr_status read_node(reader *self, size_t depth, bool is_key, const hr_node **out, hr_error *err)
{
    enum fy_event_type type = self->event->type;
    if (type == FYET_ALIAS)
        return read_alias(self, depth, out, err);
    if (type != FYET_SCALAR && type != FYET_SEQUENCE_START && type != FYET_MAPPING_START)
        return hr_fail_at(err, self->line, "the syntax is wrong: a value is missing");
    if (fy_event_get_tag_token(self->event))
        return hr_fail_at(err, self->line, "YAML's tags are not taken; put quotes around a value that starts with !");
    anchor *mark = NULL;
    if (fy_event_get_anchor_token(self->event)) {
        mark = HR_NEW(self->arena, anchor, 1);
        mark->name = (const char *)token_text(self, fy_event_get_anchor_token(self->event)).data;
        *name_tree_add(&self->anchors, &mark->name) = mark;
    }
    hr_node *node = HR_NEW(self->arena, hr_node, 1);
    node->line = self->line;
    *out = node;
    extent before = self->size;
    self->size.depth = 0;
    HR_TRY(grow(self, (extent){.nodes = 1, .depth = 1}, depth, err));
    if (type == FYET_SCALAR) {
        HR_TRY(read_scalar(self, is_key, node, err));
    } else {
        HR_TRY(advance(self, err));
        HR_TRY((type == FYET_MAPPING_START ? read_map : read_list)(self, depth + 1, node, err));
    }
    if (mark)
        *mark = (anchor){mark->name,
                         node,
                         {self->size.nodes - before.nodes, self->size.bytes - before.bytes, self->size.depth - depth}};
    self->size.depth = HR_MAX(self->size.depth, before.depth);
    return advance(self, err);
}

/* The parser would take a NUL for the end of the file. */
static hr_status check_characters(hr_span text, hr_error *err)
{
    int line = 1;
    for (size_t at = 0, length; at < text.size; at += length) {
        length = hr_utf8_character(text.data + at, text.size - at);
        if (!length || !text.data[at])
            return hr_fail_at(err, line, "this is not UTF-8 text; save the file as UTF-8");
        line += text.data[at] == '\n';
    }
    return HR_OK;
}

static hr_status read_stream(reader *self, const hr_node **root, hr_error *err)
{
    *root = NULL;
    HR_TRY(advance(self, err));
    HR_TRY(advance(self, err));
    while (self->event->type == FYET_DOCUMENT_START) {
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

hr_status hr_document_read(hr_arena *arena, hr_span text, bool is_json, hr_parameters *parameters, const hr_node **root,
                           hr_error *err)
{
    HR_TRY(check_characters(text, err));
    struct fy_diag_cfg reporting;
    fy_diag_cfg_default(&reporting);
    reporting.fp = NULL;
    HR_AUTO(reader) self = {arena, parameters, hr_allocated(fy_diag_create(&reporting)), .line = 1};
    fy_diag_set_collect_errors(self.diagnostics, true);
    self.parser = hr_allocated(fy_parser_create(&(struct fy_parse_cfg){
        .flags = FYPCF_QUIET | FYPCF_SLOPPY_FLOW_INDENTATION | (is_json ? FYPCF_JSON_FORCE : FYPCF_JSON_NONE),
        .diag = self.diagnostics}));
    if (fy_parser_set_string(self.parser, (const char *)text.data, text.size) != 0)
        return hr_fail_at(err, 1, "the parser does not take the file");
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
