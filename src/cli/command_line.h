/* The words of the command line, sorted by what they are. */
#pragma once

#include "jobs/option_nodes.h"

/* No command of the library: HR_COPY for each entry of a job file. */
enum { RUN_COMMAND = HR_RESET_STATE << 1 };

typedef struct command_line {
    hr_arena arena;
    unsigned named;     /* the bit of the command that was named, or of both of state's for their help */
    hr_command command; /* what the library is to do */
    const char *job_file;
    hr_texts addresses;
    hr_settings settings;
    bool help, version, json, quiet, verbose, schema;

    hr_parameters parameters;
    hr_texts only;
    double every; /* seconds; 0 for one run */
    const char *metrics;
} command_line;

/* line starts zeroed. Its flags are set even if this fails. */
hr_status command_line_read(command_line *line, int count, char **words, hr_error *err) HR_MUST_CHECK;
void command_line_cleanup(command_line *line);

/* Like hr_option_at, for the options that are the command's and not a job's. */
const hr_option *own_option_at(size_t index);
