/* slow_frame: a game of ten frames, each with one event of each kind. The fifth takes 250 ms. */
#include "lib/bpfprof.h"
#include "work.h"

int main(void)
{
	bpfprof_zone game = bpfprof_zone_begin("main", "game");

	for (int frame = 0; frame < 10; frame++) {
		bpfprof_zone render = bpfprof_zone_begin("video", "render");

		if (frame == 4)
			usleep(250 * 1000);
		bpfprof_zone_end(render);
		bpfprof_counter("video", "sprites", frame + 0.5);
		bpfprof_instant("video", "presented");
		bpfprof_frame_mark(NULL);
		bpfprof_frame_mark("audio");
	}
	return bpfprof_zone_end(game);
}
