#include "engine/changes/sum.h"

/* Copies a text only when it changes. */
static const char *keep(hr_arena *arena, const char *text, const char *kept)
{
    return !text || hr_text_equal(text, kept) ? kept : hr_text_copy(arena, text);
}

static void keep_texts(hr_arena *arena, hr_texts *kept, const hr_texts *texts)
{
    HR_EACH (text, texts)
        if (!hr_texts_contain(kept, *text))
            *HR_PUSH(arena, kept) = hr_text_copy(arena, *text);
}

/* The map has indexes, since the list moves as it grows. */
static hr_transfer *find_transfer(hr_arena *arena, hr_sum *sum, const char *target)
{
    hr_transfer *transfers = sum->plan.transfers.items;
    for (; sum->indexed < sum->plan.transfers.count; sum->indexed++)
        hr_text_map_add(arena, &sum->by_target, transfers[sum->indexed].writing.target.table.label,
                        hr_arena_copy(arena, &sum->indexed, sizeof sum->indexed));
    const size_t *index = hr_text_map_get(&sum->by_target, target);
    return index ? &transfers[*index] : NULL;
}

void hr_sum_list(hr_arena *arena, hr_sum *sum, const char *source, const char *target, hr_mode mode)
{
    if (find_transfer(arena, sum, target))
        return;
    *HR_PUSH(arena, &sum->plan.transfers) = (hr_transfer){
        .options.source_keeps_position = true,
        .reading.table = hr_arena_copy(arena, &(hr_table){.label = hr_text_copy(arena, source)}, sizeof(hr_table)),
        .writing = {.target = {.table.label = hr_text_copy(arena, target), .exists = true}, .spec.mode = mode},
    };
}

static size_t find_or_add_mapping(hr_arena *arena, hr_transfer *sum, const hr_column_mapping *mapping)
{
    HR_EACH (same, &sum->mappings)
        if (hr_text_equal(same->target.name, mapping->target.name))
            return (size_t)(same - sum->mappings.items);
    *HR_PUSH(arena, &sum->mappings) = (hr_column_mapping){.target.name = hr_text_copy(arena, mapping->target.name)};
    return sum->mappings.count - 1;
}

/* A round may lack the checks of some kinds, but has those of one kind in the same order. */
static hr_check *find_or_add_check(hr_arena *arena, hr_transfer *sum, const hr_transfer *part, const hr_check *check)
{
    size_t earlier = 0;
    for (const hr_check *other = part->checks.items; other < check; other++)
        earlier += other->spec->kind == check->spec->kind;
    HR_EACH (same, &sum->checks)
        if (same->spec->kind == check->spec->kind && !earlier--)
            return same;
    hr_check added = {hr_arena_copy(arena, check->spec, sizeof *check->spec)};
    HR_EACH (index, &check->columns)
        *HR_PUSH(arena, &added.columns) = find_or_add_mapping(arena, sum, &part->mappings.items[*index]);
    *HR_PUSH(arena, &sum->checks) = added;
    return &sum->checks.items[sum->checks.count - 1];
}

static void add_checks(hr_arena *arena, hr_transfer *sum, const hr_transfer *part)
{
    HR_EACH (last, &part->checks) {
        hr_check *check = find_or_add_check(arena, sum, part, last);
        check->rejected += last->rejected;
        if (last->verdict == HR_FAILED || (last->verdict != HR_NOT_RUN && check->verdict != HR_PASSED)) {
            check->verdict = last->verdict;
            check->detail = last->detail ? keep(arena, last->detail, check->detail) : NULL;
        }
    }
}

static hr_field keep_declaration(hr_arena *arena, const hr_field *field)
{
    hr_type *type = hr_type_new(arena, HR_TEXT);
    type->nullable = field->type->nullable;
    return (hr_field){hr_text_copy(arena, field->name), hr_text_copy(arena, field->declared), type};
}

/* The report names what the first round has done to a table. */
static void take_action(hr_transfer *sum, const hr_transfer *part)
{
    hr_writing *writing = &sum->writing;
    writing->spec.mode = part->writing.spec.mode;
    writing->spec.is_sync = part->writing.spec.is_sync;
    writing->target.exists = part->writing.target.exists;
    writing->target.is_empty = part->writing.target.is_empty;
    writing->target.is_overwritten = part->writing.target.is_overwritten;
    writing->target.is_rebuilt = part->writing.target.is_rebuilt;
    sum->has_transforms = part->has_transforms;
    sum->has_asked_checks = part->has_asked_checks;
}

static void add_counts(hr_transfer *sum, const hr_transfer *part)
{
    hr_load_result *result = &sum->writing.result;
    hr_sync_counts *synced = &sum->sync.counts;
    result->rows += part->writing.result.rows;
    result->skipped_rows += part->writing.result.skipped_rows;
    result->repeated_rows += part->writing.result.repeated_rows;
    result->deleted_rows += part->writing.result.deleted_rows;
    result->is_published |= part->writing.result.is_published;
    synced->rows += hr_transfer_rows(part);
    synced->inserted += part->sync.counts.inserted;
    synced->updated += part->sync.counts.updated;
    synced->deleted += part->sync.counts.deleted;
    synced->unchanged += part->sync.counts.unchanged;
    sum->was_published |= part->was_published;
    sum->rejected += part->rejected;
    hr_transformed_add(&sum->transformed, &part->transformed);
}

static void add_transfer(hr_arena *arena, hr_transfer *sum, const hr_transfer *part)
{
    hr_strategy *strategy = &sum->writing.strategy;
    if (!sum->mappings.count)
        take_action(sum, part);
    add_counts(sum, part);
    strategy->kept_stage = keep(arena, hr_kept_stage(&part->writing), strategy->kept_stage);
    keep_texts(arena, &sum->reading.remarks.notes, &part->reading.remarks.notes);
    keep_texts(arena, &strategy->remarks.notes, &part->writing.strategy.remarks.notes);
    while (sum->reading.slices.count < part->reading.slices.count)
        *HR_PUSH(arena, &sum->reading.slices) = "a slice of a round";
    HR_EACH (mapping, &part->mappings) {
        size_t index = find_or_add_mapping(arena, sum, mapping);
        hr_losses_add(&sum->mappings.items[index].losses, &mapping->losses);
    }
    add_checks(arena, sum, part);
    HR_EACH (change, &part->writing.spec.widened) {
        bool is_known = false;
        HR_EACH (known, &sum->writing.spec.widened)
            is_known |= hr_text_equal(known->old.name, change->old.name) &&
                        hr_text_equal(known->new.declared, change->new.declared);
        if (!is_known)
            *HR_PUSH(arena, &sum->writing.spec.widened) =
                (hr_column_change){.old = keep_declaration(arena, &change->old),
                                   .new = keep_declaration(arena, &change->new),
                                   .keeps_type = change->keeps_type};
    }
}

void hr_sum_add(hr_arena *arena, hr_sum *self, const hr_copy_plan *round)
{
    hr_copy_plan *sum = &self->plan;
    sum->workers = HR_MAX(sum->workers, round->workers);
    HR_EACH (part, &round->transfers) {
        const char *target = part->writing.target.table.label;
        hr_transfer *transfer = part->reading.table && target ? find_transfer(arena, self, target) : NULL;
        if (transfer)
            add_transfer(arena, transfer, part);
    }
    keep_texts(arena, &sum->dropped, &round->dropped);
    if (round->omissions.count)
        sum->omissions.count = 0;
    HR_EACH (each, &round->omissions)
        *HR_PUSH(arena, &sum->omissions) =
            (hr_omission){keep(arena, each->kind, NULL), keep(arena, each->name, NULL), keep(arena, each->table, NULL),
                          keep(arena, each->reason, NULL)};
}
