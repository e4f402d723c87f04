/* A profile for the Firefox Profiler. The processed format is the one with weighted samples, and
 * from its version 60 on, all threads share their stacks. The profiler upgrades old versions. */
#include "export/firefox.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/version.h"
#include "export/exporter.h"
#include "export/file_stream.h"

enum {
	PROCESSED_VERSION = 60,
	GECKO_VERSION = 32,
	RESOURCE_LIBRARY = 1,
	NO_ADDRESS = -1,
};

static const struct {
	const char *name;
	const char *color;
} categories[CATEGORY_COUNT] = {
	[CATEGORY_OTHER] = { "Other", "grey" },
	[CATEGORY_USER] = { "User", "yellow" },
	[CATEGORY_KERNEL] = { "Kernel", "orange" },
	[CATEGORY_WAITING] = { "Waiting", "lightblue" },
	[CATEGORY_RUNNABLE] = { "Runnable", "purple" },
	[CATEGORY_ZONE] = { "Zone", "green" },
	[CATEGORY_PATH] = { "Critical path", "magenta" },
	[CATEGORY_LOSS] = { "Lost", "red" },
};

struct firefox_sample {
	uint64_t time;
	/* In view_comparable_unit(). */
	uint64_t amount;
	uint32_t node;
	bool is_on_cpu;
};

struct sample_list {
	struct firefox *firefox;
	VECTOR(struct firefox_sample) samples;
};

uint32_t firefox_string(struct firefox *firefox, const char *text)
{
	return interner_add_lasting_text(&firefox->strings, text) - 1;
}

/* From a number that counts from 1. */
static void write_index_or_null(struct json *json, uint64_t number)
{
	if (number)
		json_unsigned(json, NULL, number - 1);
	else
		json_null(json, NULL);
}

static void write_nulls(struct json *json, const char *key, size_t count)
{
	FIREFOX_COLUMN(json, key, count, json_null(json, NULL));
}

static void write_constants(struct json *json, const char *key, size_t count, int value)
{
	FIREFOX_COLUMN(json, key, count, json_signed(json, NULL, value));
}

static void open_table(struct json *json, const char *key, size_t count)
{
	json_open_object(json, key);
	json_unsigned(json, "length", count);
}

static void write_categories(struct json *json)
{
	json_open_array(json, "categories");
	for (enum firefox_category category = 0; category < CATEGORY_COUNT; category++) {
		json_open_object(json, NULL);
		json_string(json, "name", categories[category].name);
		json_string(json, "color", categories[category].color);
		FIREFOX_COLUMN(json, "subcategories", 1, json_string(json, NULL, "Other"));
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_meta(struct json *json, const struct selection *selection)
{
	const struct recording *recording = &selection->timeline->totals.recording;
	AUTO_FREE char *system =
		must_format("Linux %s", recording->kernel ? recording->kernel : "");

	json_open_object(json, "meta");
	json_unsigned(json, "version", GECKO_VERSION);
	json_unsigned(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_string(json, "product", export_title(selection));
	json_string(json, "importedFrom", "bpfprof " BPFPROF_VERSION);
	json_string(json, "oscpu", system);
	json_unsigned(json, "logicalCPUs", recording->cpus);
	json_decimal(json, "interval", MAX(recording->period_ns, 1), MS_DECIMALS);
	json_decimal(json, "startTime", recording->start_unix_ns, MS_DECIMALS);
	json_decimal(json, "profilingStartTime", selection->from, MS_DECIMALS);
	/* The profiler cannot divide up a range without length. */
	json_decimal(json, "profilingEndTime", MAX(selection->to, selection->from + NS_PER_US),
		     MS_DECIMALS);
	json_unsigned(json, "processType", 0);
	json_unsigned(json, "stackwalk", 1);
	json_bool(json, "symbolicated", true);
	json_bool(json, "symbolicationNotSupported", true);
	json_bool(json, "usesOnlyOneStackType", true);
	json_bool(json, "sourceCodeIsNotOnSearchfox", true);
	json_open_object(json, "sampleUnits");
	json_string(json, "time", "ms");
	json_string(json, "eventDelay", "ms");
	json_string(json, "threadCPUDelta", "ns");
	json_close_object(json);
	write_categories(json);
	firefox_write_marker_schemas(json);
	json_close_object(json);
}

static void add_cost(void *context, const struct cost *cost)
{
	struct sample_list *list = context;
	struct firefox_sample sample = {
		.time = cost->time,
		.amount = cost_amount(cost),
		.node = stack_table_add_cost(&list->firefox->stacks, cost),
		.is_on_cpu = !cost->span,
	};

	vector_push(&list->samples, sample);
}

static void write_samples(struct firefox *firefox, uint32_t thread)
{
	const struct view_row *view = selection_view(firefox->selection);
	struct sample_list list = { .firefox = firefox };
	struct json *json = &firefox->json;
	const struct firefox_sample *samples;
	size_t count;

	selection_visit_thread(firefox->selection, thread, add_cost, &list);
	samples = list.samples.items;
	count = list.samples.count;
	open_table(json, "samples", count);
	FIREFOX_COLUMN(json, "stack", count, json_unsigned(json, NULL, samples[row].node - 1));
	FIREFOX_COLUMN(json, "time", count,
		       json_decimal(json, NULL, samples[row].time, MS_DECIMALS));
	json_string(json, "weightType", view->unit->is_time ? "tracing-ms" : "samples");
	if (view->value_kinds)
		FIREFOX_COLUMN(json, "weight", count,
			       json_unsigned(json, NULL, samples[row].amount));
	else if (!view->unit->is_time)
		json_null(json, "weight");
	else
		FIREFOX_COLUMN(json, "weight", count,
			       json_decimal(json, NULL, samples[row].amount, MS_DECIMALS));
	if (view->has_running)
		FIREFOX_COLUMN(json, "threadCPUDelta", count,
			       json_unsigned(json, NULL,
					     samples[row].is_on_cpu ? samples[row].amount : 0));
	json_close_object(json);
	vector_free(&list.samples);
}

static void write_life(struct json *json, const char *const keys[2], uint64_t start, uint64_t end,
		       bool has_ended)
{
	json_decimal(json, keys[0], start, MS_DECIMALS);
	if (has_ended)
		json_decimal(json, keys[1], end, MS_DECIMALS);
	else
		json_null(json, keys[1]);
}

/* Number 0, the blank, stands in where there is no thread: the profiler needs one. */
static void write_thread(struct firefox *firefox, const struct task_ids *ids, uint32_t number,
			 bool is_first)
{
	const struct timeline *timeline = firefox->selection->timeline;
	const struct timeline_thread *thread = &timeline->threads.items[number];
	const struct timeline_process *process = &timeline->processes.items[thread->process];
	AUTO_FREE char *pid = must_format("%u", ids->pids[thread->process]);
	struct json *json = &firefox->json;

	json_open_object(json, NULL);
	json_string(json, "name", number ? thread->name : "empty");
	json_string(json, "processName", process->name);
	json_string(json, "processType", "default");
	json_string(json, "pid", pid);
	json_unsigned(json, "tid", ids->tids[number]);
	json_bool(json, "isMainThread", ids->tids[number] == ids->pids[thread->process]);
	json_bool(json, "showMarkersInTimeline", true);
	write_life(json, (const char *[]){ "processStartupTime", "processShutdownTime" },
		   process->start, process->end, process->exited);
	write_life(json, (const char *[]){ "registerTime", "unregisterTime" }, thread->start,
		   thread->end, thread->exited);
	write_nulls(json, "pausedRanges", 0);
	write_samples(firefox, number);
	firefox_write_markers(firefox, number, is_first);
	json_close_object(json);
}

static void write_threads(struct firefox *firefox, const struct export_options *options)
{
	struct task_ids ids = task_ids_assign(firefox->selection->timeline);
	bool is_first = true;

	json_open_array(&firefox->json, "threads");
	export_for_each_thread(thread, firefox->selection, options, firefox->json.stream) {
		write_thread(firefox, &ids, thread, is_first);
		is_first = false;
	}
	if (is_first)
		write_thread(firefox, &ids, 0, true);
	json_close_array(&firefox->json);
	task_ids_free(&ids);
}

static void write_stack_table(struct json *json, const struct stack_table *stacks)
{
	size_t count = stacks->nodes.count - 1;

	open_table(json, "stackTable", count);
	FIREFOX_COLUMN(json, "prefix", count,
		       write_index_or_null(json, stack_table_caller(stacks, row + 1)));
	FIREFOX_COLUMN(json, "frame", count,
		       json_unsigned(json, NULL, stack_table_frame(stacks, row + 1) - 1));
	json_close_object(json);
}

static enum firefox_category category_of(const struct table_function *function)
{
	if (function->is_kernel)
		return CATEGORY_KERNEL;
	return function->module ? CATEGORY_USER : CATEGORY_OTHER;
}

/* A function has one file here, so a line in another cannot be given. */
static void write_line(struct json *json, const struct stack_table *stacks, uint32_t frame)
{
	const struct frame *location = stacks->frames.items[frame].location;

	if (location && location->line &&
	    location->file == stack_table_function(stacks, frame)->file)
		json_unsigned(json, NULL, location->line);
	else
		json_null(json, NULL);
}

static void write_frame_table(struct json *json, const struct stack_table *stacks)
{
	size_t count = stacks->frames.count - 1;

	open_table(json, "frameTable", count);
	FIREFOX_COLUMN(json, "func", count,
		       json_unsigned(json, NULL, stacks->frames.items[row + 1].function - 1));
	FIREFOX_COLUMN(
		json, "category", count,
		json_unsigned(json, NULL, category_of(stack_table_function(stacks, row + 1))));
	FIREFOX_COLUMN(json, "line", count, write_line(json, stacks, row + 1));
	write_constants(json, "address", count, NO_ADDRESS);
	write_constants(json, "inlineDepth", count, 0);
	write_constants(json, "subcategory", count, 0);
	write_constants(json, "innerWindowID", count, 0);
	write_nulls(json, "nativeSymbol", count);
	write_nulls(json, "column", count);
	json_close_object(json);
}

static void write_function_table(struct firefox *firefox, struct interner *files)
{
	const struct table_function *functions = firefox->stacks.functions.items + 1;
	size_t count = firefox->stacks.functions.count - 1;
	struct json *json = &firefox->json;

	open_table(json, "funcTable", count);
	FIREFOX_COLUMN(json, "name", count,
		       json_unsigned(json, NULL, firefox_string(firefox, functions[row].name)));
	FIREFOX_COLUMN(json, "resource", count,
		       json_signed(json, NULL, (int64_t)functions[row].module - 1));
	json_open_array(json, "source");
	for (size_t row = 0; row < count; row++) {
		const char *file = functions[row].file;

		write_index_or_null(json, file ? interner_add_text(files, file) : 0);
	}
	json_close_array(json);
	FIREFOX_COLUMN(json, "isJS", count, json_bool(json, NULL, false));
	FIREFOX_COLUMN(json, "relevantForJS", count, json_bool(json, NULL, false));
	write_nulls(json, "lineNumber", count);
	write_nulls(json, "columnNumber", count);
	json_close_object(json);
}

static void write_source_table(struct firefox *firefox, const struct interner *files)
{
	struct json *json = &firefox->json;

	open_table(json, "sources", files->strings.count);
	FIREFOX_COLUMN(
		json, "filename", files->strings.count,
		json_unsigned(json, NULL, firefox_string(firefox, interner_bytes(files, row + 1))));
	write_nulls(json, "uuid", files->strings.count);
	json_close_object(json);
}

static void write_resource_table(struct firefox *firefox)
{
	const struct module *const *modules = firefox->stacks.modules.items + 1;
	size_t count = firefox->stacks.modules.count - 1;
	struct json *json = &firefox->json;

	open_table(json, "resourceTable", count);
	FIREFOX_COLUMN(json, "lib", count, json_unsigned(json, NULL, row));
	FIREFOX_COLUMN(json, "name", count,
		       json_unsigned(json, NULL,
				     firefox_string(firefox, text_base_name(modules[row]->path))));
	write_constants(json, "type", count, RESOURCE_LIBRARY);
	write_nulls(json, "host", count);
	json_close_object(json);
}

static void write_shared(struct firefox *firefox)
{
	static const char *const symbol_columns[] = { "libIndex", "address", "name",
						      "functionSize" };
	struct json *json = &firefox->json;
	struct interner files = { 0 };

	json_open_object(json, "shared");
	write_stack_table(json, &firefox->stacks);
	write_frame_table(json, &firefox->stacks);
	write_function_table(firefox, &files);
	write_source_table(firefox, &files);
	write_resource_table(firefox);
	open_table(json, "nativeSymbols", 0);
	for (size_t column = 0; column < ARRAY_LENGTH(symbol_columns); column++)
		write_nulls(json, symbol_columns[column], 0);
	json_close_object(json);
	FIREFOX_COLUMN(json, "stringArray", firefox->strings.strings.count,
		       json_string(json, NULL, interner_bytes(&firefox->strings, row + 1)));
	json_close_object(json);
	interner_free(&files);
}

static void write_library(struct json *json, const struct module *module, const char *arch)
{
	AUTO_FREE char *build_id = export_build_id(module);

	json_open_object(json, NULL);
	json_string(json, "arch", arch);
	json_string(json, "name", text_base_name(module->path));
	json_string(json, "path", module->path);
	json_string(json, "debugName", text_base_name(module->path));
	json_string(json, "debugPath", module->path);
	json_string(json, "breakpadId", "");
	json_string(json, "codeId", *build_id ? build_id : NULL);
	json_close_object(json);
}

int export_firefox(const struct selection *selection, const struct export_options *options,
		   FILE *out)
{
	const char *arch = selection->timeline->totals.recording.arch;
	struct stream stream = file_stream_open(out, UNCOMPRESSED);
	struct firefox firefox = {
		.selection = selection,
		.json = { .stream = &stream, .spells_out_controls = true },
	};
	struct json *json = &firefox.json;

	stack_table_init(&firefox.stacks, selection->timeline, STACKS_BY_ADDRESS,
			 options->with_wakers);
	json_open_object(json, NULL);
	write_meta(json, selection);
	write_threads(&firefox, options);
	write_shared(&firefox);
	FIREFOX_COLUMN(json, "libs", firefox.stacks.modules.count - 1,
		       write_library(json, firefox.stacks.modules.items[row + 1], arch));
	json_close_object(json);
	json_end_line(json);
	stack_table_free(&firefox.stacks);
	interner_free(&firefox.strings);
	return file_stream_close(&stream);
}
