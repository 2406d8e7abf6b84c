#include "engine/changes/rounds.h"

#include "core/base/random.h"

/* An open sink may refer to anything in its arena, so that can be freed only with the sink. Once the rounds have put
 * this much into it, both are renewed. */
enum { MOST_ARENA_BYTES = 16 << 20 };

hr_status hr_rounds_open_sink(hr_rounds *self, hr_error *err)
{
    hr_run *round = &self->round;
    *round = *self->run;
    round->arena = (hr_arena){0};
    round->totals = (hr_totals){0};
    round->nonce = hr_random_nonce(&round->arena);
    self->plan_cache = (hr_text_map){0};
    round->plan_cache = &self->plan_cache;
    HR_TRY(hr_sink_open(round, &self->sink, err));
    if (!self->has_state_lock)
        HR_TRY(hr_state_hold(self->run, &self->state_lock, err));
    self->has_state_lock = true;
    return HR_OK;
}

void hr_rounds_close_sink(hr_rounds *self)
{
    hr_sink_cleanup(&self->sink);
    hr_arena_cleanup(&self->round.arena);
    self->round.totals = (hr_totals){0};
    self->plan = (hr_copy_plan){0};
}

void hr_rounds_cleanup(hr_rounds *self)
{
    hr_rounds_close_sink(self);
    hr_output_cleanup(&self->state_lock);
    hr_rejects_cleanup(&self->rejects);
}

static void add_round(hr_rounds *self)
{
    hr_totals *totals = &self->run->totals;
    totals->rows_read += self->round.totals.rows_read;
    totals->rows_written += self->round.totals.rows_written;
    totals->bytes_read += self->round.totals.bytes_read;
    totals->rows_rejected = self->rejects.count;
    self->round.totals = (hr_totals){0};
    hr_sum_add(&self->run->arena, &self->sum, &self->plan);
}

/* Makes the sink ready for another round, if it can take one. The user's SQL may leave anything in its session. */
static bool reset_sink(hr_rounds *self)
{
    const hr_sink_ops *ops = self->sink.connector->sink;
    bool can = ops->reset && hr_arena_size(&self->round.arena) < MOST_ARENA_BYTES;
    HR_EACH (transfer, &self->plan.transfers) {
        const hr_load_spec *spec = &transfer->writing.spec;
        can &= !spec->run_has_users_sql && !spec->keep_stage && !spec->stage_is_named;
    }
    self->plan = (hr_copy_plan){0};
    return can && ops->reset(self->sink.handle, &(hr_error){0}) == HR_OK;
}

void hr_rounds_end(hr_rounds *self, bool goes_on)
{
    add_round(self);
    if (!goes_on || !reset_sink(self))
        hr_rounds_close_sink(self);
}
