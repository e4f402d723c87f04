/* handoff pipe|tcp COUNT: COUNT times, the producer naps and then wakes the consumer, which it has
 * seen to be asleep. So each of the consumer's COUNT waits ends by the producer's hand. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "work.h"

static int channel[2];
static long count;
static atomic_int consumer_tid;
static atomic_long received;

FRAME void receive(void)
{
	char byte;

	must(read(channel[0], &byte, 1) == 1, "read");
	received++;
}

FRAME void *consumer(void *unused)
{
	prctl(PR_SET_NAME, "consumer");
	consumer_tid = gettid();
	while (received < count)
		receive();
	return unused;
}

/* The file names a system call only while the thread is asleep in it. */
static bool consumer_is_reading(void)
{
	char text[64] = "";
	int fd;

	snprintf(text, sizeof(text), "/proc/self/task/%d/syscall", consumer_tid);
	fd = open(text, O_RDONLY);
	if (fd < 0)
		return false;
	must(read(fd, text, sizeof(text) - 1) > 0, "read");
	close(fd);
	return text[0] != 'r' && number(text) == SYS_read;
}

FRAME void nap(void)
{
	usleep(2000);
	NO_TAIL_CALL();
}

FRAME void deliver(void)
{
	must(write(channel[1], "x", 1) == 1, "write");
}

static void connect_over_loopback(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr *generic = (struct sockaddr *)&address;
	socklen_t length = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	int on = 1;

	channel[1] = socket(AF_INET, SOCK_STREAM, 0);
	must(!bind(listener, generic, length) && !listen(listener, 1), "listen");
	must(!getsockname(listener, generic, &length) && !connect(channel[1], generic, length),
	     "connect");
	setsockopt(channel[1], IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	channel[0] = accept(listener, NULL, NULL);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	must(argc == 3, "usage");
	count = number(argv[2]);
	if (!strcmp(argv[1], "tcp"))
		connect_over_loopback();
	else
		must(!pipe(channel), "pipe");
	prctl(PR_SET_NAME, "producer");
	must(!pthread_create(&thread, NULL, consumer, NULL), "pthread_create");
	for (long sent = 0; sent < count; sent++) {
		do
			nap();
		while (received < sent || !consumer_is_reading());
		deliver();
	}
	pthread_join(thread, NULL);
	return 0;
}
