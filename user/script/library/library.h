/* The aliases, functions and macros that every script can use, in the script language itself. */
#pragma once

#include "lang/diagnostic.h"

const struct source *script_library(size_t *count);
