#pragma once

#include "analysis/sites.h"
#include "analysis/wait_kind.h"
