#include "script/runtime/shared.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe/diagnosis.h"

enum {
	FRAME_UNIT_BYTES = 4096,
	SPINS_BEFORE_SLEEP = 2000,
	SLEEP_US = 50,
};

int mapped_map_open(struct mapped_map *map, const char *name, uint32_t value_bytes, uint32_t count)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	size_t bytes = (size_t)whole_words(value_bytes) * count;
	int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, name, sizeof(uint32_t), value_bytes, count,
				&options);
	void *memory;

	if (fd < 0)
		return fd;
	memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED) {
		int code = errno;

		close(fd);
		return -code;
	}
	*map = (struct mapped_map){ fd, memory, bytes, whole_words(value_bytes), count };
	return 0;
}

void mapped_map_close(struct mapped_map *map)
{
	if (!map->memory)
		return;
	munmap(map->memory, map->mapped_bytes);
	close(map->fd);
	map->memory = NULL;
}

int shared_open(struct shared *shared, const struct plan *plan, struct error *err)
{
	uint32_t bytes = plan->state_bytes + sizeof(struct script_text);
	int result;

	if (plan->has_events) {
		result = mapped_map_open(&shared->state_map, "script_state", bytes, 1);
		if (result)
			return explain_bpf_failure("make room for", -result, err);
		shared->state = shared->state_map.memory;
	} else {
		shared->state = mmap(NULL, sizeof(*shared->state), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (shared->state == MAP_FAILED) {
			shared->state = NULL;
			return error_set(err, ENOMEM, "out of memory");
		}
	}
	shared->state->sides = CLAIM_VALID;
	return 0;
}

void shared_close(struct shared *shared)
{
	if (shared->state && !shared->state_map.memory)
		munmap(shared->state, sizeof(*shared->state));
	mapped_map_close(&shared->state_map);
	vector_for_each(map, &shared->frame_maps)
		mapped_map_close(map);
	vector_free(&shared->frame_maps);
}

int shared_frames(struct shared *shared, uint32_t frame_bytes, struct error *err)
{
	uint32_t units = (frame_bytes + FRAME_UNIT_BYTES - 1) / FRAME_UNIT_BYTES;
	int cpu_count = libbpf_num_possible_cpus();
	struct mapped_map created = { 0 };
	int result;

	vector_for_each(map, &shared->frame_maps) {
		if (map->value_bytes >= frame_bytes)
			return map->fd;
	}
	if (cpu_count < 0)
		return error_set(err, -cpu_count, "cannot count the CPUs: %s",
				 strerror(-cpu_count));
	result = mapped_map_open(&created, "script_frames", units * FRAME_UNIT_BYTES,
				 (cpu_count - 1) * FRAMES_PER_CPU + FRAMES_TRIED);
	if (result)
		return explain_bpf_failure("make room for", -result, err);
	vector_push(&shared->frame_maps, created);
	return created.fd;
}

/* A handler claims its frame before it reads the state, with barriers on both sides. So the claim
 * of one that missed a change of the state is visible here. */
static void wait_for_frames(const struct shared *shared, uint64_t harmless_claim)
{
	vector_for_each(map, &shared->frame_maps) {
		for (size_t i = 0; i < map->count; i++) {
			const struct script_frame *frame =
				(const void *)((char *)map->memory + i * map->value_bytes);

			for (unsigned int tries = 0;; tries++) {
				uint64_t claim = __atomic_load_n(&frame->claim, __ATOMIC_SEQ_CST);

				if (!claim || claim == harmless_claim)
					break;
				if (tries > SPINS_BEFORE_SLEEP)
					usleep(SLEEP_US);
			}
		}
	}
}

void shared_switch_sides(struct shared *shared, uint64_t mask)
{
	wait_for_frames(shared, __atomic_xor_fetch(&shared->state->sides, mask, __ATOMIC_SEQ_CST));
}

void shared_stop(struct shared *shared)
{
	__atomic_store_n(&shared->state->is_running, 0, __ATOMIC_SEQ_CST);
	wait_for_frames(shared, 0);
}
