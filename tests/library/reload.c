/* reload ROUNDS PLUGIN: loads the example plug-in, uses it on a thread that outlives it, and
 * unloads it. Prints what the process holds after ten rounds and after all. */
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>

#include "scenario.h"

static pthread_barrier_t barrier;
static void (*process)(float *, size_t);

static void *run_audio(void *unused)
{
	float sample = 0;

	for (pthread_barrier_wait(&barrier); process; pthread_barrier_wait(&barrier)) {
		process(&sample, 1);
		pthread_barrier_wait(&barrier);
	}
	return unused;
}

static void use_once(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	long threads;

	CHECK(plugin);
	((void (*)(void))dlsym(plugin, "plugin_open"))();
	threads = process_status("Threads:");
	process = dlsym(plugin, "plugin_process");
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	((void (*)(void))dlsym(plugin, "plugin_close"))();
	CHECK(!dlclose(plugin));
	CHECK(!dlopen(path, RTLD_NOW | RTLD_NOLOAD) &&
	      !dlopen("libbpfprof.so.1", RTLD_NOW | RTLD_NOLOAD));
	/* The timer was pending. A joined thread leaves the count a moment later. */
	while (process_status("Threads:") >= threads)
		sched_yield();
}

static void print_holdings(void)
{
	int first_free = open("/", O_RDONLY);

	close(first_free);
	printf("%ld %zu %d\n", process_status("VmSize:"), mallinfo2().uordblks, first_free);
}

int main(int argc, char **argv)
{
	pthread_t audio;

	CHECK(argc == 3);
	arguments = argv + 1;
	setvbuf(stdout, NULL, _IONBF, 0);
	pthread_barrier_init(&barrier, NULL, 2);
	audio = start_thread(run_audio, NULL);
	for (long round = 1; round <= number_argument(0); round++) {
		use_once(arguments[1]);
		if (round == 10)
			print_holdings();
	}
	print_holdings();
	process = NULL;
	pthread_barrier_wait(&barrier);
	return pthread_join(audio, NULL);
}
