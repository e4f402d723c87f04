/* Writing an export safely, for the commands that make one. */
#pragma once

#include "cli/reading.h"
#include "export/exporter.h"

/* Gives the warnings and shows the progress. `path` may be "-"; a file there is replaced only by a
 * whole one. It sets the options' warner and progress itself. */
int write_export(const struct reading *reading, const struct selection *selection,
		 const struct exporter *exporter, struct export_options options, const char *path,
		 struct error *err);

/* Whether the name of a red and blue flame graph tells its format. */
int check_diff_path(const char *path, struct error *err);

/* As safely as write_export(). The words of `inputs` are the old capture and the new. */
int write_diff_export(const struct operands *inputs, const struct diff_tree *tree, const char *path,
		      struct error *err);
