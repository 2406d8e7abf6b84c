/* The one table of options: it drives the flags, the help and the reference page. */
#pragma once

#include "engine/run.h"

/* The words that an option takes, of which some may be empty; NULL if it takes any. */
const char *const *hr_option_choices(const hr_option *option);

/* Values are copied into the arena. */
hr_status hr_options_set(hr_arena *arena, hr_request *request, const char *name, const char *value, hr_error *err)
    HR_MUST_CHECK;

/* Names the nearest of the flags, which have their dashes. */
hr_status hr_fail_unknown_option(hr_arena *arena, const char *name, const hr_texts *flags, hr_error *err);

/* Fails for options that this command does not take, or that do not go together. */
hr_status hr_options_check(const hr_request *request, hr_command command, hr_error *err) HR_MUST_CHECK;

/* NULL for a value that is no command. */
const char *hr_command_name(hr_command command);
