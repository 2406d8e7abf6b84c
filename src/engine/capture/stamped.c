#include "engine/capture/stamped.h"

/* The sorter gives the highest version first, so a version starts with the complement of the change's number. */
enum { TIME_OFFSET = 8, KIND_OFFSET = 16, VERSION_BYTES };

static hr_status add(hr_change_spool *spool, hr_span identity, hr_span row, hr_stamp_kind kind, hr_error *err)
{
    uint8_t version[VERSION_BYTES] = {[KIND_OFFSET] = (uint8_t)kind};
    hr_store_be64(version, ~++spool->changes);
    hr_store_be64(version + TIME_OFFSET, (uint64_t)spool->last_commit);
    return hr_change_spool_add(spool, &(hr_sorter_row){identity, row, {version, sizeof version}, spool->changes}, err);
}

/* A row of NULLs, which concerns the whole table. */
static hr_status add_event(hr_change_spool *spool, size_t table, hr_stamp_kind kind, hr_error *err)
{
    HR_AUTO(hr_buffer) row = {0};
    for (size_t i = 0; i < spool->tables[table].columns; i++)
        hr_log_cell_put_size(&row, HR_LOG_NULL);
    hr_span cells = hr_buffer_span(&row);
    return add(spool, hr_change_spool_identify(spool, table, cells, &spool->identity), cells, kind, err);
}

hr_status hr_stamped_add_gap(hr_change_spool *spool, size_t table, int64_t time, hr_error *err)
{
    spool->last_commit = time;
    return add_event(spool, table, HR_STAMP_GAP, err);
}

static hr_status take_truncate(hr_change_spool *spool, size_t index, hr_error *err)
{
    hr_table_changes *table = &spool->tables[index];
    *HR_PUSH(spool->arena, &table->truncates) = (hr_stamp){spool->last_commit, ++spool->changes, HR_STAMP_TRUNCATE};
    table->has_deletes = true;
    return table->style == HR_CHANGES_APPEND ? add_event(spool, index, HR_STAMP_TRUNCATE, err) : HR_OK;
}

hr_status hr_stamped_take(hr_change_spool *spool, const hr_row_change *change, hr_error *err)
{
    hr_table_changes *table = &spool->tables[change->table];
    if (change->kind == HR_LOG_TRUNCATE)
        return take_truncate(spool, change->table, err);
    bool has_row = change->kind != HR_LOG_DELETE, inserts = change->kind == HR_LOG_INSERT;
    hr_span key =
        has_row ? hr_change_spool_identify(spool, change->table, change->row, &spool->identity) : (hr_span){0};
    if (!inserts && change->old.size) {
        hr_span old_key = hr_change_spool_identify(spool, change->table, change->old, &spool->old_identity);
        inserts = !table->key.count || hr_span_compare(old_key, key) != 0;
        table->has_deletes |= inserts;
        if (inserts)
            HR_TRY(add(spool, old_key, change->old, HR_STAMP_DELETE, err));
    }
    return has_row ? add(spool, key, change->row, inserts ? HR_STAMP_INSERT : HR_STAMP_UPDATE, err) : HR_OK;
}

/* The first after the change of this number, or NULL. */
static const hr_stamp *find_truncate(const hr_table_changes *table, uint64_t number)
{
    size_t low = 0, high = table->truncates.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (table->truncates.items[middle].number > number)
            high = middle;
        else
            low = middle + 1;
    }
    return low < table->truncates.count ? &table->truncates.items[low] : NULL;
}

static hr_status put_row(hr_change_spool *spool, hr_key_history *key, hr_error *err)
{
    hr_stamp stamp = key->stamp;
    stamp.number += spool->last_number;
    return hr_change_spool_put(spool, key->table, hr_buffer_span(&key->row), &stamp, err);
}

hr_status hr_stamped_end_key(hr_change_spool *spool, hr_key_history *key, hr_error *err)
{
    hr_table_changes *table = key->table;
    if (!table)
        return HR_OK;
    const hr_stamp *truncate = find_truncate(table, key->stamp.number);
    table->lacks_large_value |= key->has_unchanged && (truncate || key->stamp.kind == HR_STAMP_DELETE);
    if (truncate && key->stamp.kind != HR_STAMP_DELETE)
        key->stamp = (hr_stamp){truncate->time, .kind = HR_STAMP_DELETE};
    hr_status status = table->style == HR_CHANGES_MARK ? put_row(spool, key, err) : HR_OK;
    key->table = NULL;
    key->row.size = 0;
    key->has_unchanged = false;
    return status;
}

/* Takes a newer row of the key, and fills its unchanged cells from the last. Returns whether it has overwritten a value
 * that the last row lacks, which the source then no longer has either. */
static bool take_cells(hr_key_history *key, hr_span row, bool follows_last)
{
    const hr_table_changes *table = key->table;
    const uint8_t *newer = row.data, *older = follows_last ? key->row.data : NULL;
    bool loses_value = false;
    key->spare.size = 0;
    key->has_unchanged = false;
    for (size_t i = 0; i < table->columns; i++) {
        bool is_unchanged = hr_log_cell_size(newer) == HR_LOG_UNCHANGED;
        const uint8_t *cell = older && is_unchanged ? older : newer;
        if (!table->is_unread || !table->is_unread[i]) {
            loses_value |= older && !is_unchanged && hr_log_cell_size(older) == HR_LOG_UNCHANGED;
            key->has_unchanged |= hr_log_cell_size(cell) == HR_LOG_UNCHANGED;
        }
        hr_buffer_append(&key->spare, cell, (size_t)(hr_log_cell_end(cell) - cell));
        newer = hr_log_cell_end(newer);
        older = older ? hr_log_cell_end(older) : NULL;
    }
    hr_buffer last = key->row;
    key->row = key->spare;
    key->spare = last;
    return loses_value;
}

hr_status hr_stamped_seal_row(hr_change_spool *spool, hr_key_history *key, hr_table_changes *table,
                              const hr_sorter_row *row, hr_error *err)
{
    if (key->table != table || hr_span_compare(row->identity, hr_buffer_span(&key->identity)) != 0) {
        HR_TRY(hr_stamped_end_key(spool, key, err));
        key->identity.size = 0;
        hr_buffer_append(&key->identity, row->identity.data, row->identity.size);
    }
    key->table = table;
    hr_stamp_kind kind = row->version.data[KIND_OFFSET];
    bool is_row = kind == HR_STAMP_INSERT || kind == HR_STAMP_UPDATE;
    bool has_last = key->row.size && key->stamp.kind != HR_STAMP_DELETE && table->key.count;
    bool marks = table->style == HR_CHANGES_MARK, had_unchanged = key->has_unchanged;
    key->stamp = (hr_stamp){(int64_t)hr_load_be64(row->version.data + TIME_OFFSET), row->arrival, kind,
                            .is_partial = kind == HR_STAMP_DELETE ? table->key.count > 0 : !is_row};
    if (marks && kind == HR_STAMP_DELETE && has_last) {
        key->stamp.is_partial = false;
        return HR_OK;
    }
    bool loses_value = take_cells(key, row->values, has_last && kind == HR_STAMP_UPDATE);
    if (marks)
        return HR_OK;
    table->lacks_large_value |= loses_value || (had_unchanged && kind != HR_STAMP_UPDATE);
    return put_row(spool, key, err);
}

void hr_key_history_cleanup(hr_key_history *key)
{
    hr_buffer_cleanup(&key->identity);
    hr_buffer_cleanup(&key->row);
    hr_buffer_cleanup(&key->spare);
}
