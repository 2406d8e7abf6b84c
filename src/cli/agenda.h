/* The jobs that a command line asks for: its own, or those of its job file. */
#pragma once

#include "cli/command_line.h"

typedef struct task {
    const char *name;
    hr_job *job;
} task;

/* Starts zeroed. */
typedef HR_LIST(task) agenda;

/* A job file is checked whole, whichever entries are picked, and so is a job that is to be repeated. */
hr_status agenda_make(agenda *tasks, command_line *line, hr_error *err) HR_MUST_CHECK;
void agenda_cleanup(agenda *tasks);
