/* plan, stage, load, check, publish. Closing the sink cleans up, however far that got. */
#include "core/json_writer.h"
#include "engine/compare.h"
#include "engine/load.h"

typedef struct copy {
    hr_run *run;
    hr_source source;
    hr_sink sink;
    hr_copy_plan plan;
    hr_texts warnings;
    hr_buffer checks; /* the items of a JSON array */
} copy;

static void copy_cleanup(copy *self)
{
    hr_source_cleanup(&self->source);
    hr_sink_cleanup(&self->sink);
    hr_buffer_cleanup(&self->checks);
}

static void note_check(copy *self, const char *name, const hr_transfer *transfer, bool passed)
{
    hr_json_open(&self->checks, NULL, '{');
    hr_json_text(&self->checks, "name", name);
    hr_json_text(&self->checks, "table", transfer->writing.table.label);
    hr_json_text(&self->checks, "result", passed ? "passed" : "failed");
    hr_buffer_put(&self->checks, '}');
}

/* A source that is empty by accident must not wipe a table. */
static hr_status check_not_empty(copy *self, const hr_transfer *transfer, hr_error *err)
{
    if (transfer->writing.mode != HR_MODE_REPLACE || self->run->request->allow_empty)
        return HR_OK;
    note_check(self, "empty", transfer, transfer->rows > 0);
    if (transfer->rows)
        return HR_OK;
    return hr_fail(err, HR_ERR_CHECK,
                   "%s has no rows, so the target %s was left as it is; use --allow-empty to replace it with nothing",
                   transfer->reading.table->label, transfer->writing.table.label);
}

static hr_status verify_stage(copy *self, const hr_transfer *transfer, hr_error *err)
{
    hr_run *run = self->run;
    HR_AUTO(hr_source) target = {0};
    hr_tables stage = {0};
    HR_TRY(hr_source_open(run, HR_TARGET_SIDE, &target, err));
    HR_TRY(target.connector->source->find(target.handle, transfer->writing.stage, &stage, err));
    HR_TRY(target.connector->source->describe(target.handle, &stage, err));

    const hr_table *table = transfer->reading.table;
    hr_comparison comparison = {.sources = {&self->source, &target},
                                .readings = {hr_reading_again(&transfer->reading), {.table = stage.items}}};
    for (size_t i = 0; i < transfer->reading.fields.count; i++) {
        const hr_field *field = hr_fields_find(&table->fields, transfer->reading.fields.items[i].name);
        HR_TRY(hr_comparison_add(run, &comparison, field,
                                 hr_fields_find(&stage.items->fields, transfer->writing.fields.items[i].name), err));
        if (table->key_is_unique && hr_texts_contain(&table->key, field->name))
            *HR_PUSH(&run->arena, &comparison.key) = i;
    }
    HR_TRY(hr_compare(run, &comparison, err));
    note_check(self, "verify", transfer, comparison.same);
    if (comparison.same)
        return HR_OK;
    return hr_fail(
        err, HR_ERR_CHECK, "--verify: the rows staged for %s differ from %s, so nothing was published: %s%s%s",
        transfer->writing.table.label, table->label, hr_comparison_summary(&run->arena, &comparison),
        comparison.examples.count ? "; for example " : "",
        comparison.examples.count ? hr_example_text(&run->arena, &comparison, comparison.examples.items) : "");
}

static hr_status stage_rows(copy *self, hr_error *err)
{
    hr_run *run = self->run;
    const hr_sink_ops *ops = self->sink.connector->sink;
    HR_EACH (transfer, &self->plan.transfers)
        HR_TRY(ops->create_stage(self->sink.handle, &transfer->writing, err));
    HR_TRY(hr_load(run, &self->source, &self->sink, &self->plan, err));
    /* Its snapshot holds back the source's vacuum, and its locks a publish to the same table. */
    if (!run->request->verify)
        hr_source_cleanup(&self->source);

    hr_run_show_progress(run, "finishing");
    HR_EACH (transfer, &self->plan.transfers)
        HR_TRY(check_not_empty(self, transfer, err));
    HR_EACH (transfer, &self->plan.transfers) {
        if (ops->finish_stage(self->sink.handle, &transfer->writing, transfer->rows, err) != HR_OK)
            return self->plan.transfers.count > 1 ? hr_error_prepend(err, "%s: ", transfer->writing.table.label)
                                                  : err->status;
        if (run->request->verify)
            HR_TRY(verify_stage(self, transfer, err));
    }
    hr_source_cleanup(&self->source);
    return HR_OK;
}

static hr_status publish(copy *self, hr_error *err)
{
    hr_run *run = self->run;
    HR_LIST(hr_writing *) writings = {0};
    HR_EACH (transfer, &self->plan.transfers)
        *HR_PUSH(&run->arena, &writings) = &transfer->writing;
    hr_run_show_progress(run, "publishing");
    HR_TRY(hr_context_check(&run->context, err));
    HR_TRY(self->sink.connector->sink->publish(self->sink.handle, writings.items, writings.count, err));
    HR_EACH (transfer, &self->plan.transfers)
        run->totals.rows_written += transfer->rows;
    return HR_OK;
}

static void warn(copy *self, const char *warning)
{
    *HR_PUSH(&self->run->arena, &self->warnings) = warning;
    hr_log(&self->run->context, HR_LEVEL_WARNING, "%s", warning);
}

static void report_losses(copy *self, const hr_transfer *transfer)
{
    static const char *const words[] = {"rounded", "stored as NULL", "clamped"}, *const keys[] = {"rounded", "nulled",
                                                                                                  "clamped"};
    hr_run *run = self->run;
    hr_json_open(&run->json, "changed_values", '[');
    for (size_t i = 0; i < transfer->writing.fields.count; i++) {
        const char *name = transfer->writing.fields.items[i].name;
        const uint64_t counts[] = {transfer->losses[i].rounded, transfer->losses[i].nulled,
                                   transfer->losses[i].clamped};
        if (!(counts[0] || counts[1] || counts[2]))
            continue;
        hr_json_open(&run->json, NULL, '{');
        hr_json_text(&run->json, "column", name);
        for (size_t kind = 0; kind < HR_COUNT(counts); kind++) {
            hr_json_count(&run->json, keys[kind], counts[kind]);
            if (counts[kind])
                warn(self, hr_format(&run->arena, "%s, column \"%s\": %s %s", transfer->writing.table.label, name,
                                     hr_format_counted(&run->arena, counts[kind], "value"), words[kind]));
        }
        hr_buffer_put(&run->json, '}');
    }
    hr_buffer_put(&run->json, ']');
}

static void report_tables(copy *self)
{
    hr_run *run = self->run;
    hr_arena *arena = &run->arena;
    hr_json_count(&run->json, "jobs", self->plan.workers);
    hr_json_open(&run->json, "tables", '[');
    HR_EACH (transfer, &self->plan.transfers) {
        hr_json_open(&run->json, NULL, '{');
        hr_json_text(&run->json, "source", transfer->reading.table->label);
        hr_json_text(&run->json, "target", transfer->writing.table.label);
        hr_json_text(&run->json, "action", hr_transfer_action(transfer));
        hr_json_count(&run->json, "slices", transfer->reading.slices.count);
        hr_json_count(&run->json, "rows_read", transfer->rows);
        hr_json_count(&run->json, "rows_written", transfer->rows);
        report_losses(self, transfer);
        hr_buffer_put(&run->json, '}');
        hr_buffer_printf(&run->text, "%s -> %s: %s (%s)\n", transfer->reading.table->label,
                         transfer->writing.table.label, hr_format_counted(arena, transfer->rows, "row"),
                         hr_transfer_action(transfer));
    }
    hr_buffer_put(&run->json, ']');
    double seconds = hr_now() - run->started;
    unsigned hundredths = (unsigned)(seconds * 100 + 0.5);
    hr_buffer_printf(&run->text, "Copied %s (%s) in %u.%02u s, %s rows/s.\n",
                     hr_format_counted(arena, run->totals.rows_written, "row"),
                     hr_format_bytes(arena, run->totals.bytes_read), hundredths / 100, hundredths % 100,
                     hr_format_count(arena, (uint64_t)((double)run->totals.rows_written / seconds)));
}

static hr_status run_steps(copy *self, hr_error *err)
{
    hr_run *run = self->run;
    HR_TRY(hr_source_open(run, HR_SOURCE_SIDE, &self->source, err));
    HR_TRY(hr_sink_open(run, &self->sink, err));
    HR_TRY(hr_plan_copy(run, &self->source, &self->sink, &self->plan, err));
    hr_texts foreseen = hr_plan_warnings(&run->arena, &self->plan);
    HR_EACH (warning, &foreseen)
        warn(self, *warning);
    HR_TRY(stage_rows(self, err));
    HR_TRY(publish(self, err));
    hr_sink_cleanup(&self->sink);
    report_tables(self);
    return HR_OK;
}

hr_status hr_run_copy(hr_run *run, hr_error *err)
{
    HR_AUTO(copy) self = {.run = run};
    hr_status status = run_steps(&self, err);
    hr_json_open(&run->json, "checks", '[');
    hr_buffer_append(&run->json, self.checks.data, self.checks.size);
    hr_buffer_put(&run->json, ']');
    hr_json_texts(&run->json, "warnings", &self.warnings);
    return status;
}
