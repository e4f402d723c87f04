/* The functions that cannot be written in the script language. Their context is a struct script. */
#pragma once

#include "lang/environment.h"

/* For environment.primitive. */
const struct primitive *builtin_primitive(void *unused, size_t index);
