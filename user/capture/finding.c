#include "capture/finding.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

static void append_number(struct buffer *set, const char *key, uint64_t number)
{
	AUTO_FREE char *digits = must_format("%" PRIu64, number);

	label_set_append(set, key, digits);
}

void finding_encode(const struct finding *finding, struct catalog *catalog, struct event *event)
{
	AUTO_BUFFER struct buffer set = { 0 };

	append_number(&set, "holders", finding->holder_count);
	for (size_t index = 0; index < MIN(finding->holder_count, FINDING_MAX_HOLDERS); index++) {
		append_number(&set, "holder_id", finding->holders[index].id);
		label_set_append(&set, "holder_name", finding->holders[index].name);
	}
	if (finding->is_writing)
		label_set_append(&set, "writing", "true");
	if (finding->is_deadlock)
		label_set_append(&set, "deadlock", "true");
	event->type = EVENT_VALUE;
	event->value.kind = VALUE_STILL_WAITING;
	event->value.amount = (int64_t)finding->waiters;
	event->labels = catalog_add_labels(catalog, slice_of(set.items, set.count));
	event->resource =
		catalog_add_resource(catalog, finding->resource.kind, finding->resource.name);
}

struct finding finding_decode(const struct catalog *catalog, const struct event *event)
{
	struct finding finding = {
		.waiter.id = event->thread->tid,
		.waiters = event->value.amount,
		.resource = catalog_resource(catalog, event->resource),
	};
	struct finding_task *holder = finding.holders;

	memcpy(finding.waiter.name, event->thread->name, THREAD_NAME_BYTES);
	catalog_for_each_label(label, catalog, event->labels) {
		finding.is_writing |= !strcmp(label.key, "writing");
		finding.is_deadlock |= !strcmp(label.key, "deadlock");
		if (!strcmp(label.key, "holders"))
			finding.holder_count = strtoull(label.value, NULL, 10);
		if (holder == finding.holders + FINDING_MAX_HOLDERS)
			continue;
		if (!strcmp(label.key, "holder_id"))
			holder->id = strtoul(label.value, NULL, 10);
		if (!strcmp(label.key, "holder_name"))
			snprintf(holder++->name, THREAD_NAME_BYTES, "%s", label.value);
	}
	return finding;
}

static void append_task(struct buffer *text, const struct finding_task *task, bool is_thread)
{
	text_append_printable(text, text_or_unnamed(task->name));
	buffer_printf(text, " (%s %u)", is_thread ? "tid" : "pid", task->id);
}

static void append_resource(struct buffer *text, const struct finding *finding)
{
	const struct resource *resource = &finding->resource;

	if (!strcmp(resource->kind, KIND_MUTEX)) {
		buffer_printf(text, "a mutex, held by ");
	} else if (!strcmp(resource->kind, KIND_PIPE)) {
		buffer_printf(text, finding->is_writing ? "room in " : "data in ");
		text_append_printable(text, text_starts_with(resource->name, "pipe:")
						    ? "a pipe"
						    : resource->name);
		buffer_printf(text, finding->is_writing ? ", not read by " : ", from ");
	} else {
		buffer_printf(text, "a lock on ");
		text_append_printable(text, resource->name);
		buffer_printf(text, ", held by ");
	}
}

static char *describe_wait(const struct finding *finding)
{
	AUTO_BUFFER struct buffer text = { 0 };

	append_task(&text, &finding->waiter, true);
	if (finding->waiters > 1)
		buffer_printf(&text, " and %" PRIu64 " more", finding->waiters - 1);
	buffer_printf(&text, " for ");
	append_resource(&text, finding);
	if (!finding->holder_count)
		buffer_printf(&text, "a process that bpfprof cannot see");
	for (size_t index = 0; index < MIN(finding->holder_count, FINDING_MAX_HOLDERS); index++) {
		buffer_printf(&text, "%s", index ? ", " : "");
		append_task(&text, &finding->holders[index],
			    !strcmp(finding->resource.kind, KIND_MUTEX));
	}
	if (finding->holder_count > FINDING_MAX_HOLDERS)
		buffer_printf(&text, " and %" PRIu64 " more",
			      finding->holder_count - FINDING_MAX_HOLDERS);
	buffer_printf(&text, "%s", finding->is_deadlock ? ": a deadlock" : "");
	return must_strdup(buffer_text(&text));
}

char *finding_describe(const struct catalog *catalog, const struct event *event)
{
	struct finding finding;

	/* Format 1 stored the sentence. */
	if (event->type == EVENT_NOTE && text_starts_with(event->note, FINDING_NOTE_PREFIX))
		return text_printable(event->note + strlen(FINDING_NOTE_PREFIX));
	if (event_is_value(event, VALUE_UNLISTED_WAITS))
		return must_format("others, for %" PRId64 " more; choose threads with -t",
				   event->value.amount);
	if (!event_is_value(event, VALUE_STILL_WAITING))
		return NULL;
	finding = finding_decode(catalog, event);
	return describe_wait(&finding);
}
