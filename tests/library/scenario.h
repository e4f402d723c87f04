/* A program of scenarios runs the one that its first argument names. */
#pragma once

#include <bpfprof.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define UNTRACED __attribute__((no_instrument_function))
#define APART __attribute__((noinline))

#define CHECK(condition)                                                                \
	do {                                                                            \
		if (!(condition)) {                                                     \
			fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
			_exit(1);                                                       \
		}                                                                       \
	} while (0)

/* clang-format off */
#define SCENARIO(function) { #function, function }
/* clang-format on */
#define RUN_SCENARIO(table, argv) run_scenario(table, sizeof(table) / sizeof((table)[0]), argv)

struct scenario {
	const char *name;
	void (*run)(void);
};

/* Those after the scenario's name. */
static char **arguments;

UNTRACED static inline int run_scenario(const struct scenario *table, size_t count, char **argv)
{
	arguments = argv + 2;
	for (size_t index = 0; index < count; index++) {
		if (!strcmp(table[index].name, argv[1])) {
			table[index].run();
			return 0;
		}
	}
	return 2;
}

UNTRACED static inline long number_argument(int index)
{
	return strtol(arguments[index], NULL, 10);
}

UNTRACED static inline uint64_t now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

UNTRACED static inline pthread_t start_thread(void *(*run)(void *), void *context)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, run, context));
	return thread;
}

UNTRACED static inline void await_child(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && !status);
}

/* Prints the result, as JSON. */
UNTRACED static inline void stop_and_print(void)
{
	struct bpfprof_result result;

	memset(&result, 0, sizeof(result));
	result.size = sizeof(result);
	CHECK(!bpfprof_stop(&result));
	printf("{\"path\": \"%s\", \"bytes\": %zu, \"events\": %zu, \"dropped\": %zu, "
	       "\"overflowed\": %zu}\n",
	       result.path, result.bytes, result.events, result.dropped, result.overflowed);
}

UNTRACED static inline long process_status(const char *key)
{
	FILE *file = fopen("/proc/self/status", "r");
	char line[256];
	long value = -1;

	while (fgets(line, sizeof(line), file)) {
		if (!strncmp(line, key, strlen(key)))
			value = strtol(line + strlen(key), NULL, 10);
	}
	fclose(file);
	return value;
}
