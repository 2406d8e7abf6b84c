#pragma once

#include "headrace.h"

void print_overview(void);
void print_command_help(hr_command command);
