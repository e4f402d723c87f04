#include "binary/demangle.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "binary/demangler_limits.h"
#include "binary/plt.h"

enum {
	/* A pause of a virtual machine counts as CPU time, and may fall on any name once. */
	DEMANGLE_ATTEMPTS = 2,
};

struct output {
	char text[DEMANGLED_MAX_BYTES];
	size_t length;
	volatile bool timed_out;
	sigjmp_buf exit;
};

/* For the signal handler: the output of the name being demangled, or NULL. */
static _Thread_local struct output *volatile running;

/* Held while our SIGSEGV handler is installed. */
static pthread_mutex_t fault_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction usual_fault_action;

/* A short name can expand exponentially, so the demangler is aborted once the buffer is full. */
static void append_piece(const char *piece, size_t length, void *context)
{
	struct output *output = context;
	size_t kept = MIN(length, sizeof(output->text) - output->length);

	/* An empty piece may be NULL. */
	if (!length)
		return;
	memcpy(output->text + output->length, piece, kept);
	output->length += kept;
	if (output->length == sizeof(output->text))
		siglongjmp(output->exit, 1);
}

static void give_up(int signal_number)
{
	(void)signal_number;
	if (!running)
		return;
	running->timed_out = true;
	siglongjmp(running->exit, 1);
}

static void survive_fault(int signal_number)
{
	if (running)
		siglongjmp(running->exit, 1);
	sigaction(signal_number, &usual_fault_action, NULL);
	raise(signal_number);
}

/* Some names make the demangler loop for years without any output. It keeps its state on the
 * stack, so a timer can end that. */
static bool start_timer(timer_t *timer)
{
	struct sigaction action = { .sa_handler = give_up, .sa_flags = SA_NODEFER | SA_RESTART };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM };
	struct timespec allowed = clock_to_timespec(DEMANGLE_MAX_CPU_MS * NS_PER_MS);
	/* It repeats, since it may first fire before the demangler starts. */
	struct itimerspec limit = { .it_value = allowed, .it_interval = allowed };
	sigset_t signals;

	event._sigev_un._tid = gettid();
	sigemptyset(&signals);
	sigaddset(&signals, SIGVTALRM);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
	sigaction(SIGVTALRM, &action, NULL);
	if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, timer))
		return false;
	timer_settime(*timer, 0, &limit, NULL);
	return true;
}

/* Returns false if there is no output to use. */
static bool try_each_scheme(struct output *output, const char *name)
{
	/* Rust's older scheme is also valid C++, so it goes first. */
	if (rust_demangle_callback(name, 0, append_piece, output))
		return true;
	output->length = 0;
	return mangled_fits_the_stack(name) &&
	       cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append_piece, output);
}

static bool run_demanglers(struct output *output, const char *name)
{
	bool is_demangled;

	if (sigsetjmp(output->exit, false)) {
		is_demangled = output->length == sizeof(output->text);
	} else {
		running = output;
		is_demangled = try_each_scheme(output, name);
	}
	/* Before the frame that the handler would jump to is gone. */
	running = NULL;
	return is_demangled;
}

static bool demangle_in_time(struct output *output, const char *name)
{
	for (int attempt = 0; attempt < DEMANGLE_ATTEMPTS; attempt++) {
		bool is_demangled;
		timer_t timer;

		output->length = 0;
		output->timed_out = false;
		if (!start_timer(&timer))
			return false;
		is_demangled = run_demanglers(output, name);
		timer_delete(timer);
		if (!output->timed_out)
			return is_demangled;
	}
	return false;
}

/* Some names make the demangler dereference a null pointer. */
static bool demangle_safely(struct output *output, const char *name)
{
	const struct sigaction action = { .sa_handler = survive_fault, .sa_flags = SA_NODEFER };
	bool is_demangled;

	pthread_mutex_lock(&fault_lock);
	sigaction(SIGSEGV, &action, &usual_fault_action);
	is_demangled = demangle_in_time(output, name);
	sigaction(SIGSEGV, &usual_fault_action, NULL);
	pthread_mutex_unlock(&fault_lock);
	return is_demangled;
}

static void append_demangled(struct buffer *text, const char *name)
{
	bool is_mangled = text_starts_with(name, "_Z") || text_starts_with(name, "_R") ||
			  text_starts_with(name, "_GLOBAL_");
	size_t length = strlen(name);
	struct output output;

	if (is_mangled && length <= MANGLED_MAX_BYTES && demangle_safely(&output, name))
		buffer_append(text, output.text, output.length);
	else
		buffer_append(text, name, MIN(length, DEMANGLED_MAX_BYTES));
	if (text->count == DEMANGLED_MAX_BYTES)
		buffer_printf(text, "…");
}

static char *demangle_one(const char *name)
{
	/* ThinLTO adds this to the local functions that it exports, with a number for each build.
	 */
	const char *dropped = strstr(name, ".llvm.");
	const char *kept = text_ends_with(name, PLT_SUFFIX) ? PLT_SUFFIX : "";
	size_t length = dropped ? (size_t)(dropped - name) : strlen(name) - strlen(kept);
	AUTO_FREE char *bare = must_format("%.*s", (int)length, name);
	struct buffer text = { 0 };

	append_demangled(&text, bare);
	buffer_printf(&text, "%s", kept);
	return buffer_text(&text);
}

char *demangle(const char *name)
{
	AUTO_FREE char *first = NULL;
	struct buffer text = { 0 };
	size_t count = 0;

	if (!strchr(name, FOLDED_SEPARATOR))
		return demangle_one(name);
	for (size_t taken = 0; *name && taken <= FOLDED_MAX_NAMES; taken++) {
		const char *end = strchrnul(name, FOLDED_SEPARATOR);
		AUTO_FREE char *linked = must_format("%.*s", (int)(end - name), name);
		AUTO_FREE char *plain = demangle_one(linked);

		name = end + (*end != 0);
		/* Overloads and a template's instances may well read the same. */
		if (!first)
			first = must_strdup(plain);
		else if (strcmp(first, plain) != 0)
			buffer_printf(&text, "%s%s | %s", count ? "" : "[folded] ",
				      count ? "" : first, taken < FOLDED_MAX_NAMES ? plain : "…");
		count = text.count;
	}
	if (!count)
		buffer_printf(&text, "%s", first);
	if (text.count > DEMANGLED_MAX_BYTES) {
		text.count = DEMANGLED_MAX_BYTES;
		buffer_printf(&text, "…");
	}
	return buffer_text(&text);
}
