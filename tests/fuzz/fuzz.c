#include "tests/fuzz/fuzz.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/file.h"

enum {
	INPUT_CPU_SECONDS = 10,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void drop_warning(void *context, const char *text)
{
	(void)context;
	assert(*text);
}

const struct warner fuzz_warner = { .warn = drop_warning };

int fuzz_file(struct slice contents)
{
	int fd = memfd_create("input", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || file_write_all(fd, contents.next, contents.left) || lseek(fd, 0, SEEK_SET))
		abort();
	return fd;
}

char *fuzz_path(int fd)
{
	return must_format("/proc/self/fd/%d", fd);
}

char *fuzz_text(struct slice contents)
{
	char *text = must_calloc(contents.left + 1, 1);

	if (contents.left)
		memcpy(text, contents.next, contents.left);
	return text;
}

static void give_up(int signal_number)
{
	static const char message[] = "fuzz: this input takes too long\n";

	(void)signal_number;
	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	abort();
}

/* libFuzzer's own timeout counts wall time, which on a busy machine blames innocent inputs. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct itimerval limit = { .it_value.tv_sec = INPUT_CPU_SECONDS };
	const struct itimerval no_limit = { 0 };

	sigaction(SIGPROF, &(struct sigaction){ .sa_handler = give_up }, NULL);
	setitimer(ITIMER_PROF, &limit, NULL);
	fuzz_one(slice_of(data, size));
	setitimer(ITIMER_PROF, &no_limit, NULL);
	return 0;
}
