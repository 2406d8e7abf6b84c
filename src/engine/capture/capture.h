/* A copy with --cdc. It surveys the tables, loads in full those that the log cannot bring up to date, and then applies
 * the log in rounds. After a change of a table's definition, or a broken connection, it starts over with the survey.
 *
 * docs/internals/capture.md explains the terms. A run goes through these files:
 *
 *     survey          where the job stands, from the stored positions (position, stored)
 *     round           reads the log into the spool (collapse, stamped), and confirms it
 *     gaps, publish   copy the due tables (due, supply) to the target, with their positions */
#pragma once

#include "engine/run.h"

hr_status hr_capture(hr_run *run, hr_error *err) HR_MUST_CHECK;
