/* In place of binary/debuginfod.c. The machine's libdebuginfod needs the machine's glibc, which
 * cannot share a process with ours. */
#include "binary/debuginfod.h"

#include <errno.h>
#include <stdlib.h>

bool debuginfod_is_wanted(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && *urls;
}

int debuginfod_open(const struct build_id *id, struct error *err)
{
	(void)id;
	return error_set(err, ENOSYS,
			 "DEBUGINFOD_URLS is set, but the static bpfprof cannot download; "
			 "run bpfprof symbolize from an ordinary build");
}
