#include "cli/source_options.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/text.h"
#include "target/invoker.h"

int parse_source_directory(const char *value, const char **directory, struct error *err)
{
	AUTO_FREE char *shown = text_printable(value);
	struct stat status;

	*directory = value;
	if (stat(value, &status) || !S_ISDIR(status.st_mode))
		return error_set(err, ENOTDIR,
				 "\"%s\" is not a directory\n  name the top of the source tree",
				 shown);
	return 0;
}

int leave_sudo(struct error *err)
{
	struct invoker invoker;
	int result;

	invoker_find(&invoker);
	result = invoker.known ? invoker_become(&invoker) : 0;
	invoker_free(&invoker);
	if (result)
		return error_set(err, -result,
				 "cannot become the user who ran sudo: %s\n  run it without sudo",
				 strerror(-result));
	return 0;
}
