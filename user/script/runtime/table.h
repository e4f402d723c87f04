/* An array as the interpreter holds it, in the order of insertion. A scalar is one without keys.
 * A zeroed table is empty. */
#pragma once

#include "base/hash_map.h"
#include "bpf/abi/script_statistic.h"
#include "script/runtime/token.h"

/* The interpreter's values own their strings. */
#define AUTO_VALUE __attribute__((cleanup(value_free)))

struct ir_constant value_copy(struct ir_constant value);
void value_free(struct ir_constant *value);

/* As the kernel holds a value. The bytes are aligned, and before encoding they are zeros. */
struct ir_constant value_decode(enum ir_type type, const uint8_t *bytes, size_t length);
void value_encode(struct ir_constant value, uint8_t *bytes, size_t length);

struct keys {
	uint32_t count;
	struct ir_constant parts[IR_MAX_KEYS];
};

#define AUTO_KEYS __attribute__((cleanup(keys_free)))

void keys_free(struct keys *keys);

struct element {
	struct element *older;
	struct element *newer;
	struct element *next_with_hash;
	/* The keys concatenated, with their tokens expanded. Equal bytes mean the same element. */
	struct buffer identity;
	/* The kernel's elements that this one stands for, as they were last known. */
	struct buffer kernel_rows;
	struct ir_constant value;
	struct script_statistic *statistic;
	uint32_t key_count;
	struct ir_constant keys[];
};

struct table {
	struct hash_map by_hash;
	struct element *oldest;
	struct element *newest;
	size_t count;
};

struct element *table_find(const struct table *table, const struct keys *keys,
			   const struct tokens *tokens);

/* The keys must be new; they are copied. The value starts as 0, "" or empty. */
struct element *table_add(struct table *table, const struct ir_variable *variable,
			  const struct keys *keys, const struct tokens *tokens);

void table_remove(struct table *table, struct element *element);
void table_clear(struct table *table);
