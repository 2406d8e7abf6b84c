#include "connectors/mysql/options.h"

static const hr_option_spec options[] = {
    HR_OPTION(hr_my_options, allows_orphans, "allow-orphans", NULL, HR_WRITING,
              "remove rows from a MySQL table although child tables that the user cannot see may refer to them",
              hr_read_switch),
};

const hr_option_group hr_my_option_group = {HR_OPTION_GROUP("MySQL", hr_my_options, options), .is_per_table = true};
