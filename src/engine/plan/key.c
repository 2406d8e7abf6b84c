#include "engine/plan/key.h"

#include "engine/plan/sync.h"

/* The source's key in the target's names: whole, or not at all. */
static hr_texts loaded_key(hr_arena *arena, const hr_transfer *transfer)
{
    const hr_reading *reading = &transfer->reading;
    hr_texts key = {0};
    HR_EACH (name, &reading->table->key) {
        const hr_field *field = hr_fields_find(&reading->fields, *name);
        if (!field)
            return (hr_texts){0};
        *HR_PUSH(arena, &key) = transfer->mappings.items[field - reading->fields.items].target.name;
    }
    return key;
}

hr_texts hr_identifying_key(hr_arena *arena, const hr_transfer *transfer)
{
    hr_texts key = loaded_key(arena, transfer);
    bool identifies = transfer->reading.table->key_is_unique;
    HR_EACH (name, &key)
        identifies &= !hr_fields_find(&transfer->writing.spec.added, *name);
    return identifies ? key : (hr_texts){0};
}

/* Gives a new target the source's key. With no --mode, an increment that has a unique key becomes an upsert. */
static void carry_key(hr_arena *arena, const hr_sink *sink, hr_transfer *transfer)
{
    const hr_table_options *options = &transfer->options;
    hr_writing *writing = &transfer->writing;
    hr_texts key = loaded_key(arena, transfer);
    bool is_unique = key.count && transfer->reading.table->key_is_unique;
    if (!writing->target.exists) {
        writing->target.table.key = key;
        writing->target.table.key_is_unique = is_unique;
        writing->target.upsert_key = is_unique ? key : (hr_texts){0};
    }
    if (options->mode != HR_MODE_UNSET || !(options->cursor || options->deleted_when) ||
        !(sink->connector->dialect || sink->connector->sink->merges_rows))
        return;
    if (is_unique)
        writing->target.upsert_key = key;
    if (is_unique || options->key || options->deleted_when)
        writing->spec.mode = HR_MODE_UPSERT;
}

/* Whether the key includes the source's unique key, and no cast can make two of its values equal. */
static bool key_is_known_unique(const hr_transfer *transfer, const hr_indexes *key)
{
    const hr_table *source = transfer->reading.table;
    size_t held = 0;
    HR_EACH (index, key) {
        const hr_column_mapping *mapping = &transfer->mappings.items[*index];
        hr_cast_rules rules = hr_rules_for(&transfer->rules, mapping->source.name);
        held += hr_rules_are_exact(&rules) && *index < transfer->reading.fields.count &&
                hr_texts_contain(&source->key, mapping->source.name) &&
                mapping->source.type->kind == mapping->target.type->kind && !mapping->target.type->padded;
    }
    return source->key_is_unique && held && held == source->key.count;
}

/* None, unless all are loaded. */
static hr_indexes find_loaded(hr_arena *arena, const hr_transfer *transfer, const hr_texts *columns)
{
    hr_indexes found = {0};
    HR_EACH (name, columns)
        HR_EACH (mapping, &transfer->mappings)
            if (hr_text_equal(mapping->target.name, *name))
                *HR_PUSH(arena, &found) = (size_t)(mapping - transfer->mappings.items);
    return found.count == columns->count ? found : (hr_indexes){0};
}

/* A key that the target enforces comes first, then the source's, and last one by which the target merges rows. */
static hr_status find_default_key(hr_run *run, const hr_transfer *transfer, hr_indexes *key, hr_error *err)
{
    hr_arena *arena = &run->arena;
    const hr_writing *writing = &transfer->writing;
    hr_texts sources = hr_identifying_key(arena, transfer);
    *key = find_loaded(arena, transfer, &writing->target.upsert_key);
    if (sources.count && !(key->count && writing->target.table.key_is_unique))
        *key = find_loaded(arena, transfer, &sources);
    if (key->count)
        return HR_OK;
    if (writing->target.upsert_key.count)
        return hr_fail(err, HR_ERR_USAGE,
                       "an upsert needs a key, and that of %s (%s) is not loaded whole; name its columns with --key",
                       writing->target.table.label, hr_join(arena, &writing->target.upsert_key, ", "));
    if (writing->target.exists)
        return hr_fail(err, HR_ERR_USAGE,
                       "an upsert needs a key, but %s has no primary key among the loaded columns, and %s has no "
                       "unique key; name its columns with --key",
                       transfer->reading.table->label, writing->target.table.label);
    return hr_fail(err, HR_ERR_USAGE, "an upsert needs a key, and %s has no primary key; name its columns with --key",
                   transfer->reading.table->label);
}

/* A delete in a log names its row by the source's key, whichever the target has. */
static hr_status find_key_of_changes(hr_run *run, const hr_transfer *transfer, hr_indexes *key, hr_error *err)
{
    const hr_table *source = transfer->reading.table;
    hr_texts names = loaded_key(&run->arena, transfer);
    *key = find_loaded(&run->arena, transfer, &names);
    if (key->count && source->key_is_unique)
        return HR_OK;
    return hr_fail(err, HR_ERR_USAGE,
                   "the changes of %s go by its key (%s); load all of that, with no --transform that can make two "
                   "keys equal",
                   source->label, hr_join(&run->arena, &source->key, ", "));
}

hr_status hr_choose_key(hr_run *run, const hr_sink *sink, hr_transfer *transfer, hr_error *err)
{
    hr_writing *writing = &transfer->writing;
    const char *words = transfer->options.key;
    carry_key(&run->arena, sink, transfer);
    if (writing->spec.is_sync && transfer->reading.table->supply && !words) {
        hr_sync_choose_part_key(&run->arena, sink, transfer);
        return HR_OK;
    }
    if (writing->spec.is_sync && !sink->connector->dialect && !sink->connector->sink->merges_rows)
        return hr_sync_by_replace(run, transfer, "the target cannot change single rows", err);
    if (writing->spec.is_sync && !words && !writing->target.upsert_key.count &&
        !hr_identifying_key(&run->arena, transfer).count)
        return hr_sync_by_replace(run, transfer, "neither side has a unique key, and there is no --key", err);
    bool only_deduplicates = transfer->options.missing_rows == HR_MISSING_DELETE;
    if (writing->spec.mode != HR_MODE_REPLACE_KEYS && writing->spec.mode != HR_MODE_UPSERT && !only_deduplicates) {
        /* An increment tells by the key whether its target has a row. */
        if (words && !(transfer->options.cursor && writing->spec.mode == HR_MODE_APPEND))
            hr_texts_add(&run->arena, &writing->strategy.remarks.warnings, "--key has no meaning for --mode %s",
                         hr_mode_names[writing->spec.mode]);
        return HR_OK;
    }
    hr_indexes key = {0};
    hr_texts given = words ? hr_split(&run->arena, words, ',') : (hr_texts){0};
    if (words)
        HR_TRY(hr_transfer_find_columns(run, transfer, &given, "--key", &key, err));
    else if (transfer->options.applies_changes && !writing->spec.is_sync)
        HR_TRY(find_key_of_changes(run, transfer, &key, err));
    else
        HR_TRY(find_default_key(run, transfer, &key, err));
    bool takes_nulls = false;
    hr_texts *names = only_deduplicates ? &writing->spec.deduplication_key : &writing->spec.key;
    HR_EACH (index, &key) {
        *HR_PUSH(&run->arena, names) = transfer->mappings.items[*index].target.name;
        takes_nulls |= transfer->mappings.items[*index].target.type->nullable;
    }
    if (writing->spec.mode == HR_MODE_REPLACE_KEYS)
        return HR_OK;
    writing->spec.may_repeat_keys = !writing->spec.is_change_batch && !key_is_known_unique(transfer, &key);
    if (!writing->target.exists) {
        writing->target.table.key = *names;
        writing->target.table.key_is_unique = !takes_nulls;
    }
    return HR_OK;
}
