#include "probe/relays.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "probe/assembler.h"
#include "probe/diagnosis.h"

#define CONTEXT R6
#define HOLDERS R7
#define TASK R8

enum {
	MAX_RELAYS = 16,
	LIFECYCLE_HOOKS = 4,
	/* Far more than can be between a hook's first relay and its last. */
	MAX_EVENTS_UNDER_WAY = 1024,
	/* An event is known by the address of its context, which is on a stack, and by its task. */
	STACK_KEY = -16,
	STACK_KEY_TASK = -8,
	KEY_BYTES = 16,
	STACK_VALUE = -24,
	SETTLING_STEP_US = 5000,
};

struct relays {
	struct hook hook;
	uint32_t count;
	/* From an event to the latest relay that saw it. The last relay deletes the entry; if it is
	 * skipped, that ages out. These three are open only while the relays load. */
	int events_fd;
	/* For each CPU, the task that is inside each relay, or 0. */
	int holders_fd;
	int rescued_fd;
	/* The events that a later relay took, less those that the first had to pass on. */
	int64_t *rescued;
	/* Stays open: the kernel empties a program array when its last descriptor closes. */
	int target_fd;
	int program_fds[MAX_RELAYS];
	int link_fds[MAX_RELAYS];
	uint64_t settled_at;
};

bool kernel_preempts_tracepoints(void)
{
	return kernel_is_at_least(7, 0);
}

/* Each relay takes a descriptor. */
uint32_t lifecycle_relay_count(void)
{
	return file_count_is_high((size_t)LIFECYCLE_HOOKS * MAX_RELAYS) ? MAX_RELAYS / 2
									: MAX_RELAYS;
}

static int holder_offset(uint32_t index)
{
	return (int)(index * sizeof(uint64_t));
}

static void emit_map_and_key(struct code *code, int map_fd)
{
	emit_map(code, R1, map_fd);
	emit_move(code, R2, STACK);
	emit_operation_with(code, BPF_ADD, R2, STACK_KEY);
}

static void add_to_rescued(struct code *code, const struct relays *relays, int change)
{
	emit_map_value(code, R2, relays->rescued_fd, 0);
	emit_number(code, R1, change);
	emit_atomic(code, BPF_ADD, R2, 0, R1);
}

/* An event inside the task's own relay comes from an interrupt, or from the program itself, which
 * would then recurse. Those stay skipped. */
static void hold_relay(struct code *code, const struct relays *relays, uint32_t index,
		       label_t refused)
{
	emit_store_number(code, BPF_W, STACK, STACK_KEY, 0);
	emit_map_and_key(code, relays->holders_fd);
	emit_helper(code, BPF_FUNC_map_lookup_elem);
	emit_jump_if(code, BPF_JEQ, R0, 0, refused);
	emit_move(code, HOLDERS, R0);
	for (uint32_t earlier = 0; earlier < index; earlier++) {
		emit_load(code, BPF_DW, R1, HOLDERS, holder_offset(earlier));
		emit_jump_if_registers(code, BPF_JEQ, R1, TASK, refused);
	}
	emit_store(code, BPF_DW, HOLDERS, holder_offset(index), TASK);
}

/* An entry from a relay that is not an earlier one was left by an older event. Any other may have
 * been too, if that one missed all the later relays and this one all the earlier; it is then lost,
 * and counted. */
static void jump_if_claimed(struct code *code, const struct relays *relays, uint32_t index,
			    label_t taken)
{
	label_t fresh = code_new_label(code);

	emit_map_and_key(code, relays->events_fd);
	emit_helper(code, BPF_FUNC_map_lookup_elem);
	emit_jump_if(code, BPF_JEQ, R0, 0, fresh);
	emit_load(code, BPF_DW, R1, R0, 0);
	emit_jump_if(code, BPF_JGE, R1, (int32_t)index, fresh);
	emit_store_number(code, BPF_DW, R0, 0, (int32_t)index);
	emit_jump(code, taken);
	code_bind_label(code, fresh);
}

/* If the claim cannot be stored, the event is left to the later relays. */
static void claim_event(struct code *code, const struct relays *relays, uint32_t index,
			label_t passed_on)
{
	label_t told = code_new_label(code);

	emit_store_number(code, BPF_DW, STACK, STACK_VALUE, (int32_t)index);
	emit_map_and_key(code, relays->events_fd);
	emit_move(code, R3, STACK);
	emit_operation_with(code, BPF_ADD, R3, STACK_VALUE);
	emit_number(code, R4, BPF_ANY);
	emit_helper(code, BPF_FUNC_map_update_elem);
	emit_jump_if(code, BPF_JEQ, R0, 0, told);
	if (!index)
		add_to_rescued(code, relays, -1);
	emit_jump(code, passed_on);
	code_bind_label(code, told);
}

/* Takes the context in R1. */
static void emit_tail_call(struct code *code, const struct relays *relays)
{
	emit_map(code, R2, relays->target_fd);
	emit_number(code, R3, 0);
	emit_helper(code, BPF_FUNC_tail_call);
}

/* A tail call from a second function returns to the first. Returns where the second starts. */
static uint32_t append_calling_function(struct code *code, const struct relays *relays)
{
	uint32_t start = code->instructions.count;

	for (uint32_t at = 0; at < start; at++) {
		struct bpf_insn *instruction = &code->instructions.items[at];

		if (instruction->code == (BPF_JMP | BPF_CALL) && instruction->src_reg)
			instruction->imm = (int32_t)(start - at - 1);
	}
	emit_tail_call(code, relays);
	emit_number(code, R0, 0);
	emit_exit(code);
	return start;
}

/* Returns where its second function starts, or 0 if it has none. */
static uint32_t generate_relay(struct code *code, const struct relays *relays, uint32_t index)
{
	bool may_nest = !relays->hook.never_nests;
	bool is_last = index == relays->count - 1;
	label_t taken = code_new_label(code);
	label_t done = code_new_label(code);
	label_t refused = code_new_label(code);

	emit_move(code, CONTEXT, R1);
	emit_helper(code, BPF_FUNC_get_current_pid_tgid);
	emit_move(code, TASK, R0);
	/* An idle task's ids are 0. */
	emit_operation_with(code, BPF_ADD, TASK, 1);
	if (may_nest)
		hold_relay(code, relays, index, refused);
	emit_store(code, BPF_DW, STACK, STACK_KEY, CONTEXT);
	emit_store(code, BPF_DW, STACK, STACK_KEY_TASK, TASK);
	if (index)
		jump_if_claimed(code, relays, index, taken);
	if (!is_last)
		claim_event(code, relays, index, done);
	if (index)
		add_to_rescued(code, relays, 1);
	emit_move(code, R1, CONTEXT);
	if (may_nest)
		emit_call(code, 0);
	else
		emit_tail_call(code, relays);
	code_bind_label(code, taken);
	if (is_last) {
		emit_map_and_key(code, relays->events_fd);
		emit_helper(code, BPF_FUNC_map_delete_elem);
	}
	code_bind_label(code, done);
	if (may_nest)
		emit_store_number(code, BPF_DW, HOLDERS, holder_offset(index), 0);
	code_bind_label(code, refused);
	emit_number(code, R0, 0);
	emit_exit(code);
	code_finish(code);
	return may_nest ? append_calling_function(code, relays) : 0;
}

/* The verifier allows a tail call in a function only if the program has BTF. */
static int load_programs(struct relays *relays, struct btf *types)
{
	int integer = btf__add_int(types, "long", sizeof(int64_t), BTF_INT_SIGNED);
	int function =
		btf__add_func(types, "relay", BTF_FUNC_STATIC, btf__add_func_proto(types, integer));
	struct bpf_func_info functions[] = { { 0, function }, { 0, function } };
	int result = btf__load_into_kernel(types);
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = relays->hook.attach_type,
		    .attach_btf_id = relays->hook.btf_id, .attach_btf_obj_fd = relays->hook.btf_fd,
		    .prog_btf_fd = btf__fd(types), .func_info = functions,
		    .func_info_rec_size = sizeof(functions[0]));

	for (uint32_t index = 0; index < relays->count && result >= 0; index++) {
		struct code code = { 0 };

		functions[1].insn_off = generate_relay(&code, relays, index);
		options.func_info_cnt = functions[1].insn_off ? 2 : 1;
		result = bpf_prog_load(relays->hook.type, "bpfprof_relay", PROGRAM_LICENSE,
				       code.instructions.items, code.instructions.count, &options);
		relays->program_fds[index] = result;
		code_free(&code);
	}
	return MIN(result, 0);
}

static int create_maps(struct relays *relays, int program_fd)
{
	LIBBPF_OPTS(bpf_map_create_opts, mappable, .map_flags = BPF_F_MMAPABLE);
	const uint32_t only = 0;
	void *memory;

	relays->events_fd = bpf_map_create(BPF_MAP_TYPE_LRU_HASH, "relay_events", KEY_BYTES,
					   sizeof(uint64_t), MAX_EVENTS_UNDER_WAY, NULL);
	relays->holders_fd = bpf_map_create(BPF_MAP_TYPE_PERCPU_ARRAY, "relay_holders",
					    sizeof(only), holder_offset(relays->count), 1, NULL);
	relays->rescued_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "relay_rescued", sizeof(only),
					    sizeof(*relays->rescued), 1, &mappable);
	relays->target_fd = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "relay_target", sizeof(only),
					   sizeof(program_fd), 1, NULL);
	if (relays->events_fd < 0 || relays->holders_fd < 0 || relays->rescued_fd < 0 ||
	    relays->target_fd < 0)
		return -errno;
	memory = mmap(NULL, sizeof(*relays->rescued), PROT_READ, MAP_SHARED, relays->rescued_fd, 0);
	if (memory == MAP_FAILED)
		return -errno;
	relays->rescued = memory;
	return bpf_map_update_elem(relays->target_fd, &only, &program_fd, BPF_ANY);
}

struct relays *relays_load(const struct hook *hook, int program_fd, uint32_t count)
{
	struct relays *relays = must_calloc(1, sizeof(*relays));
	struct btf *types = btf__new_empty();
	int result;

	relays->hook = *hook;
	relays->count = count;
	for (uint32_t index = 0; index < count; index++)
		relays->program_fds[index] = relays->link_fds[index] = -1;
	result = create_maps(relays, program_fd);
	if (!result)
		result = types ? load_programs(relays, types) : -ENOMEM;
	btf__free(types);
	file_close(&relays->events_fd);
	file_close(&relays->holders_fd);
	file_close(&relays->rescued_fd);
	if (!result)
		return relays;
	relays_free(relays);
	errno = -result;
	return NULL;
}

void relays_detach(struct relays *relays)
{
	if (relays->link_fds[0] >= 0)
		relays->settled_at = clock_now() + NS_PER_SECOND;
	/* The kernel waits for a grace period if a tracepoint's first program is not the last to
	 * go. */
	for (uint32_t index = relays->count; index--;)
		file_close(&relays->link_fds[index]);
}

int relays_attach(struct relays *relays, const char *tracepoint)
{
	/* A trampoline runs its newest program first. */
	bool is_backwards = relays->hook.attach_type == BPF_TRACE_FENTRY ||
			    relays->hook.attach_type == BPF_TRACE_FEXIT;

	for (uint32_t step = 0; step < relays->count; step++) {
		uint32_t index = is_backwards ? relays->count - 1 - step : step;
		int link = bpf_raw_tracepoint_open(tracepoint, relays->program_fds[index]);

		if (link < 0) {
			relays_detach(relays);
			return link;
		}
		relays->link_fds[index] = link;
		/* The link keeps it, and only the first one's misses are read. */
		if (index)
			file_close(&relays->program_fds[index]);
	}
	return 0;
}

uint64_t program_misses(int program_fd)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	return bpf_obj_get_info_by_fd(program_fd, &info, &size) ? 0 : info.recursion_misses;
}

uint64_t relays_misses(const struct relays *relays)
{
	int64_t misses = (int64_t)program_misses(relays->program_fds[0]);

	/* In this order, so that an event in between does not count. */
	misses -= __atomic_load_n(relays->rescued, __ATOMIC_ACQUIRE);
	return MAX(misses, 0);
}

uint64_t relays_last_misses(const struct relays *relays)
{
	while (relays_misses(relays) && clock_now() < relays->settled_at)
		usleep(SETTLING_STEP_US);
	return relays_misses(relays);
}

void relays_free(struct relays *relays)
{
	if (!relays)
		return;
	relays_detach(relays);
	for (uint32_t index = 0; index < relays->count; index++)
		file_close(&relays->program_fds[index]);
	if (relays->rescued)
		munmap(relays->rescued, sizeof(*relays->rescued));
	file_close(&relays->target_fd);
	free(relays);
}
