#include <ctype.h>
#include <strings.h>

#include "core/base/json_writer.h"
#include "core/text/value_parse.h"
#include "fronts/graph/database.h"
#include "jobs/option_values.h"

#define MAPPING_KEYS "type, name, source, mode, delta, key, properties, options"

/* Those options of a copy that mean the same for a mapping. */
#define OPTION_KEYS                                                                                                    \
    "check, check-exclude, rejects, max-rejects, lookback, recheck, final, unmerged, isolation, round, unfit, "        \
    "timezone, format, declare, encoding, delimiter, ignore-quotes, header, skip-lines, null, decimal, "               \
    "date-order, trust-quotes, keep-blank-rows, skip-blank-rows, fill-short-rows, row-names, source-config, "          \
    "source-compression, totals, repeated-headers, "                                                                   \
    "source-timeout, type, round-times, allow-masked, split-by, jobs, retries, timeout, max-reject-share, "            \
    "log-rejects, stream-cursor, stream-key, max-row-bytes"

enum { LONGEST_NAME = 511 };

bool hr_graph_config_is(const hr_node *root)
{
    return root->kind == HR_NODE_MAP && hr_node_get(root, "falkordb");
}

/* The original pastes names into its queries, so a config may have put backticks around one. */
static const char *graph_name(hr_members *reader, const hr_node *node)
{
    const char *name = node->kind != HR_NODE_TEXT ? ""
                       : *node->text == '`'       ? hr_unquote(reader->arena, node->text)
                                                  : node->text;
    if (!*name || strlen(name) > LONGEST_NAME || strchr(name, '`'))
        hr_members_fail(reader, node, "\"%.80s\" cannot be a name in FalkorDB, which has 1 to %d bytes and no backtick",
                        name, LONGEST_NAME);
    return name;
}

static const char *read_name(hr_members *reader, const hr_node *map, const char *key)
{
    return hr_member_text(reader, map, key, HR_REQUIRED) ? graph_name(reader, hr_node_get(map, key)) : NULL;
}

static hr_texts read_labels(hr_members *reader, const hr_node *map, const char *key)
{
    hr_texts labels = {0};
    const hr_node *list = hr_member_list(reader, map, key, HR_REQUIRED);
    HR_EACH (item, &list->children)
        hr_texts_add_once(reader->arena, &labels, graph_name(reader, item->value));
    return labels;
}

static const char *read_column(hr_members *reader, const hr_node *map, const char *key, hr_need need)
{
    const char *column = hr_member_text(reader, map, key, need);
    if (column && !*column)
        hr_members_fail(reader, hr_node_get(map, key), "%s is empty", key);
    return column;
}

static hr_graph_property read_pair(hr_members *reader, const hr_node *pair)
{
    const char *column = read_column(reader, pair, "column", HR_REQUIRED);
    return (hr_graph_property){read_name(reader, pair, "property"), column};
}

static void read_properties(hr_members *reader, const hr_node *mapping, hr_graph_shape *shape)
{
    const hr_node *properties = hr_member_map(reader, mapping, "properties", HR_OPTIONAL, NULL);
    hr_texts names = {0};
    for (size_t i = 0; properties && i < properties->children.count; i++) {
        const hr_child *member = &properties->children.items[i];
        const char *name = graph_name(reader, member->key);
        const hr_node *value = hr_members_check(reader, member->value,
                                                hr_format(reader->arena, "%s, as in {column: NAME},", name), "column");
        const char *column = read_column(reader, value, "column", HR_REQUIRED);
        bool is_key = hr_text_equal(name, shape->key.property);
        if (hr_texts_contain(&names, name) || (is_key && !hr_text_equal(column, shape->key.column)))
            hr_members_fail(reader, member->key, "the property %s comes from %s already", name,
                            is_key ? "the key" : "another column");
        *HR_PUSH(reader->arena, &names) = name;
        if (!is_key)
            *HR_PUSH(reader->arena, &shape->properties) = (hr_graph_property){name, column};
    }
}

static void format_json(hr_buffer *out, const hr_node *node)
{
    HR_AUTO(hr_parser) parser = {0};
    bool is_map = node->kind == HR_NODE_MAP;
    if (is_map || node->kind == HR_NODE_LIST) {
        hr_buffer_put(out, is_map ? '{' : '[');
        HR_EACH (child, &node->children) {
            hr_json_key(out, is_map ? child->key->text : NULL);
            format_json(out, child->value);
        }
        hr_buffer_put(out, is_map ? '}' : ']');
    } else if (node->kind == HR_NODE_NULL) {
        hr_buffer_puts(out, "null");
    } else if (node->is_bare && (!strcasecmp(node->text, "true") || !strcasecmp(node->text, "false"))) {
        hr_buffer_puts(out, tolower(*node->text) == 't' ? "true" : "false");
    } else if (node->is_bare && hr_parser_read_json(&parser, hr_span_of(node->text))) {
        hr_buffer_puts(out, node->text);
    } else {
        hr_json_quote(out, hr_span_of(node->text));
    }
}

static void read_delta(hr_members *reader, const hr_node *node, hr_graph_mapping *mapping)
{
    enum { FULL, INCREMENTAL, CDC };
    HR_AUTO(hr_buffer) json = {0};
    hr_graph_shape *shape = &mapping->shape;
    const hr_node *delta =
        hr_member_map(reader, node, "delta", HR_OPTIONAL,
                      "updated_at_column, deleted_flag_column, deleted_flag_value, initial_full_load");
    size_t mode = hr_member_choice(reader, node, "mode", HR_OPTIONAL, "full, incremental, cdc");
    const char *version = read_column(reader, delta, "updated_at_column", mode == CDC ? HR_OPTIONAL : HR_REQUIRED);
    const char *flag = read_column(reader, delta, "deleted_flag_column", HR_OPTIONAL);
    mapping->is_incremental = mode == INCREMENTAL && version;
    mapping->follows_log = mode == CDC;
    mapping->skips_first_load = hr_member_choice(reader, delta, "initial_full_load", HR_OPTIONAL, "true, false");
    /* The log's order tells which row is the newest. */
    shape->version = version && mode != CDC ? hr_unquote(reader->arena, version) : NULL;
    if (!delta)
        return;
    const hr_node *value = hr_node_get(delta, "deleted_flag_value");
    if (flag && value) {
        format_json(&json, value);
        shape->flag_column = flag;
        shape->deleted_json = hr_text_from(reader->arena, &json);
    } else if (flag || value) {
        hr_members_fail(reader, delta,
                        "nothing would be deleted; give both deleted_flag_column and deleted_flag_value, or neither");
    }
}

/* The original takes a query that names the format which it would add. */
static const char *without_format(hr_arena *arena, const char *query)
{
    static const char *const words[] = {"JSONEachRow", "FORMAT"};
    size_t size = strlen(query);
    for (size_t i = 0; i < HR_COUNT(words); i++) {
        size_t length = strlen(words[i]);
        while (size && (isspace((unsigned char)query[size - 1]) || query[size - 1] == ';'))
            size--;
        if (size < length || strncasecmp(query + size - length, words[i], length) != 0)
            return query;
        size -= length;
    }
    return hr_arena_copy(arena, query, size);
}

static void read_source(hr_members *reader, const hr_node *node, const char *database, hr_graph_mapping *mapping)
{
    const hr_node *source = hr_member_map(reader, node, "source", HR_REQUIRED, "file, select, table, where, url");
    const char *file = hr_member_text(reader, source, "file", HR_OPTIONAL);
    const char *select = hr_member_text(reader, source, "select", HR_OPTIONAL);
    const char *table = hr_member_text(reader, source, "table", HR_OPTIONAL);
    const char *where = hr_member_text(reader, source, "where", HR_OPTIONAL);
    const char *url = file ? NULL : hr_member_setting(reader, source, "url");
    mapping->source = file ? file : url ? url : database;
    mapping->is_file = file || (!select && !table);
    mapping->select = !file && select ? without_format(reader->arena, select) : NULL;
    mapping->table = !file && !select ? table : NULL;
    mapping->where = mapping->table && where && where[strspn(where, " ")] ? where : NULL;
    if (!source)
        return;
    if (!file && !select && !table && !url)
        hr_members_fail(reader, source, "source needs a table, a select or a file");
    if (!mapping->source)
        hr_members_fail(reader, source, "a table or a select needs a database; add a clickhouse block, or source.url");
    if (where && where[strspn(where, " ")] && !mapping->table)
        hr_members_fail(reader, source,
                        "where applies only to a table, so all rows would be loaded; put the condition into a select, "
                        "or remove it");
}

static void read_options(hr_members *reader, const hr_node *node, hr_settings *settings)
{
    const hr_node *options = hr_member_map(reader, node, "options", HR_OPTIONAL, NULL);
    hr_texts allowed = hr_split(reader->arena, OPTION_KEYS, ',');
    for (size_t i = 0; options && reader->err->status == HR_OK && i < options->children.count; i++) {
        const hr_child *member = &options->children.items[i];
        const hr_option *option;
        for (size_t at = 0; (option = hr_option_at(at)) && !hr_same_word(member->key->text, option->name);)
            at++;
        /* No config of the original has these, and a check that is misspelt must not pass. */
        reader->err->status = option && hr_texts_contain(&allowed, option->name)
                                  ? hr_option_read_member(reader->arena, option, member, settings, reader->err)
                                  : hr_fail_unknown_key(member->key, &allowed, reader->err);
    }
}

static hr_graph_end read_end(hr_members *reader, const hr_node *node, const char *key, const hr_graph_config *config)
{
    hr_graph_end end = {0};
    const hr_node *map = hr_member_map(reader, node, key, HR_REQUIRED, "node_mapping, match_on, label_override");
    const char *name = hr_member_text(reader, map, "node_mapping", HR_REQUIRED);
    hr_texts names = {0};
    HR_EACH (mapping, &config->mappings) {
        if (mapping->shape.labels.count && !end.labels.count && hr_text_equal(mapping->shape.name, name))
            end.labels = mapping->shape.labels;
        if (mapping->shape.labels.count)
            *HR_PUSH(reader->arena, &names) = mapping->shape.name;
    }
    if (name && !end.labels.count)
        hr_members_fail(reader, hr_node_get(map, "node_mapping"), "there is no node mapping \"%s\"%s", name,
                        hr_suggest(reader->arena, name, &names));
    if (map && hr_node_get(map, "label_override"))
        end.labels = read_labels(reader, map, "label_override");
    const hr_node *matches = hr_member_list(reader, map, "match_on", HR_REQUIRED);
    HR_EACH (item, &matches->children)
        *HR_PUSH(reader->arena, &end.match) =
            read_pair(reader, hr_members_check(reader, item->value, "an item of match_on", "column, property"));
    return end;
}

static void read_mapping(hr_members *reader, const hr_node *node, const char *database, hr_graph_mapping *mapping)
{
    hr_graph_shape *shape = &mapping->shape;
    node = hr_members_check(reader, node, "a mapping", NULL);
    bool is_edge = hr_member_choice(reader, node, "type", HR_REQUIRED, "node, edge");
    hr_members_check(reader, node, "a mapping",
                     is_edge ? MAPPING_KEYS ", relationship, direction, from, to" : MAPPING_KEYS ", labels");
    shape->name = hr_member_text(reader, node, "name", HR_REQUIRED);
    if (is_edge)
        shape->relationship = read_name(reader, node, "relationship");
    else
        shape->labels = read_labels(reader, node, "labels");
    shape->key =
        read_pair(reader, hr_member_map(reader, node, "key", is_edge ? HR_OPTIONAL : HR_REQUIRED, "column, property"));
    read_properties(reader, node, shape);
    read_source(reader, node, database, mapping);
    read_delta(reader, node, mapping);
    read_options(reader, node, &mapping->options);
}

static void check_follower(hr_members *reader, const hr_node *node, const hr_graph_config *config,
                           const hr_graph_mapping *mapping)
{
    if (!mapping->table || mapping->where || mapping->skips_first_load)
        hr_members_fail(reader, node,
                        "the log has all rows of a table, so mode cdc needs source.table, and takes no where and no "
                        "initial_full_load: false");
    if (!config->saves_state)
        hr_members_fail(reader, node, "mode cdc keeps its position in a file; add state: {backend: file}");
    HR_EACH (other, &config->mappings) {
        if (other->follows_log && !hr_text_equal(other->source, mapping->source))
            hr_members_fail(reader, node,
                            "a config follows the log of one database; give the other a config of its own");
        if (other != mapping && hr_text_equal(other->shape.name, mapping->shape.name))
            hr_members_fail(reader, node, "a mapping with mode cdc needs a name that no other has");
    }
}

static void read_mappings(hr_members *reader, const hr_node *root, hr_graph_config *config)
{
    const hr_node *list = hr_member_list(reader, root, "mappings", HR_OPTIONAL);
    HR_EACH (item, &list->children)
        read_mapping(reader, item->value, config->source, HR_PUSH(reader->arena, &config->mappings));
    /* An edge may come before its nodes. */
    for (size_t i = 0; reader->err->status == HR_OK && i < config->mappings.count; i++) {
        const hr_node *node = list->children.items[i].value;
        hr_graph_shape *shape = &config->mappings.items[i].shape;
        if (config->mappings.items[i].follows_log)
            check_follower(reader, node, config, &config->mappings.items[i]);
        if (!shape->relationship)
            continue;
        size_t from = hr_member_choice(reader, node, "direction", HR_OPTIONAL, "out, in");
        shape->ends[from] = read_end(reader, node, "from", config);
        shape->ends[1 - from] = read_end(reader, node, "to", config);
    }
}

static void read_falkordb(hr_members *reader, const hr_node *root, hr_graph_config *config)
{
    const hr_node *block =
        hr_member_map(reader, root, "falkordb", HR_REQUIRED, "endpoint, graph, max_unwind_batch_size, indexes");
    config->endpoint = hr_member_text(reader, block, "endpoint", HR_REQUIRED);
    config->graph = hr_member_text(reader, block, "graph", HR_REQUIRED);
    uint64_t rows = hr_member_count(reader, block, "max_unwind_batch_size");
    config->max_unwind_batch_size = block && hr_node_get(block, "max_unwind_batch_size") ? HR_MAX(rows, 1) : 0;
    const hr_node *indexes = hr_member_list(reader, block, "indexes", HR_OPTIONAL);
    HR_EACH (item, &indexes->children) {
        const hr_node *index =
            hr_members_check(reader, item->value, "an index", "labels, property, source_table, source_columns");
        hr_texts labels = read_labels(reader, index, "labels");
        *HR_PUSH(reader->arena, &config->indexes) = (hr_graph_index){labels, read_name(reader, index, "property")};
    }
}

static void read_state(hr_members *reader, const hr_node *root, hr_graph_config *config)
{
    enum { NONE, IN_FILE, IN_FALKORDB };
    const hr_node *block = hr_member_map(reader, root, "state", HR_OPTIONAL, "backend, file_path");
    size_t backend = hr_member_choice(reader, block, "backend", HR_REQUIRED, "none, file, falkordb");
    const char *path = read_column(reader, block, "file_path", HR_OPTIONAL);
    config->state_path = path ? path : "state.json";
    config->saves_state = backend == IN_FILE;
    if (block && backend == IN_FALKORDB)
        hr_texts_add(reader->arena, reader->warnings,
                     "line %d: the backend falkordb saves nothing, so each run reads all rows; use file", block->line);
}

hr_status hr_graph_config_read(hr_arena *arena, const hr_node *root, hr_graph_config *config, hr_error *err)
{
    *config = (hr_graph_config){0};
    err->status = HR_OK;
    hr_members reader = {arena, &config->warnings, err};
    root = hr_members_check(&reader, root, "the config", "clickhouse, postgres, source, falkordb, state, mappings");
    read_falkordb(&reader, root, config);
    hr_graph_read_database(&reader, root, config);
    read_state(&reader, root, config);
    read_mappings(&reader, root, config);
    return err->status;
}
