/* Finds before the load the privileges that only its publish would miss. */
#pragma once

#include "connectors/postgres/target.h"

hr_status hr_pg_check_privileges(hr_pg *pg, const hr_writing *writing, const hr_pg_target *target, hr_error *err)
    HR_MUST_CHECK;
