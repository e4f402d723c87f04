#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>

#include "code/kernel_frames.h"
#include "probe/name_matcher.h"
#include "probe/order.h"
#include "probe/repeated_pages.h"
#include "unit.h"

static void random_text(char *text, size_t most, const char *const *pieces, size_t count,
			uint64_t *seed)
{
	for (size_t left = next_random(seed) % (most + 1); left; left--)
		text = stpcpy(text, pieces[next_random(seed) % count]);
	*text = 0;
}

TEST(thread_globs_agree_with_fnmatch)
{
	static const char *const steps[] = { "a",    "b",    "-",     "*",    "*",  "?",
					     "[ab]", "[!a]", "[a-c]", "[]a]", "\\*" };
	static const char *const letters[] = { "a", "a", "b", "c", "-", "*", "]" };
	uint64_t seed = 5;
	int matches = 0;

	for (int round = 0; round < 20000; round++) {
		char globs[2][64];
		char name[TASK_NAME_BYTES];
		struct name_matcher matcher;
		struct error err;
		bool expected;

		random_text(globs[0], 5, steps, ARRAY_LENGTH(steps), &seed);
		random_text(globs[1], 5, steps, ARRAY_LENGTH(steps), &seed);
		random_text(name, 6, letters, ARRAY_LENGTH(letters), &seed);
		assert_int_equal(name_matcher_compile(
					 &matcher, (const char *[]){ globs[0], globs[1] }, 2, &err),
				 0);
		expected = !fnmatch(globs[0], name, 0) || !fnmatch(globs[1], name, 0);
		if (name_matcher_accepts(&matcher, name) != expected)
			fail_msg("'%s' or '%s' against '%s'", globs[0], globs[1], name);
		matches += expected;
	}
	assert_true(matches > 1000);
}

TEST(a_glob_longer_than_a_thread_name_matches_the_cut_name)
{
	const char *glob = "tokio-runtime-worker";
	const char *too_many[] = { glob, glob, glob, glob, glob };
	struct name_matcher matcher;
	struct error err;

	assert_int_equal(name_matcher_compile(&matcher, &glob, 1, &err), 0);
	assert_true(name_matcher_accepts(&matcher, "tokio-runtime-w"));
	assert_false(name_matcher_accepts(&matcher, "tokio-runtime-"));
	assert_int_not_equal(name_matcher_compile(&matcher, too_many, ARRAY_LENGTH(too_many), &err),
			     0);
}

static void note_item(void *delivered, const struct item *item)
{
	buffer_printf(delivered, "%c%d ", item->payload[0], (int)item->time);
}

/* Each source is a string of one-digit times. */
static void add_round(struct order *order, uint64_t watermark, const char *const sources[3],
		      struct buffer *delivered)
{
	struct batch *batch = must_calloc(1, sizeof(*batch));

	batch->watermark = watermark;
	for (size_t source = 0; source < 3; source++) {
		struct chunk *chunk = *sources[source] ? must_calloc(1, sizeof(*chunk)) : NULL;

		if (!chunk)
			continue;
		*chunk = (struct chunk){ .next = batch->chunks, .source = source };
		batch->chunks = chunk;
		for (const char *time = sources[source]; *time; time++)
			item_append(&chunk->items, ITEM_NOTE, *time - '0', &"abc"[source], 1);
	}
	order_add(order, batch, note_item, delivered);
	buffer_printf(delivered, "| ");
}

TEST(rings_merge_by_time_up_to_the_watermark_and_a_late_record_stays_in_ring_order)
{
	AUTO_BUFFER struct buffer delivered = { 0 };
	struct order order = { 0 };

	add_round(&order, 5, (const char *[]){ "147", "26", "3" }, &delivered);
	add_round(&order, 8, (const char *[]){ "9", "", "28" }, &delivered);
	add_round(&order, UINT64_MAX, (const char *[]){ "", "", "" }, &delivered);
	assert_string_equal(buffer_text(&delivered), "a1 b2 c3 a4 | c4 b6 a7 c8 | a9 | ");
	order_free(&order);
}

TEST(a_stack_page_that_was_shortened_comes_back_as_it_was)
{
	const size_t header_bytes = offsetof(struct stack_page_record, bytes);
	struct repeated_pages drains = { 0 };
	struct repeated_pages readers = { 0 };
	uint64_t seed = 3;
	int shortened = 0;

	for (int round = 0; round < 5000; round++) {
		struct stack_page_record page = { .header = { .time = round,
							      .type = RECORD_STACK_PAGE } };
		size_t skipped = next_random(&seed) % 8 ? 0 : 64;
		size_t whole = sizeof(page) - skipped;
		struct stack_page_record queued = { 0 };
		const struct record_header *restored;
		size_t size;

		page.address = next_random(&seed) % 100 * STACK_PAGE_BYTES + skipped;
		page.bytes[whole - header_bytes - 1] = next_random(&seed) % 4 == 0;
		size = repeated_pages_shorten(&drains, &page.header, whole);
		shortened += size == header_bytes;
		memcpy(&queued, &page, size);
		restored = repeated_pages_restore(&readers, &queued.header, &size);
		assert_int_equal(size, whole);
		assert_memory_equal(restored, &page, whole);
	}
	assert_in_range(shortened, 1000, 2000);
	repeated_pages_free(&drains);
	repeated_pages_free(&readers);
}

/* A kernel whose Nth function is at N * 0x100. */
struct listed_kernel {
	struct kernel_names names;
	struct name_query query;
	/* Each is a name, and perhaps a module straight after it. */
	const char *functions[16];
};

static int answer_from_list(struct kernel_names *names)
{
	struct listed_kernel *kernel = CONTAINER_OF(names, struct listed_kernel, names);
	unsigned int address = kernel->query.address;
	const char *function = kernel->functions[address / 0x100];
	const char *module = function ? strchrnul(function, '[') : NULL;

	if (function)
		sprintf(kernel->query.answer, "%.*s+0x%x/0x100%s%s", (int)(module - function),
			function, address % 0x100, *module ? " " : "", module);
	else
		sprintf(kernel->query.answer, "0x%x", address);
	return 0;
}

TEST(the_kernels_answers_give_the_function_and_its_module)
{
	struct listed_kernel kernel = {
		.names = { .ask = answer_from_list, .query = &kernel.query },
		.functions = { "do_exit", "__pfx_next", "ext4_sync[ext4]",
			       "bpf_prog_0123456789abcdef_f", "bpf_prog_add", NULL,
			       "bpf_trampoline_6442450944", "bpf_trampoline_get" },
	};
	struct kernel_function found;

	assert_true(kernel_names_find(&kernel.names, 0x100, &found));
	assert_string_equal(found.name, "do_exit");
	assert_true(kernel_names_find(&kernel.names, 0x2a4, &found));
	assert_string_equal(found.name, "ext4_sync");
	assert_string_equal(found.module, "[ext4]");
	assert_int_equal(found.address, 0x200);
	assert_int_equal(found.size, 0x100);
	assert_true(kernel_names_find(&kernel.names, 0x300, &found));
	assert_string_equal(found.module, "[bpf]");
	assert_true(kernel_names_find(&kernel.names, 0x400, &found));
	assert_null(found.module);
	assert_false(kernel_names_find(&kernel.names, 0x500, &found));
	assert_true(kernel_names_find(&kernel.names, 0x600, &found));
	assert_string_equal(found.module, "[bpf]");
	assert_true(kernel_names_find(&kernel.names, 0x700, &found));
	assert_null(found.module);
}

/* `names` is a kernel stack, leaf first, separated by spaces. */
static void assert_wake(const char *names, enum wake_source expected, size_t frames_kept)
{
	AUTO_FREE char *copy = must_strdup(names);
	struct listed_kernel kernel = { .names = { .ask = answer_from_list,
						   .query = &kernel.query } };
	struct kernel_frames frames = { .names = &kernel.names, .catalog = catalog_new() };
	__u64 addresses[ARRAY_LENGTH(kernel.functions)];
	struct kernel_stack stack = { .addresses = addresses };

	for (char *rest = copy, *name; (name = strsep(&rest, " ")); stack.count++) {
		addresses[stack.count] = 8 + stack.count * 0x100;
		kernel.functions[stack.count] = name;
	}
	kernel_frames_strip_tracing(&frames, &stack);
	assert_int_equal(kernel_frames_wake_source(&frames, &stack), expected);
	assert_int_equal(stack.count, frames_kept);
	kernel_frames_forget(&frames);
	catalog_free(frames.catalog);
}

TEST(only_thread_context_is_blamed_on_the_thread)
{
	assert_wake("bpf_prog_x bpf_trace_run1 try_to_wake_up futex_wake do_syscall_64",
		    WAKE_THREAD, 3);
	assert_wake("try_to_wake_up hrtimer_wakeup sysvec_apic_timer_interrupt vfs_write",
		    WAKE_TIMER, 3);
	assert_wake("try_to_wake_up blk_done_softirq handle_softirqs irq_exit_rcu el1_interrupt",
		    WAKE_INTERRUPT, 4);
	assert_wake("try_to_wake_up process_backlog __do_softirq __local_bh_enable_ip tcp_sendmsg",
		    WAKE_THREAD_SOFTIRQ, 5);
	assert_wake("try_to_wake_up mlx5e_napi_poll __do_softirq __local_bh_enable_ip tcp_sendmsg",
		    WAKE_INTERRUPT, 4);
	assert_wake("try_to_wake_up do_exit get_signal irqentry_exit asm_sysvec_reschedule_ipi",
		    WAKE_THREAD, 5);
	assert_wake("bpf_trace_run1", WAKE_INTERRUPT, 0);
}

static int refuse_to_answer(struct kernel_names *names)
{
	(void)names;
	return -ENOMEM;
}

TEST(a_question_that_the_kernel_refuses_leaves_its_cause)
{
	struct name_query query = { .answer = "earlier+0x0/0x10" };
	struct kernel_names names = { .ask = refuse_to_answer, .query = &query };
	struct kernel_function found;

	assert_false(kernel_names_find(&names, 0x100, &found));
	assert_int_equal(names.error, ENOMEM);
}
