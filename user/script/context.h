/* The functions that know of targets, registers, stacks and symbols. */
#pragma once

#include "script/runtime/builtin.h"

/* Written in the script language, over the primitives below. */
struct source context_library(void);

/* For environment.primitive: the back ends' own, then these. Their context is a struct script. */
const struct primitive *context_primitive(void *unused, size_t index);
