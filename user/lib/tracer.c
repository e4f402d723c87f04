#include "lib/tracer.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "lib/host.h"
#include "lib/modules.h"
#include "lib/texts.h"

#define CATEGORY_SEPARATORS ", "
#define LATER_WRITERS_BYTES ((MAX_THREADS - FIRST_THREADS) * sizeof(struct writer))

enum {
	CHUNK_KB = RING_CHUNK_BYTES / 1024,
};

bool tracer_wants_category(const struct tracer *tracer, const char *category)
{
	const char *next = tracer->categories;
	size_t wanted = strlen(category);

	if (!*next)
		return true;
	while (*next) {
		size_t length = strcspn(next, ",");
		size_t trimmed = length;

		while (trimmed && next[trimmed - 1] == ' ')
			trimmed--;
		if (trimmed == wanted && !memcmp(next, category, wanted))
			return true;
		next += length + strspn(next + length, CATEGORY_SEPARATORS);
	}
	return false;
}

/* Growing a file past the limit would end the host with SIGXFSZ. */
static int size_shared_file(int fd, size_t bytes)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < bytes)
		return -EFBIG;
	return ftruncate(fd, (off_t)bytes) ? -errno : 0;
}

static int map_ring(struct tracer *tracer, const struct bpfprof_options *options, int shared_fd)
{
	uint32_t chunk_count = MAX(options->ring_kb / CHUNK_KB, RING_MIN_CHUNKS);
	size_t bytes = ring_bytes(chunk_count);
	int error = shared_fd < 0 ? 0 : size_shared_file(shared_fd, bytes);
	void *memory = error ? NULL : host_map(bytes, shared_fd);
	struct ring *ring = &tracer->ring;

	if (!memory)
		return error ? error : -ENOMEM;
	*ring = ring_at(memory, chunk_count);
	if (options->flags & BPFPROF_PREFAULT)
		memset(ring->states, 0, (char *)memory + bytes - (char *)ring->states);
	ring->header->version = RING_VERSION;
	ring->header->chunk_count = chunk_count;
	ring->header->opened_at = clock_now();
	ring->header->available = chunk_count;
	return 0;
}

static void set_filters(struct tracer *tracer, const struct bpfprof_options *options,
			const char *categories)
{
	double duration = (double)options->min_duration_ns;

	memcpy(tracer->categories, categories, strlen(categories) + 1);
	if (tracer_wants_category(tracer, CALL_CATEGORY))
		tracer->call_levels = options->max_depth ? options->max_depth : UINT32_MAX;
	if (options->min_duration_ns && tracer->uses_ticks)
		duration *= ticks_per_ns(tracer->started);
	tracer->min_duration = (uint64_t)MIN(duration, 0x1p63);
}

int tracer_new(const struct bpfprof_options *options, int shared_fd, struct tracer **result)
{
	const char *categories = options->categories ? options->categories : "";
	struct tracer *tracer;
	int error;

	categories += strspn(categories, CATEGORY_SEPARATORS);
	if (strlen(categories) >= CATEGORIES_BYTES || options->ring_kb / CHUNK_KB > RING_MAX_CHUNKS)
		return -EINVAL;
	tracer = host_map(sizeof(*tracer), -1);
	if (!tracer)
		return -ENOMEM;
	error = map_ring(tracer, options, shared_fd);
	if (error) {
		munmap(tracer, sizeof(*tracer));
		return error;
	}
	tracer->is_shared = shared_fd >= 0;
	tracer->uses_ticks = !tracer->is_shared && ticks_are_usable();
	if (tracer->uses_ticks)
		tracer->started = ticks_and_clock();
	if (!getcwd(tracer->directory, sizeof(tracer->directory)))
		tracer->directory[0] = '\0';
	set_filters(tracer, options, categories);
	texts_init(tracer);
	modules_init(tracer);
	*result = tracer;
	return 0;
}

struct writer *tracer_later_writer(struct tracer *tracer, uint32_t slot)
{
	if (!tracer->later_writers) {
		int saved_errno = errno;
		struct writer *mapped = host_map(LATER_WRITERS_BYTES, -1);
		struct writer *none = NULL;

		if (mapped &&
		    !atomic_compare_exchange_strong(&tracer->later_writers, &none, mapped))
			munmap(mapped, LATER_WRITERS_BYTES);
		errno = saved_errno;
	}
	if (tracer->later_writers)
		return &tracer->later_writers[slot - FIRST_THREADS];
	tracer_count(&tracer->ring.header->dropped, 1);
	return NULL;
}

void tracer_free(struct tracer *tracer)
{
	if (tracer->later_writers)
		munmap(tracer->later_writers, LATER_WRITERS_BYTES);
	munmap(tracer->ring.header, ring_bytes(tracer->ring.chunk_count));
	munmap(tracer, sizeof(*tracer));
}
