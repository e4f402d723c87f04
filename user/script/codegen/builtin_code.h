/* The BPF side of the builtins that user/script/runtime/builtins.c lists. */
#pragma once

#include "script/codegen/generator.h"

bool constant_builtin(struct generator *generator, const struct ir_node *node, int64_t *number);

builtin_generator generate_abort;
builtin_generator generate_byte_at;
builtin_generator generate_comm;
builtin_generator generate_deferred_number;
builtin_generator generate_error;
builtin_generator generate_event_value;
builtin_generator generate_exit;
builtin_generator generate_expand;
builtin_generator generate_group_count;
builtin_generator generate_helper_call;
builtin_generator generate_is_current;
builtin_generator generate_isinstr;
builtin_generator generate_matched;
builtin_generator generate_memory_string;
builtin_generator generate_point_name;
builtin_generator generate_strlen;
builtin_generator generate_substr;
builtin_generator generate_task;
builtin_generator generate_text_str;
builtin_generator generate_unix_time;
