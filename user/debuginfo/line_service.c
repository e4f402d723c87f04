#include "debuginfo/line_service.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "debuginfo/debug_module.h"

/* A recording this short has too few samples to justify doubling its time to read libc's lines. */
#define SHORT_RECORDING_NS (50 * NS_PER_MS)
#define FINISH_TIMEOUT_NS (3 * NS_PER_SECOND)
#define IDLE_READER_NS (5 * NS_PER_SECOND)
#define IDLE_PRIORITY_TIMEOUT_NS NS_PER_SECOND
#define IDLE_MODULE_NS (10 * NS_PER_SECOND)

enum {
	/* Of each kind: those that download cannot hold up those that do not. */
	MAX_READERS = 4,
	/* A module's reader is restarted only after this many times what it takes to start. */
	RESTART_PAUSE_FACTOR = 10,
	MAX_CLOSED_MODULES = 64,
	MAX_KEPT_ANSWERS = 50000,
	MAX_WARNINGS = 5,
	MAX_PATHS_LISTED = 3,
	BUSY_POLL_MS = 25,
	IDLE_POLL_MS = 1000,
};

struct line_service {
	struct source_finder finder;
	const struct warner *warner;
	uint64_t started;
	int wake_fd;
	pthread_t thread;
	bool is_running;

	/* Used only by the service's thread. */
	struct debug_reply reply;
	struct interner warnings;

	/* Guards the rest, and the modules. It is never held while waiting for anything. */
	pthread_mutex_t lock;
	pthread_cond_t progress;
	/* By the hash of their ids. */
	struct hash_map by_id;
	/* Only the thread removes any. */
	VECTOR(struct debug_module *) modules;
	size_t open_modules;
	bool is_finishing;
	bool skips_costly;
	bool is_stopping;
};

static uint64_t key_of(const struct module_id *id)
{
	return hash_bytes(id->bytes, id->length, 0);
}

static struct debug_module *module_with_id(struct line_service *service, const struct module_id *id)
{
	return hash_map_get_pointer(&service->by_id, key_of(id));
}

/* The service's thread. It holds the lock, except in the functions that drop it. */

/* Drops the lock. `module` may be NULL. */
static void warn_about(struct line_service *service, const struct debug_module *module,
		       const char *text)
{
	AUTO_FREE char *shown = text_printable(text);
	AUTO_FREE char *warning =
		module ? must_format("%s: %s", module->path, shown) : must_strdup(shown);
	size_t warning_count = service->warnings.strings.count;

	if (warning_count > MAX_WARNINGS ||
	    interner_add_text(&service->warnings, warning) <= warning_count)
		return;
	pthread_mutex_unlock(&service->lock);
	warnf(service->warner, "%s",
	      warning_count < MAX_WARNINGS ? warning
					   : "more files lack some lines; they are not listed");
	pthread_mutex_lock(&service->lock);
}

/* Drops the lock. */
static int stop_reader(struct line_service *service, struct debug_module *module)
{
	int status;

	module->asked = 0;
	pthread_mutex_unlock(&service->lock);
	status = debug_reader_stop(&module->reader);
	pthread_mutex_lock(&service->lock);
	return status;
}

/* Drops the lock. */
static void give_up(struct line_service *service, struct debug_module *module, const char *why)
{
	if (why)
		warn_about(service, module, why);
	service->open_modules -= !module->is_closed;
	debug_module_close(module);
	module->last_active = clock_now();
	stop_reader(service, module);
}

static void explain_end(struct line_service *service, struct debug_module *module)
{
	int signal_number = WTERMSIG(stop_reader(service, module));
	AUTO_FREE char *why = must_format(
		"its DWARF is broken or too large (%s), so lines and inlined calls are missing",
		signal_number == SIGPROF ? "reading it took a minute"
		: signal_number          ? text_signal(signal_number).text
					 : "out of memory");

	give_up(service, module, why);
}

static void take_replies(struct line_service *service, struct debug_module *module)
{
	struct debug_reply *reply = &service->reply;
	bool is_alive = debug_reader_receive(&module->reader);
	size_t answered = 0;
	bool is_done = false;

	if (debug_module_is_stale(module)) {
		give_up(service, module, "its file was overwritten, so some lines are missing");
		return;
	}
	while (!is_done && debug_reader_take(&module->reader, reply)) {
		if (reply->type == DEBUG_REPLY_WARNING)
			warn_about(service, module, reply->warning);
		else if (reply->type == DEBUG_REPLY_SERVER_FAULT)
			warn_about(service, NULL, reply->warning);
		else if (reply->type == DEBUG_REPLY_ANSWER && answered < module->asked)
			debug_module_answer(module, module->pending.items[answered++],
					    &reply->source);
		else
			is_done = true;
	}
	vector_splice(&module->pending, 0, answered, 0);
	module->asked -= answered;
	module->last_active = clock_now();
	if (answered && !module->start_up_ns)
		module->start_up_ns = module->last_active - module->reader_started;
	if (is_done)
		give_up(service, module, NULL);
	else if (!is_alive)
		explain_end(service, module);
}

/* Drops the lock. At the limit, stops the reader that has been idle longest. */
static bool free_reader_slot(struct line_service *service, bool downloads)
{
	struct debug_module *idlest = NULL;
	size_t count = 0;

	vector_for_each(entry, &service->modules) {
		struct debug_module *module = *entry;

		if (!module->reader.pid || module->files.wants_download != downloads)
			continue;
		count++;
		if (!module->pending.count &&
		    (!idlest || module->last_active < idlest->last_active))
			idlest = module;
	}
	if (count >= MAX_READERS && idlest)
		stop_reader(service, idlest);
	return count < MAX_READERS || idlest;
}

static bool may_start(const struct line_service *service, const struct debug_module *module)
{
	uint64_t now = clock_now();

	if (service->is_finishing)
		return true;
	if (module->files.is_costly && now < service->started + SHORT_RECORDING_NS)
		return false;
	return now >= module->last_active + RESTART_PAUSE_FACTOR * module->start_up_ns;
}

/* Drops the lock. */
static void start_reader(struct line_service *service, struct debug_module *module)
{
	struct error err;
	int result;

	module->reader_started = clock_now();
	module->start_up_ns = 0;
	pthread_mutex_unlock(&service->lock);
	result = debug_reader_start(&module->reader, &module->files, &err);
	pthread_mutex_lock(&service->lock);
	if (result)
		give_up(service, module, err.message);
}

static enum reader_priority priority_of(const struct line_service *service,
					const struct debug_module *module)
{
	bool is_late = module->pending.count &&
		       clock_now() > module->busy_since + IDLE_PRIORITY_TIMEOUT_NS;

	if (service->is_finishing)
		return READER_FOREGROUND;
	return is_late ? READER_BACKGROUND : READER_IDLE;
}

static void advance(struct line_service *service, struct debug_module *module)
{
	uint64_t timeout = MAX(IDLE_READER_NS, RESTART_PAUSE_FACTOR * module->start_up_ns);

	if (module->is_closed)
		return;
	if ((!module->users && !module->pending.count) ||
	    (service->skips_costly && module->files.is_costly))
		give_up(service, module, NULL);
	else if (module->reader.pid && !module->pending.count &&
		 clock_now() > module->last_active + timeout)
		stop_reader(service, module);
	else if (!module->reader.pid && module->pending.count && may_start(service, module) &&
		 free_reader_slot(service, module->files.wants_download))
		start_reader(service, module);

	debug_reader_set_priority(&module->reader, priority_of(service, module));
	if (module->reader.pid && module->pending.count && !module->asked) {
		module->asked = MIN(module->pending.count, DEBUG_READER_MAX_OFFSETS);
		debug_reader_ask(&module->reader, module->pending.items, module->asked);
	}
}

/* The answers of programs that have ended are kept a while, for consumers that lag. */
static void drop_old_modules(struct line_service *service)
{
	size_t closed = service->modules.count - service->open_modules;
	size_t kept = 0;

	vector_for_each(entry, &service->modules) {
		struct debug_module *module = *entry;

		if (closed > MAX_CLOSED_MODULES && module->is_closed && !module->users &&
		    !service->is_finishing && clock_now() > module->last_active + IDLE_MODULE_NS) {
			closed--;
			hash_map_remove(&service->by_id, key_of(&module->id));
			debug_module_free(module);
		} else {
			service->modules.items[kept++] = module;
		}
	}
	service->modules.count = kept;
}

/* Drops the lock. */
static void wait_for_replies(struct line_service *service)
{
	struct pollfd watched[2 * MAX_READERS + 1] = { { service->wake_fd, POLLIN, 0 } };
	struct debug_module *modules[ARRAY_LENGTH(watched)];
	int timeout_ms = IDLE_POLL_MS;
	size_t count = 1;
	eventfd_t wakes;

	vector_for_each(entry, &service->modules) {
		if ((*entry)->reader.pid) {
			modules[count] = *entry;
			watched[count++] = (struct pollfd){ (*entry)->reader.channel, POLLIN, 0 };
		} else if ((*entry)->pending.count) {
			timeout_ms = BUSY_POLL_MS;
		}
	}
	pthread_mutex_unlock(&service->lock);
	if (poll(watched, count, timeout_ms) > 0 && watched[0].revents)
		eventfd_read(service->wake_fd, &wakes);
	pthread_mutex_lock(&service->lock);
	for (size_t index = 1; index < count; index++) {
		if (watched[index].revents)
			take_replies(service, modules[index]);
	}
}

static void *run_service(void *context)
{
	struct line_service *service = context;

	pthread_mutex_lock(&service->lock);
	while (!service->is_stopping) {
		for (size_t index = 0; index < service->modules.count; index++)
			advance(service, service->modules.items[index]);
		drop_old_modules(service);
		pthread_cond_broadcast(&service->progress);
		wait_for_replies(service);
	}
	for (size_t index = 0; index < service->modules.count; index++)
		give_up(service, service->modules.items[index], NULL);
	pthread_mutex_unlock(&service->lock);
	return NULL;
}

/* The other threads. */

/* With the lock held. */
static enum source_answer ask(struct line_service *service, struct debug_module *module,
			      uint64_t offset)
{
	bool was_idle = module && !module->pending.count;
	enum source_answer answer = module ? debug_module_ask(module, offset) : SOURCE_NONE;

	if (was_idle && answer == SOURCE_PENDING) {
		module->busy_since = clock_now();
		eventfd_write(service->wake_fd, 1);
	}
	return answer;
}

void line_service_ask(struct line_service *service, const struct module_id *module, uint64_t offset)
{
	if (!service)
		return;
	pthread_mutex_lock(&service->lock);
	ask(service, module_with_id(service, module), offset);
	pthread_mutex_unlock(&service->lock);
}

static enum source_answer find_source(struct source_finder *finder, const struct module_id *id,
				      uint64_t offset, struct source *source)
{
	struct line_service *service = CONTAINER_OF(finder, struct line_service, finder);
	struct debug_module *module;
	enum source_answer answer;

	pthread_mutex_lock(&service->lock);
	module = module_with_id(service, id);
	answer = ask(service, module, offset);
	if (answer == SOURCE_FOUND && !debug_module_find(module, offset, source))
		answer = SOURCE_NONE;
	pthread_mutex_unlock(&service->lock);
	return answer;
}

static void free_service(struct source_finder *finder)
{
	struct line_service *service = CONTAINER_OF(finder, struct line_service, finder);

	line_service_stop(service);
	vector_for_each(module, &service->modules)
		debug_module_free(*module);
	vector_free(&service->modules);
	hash_map_free(&service->by_id);
	source_free(&service->reply.source);
	interner_free(&service->warnings);
	file_close(&service->wake_fd);
	free(service);
}

struct line_service *line_service_new(struct catalog *catalog, const struct warner *warner)
{
	struct line_service *service = must_calloc(1, sizeof(*service));
	struct error err;

	service->finder = (struct source_finder){ find_source, free_service };
	service->warner = warner;
	service->started = clock_now();
	service->wake_fd = eventfd(0, EFD_CLOEXEC);
	pthread_mutex_init(&service->lock, NULL);
	pthread_cond_init(&service->progress, NULL);
	if (service->wake_fd < 0)
		error_set(&err, errno, "%s", strerror(errno));
	else
		service->is_running = !thread_start(&service->thread, "bpfprof-lines", 0,
						    run_service, service, &err);
	if (!service->is_running) {
		warnf(warner, "there will be no source lines: %s", err.message);
		free_service(&service->finder);
		return NULL;
	}
	catalog->sources = &service->finder;
	return service;
}

void line_service_add(struct line_service *service, const struct module_id *id, const char *path,
		      struct debug_files *files)
{
	struct debug_module *module;
	bool is_short;

	pthread_mutex_lock(&service->lock);
	module = module_with_id(service, id);
	if (!module) {
		module = debug_module_new(id, path);
		hash_map_set_pointer(&service->by_id, key_of(id), module);
		vector_push(&service->modules, module);
	}
	module->users++;
	is_short = module->is_closed && file_count_is_high(service->open_modules);
	if (module->is_closed && !is_short && !service->is_stopping) {
		debug_module_open(module, files);
		service->open_modules++;
	} else {
		debug_files_close(files);
	}
	pthread_mutex_unlock(&service->lock);
	if (is_short)
		warnf(service->warner,
		      "too many files have debug information, and some get no "
		      "lines; raise ulimit -n, or add them with: bpfprof symbolize");
}

void line_service_release(struct line_service *service, const struct module_id *module)
{
	pthread_mutex_lock(&service->lock);
	module_with_id(service, module)->users--;
	pthread_mutex_unlock(&service->lock);
}

void line_service_forget(struct line_service *service)
{
	if (!service)
		return;
	pthread_mutex_lock(&service->lock);
	vector_for_each(module, &service->modules) {
		if (!(*module)->is_closed && !(*module)->pending.count &&
		    (*module)->states.count > MAX_KEPT_ANSWERS)
			debug_module_forget_answers(*module);
	}
	pthread_mutex_unlock(&service->lock);
}

/* With the lock held. */
static char *list_busy_modules(struct line_service *service)
{
	struct buffer paths = { 0 };
	size_t count = 0;

	vector_for_each(module, &service->modules) {
		if ((*module)->pending.count && count++ < MAX_PATHS_LISTED)
			buffer_printf(&paths, "%s%s", paths.count ? ", " : "", (*module)->path);
	}
	if (count > MAX_PATHS_LISTED)
		buffer_printf(&paths, " and %zu more", count - MAX_PATHS_LISTED);
	return count ? buffer_text(&paths) : NULL;
}

char *line_service_wait(struct line_service *service, uint64_t timeout_ns)
{
	uint64_t deadline_ns = clock_now() + timeout_ns;
	struct timespec deadline = clock_to_timespec(deadline_ns);
	char *busy;

	pthread_mutex_lock(&service->lock);
	service->is_finishing = true;
	eventfd_write(service->wake_fd, 1);
	while ((busy = list_busy_modules(service)) && clock_now() < deadline_ns) {
		free(busy);
		pthread_cond_clockwait(&service->progress, &service->lock, CLOCK_MONOTONIC,
				       &deadline);
	}
	pthread_mutex_unlock(&service->lock);
	return busy;
}

void line_service_finish(struct line_service *service, uint64_t recorded_ns)
{
	AUTO_FREE char *busy = NULL;

	if (!service)
		return;
	pthread_mutex_lock(&service->lock);
	service->skips_costly = recorded_ns < SHORT_RECORDING_NS;
	pthread_mutex_unlock(&service->lock);
	busy = line_service_wait(service, FINISH_TIMEOUT_NS);
	line_service_stop(service);
	if (busy)
		warnf(service->warner,
		      "stopped waiting for the debug information of %s; "
		      "add what is missing with: bpfprof symbolize FILE",
		      busy);
}

void line_service_stop(struct line_service *service)
{
	if (!service || !service->is_running)
		return;
	pthread_mutex_lock(&service->lock);
	service->is_stopping = true;
	pthread_mutex_unlock(&service->lock);
	eventfd_write(service->wake_fd, 1);
	pthread_join(service->thread, NULL);
	service->is_running = false;
}
