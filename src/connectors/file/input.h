#pragma once

#include "connectors/input.h"
