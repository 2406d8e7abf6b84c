#include "engine/report/copy_report.h"

#include "core/base/json_writer.h"
#include "engine/history/record.h"
#include "engine/increment/increment.h"
#include "engine/plan/checks.h"
#include "engine/report/design_report.h"
#include "engine/report/layout.h"

static void report_losses(hr_run *run, const hr_transfer *transfer)
{
    static const char *const words[] = {"rounded", "stored as NULL", "clamped"};
    static const char *const keys[] = {"rounded", "nulled", "clamped"};
    hr_json_open(&run->json, "changed_values", '[');
    HR_EACH (mapping, &transfer->mappings) {
        const uint64_t counts[] = {mapping->losses.rounded, mapping->losses.nulled, mapping->losses.clamped};
        if (!(counts[0] || counts[1] || counts[2]))
            continue;
        hr_json_open(&run->json, NULL, '{');
        hr_json_text(&run->json, "column", mapping->target.name);
        for (size_t kind = 0; kind < HR_COUNT(counts); kind++) {
            hr_json_count(&run->json, keys[kind], counts[kind]);
            if (counts[kind])
                hr_log(&run->context, HR_LEVEL_WARNING, "%s, column \"%s\": %s %s",
                       transfer->writing.target.table.label, mapping->target.name,
                       hr_format_counted(&run->arena, counts[kind], "value"), words[kind]);
        }
        hr_buffer_put(&run->json, '}');
    }
    hr_buffer_put(&run->json, ']');
}

static void report_added(hr_run *run, const hr_writing *writing)
{
    if (!writing->result.is_published)
        return;
    HR_EACH (column, &writing->spec.added)
        hr_write_line(&run->text, "  added: ", hr_format(&run->arena, "the column \"%s\"", column->name));
}

static void report_widened(hr_run *run, const hr_transfer *transfer)
{
    hr_json_open(&run->json, "widened", '[');
    HR_EACH (change, &transfer->writing.spec.widened) {
        if (!transfer->writing.result.is_published)
            break;
        bool gains_null = change->new.type->nullable && !change->old.type->nullable;
        hr_json_open(&run->json, NULL, '{');
        hr_json_text(&run->json, "column", change->old.name);
        hr_json_text(&run->json, "from", change->old.declared);
        hr_json_text(&run->json, "to", change->new.declared);
        hr_json_bool(&run->json, "gains_null", gains_null);
        hr_buffer_put(&run->json, '}');
        const char *how = hr_format(&run->arena, "from %s to %s", change->old.declared, change->new.declared);
        if (hr_text_equal(change->old.declared, change->new.declared))
            how = change->keeps_type ? "to allow NULL" : "by new labels";
        hr_write_line(&run->text, "  widened: ", hr_format(&run->arena, "\"%s\" %s", change->old.name, how));
    }
    hr_buffer_put(&run->json, ']');
}

static void report_sync(hr_run *run, const hr_sync_counts *found)
{
    static const char *const words[] = {"inserted", "updated", "deleted", "unchanged"};
    const uint64_t counts[] = {found->inserted, found->updated, found->deleted, found->unchanged};
    hr_texts parts = {0};
    for (size_t i = 0; i < HR_COUNT(counts); i++) {
        hr_json_count(&run->json, hr_format(&run->arena, "rows_%s", words[i]), counts[i]);
        hr_texts_add(&run->arena, &parts, "%s %s", hr_format_count(&run->arena, counts[i]), words[i]);
    }
    hr_write_line(&run->text, "  ", hr_join(&run->arena, &parts, ", "));
}

static void write_checks(hr_run *run, const hr_transfer *transfer, hr_verdict verdict, const char *title)
{
    hr_texts names = {0};
    HR_EACH (check, &transfer->checks)
        if (check->verdict == verdict)
            *HR_PUSH(&run->arena, &names) = hr_check_names[check->spec->kind];
    if (names.count && transfer->has_asked_checks)
        hr_write_line(&run->text, title, hr_join(&run->arena, &names, ", "));
}

static void report_table(hr_run *run, const hr_transfer *transfer)
{
    hr_arena *arena = &run->arena;
    const hr_writing *writing = &transfer->writing;
    uint64_t written =
        transfer->was_published || run->request->stage_only ? 0 : writing->result.rows - writing->result.skipped_rows;
    hr_json_open(&run->json, NULL, '{');
    hr_json_text(&run->json, "source", transfer->reading.table->label);
    hr_json_text(&run->json, "target", writing->target.table.label);
    hr_json_text(&run->json, "action", hr_transfer_action(transfer));
    hr_json_count(&run->json, "slices", transfer->reading.slices.count);
    hr_json_count(&run->json, "rows_read",
                  hr_transfer_rows(transfer) + transfer->known_rows + transfer->rejected +
                      transfer->transformed.filtered);
    hr_json_count(&run->json, "rows_written", written);
    hr_json_count(&run->json, "rows_rejected", transfer->rejected);
    hr_json_count(&run->json, "rows_skipped", writing->result.skipped_rows);
    hr_json_count(&run->json, "rows_already_loaded", transfer->known_rows);
    hr_json_count(&run->json, "rows_superseded", writing->result.repeated_rows);
    hr_json_count(&run->json, "rows_deleting", writing->result.deleted_rows);
    hr_json_text(&run->json, "kept_stage", hr_kept_stage(writing));
    if (transfer->has_transforms) {
        hr_json_open(&run->json, "transformed", '{');
        hr_json_count(&run->json, "passed", transfer->transformed.passed);
        hr_json_count(&run->json, "failed", transfer->transformed.failed);
        hr_json_count(&run->json, "filtered", transfer->transformed.filtered);
        hr_buffer_put(&run->json, '}');
    }
    report_losses(run, transfer);

    hr_write_line(&run->text, "",
                  hr_format(arena, "%s -> %s: %s (%s)", transfer->reading.table->label, writing->target.table.label,
                            hr_format_counted(arena, written, "row"), hr_transfer_action(transfer)));
    if (writing->spec.is_sync)
        report_sync(run, &transfer->sync.counts);
    report_added(run, writing);
    report_widened(run, transfer);
    hr_increment_report(run, transfer);
    hr_buffer_put(&run->json, '}');
    if (run->request->stage_only)
        hr_write_line(&run->text, "  staged, and not published: ", hr_format_count(arena, writing->result.rows));
    if (writing->result.repeated_rows)
        hr_write_line(&run->text, "  superseded by another row of their key: ",
                      hr_format_count(arena, writing->result.repeated_rows));
    if (transfer->known_rows)
        hr_write_line(&run->text,
                      "  read again, and already in the target: ", hr_format_count(arena, transfer->known_rows));
    if (transfer->transformed.filtered)
        hr_write_line(&run->text, "  left out by drop_if: ", hr_format_count(arena, transfer->transformed.filtered));
    if (writing->result.deleted_rows && !writing->spec.is_sync)
        hr_write_line(&run->text, "  deletes among them: ", hr_format_count(arena, writing->result.deleted_rows));
    write_checks(run, transfer, HR_PASSED,
                 transfer->is_partial ? "  checks passed on this increment's rows only: " : "  checks passed: ");
    write_checks(run, transfer, HR_SKIPPED, "  checks skipped: ");
    if (writing->result.skipped_rows)
        hr_log(&run->context, HR_LEVEL_WARNING, "a trigger or a rule of %s skipped %s, or sent them elsewhere",
               writing->target.table.label, hr_format_counted(arena, writing->result.skipped_rows, "new row"));
    if (transfer->rejected)
        hr_log(&run->context, HR_LEVEL_WARNING, "%s: %s rejected; see %s", transfer->reading.table->label,
               hr_format_counted(arena, transfer->rejected, "row"), hr_rejects_destination(run->request));
}

static void report_success(hr_run *run, const hr_copy_plan *plan)
{
    hr_arena *arena = &run->arena;
    hr_json_count(&run->json, "jobs", plan->workers);
    hr_json_open(&run->json, "tables", '[');
    HR_EACH (transfer, &plan->transfers)
        report_table(run, transfer);
    HR_EACH (transfer, &plan->idle)
        report_table(run, transfer);
    hr_buffer_put(&run->json, ']');
    hr_report_design(run, plan);
    double seconds = hr_now() - run->started;
    unsigned hundredths = (unsigned)(seconds * 100 + 0.5);
    hr_buffer_printf(&run->text, "Copied %s (%s) in %u.%02u s, %s/s.\n",
                     hr_format_counted(arena, run->totals.rows_written, "row"),
                     hr_format_bytes(arena, run->totals.bytes_read), hundredths / 100, hundredths % 100,
                     hr_format_counted(arena, (uint64_t)((double)run->totals.rows_written / seconds), "row"));
}

void hr_report_copy(hr_run *run, const hr_copy_plan *plan, bool published)
{
    if (published)
        report_success(run, plan);
    hr_history_note_tables(run, plan, published);
    hr_checks_report(&run->json, plan, true);
    hr_messenger *messenger = run->context.messenger;
    HR_EACH (transfer, &plan->transfers) {
        hr_messenger_keep_notes(messenger, &transfer->reading.remarks.notes);
        hr_messenger_keep_notes(messenger, &transfer->writing.strategy.remarks.notes);
    }
    hr_messenger_keep_notes(messenger, &plan->remarks.notes);
    hr_messenger_report(messenger, &run->json);
}
