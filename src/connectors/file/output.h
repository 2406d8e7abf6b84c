#pragma once

#include "connectors/output.h"
