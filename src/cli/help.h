#pragma once

#include "headrace.h"

void print_overview(void);

/* chosen has the bits of one command or more. */
void print_command_help(unsigned chosen);
