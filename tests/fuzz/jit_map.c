/* The text of /tmp/perf-PID.map, whole and as it might arrive while it is being written. */
#include "binary/jit_map.h"
#include "tests/fuzz/fuzz.h"

static void check_same_functions(const struct jit_map *whole, const struct jit_map *pieced,
				 uint64_t address)
{
	const struct jit_function *one = jit_map_find(whole, address);
	const struct jit_function *other = jit_map_find(pieced, address);

	assert(!one == !other);
	if (!one)
		return;
	assert(address >= one->start && address - one->start < one->size);
	assert(one->start == other->start && !strcmp(one->name, other->name));
}

void fuzz_one(struct slice input)
{
	AUTO_FREE char *text = fuzz_text(input);
	size_t piece_bytes = input.left % 61 + 1;
	struct jit_map whole = { 0 };
	struct jit_map pieced = { 0 };

	jit_map_add_text(&whole, text, input.left);
	for (size_t done = 0; done < input.left; done += piece_bytes)
		jit_map_add_text(&pieced, text + done, MIN(piece_bytes, input.left - done));
	assert(whole.garbled_lines == pieced.garbled_lines);
	for (const char *line = text; line; line = strchr(line + 1, '\n')) {
		check_same_functions(&whole, &pieced, strtoull(line, NULL, 16));
		if (!*line)
			break;
	}
	free(jit_map_describe_fault(&whole));
	jit_map_free(&whole);
	jit_map_free(&pieced);
}
