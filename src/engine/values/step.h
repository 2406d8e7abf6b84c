/* One thing that is done to each value of a column on its way: a --transform, or a conversion that a job asks for. */
#pragma once

#include "connector/table.h"
#include "core/base/call.h"
#include "core/casts/cast.h"
#include "core/text/date_pattern.h"

typedef enum hr_step_result { HR_ROW_STAYS, HR_ROW_IS_FILTERED, HR_ROW_FAILS } hr_step_result;

/* One thread's. Starts zeroed. */
typedef struct hr_step_work {
    hr_parser parser;
    hr_column out;
    hr_buffer text, made, reason;
    void *match, *match_context; /* of a regular expression */
    struct hr_keyed *keyed;
} hr_step_work;

typedef struct hr_step hr_step;

/* Unless the step only filters, a row that stays is appended to the work's column. One that fails leaves its reason. */
typedef hr_step_result hr_step_function(const hr_step *step, hr_step_work *work, const hr_column *in, size_t row);

/* Constant once planned. */
struct hr_step {
    size_t column;
    const char *name;
    hr_step_function *apply;
    const hr_type *from, *to;
    const char *declared; /* `to`, for people; NULL where the column keeps its type */
    bool only_filters, sees_nulls;
    bool is_mask;
    bool keeps_distinct;   /* different values stay different, so a key stays one */
    bool is_conversion;    /* of the type alone, so its failures are not those of a transform */
    bool may_need_another; /* another conversion step may have to follow */
    hr_texts patterns;     /* for hr_value_format_by_pattern */
    const hr_zone *zone;
    const void *detail;
};

typedef HR_LIST(hr_step) hr_steps;

/* Each completes a step that has its column, name, `from`, patterns and zone, or fails for its arguments. */
typedef hr_status hr_step_maker(hr_arena *arena, const hr_texts *arguments, hr_step *step, hr_error *err);
hr_step_maker hr_make_substr, hr_make_replace, hr_make_pad, hr_make_digest, hr_make_drop_if, hr_make_parse;
hr_step_maker hr_make_hash, hr_make_scramble, hr_make_constant; /* the last sets NULL if it has no argument */

#define HR_MASK_KEY "HEADRACE_MASK_KEY"

/* Hex digits that follow from the key of the masks, and reveal nothing of it. Empty where there is no key. */
const char *hr_mask_secret(hr_arena *arena, const char *purpose);

void hr_step_work_cleanup(hr_step_work *work);
void hr_match_cleanup(hr_step_work *work);

/* A value as text, which for a NULL is empty. It lasts until the next call. */
hr_span hr_step_text(const hr_step *step, hr_step_work *work, const hr_column *in, size_t row);

/* Fails the row. Its reason is the value, followed by `words`. */
hr_step_result hr_step_fail(const hr_step *step, hr_step_work *work, const hr_column *in, size_t row,
                            const char *words);

void hr_step_gives(hr_arena *arena, hr_step *step, hr_step_function *apply, const hr_type *type, const char *declared);

/* Since 1970 in UTC, rounded down. False where there is no such number. */
bool hr_step_milliseconds(const hr_step *step, const hr_column *in, size_t row, int64_t *milliseconds);
