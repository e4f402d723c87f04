/* pprof's profile.proto, compressed with gzip. Each sample type is the view of its name, and the
 * chosen view is the default one. Samples are written thread by thread; the tables follow. */
#include "analysis/code_origin.h"
#include "export/exporter.h"
#include "export/file_stream.h"
#include "export/stack_table.h"
#include "export/tracks.h"
#include "format/protobuf.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};

enum {
	VALUE_TYPE_NAME = 1,
	VALUE_TYPE_UNIT = 2,
};

enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3,
};

enum {
	LABEL_KEY = 1,
	LABEL_TEXT = 2,
	LABEL_NUMBER = 3,
};

enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4,
};

enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
};

enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
};

enum {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES = 8,
	MAPPING_HAS_LINES = 9,
	MAPPING_HAS_INLINES = 10,
};

/* The last is there only for a view that is none of the others. */
enum column {
	COLUMN_SAMPLES,
	COLUMN_CPU,
	COLUMN_WAIT,
	COLUMN_CHOSEN,
	MOST_COLUMNS
};

enum own_label {
	THREAD,
	PROCESS,
	HOST,
	WAIT,
	RESOURCE,
	TID,
	PID,
	LABEL_COUNT
};

static const char *const label_names[LABEL_COUNT] = {
	"thread", "process", "host", "wait", "resource", "tid", "pid",
};

struct row {
	uint32_t node;
	/* Indexes in the string table; 0 if there is none. */
	uint32_t thread_name;
	uint32_t wait;
	uint32_t resource;
	/* In the catalog. */
	uint32_t labels;
	uint64_t values[MOST_COLUMNS];
};

struct pprof {
	const struct selection *selection;
	struct protobuf out;
	struct stack_table stacks;
	size_t column_count;
	/* Each is written when it is first met. Its index in the table is its number, less 1. */
	struct interner strings;
	size_t strings_written;
	/* From the indexes of a name and of a file. */
	struct hash_map function_ids;
	/* By frame: a location has the id of its innermost one. */
	VECTOR(bool) has_location;
	VECTOR(uint32_t) locations;

	/* The thread in hand. */
	enum column column;
	VECTOR(struct row) rows;
	/* Numbers the pairs of a thread's name and a wait. */
	struct hash_map waits;
	struct hash_map own_labels;
	/* Numbers the pairs of such a number and an event's labels. */
	struct hash_map label_sets;
	/* From a node and such a number to an index in `rows`, plus 1. */
	struct hash_map row_numbers;
};

/* Only between messages. */
static uint32_t string_index(struct pprof *pprof, uint32_t number)
{
	if (number > pprof->strings_written) {
		protobuf_text(&pprof->out, PROFILE_STRING, interner_bytes(&pprof->strings, number));
		pprof->strings_written = number;
	}
	return number - 1;
}

static uint32_t string_of(struct pprof *pprof, const char *text)
{
	return string_index(pprof, interner_add_text(&pprof->strings, text ? text : ""));
}

/* Quicker, for text that stays where it is. */
static uint32_t lasting_string_of(struct pprof *pprof, const char *text)
{
	return text ? string_index(pprof, interner_add_lasting_text(&pprof->strings, text)) : 0;
}

static void write_value_type(struct pprof *pprof, uint32_t field, const char *name,
			     const char *unit)
{
	uint32_t name_index = string_of(pprof, name);
	uint32_t unit_index = string_of(pprof, unit);

	protobuf_open(&pprof->out, field);
	protobuf_varint(&pprof->out, VALUE_TYPE_NAME, name_index);
	protobuf_varint(&pprof->out, VALUE_TYPE_UNIT, unit_index);
	protobuf_close(&pprof->out);
}

static void write_header(struct pprof *pprof)
{
	const struct selection *selection = pprof->selection;
	const struct recording *recording = &selection->timeline->totals.recording;
	const char *view = selection_view(selection)->name;
	const struct unit *unit = selection_view(selection)->unit;
	struct protobuf *out = &pprof->out;

	string_of(pprof, "");
	write_value_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
	write_value_type(pprof, PROFILE_SAMPLE_TYPE, views[VIEW_CPU].name, "nanoseconds");
	write_value_type(pprof, PROFILE_SAMPLE_TYPE, views[VIEW_WAIT].name, "nanoseconds");
	if (pprof->column_count > COLUMN_CHOSEN)
		write_value_type(pprof, PROFILE_SAMPLE_TYPE, view,
				 unit->is_time ? "nanoseconds" : "count");
	protobuf_varint(out, PROFILE_DEFAULT_SAMPLE_TYPE, string_of(pprof, view));
	write_value_type(pprof, PROFILE_PERIOD_TYPE, views[VIEW_CPU].name, "nanoseconds");
	protobuf_varint(out, PROFILE_PERIOD, recording->period_ns);
	protobuf_varint(out, PROFILE_TIME, recording->start_unix_ns + selection->from);
	protobuf_varint(out, PROFILE_DURATION, selection->to - selection->from);
	protobuf_varint(out, PROFILE_COMMENT, string_of(pprof, export_title(selection)));
}

/* pprof takes a line's file from its function. With no system name it leaves the name as it is. */
static uint64_t function_id(struct pprof *pprof, uint32_t frame)
{
	const struct frame *location = pprof->stacks.frames.items[frame].location;
	uint32_t name = lasting_string_of(pprof, stack_table_function(&pprof->stacks, frame)->name);
	uint32_t file = lasting_string_of(pprof, location ? location->file : NULL);
	size_t known = pprof->function_ids.count;
	uint64_t id = hash_map_number(&pprof->function_ids, pair_key(name, file));

	if (id <= known)
		return id;
	protobuf_open(&pprof->out, PROFILE_FUNCTION);
	protobuf_varint(&pprof->out, FUNCTION_ID, id);
	protobuf_varint(&pprof->out, FUNCTION_NAME, name);
	protobuf_varint(&pprof->out, FUNCTION_FILE, file);
	protobuf_close(&pprof->out);
	return id;
}

/* One address: the nodes from `innermost` up to, but without, `caller`. */
static void write_location(struct pprof *pprof, uint32_t innermost, uint32_t caller)
{
	const struct stack_table *stacks = &pprof->stacks;
	const struct table_frame *frames = pprof->stacks.frames.items;
	uint32_t id = stack_table_frame(stacks, innermost);
	struct protobuf *out = &pprof->out;

	for (uint32_t node = innermost; node != caller; node = stack_table_caller(stacks, node))
		function_id(pprof, stack_table_frame(stacks, node));
	protobuf_open(out, PROFILE_LOCATION);
	protobuf_varint(out, LOCATION_ID, id);
	if (frames[id].location) {
		protobuf_varint(out, LOCATION_MAPPING,
				stack_table_function(&pprof->stacks, id)->module);
		protobuf_varint(out, LOCATION_ADDRESS, frames[id].location->offset);
	}
	for (uint32_t node = innermost; node != caller; node = stack_table_caller(stacks, node)) {
		const struct frame *location = frames[stack_table_frame(stacks, node)].location;

		protobuf_open(out, LOCATION_LINE);
		protobuf_varint(out, LINE_FUNCTION,
				function_id(pprof, stack_table_frame(stacks, node)));
		protobuf_varint(out, LINE_NUMBER, location ? location->line : 0);
		protobuf_close(out);
	}
	protobuf_close(out);
}

static bool is_inlined(const struct stack_table *stacks, uint32_t node)
{
	const struct frame *location =
		stacks->frames.items[stack_table_frame(stacks, node)].location;

	return location && location->inlined;
}

/* Fills `locations`, leaf first, and writes those that are new. */
static void find_locations(struct pprof *pprof, uint32_t node)
{
	const struct stack_table *stacks = &pprof->stacks;

	pprof->locations.count = 0;
	while (node) {
		uint32_t outermost = node;

		while (is_inlined(&pprof->stacks, outermost))
			outermost = stack_table_caller(stacks, outermost);
		if (!pprof->has_location.items[stack_table_frame(stacks, node)])
			write_location(pprof, node, stack_table_caller(stacks, outermost));
		pprof->has_location.items[stack_table_frame(stacks, node)] = true;
		vector_push(&pprof->locations, stack_table_frame(stacks, node));
		node = stack_table_caller(stacks, outermost);
	}
}

static void write_label(struct protobuf *out, uint32_t key, uint32_t field, uint32_t value)
{
	protobuf_open(out, SAMPLE_LABEL);
	protobuf_varint(out, LABEL_KEY, key);
	protobuf_varint(out, field, value);
	protobuf_close(out);
}

static void write_row(struct pprof *pprof, const struct row *row, const uint32_t *keys,
		      uint32_t *labels)
{
	const struct catalog *catalog = pprof->selection->timeline->catalog;
	struct protobuf *out = &pprof->out;

	/* Strings cannot be written inside a sample. */
	catalog_for_each_label(label, catalog, row->labels) {
		lasting_string_of(pprof, label.key);
		lasting_string_of(pprof, label.value);
	}
	labels[THREAD] = row->thread_name;
	labels[WAIT] = row->wait;
	labels[RESOURCE] = row->resource;
	find_locations(pprof, row->node);
	protobuf_open(out, PROFILE_SAMPLE);
	protobuf_open(out, SAMPLE_LOCATIONS);
	vector_for_each(location, &pprof->locations)
		protobuf_packed(out, *location);
	protobuf_close(out);
	protobuf_open(out, SAMPLE_VALUES);
	for (size_t column = 0; column < pprof->column_count; column++)
		protobuf_packed(out, row->values[column]);
	protobuf_close(out);
	for (enum own_label label = 0; label < LABEL_COUNT; label++) {
		if (labels[label])
			write_label(out, keys[label], label >= TID ? LABEL_NUMBER : LABEL_TEXT,
				    labels[label]);
	}
	catalog_for_each_label(label, catalog, row->labels)
		write_label(out, lasting_string_of(pprof, label.key), LABEL_TEXT,
			    lasting_string_of(pprof, label.value));
	protobuf_close(out);
}

static struct row *row_like(struct pprof *pprof, const struct row *wanted)
{
	uint32_t wait = hash_map_number(&pprof->waits, pair_key(wanted->wait, wanted->resource));
	uint32_t own = hash_map_number(&pprof->own_labels, pair_key(wanted->thread_name, wait));
	uint32_t labels = hash_map_number(&pprof->label_sets, pair_key(own, wanted->labels));
	uint32_t number = hash_map_number(&pprof->row_numbers, pair_key(wanted->node, labels));

	if (number > pprof->rows.count)
		vector_push(&pprof->rows, *wanted);
	return &pprof->rows.items[number - 1];
}

static void add_cost(void *context, const struct cost *cost)
{
	struct pprof *pprof = context;
	const char *resource =
		cost->span ? span_resource_name(pprof->selection->timeline, cost->span) : NULL;
	struct row key = {
		.node = stack_table_add_cost(&pprof->stacks, cost),
		.thread_name = lasting_string_of(pprof, cost->thread_name),
		.wait = cost->span ? lasting_string_of(pprof, span_name(cost->span)) : 0,
		.resource = resource ? lasting_string_of(pprof, resource) : 0,
		.labels = cost->labels,
	};
	struct row *row = row_like(pprof, &key);

	row->values[pprof->column] += pprof->column == COLUMN_CPU ? cost->ns : cost->weight;
	if (pprof->column == COLUMN_CPU)
		row->values[COLUMN_SAMPLES] += cost->weight;
}

static void write_thread(struct pprof *pprof, uint32_t number)
{
	const struct timeline *timeline = pprof->selection->timeline;
	const struct timeline_thread *thread = &timeline->threads.items[number];
	const struct timeline_process *process = &timeline->processes.items[thread->process];
	const enum view shown[MOST_COLUMNS] = { [COLUMN_CPU] = VIEW_CPU,
						[COLUMN_WAIT] = VIEW_WAIT,
						[COLUMN_CHOSEN] = pprof->selection->view };
	struct selection selection = *pprof->selection;
	uint32_t labels[LABEL_COUNT] = { [TID] = thread->tid, [PID] = process->pid };
	uint32_t keys[LABEL_COUNT];

	pprof->rows.count = 0;
	hash_map_free(&pprof->row_numbers);
	for (pprof->column = COLUMN_CPU; pprof->column < pprof->column_count; pprof->column++) {
		selection.view = shown[pprof->column];
		selection_visit_thread(&selection, number, add_cost, pprof);
	}
	if (!pprof->rows.count)
		return;
	labels[PROCESS] = string_of(pprof, process->name);
	labels[HOST] = string_of(pprof, thread_recording(timeline, thread)->host);
	for (enum own_label label = 0; label < LABEL_COUNT; label++)
		keys[label] = string_of(pprof, label_names[label]);
	vector_extend_to(&pprof->has_location, pprof->stacks.frames.count);
	vector_for_each(row, &pprof->rows)
		write_row(pprof, row, keys, labels);
}

/* With a start of 0 and no limit, pprof takes addresses for the ELF file's own, as they are. */
static void write_mapping(struct pprof *pprof, uint32_t number, bool has_lines)
{
	const struct module *module = pprof->stacks.modules.items[number];
	uint32_t file = string_of(pprof, module->path);
	AUTO_FREE char *build_id_text = export_build_id(module);
	uint32_t build_id = string_of(pprof, build_id_text);
	struct protobuf *out = &pprof->out;

	protobuf_open(out, PROFILE_MAPPING);
	protobuf_varint(out, MAPPING_ID, number);
	protobuf_varint(out, MAPPING_LIMIT, UINT64_MAX);
	protobuf_varint(out, MAPPING_FILE, file);
	protobuf_varint(out, MAPPING_BUILD_ID, build_id);
	protobuf_varint(out, MAPPING_HAS_FUNCTIONS, true);
	protobuf_varint(out, MAPPING_HAS_FILES, has_lines);
	protobuf_varint(out, MAPPING_HAS_LINES, has_lines);
	protobuf_varint(out, MAPPING_HAS_INLINES, has_lines);
	protobuf_close(out);
}

static bool is_program(const struct module *module)
{
	return module->kind == MODULE_ELF && module_origin(module) == CODE_PROGRAM;
}

/* pprof takes the first for the main program. */
static void write_mappings(struct pprof *pprof)
{
	const struct stack_table *stacks = &pprof->stacks;
	AUTO_FREE bool *has_lines = must_calloc(stacks->modules.count, sizeof(*has_lines));

	vector_for_each(function, &stacks->functions)
		has_lines[function->module] |= function->file != NULL;
	for (int programs = 1; programs >= 0; programs--) {
		for (uint32_t number = 1; number < stacks->modules.count; number++) {
			if (is_program(stacks->modules.items[number]) == programs)
				write_mapping(pprof, number, has_lines[number]);
		}
	}
}

static void pprof_free(struct pprof *pprof)
{
	stack_table_free(&pprof->stacks);
	interner_free(&pprof->strings);
	hash_map_free(&pprof->function_ids);
	vector_free(&pprof->has_location);
	vector_free(&pprof->locations);
	vector_free(&pprof->rows);
	hash_map_free(&pprof->waits);
	hash_map_free(&pprof->own_labels);
	hash_map_free(&pprof->label_sets);
	hash_map_free(&pprof->row_numbers);
}

int export_pprof(const struct selection *selection, const struct export_options *options, FILE *out)
{
	size_t thread_count = selection->timeline->threads.count;
	bool has_own_column = selection->view != VIEW_CPU && selection->view != VIEW_WAIT;
	struct stream stream = file_stream_open(out, GZIP);
	struct pprof pprof = {
		.selection = selection,
		.out.stream = &stream,
		.column_count = has_own_column ? MOST_COLUMNS : COLUMN_CHOSEN,
	};

	stack_table_init(&pprof.stacks, selection->timeline, STACKS_BY_ADDRESS,
			 options->with_wakers);
	write_header(&pprof);
	/* Not only the chosen view's threads: the critical path leaves out some of the others'. */
	for (uint32_t thread = 1; thread < thread_count && !stream.error; thread++) {
		export_progress(options, thread - 1, thread_count);
		write_thread(&pprof, thread);
	}
	write_mappings(&pprof);
	pprof_free(&pprof);
	return file_stream_close(&stream);
}
