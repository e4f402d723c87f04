#include "binary/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>

#include "base/file.h"

#define LIBRARY "libdebuginfod.so.1"

struct client_library {
	void *(*begin)(void);
	int (*find_debuginfo)(void *client, const unsigned char *id, int id_length, char **path);
	void (*end)(void *client);
};

bool debuginfod_is_wanted(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && urls[strspn(urls, " ")];
}

static bool load_library(struct client_library *library)
{
	void *handle = dlopen(LIBRARY, RTLD_NOW);

	if (!handle)
		return false;
	library->begin = dlsym(handle, "debuginfod_begin");
	library->find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
	library->end = dlsym(handle, "debuginfod_end");
	return library->begin && library->find_debuginfo && library->end;
}

int debuginfod_open(const struct build_id *id, struct error *err)
{
	struct client_library library;
	AUTO_CLOSE int fd = -ENOMEM;
	void *client;

	if (!load_library(&library))
		return error_set(err, ENOSYS,
				 "DEBUGINFOD_URLS is set, but " LIBRARY " is missing; "
				 "install libdebuginfod1 or elfutils-debuginfod-client");
	client = library.begin();
	if (client) {
		fd = library.find_debuginfo(client, id->bytes, id->length, NULL);
		library.end(client);
	}
	if (fd < 0)
		return error_set(err, -fd, "debuginfod failed (%s); check DEBUGINFOD_URLS",
				 strerror(-fd));
	if (!elf_has_build_id(fd, id))
		return error_set(err, EINVAL,
				 "debuginfod sent a file that is not of this build; "
				 "check DEBUGINFOD_URLS, and clear ~/.cache/debuginfod_client");
	return file_release(&fd);
}
