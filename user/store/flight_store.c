/* The flight recorder: decides when the log in memory becomes a file.
 *
 * The recorder's thread only copies the log; a thread of its own takes the copy to the disk. */
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "store/capture_output.h"
#include "store/excerpt.h"
#include "store/flight_log.h"
#include "store/series.h"

/* What follows a stall often explains it. */
#define AFTERMATH_NS (250 * NS_PER_MS)
#define REQUEST_GAP_NS NS_PER_SECOND

/* A dump with several causes is named after the one that ranks highest. */
enum cause_rank {
	CAUSE_NONE,
	CAUSE_REQUEST,
	CAUSE_STALL,
	CAUSE_CRASH,
};

struct pending_dump {
	uint64_t due;
	enum cause_rank rank;
	char *cause;
	/* The longest stall, and the count of all. */
	uint64_t stall_start;
	uint64_t stall_end;
	uint64_t stalls;
	bool requested;
};

struct dump_job {
	struct series *series;
	struct series_file file;
	struct buffer contents;
	char *cause;
	uint64_t length_ns;
	pthread_t thread;
	bool running;
};

struct flight_store {
	struct store store;
	struct store_options options;
	struct series series;
	struct trigger_watch triggers;
	struct flight_log log;
	struct recording whole;
	struct arena arena;
	atomic_bool published;

	struct pending_dump pending;
	/* 0 before the first. */
	uint64_t last_dump;
	uint64_t stalls_passed_over;
	bool told_of_shortfall;
	struct dump_job job;

	pthread_mutex_t lock;
	char *request_cause;
	uint64_t request_time;
};

static struct flight_store *flight_of(struct store *store)
{
	return CONTAINER_OF(store, struct flight_store, store);
}

static int write_contents(struct output_file *output, const struct buffer *contents,
			  struct error *err)
{
	int result = file_write_all(output->fd, contents->items, contents->count);

	return result ? output_file_explain(output, -result, err) : 0;
}

static int write_unnamed(struct dump_job *job, struct error *err)
{
	if (series_file_open(job->series, &job->file, err))
		return -err->code;
	return write_contents(&job->file.output, &job->contents, err);
}

/* The oldest dump is deleted only after the new one is written, unless the disk is full. */
static int write_and_prune(struct dump_job *job, struct error *err)
{
	int result = write_unnamed(job, err);

	if (result && !file_is_out_of_space(result))
		return result;
	series_prune(job->series);
	if (!result)
		return 0;
	output_file_close(&job->file.output);
	return write_unnamed(job, err);
}

static void *write_dump(void *context)
{
	struct dump_job *job = context;
	const struct store_options *options = job->series->options;
	struct output_file *output = &job->file.output;
	struct error err;

	if (write_and_prune(job, &err)) {
		warnf(options->warner, "a dump is lost (%s): %s", job->cause, err.message);
	} else if (output_file_commit(output, false, &err)) {
		bool is_kept = output_file_rescue(output, &err);

		warnf(options->warner, "a dump is %s (%s): %s", is_kept ? "misnamed" : "lost",
		      job->cause, err.message);
	} else {
		AUTO_FREE char *shown = text_printable(job->file.path);

		warnf(options->announcer, "wrote %s (%s, the last %s): %s", shown,
		      text_size(job->contents.count).text, text_duration(job->length_ns).text,
		      job->cause);
	}
	series_file_close(&job->file);
	buffer_free(&job->contents);
	free(job->cause);
	return NULL;
}

static char *describe_dump(const struct flight_store *flight)
{
	const struct pending_dump *pending = &flight->pending;
	uint64_t start = flight_log_start(&flight->log);
	uint64_t others = pending->stalls - (pending->rank == CAUSE_STALL);
	struct buffer text = { 0 };

	buffer_printf(&text, "%s", pending->cause);
	if (pending->rank == CAUSE_STALL && pending->stall_start >= start)
		buffer_printf(&text, ", from %.3f s on",
			      (double)(pending->stall_start - start) / NS_PER_SECOND);
	if (others)
		buffer_printf(&text, "; %s other %s", text_count(others).text,
			      text_plural(others, "stall", "stalls"));
	return buffer_text(&text);
}

static void start_dump(struct flight_store *flight, uint64_t now)
{
	struct recording excerpt =
		excerpt_between(&flight->whole, flight_log_start(&flight->log), now);
	struct dump_job *job = &flight->job;
	AUTO_FREE char *note = NULL;
	struct error err;

	*job = (struct dump_job){ .series = &flight->series,
				  .cause = describe_dump(flight),
				  .length_ns = now - excerpt.start_ns };
	series_next(&flight->series, &job->file);
	series_label(&flight->series, &job->file, &excerpt);
	note = must_format("the flight recorder made dump %" PRIu64 ": %s", job->file.number,
			   job->cause);
	flight_log_add(&flight->log,
		       &(struct event){ .type = EVENT_NOTE, .time = now, .note = note });
	capture_writer_flush(flight->log.writer);
	flight_log_dump(&flight->log, &excerpt, &job->contents);
	job->running = !thread_start(&job->thread, "bpfprof-dump", 0, write_dump, job, &err);
	if (!job->running)
		write_dump(job);
	free(flight->pending.cause);
	flight->pending = (struct pending_dump){ 0 };
	flight->last_dump = now;
}

static void wait_for_job(struct dump_job *job)
{
	if (job->running)
		pthread_join(job->thread, NULL);
	job->running = false;
}

static void dump_if_due(struct flight_store *flight, uint64_t now)
{
	uint64_t patience = MIN(EXCERPT_LINES_TIMEOUT_NS, flight->log.window_ns / 8);
	struct dump_job *job = &flight->job;

	job->running = job->running && pthread_tryjoin_np(job->thread, NULL);
	if (!flight->pending.rank || now < flight->pending.due || job->running)
		return;
	capture_writer_flush(flight->log.writer);
	if (!capture_writer_awaits_lines(flight->log.writer) ||
	    now >= flight->pending.due + patience)
		start_dump(flight, now);
}

/* Returns whether the dump is now named after this cause. */
static bool schedule(struct pending_dump *pending, enum cause_rank rank, uint64_t due,
		     const char *cause)
{
	pending->due = pending->rank ? MIN(pending->due, due) : due;
	if (rank <= pending->rank)
		return false;
	pending->rank = rank;
	free(pending->cause);
	pending->cause = must_strdup(cause);
	return true;
}

static uint64_t earliest_dump(const struct flight_store *flight, uint64_t time, uint64_t gap)
{
	return flight->last_dump ? MAX(time, flight->last_dump + gap) : time;
}

/* A stall inside --trigger-gap is dumped when the gap ends, if the log will still hold it. */
static void take_stall(struct trigger_watch *watch, const struct stall *stall)
{
	struct flight_store *flight = CONTAINER_OF(watch, struct flight_store, triggers);
	struct pending_dump *pending = &flight->pending;
	uint64_t window = flight->log.window_ns;
	uint64_t due = earliest_dump(flight, stall->end + MIN(AFTERMATH_NS, window / 8),
				     flight->options.request->trigger_gap_ns);

	if (due > stall->end + window / 2 && !pending->rank) {
		flight->stalls_passed_over++;
		return;
	}
	pending->stalls++;
	if (pending->rank == CAUSE_STALL &&
	    stall->end - stall->start > pending->stall_end - pending->stall_start)
		pending->rank = CAUSE_REQUEST;
	if (!schedule(pending, CAUSE_STALL, due, stall->description))
		return;
	pending->stall_start = stall->start;
	pending->stall_end = stall->end;
}

static bool is_crash(const struct event *event)
{
	static const int signals[] = { SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP, SIGSYS };

	if (event->type != EVENT_END || !WIFSIGNALED(event->end.status))
		return false;
	for (size_t index = 0; index < ARRAY_LENGTH(signals); index++) {
		if ((int)WTERMSIG(event->end.status) == signals[index])
			return true;
	}
	return false;
}

static void take_crash(struct flight_store *flight, const struct event *event)
{
	AUTO_FREE char *name = text_printable(event->thread->name);
	AUTO_FREE char *cause =
		must_format("%s (pid %u) crashed with %s", name, event->thread->process->pid,
			    text_signal(WTERMSIG(event->end.status)).text);
	uint64_t window = flight->log.window_ns;
	uint64_t gap = MIN(flight->options.request->trigger_gap_ns, window / 2);

	schedule(&flight->pending, CAUSE_CRASH,
		 earliest_dump(flight, event->time + MIN(AFTERMATH_NS, window / 2), gap), cause);
}

static void take_request(struct flight_store *flight, uint64_t now)
{
	pthread_mutex_lock(&flight->lock);
	if (flight->request_cause && flight->request_time <= now) {
		schedule(&flight->pending, CAUSE_REQUEST,
			 earliest_dump(flight, now, REQUEST_GAP_NS), flight->request_cause);
		flight->pending.requested = true;
		free(flight->request_cause);
		flight->request_cause = NULL;
	}
	pthread_mutex_unlock(&flight->lock);
}

static void request_dump(struct store *store, uint64_t time, const char *cause)
{
	struct flight_store *flight = flight_of(store);

	pthread_mutex_lock(&flight->lock);
	if (!flight->request_cause) {
		flight->request_cause = must_strdup(cause);
		flight->request_time = time;
	}
	pthread_mutex_unlock(&flight->lock);
}

/* A crash that ends the recording needs no dump beside the last one. */
static void stop(struct flight_store *flight, const struct event *event)
{
	take_request(flight, UINT64_MAX);
	wait_for_job(&flight->job);
	if (flight->pending.requested || flight->pending.stalls)
		start_dump(flight, event->time);
	wait_for_job(&flight->job);
	if (flight->stalls_passed_over)
		warnf(flight->options.warner,
		      "%s %s came too soon after a dump to get one; lower --trigger-gap to keep more",
		      text_count(flight->stalls_passed_over).text,
		      text_plural(flight->stalls_passed_over, "stall", "stalls"));
	flight->whole = recording_copy(event->recording, &flight->arena);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct flight_store *flight = CONTAINER_OF(sink, struct flight_store, store.live.sink);

	if (event->type == EVENT_START) {
		flight->whole = recording_copy(event->recording, &flight->arena);
	} else if (event->type == EVENT_STOP) {
		stop(flight, event);
	} else if (is_crash(event) && !flight->options.request->on_request_only) {
		take_crash(flight, event);
	}
	trigger_watch_add(&flight->triggers, event);
	flight_log_add(&flight->log, event);
}

static void advance(struct live_sink *live, uint64_t now)
{
	struct flight_store *flight = CONTAINER_OF(live, struct flight_store, store.live);

	trigger_watch_advance(&flight->triggers, now);
	take_request(flight, now);
	dump_if_due(flight, now);
	flight_log_advance(&flight->log, now);
	if (flight->log.fell_short && !flight->told_of_shortfall)
		warnf(flight->options.warner,
		      "the flight recorder's %s hold only the last %s; "
		      "raise --flight-memory, or try --cpu-only",
		      text_size(flight->log.max_bytes).text,
		      text_duration(now - flight_log_start(&flight->log)).text);
	flight->told_of_shortfall = flight->log.fell_short;
}

static bool flush(struct store *store)
{
	struct flight_store *flight = flight_of(store);

	capture_writer_flush(flight->log.writer);
	store->bytes = flight->log.bytes;
	return true;
}

static int publish(struct store *store, bool must_keep, struct error *err)
{
	(void)must_keep;
	(void)err;
	flight_of(store)->published = true;
	return 0;
}

static int open_last_dump(const struct flight_store *flight, struct output_file *output,
			  struct error *err)
{
	const struct store_options *options = &flight->options;

	return capture_output_open(output, options->request->path, options->invoker,
				   options->warner, err);
}

/* The last dump may hold the crash, so the restarts that follow must not push it out. */
static int write_last_dump(struct flight_store *flight, struct series *endings, struct error *err)
{
	struct recording excerpt = excerpt_from(&flight->whole, flight_log_start(&flight->log));
	AUTO_BUFFER struct buffer contents = { 0 };
	struct series_file file;
	struct output_file *output = &file.output;
	bool failed;

	series_next(endings, &file);
	series_label(endings, &file, &excerpt);
	flight_log_dump(&flight->log, &excerpt, &contents);
	flight->store.bytes = contents.count;
	series_retire_ending(endings);
	series_prune(endings);
	failed = open_last_dump(flight, output, err) || write_contents(output, &contents, err);
	if (!failed && output_file_commit(output, true, err)) {
		output_file_rescue(output, err);
		failed = true;
	}
	series_file_close(&file);
	return failed ? -err->code : 0;
}

static int complete(struct store *store, struct error *err)
{
	struct flight_store *flight = flight_of(store);
	struct series endings;
	int result;

	if (!flight->published || flight->options.request->on_request_only)
		return 0;
	series_open_endings(&endings, &flight->options);
	result = write_last_dump(flight, &endings, err);
	series_close(&endings);
	return result;
}

static void free_store(struct store *store)
{
	struct flight_store *flight = flight_of(store);

	wait_for_job(&flight->job);
	series_close(&flight->series);
	flight_log_free(&flight->log);
	trigger_watch_free(&flight->triggers);
	arena_free(&flight->arena);
	free(flight->pending.cause);
	free(flight->request_cause);
	free(flight);
}

/* A read-only directory must fail at the start, not at the first dump. */
static int check_writable(const struct flight_store *flight, struct error *err)
{
	struct output_file output;
	int result = open_last_dump(flight, &output, err);

	output_file_close(&output);
	return result ? result : capture_output_guard(flight->options.request->path, err);
}

struct store *flight_store_open(const struct store_options *options, struct error *err)
{
	struct flight_store *flight = must_calloc(1, sizeof(*flight));
	const struct store_request *request = options->request;

	flight->options = *options;
	flight->store = (struct store){
		.live = { { add_event }, advance },
		.flush = flush,
		.publish = publish,
		.dump = request_dump,
		.complete = complete,
		.free = free_store,
	};
	flight->triggers = (struct trigger_watch){ .triggers = &request->triggers,
						   .timeout_ns = request->flight_ns / 2,
						   .fire = take_stall };
	trigger_watch_init(&flight->triggers, options->catalog);
	flight->log = (struct flight_log){ .threads = &flight->triggers.threads,
					   .window_ns = request->flight_ns,
					   .max_bytes = request->flight_bytes };
	flight_log_open(&flight->log);
	pthread_mutex_init(&flight->lock, NULL);
	if (series_open(&flight->series, &flight->options, err) ||
	    (!request->on_request_only && check_writable(flight, err))) {
		free_store(&flight->store);
		return NULL;
	}
	return &flight->store;
}
