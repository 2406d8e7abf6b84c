/* Airbyte's sources: airbyte:COMMAND, and airbyte+docker:IMAGE. */
#pragma once

#include "connectors/connector.h"

extern const hr_connector hr_airbyte_connector;
