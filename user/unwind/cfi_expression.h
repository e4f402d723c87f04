/* Recognises the few shapes of DWARF expression that compilers and assembly put in CFI. */
#pragma once

#include "base/bytes.h"
#include "bpf/abi/unwind.h"

/* Sets the rule's kind and its cfa_ fields; RULE_UNSUPPORTED for any other shape. */
void cfi_cfa_expression(struct slice expression, struct unwind_rule *rule);

/* A location of the given kind for "register + offset"; LOCATION_UNKNOWN for any other shape. */
struct unwind_location cfi_register_expression(struct slice expression,
					       enum unwind_location_kind kind);
