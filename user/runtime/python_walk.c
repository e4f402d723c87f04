/* The kernel's walker of CPython, run in user space. */
#include "bpf/runtimes/python_walk.h"

#include "runtime/python.h"

struct host_walk {
	struct python_walk walk;
	struct side_memory *memory;
	struct python_definition definition;
};

SHARED_INLINE bool python_read(struct python_walk *walk, void *to, __u64 size, __u64 address)
{
	struct side_memory *memory = CONTAINER_OF(walk, struct host_walk, walk)->memory;

	return memory->read(memory, to, size, address);
}

SHARED_INLINE __u64 python_identify(struct python_walk *walk)
{
	struct host_walk *host = CONTAINER_OF(walk, struct host_walk, walk);
	__u64 id = python_fingerprint(walk);

	if (id > SIDE_ID_HIDDEN)
		id = python_define(walk, &host->definition, id);
	if (id <= SIDE_ID_HIDDEN)
		return side_frame(id, 0);
	host->memory->define(host->memory, &host->definition.head,
			     python_definition_bytes(&host->definition));
	return side_frame(id, python_position(walk));
}

bool python_walk(const struct side_process *process, const struct side_request *request,
		 struct side_memory *memory, struct side_stack_record *stack)
{
	AUTO_FREE struct host_walk *host = must_calloc(1, sizeof(*host));
	struct python_walk *walk = &host->walk;

	host->memory = memory;
	memcpy(&walk->process, process, sizeof(*process));
	walk->thread_pointer = request->thread_pointer;
	walk->seed = hash_start(request->space);
	python_start_search(walk);
	for (int step = 0; step < PYTHON_MAX_STATES && !python_search_step(walk); step++)
		continue;
	if (!walk->frame)
		return false;
	python_check_gil(walk, request->futex);
	for (int step = 0; step < PYTHON_MAX_STEPS && !python_step(walk); step++)
		continue;
	*stack = walk->record;
	return true;
}
