/* A plug-in that traces itself, and can still be unloaded. See plugin_host.c.
 *
 *   cc -shared -fPIC plugin.c $(pkg-config --cflags --libs bpfprof) -o plugin.so
 */
#include <bpfprof.h>

/* Each instance holds an attachment. Neither of these belongs on the audio thread. */
void plugin_open(void)
{
	bpfprof_attach();
}

void plugin_close(void)
{
	bpfprof_detach();
}

void plugin_process(float *samples, size_t count)
{
	BPFPROF_ZONE("audio", "process");
	float peak = 0;

	for (size_t index = 0; index < count; index++) {
		samples[index] = 0.5F * samples[index] + 0.25F;
		if (samples[index] > peak)
			peak = samples[index];
	}
	bpfprof_counter("audio", "peak", peak);
	bpfprof_frame_mark("block");
}
