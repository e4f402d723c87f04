/* errands [MS]: a known number of many things that the kernel can be asked about. It prints
 * "errands PID CHILD PORT" at its end, and lingers for MS. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "work.h"

enum {
	BLOCK_BYTES = 4096,
};

/* Writes 64 blocks of errands.data, reads 32 back, and fails three times to open another. */
static void use_files(void)
{
	static char block[BLOCK_BYTES];
	/* Names are on the stack, since a probe cannot read a page that was never touched. */
	char name[] = "errands.data";
	char missing[] = "errands.missing";
	int fd = open(name, O_RDWR | O_CREAT, 0600);

	for (int count = 0; count < 64; count++)
		must(write(fd, block, sizeof(block)) == sizeof(block), "write");
	for (int count = 0; count < 32; count++)
		must(lseek(fd, 0, SEEK_SET) == 0 && read(fd, block, sizeof(block)) > 0, "read");
	close(fd);
	for (int count = 0; count < 3; count++)
		must(open(missing, O_RDONLY) < 0, "open");
}

static void do_nothing(int signal_number)
{
	(void)signal_number;
}

/* Sends itself SIGUSR1 three times, runs `true first second`, and kills a second child. */
static pid_t use_processes(void)
{
	char program[] = "/bin/true";
	pid_t child;

	signal(SIGUSR1, do_nothing);
	for (int count = 0; count < 3; count++)
		kill(getpid(), SIGUSR1);
	if (!fork())
		must(!execl(program, "true", "first", "second", NULL), "exec");
	wait(NULL);
	child = fork();
	if (!child)
		pause();
	must(child > 0 && !kill(child, SIGKILL), "kill");
	wait(NULL);
	return child;
}

/* Connects to itself over loopback, and returns the port. */
static int use_network(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t length = sizeof(address);
	int server = socket(AF_INET, SOCK_STREAM, 0);
	int client = socket(AF_INET, SOCK_STREAM, 0);

	must(!bind(server, (struct sockaddr *)&address, length) && !listen(server, 1) &&
		     !getsockname(server, (struct sockaddr *)&address, &length),
	     "listen");
	must(!connect(client, (struct sockaddr *)&address, length) &&
		     accept(server, NULL, NULL) >= 0,
	     "connect");
	return ntohs(address.sin_port);
}

int main(int argc, char **argv)
{
	pid_t child;
	int port;

	use_files();
	child = use_processes();
	port = use_network();
	for (int count = 0; count < 100; count++)
		syscall(SYS_getppid);
	usleep(20 * 1000);
	spin_ms(100);
	printf("errands %d %d %d\n", getpid(), child, port);
	fflush(stdout);
	if (argc > 1)
		usleep(number(argv[1]) * 1000);
	return 0;
}
