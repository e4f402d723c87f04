#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include "base/file.h"
#include "unit.h"

static VECTOR(struct CMUnitTest) tests;

void register_test(const char *name, CMUnitTestFunction function)
{
	vector_push(&tests, (struct CMUnitTest){ .name = name, .test_func = function });
}

uint64_t next_random(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return *seed >> 24;
}

int file_holding(const void *bytes, size_t length)
{
	int fd = memfd_create("test", MFD_CLOEXEC);

	assert_int_equal(file_write_all(fd, bytes, length), 0);
	return fd;
}

static void append_warning(void *warnings, const char *text)
{
	buffer_printf(warnings, "%s\n", text);
}

struct warner warner_into(struct buffer *warnings)
{
	return (struct warner){ append_warning, warnings };
}

const char *system_library(const char *name)
{
	void *handle = dlopen(name, RTLD_LAZY);
	struct link_map *map = NULL;

	assert_non_null(handle);
	assert_int_equal(dlinfo(handle, RTLD_DI_LINKMAP, &map), 0);
	return map->l_name;
}

/* An argument is a glob that picks tests by name. */
int main(int argc, char **argv)
{
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests("unit", tests.items, tests.count, NULL, NULL) != 0;
}
