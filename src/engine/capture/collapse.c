#include "engine/capture/collapse.h"

#include "engine/capture/stamped.h"

static hr_status add(hr_change_spool *self, hr_span identity, hr_span row, bool is_delete, hr_error *err)
{
    return hr_change_spool_add(self, &(hr_sorter_row){identity, row, .arrival = self->changes, is_delete}, err);
}

hr_status hr_collapse_take(void *spool, const hr_row_change *change, hr_error *err)
{
    hr_change_spool *self = spool;
    hr_table_changes *table = &self->tables[change->table];
    self->last_commit = change->committed_at;
    if (change->kind == HR_LOG_TRUNCATE && table->style == HR_CHANGES_APPLY) {
        *table = (hr_table_changes){table->columns, table->key, .truncated_at = ++self->changes};
        return HR_OK;
    }
    table->counts.inserts += change->kind == HR_LOG_INSERT;
    table->counts.updates += change->kind == HR_LOG_UPDATE;
    table->counts.deletes += change->kind == HR_LOG_DELETE;
    if (hr_has_stamps(table))
        return hr_stamped_take(self, change, err);

    self->changes++;
    hr_span key = change->kind == HR_LOG_DELETE
                      ? (hr_span){0}
                      : hr_change_spool_identify(self, change->table, change->row, &self->identity);
    if (change->kind != HR_LOG_INSERT && change->old.size) {
        hr_span old_key = hr_change_spool_identify(self, change->table, change->old, &self->old_identity);
        if (hr_span_compare(old_key, key) != 0)
            HR_TRY(add(self, old_key, change->old, true, err));
    }
    return key.size ? add(self, key, change->row, false, err) : HR_OK;
}

/* What is being written while the spool is sealed. */
typedef struct sealing {
    hr_key_history history;
    hr_buffer spare;
    size_t row_start;   /* of the last row in the chunk */
    bool has_unchanged; /* that row has unchanged cells, which an older row of its key may have */
} sealing;

static void sealing_cleanup(sealing *self)
{
    hr_key_history_cleanup(&self->history);
    hr_buffer_cleanup(&self->spare);
}

static void put_row(hr_change_spool *self, sealing *out, hr_span cells, bool is_delete)
{
    out->row_start = self->chunk.size;
    hr_chunk_put_row(&self->chunk, cells, 0, is_delete);
    out->has_unchanged = false;
    for (const uint8_t *cell = cells.data; cell < cells.data + cells.size; cell = hr_log_cell_end(cell))
        out->has_unchanged |= hr_log_cell_size(cell) == HR_LOG_UNCHANGED;
}

static void fill_unchanged(hr_change_spool *self, sealing *out, const uint8_t *older)
{
    const uint8_t *newer = self->chunk.data + out->row_start + HR_CHUNK_ROW_HEADER;
    out->spare.size = 0;
    for (size_t i = 0; i < self->sealed->columns; i++) {
        const uint8_t *cell = hr_log_cell_size(newer) == HR_LOG_UNCHANGED ? older : newer;
        hr_buffer_append(&out->spare, cell, (size_t)(hr_log_cell_end(cell) - cell));
        newer = hr_log_cell_end(newer);
        older = hr_log_cell_end(older);
    }
    self->chunk.size = out->row_start;
    put_row(self, out, hr_buffer_span(&out->spare), false);
}

static hr_status take_newest(hr_change_spool *self, sealing *out, hr_table_changes *table, const hr_sorter_row *row,
                             hr_error *err)
{
    HR_TRY(hr_stamped_end_key(self, &out->history, err));
    HR_TRY(hr_change_spool_make_room(self, table, err));
    out->has_unchanged = false;
    self->identity.size = 0;
    hr_buffer_append(&self->identity, row->identity.data, row->identity.size);
    /* A truncated table is replaced, and so has nothing to delete. */
    if (row->is_delete && table->truncated_at)
        return HR_OK;
    put_row(self, out, row->values, row->is_delete);
    table->rows++;
    return HR_OK;
}

hr_status hr_collapse_seal(hr_change_spool *self, hr_error *err)
{
    HR_AUTO(sealing) out = {0};
    self->identity.size = 0;
    for (;;) {
        hr_sorter_row row;
        HR_TRY(hr_sorter_next(&self->sorter, &row, err));
        if (!row.identity.size)
            break;
        hr_table_changes *table = hr_change_spool_table_of(self, row.identity);
        if (row.arrival < table->truncated_at)
            continue;
        if (hr_has_stamps(table))
            HR_TRY(hr_stamped_seal_row(self, &out.history, table, &row, err));
        else if (hr_span_compare(row.identity, hr_buffer_span(&self->identity)) != 0)
            HR_TRY(take_newest(self, &out, table, &row, err));
        else if (out.has_unchanged && !row.is_delete)
            fill_unchanged(self, &out, row.values.data);
        else
            out.has_unchanged = false; /* what came before a delete was another row */
    }
    hr_sorter_cleanup(&self->sorter);
    HR_TRY(hr_stamped_end_key(self, &out.history, err));
    return hr_change_spool_end_chunk(self, err);
}
