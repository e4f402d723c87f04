#include "cli/tracy_options.h"

#include <errno.h>

#include "base/clock.h"
#include "cli/values.h"
#include "target/invoker.h"

#define DEFAULT_TIMEOUT_NS (60 * NS_PER_SECOND)
#define DEFAULT_STALL_TIMEOUT_NS (10 * NS_PER_SECOND)

enum {
	DEFAULT_BACKLOG_BYTES = 32 << 20,
};

static struct tracy_request *request_of(void *settings)
{
	return &((struct recording_settings *)settings)->tracy;
}

static int parse_port(const char *text, uint16_t *port, struct error *err)
{
	uint64_t number = 0;

	if (parse_number(text, 1, UINT16_MAX, "8086", &number, err))
		return -err->code;
	*port = number;
	return 0;
}

static int set_port(void *settings, const char *value, struct error *err)
{
	return parse_port(value, &request_of(settings)->port, err);
}

static int set_host(void *settings, const char *value, struct error *err)
{
	request_of(settings)->host = value;
	return *value ? 0 : error_set(err, EINVAL, "the address is empty");
}

static int set_memory(void *settings, const char *value, struct error *err)
{
	return parse_mebibytes(value, &request_of(settings)->backlog_bytes, err);
}

static int set_patience(void *settings, const char *value, struct error *err)
{
	return parse_duration(value, &request_of(settings)->connect_timeout_ns, err);
}

const struct option tracy_options[] = {
	FLAG_OPTION(0, "tracy", "stream to the Tracy profiler, 0.13 or 0.14",
		    struct recording_settings, tracy.enabled),
	OPTION(0, "port", "N", "default TRACY_PORT, or the first free one of 8086 to 8105",
	       set_port),
	OPTION(0, "listen", "ADDR",
	       "admit whoever can connect there; by default only you, on 127.0.0.1", set_host),
	{ 0 },
};

const struct option live_tracy_options[] = {
	OPTION(0, "tracy-memory", "MIB", "for events that no viewer has taken yet (default 32)",
	       set_memory),
	OPTION(0, "tracy-wait", "TIME", "at the end, wait that long for a viewer (default 1m)",
	       set_patience),
	{ 0 },
};

int check_tracy_options(struct tracy_request *request, struct error *err)
{
	const char *variable = getenv("TRACY_PORT");
	struct invoker invoker;
	struct error cause;

	if (!request->enabled && (request->port || request->host || request->backlog_bytes ||
				  request->connect_timeout_ns))
		return error_set(err, EINVAL,
				 "--port, --listen, --tracy-memory and --tracy-wait need --tracy");
	if (request->enabled && !request->port && variable &&
	    parse_port(variable, &request->port, &cause))
		return error_set(err, cause.code, "TRACY_PORT: %s", cause.message);
	if (request->enabled) {
		invoker_find(&invoker);
		request->invoker = invoker.uid;
		invoker_free(&invoker);
	}
	if (!request->backlog_bytes)
		request->backlog_bytes = DEFAULT_BACKLOG_BYTES;
	request->stall_timeout_ns = request->connect_timeout_ns ? request->connect_timeout_ns
								: DEFAULT_STALL_TIMEOUT_NS;
	if (!request->connect_timeout_ns)
		request->connect_timeout_ns = DEFAULT_TIMEOUT_NS;
	return 0;
}
