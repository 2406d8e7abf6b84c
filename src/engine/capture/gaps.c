#include "engine/capture/gaps.h"

#include "engine/capture/collapse.h"
#include "engine/capture/due.h"
#include "engine/capture/stamped.h"
#include "engine/capture/styles.h"
#include "engine/copy.h"
#include "engine/lookup/lookup.h"

static bool has_gap(const hr_captured_table *table)
{
    return table->needs_load && hr_style_of(table) == HR_CHANGES_APPEND &&
           (table->target_has_rows || table->position.log);
}

static hr_status spool_gaps(const hr_capture_round *round, hr_change_spool *spool, hr_error *err)
{
    const hr_capture_survey *survey = round->survey;
    HR_EACH (table, &survey->tables) {
        if (!has_gap(table))
            continue;
        hr_log(&survey->run->context, HR_LEVEL_WARNING,
               "%s lacks some changes since its last run, so it gets a row of the kind 'gap', and then all rows again",
               table->target);
        /* All gaps have one number, as all rows of the load do. */
        spool->changes = 0;
        HR_TRY(hr_stamped_add_gap(spool, (size_t)(table - survey->tables.items), round->position.time, err));
    }
    spool->last_number = round->position.number - HR_NUMBERS_FOR_GAP_AND_LOAD;
    return spool->changes ? hr_collapse_seal(spool, err) : HR_OK;
}

static hr_status copy_gaps(const hr_capture_round *round, const hr_change_spool *spool, hr_error *err)
{
    const hr_capture_survey *survey = round->survey;
    hr_rounds *rounds = round->rounds;
    hr_run *run = &rounds->round;
    hr_tables *due = HR_NEW(&run->arena, hr_tables, 1);
    HR_EACH (table, &survey->tables) {
        const hr_change_supply supply = {
            .table = table->logged, .spool = spool, .changes = &spool->tables[table - survey->tables.items]};
        if (has_gap(table))
            *HR_PUSH(&run->arena, due) = hr_due_changes(&run->arena, survey, table, &supply, (hr_stamp){0});
    }
    HR_TRY(hr_plan_copy(run, &hr_change_source, due, &rounds->sink, &rounds->plan, err));
    return hr_copy_as_planned(run, &hr_change_source, &rounds->sink, &rounds->plan, &rounds->rejects, err);
}

hr_status hr_capture_publish_gaps(const hr_capture_round *round, hr_error *err)
{
    HR_AUTO(hr_arena) arena = {0};
    HR_AUTO(hr_change_spool) spool = hr_capture_new_spool(&arena, round->survey);
    HR_TRY(spool_gaps(round, &spool, err));
    if (!spool.changes)
        return HR_OK;
    hr_status status = copy_gaps(round, &spool, err);
    hr_rounds_end(round->rounds, false);
    return status;
}
