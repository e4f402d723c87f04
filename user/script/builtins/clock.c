/* Clocks and random numbers. */
#include <sys/random.h>
#include <time.h>

#include "base/clock.h"
#include "script/builtins/row.h"

static bool interpret_kernel_time(struct builtin_call *call)
{
	return give_number(call, (int64_t)clock_now() - call->interpreter->runtime->namespace_ns);
}

static bool interpret_unix_time(struct builtin_call *call)
{
	return give_number(call, (int64_t)clock_unix_now());
}

static struct location generate_unix_time(struct generator *generator, const struct ir_node *call)
{
	generate_helper_call(generator, call);
	load_number(generator, R1, IN_STATE(tai_offset_ns));
	emit_operation(generator->code, BPF_SUB, R0, R1);
	return NO_LOCATION;
}

static bool interpret_date(struct builtin_call *call)
{
	bool is_local = call->builtin->variant;
	time_t seconds = call->arguments[0].number;
	struct tm parts;
	char text[64];

	if (!(is_local ? localtime_r : gmtime_r)(&seconds, &parts))
		return give_text(call, seconds < 0 ? "a long, long time ago..."
						   : "far far in the future...");
	strftime(text, sizeof(text), "%a %b %e %H:%M:%S %Y", &parts);
	give_text(call, text);
	if (is_local)
		buffer_printf(&call->text, " %s", parts.tm_zone);
	return true;
}

static bool interpret_random(struct builtin_call *call)
{
	uint32_t bits;

	return give_number(call, getrandom(&bits, sizeof(bits), GRND_INSECURE) > 0 ? bits : 0);
}

const struct builtin clock_builtins[] = {
	{ NUMBER("ktime_get_ns", ""), interpret_kernel_time, HELPER(BPF_FUNC_ktime_get_ns) },
	{ NUMBER("gettimeofday_ns", ""), interpret_unix_time, GENERATED(generate_unix_time),
	  .variant = BPF_FUNC_ktime_get_tai_ns },
	{ STRING("ctime", "l"), interpret_date, .method = METHOD_DEFERRED },
	{ STRING("tz_ctime", "l"), interpret_date, .method = METHOD_DEFERRED, .variant = true },
	{ NUMBER("__random", ""), interpret_random, HELPER(BPF_FUNC_get_prandom_u32) },
	{ .primitive.name = NULL },
};
