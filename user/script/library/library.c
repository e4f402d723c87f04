#include "script/library/library.h"

#include "base/embed.h"

#define EMBED(name) EMBED_FILE(library_##name, "user/script/library/" #name ".stp");
#define DESCRIBE(name)                                                             \
	files[LIBRARY_FILE_##name] =                                               \
		(struct script_source){ "<library>/" #name ".stp", library_##name, \
					strlen(library_##name), .is_library = true };

FOR_EACH_LIBRARY_FILE(EMBED)

void script_library(struct script_source files[LIBRARY_FILE_COUNT])
{
	FOR_EACH_LIBRARY_FILE(DESCRIBE)
}
