/* lookalikes ROUNDS: sleeps at one instruction and one stack depth, by paths that a stack cache
 * could confuse. Each path is known by its system call, or by what it reads. */
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "work.h"

enum {
	NAP_NS = 200000,
	SAME_DEPTH_BYTES = 8192,
};

struct channel {
	int read_end;
	int write_end;
};

static struct channel requests;
static char *stack_top;

/* nanosleep(time), ppoll(0, 0, time) or pselect6(0, 0, 0, 0, time): none reads the others. */
FRAME void nap(long call)
{
	struct timespec time = { 0, NAP_NS };

	syscall(call, call == SYS_nanosleep ? &time : NULL, NULL, call == SYS_ppoll ? &time : NULL,
		NULL, &time, NULL);
	NO_TAIL_CALL();
}

#define CALLER(name, call)      \
	FRAME void name(void)   \
	{                       \
		call;           \
		NO_TAIL_CALL(); \
	}

CALLER(by_nanosleep, nap(SYS_nanosleep))
CALLER(by_ppoll, nap(SYS_ppoll))
CALLER(by_pselect, nap(SYS_pselect6))

/* Whoever calls it, the stack pointer ends up the same. The array is never written, so it keeps
 * the return addresses of an earlier, deeper call. */
FRAME void pad_and_nap(long call)
{
	char padding[SAME_DEPTH_BYTES - (stack_top - (char *)__builtin_frame_address(0))];

	__asm__ volatile("" : : "r"(padding) : "memory");
	nap(call);
	NO_TAIL_CALL();
}

FRAME void detour(long call)
{
	char frame[1024];

	__asm__ volatile("" : : "r"(frame) : "memory");
	pad_and_nap(call);
	NO_TAIL_CALL();
}

FRAME void ask_and_read(struct channel *channel)
{
	uint64_t word;

	must(write(requests.write_end, channel, sizeof(*channel)) > 0, "write");
	must(read(channel->read_end, &word, sizeof(word)) > 0, "read");
}

static struct channel a_pipe, a_socket, a_counter, over_tcp, over_udp;

CALLER(from_pipe, ask_and_read(&a_pipe))
CALLER(from_socket, ask_and_read(&a_socket))
CALLER(from_eventfd, ask_and_read(&a_counter))
CALLER(from_tcp, ask_and_read(&over_tcp))
CALLER(from_udp, ask_and_read(&over_udp))

static struct channel loopback_channel(int type)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	struct channel channel = { socket(AF_INET, type, 0), socket(AF_INET, type, 0) };
	socklen_t length = sizeof(address);

	must(!bind(channel.read_end, (void *)&address, length) &&
		     !getsockname(channel.read_end, (void *)&address, &length) &&
		     (type == SOCK_DGRAM || !listen(channel.read_end, 1)) &&
		     !connect(channel.write_end, (void *)&address, length),
	     "loopback");
	if (type == SOCK_STREAM)
		channel.read_end = accept(channel.read_end, NULL, NULL);
	return channel;
}

static void *answer(void *unused)
{
	const uint64_t word = 1;
	struct channel channel;

	while (read(requests.read_end, &channel, sizeof(channel)) > 0) {
		usleep(NAP_NS / 1000);
		must(write(channel.write_end, &word, sizeof(word)) > 0, "write");
	}
	return unused;
}

/* In runs, so that most calls find their path in the cache and the others find a lookalike. */
static int choose(int among)
{
	static int last;

	if (random() % 8 == 0)
		last = (int)(random() % 15);
	return last % among;
}

FRAME void run_all(long rounds)
{
	void (*const naps[])(void) = { by_nanosleep, by_ppoll, by_pselect };
	void (*const reads[])(void) = { from_pipe, from_socket, from_eventfd, from_tcp, from_udp };
	void (*volatile const padded[])(long) = { detour, pad_and_nap };
	const long padded_calls[] = { SYS_nanosleep, SYS_ppoll };

	stack_top = __builtin_frame_address(0);
	for (long round = 0; round < rounds; round++)
		naps[choose(3)]();
	for (long round = 0; round < rounds; round++)
		reads[choose(5)]();
	for (long round = 0; round < rounds; round++) {
		int path = (int)(round / 4 % 2);

		padded[path](padded_calls[path]);
	}
}

int main(int argc, char **argv)
{
	cpu_set_t one_cpu;
	pthread_t answerer;

	must(argc == 2 && !pipe((int *)&requests) && !pipe((int *)&a_pipe) &&
		     !socketpair(AF_UNIX, SOCK_STREAM, 0, (int *)&a_socket),
	     "pipe");
	a_counter.read_end = a_counter.write_end = eventfd(0, 0);
	over_tcp = loopback_channel(SOCK_STREAM);
	over_udp = loopback_channel(SOCK_DGRAM);
	CPU_ZERO(&one_cpu);
	CPU_SET(sched_getcpu(), &one_cpu);
	sched_setaffinity(0, sizeof(one_cpu), &one_cpu);
	must(!pthread_create(&answerer, NULL, answer, NULL), "pthread_create");
	/* Gives the recorder stacks from which to learn the tables, and the time to. */
	run_all(30);
	hold();
	run_all(number(argv[1]));
	return 0;
}
