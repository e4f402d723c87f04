/* The program that format-1.data was recorded from. It causes every type of event.
 *
 * scene        draws three frames with a helper, overflows its ring, and runs `scene again`
 * scene nap    sleeps, to be attached to */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "lib/bpfprof.h"
#include "tests/workloads/work.h"

enum {
	FRAMES = 3,
	/* More than the ring has chunks. */
	CROWD = 17,
};

static int channel[2];
static pthread_barrier_t barrier;

static FRAME void *help(void *unused)
{
	char frame;

	prctl(PR_SET_NAME, "helper");
	while (read(channel[0], &frame, 1) == 1) {
		bpfprof_flow_end("scene", "job", frame);
		spin_ms(10);
	}
	return unused;
}

static FRAME void draw(char frame)
{
	bpfprof_zone zone = bpfprof_zone_begin("scene", "draw");

	spin_ms(20);
	bpfprof_counter("scene", "frames", frame + 0.5);
	bpfprof_flow_begin("scene", "job", frame);
	must(write(channel[1], &frame, 1) == 1, "write");
	bpfprof_zone_end(zone);
	usleep(15000);
	bpfprof_frame_mark("frame");
}

/* Code in no file, without a frame pointer: dec %rdi; jnz; ret. */
static FRAME void run_generated_code(void)
{
	static const char code[] = "\x48\xff\xcf\x75\xfb\xc3";
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(page != MAP_FAILED, "mmap");
	memcpy(page, code, sizeof(code));
	((void (*)(long))page)(40000000);
	NO_TAIL_CALL();
}

static void *join_crowd(void *unused)
{
	bpfprof_instant("scene", "arrival");
	pthread_barrier_wait(&barrier);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[CROWD];

	if (argc > 1)
		return strcmp(argv[1], "nap") ? 7 : (int)sleep(2);
	must(!pipe(channel) && !pthread_create(threads, NULL, help, NULL), "helper");
	for (int frame = 1; frame <= FRAMES; frame++)
		draw((char)frame);
	close(channel[1]);
	pthread_join(threads[0], NULL);
	run_generated_code();
	pthread_barrier_init(&barrier, NULL, CROWD);
	for (int index = 0; index < CROWD; index++)
		pthread_create(&threads[index], NULL, join_crowd, NULL);
	for (int index = 0; index < CROWD; index++)
		pthread_join(threads[index], NULL);
	return execl(argv[0], argv[0], "again", NULL);
}
