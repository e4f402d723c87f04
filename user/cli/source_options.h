/* What the commands that read source files share. */
#pragma once

#include "base/error.h"

/* Takes the value of --source. */
int parse_source_directory(const char *value, const char **directory, struct error *err);

/* Becomes the user who ran sudo, if any, for good. A capture may name any file as its source. */
int leave_sudo(struct error *err);
