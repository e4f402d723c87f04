/* A jit-PID.dump, read at one time and then to its end. */
#include "binary/jit_dump.h"
#include "base/file.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(struct slice input)
{
	AUTO_CLOSE int fd = fuzz_file(input);
	struct jit_dump dump = { 0 };
	struct jit_map map = { 0 };
	const struct jit_function *found;

	assert(jit_dump_read(&dump, fd, 15, 2, &map) <= 2);
	jit_dump_read(&dump, fd, UINT64_MAX, 16, &map);
	found = jit_map_find(&map, 0x1000);
	assert(!found || (*found->name && found->start <= 0x1000));
	jit_map_free(&map);
}
