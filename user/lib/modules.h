/* Notes which file a traced function is in while it runs, so that it can be named after the file
 * is unloaded, even if another then takes its addresses. Entries live in the ring's text area. */
#pragma once

#include "binary/build_id.h"
#include "lib/tracer.h"

enum {
	/* A tagged address is MODULE_TAGGED, the module's number, and an offset of this many bits.
	 */
	MODULE_OFFSET_BITS = 40,
};

#define MODULE_TAGGED (1ULL << 63)

struct module_entry {
	struct code_range range;
	struct build_id build_id;
	/* As the loader has it: empty for the program, and maybe relative. */
	char path[];
};

/* Sets `tracer->program`. For the recorder, which follows mappings itself, that covers all
 * addresses. */
void modules_init(struct tracer *tracer);

/* The number of the module that holds the address, or TEXT_OVERFLOW. Takes no lock. */
uint32_t modules_find(struct tracer *tracer, uintptr_t address);

/* Where the function that holds the address starts, by .eh_frame_hdr; 0 if that is not known. Takes
 * no lock. */
uintptr_t modules_function_start(uintptr_t address);

static inline const struct module_entry *module_entry_of(const struct tracer *tracer,
							 uint32_t number)
{
	return (const void *)(tracer->ring.texts + number);
}

static inline bool code_range_holds(const struct code_range *range, uintptr_t address)
{
	return address - range->start < range->size;
}
