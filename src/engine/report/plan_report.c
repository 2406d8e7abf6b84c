/* The plan command. */
#include "core/base/json_writer.h"
#include "engine/capture/mirror.h"
#include "engine/capture/publish.h"
#include "engine/capture/round.h"
#include "engine/capture/styles.h"
#include "engine/increment/increment.h"
#include "engine/lookup/lookup.h"
#include "engine/lookup/statements.h"
#include "engine/mirror/tables.h"
#include "engine/plan/checks.h"
#include "engine/plan/transforms.h"
#include "engine/report/design_report.h"
#include "engine/report/layout.h"
#include "engine/report/log_report.h"

/* In the form in which it travels. */
static const hr_field *source_field(const hr_transfer *transfer, size_t index)
{
    return index < transfer->reading.fields.count ? &transfer->reading.fields.items[index]
                                                  : &transfer->mappings.items[index].source;
}

static const char *conversion(const hr_transfer *transfer, size_t index)
{
    const hr_field *from = source_field(transfer, index), *to = &transfer->writing.spec.fields.items[index];
    const hr_cast *cast = transfer->mappings.items[index].cast;
    if (index >= transfer->reading.fields.count)
        return "from --meta";
    if (hr_column_has_steps(transfer, index))
        return transfer->reading.fields.items[index].is_masked ? "masked" : "transformed";
    if (from->form == HR_FORM_OPAQUE)
        return "as it is";
    if (hr_type_is_nested(from->type) != hr_type_is_nested(to->type) ||
        (from->form == HR_FORM_TEXT && from->type->kind == HR_JSON))
        return "as JSON";
    bool as_text = from->form == HR_FORM_TEXT || to->form == HR_FORM_TEXT ||
                   (cast->method == HR_CAST_VIA_TEXT && to->type->kind == HR_TEXT);
    return as_text ? "as text" : "by value";
}

/* Text that the target parses can fail there, and an array can have a shape that only its own database has. */
static bool may_refuse_value(const hr_transfer *transfer, size_t index)
{
    const hr_field *from = source_field(transfer, index), *to = &transfer->writing.spec.fields.items[index];
    return transfer->mappings.items[index].cast->may_refuse || hr_column_has_steps(transfer, index) ||
           from->type->is_matrix || (to->form == HR_FORM_TEXT && !hr_text_equal(from->declared, to->declared));
}

static const char *describe_widening(hr_arena *arena, const hr_transfer *transfer, const char *name)
{
    HR_EACH (change, &transfer->writing.spec.widened)
        if (hr_text_equal(change->old.name, name))
            return change->keeps_type ? " (will allow NULL)"
                                      : hr_format(arena, " (widened from %s)", change->old.declared);
    return "";
}

static void report_columns(hr_run *run, const hr_transfer *transfer)
{
    hr_arena *arena = &run->arena;
    hr_texts cells = {0};
    hr_json_open(&run->json, "columns", '[');
    for (size_t i = 0; i < transfer->mappings.count; i++) {
        if (transfer->mappings.items[i].is_only_staged)
            continue;
        const hr_field *from = source_field(transfer, i), *to = &transfer->writing.spec.fields.items[i];
        bool refuses_value = may_refuse_value(transfer, i),
             refuses_null = hr_cast_may_refuse_null(transfer->mappings.items[i].cast);
        hr_texts_add(arena, &cells, hr_text_equal(from->name, to->name) ? "%s" : "%s -> %s", from->name, to->name);
        hr_texts_add(arena, &cells, "%s", from->declared);
        hr_texts_add(arena, &cells, "-> %s", to->declared);
        hr_texts_add(arena, &cells, "%s", conversion(transfer, i));
        hr_texts_add(arena, &cells, "%s%s%s",
                     refuses_value  ? "can refuse a value"
                     : refuses_null ? "can refuse NULL"
                                    : "",
                     refuses_value && refuses_null ? ", or NULL" : "",
                     hr_fields_find(&transfer->writing.spec.added, to->name)
                         ? " (new column)"
                         : describe_widening(arena, transfer, to->name));

        hr_json_open(&run->json, NULL, '{');
        hr_json_text(&run->json, "source", from->name);
        hr_json_text(&run->json, "source_type", from->declared);
        hr_json_text(&run->json, "target", to->name);
        hr_json_text(&run->json, "target_type", to->declared);
        hr_json_text(&run->json, "conversion", conversion(transfer, i));
        hr_json_bool(&run->json, "can_refuse", refuses_value || refuses_null);
        hr_buffer_put(&run->json, '}');
    }
    hr_buffer_put(&run->json, ']');
    hr_buffer_puts(&run->text, "  Columns:\n");
    hr_write_aligned(&run->text, "    ", &cells, 5);
}

/* Formatting respells the options in a remark for the current front; see core/base/front.h. */
static hr_texts respelled(hr_arena *arena, hr_texts remarks)
{
    hr_texts texts = {0};
    HR_EACH (remark, &remarks)
        hr_texts_add(arena, &texts, "%s", *remark);
    return texts;
}

static void report_list(hr_run *run, const char *title, const char *key, const hr_texts *items, size_t most_shown)
{
    hr_json_texts(&run->json, key, items);
    if (items->count)
        hr_buffer_printf(&run->text, "  %s:\n", title);
    for (size_t i = 0; i < HR_MIN(items->count, most_shown); i++)
        hr_write_line(&run->text, "    ", items->items[i]);
    if (items->count > most_shown)
        hr_buffer_printf(&run->text, "    and %zu more\n", items->count - most_shown);
}

static void report_line(hr_run *run, const char *title, const char *key, const char *text)
{
    text = text ? hr_format(&run->arena, "%s", text) : NULL;
    hr_json_text(&run->json, key, text);
    if (text)
        hr_write_line(&run->text, title, text);
}

static void write_checks(hr_run *run, const hr_transfer *transfer)
{
    hr_buffer_puts(&run->text, transfer->checks.count ? "  Checks:\n" : "");
    HR_EACH (check, &transfer->checks) {
        hr_texts names = {0};
        HR_EACH (index, &check->columns)
            *HR_PUSH(&run->arena, &names) = transfer->mappings.items[*index].target.name;
        const char *what = check->verdict == HR_SKIPPED ? hr_format(&run->arena, "skipped, since %s", check->detail)
                           : check->spec->file          ? check->spec->file
                                                        : hr_join(&run->arena, &names, ", ");
        hr_write_line(&run->text, "    ",
                      hr_format(&run->arena, "%s%s%s", hr_check_names[check->spec->kind], *what ? ": " : "", what));
    }
}

/* Their statements are no part of a script, since what they store is known only after the load. */
static void report_state(hr_run *run, const hr_sink *sink, const hr_transfer *transfer)
{
    hr_texts stored = {0};
    if (transfer->state_update.name && !transfer->writing.target.is_stream)
        hr_texts_add(&run->arena, &stored, "the new bookmark is stored %s",
                     hr_state_explain(run, sink, &transfer->writing, &transfer->state_update.state));
    if (transfer->record.name)
        hr_texts_add(&run->arena, &stored, "a record of this load is stored %s",
                     hr_state_explain(run, sink, &transfer->writing, &transfer->record.state));
    report_list(run, "State", "state", &stored, SIZE_MAX);
}

static void report_transfer(hr_run *run, const hr_sink *sink, const hr_transfer *transfer)
{
    enum { SLICES_SHOWN = 4 };
    hr_arena *arena = &run->arena;
    const hr_reading *reading = &transfer->reading;
    const hr_writing *writing = &transfer->writing;
    const hr_table *table = reading->table;
    const char *size = table->bytes ? hr_format(arena, ", %s", hr_format_bytes(arena, table->bytes)) : "";
    hr_write_line(
        &run->text, "",
        hr_format(arena, "%s -> %s (%s%s%s)", table->label, writing->target.table.label, hr_transfer_action(transfer),
                  table->rows ? hr_format(arena, ", about %s", hr_format_counted(arena, table->rows, "row")) : "",
                  size));
    hr_json_open(&run->json, NULL, '{');
    hr_json_text(&run->json, "source", table->label);
    hr_json_text(&run->json, "target", writing->target.table.label);
    hr_json_text(&run->json, "action", hr_transfer_action(transfer));
    hr_json_count(&run->json, "estimated_rows", table->rows);
    hr_json_count(&run->json, "estimated_bytes", table->bytes);
    hr_json_bool(&run->json, "publishes_in_one_step", writing->strategy.publishes_at_once);
    hr_increment_report(run, transfer);
    report_columns(run, transfer);

    hr_texts notes = {0};
    hr_texts_extend(arena, &notes, &reading->remarks.notes);
    hr_texts_extend(arena, &notes, &writing->strategy.remarks.notes);
    notes = respelled(arena, notes);
    hr_texts stage = hr_script_texts(arena, &writing->strategy.script, HR_PHASE_STAGE, HR_PHASE_STAGE);
    hr_texts after_load = hr_script_texts(arena, &writing->strategy.script, HR_PHASE_SEAL, HR_PHASE_FINISH);
    hr_texts publish = hr_script_texts(arena, &writing->strategy.script, HR_PHASE_BEGIN, HR_PHASE_COMMIT);
    report_list(run, "Stage", "before_load", &stage, SIZE_MAX);
    /* The bounds of a slice may be values of a masked column. */
    report_list(run, hr_format(arena, "Read in %s", hr_format_counted(arena, reading->slices.count, "slice")), "slices",
                hr_fields_have_masks(&reading->table->fields) ? &(hr_texts){0} : &reading->slices, SLICES_SHOWN);
    write_checks(run, transfer);
    report_list(run, "After the load", "after_load", &after_load, SIZE_MAX);
    report_list(run, writing->strategy.publishes_at_once ? "Publish, in one step" : "Publish, not in one step",
                "publish", &publish, SIZE_MAX);
    report_state(run, sink, transfer);
    report_line(run, "  Why: ", "reason", writing->strategy.reason);
    report_line(run, "  Locks: ", "locks", writing->strategy.locks);
    report_list(run, "Notes", "notes", &notes, SIZE_MAX);
    hr_buffer_put(&run->json, '}');
    hr_buffer_put(&run->text, '\n');
}

static void report_plan(hr_run *run, const hr_sink *sink, const hr_copy_plan *plan)
{
    hr_json_count(&run->json, "jobs", plan->workers);
    hr_json_open(&run->json, "tables", '[');
    HR_EACH (transfer, &plan->transfers)
        report_transfer(run, sink, transfer);
    HR_EACH (transfer, &plan->idle) {
        hr_texts_add(&run->arena, &transfer->reading.remarks.notes, "%s",
                     transfer->was_published ? "the target has had the load of this --run-id, so nothing would run"
                                             : "nothing is new, so none of this would run");
        report_transfer(run, sink, transfer);
    }
    hr_buffer_put(&run->json, ']');
    hr_report_design(run, plan);
    hr_checks_report(&run->json, plan, false);
    hr_texts warnings = respelled(&run->arena, hr_plan_warnings(&run->arena, plan));
    hr_json_texts(&run->json, "warnings", &warnings);
    HR_EACH (warning, &warnings)
        hr_write_line(&run->text, "Warning: ", *warning);
    hr_texts notes = respelled(&run->arena, plan->remarks.notes);
    hr_json_texts(&run->json, "notes", &notes);
    HR_EACH (note, &notes)
        hr_write_line(&run->text, "Note: ", *note);
    hr_buffer_printf(&run->text, "A copy would use %s. Nothing was changed.\n",
                     hr_format_counted(&run->arena, plan->workers, "worker"));
}

/* It takes no claim and no lock, so it also works beside a run that follows the log. */
static hr_status plan_capture(hr_run *run, hr_error *err)
{
    HR_AUTO(hr_capture_survey) survey = {run};
    HR_AUTO(hr_rounds) rounds = {run, .has_state_lock = true};
    HR_AUTO(hr_capture_round) round = {&survey, &rounds};
    hr_tables tables = {0};
    HR_TRY(hr_source_open(run, HR_SOURCE_SIDE, &survey.source, err));
    HR_TRY(hr_rounds_open_sink(&rounds, err));
    HR_TRY(hr_choose_tables(run, &survey.source, &rounds.sink, &tables, err));
    HR_TRY(hr_capture_survey_tables(&survey, &rounds.round, &rounds.sink, &tables, &(hr_stale_tables){0}, err));
    if (!survey.problems.count) {
        HR_TRY(survey.source.connector->source->describe(survey.source.handle, &tables, err));
        HR_TRY(hr_capture_examine(&survey, &tables, err));
        hr_capture_review_mirror(&survey);
        HR_TRY(hr_capture_plan(&round, err));
        HR_EACH (table, &survey.tables) {
            const char *warning = hr_style_warning(&run->arena, table);
            if (warning)
                *HR_PUSH(&run->arena, &rounds.plan.remarks.warnings) = warning;
        }
    }
    HR_TRY(hr_report_survey(run, &survey, err));
    report_plan(run, &rounds.sink, &rounds.plan);
    return HR_OK;
}

hr_status hr_run_plan(hr_run *run, hr_error *err)
{
    HR_AUTO(hr_source) source = {0};
    HR_AUTO(hr_sink) sink = {0};
    hr_tables tables = {0};
    hr_copy_plan plan = {0};
    run->guesses_from_all = run->only_plans = true;
    if (run->request->cdc)
        return plan_capture(run, err);
    HR_TRY(hr_source_open(run, HR_SOURCE_SIDE, &source, err));
    HR_TRY(hr_sink_open(run, &sink, err));
    HR_TRY(hr_choose_tables(run, &source, &sink, &tables, err));
    HR_TRY(hr_statements_dry_run(run, &source, &plan.remarks, err));
    const char *left_out = plan.remarks.notes.count ? plan.remarks.notes.items[0] : NULL;
    if (hr_plan_copy(run, &source, &tables, &sink, &plan, err) != HR_OK)
        return left_out ? hr_error_append(err, "; %s", left_out) : err->status;
    report_plan(run, &sink, &plan);
    return HR_OK;
}
