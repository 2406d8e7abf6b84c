#include "jobs/options.h"

#include <stdlib.h>
#include <strings.h>

#include "core/bounds.h"
#include "core/digits.h"
#include "core/float_text.h"

typedef struct option option;

/* Stores a value in the request's field. The message of a failure follows the option's name. */
typedef hr_status option_reader(hr_arena *arena, const option *spec, const char *value, void *field, hr_error *err);

struct option {
    hr_option public;
    option_reader *read;
    size_t offset, size;
    const char *const *choices; /* by the value of the field's enum; NULL ends them */
};

typedef struct unit {
    const char *suffix;
    double factor;
} unit;

static hr_status read_text(hr_arena *arena, const option *spec, const char *value, void *field, hr_error *err)
{
    if (!value[strspn(value, " \t\r\n")])
        return hr_fail(err, HR_ERR_USAGE, "its value is empty");
    *(spec->public.repeatable ? HR_PUSH(arena, (hr_texts *)field) : (const char **)field) = hr_text_copy(arena, value);
    return HR_OK;
}

static hr_status read_type(hr_arena *arena, const option *spec, const char *value, void *field, hr_error *err)
{
    hr_texts parts = hr_split(arena, value, '=');
    if (parts.count < 2 || !*parts.items[0] || !*parts.items[1])
        return hr_fail(err, HR_ERR_USAGE, "\"%s\" is not of the form COLUMN=TYPE", value);
    return read_text(arena, spec, value, field, err);
}

static hr_status read_zone(hr_arena *arena, const option *spec, const char *value, void *field, hr_error *err)
{
    /* The library would also take a file's path, which no server could. */
    hr_zone *zone = *value == '/' || strstr(value, "..") ? NULL : hr_zone_open(value);
    hr_zone_close(zone);
    if (!zone)
        return hr_fail(err, HR_ERR_USAGE,
                       "\"%s\" is not a zone of this system's tzdata; use a name such as Europe/Berlin", value);
    return read_text(arena, spec, value, field, err);
}

static hr_status read_switch(hr_arena *arena, const option *spec, const char *value, void *field, hr_error *err)
{
    (void)arena;
    (void)spec;
    if (value && strcasecmp(value, "true") != 0 && strcasecmp(value, "false") != 0)
        return hr_fail(err, HR_ERR_USAGE, "it takes no value, or true or false");
    *(bool *)field = !value || strcasecmp(value, "true") == 0;
    return HR_OK;
}

/* Case does not count, and _ or a space may stand for -. */
static bool same_word(const char *given, const char *word)
{
    for (; *given && *word; given++, word++)
        if (*word == '-' ? !strchr("-_ ", *given) : strncasecmp(given, word, 1) != 0)
            return false;
    return !*given && !*word;
}

static hr_status read_choice(hr_arena *arena, const option *spec, const char *value, void *field, hr_error *err)
{
    hr_texts choices = {0};
    for (unsigned i = 0; spec->choices[i]; i++) {
        if (!*spec->choices[i])
            continue;
        if (same_word(value, spec->choices[i])) {
            *(unsigned *)field = i;
            return HR_OK;
        }
        *HR_PUSH(arena, &choices) = spec->choices[i];
    }
    return hr_fail(err, HR_ERR_USAGE, "\"%s\" is not one of %s%s", value, hr_join(arena, &choices, ", "),
                   hr_suggest(arena, value, &choices));
}

/* A number and one of the units, or a negative number for anything else. */
static double read_amount(const char *value, const unit *units)
{
    size_t length = strspn(value, "0123456789.");
    hr_digits digits;
    double amount;
    if (!hr_digits_read((hr_span){(const uint8_t *)value, length}, &digits) ||
        !hr_float_read(value, length, false, &amount))
        return -1;
    for (; units->suffix; units++)
        if (strcasecmp(value + length + (value[length] == ' '), units->suffix) == 0)
            return amount * units->factor;
    return -1;
}

static hr_status read_jobs(hr_arena *arena, const option *spec, const char *value, void *field, hr_error *err)
{
    enum { MOST_JOBS = 256 };
    (void)arena;
    (void)spec;
    double jobs = strchr(value, '.') ? -1 : read_amount(value, (const unit[]){{"", 1}, {0}});
    if (jobs < 1 || jobs > MOST_JOBS)
        return hr_fail(err, HR_ERR_USAGE, "\"%s\" is not a number from 1 to %d", value, MOST_JOBS);
    *(size_t *)field = (size_t)jobs;
    return HR_OK;
}

static hr_status read_size(hr_arena *arena, const option *spec, const char *value, void *field, hr_error *err)
{
    static const unit units[] = {{"", 1},        {"B", 1},         {"K", 1 << 10},   {"KiB", 1 << 10},
                                 {"kB", 1e3},    {"M", 1 << 20},   {"MiB", 1 << 20}, {"MB", 1e6},
                                 {"G", 1 << 30}, {"GiB", 1 << 30}, {"GB", 1e9},      {0}};
    (void)arena;
    (void)spec;
    double bytes = read_amount(value, units);
    if (bytes < 1 || bytes > HR_MAX_BATCH_BYTES)
        return hr_fail(err, HR_ERR_USAGE, "\"%s\" is not a size of up to 1GiB, such as 4096, 64KiB or 512MiB", value);
    *(size_t *)field = (size_t)bytes;
    return HR_OK;
}

static hr_status read_duration(hr_arena *arena, const option *spec, const char *value, void *field, hr_error *err)
{
    static const unit units[] = {{"", 1}, {"ms", 0.001}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {0}};
    (void)arena;
    (void)spec;
    double seconds = read_amount(value, units);
    if (seconds < 0)
        return hr_fail(err, HR_ERR_USAGE, "\"%s\" is not a duration such as 90, 90s, 10m or 2h", value);
    *(double *)field = seconds;
    return HR_OK;
}

static hr_status read_compression(hr_arena *arena, const option *spec, const char *value, void *field, hr_error *err)
{
    (void)arena;
    (void)spec;
    return hr_compression_parse(value, field, err);
}

#define FIELD(name) offsetof(hr_request, name), sizeof(((hr_request *)0)->name)
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { WRITES = HR_COPY | HR_PLAN, READS = WRITES | HR_DIFF, ALL = READS | HR_INSPECT };

static const option options[] = {
    {{"table", "NAME", "the table to read, as its database's SQL would name it; * matches any characters", ALL, true},
     read_text,
     FIELD(tables),
     NULL},
    {{"query", "SQL", "read the result of this query instead", ALL, false}, read_text, FIELD(query), NULL},
    {{"where", "SQL", "read only the source's rows that meet this condition", READS, false},
     read_text,
     FIELD(where),
     NULL},
    {{"columns", "A,B:NEW", "read only these columns; B:NEW gives one another name in the target", READS, false},
     read_text,
     FIELD(columns),
     NULL},
    {{"split-by", "COLUMN", "read in parallel by ranges of this column; a view or a query is otherwise one stream",
      READS, false},
     read_text,
     FIELD(split_by),
     NULL},
    {{"final", NULL, "read ClickHouse's collapsing engines with FINAL", READS, false}, read_switch, FIELD(final), NULL},
    {{"isolation", "LEVEL",
      "of a PostgreSQL source: repeatable-read (the default), serializable, or read-committed, which reads each table "
      "as one stream",
      READS, false},
     read_choice,
     FIELD(isolation),
     CHOICES([HR_REPEATABLE_READ] = "repeatable-read", [HR_SERIALIZABLE] = "serializable",
             [HR_READ_COMMITTED] = "read-committed")},

    {{"into", "NAME",
      "the target table, by default the source's name without its schema; 'schema.*' keeps each table's name", READS,
      false},
     read_text,
     FIELD(into),
     NULL},
    {{"mode", "MODE", "append or replace; without it, only a missing or empty target is loaded", WRITES, false},
     read_choice,
     FIELD(mode),
     CHOICES([HR_MODE_UNSET] = "", [HR_MODE_APPEND] = "append", [HR_MODE_REPLACE] = "replace")},
    {{"type", "COLUMN=TYPE", "the type of a column that is created, in the target's words", WRITES, true},
     read_type,
     FIELD(types),
     NULL},
    {{"add-columns", NULL, "add the columns that the target lacks", WRITES, false},
     read_switch,
     FIELD(add_columns),
     NULL},
    {{"allow-empty", NULL, "let an empty source replace the target", WRITES, false},
     read_switch,
     FIELD(allow_empty),
     NULL},
    {{"verify", NULL, "read the stage back and compare it with the source before publishing", WRITES, false},
     read_switch,
     FIELD(verify),
     NULL},
    {{"key", "A,B", "the columns that identify a row, to show some rows that differ", HR_DIFF, false},
     read_text,
     FIELD(key),
     NULL},

    {{"round", NULL, "allow dropping fractional digits: numbers round to the nearest, times round down", READS, false},
     read_switch,
     FIELD(round),
     NULL},
    {{"unfit", "RULE", "what a value becomes that the target cannot hold: fail (the default), null or clamp", READS,
      false},
     read_choice,
     FIELD(unfit),
     CHOICES([HR_UNFIT_FAIL] = "fail", [HR_UNFIT_NULL] = "null", [HR_UNFIT_CLAMP] = "clamp")},
    {{"timezone", "ZONE", "the zone of times that have none; by default UTC", READS, false},
     read_zone,
     FIELD(timezone),
     NULL},

    {{"jobs", "N", "the number of workers; by default from the processors and the tables' size", READS, false},
     read_jobs,
     FIELD(jobs),
     NULL},
    {{"compression", "CODEC[:LEVEL]",
      "on the wire to ClickHouse: none, lz4, zstd, or auto (the default), which is zstd unless the server is on this "
      "host",
      READS, false},
     read_compression,
     FIELD(compression),
     NULL},
    {{"timeout", "DURATION", "fail when a server is silent for this long, such as 90s or 10m; by default never", ALL,
      false},
     read_duration,
     FIELD(timeout),
     NULL},
    {{"max-row-bytes", "SIZE", "refuse a row larger than this; by default 256MiB", READS, false},
     read_size,
     FIELD(max_row_bytes),
     NULL},
};

const hr_option *hr_option_at(size_t index)
{
    return index < HR_COUNT(options) ? &options[index].public : NULL;
}

hr_status hr_options_set(hr_arena *arena, hr_request *request, const char *name, const char *value, hr_error *err)
{
    hr_texts flags = {0};
    for (const option *spec = options; spec < options + HR_COUNT(options); spec++) {
        hr_texts_add(arena, &flags, "--%s", spec->public.name);
        if (!same_word(name, spec->public.name))
            continue;
        bool missing = !value && spec->public.argument;
        if (!missing && spec->read(arena, spec, value, (char *)request + spec->offset, err) == HR_OK)
            return HR_OK;
        /* An option without its value takes the address that follows, and no message may quote its password. */
        if (missing || (spec->public.argument && strstr(value, "://")))
            return hr_fail(err, HR_ERR_USAGE, "--%s needs a value: --%s %s", name, name, spec->public.argument);
        return hr_error_prepend(err, "--%s: ", spec->public.name);
    }
    const char *suggestion = hr_suggest(arena, hr_format(arena, "--%s", name), &flags);
    return hr_fail(err, HR_ERR_USAGE, "there is no option --%.*s%s", (int)strcspn(name, ":"), name,
                   *suggestion ? suggestion : "; --help lists them");
}

const char *hr_command_name(hr_command command)
{
    static const char *const names[] = {
        [HR_COPY] = "copy", [HR_PLAN] = "plan", [HR_INSPECT] = "inspect", [HR_DIFF] = "diff"};
    return command < HR_COUNT(names) ? names[command] : NULL;
}

hr_status hr_options_check(const hr_request *request, hr_command command, hr_error *err)
{
    static const hr_request defaults;
    const char *name = hr_command_name(command);
    if (!name)
        return hr_fail(err, HR_ERR_USAGE, "%d is not a command", command);
    if (!request->source || (command == HR_INSPECT) == (request->target != NULL))
        return hr_fail(err, HR_ERR_USAGE, "%s takes %s", name,
                       command == HR_INSPECT ? "a source and no target" : "a source and a target");
    for (const option *spec = options; spec < options + HR_COUNT(options); spec++)
        if (!(spec->public.commands & command) &&
            memcmp((const char *)request + spec->offset, (const char *)&defaults + spec->offset, spec->size) != 0)
            return hr_fail(err, HR_ERR_USAGE, "%s does not take --%s; `headrace %s --help` lists its options", name,
                           spec->public.name, name);
    if (request->query && request->tables.count)
        return hr_fail(err, HR_ERR_USAGE, "give --table or --query, not both");
    if (command == HR_INSPECT)
        return HR_OK;
    if (!request->query && !request->tables.count)
        return hr_fail(err, HR_ERR_USAGE,
                       "say what to read with --table or --query; `headrace inspect SOURCE` lists the tables");
    if (request->query && !request->into)
        return hr_fail(err, HR_ERR_USAGE, "a --query has no name of its own; name the target with --into");
    return HR_OK;
}
