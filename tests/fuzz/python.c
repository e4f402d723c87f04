/* A CPython process's memory, from _PyRuntime on. Its first word after the cookie is its version.
 */
#include "runtime/python.h"
#include "code/side_functions.h"
#include "tests/fuzz/fuzz.h"

enum {
	BASE_ADDRESS = 0x10000,
	THREAD_POINTER = 0x7000,
};

struct image_memory {
	struct side_memory memory;
	struct slice bytes;
	struct side_functions functions;
};

static bool read_image(struct side_memory *memory, void *to, size_t size, uint64_t address)
{
	struct slice bytes = CONTAINER_OF(memory, struct image_memory, memory)->bytes;
	uint64_t offset = address - BASE_ADDRESS;

	if (offset > bytes.left || size > bytes.left - offset)
		return false;
	memcpy(to, bytes.next + offset, size);
	return true;
}

static void define(struct side_memory *memory, const struct side_definition *definition,
		   size_t size)
{
	assert(size <= sizeof(struct python_definition) && definition->id > SIDE_ID_HIDDEN);
	side_functions_define(&CONTAINER_OF(memory, struct image_memory, memory)->functions,
			      definition, size);
}

static void name_frames(struct side_functions *functions, const struct side_stack_record *stack)
{
	struct catalog *catalog = catalog_new();

	assert(stack->count <= SIDE_MAX_FRAMES);
	for (size_t index = 0; index < stack->count; index++) {
		uint32_t frame = side_functions_name(functions, catalog, &python_runtime,
						     stack->frames[index])
					 .frame;

		assert(*frame_name(catalog, &catalog->frames.items[frame]));
	}
	catalog_free(catalog);
}

void fuzz_one(struct slice input)
{
	struct image_memory image = { .memory = { read_image, define }, .bytes = input };
	AUTO_FREE struct side_stack_record *stack = must_calloc(1, sizeof(*stack));
	struct side_request request = { .thread_pointer = THREAD_POINTER };
	struct python_process python = { 0 };
	struct side_process process;
	struct error err;

	slice_take(&input, sizeof(uint64_t));
	if (python_find_layout(slice_fixed(&input, sizeof(uint32_t)), image.bytes, BASE_ADDRESS,
			       &python.layout, &err))
		return;
	memcpy(&process, &python, sizeof(process));
	if (python_walk(&process, &request, &image.memory, stack))
		name_frames(&image.functions, stack);
	side_functions_free(&image.functions);
}
