#include <bpf/libbpf.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "script/runtime/interpreter.h"

enum {
	/* Beyond this many, warnings may repeat. */
	REMEMBERED_WARNINGS = 4096,
	/* About what a hash map adds to each element. */
	KERNEL_ELEMENT_BYTES = 64,
};

/* The kernel preallocates each array, and could invoke the OOM killer to do so. */
static int check_array_bytes(const struct plan *plan, struct error *err)
{
	uint32_t max_mib = plan->options->limits.array_mib;
	uint64_t bytes = 0;

	vector_for_each(variable, &plan->options->program->globals) {
		const struct global_plan *array = &plan->globals[(*variable)->index];

		if (array->sharing == SHARING_NONE || !array->key_bytes)
			continue;
		bytes += (row_bytes(array) + KERNEL_ELEMENT_BYTES) * array->capacity *
			 side_count(array);
		if (bytes > (uint64_t)max_mib << 20)
			return diagnostic_set(
				err, (*variable)->position,
				"with %s, the arrays would take %s of kernel memory: the limit is %u MiB\n"
				"  give them smaller sizes, or raise -D MAXARRAYMB",
				(*variable)->name, text_size(bytes).text, max_mib);
	}
	return 0;
}

struct runtime *runtime_create(const struct runtime_options *options, struct error *err)
{
	struct runtime *runtime = must_calloc(1, sizeof(*runtime));
	uint64_t site_count = 0;

	runtime->options = *options;
	runtime->tokens.context = options->context;
	runtime->ring_fd = -1;
	runtime->namespace_ns = clock_namespace_offset();
	plan_build(&runtime->plan, &runtime->options);
	vector_for_each(handler, &options->program->handlers) {
		hash_map_set(&runtime->first_sites, (uintptr_t)*handler, site_count + 1);
		site_count += (*handler)->sites.count;
	}
	if (check_late_text(&runtime->plan, err) || check_array_bytes(&runtime->plan, err) ||
	    shared_open(&runtime->shared, &runtime->plan, err) ||
	    store_open(&runtime->store, &runtime->plan, &runtime->shared, &runtime->tokens, err) ||
	    (runtime->plan.has_events && printer_open(runtime, err))) {
		runtime_destroy(runtime);
		return NULL;
	}
	return runtime;
}

void runtime_destroy(struct runtime *runtime)
{
	if (!runtime)
		return;
	printer_close(runtime);
	store_close(&runtime->store);
	shared_close(&runtime->shared);
	service_close(&runtime->reader);
	plan_free(&runtime->plan);
	vector_for_each(fault, &runtime->faults)
		free(fault->message);
	hash_map_for_each(entry, &runtime->regexes)
		regfree(entry->pointer);
	hash_map_free_with_pointers(&runtime->regexes);
	hash_map_free(&runtime->first_sites);
	interner_free(&runtime->warnings);
	vector_free(&runtime->faults);
	vector_free(&runtime->records);
	vector_free(&runtime->children);
	vector_free(&runtime->tokens.builtins);
	free(runtime);
}

uint32_t runtime_first_site(const struct runtime *runtime, const struct ir_handler *handler)
{
	return hash_map_get(&runtime->first_sites, (uintptr_t)handler) - 1;
}

const char *site_name(const struct runtime_options *options, const struct ir_site *site,
		      enum site_name kind)
{
	const char *name = kind == SITE_POINT ? site->point->name : site->name;

	if (kind == SITE_FUNCTION)
		name = options->function_of(site->point);
	return name ? name : "";
}

void runtime_warn(struct runtime *runtime, const char *text)
{
	size_t known = runtime->warnings.strings.count;

	if (known >= REMEMBERED_WARNINGS) {
		interner_free(&runtime->warnings);
		runtime->warnings = (struct interner){ 0 };
		known = 0;
	}
	if (interner_add_text(&runtime->warnings, text) > known)
		printer_emit(runtime, OUTPUT_WARNING, text);
}

void runtime_end(struct runtime *runtime)
{
	runtime->shared.state->is_over = 1;
	__atomic_store_n(&runtime->shared.state->is_running, 0, __ATOMIC_SEQ_CST);
}

static uint64_t error_count(const struct runtime *runtime)
{
	return runtime->interpreter_errors + runtime->shared.state->errors;
}

static void report_error(struct runtime *runtime, struct position position, const char *message)
{
	AUTO_BUFFER struct buffer expanded = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };

	token_expand(&runtime->tokens, &expanded, message);
	while (expanded.count && *vector_last(&expanded) == '\n')
		expanded.count--;
	diagnostic_append(&text, position, buffer_text(&expanded));
	printer_emit(runtime, OUTPUT_ERROR, buffer_text(&text));
}

static void end_if_failed(struct runtime *runtime)
{
	const struct script_limits *limits = &runtime->options.limits;
	bool skips_too_many = runtime->shared.state->skipped > limits->max_skipped;

	if (runtime->has_failed || (error_count(runtime) <= limits->max_errors && !skips_too_many))
		return;
	if (skips_too_many)
		printer_emit(
			runtime, OUTPUT_ERROR,
			"MAXSKIPPED exceeded: too many events came while others were being handled\n"
			"  allow more with -D MAXSKIPPED=N");
	runtime->has_failed = true;
	runtime_end(runtime);
}

void runtime_fail(struct runtime *runtime, struct position position, const char *message)
{
	report_error(runtime, position, message);
	runtime->interpreter_errors++;
	end_if_failed(runtime);
}

static void report_event_error(struct runtime *runtime, const struct script_fault_report *report)
{
	const struct fault *fault = &runtime->faults.items[report->fault - 1];
	AUTO_BUFFER struct buffer message = { 0 };

	buffer_printf(&message, "%s", fault->message ? fault->message : report->message);
	if (fault->has_address)
		buffer_printf(&message, " at 0x%llx", report->address);
	report_error(runtime, fault->position, buffer_text(&message));
}

static void report_event_errors(struct runtime *runtime)
{
	const struct script_fault_report *reports = runtime->shared.state->reports;
	/* Handlers that were running when the script failed would only repeat the error. */
	uint64_t max = MIN(runtime->options.limits.max_errors + 1, SCRIPT_FAULT_REPORTS);

	while (runtime->reported_event_errors < max &&
	       __atomic_load_n(&reports[runtime->reported_event_errors].fault, __ATOMIC_ACQUIRE)) {
		/* Its handler sent its output first. */
		printer_drain(runtime);
		report_event_error(runtime, &reports[runtime->reported_event_errors++]);
	}
}

static void reap_children(struct runtime *runtime)
{
	for (size_t i = runtime->children.count; i--;) {
		if (waitpid(runtime->children.items[i], NULL, WNOHANG))
			vector_splice(&runtime->children, i, 1, 0);
	}
}

/* It changes at a leap second, and when a time daemon first sets it. */
static void update_tai_offset(struct script_state *state)
{
	uint64_t offset = clock_tai_offset();

	if (state->tai_offset_ns != offset)
		__atomic_store_n(&state->tai_offset_ns, offset, __ATOMIC_RELAXED);
}

void runtime_drain(struct runtime *runtime)
{
	update_tai_offset(runtime->shared.state);
	printer_drain(runtime);
	report_event_errors(runtime);
	end_if_failed(runtime);
	printer_flush(runtime);
	reap_children(runtime);
}

void runtime_run(struct runtime *runtime, const struct ir_handler *handler, size_t site_index)
{
	const struct global_plan *overflowed;

	runtime_drain(runtime);
	overflowed = store_enter(&runtime->store, handler);
	if (overflowed) {
		AUTO_FREE char *message = overflow_message(overflowed);

		runtime_fail(runtime, overflowed->written_at, message);
	}
	if (!overflowed || !runtime->has_failed)
		interpret_handler(runtime, handler, &handler->sites.items[site_index]);
	store_leave(&runtime->store);
	printer_flush(runtime);
}

void runtime_start_events(struct runtime *runtime)
{
	struct script_state *state = runtime->shared.state;

	update_tai_offset(state);
	__atomic_store_n(&state->is_running, !state->is_over, __ATOMIC_SEQ_CST);
}

void runtime_halt_events(struct runtime *runtime)
{
	__atomic_store_n(&runtime->shared.state->is_running, 0, __ATOMIC_SEQ_CST);
}

bool runtime_is_over(const struct runtime *runtime)
{
	return __atomic_load_n(&runtime->shared.state->is_over, __ATOMIC_RELAXED);
}

void runtime_stop_events(struct runtime *runtime)
{
	shared_stop(&runtime->shared);
	runtime_drain(runtime);
}

int runtime_descriptor(const struct runtime *runtime)
{
	return runtime->ring ? ring_buffer__epoll_fd(runtime->ring) : -1;
}

struct runtime_status runtime_status(const struct runtime *runtime)
{
	const struct script_state *state = runtime->shared.state;

	return (struct runtime_status){
		.is_over = state->is_over,
		.has_failed = runtime->has_failed,
		.output_error = runtime->output_error,
	};
}

/* Only an array that the script itself declared with % is expected to evict. */
static void report_evictions(const struct runtime *runtime)
{
	const struct warner *warner = &runtime->options.warnings;
	uint64_t calls = 0;

	vector_for_each(variable, &runtime->options.program->globals) {
		const struct global_plan *array = &runtime->plan.globals[(*variable)->index];
		const struct script_order *order =
			(const void *)((const char *)runtime->shared.state + array->state_offset);

		if (!(*variable)->wraps || array->sharing == SHARING_NONE || !order->evictions)
			continue;
		if ((*variable)->holds_calls)
			calls = MAX(calls, order->evictions);
		else if ((*variable)->position.source->is_library)
			warnf(warner,
			      "the library's array %s was full, and forgot its oldest %s\n"
			      "  raise -D MAXMAPENTRIES from %u",
			      (*variable)->name, text_count(order->evictions).text,
			      array->capacity);
	}
	if (calls)
		warnf(warner,
		      "@entry had to forget at least %s %s in progress, and skipped any that returned\n"
		      "  raise -D MAXACTIVE from %u",
		      text_count(calls).text, text_plural(calls, "call", "calls"),
		      runtime->options.limits.max_active);
}

static void report_collisions(const struct runtime *runtime)
{
	const struct warner *warner = &runtime->options.warnings;
	uint64_t ungated = runtime->shared.state->ungated;

	vector_for_each(variable, &runtime->options.program->globals) {
		uint64_t count = runtime->store.globals[(*variable)->index].kernel.collisions;

		if (count)
			warnf(warner,
			      "%s %s, an event changed %s between a timer's reading and changing it; "
			      "what the event left was kept\n"
			      "  for exact results, let events only add to it, and not read it",
			      text_count(count).text, text_plural(count, "time", "times"),
			      (*variable)->name);
	}
	if (ungated)
		warnf(warner,
		      "%s %s, a timer and an event could not wait for each other; "
		      "an update may have been lost",
		      text_count(ungated).text, text_plural(ungated, "time", "times"));
}

void runtime_report_losses(const struct runtime *runtime)
{
	const struct script_state *state = runtime->shared.state;
	const struct warner *warner = &runtime->options.warnings;
	uint64_t unreported = state->errors - runtime->reported_event_errors;

	if (state->dropped)
		warnf(warner,
		      "the output of %s %s was dropped, because it came faster than it was read\n"
		      "  print less, write to a file with -o, or raise -D MAXOUTPUTKB from %u",
		      text_count(state->dropped).text,
		      text_plural(state->dropped, "event", "events"),
		      runtime->options.limits.output_kib);
	if (state->skipped)
		warnf(warner, "%s %s skipped, having interrupted other handlers",
		      text_count(state->skipped).text,
		      text_plural(state->skipped, "event was", "events were"));
	if (state->unguarded)
		warnf(warner,
		      "%s %s could not get the lock on the globals in time, and went on without it\n"
		      "  ++, += and <<< are exact all the same",
		      text_count(state->unguarded).text,
		      text_plural(state->unguarded, "event", "events"));
	if (state->cut_strings)
		warnf(warner, "%s %s cut to %u bytes\n  raise -D MAXSTRINGLEN, up to %d",
		      text_count(state->cut_strings).text,
		      text_plural(state->cut_strings, "string was", "strings were"),
		      runtime->options.limits.max_string_bytes - 1, SCRIPT_TEXT_BYTES);
	report_collisions(runtime);
	report_evictions(runtime);
	if (unreported && runtime->options.limits.max_errors)
		warnf(warner, "%s more %s not shown", text_count(unreported).text,
		      text_plural(unreported, "error was", "errors were"));
}
