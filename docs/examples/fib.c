/* Traces every call of a recursive function. Open the trace at https://ui.perfetto.dev.
 *
 *   cc -O2 -finstrument-functions fib.c $(pkg-config --cflags --libs bpfprof) -o fib
 *   ./fib 20 fib.pftrace
 */
#include <bpfprof.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long fib(long n)
{
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

int main(int argc, char **argv)
{
	long n = argc > 1 ? strtol(argv[1], NULL, 10) : 20;
	const char *path = argc > 2 ? argv[2] : "fib.pftrace";
	struct bpfprof_result result = { .size = sizeof(result) };
	int error = bpfprof_start(NULL, path, 0);

	if (!error) {
		BPFPROF_ZONE("example", "compute");

		printf("fib(%ld) = %ld\n", n, fib(n));
	}
	if (!error)
		error = bpfprof_stop(&result);
	if (error) {
		fprintf(stderr, "cannot trace to %s: %s\n", path, strerror(-error));
		return 1;
	}
	printf("wrote %s: %" PRIu64 " events in %" PRIu64 " bytes, %" PRIu64 " dropped\n",
	       result.path, result.events, result.bytes, result.dropped);
	return 0;
}
