/* A host that knows nothing of libbpfprof. The plug-in's last detach writes the trace.
 *
 *   cc plugin_host.c -o plugin_host
 *   BPFPROF_TRACE=1 BPFPROF_TRACE_PATH=plugin.pftrace ./plugin_host ./plugin.so
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

enum {
	BLOCKS = 100,
	BLOCK_SAMPLES = 256,
};

static void *run_audio(void *plugin)
{
	void (*process)(float *, size_t) = dlsym(plugin, "plugin_process");
	float samples[BLOCK_SAMPLES] = { 0 };

	for (int block = 0; block < BLOCKS; block++)
		process(samples, BLOCK_SAMPLES);
	return NULL;
}

static void call(void *plugin, const char *name)
{
	void (*function)(void) = dlsym(plugin, name);

	function();
}

int main(int argc, char **argv)
{
	void *plugin = dlopen(argc > 1 ? argv[1] : "./plugin.so", RTLD_NOW);
	pthread_t audio;

	if (!plugin) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	call(plugin, "plugin_open");
	if (!pthread_create(&audio, NULL, run_audio, plugin))
		pthread_join(audio, NULL);
	call(plugin, "plugin_close");
	return dlclose(plugin);
}
