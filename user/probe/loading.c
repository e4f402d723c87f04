#include "probe/loading.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "probe/backend.h"

static __attribute__((format(printf, 2, 0))) int
print_if_debugging(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level == LIBBPF_DEBUG || !getenv("BPFPROF_DEBUG"))
		return 0;
	return vfprintf(stderr, format, arguments);
}

void quieten_libbpf(void)
{
	libbpf_set_print(print_if_debugging);
}

int settings_describe_host(struct settings *settings, struct error *err)
{
	struct stat pid_namespace;

	if (stat("/proc/self/ns/pid", &pid_namespace))
		return error_set(err, errno,
				 "cannot read /proc/self: %s\n"
				 "  mount it: mount -t proc proc /proc",
				 strerror(errno));
	settings->pid_namespace = pid_namespace.st_ino;
	settings->code_mask = code_address_mask();
	return 0;
}

int run_task_iterator(int link_fd, size_t pace, void (*catch_up)(void *context), void *context,
		      struct error *err)
{
	AUTO_CLOSE int fd = bpf_iter_create(link_fd);
	AUTO_FREE char *progress = must_calloc(pace, 1);
	ssize_t length = fd < 0 ? -1 : 1;

	while (fd >= 0 && (length > 0 || (length < 0 && errno == EAGAIN))) {
		length = TEMP_FAILURE_RETRY(read(fd, progress, pace));
		if (length == (ssize_t)pace)
			catch_up(context);
	}
	if (length < 0)
		return error_set(err, errno, "cannot list the running tasks: %s", strerror(errno));
	return 0;
}

int store_chosen_threads(int map_fd, const struct pid_list *tids, struct error *err)
{
	bool chosen = true;

	vector_for_each(tid, tids) {
		if (bpf_map_update_elem(map_fd, tid, &chosen, BPF_ANY))
			return error_set(err, errno,
					 "cannot choose thread %d: %s\n"
					 "  -t takes up to %d ids; try --thread GLOB",
					 *tid, strerror(errno), MAX_CHOSEN_THREADS);
	}
	return 0;
}
