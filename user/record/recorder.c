#include "record/recorder.h"

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "binary/demangle.h"
#include "record/closing_notes.h"

/* With the drain's idle rounds on top, no event waits longer than a second. */
#define FLUSH_INTERVAL_NS (880 * NS_PER_MS)

struct recorder {
	struct recorder_options options;
	struct sink fan_out;
	/* The store first. */
	VECTOR(struct live_sink *) sinks;
	struct warner warner;
	int failure_fd;
	struct probe *probe;
	const struct target *target;
	pthread_t thread;
	bool running;

	/* The thread's own. */
	struct translator *translator;
	struct event_tally tally;
	uint64_t last_time;

	pthread_mutex_t lock;
	struct recorder_progress published;
	bool write_failed;
	struct recording recording;
	struct interner notes;
	size_t notes_sent;
};

static void fan_out(struct sink *sink, const struct event *event)
{
	struct recorder *recorder = CONTAINER_OF(sink, struct recorder, fan_out);
	struct event delayed;

	/* Per-task events run from before the recording's start. */
	if (event->time < recorder->last_time) {
		delayed = *event;
		delayed.time = recorder->last_time;
		event = &delayed;
	}
	recorder->last_time = event->time;
	event_tally_add(&recorder->tally, event);
	vector_for_each(live, &recorder->sinks)
		sink_add(&(*live)->sink, event);
}

static void advance(struct recorder *recorder, uint64_t now)
{
	recorder->last_time = MAX(now, recorder->last_time);
	vector_for_each(live, &recorder->sinks) {
		if ((*live)->advance)
			(*live)->advance(*live, recorder->last_time);
	}
}

static void add_note(void *context, const char *text)
{
	struct recorder *recorder = context;
	size_t known;
	bool is_new;

	pthread_mutex_lock(&recorder->lock);
	known = recorder->notes.strings.count;
	is_new = interner_add_text(&recorder->notes, text) > known;
	pthread_mutex_unlock(&recorder->lock);
	if (is_new)
		warnf(recorder->options.warner, "%s", text);
}

static const char *next_note(struct recorder *recorder)
{
	const char *note = NULL;

	pthread_mutex_lock(&recorder->lock);
	if (recorder->notes_sent < recorder->notes.strings.count)
		note = interner_bytes(&recorder->notes, ++recorder->notes_sent);
	pthread_mutex_unlock(&recorder->lock);
	return note;
}

static void send_notes(struct recorder *recorder)
{
	struct event event = { .type = EVENT_NOTE };

	while ((event.note = next_note(recorder)))
		sink_add(&recorder->fan_out, &event);
}

static void publish_progress(struct recorder *recorder, bool flush)
{
	struct store *store = recorder->options.store;
	bool failed = flush && !store->flush(store);

	pthread_mutex_lock(&recorder->lock);
	recorder->published = (struct recorder_progress){
		.samples = recorder->tally.samples,
		.switches = recorder->tally.switches,
		.lost = recorder->tally.lost,
		.bytes = store->bytes,
	};
	recorder->write_failed |= failed;
	pthread_mutex_unlock(&recorder->lock);
	if (failed)
		eventfd_write(recorder->failure_fd, 1);
}

static void send_stop(struct recorder *recorder)
{
	struct recording recording;
	struct event stop = { .type = EVENT_STOP, .recording = &recording };
	struct ended_recording ended = { &recording, recorder->target,
					 translator_tasks(recorder->translator),
					 recorder->options.catalog, &recorder->tally };

	pthread_mutex_lock(&recorder->lock);
	recording = recorder->recording;
	pthread_mutex_unlock(&recorder->lock);
	translator_finish(recorder->translator, &recording);
	give_closing_notes(&ended, &recorder->warner);
	send_notes(recorder);
	translator_add_totals(recorder->translator, &recording);
	recording.stacks_from_cache = probe_stack_cache_hits(recorder->probe);
	stop.time = recording.end_ns = MAX(recording.end_ns, recorder->last_time);
	sink_add(&recorder->fan_out, &stop);
}

static void *run_recorder(void *context)
{
	struct recorder *recorder = context;
	uint64_t next_flush = clock_now() + FLUSH_INTERVAL_NS;

	while (probe_deliver(recorder->probe, translator_listener(recorder->translator))) {
		bool flush = clock_now() >= next_flush;

		translator_advance(recorder->translator, probe_delivered_until(recorder->probe));
		send_notes(recorder);
		advance(recorder, probe_delivered_until(recorder->probe));
		if (flush) {
			next_flush = clock_now() + FLUSH_INTERVAL_NS;
			translator_tidy(recorder->translator);
		}
		publish_progress(recorder, flush);
	}
	send_stop(recorder);
	publish_progress(recorder, true);
	return NULL;
}

struct recorder *recorder_new(const struct recorder_options *options, struct error *err)
{
	struct recorder *recorder = must_calloc(1, sizeof(*recorder));

	recorder->options = *options;
	recorder->fan_out.add = fan_out;
	recorder->warner = (struct warner){ add_note, recorder };
	vector_push(&recorder->sinks, &options->store->live);
	for (struct live_sink *const *live = options->sinks; *live; live++)
		vector_push(&recorder->sinks, *live);
	pthread_mutex_init(&recorder->lock, NULL);
	recorder->failure_fd = eventfd(0, EFD_CLOEXEC);
	if (recorder->failure_fd >= 0)
		return recorder;
	error_set(err, errno, "cannot set up the recorder: %s", strerror(errno));
	recorder_free(recorder);
	return NULL;
}

const struct warner *recorder_warner(struct recorder *recorder)
{
	return &recorder->warner;
}

int recorder_start(struct recorder *recorder, struct probe *probe, const struct target *target,
		   const struct recording *recording, struct error *err)
{
	struct event start = { .type = EVENT_START,
			       .time = recording->start_ns,
			       .recording = recording };
	struct translator_options options = {
		.probe = probe,
		.target = target,
		.catalog = recorder->options.catalog,
		.sink = &recorder->fan_out,
		.no_lines = recorder->options.no_lines,
		.warner = &recorder->warner,
	};

	recorder->probe = probe;
	recorder->target = target;
	recorder->translator = translator_new(&options);
	sink_add(&recorder->fan_out, &start);
	send_notes(recorder);
	publish_progress(recorder, true);
	if (thread_start(&recorder->thread, "bpfprof-record", DEMANGLE_STACK_BYTES, run_recorder,
			 recorder, err))
		return -err->code;
	recorder->running = true;
	return 0;
}

struct recorder_progress recorder_progress(struct recorder *recorder)
{
	struct recorder_progress progress;

	pthread_mutex_lock(&recorder->lock);
	progress = recorder->published;
	pthread_mutex_unlock(&recorder->lock);
	return progress;
}

int recorder_failure_fd(const struct recorder *recorder)
{
	return recorder->failure_fd;
}

int recorder_check_writes(struct recorder *recorder, struct error *err)
{
	bool failed;

	pthread_mutex_lock(&recorder->lock);
	failed = recorder->write_failed;
	pthread_mutex_unlock(&recorder->lock);
	if (!failed)
		return 0;
	*err = recorder->options.store->failure;
	return -err->code;
}

void recorder_finish(struct recorder *recorder, const struct recording *outcome)
{
	pthread_mutex_lock(&recorder->lock);
	recorder->recording = *outcome;
	pthread_mutex_unlock(&recorder->lock);
	if (recorder->running)
		probe_stop(recorder->probe);
}

bool recorder_wait(struct recorder *recorder, uint64_t timeout_ns)
{
	struct timespec deadline = clock_to_timespec(clock_now() + timeout_ns);

	if (recorder->running &&
	    !pthread_clockjoin_np(recorder->thread, NULL, CLOCK_MONOTONIC, &deadline))
		recorder->running = false;
	return !recorder->running;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	if (recorder->running)
		pthread_join(recorder->thread, NULL);
	translator_free(recorder->translator);
	vector_free(&recorder->sinks);
	file_close(&recorder->failure_fd);
	interner_free(&recorder->notes);
	free(recorder);
}
