/* drop_if: the transform that leaves rows out. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>
#include <strings.h>

#include "core/types/digits.h"
#include "engine/values/step.h"

enum { BELOW = 1, EQUAL = 2, ABOVE = 4, UNORDERED = 8 };

typedef struct filter {
    unsigned dropped; /* the bits above; a match counts as equal */
    bool drops_null, is_numeric;
    hr_span value;
    hr_digits number;
    pcre2_code *expression;
} filter;

static unsigned relation_of(int order)
{
    return order < 0 ? BELOW : order ? ABOVE : EQUAL;
}

static int sign_of(const hr_digits *number)
{
    return number->class == HR_FINITE && hr_digits_zero(number) ? 0 : number->negative ? -1 : 1;
}

static unsigned compare_numbers(const hr_digits *a, const hr_digits *b)
{
    if (a->class == HR_NAN || b->class == HR_NAN)
        return UNORDERED;
    int sign = sign_of(a);
    if (sign != sign_of(b) || !sign)
        return relation_of(sign - sign_of(b));
    if (a->class == HR_INFINITE || b->class == HR_INFINITE)
        return relation_of(sign * ((a->class == HR_INFINITE) - (b->class == HR_INFINITE)));
    int order = a->high - b->high;
    for (int place = a->high; !order && place >= HR_MIN(a->low, b->low); place--)
        order = hr_digits_at(a, place) - hr_digits_at(b, place);
    return relation_of(sign * order);
}

void hr_match_cleanup(hr_step_work *work)
{
    pcre2_match_data_free(work->match);
    pcre2_match_context_free(work->match_context);
}

static int match(const filter *self, hr_step_work *work, hr_span text)
{
    /* Without a context of its own, a match would allocate in the plan's arena. */
    if (!work->match) {
        work->match = hr_allocated(pcre2_match_data_create(1, NULL));
        work->match_context = hr_allocated(pcre2_match_context_create(NULL));
    }
    return pcre2_match(self->expression, text.data, text.size, 0, 0, work->match, work->match_context);
}

static hr_step_result apply(const hr_step *step, hr_step_work *work, const hr_column *in, size_t row)
{
    const filter *self = step->detail;
    if (hr_column_is_null(in, row))
        return self->drops_null ? HR_ROW_IS_FILTERED : HR_ROW_STAYS;
    hr_span text = hr_step_text(step, work, in, row);
    unsigned relation = relation_of(hr_span_compare(text, self->value));
    if (self->expression) {
        int result = match(self, work, text);
        if (result == PCRE2_ERROR_NOMEMORY)
            hr_out_of_memory();
        if (result < PCRE2_ERROR_NOMATCH)
            return hr_step_fail(step, work, in, row, "is not UTF-8, or takes too long to match");
        relation = result < 0 ? UNORDERED : EQUAL;
    } else if (self->is_numeric) {
        char number[32];
        int64_t milliseconds;
        hr_digits digits;
        if (hr_type_is_temporal(step->from) && hr_step_milliseconds(step, in, row, &milliseconds))
            text =
                (hr_span){(uint8_t *)number, (size_t)snprintf(number, sizeof number, "%lld", (long long)milliseconds)};
        if (!hr_digits_read(text, &digits))
            return hr_step_fail(step, work, in, row, "is no one instant");
        relation = compare_numbers(&digits, &self->number);
    }
    return relation & self->dropped ? HR_ROW_IS_FILTERED : HR_ROW_STAYS;
}

static void *allocate(size_t size, void *arena)
{
    return hr_arena_alloc(arena, size);
}

static void leave_to_arena(void *memory, void *arena)
{
    (void)memory;
    (void)arena;
}

static hr_status compile(hr_arena *arena, filter *self, hr_error *err)
{
    pcre2_compile_context *context =
        pcre2_compile_context_create(pcre2_general_context_create(allocate, leave_to_arena, arena));
    pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);
    int code;
    size_t place;
    self->expression = pcre2_compile(self->value.data, self->value.size, PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED,
                                     &code, &place, context);
    if (self->expression)
        return HR_OK;
    uint8_t reason[128];
    pcre2_get_error_message(code, reason, sizeof reason);
    return hr_fail(err, HR_ERR_USAGE, "\"%s\" is not a regular expression: %s", self->value.data, reason);
}

/* A time may be given as milliseconds, or as a date and time. */
static hr_status read_number(hr_arena *arena, const hr_step *step, filter *self, hr_error *err)
{
    HR_AUTO(hr_parser) parser = {.zone = step->zone};
    HR_AUTO(hr_column) moment = {0};
    int64_t milliseconds;
    hr_span text = self->value;
    hr_column_reset(&moment, step->from);
    if (hr_type_is_temporal(step->from) && hr_value_parse(&parser, step->from, text, &moment) == HR_FITS &&
        hr_step_milliseconds(step, &moment, 0, &milliseconds))
        text = hr_span_of(hr_format(arena, "%lld", (long long)milliseconds));
    self->is_numeric = true;
    return hr_digits_read(text, &self->number)
               ? HR_OK
               : hr_fail(err, HR_ERR_USAGE, "the column is compared as %s, which \"%s\" is not",
                         hr_type_is_temporal(step->from) ? "a time, or milliseconds since 1970" : "a number",
                         text.data);
}

hr_status hr_make_drop_if(hr_arena *arena, const hr_texts *arguments, hr_step *step, hr_error *err)
{
    static const struct {
        const char *name;
        unsigned dropped;
    } tests[] = {{"<", BELOW},  {"<=", BELOW | EQUAL}, {">", ABOVE},    {">=", ABOVE | EQUAL},  {"=", EQUAL},
                 {"==", EQUAL}, {"!=", ~0U ^ EQUAL},   {"like", EQUAL}, {"not like", UNORDERED}};
    const char *test = arguments->items[0], *value = arguments->items[1];
    filter *self = HR_NEW(arena, filter, 1);
    for (size_t i = 0; i < HR_COUNT(tests); i++)
        self->dropped = strcasecmp(test, tests[i].name) == 0 ? tests[i].dropped : self->dropped;
    if (!self->dropped)
        return hr_fail(err, HR_ERR_USAGE, "\"%s\" is not one of <, <=, >, >=, =, !=, like and not like", test);
    step->apply = apply;
    step->to = step->from;
    step->detail = self;
    step->only_filters = step->sees_nulls = step->keeps_distinct = true;
    self->value = hr_span_of(value);
    bool asks_for_null = strchr("=!", *test) && strcasecmp(value, "null") == 0;
    self->drops_null = self->dropped & UNORDERED ? !asks_for_null : asks_for_null;
    if (strcasestr(test, "like"))
        return compile(arena, self, err);
    bool has_numbers = hr_type_is_summable(step->from) || hr_type_is_temporal(step->from);
    return has_numbers && !asks_for_null ? read_number(arena, step, self, err) : HR_OK;
}
