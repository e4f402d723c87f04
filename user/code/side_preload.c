#include "code/side_preload.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "runtime/runtime.h"

enum {
	/* What the kernel reads of a #! line. */
	SCRIPT_HEAD_BYTES = 256,
	/* The program may follow a shell's other commands, or a wrapper such as env. */
	LIKELY_PROGRAM_WORDS = 12,
};

static void prepare_for_path(struct side_walkers *walkers, const char *path)
{
	struct error ignored;

	for (const struct runtime *const *runtime = all_runtimes; *runtime; runtime++) {
		const struct side_runtime *side = (*runtime)->side;

		if (side && strstr(text_base_name(path), side->usual_file))
			side_walkers_load(walkers, side->walker, side->object(), &ignored);
	}
}

static void prepare_for_mapping(void *walkers, const struct code_mapping *mapping)
{
	prepare_for_path(walkers, mapping->path);
}

/* Returns whether it is a program. */
static bool prepare_for_file(struct side_walkers *walkers, const char *path)
{
	char head[SCRIPT_HEAD_BYTES + 1] = "";
	AUTO_FREE char *real = access(path, X_OK) ? NULL : realpath(path, NULL);
	AUTO_CLOSE int fd = real ? file_open_regular(real) : -1;

	if (fd < 0)
		return false;
	prepare_for_path(walkers, real);
	if (read(fd, head, SCRIPT_HEAD_BYTES) > 0 && text_starts_with(head, "#!")) {
		head[strcspn(head, "\n")] = 0;
		prepare_for_path(walkers, head);
	}
	return true;
}

static void prepare_for_word(struct side_walkers *walkers, const char *word)
{
	AUTO_FREE char *directories = must_strdup(getenv("PATH") ?: "");

	if (strchr(word, '/')) {
		prepare_for_file(walkers, word);
		return;
	}
	for (char *rest = directories; rest;) {
		AUTO_FREE char *path = must_format("%s/%s", strsep(&rest, ":"), word);

		if (prepare_for_file(walkers, path))
			return;
	}
}

static void prepare_for_command(struct side_walkers *walkers, const struct command_words *command)
{
	AUTO_FREE char *text = command_words_text(command);
	char *rest;

	for (int count = 0; count < LIKELY_PROGRAM_WORDS; count++) {
		const char *word = strtok_r(count ? NULL : text, " \t\n;&|()'\"", &rest);

		if (word)
			prepare_for_word(walkers, word);
	}
}

void preload_side_walkers(struct side_walkers *walkers, const struct target *target)
{
	if (!walkers)
		return;
	if (target_is_launched(target)) {
		prepare_for_command(walkers, &target->request->command);
		return;
	}
	vector_for_each(process, &target->processes)
		proc_read_maps(process->pid, prepare_for_mapping, walkers);
}
