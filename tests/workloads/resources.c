/* Waits on one resource of each kind, which a second thread makes ready once the first is blocked.
 * Prints a line for each: a function on the stack, the resource's kind, and its name.
 * usage: resources [CONNECTIONS], which only makes that many short connections. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "work.h"

static sem_t request, gate;
static int to_release;
static enum {
	WRITE,
	UNLOCK,
	POST
} release;

static void await_sleep_of(pid_t tid)
{
	char text[512];

	for (;; usleep(200)) {
		int fd;

		snprintf(text, sizeof(text), "/proc/%d/syscall", tid);
		fd = open(text, O_RDONLY);
		must(read(fd, text, sizeof(text)) > 0, "read");
		close(fd);
		/* Otherwise it says "running". */
		if (*text != 'r')
			return;
	}
}

static void *serve(void *unused)
{
	for (uint64_t one = 1; !sem_wait(&request);) {
		await_sleep_of(getpid());
		if (release == WRITE)
			must(write(to_release, &one, sizeof(one)) > 0, "write");
		else if (release == UNLOCK)
			flock(to_release, LOCK_UN);
		else
			sem_post(&gate);
	}
	return unused;
}

static void ask(int how, int fd)
{
	release = how;
	to_release = fd;
	sem_post(&request);
}

INLINE void take(int fd)
{
	uint64_t word;

	must(read(fd, &word, sizeof(word)) > 0, "read");
}

#define READER(name)                             \
	FRAME static void name(int fd, int peer) \
	{                                        \
		ask(WRITE, peer);                \
		take(fd);                        \
	}

READER(in_tcp)
READER(in_tcp6)
READER(in_udp)
READER(in_unix)
READER(in_pipe)
READER(in_eventfd)

FRAME static void in_timerfd(void)
{
	int fd = timerfd_create(CLOCK_MONOTONIC, 0);

	timerfd_settime(
		fd, 0,
		&(struct itimerspec){ .it_interval.tv_nsec = 50000000, .it_value.tv_nsec = 1 },
		NULL);
	for (int round = 0; round < 4; round++)
		take(fd);
}

FRAME static void in_poll(int idle, int fd, int peer)
{
	struct pollfd all[] = { { idle, POLLIN, 0 }, { fd, POLLIN, 0 }, { idle, POLLIN, 0 } };

	ask(WRITE, peer);
	poll(all, 3, -1);
	take(fd);
}

FRAME static void in_single_poll(int fd, int peer)
{
	ask(WRITE, peer);
	poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1);
	take(fd);
}

FRAME static void in_epoll(int idle, int fd, int peer)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);

	epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
	epoll_ctl(epoll, EPOLL_CTL_ADD, idle, &event);
	ask(WRITE, peer);
	epoll_wait(epoll, &event, 1, -1);
	take(fd);
}

FRAME static void in_flock(const char *path)
{
	int held = open(path, O_RDWR | O_CREAT, 0600);
	int fd = open(path, O_RDWR);

	flock(held, LOCK_EX);
	ask(UNLOCK, held);
	must(!flock(fd, LOCK_EX), "flock");
}

FRAME static void in_semaphore(void)
{
	ask(POST, -1);
	must(!sem_wait(&gate), "sem_wait");
}

FRAME static void in_wait(void)
{
	if (!fork()) {
		pthread_setname_np(pthread_self(), "offspring");
		await_sleep_of(getppid());
		_exit(0);
	}
	must(wait(NULL) > 0, "wait");
}

static int port_of(int fd)
{
	struct sockaddr_in6 address = { 0 };

	getsockname(fd, (void *)&address, &(socklen_t){ sizeof(address) });
	return ntohs(address.sin6_port);
}

/* It is bound to the address, which then has its port. */
static int listen_at(void *address, socklen_t size, int type)
{
	int fd = socket(((struct sockaddr *)address)->sa_family, type, 0);

	if (bind(fd, address, size))
		return -1;
	getsockname(fd, address, &size);
	listen(fd, 1);
	return fd;
}

static int connect_to(void *address, socklen_t size, int type)
{
	int fd = socket(((struct sockaddr *)address)->sa_family, type, 0);

	must(!connect(fd, address, size), "connect");
	return fd;
}

static void wait_on_sockets(int idle, const char *directory)
{
	struct sockaddr_in four = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr_in6 six = { AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	struct sockaddr_un local = { AF_UNIX, "" };
	int server = listen_at(&four, sizeof(four), SOCK_STREAM);
	int client = connect_to(&four, sizeof(four), SOCK_STREAM);
	int peer = accept(server, NULL, NULL);

	in_tcp(client, peer);
	printf("in_tcp tcp tcp 127.0.0.1:%d → 127.0.0.1:%d\n", port_of(client), port_of(server));
	in_epoll(idle, peer, client);
	printf("in_epoll tcp tcp 127.0.0.1:%d → 127.0.0.1:%d\n", port_of(server), port_of(client));
	server = listen_at(&six, sizeof(six), SOCK_STREAM);
	if (server >= 0) {
		client = connect_to(&six, sizeof(six), SOCK_STREAM);
		in_tcp6(client, accept(server, NULL, NULL));
		printf("in_tcp6 tcp tcp [::1]:%d → [::1]:%d\n", port_of(client), port_of(server));
	}
	four.sin_port = 0;
	server = listen_at(&four, sizeof(four), SOCK_DGRAM);
	in_udp(server, connect_to(&four, sizeof(four), SOCK_DGRAM));
	printf("in_udp udp udp 127.0.0.1:%d\n", port_of(server));
	snprintf(local.sun_path, sizeof(local.sun_path), "%.90s/socket", directory);
	server = listen_at(&local, sizeof(local), SOCK_STREAM);
	client = connect_to(&local, sizeof(local), SOCK_STREAM);
	peer = accept(server, NULL, NULL);
	in_unix(client, peer);
	in_poll(idle, peer, client);
	in_single_poll(client, peer);
	printf("in_unix unix unix %s\nin_poll unix unix %s\nin_single_poll unix unix %s\n",
	       local.sun_path, local.sun_path, local.sun_path);
}

static void connect_often(long count)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int server = listen_at(&address, sizeof(address), SOCK_STREAM);

	for (long round = 0; round < count; round++) {
		int client = connect_to(&address, sizeof(address), SOCK_STREAM);
		int peer = accept(server, NULL, NULL);

		in_tcp(client, peer);
		in_tcp(peer, client);
		close(client);
		close(peer);
	}
	printf("%d\n", port_of(server));
}

int main(int count, char **arguments)
{
	char *directory = getcwd(NULL, 0);
	int event = eventfd(0, 0);
	struct stat status;
	pthread_t thread;
	int ends[2];

	sem_init(&request, 0, 0);
	sem_init(&gate, 0, 0);
	pthread_create(&thread, NULL, serve, NULL);
	if (count > 1) {
		connect_often(number(arguments[1]));
		return 0;
	}
	must(!pipe(ends) && !fstat(ends[0], &status), "pipe");
	in_pipe(ends[0], ends[1]);
	printf("in_pipe pipe pipe:[%lu]\n", (unsigned long)status.st_ino);
	in_eventfd(event, event);
	in_timerfd();
	printf("in_eventfd event [eventfd]\nin_timerfd event [timerfd]\n");
	wait_on_sockets(ends[0], directory);
	in_flock("a \033[1m<b>lock");
	printf("in_flock file %s/a \033[1m<b>lock\n", directory);
	in_semaphore();
	printf("in_semaphore futex gate\n");
	fflush(stdout);
	in_wait();
	printf("in_wait child offspring\n");
	return 0;
}
