/* The transforms that make new text. Positions and lengths count UTF-16 units, as in Java. */
#include <openssl/evp.h>
#include <stdlib.h>
#include <strings.h>

#include "core/base/utf8.h"
#include "core/text/value_format.h"
#include "engine/values/step.h"

#define CUTS_A_CHARACTER "would be cut in the middle of a character"

typedef struct plan {
    size_t start, length;
    hr_span text; /* that replaces, or that pads */
    bool pads_left, is_upper;
    const EVP_MD *digest;
} plan;

/* A prefix of a text. It is one unit longer than asked if its last character is a surrogate pair. */
typedef struct head {
    size_t bytes, units;
} head;

static head head_of(hr_span text, size_t units)
{
    enum { BYTES_OF_A_PAIR = 4 };
    head taken = {0};
    while (taken.bytes < text.size && taken.units < units) {
        size_t size = hr_utf8_character(text.data + taken.bytes, text.size - taken.bytes);
        taken = (head){taken.bytes + HR_MAX(size, 1), taken.units + 1 + (size == BYTES_OF_A_PAIR)};
    }
    return taken;
}

static hr_step_result give(hr_step_work *work, const hr_span *pieces, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hr_buffer_append(&work->out.values, pieces[i].data, pieces[i].size);
    hr_column_end_row(&work->out, work->out.values.size);
    return HR_ROW_STAYS;
}

static hr_step_result cut(const hr_step *step, hr_step_work *work, const hr_column *in, size_t row)
{
    const plan *self = step->detail;
    hr_span text = hr_step_text(step, work, in, row);
    head before = head_of(text, self->start), through = head_of(text, self->start + self->length);
    if (before.units < self->start)
        return hr_step_fail(step, work, in, row, "ends before the start");
    if (before.units > self->start || through.units > self->start + self->length)
        return hr_step_fail(step, work, in, row, CUTS_A_CHARACTER);
    if (!self->text.data)
        return give(work, &(hr_span){text.data + before.bytes, through.bytes - before.bytes}, 1);
    const hr_span pieces[] = {
        {text.data, before.bytes}, self->text, {text.data + through.bytes, text.size - through.bytes}};
    return give(work, pieces, HR_COUNT(pieces));
}

static hr_step_result pad(const hr_step *step, hr_step_work *work, const hr_column *in, size_t row)
{
    const plan *self = step->detail;
    hr_span text = hr_step_text(step, work, in, row);
    head kept = head_of(text, self->length);
    work->made.size = 0;
    size_t units = kept.units;
    while (units < self->length) {
        head more = head_of(self->text, self->length - units);
        hr_buffer_append(&work->made, self->text.data, more.bytes);
        units += more.units;
    }
    if (units > self->length)
        return hr_step_fail(step, work, in, row, "or its padding " CUTS_A_CHARACTER);
    const hr_span pieces[] = {hr_buffer_span(&work->made), {text.data, kept.bytes}, hr_buffer_span(&work->made)};
    return give(work, pieces + !self->pads_left, 2);
}

static hr_step_result digest(const hr_step *step, hr_step_work *work, const hr_column *in, size_t row)
{
    const plan *self = step->detail;
    hr_span text = hr_step_text(step, work, in, row);
    uint8_t bytes[EVP_MAX_MD_SIZE];
    unsigned size;
    if (!EVP_Digest(text.data, text.size, bytes, &size, self->digest, NULL))
        return hr_step_fail(step, work, in, row, "gets no digest from OpenSSL");
    work->made.size = 0;
    hr_format_hex(&work->made, bytes, size);
    for (uint8_t *at = work->made.data; self->is_upper && at < work->made.data + work->made.size; at++)
        *at = *at >= 'a' ? (uint8_t)(*at - 'a' + 'A') : *at;
    return give(work, &(hr_span){work->made.data, work->made.size}, 1);
}

static hr_status read_units(const char *text, size_t *units, hr_error *err)
{
    enum { MOST_UNITS = INT32_MAX };
    *units = strtoul(text, NULL, 10);
    if (*text && !text[strspn(text, "0123456789")] && *units <= MOST_UNITS)
        return HR_OK;
    return hr_fail(err, HR_ERR_USAGE, "\"%s\" is not a whole number of 0 or more", text);
}

static hr_status read_either(const char *text, const char *yes, const char *no, bool *is_yes, hr_error *err)
{
    *is_yes = strcasecmp(text, yes) == 0;
    return *is_yes || strcasecmp(text, no) == 0
               ? HR_OK
               : hr_fail(err, HR_ERR_USAGE, "\"%s\" is neither %s nor %s", text, yes, no);
}

static plan *begin(hr_arena *arena, hr_step *step, hr_step_function *apply)
{
    plan *self = HR_NEW(arena, plan, 1);
    step->detail = self;
    step->sees_nulls = apply != cut;
    hr_step_gives(arena, step, apply, hr_type_new(arena, HR_TEXT), "text");
    return self;
}

hr_status hr_make_substr(hr_arena *arena, const hr_texts *arguments, hr_step *step, hr_error *err)
{
    plan *self = begin(arena, step, cut);
    HR_TRY(read_units(arguments->items[0], &self->start, err));
    return read_units(arguments->items[1], &self->length, err);
}

hr_status hr_make_replace(hr_arena *arena, const hr_texts *arguments, hr_step *step, hr_error *err)
{
    HR_TRY(hr_make_substr(arena, arguments, step, err));
    ((plan *)step->detail)->text = hr_span_of(arguments->items[2]);
    return HR_OK;
}

hr_status hr_make_pad(hr_arena *arena, const hr_texts *arguments, hr_step *step, hr_error *err)
{
    enum { LONGEST = UINT16_MAX };
    plan *self = begin(arena, step, pad);
    self->text = hr_span_of(arguments->items[2]);
    HR_TRY(read_either(arguments->items[0], "left", "right", &self->pads_left, err));
    HR_TRY(read_units(arguments->items[1], &self->length, err));
    if (self->length > LONGEST)
        return hr_fail(err, HR_ERR_USAGE, "the length is past the limit of %d", LONGEST);
    return self->text.size ? HR_OK : hr_fail(err, HR_ERR_USAGE, "the padding is empty");
}

hr_status hr_make_digest(hr_arena *arena, const hr_texts *arguments, hr_step *step, hr_error *err)
{
    plan *self = begin(arena, step, digest);
    bool is_md5;
    /* NULL gets the digest of empty text, and a pattern may leave out a part of a time. */
    step->keeps_distinct = !step->from->nullable && !(hr_type_is_temporal(step->from) && step->patterns.count);
    HR_TRY(read_either(arguments->items[0], "md5", "sha1", &is_md5, err));
    self->digest = is_md5 ? EVP_md5() : EVP_sha1();
    return read_either(arguments->items[1], "upper", "lower", &self->is_upper, err);
}
