#include "code/side_functions.h"

enum {
	/* Thirty times what a large application takes. Past it, new functions are [unknown]. */
	MAX_DEFINITION_BYTES = 256 << 20,
	/* Generated code makes new ids without end. */
	MAX_NAMED_FRAMES = 200000,
};

struct kept_definition {
	struct side_definition *definition;
	size_t size;
};

/* The walker remembers only the newer. A stack may still hold the older, when another CPU or a
 * frame of the same stack took the slot. */
struct function_slot {
	struct kept_definition newer;
	struct kept_definition older;
};

static const struct side_definition *find(const struct side_functions *functions, uint64_t id)
{
	const struct function_slot *slot;

	if (!functions->slots)
		return NULL;
	slot = &functions->slots[id % SIDE_FUNCTION_SLOTS];
	if (slot->newer.definition && slot->newer.definition->id == id)
		return slot->newer.definition;
	return slot->older.definition && slot->older.definition->id == id ? slot->older.definition
									  : NULL;
}

void side_functions_define(struct side_functions *functions,
			   const struct side_definition *definition, size_t size)
{
	struct function_slot *slot;

	if (!functions->slots)
		functions->slots = must_calloc(SIDE_FUNCTION_SLOTS, sizeof(*functions->slots));
	slot = &functions->slots[definition->id % SIDE_FUNCTION_SLOTS];
	if (slot->newer.definition && slot->newer.definition->id == definition->id)
		return;
	functions->bytes -= slot->older.size;
	free(slot->older.definition);
	slot->older = slot->newer;
	slot->newer = (struct kept_definition){ 0 };
	if (functions->bytes + size > MAX_DEFINITION_BYTES)
		return;
	slot->newer = (struct kept_definition){ must_calloc(1, size), size };
	memcpy(slot->newer.definition, definition, size);
	functions->bytes += size;
}

struct named_frame side_functions_name(struct side_functions *functions, struct catalog *catalog,
				       const struct runtime *runtime, uint64_t frame)
{
	uint64_t known = hash_map_get(&functions->frames, frame & ~SIDE_ENTRY);
	const struct side_definition *definition;
	struct side_name name = { 0 };

	if (known)
		return (struct named_frame){ known >> 32, (uint32_t)known };
	definition = find(functions, frame >> SIDE_ID_SHIFT);
	if (!definition)
		return (struct named_frame){ catalog_add_source_frame(catalog, runtime->language,
								      "", "[unknown]", 0),
					     false };
	runtime->side->name_frame(definition, frame >> SIDE_POSITION_SHIFT & SIDE_POSITION_UNKNOWN,
				  &name);
	known = pair_key(catalog_add_source_frame(catalog, runtime->language,
						  buffer_text(&name.file),
						  buffer_text(&name.function), name.line),
			 name.is_coroutine);
	buffer_free(&name.file);
	buffer_free(&name.function);
	if (functions->frames.count == MAX_NAMED_FRAMES)
		hash_map_free(&functions->frames);
	hash_map_set(&functions->frames, frame & ~SIDE_ENTRY, known);
	return (struct named_frame){ known >> 32, (uint32_t)known };
}

void side_functions_forget(struct side_functions *functions)
{
	hash_map_free(&functions->frames);
}

void side_functions_free(struct side_functions *functions)
{
	for (size_t index = 0; functions->slots && index < SIDE_FUNCTION_SLOTS; index++) {
		free(functions->slots[index].newer.definition);
		free(functions->slots[index].older.definition);
	}
	free(functions->slots);
	side_functions_forget(functions);
}
