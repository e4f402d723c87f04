/* Writes a made-up capture of any size to standard output, without BPF.
 *
 * usage: synthesize [samples=N] [switches=N] [threads=N] [processes=N] [stacks=N] [zones=1]
 *                   [losses=N] [odd_names=1] [ended=1] [exits=1] [seed=N]
 *                   [period_us=N] [depth=N] [files=N] [values=1]
 *
 * Each of up to eight CPUs always runs one of its threads, which wakes another before it sleeps.
 * The counts of samples and switches are exact. With `depth`, every stack has that many frames and
 * shares only its root, and each sample has a new one. With `files`, it writes the rotation
 * made-up.1 and so on instead. With `values`, it has valued events, labels, resources and frames of
 * every type. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/finding.h"
#include "capture/labels.h"
#include "capture/writer.h"

enum {
	MOST_CPUS = 8,
	FUNCTIONS = 4000,
	FUNCTION_BYTES = 256,
	MOST_DEPTH = 40,
	WAIT_SITES = 12,
	/* As in a recorder. */
	SEGMENT_STACKS = 150000,
};

enum setting {
	SAMPLES,
	SWITCHES,
	THREADS,
	PROCESSES,
	STACKS,
	ZONES,
	LOSSES,
	ODD_NAMES,
	ENDED,
	EXITS,
	SEED,
	PERIOD_US,
	DEPTH,
	FILES,
	VALUES,
};

static const char *const setting_names[] = { "samples=", "switches=", "threads=", "processes=",
					     "stacks=",  "zones=",    "losses=",  "odd_names=",
					     "ended=",   "exits=",    "seed=",    "period_us=",
					     "depth=",   "files=",    "values=" };

static const char *const odd_names[] = {
	"</script><b>", "a;b \"c\" 'd'", "new\nline", "\033[31mred\\", "cut \xe2\x82", "",
	"<!--]]>&amp;",
};

struct maker {
	uint64_t settings[ARRAY_LENGTH(setting_names)];
	struct catalog *catalog;
	struct recording recording;
	struct capture_writer *writer;
	int fd;
	int result;
	struct sink *sink;
	uint32_t program;
	uint32_t kernel;
	VECTOR(uint32_t) stacks;
	uint32_t waits[WAIT_SITES];
	struct process *processes;
	struct thread *threads;
	uint32_t cpus;
	uint32_t running[MOST_CPUS];
	/* By thread: where it last slept. */
	uint32_t *wait_sites;
	uint64_t time;
};

static uint64_t random_below(struct maker *maker, uint64_t limit)
{
	maker->settings[SEED] =
		maker->settings[SEED] * 6364136223846793005ULL + 1442695040888963407ULL;
	return (maker->settings[SEED] >> 33) % limit;
}

/* Low numbers are far the likelier, as hot code is. */
static uint64_t skewed_below(struct maker *maker, uint64_t limit)
{
	return random_below(maker, random_below(maker, random_below(maker, limit) + 1) + 1);
}

static uint32_t call(struct maker *maker, uint32_t caller, uint32_t module, uint64_t function,
		     const char *name)
{
	struct symbol symbol = { function * FUNCTION_BYTES, FUNCTION_BYTES, name };
	uint64_t offset = symbol.start + random_below(maker, 4) * 16;
	struct frame_type type = module_frame_type(&maker->catalog->modules.items[module]);

	if (maker->settings[VALUES] && module == maker->program)
		type = (struct frame_type){ function % (FRAME_SYNTHETIC + 1),
					    function % LANGUAGE_COUNT };
	return catalog_add_stack(
		maker->catalog, caller,
		catalog_add_typed_frame(maker->catalog, module, offset, &symbol, type));
}

static uint32_t call_any(struct maker *maker, uint32_t caller)
{
	uint64_t function = 1 + skewed_below(maker, FUNCTIONS);
	AUTO_FREE char *name = must_format("work_%d", (int)function);
	bool is_odd = maker->settings[ODD_NAMES] && function <= ARRAY_LENGTH(odd_names);

	return call(maker, caller, maker->program, function,
		    is_odd ? odd_names[function - 1] : name);
}

static int depth_of(const struct catalog *catalog, uint32_t stack)
{
	int depth = 0;

	for (; !stack_is_empty(stack); stack = stack_caller(catalog, stack))
		depth++;
	return depth;
}

static uint32_t any_stack(struct maker *maker)
{
	return maker->stacks.items[skewed_below(maker, maker->stacks.count)];
}

static void make_stacks(struct maker *maker)
{
	static const char *const sleeps[] = { "futex_wait", "pipe_read", "ep_poll", "io_schedule" };
	struct module program = { MODULE_ELF, true, module_id_from_digest(1), "/usr/bin/made-up" };
	struct module kernel = { MODULE_KERNEL, true, module_id_from_digest(2), "[kernel]" };

	maker->program = catalog_add_module(maker->catalog, &program);
	maker->kernel = catalog_add_module(maker->catalog, &kernel);
	vector_push(&maker->stacks, call(maker, CUT_NONE, maker->program, 0, "main"));
	while (maker->stacks.count < maker->settings[STACKS]) {
		uint32_t stack = maker->stacks.items[random_below(maker, maker->stacks.count)];

		if (maker->stacks.count % 100 == 50)
			stack = CUT_NO_CFI;
		for (uint64_t more = 1 + random_below(maker, 4); more; more--)
			stack = depth_of(maker->catalog, stack) < MOST_DEPTH
					? call_any(maker, stack)
					: stack;
		vector_push(&maker->stacks, stack);
	}
	for (size_t site = 0; site < WAIT_SITES; site++) {
		size_t kind = site % ARRAY_LENGTH(sleeps);

		maker->waits[site] =
			call(maker, any_stack(maker), maker->kernel, kind, sleeps[kind]);
	}
}

static void add(struct maker *maker, uint32_t thread, struct event event)
{
	event.time = maker->time;
	event.thread = &maker->threads[thread];
	event.cpu = thread % maker->cpus;
	event.syscall = SYSCALL_NONE;
	if (maker->settings[VALUES] && !event.labels && event.stack) {
		AUTO_BUFFER struct buffer set = { 0 };

		label_set_append(&set, "route", odd_names[thread % ARRAY_LENGTH(odd_names)]);
		event.labels = catalog_add_labels(maker->catalog, slice_of(set.items, set.count));
		event.resource = catalog_add_resource(maker->catalog, "file", "/var/made-up");
	}
	sink_add(maker->sink, &event);
}

static void make_threads(struct maker *maker)
{
	uint64_t processes = MAX(maker->settings[PROCESSES], 1);

	maker->processes = must_calloc(processes, sizeof(*maker->processes));
	maker->threads = must_calloc(maker->settings[THREADS], sizeof(*maker->threads));
	maker->wait_sites = must_calloc(maker->settings[THREADS], sizeof(*maker->wait_sites));
	for (uint32_t number = 0; number < processes; number++)
		maker->processes[number] = (struct process){ number + 1, number > 0, 1000 + number,
							     "made-up --serve" };
	for (uint32_t number = 0; number < maker->settings[THREADS]; number++) {
		struct thread *thread = &maker->threads[number];

		*thread = (struct thread){ .id = number + 1,
					   .tid = 1000 + number,
					   .process = &maker->processes[number % processes] };
		if (maker->settings[ODD_NAMES])
			snprintf(thread->name, sizeof(thread->name), "%s",
				 odd_names[number % ARRAY_LENGTH(odd_names)]);
		else
			snprintf(thread->name, sizeof(thread->name), "worker-%u", number % 100);
		if (number < maker->cpus)
			maker->running[number] = number;
	}
}

static void start_file(struct maker *maker, uint64_t number)
{
	AUTO_FREE char *path = must_format("made-up.%d", (int)number);

	maker->fd = maker->settings[FILES] ? creat(path, S_IRUSR | S_IWUSR) : dup(STDOUT_FILENO);
	maker->writer = capture_writer_new(maker->fd, maker->catalog);
	maker->sink = capture_writer_sink(maker->writer);
	maker->recording.start_ns = maker->time;
	sink_add(maker->sink, &(struct event){ .type = EVENT_START,
					       .time = maker->time,
					       .recording = &maker->recording });
	for (uint32_t thread = 0; thread < maker->settings[THREADS]; thread++) {
		bool runs = maker->running[thread % maker->cpus] == thread;

		add(maker, thread,
		    (struct event){ .type = EVENT_BEGIN,
				    .state = runs ? THREAD_RUNNING : THREAD_SLEEPING });
		if (!runs)
			add(maker, thread,
			    (struct event){ .type = EVENT_ASLEEP,
					    .stack = maker->waits[maker->wait_sites[thread]] });
	}
}

static void end_file(struct maker *maker, enum recording_ending ending)
{
	maker->recording.ending = ending;
	maker->recording.end_ns = maker->time += NS_PER_US;
	sink_add(maker->sink, &(struct event){ .type = EVENT_STOP,
					       .time = maker->time,
					       .recording = &maker->recording });
	maker->result |= capture_writer_flush(maker->writer);
	capture_writer_free(maker->writer);
	close(maker->fd);
}

/* A recursion through two functions, which spell the number in its outermost frames. */
static uint32_t deep_stack(struct maker *maker, uint64_t number)
{
	static const struct symbol symbols[] = { { 1 << 24, 1, "left" }, { 2 << 24, 1, "right" } };
	uint32_t stack = maker->stacks.items[0];
	uint32_t frames[2];

	for (int side = 0; side < 2; side++)
		frames[side] = catalog_add_frame(maker->catalog, maker->program,
						 symbols[side].start, &symbols[side]);
	if (number && number % (SEGMENT_STACKS / maker->settings[DEPTH] + 1) == 0)
		sink_add(maker->sink,
			 &(struct event){ .type = EVENT_FORGET_STACKS, .time = maker->time });
	for (uint64_t depth = 1; depth < maker->settings[DEPTH]; depth++, number /= 2)
		stack = catalog_add_stack(maker->catalog, stack, frames[number % 2]);
	return stack;
}

/* Takes up to `ns`. */
static void hand_over(struct maker *maker, uint32_t cpu, uint64_t ns)
{
	uint32_t leaving = maker->running[cpu];
	uint32_t peers = (maker->settings[THREADS] - cpu + maker->cpus - 1) / maker->cpus;
	uint32_t next =
		(leaving / maker->cpus + 1 + random_below(maker, peers - 1)) % peers * maker->cpus +
		cpu;

	maker->time += ns / 4 + random_below(maker, ns / 4 + 1);
	add(maker, next,
	    (struct event){ .type = EVENT_WAKE,
			    .other = &maker->threads[leaving],
			    .stack = any_stack(maker) });
	maker->time += ns / 8 + random_below(maker, ns / 4 + 1);
	maker->wait_sites[leaving] = skewed_below(maker, WAIT_SITES);
	add(maker, leaving,
	    (struct event){ .type = EVENT_SWITCH_OUT,
			    .state = THREAD_SLEEPING,
			    .stack = maker->waits[maker->wait_sites[leaving]] });
	add(maker, next, (struct event){ .type = EVENT_SWITCH_IN });
	maker->running[cpu] = next;
}

static void add_mark(struct maker *maker, uint32_t thread, enum event_type type, const char *name,
		     uint64_t number)
{
	if (maker->settings[ODD_NAMES])
		name = odd_names[strlen(name) % ARRAY_LENGTH(odd_names)];
	maker->time += NS_PER_US;
	add(maker, thread,
	    (struct event){ .type = type,
			    .mark = { name, "made-up", (double)(number % 50), number } });
}

/* A request lasts through the hand-overs of one tick, and until its thread's next. */
static void add_zones(struct maker *maker, uint32_t thread, uint64_t tick, bool *is_open)
{
	if (is_open[thread])
		add_mark(maker, thread, EVENT_ZONE_END, "request", tick);
	is_open[thread] = true;
	add_mark(maker, thread, EVENT_ZONE_BEGIN, "request", tick);
	add_mark(maker, thread, EVENT_ZONE_BEGIN, "parse", tick);
	add_mark(maker, thread, tick % 2 ? EVENT_FLOW_END : EVENT_FLOW_BEGIN, "job", tick / 2 + 1);
	add_mark(maker, thread, EVENT_COUNTER, "queue length", tick);
	add_mark(maker, thread, tick % 16 ? EVENT_INSTANT : EVENT_FRAME_MARK, "tick", tick);
	add_mark(maker, thread, EVENT_ZONE_END, "parse", tick);
}

static void add_values(struct maker *maker, uint32_t thread, uint64_t tick)
{
	struct finding finding = { .waiters = 1 + tick,
				   .resource = { KIND_MUTEX, "0x1000" },
				   .holder_count = 1,
				   .holders = { { .id = 1000, .name = "holder" } } };
	struct event event = { .type = EVENT_VALUE,
			       .stack = any_stack(maker),
			       .value = { .kind = tick % VALUE_KIND_COUNT,
					  .amount = 1 + (int64_t)tick } };

	if (event.value.kind == VALUE_STILL_WAITING)
		finding_encode(&finding, maker->catalog, &event);
	add(maker, thread, event);
}

static void add_loss(struct maker *maker, uint32_t thread)
{
	struct event loss = { .type = EVENT_LOSS,
			      .time = maker->time,
			      .loss = { LOSS_SWITCHES, 7, maker->time - NS_PER_US } };

	sink_add(maker->sink, &loss);
	add(maker, thread, (struct event){ .type = EVENT_SWITCH_IN, .after_loss = true });
}

/* How many of `count` things fall on this tick. */
static uint64_t due(uint64_t count, uint64_t tick, uint64_t ticks)
{
	return (tick + 1) * count / ticks - tick * count / ticks;
}

static void run(struct maker *maker)
{
	AUTO_FREE bool *in_zone = must_calloc(maker->settings[THREADS], sizeof(*in_zone));
	uint64_t ticks = MAX(maker->settings[SAMPLES], 1);
	uint64_t slot_ns = maker->recording.period_ns / maker->cpus;
	uint64_t start = maker->time;
	uint64_t ticks_per_second = MAX(NS_PER_SECOND / slot_ns, 1);
	uint64_t files = 1;

	for (uint64_t tick = 0; tick < ticks; tick++) {
		uint32_t cpu = tick % maker->cpus;
		uint64_t switches = due(maker->settings[SWITCHES], tick, ticks);

		maker->time =
			MAX(maker->time, start + tick * slot_ns) + random_below(maker, NS_PER_US);
		if (maker->settings[SAMPLES])
			add(maker, maker->running[cpu],
			    (struct event){ .type = EVENT_SAMPLE,
					    .stack = maker->settings[DEPTH]
							     ? deep_stack(maker, tick)
							     : any_stack(maker) });
		if (maker->settings[VALUES])
			add_values(maker, maker->running[cpu], tick);
		if (maker->settings[ZONES])
			add_zones(maker, maker->running[cpu], tick, in_zone);
		for (uint64_t left = switches; left; left--)
			hand_over(maker, cpu, slot_ns / switches);
		if (due(maker->settings[LOSSES], tick, ticks))
			add_loss(maker, maker->running[cpu]);
		if (due(maker->settings[FILES], tick, ticks) && tick + 1 < ticks) {
			end_file(maker, ENDING_CONTINUED);
			start_file(maker, ++files);
		} else if (tick % ticks_per_second == ticks_per_second - 1 &&
			   maker->settings[FILES]) {
			capture_writer_flush(maker->writer);
		}
	}
}

/* The first CPU's thread exits and sleeps, and the second's wakes it while it dies. */
static void add_exits(struct maker *maker)
{
	const struct {
		uint32_t cpu;
		struct event event;
	} steps[] = {
		{ 0, { .type = EVENT_END } },
		{ 0, { .type = EVENT_SWITCH_OUT, .state = THREAD_SLEEPING } },
		{ 1, { .type = EVENT_END } },
		{ 0, { .type = EVENT_WAKE, .other = &maker->threads[maker->running[1]] } },
		{ 1, { .type = EVENT_SWITCH_OUT, .state = THREAD_DEAD } },
		{ 0, { .type = EVENT_SWITCH_IN } },
	};

	for (size_t index = 0; index < ARRAY_LENGTH(steps); index++) {
		maker->time += NS_PER_US;
		add(maker, maker->running[steps[index].cpu], steps[index].event);
	}
}

static bool take_setting(struct maker *maker, const char *word)
{
	for (size_t index = 0; index < ARRAY_LENGTH(setting_names); index++) {
		if (!text_starts_with(word, setting_names[index]))
			continue;
		maker->settings[index] = strtoull(word + strlen(setting_names[index]), NULL, 10);
		return true;
	}
	return false;
}

static int write_capture(struct maker *maker)
{
	struct recording *recording = &maker->recording;

	*recording = recording_blank();
	recording->host = "made-up";
	recording->kernel = "6.1.0";
	recording->arch = "x86_64";
	recording->target = "made-up --serve";
	recording->cpus = maker->cpus;
	recording->period_ns = maker->settings[PERIOD_US] * NS_PER_US;
	recording->has_scheduler_events = recording->has_kernel_stacks = true;
	recording->has_kernel_time = true;
	maker->time = NS_PER_SECOND;
	make_threads(maker);
	start_file(maker, 1);
	run(maker);
	if (maker->settings[EXITS])
		add_exits(maker);
	end_file(maker, maker->settings[ENDED] ? ENDING_TARGET_GONE : ENDING_DURATION);
	return maker->result;
}

int main(int argc, char **argv)
{
	struct maker maker = { .settings = { [SAMPLES] = 1000,
					     [SWITCHES] = 1000,
					     [THREADS] = 16,
					     [PROCESSES] = 2,
					     [STACKS] = 20000,
					     [PERIOD_US] = 1000 } };
	bool is_valid = true;
	int result;

	for (int index = 1; index < argc; index++)
		is_valid &= take_setting(&maker, argv[index]);
	maker.cpus = MIN(MOST_CPUS, maker.settings[THREADS] / 2);
	if (!is_valid || !maker.cpus || !maker.settings[PERIOD_US]) {
		fputs("synthesize: see the usage in its source; it needs two threads\n", stderr);
		return EXIT_FAILURE;
	}
	maker.catalog = catalog_new();
	make_stacks(&maker);
	result = write_capture(&maker);
	catalog_free(maker.catalog);
	vector_free(&maker.stacks);
	free(maker.processes);
	free(maker.threads);
	free(maker.wait_sites);
	return result ? EXIT_FAILURE : EXIT_SUCCESS;
}
