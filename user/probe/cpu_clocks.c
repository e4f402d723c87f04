#include "probe/cpu_clocks.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "probe/diagnosis.h"
#include "probe/perf_ring.h"

enum {
	/* About 1,800 mappings. */
	RING_BYTES = 256 << 10,
	MIN_RING_BYTES = 64 << 10,
};

struct cpu_clock {
	int fd;
	VECTOR(int) event_fds;
	struct perf_ring ring;
	uint64_t last_enabled_ns;
	bool failure_reported;
};

struct cpu_clocks {
	struct drain_source hotplug;
	struct drain *drain;
	struct perf_event_attr attributes;
	int program_fd;
	struct software_event events[CPU_SOFTWARE_EVENTS];
	VECTOR(struct cpu_clock) cpus;
	uint64_t next_check;
};

static void close_clock(struct cpu_clock *clock)
{
	perf_ring_unmap(&clock->ring);
	file_close(&clock->fd);
	vector_for_each(fd, &clock->event_fds)
		close(*fd);
	vector_free(&clock->event_fds);
	clock->last_enabled_ns = 0;
}

static int open_software_events(const struct cpu_clocks *clocks, struct cpu_clock *clock,
				struct error *err)
{
	for (const struct software_event *event = clocks->events;
	     event < clocks->events + CPU_SOFTWARE_EVENTS; event++) {
		struct perf_event_attr attributes = { .size = sizeof(attributes),
						      .type = PERF_TYPE_SOFTWARE,
						      .config = event->id,
						      .sample_period = event->period };
		int fd;

		if (event->program_fd < 0)
			continue;
		fd = perf_open(&attributes, -1, (int)(clock - clocks->cpus.items));
		if (fd < 0)
			return explain_perf_failure(errno, PERF_PER_CPU, err);
		vector_push(&clock->event_fds, fd);
		if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, event->program_fd))
			return error_set(err, errno, "cannot attach a program to a CPU's event: %s",
					 strerror(errno));
	}
	return 0;
}

/* Returns 0, leaving the clock closed, for a CPU that is offline. */
static int open_clock(struct cpu_clocks *clocks, struct cpu_clock *clock, struct error *err)
{
	int result;

	clock->fd = perf_open(&clocks->attributes, -1, (int)(clock - clocks->cpus.items));
	if (clock->fd < 0)
		return errno == ENODEV ? 0 : explain_perf_failure(errno, PERF_PER_CPU, err);
	result = perf_ring_map(&clock->ring, clock->fd, RING_BYTES, MIN_RING_BYTES);
	if (result)
		result = explain_ring_failure(-result, err);
	else if (clocks->attributes.sample_period &&
		 ioctl(clock->fd, PERF_EVENT_IOC_SET_BPF, clocks->program_fd))
		result = error_set(err, errno, "cannot attach the sampler to a CPU's clock: %s",
				   strerror(errno));
	else
		result = open_software_events(clocks, clock, err);
	if (result)
		close_clock(clock);
	else
		drain_wake_lazily_on(clocks->drain, clock->fd);
	return result;
}

/* An event whose CPU went offline stays dead when the CPU returns; time_enabled stops advancing.
 */
static bool has_died(struct cpu_clock *clock)
{
	uint64_t count_and_enabled_ns[2];
	uint64_t before = clock->last_enabled_ns;

	if (read(clock->fd, count_and_enabled_ns, sizeof(count_and_enabled_ns)) <= 0)
		return true;
	clock->last_enabled_ns = count_and_enabled_ns[1];
	return clock->last_enabled_ns == before;
}

static void append_note(struct buffer *items, uint64_t now, char *text)
{
	item_append(items, ITEM_NOTE, now, text, strlen(text) + 1);
	free(text);
}

static void check_cpus(struct drain_source *source, struct buffer *items, uint64_t now)
{
	struct cpu_clocks *clocks = CONTAINER_OF(source, struct cpu_clocks, hotplug);

	if (now < clocks->next_check)
		return;
	clocks->next_check = now + NS_PER_SECOND / 2;
	vector_for_each(clock, &clocks->cpus) {
		ptrdiff_t cpu = clock - clocks->cpus.items;
		struct error err;

		if (clock->fd >= 0 && !has_died(clock))
			continue;
		close_clock(clock);
		if (open_clock(clocks, clock, &err) && !clock->failure_reported) {
			clock->failure_reported = true;
			append_note(items, now,
				    must_format("CPU %td came online, but is not sampled: %s", cpu,
						err.message));
		}
		if (clock->fd < 0)
			continue;
		ioctl(clock->fd, PERF_EVENT_IOC_ENABLE, 0);
		append_note(
			items, now,
			must_format("CPU %td came online; up to a second of its samples is missing",
				    cpu));
	}
}

struct cpu_clocks *cpu_clocks_open(struct drain *drain, uint64_t period_ns, int program_fd,
				   const struct software_event events[CPU_SOFTWARE_EVENTS],
				   struct error *err)
{
	struct cpu_clocks *clocks = must_calloc(1, sizeof(*clocks));
	int possible = libbpf_num_possible_cpus();

	clocks->hotplug.collect = check_cpus;
	clocks->drain = drain;
	clocks->attributes = perf_clock_attributes(period_ns);
	clocks->attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	if (!period_ns)
		clocks->attributes.config = PERF_COUNT_SW_DUMMY;
	clocks->program_fd = program_fd;
	memcpy(clocks->events, events, sizeof(clocks->events));
	for (int cpu = 0; cpu < possible; cpu++)
		vector_push(&clocks->cpus, (struct cpu_clock){ .fd = -1 });
	vector_for_each(clock, &clocks->cpus) {
		perf_ring_init(&clock->ring);
		if (open_clock(clocks, clock, err)) {
			cpu_clocks_free(clocks);
			return NULL;
		}
	}
	vector_for_each(clock, &clocks->cpus)
		drain_add_source(drain, &clock->ring.source);
	drain_add_source(drain, &clocks->hotplug);
	return clocks;
}

void cpu_clocks_enable(struct cpu_clocks *clocks)
{
	clocks->next_check = drain_now(clocks->drain) + NS_PER_SECOND / 2;
	vector_for_each(clock, &clocks->cpus) {
		if (clock->fd >= 0)
			ioctl(clock->fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

void cpu_clocks_free(struct cpu_clocks *clocks)
{
	if (!clocks)
		return;
	vector_for_each(clock, &clocks->cpus)
		close_clock(clock);
	vector_free(&clocks->cpus);
	free(clocks);
}
