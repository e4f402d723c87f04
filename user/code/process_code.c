#include "code/process_code.h"

#include <errno.h>

#include "base/clock.h"
#include "base/text.h"

/* An address outside all mappings is mostly garbage, but may be code that mremap moved. */
#define REREAD_INTERVAL_NS NS_PER_SECOND

struct maps_reader {
	struct code_tracker *tracker;
	struct process_code *code;
	/* Mappings from perf records are right for the current event's time; /proc is newer. */
	bool keep_known;
};

static uint64_t fresh_digest(struct code_tracker *tracker)
{
	uint64_t version = ++tracker->last_version;

	return hash_bytes(&version, sizeof(version), clock_unix_now());
}

void code_tracker_tidy(struct code_tracker *tracker)
{
	jit_tidy(tracker, false);
	image_cache_sweep(&tracker->images);
}

void code_tracker_finish(struct code_tracker *tracker, uint64_t recorded_ns)
{
	jit_tidy(tracker, true);
	line_service_finish(tracker->images.lines, recorded_ns);
}

void code_tracker_free(struct code_tracker *tracker)
{
	line_service_stop(tracker->images.lines);
	jit_tracker_free(&tracker->jit);
	interpreters_free(&tracker->interpreters);
	image_cache_free(&tracker->images);
}

void process_code_init(struct code_tracker *tracker, struct process_code *code, pid_t pid,
		       const struct process_code *parent, uint32_t space_id)
{
	struct file_origin *origin = &code->origin;

	*code = (struct process_code){ .space_id = space_id, .incomplete = true };
	code->anonymous_digest = fresh_digest(tracker);
	code->version = tracker->last_version;
	code->first_seen = tracker->time ? tracker->time : clock_now() - tracker->clock_offset;
	origin->pids[origin->count++] = pid;
	for (size_t index = 0;
	     parent && index < parent->origin.count && origin->count < ARRAY_LENGTH(origin->pids);
	     index++)
		origin->pids[origin->count++] = parent->origin.pids[index];
}

static bool is_anonymous(const struct code_mapping *mapping)
{
	if (!mapping->inode)
		return strcmp(mapping->path, "[vdso]") != 0 &&
		       !text_starts_with(mapping->path, UPROBES_PATH_START);
	/* Shared anonymous memory shows as a deleted file. */
	return text_starts_with(mapping->path, "/dev/zero") ||
	       text_starts_with(mapping->path, "/SYSV") ||
	       text_starts_with(mapping->path, "/anon_hugepage");
}

/* Some JITs write their code through one mapping of a memfd, and run it through another. */
static bool holds_generated_code(const struct image *image)
{
	return image->kind == IMAGE_UNREAD && !image->open_error &&
	       text_starts_with(image->path, "/memfd:");
}

/* Servers copy their code to huge pages, and put those at the same addresses. */
static bool is_moved_text(const struct process_code *code, const struct code_mapping *reported)
{
	const struct mapping *below = address_space_find(&code->space, reported->start);
	const struct mapping *above = address_space_find(&code->space, reported->end - 1);

	return is_anonymous(reported) &&
	       ((below && below->image->is_program) || (above && above->image->is_program));
}

static void add_mapping(struct code_tracker *tracker, struct process_code *code,
			const struct code_mapping *reported, uint64_t age_ns)
{
	struct mapping mapping = { .start = reported->start, .end = reported->end };
	uint64_t code_end;

	if (is_moved_text(code, reported))
		return;
	if (!is_anonymous(reported))
		mapping.image = image_cache_get(&tracker->images, &code->origin, reported, age_ns);
	if (!mapping.image || holds_generated_code(mapping.image))
		mapping.image = image_cache_get_anonymous(&tracker->images, code->anonymous_digest);
	else
		mapping.bias = mapping.start - image_address_of_offset(mapping.image,
								       reported->file_offset,
								       mapping.end - mapping.start);
	/* A loader may reserve a whole file as code, and then map its data on top unreported. */
	code_end = image_code_end(mapping.image);
	if (mapping.start - mapping.bias < code_end && code_end < mapping.end - mapping.bias)
		mapping.end = code_end + mapping.bias;
	interpreters_notice(&tracker->interpreters, &code->interpreter, &code->origin, reported,
			    &mapping);
	interpreters_publish(&tracker->interpreters, &code->interpreter, code->space_id);
	code->version = ++tracker->last_version;
	if (!address_space_map(&code->space, mapping,
			       table_store_next_generation(tracker->images.tables)))
		return;
	code->mappings_outdated = true;
	if (code->published || code->is_forked)
		process_code_publish(tracker, code);
}

void process_code_map(struct code_tracker *tracker, struct process_code *code,
		      const struct code_mapping *mapping)
{
	uint64_t now = clock_now() - tracker->clock_offset;

	add_mapping(tracker, code, mapping, now - MIN(now, tracker->time));
}

static void add_listed_mapping(void *context, const struct code_mapping *mapping)
{
	const struct maps_reader *reader = context;
	const struct address_space *space = &reader->code->space;

	if (!reader->keep_known || (!address_space_find(space, mapping->start) &&
				    !address_space_find(space, mapping->end - 1)))
		add_mapping(reader->tracker, reader->code, mapping, 0);
}

/* Text that was moved before an attach shows only as anonymous code where the program's was. */
static void restore_moved_text(struct code_tracker *tracker, struct process_code *code)
{
	struct code_mapping text = { 0 };
	AUTO_FREE char *path = NULL;
	const struct image *image;
	bool is_moved = false;

	vector_for_each(mapping, &code->space.mappings) {
		if (mapping->image->kind != IMAGE_ANONYMOUS)
			continue;
		if (!path && !(path = mapped_file_find_program(code->origin.pids[0], &text)))
			return;
		is_moved |= mapping->start < text.end && text.start < mapping->end;
	}
	if (!is_moved)
		return;
	image = image_cache_get(&tracker->images, &code->origin, &text, 0);
	vector_for_each(segment, &image->segments) {
		if (segment->p_flags & PF_X) {
			text.file_offset = segment->p_offset;
			add_mapping(tracker, code, &text, 0);
			return;
		}
	}
}

static void read_maps(struct code_tracker *tracker, struct process_code *code)
{
	struct maps_reader reader = { tracker, code, .keep_known = !code->incomplete };
	int result = proc_read_maps(code->origin.pids[0], add_listed_mapping, &reader);

	if ((result == -EACCES || result == -EPERM) && code->incomplete && !tracker->refusal_told) {
		tracker->refusal_told = true;
		warnf(tracker->images.warner,
		      "no permission to read the mappings of process %d, "
		      "so its stacks are cut; root or CAP_SYS_PTRACE can",
		      code->origin.pids[0]);
	}
	if (code->incomplete)
		restore_moved_text(tracker, code);
	code->incomplete = false;
	code->last_read_time = tracker->time;
}

void process_code_complete(struct code_tracker *tracker, struct process_code *code)
{
	if (code->incomplete)
		read_maps(tracker, code);
}

void process_code_inherit(struct code_tracker *tracker, struct process_code *code,
			  struct process_code *parent)
{
	process_code_complete(tracker, parent);
	address_space_copy(&code->space, &parent->space);
	code->interpreter = parent->interpreter;
	code->interpreter.published_space = 0;
	interpreters_publish(&tracker->interpreters, &code->interpreter, code->space_id);
	code->is_forked = true;
	code->incomplete = false;
	code->last_read_time = tracker->time;
}

void process_code_clear(struct code_tracker *tracker, struct process_code *code)
{
	if (code->published)
		table_store_remove_mappings(tracker->images.tables, code->space_id);
	address_space_clear(&code->space);
	jit_end_process(tracker, code);
	interpreters_publish(&tracker->interpreters, &code->interpreter, 0);
	code->interpreter.file = NULL;
	code->anonymous_digest = fresh_digest(tracker);
	code->version = tracker->last_version;
	code->space_id = 0;
	code->incomplete = false;
	code->last_read_time = tracker->time;
	code->published = false;
	code->is_forked = false;
}

const struct mapping *process_code_find(struct code_tracker *tracker, struct process_code *code,
					uint64_t address)
{
	struct mapping *mapping =
		code->incomplete ? NULL : address_space_find(&code->space, address);

	if (!mapping &&
	    (code->incomplete || tracker->time - code->last_read_time >= REREAD_INTERVAL_NS)) {
		read_maps(tracker, code);
		mapping = address_space_find(&code->space, address);
	}
	if (!mapping)
		return NULL;
	if (!mapping->image->loaded)
		image_cache_load(&tracker->images, mapping->image, &code->origin);
	code->mappings_outdated |= !mapping->used;
	code->has_anonymous_code |= mapping->image->kind == IMAGE_ANONYMOUS;
	mapping->used = true;
	return mapping;
}

void process_code_publish(struct code_tracker *tracker, struct process_code *code)
{
	struct image_cache *images = &tracker->images;

	if (!images->tables || !code->space_id || (code->published && !code->mappings_outdated))
		return;
	code->published =
		table_store_publish(images->tables, code->space_id, &code->space, &images->rules);
	code->mappings_outdated = false;
}
