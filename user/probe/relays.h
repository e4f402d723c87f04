/* Keeps the events that the kernel would skip because a program was preempted.
 *
 * The kernel lets a tracepoint's or a trampoline's program run only once at a time on each CPU.
 * Since Linux 7.0 it may be preempted there, and every other task's events on that CPU are skipped
 * until it resumes. Disabling preemption only moves the switch to the program's end.
 *
 * So several small relays are attached instead. The first that the kernel runs for an event
 * calls the program, by a tail call, which is not guarded. No event is taken twice, and none is
 * skipped while fewer than half of the relays have a task preempted in them. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

struct relays;

/* What a program was loaded for. */
struct hook {
	enum bpf_prog_type type;
	enum bpf_attach_type attach_type;
	uint32_t btf_id;
	/* A module's BTF, or 0. */
	int btf_fd;
	/* Events never nest, which makes the relays quicker to load. */
	bool never_nests;
};

bool kernel_preempts_tracepoints(void);

/* The count for fork, exec, rename and exit, which are rare, and must not be missed. */
uint32_t lifecycle_relay_count(void);

/* Several tasks may then be inside the program on one CPU, so it must not have a private stack.
 * Returns NULL with errno set. The caller keeps the descriptors. */
struct relays *relays_load(const struct hook *hook, int program_fd, uint32_t count);

/* `tracepoint` names a raw one, and is otherwise NULL. Returns 0 or a negative errno. */
int relays_attach(struct relays *relays, const char *tracepoint);

void relays_detach(struct relays *relays);

/* The events that no relay has taken. That includes any whose task is preempted between two. */
uint64_t relays_misses(const struct relays *relays);

/* The same, after such tasks have had up to a second from relays_detach() to resume. */
uint64_t relays_last_misses(const struct relays *relays);

/* The recursion misses of a program that is attached directly. */
uint64_t program_misses(int program_fd);

void relays_free(struct relays *relays);
