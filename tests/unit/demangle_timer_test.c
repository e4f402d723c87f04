/* The demangler's time limit, with its signal placed at each awkward moment. */
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "binary/demangler_limits.h"
#include "unit.h"

enum {
	PATIENCE_SECONDS = 60,
};

static bool pauses_in_demangler;
static bool pauses_before_demangler;
static bool fires_after_demangler;

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are the linker's. */
typeof(rust_demangle_callback) __real_rust_demangle_callback, __wrap_rust_demangle_callback;
typeof(timer_settime) __real_timer_settime, __wrap_timer_settime;
typeof(timer_delete) __real_timer_delete, __wrap_timer_delete;

int __wrap_rust_demangle_callback(const char *name, int options, demangle_callbackref callback,
				  void *context)
{
	if (pauses_in_demangler) {
		pauses_in_demangler = false;
		raise(SIGVTALRM);
	}
	return __real_rust_demangle_callback(name, options, callback, context);
}

int __wrap_timer_settime(timer_t timer, int flags, const struct itimerspec *limit,
			 struct itimerspec *old)
{
	int result = __real_timer_settime(timer, flags, limit, old);
	clock_t end = clock() + CLOCKS_PER_SEC / 1000 * 2 * DEMANGLE_MAX_CPU_MS;

	while (pauses_before_demangler && clock() < end)
		continue;
	return result;
}

int __wrap_timer_delete(timer_t timer)
{
	if (fires_after_demangler)
		raise(SIGVTALRM);
	return __real_timer_delete(timer);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void assert_demangles(bool *mishap, const char *name, const char *expected)
{
	AUTO_FREE char *shown = NULL;

	*mishap = true;
	alarm(PATIENCE_SECONDS);
	shown = demangle(name);
	alarm(0);
	*mishap = false;
	assert_string_equal(shown, expected);
}

TEST(a_name_is_tried_again_if_a_pause_used_up_its_time)
{
	assert_demangles(&pauses_in_demangler, "_ZN3app3runEv", "app::run");
}

TEST(a_timer_that_fires_before_the_demangler_starts_still_ends_a_loop)
{
	const char *looping = "_RNvMIC1aFGzzzzzzzzzz_EuEh1a";

	assert_demangles(&pauses_before_demangler, looping, looping);
}

TEST(a_timer_that_fires_after_the_demangler_has_finished_changes_nothing)
{
	assert_demangles(&fires_after_demangler, "_ZN3app3runEv", "app::run");
}
