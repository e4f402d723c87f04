/* The C types of the kernel and its loaded modules, from their BTF, which is read when needed. A
 * type's number is its BTF's index in the list, above its id there. */
#pragma once

#include "base/hash_map.h"
#include "lang/environment.h"

struct btf;
struct btf_type;

struct kernel_btf {
	struct btf *btf;
	/* NULL for the kernel itself, which comes first. */
	const char *module;
};

/* Zero it, then set `arena`. Every name that is returned is allocated there. */
struct kernel_types {
	struct arena *arena;
	VECTOR(struct kernel_btf) all;
	bool has_modules;
	/* For each kind, of the kernel and of the modules. */
	uint32_t search_counts[2 * 32];
	uint32_t failure_count;
	/* From a hash of an enumerator's name to its type and index, once one is asked for. */
	struct hash_map enumerators;
	/* A hash of kind and name, to the type's number plus one. */
	struct hash_map found;
};

/* An entry of one kind, as the kernel or a module lists it. */
struct kernel_entry {
	const char *name;
	const char *module;
	uint32_t number;
	uint32_t btf_id;
};

int kernel_types_open(struct kernel_types *types, struct error *err);

/* Frees the BTF; a later lookup loads it again. */
void kernel_types_close(struct kernel_types *types);

/* Visits each entry of a BTF_KIND: the kernel's own, or those of all the modules. */
void kernel_types_visit(struct kernel_types *types, int kind, bool of_modules,
			void (*visit)(void *context, const struct kernel_entry *), void *context);

/* 0 if neither the kernel nor a module has it. For the kernel's own, the number is the id. */
uint32_t kernel_types_find_kind(struct kernel_types *types, int kind, const char *name);

uint32_t integer_type(uint32_t bytes, bool is_signed);

struct kernel_prototype {
	/* Here `bit_offset` counts the 64-bit words that the earlier parameters take. */
	struct c_member_list parameters;
	uint32_t words;
	bool has_result;
	uint32_t result;
};

/* The caller frees the parameters. */
struct kernel_prototype kernel_types_prototype(struct kernel_types *types, uint32_t function);

/* These are as in struct environment. */
int kernel_types_find(struct kernel_types *types, const char *name, uint32_t *type,
		      struct error *err);
struct c_type kernel_types_describe(struct kernel_types *types, uint32_t type);
void kernel_types_list_members(struct kernel_types *types, uint32_t type,
			       struct c_member_list *found);
int kernel_types_find_variable(struct kernel_types *types, const char *name, uint64_t *address,
			       uint32_t *type, struct error *err);
bool kernel_types_find_enumerator(struct kernel_types *types, const char *name, int64_t *value);
