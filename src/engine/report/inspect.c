/* The inspect command. */
#include "core/base/json_writer.h"
#include "engine/lookup/tables.h"
#include "engine/plan/selection.h"
#include "engine/report/layout.h"

static void report_fields(hr_run *run, const hr_table *table)
{
    hr_arena *arena = &run->arena;
    hr_texts cells = {0};
    hr_json_open(&run->json, "columns", '[');
    HR_EACH (field, &table->fields) {
        hr_texts_add(arena, &cells, "%s", field->name);
        hr_texts_add(arena, &cells, "%s", field->declared);
        hr_texts_add(arena, &cells, "%s%s", field->type->nullable ? "nullable" : "not null",
                     field->computed ? ", computed" : "");
        hr_json_open(&run->json, NULL, '{');
        hr_json_text(&run->json, "name", field->name);
        hr_json_text(&run->json, "type", field->declared);
        hr_json_bool(&run->json, "nullable", field->type->nullable);
        hr_json_bool(&run->json, "computed", field->computed);
        hr_buffer_put(&run->json, '}');
    }
    hr_buffer_put(&run->json, ']');
    hr_json_texts(&run->json, "key", &table->key);
    hr_json_bool(&run->json, "key_is_unique", table->key.count && table->key_is_unique);
    hr_write_aligned(&run->text, "  ", &cells, 3);
    if (hr_run_reads_changes(run))
        hr_json_text(&run->json, "cursor", table->cursor);
    if (table->cursor)
        hr_write_line(&run->text, "  Cursor: ", table->cursor);
    if (table->key.count)
        hr_write_line(&run->text, table->key_is_unique ? "  Primary key: " : "  Key, not unique: ",
                      hr_join(arena, &table->key, ", "));
}

hr_status hr_run_inspect(hr_run *run, hr_error *err)
{
    hr_arena *arena = &run->arena;
    HR_AUTO(hr_source) source = {0};
    hr_tables tables = {0};
    run->guesses_from_all = true;
    HR_TRY(hr_source_open(run, HR_SOURCE_SIDE, &source, err));
    const hr_source_ops *ops = source.connector->source;
    bool is_all = false;
    if (ops->inspect)
        HR_TRY(ops->inspect(source.handle, &run->text, &run->json, &is_all, err));
    if (is_all)
        return HR_OK;
    HR_TRY(hr_find_tables(run, &source, &tables, err));
    bool in_detail = source.connector->changes || run->request->first_table.tables.count ||
                     run->request->first_table.query || source.connector->capabilities & HR_IS_ONE_TABLE;
    if (in_detail)
        HR_TRY(hr_describe_tables(&source, &tables, err));

    hr_texts cells = {0};
    hr_json_open(&run->json, "tables", '[');
    HR_EACH (table, &tables) {
        hr_drop_spare_columns(run, table, &(hr_fields){0});
        hr_json_open(&run->json, NULL, '{');
        hr_json_text(&run->json, "table", table->label);
        hr_json_text(&run->json, "schema", table->schema);
        hr_json_text(&run->json, "name", table->name);
        hr_json_text(&run->json, "kind", table->kind);
        hr_json_count(&run->json, "estimated_rows", table->rows);
        hr_json_count(&run->json, "estimated_bytes", table->bytes);
        hr_texts_add(arena, &cells, "%s", table->label);
        hr_texts_add(arena, &cells, "%s", table->kind);
        hr_texts_add(arena, &cells, "%s",
                     table->rows ? hr_format(arena, "about %s", hr_format_counted(arena, table->rows, "row")) : "");
        hr_texts_add(arena, &cells, "%s", table->bytes ? hr_format_bytes(arena, table->bytes) : "");
        if (in_detail) {
            hr_buffer_puts(&run->text, table > tables.items ? "\n" : "");
            hr_write_aligned(&run->text, "", &cells, 4);
            cells.count = 0;
            report_fields(run, table);
        }
        hr_buffer_put(&run->json, '}');
    }
    hr_buffer_put(&run->json, ']');
    hr_write_aligned(&run->text, "", &cells, 4);
    hr_buffer_puts(&run->text, tables.count ? "" : "There are no tables.\n");
    return HR_OK;
}
