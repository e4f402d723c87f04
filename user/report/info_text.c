#include "report/info_text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/summary_text.h"

static const char *const stack_use_names[STACK_USE_COUNT] = {
	[STACKS_OF_SAMPLES] = "samples",
	[STACKS_OF_SLEEPS] = "sleeps",
	[STACKS_OF_WAKERS] = "wakers",
};

static const char *const module_kind_names[MODULE_KIND_COUNT] = {
	[MODULE_ELF] = "elf",       [MODULE_UNREAD] = "unread", [MODULE_ANONYMOUS] = "anonymous",
	[MODULE_KERNEL] = "kernel", [MODULE_SOURCE] = "source",
};

/* NULL if it has none. The caller frees it. */
static char *build_id_text(const struct module *module)
{
	return module->has_build_id ? text_hex(module->id.bytes, module->id.length) : NULL;
}

static __attribute__((format(printf, 3, 4))) void print_row(FILE *out, const char *title,
							    const char *format, ...)
{
	AUTO_FREE char *value = NULL;
	AUTO_FREE char *printable = NULL;
	va_list arguments;

	va_start(arguments, format);
	value = must_vformat(format, arguments);
	va_end(arguments);
	printable = text_printable(value);
	fprintf(out, "%-10s %s\n", title, printable);
}

static void print_recording(FILE *out, const struct totals *totals)
{
	const struct recording *recording = &totals->recording;
	time_t started = (time_t)(recording->start_unix_ns / NS_PER_SECOND);
	AUTO_FREE char *ending = describe_ending(recording);
	char date[64] = "";
	struct tm fields;

	if (gmtime_r(&started, &fields))
		strftime(date, sizeof(date), "%F %T UTC", &fields);
	if (totals->recordings > 1)
		print_row(out, "recordings", "%" PRIu64 "; the next six rows are the first one's",
			  totals->recordings);
	print_row(out, "target", "%s", recording->target);
	print_row(out, "outcome", "%s", ending);
	print_row(out, "started", "%s, by bpfprof %s", date, recording->recorder_version);
	print_row(out, "machine", "%s, Linux %s, %s, %" PRIu64 " CPUs", recording->host,
		  recording->kernel, recording->arch, recording->cpus);
	print_row(out, "sampling", "every %s", text_duration(recording->period_ns).text);
	print_row(out, "recorded", "%s scheduler events, %s kernel stacks",
		  recording->has_scheduler_events ? "with" : "without",
		  recording->has_kernel_stacks ? "with" : "without");
}

static void print_stacks(FILE *out, const struct totals *totals)
{
	uint64_t stacks = totals_stacks(totals);

	print_row(out, "stacks", "%s, of which %s whole", text_count(stacks).text,
		  text_percent(totals_stacks_with(totals, CUT_NONE), stacks).text);
	for (enum cut_cause cause = CUT_NONE + 1; cause < CUT_CAUSE_COUNT; cause++) {
		if (totals_stacks_with(totals, cause))
			print_row(out, "", "%s cut: %s",
				  text_count(totals_stacks_with(totals, cause)).text,
				  cut_descriptions[cause].explanation);
	}
}

void print_info(FILE *out, const struct totals *totals, const struct capture_facts *facts,
		uint64_t missing_switches)
{
	const struct catalog *catalog = totals->catalog;

	print_recording(out, totals);
	print_row(out, "time", "%s wall, %s CPU", text_duration(totals->wall_ns).text,
		  text_duration(totals->cpu_ns).text);
	print_row(out, "processes", "%s", text_count(totals->processes).text);
	print_row(out, "threads", "%s", text_count(totals->threads).text);
	print_row(out, "samples", "%s", text_count(totals->events[EVENT_SAMPLE]).text);
	print_row(out, "switches", "%s, of which %s preempted",
		  text_count(totals->events[EVENT_SWITCH_OUT]).text,
		  text_count(totals->preemptions).text);
	if (missing_switches)
		print_row(
			out, "",
			"%s onto a CPU that the kernel did not report; placed to within one sample",
			text_count(missing_switches).text);
	print_row(out, "wake-ups", "%s", text_count(totals->events[EVENT_WAKE]).text);
	print_row(out, "lost", "%s", text_count(totals_lost(totals)).text);
	for (int kind = 0; kind < LOSS_KIND_COUNT; kind++) {
		if (totals->lost[kind])
			print_row(out, "", "%s %s", text_count(totals->lost[kind]).text,
				  loss_kind_names[kind]);
	}
	print_stacks(out, totals);
	print_row(out, "file", "%s, format %u, %s blocks in %s %s", text_size(facts->bytes).text,
		  facts->format_version, text_count(facts->blocks).text,
		  text_count(facts->segments).text,
		  text_plural(facts->segments, "segment", "segments"));
	if (facts->damaged_bytes)
		print_row(out, "", "%s damaged", text_size(facts->damaged_bytes).text);
	for (size_t index = 1; index < catalog->modules.count; index++) {
		AUTO_FREE char *id = build_id_text(&catalog->modules.items[index]);

		print_row(out, index == 1 ? "modules" : "", "%-40s  %s", id ? id : "(no build id)",
			  catalog->modules.items[index].path);
	}
	vector_for_each(note, &totals->notes)
		print_row(out, "note", "%s", *note);
	vector_for_each(finding, &totals->findings)
		print_row(out, "note", FINDING_NOTE_PREFIX "%s", finding->text);
}

void json_resource(struct json *json, struct resource resource)
{
	json_open_object(json, "resource");
	json_string(json, "kind", resource.kind);
	json_string(json, "name", resource.name);
	json_close_object(json);
}

static void json_finding(struct json *json, const struct finding *finding)
{
	json_unsigned(json, "tid", finding->waiter.id);
	json_string(json, "thread", finding->waiter.name);
	json_unsigned(json, "waiters", finding->waiters);
	json_resource(json, finding->resource);
	json_bool(json, "deadlock", finding->is_deadlock);
	json_unsigned(json, "holder_count", finding->holder_count);
	json_open_array(json, "holders");
	for (size_t index = 0; index < MIN(finding->holder_count, FINDING_MAX_HOLDERS); index++) {
		json_open_object(json, NULL);
		json_unsigned(json, strcmp(finding->resource.kind, KIND_MUTEX) ? "pid" : "tid",
			      finding->holders[index].id);
		json_string(json, "name", finding->holders[index].name);
		json_close_object(json);
	}
	json_close_array(json);
}

void json_notes(struct json *json, const struct totals *totals)
{
	json_open_array(json, "notes");
	vector_for_each(note, &totals->notes)
		json_string(json, NULL, *note);
	vector_for_each(finding, &totals->findings) {
		AUTO_FREE char *note = must_format(FINDING_NOTE_PREFIX "%s", finding->text);

		json_string(json, NULL, note);
	}
	json_close_array(json);
	json_open_array(json, "findings");
	vector_for_each(finding, &totals->findings) {
		json_open_object(json, NULL);
		json_string(json, "text", finding->text);
		if (finding->data)
			json_finding(json, finding->data);
		json_close_object(json);
	}
	json_close_array(json);
}

void json_recording_fields(struct json *json, const struct recording *recording,
			   bool known_at_start)
{
	for (size_t index = 0; index < recording_field_count; index++) {
		const struct recording_field *field = &recording_fields[index];

		if (field->known_at_start != known_at_start)
			continue;
		if (field->type == FIELD_TEXT)
			json_string(json, field->name, recording_text(recording, field));
		else if (field->type == FIELD_FLAG)
			json_bool(json, field->name, recording_number(recording, field));
		else if (field->type == FIELD_COMMAND_NUMBER && recording->ending != ENDING_COMMAND)
			json_null(json, field->name);
		else if (field->type == FIELD_ENDING)
			json_string(json, field->name, recording_ending_names[recording->ending]);
		else
			json_unsigned(json, field->name, recording_number(recording, field));
	}
}

static void json_stacks(struct json *json, const struct totals *totals)
{
	json_open_object(json, "stacks");
	for (int use = 0; use < STACK_USE_COUNT; use++) {
		json_open_object(json, stack_use_names[use]);
		for (int cause = 0; cause < CUT_CAUSE_COUNT; cause++)
			json_unsigned(json, cut_descriptions[cause].name,
				      totals->stacks[use][cause]);
		json_close_object(json);
	}
	json_close_object(json);
}

static void json_modules(struct json *json, const struct catalog *catalog)
{
	json_open_array(json, "modules");
	for (size_t index = 1; index < catalog->modules.count; index++) {
		const struct module *module = &catalog->modules.items[index];
		AUTO_FREE char *id = build_id_text(module);

		json_open_object(json, NULL);
		json_string(json, "path", module->path);
		json_string(json, "kind", module_kind_names[module->kind]);
		json_string(json, "build_id", id);
		json_close_object(json);
	}
	json_close_array(json);
}

static void json_file(struct json *json, const struct capture_facts *facts)
{
	json_open_object(json, "file");
	json_unsigned(json, "format_version", facts->format_version);
	json_unsigned(json, "bytes", facts->bytes);
	json_unsigned(json, "segments", facts->segments);
	json_unsigned(json, "blocks", facts->blocks);
	json_unsigned(json, "damaged_bytes", facts->damaged_bytes);
	json_unsigned(json, "skipped_blocks", facts->skipped_blocks);
	json_close_object(json);
}

void print_info_json(FILE *out, const struct totals *totals, const struct capture_facts *facts,
		     uint64_t missing_switches)
{
	struct json json = { .out = out };

	json_open_object(&json, NULL);
	json_recording_fields(&json, &totals->recording, true);
	json_recording_fields(&json, &totals->recording, false);
	json_unsigned(&json, "recordings", totals->recordings);
	json_unsigned(&json, "wall_ns", totals->wall_ns);
	json_unsigned(&json, "cpu_ns", totals->cpu_ns);
	json_unsigned(&json, "processes", totals->processes);
	json_unsigned(&json, "threads", totals->threads);
	json_unsigned(&json, "samples", totals->events[EVENT_SAMPLE]);
	json_unsigned(&json, "switches", totals->events[EVENT_SWITCH_OUT]);
	json_unsigned(&json, "preemptions", totals->preemptions);
	json_unsigned(&json, "missing_switches", missing_switches);
	json_unsigned(&json, "wakes", totals->events[EVENT_WAKE]);
	json_open_object(&json, "lost");
	for (int kind = 0; kind < LOSS_KIND_COUNT; kind++)
		json_unsigned(&json, loss_kind_names[kind], totals->lost[kind]);
	json_close_object(&json);
	json_stacks(&json, totals);
	json_modules(&json, totals->catalog);
	json_notes(&json, totals);
	json_file(&json, facts);
	json_close_object(&json);
	json_end_line(&json);
}
