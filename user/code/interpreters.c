#include "code/interpreters.h"

#include "base/file.h"
#include "base/text.h"

static int load_walker(struct interpreters *interpreters, const struct side_runtime *side,
		       struct error *err)
{
	if (!interpreters->walkers)
		return error_set(err, EPERM, "they need BPF");
	return side_walkers_load(interpreters->walkers, side->walker, side->object(), err);
}

static struct interpreter *describe(struct interpreters *interpreters, const struct image *image,
				    int fd)
{
	struct interpreter *interpreter = must_calloc(1, sizeof(*interpreter));
	const struct side_runtime *side = image->runtime->side;
	AUTO_FREE char *path = text_printable(image->path);
	AUTO_ELF struct elf_file file = { 0 };
	struct error err;

	interpreter->runtime = image->runtime;
	interpreter->module = image_module_id(image);
	if (!elf_file_open(&file, fd))
		error_set(&err, ENOENT, "it can no longer be read");
	else
		interpreter->is_walked = !side->describe(&file, &interpreter->description, &err) &&
					 !load_walker(interpreters, side, &err);
	if (!interpreter->is_walked)
		warnf(interpreters->warner, "%s gets native stacks, without %s's own frames: %s",
		      path, side->name, err.message);
	return interpreter;
}

void interpreters_notice(struct interpreters *interpreters, struct process_interpreter *process,
			 const struct file_origin *origin, const struct code_mapping *reported,
			 const struct mapping *mapping)
{
	struct image *image = mapping->image;
	struct interpreter *interpreter;

	if (!interpreters->warner || process->file || !image_runtime(image) ||
	    !image->runtime->side)
		return;
	interpreter = hash_map_get_pointer(&interpreters->files, image->digest);
	if (!interpreter) {
		/* Short of descriptors, an image is loaded and closed at once. */
		AUTO_CLOSE int reopened =
			image->fd < 0 ? mapped_file_open(origin, reported, 0) : -1;

		interpreter = describe(interpreters, image, MAX(image->fd, reopened));
		hash_map_set_pointer(&interpreters->files, image->digest, interpreter);
	}
	if (interpreter->is_walked)
		*process =
			(struct process_interpreter){ .file = interpreter, .bias = mapping->bias };
}

struct side_process process_interpreter_layout(const struct process_interpreter *process)
{
	struct side_process layout = process->file->description.process;

	layout.bias = process->bias;
	return layout;
}

void interpreters_publish(struct interpreters *interpreters, struct process_interpreter *process,
			  uint32_t space_id)
{
	struct side_process layout;
	enum side_walker walker;

	if (!process->file || process->published_space == space_id)
		return;
	walker = process->file->runtime->side->walker;
	layout = process_interpreter_layout(process);
	if (process->published_space)
		side_walkers_remove(interpreters->walkers, walker, process->published_space);
	if (space_id)
		side_walkers_add(interpreters->walkers, walker, space_id, &layout);
	process->published_space = space_id;
}

void interpreters_free(struct interpreters *interpreters)
{
	hash_map_for_each(entry, &interpreters->files)
		vector_free(&((struct interpreter *)entry->pointer)->description.entry_jumps);
	hash_map_free_with_pointers(&interpreters->files);
}
