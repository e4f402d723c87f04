/* The child's side of debuginfo/debug_reader.h. It drops what privilege it can before each riskier
 * step. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/file.h"
#include "binary/debug_file.h"
#include "binary/debuginfod.h"
#include "binary/demangle.h"
#include "binary/dwarf_lines.h"
#include "binary/go_table.h"
#include "binary/symbols.h"
#include "debuginfo/debug_reader.h"
#include "target/invoker.h"

#define MAX_MEMORY_BYTES (4ULL << 30)

/* Defined under AddressSanitizer, which reserves terabytes. */
void __asan_init(void) __attribute__((weak)); /* NOLINT(bugprone-reserved-identifier) */

enum {
	CHANNEL = STDIN_FILENO,
	NOBODY = 65534,
	/* As a fraction of the machine's memory. */
	MAX_MEMORY_FRACTION = 8,
};

struct child {
	struct debug_files files;
	struct symbol_table symbols;
	struct elf_file file;
	struct go_table go;
	struct dwarf_lines *lines;
	struct buffer unsent;
	bool fault_reported;
	bool split_reported;
};

static void put_text(struct buffer *reply, const char *text)
{
	buffer_append(reply, text, strlen(text) + 1);
}

static void add_reply(struct child *child, enum debug_reply_type type, const void *bytes,
		      size_t length)
{
	buffer_append_fixed(&child->unsent, length + 1, sizeof(uint32_t));
	buffer_append_fixed(&child->unsent, type, 1);
	buffer_append(&child->unsent, bytes, length);
}

static void send_replies(struct child *child)
{
	if (file_write_all(CHANNEL, child->unsent.items, child->unsent.count))
		_exit(EXIT_FAILURE);
	child->unsent.count = 0;
}

static void send_warning(void *context, const char *text)
{
	struct child *child = context;

	add_reply(child, DEBUG_REPLY_WARNING, text, strlen(text) + 1);
	send_replies(child);
}

/* Whatever bpfprof itself inherited, such as a shell's pipe, must not be kept open. */
static void close_other_descriptors(const struct debug_files *files)
{
	int last = MAX(MAX(files->fd, files->shared_fd), STDERR_FILENO);

	for (int fd = STDERR_FILENO + 1; fd < last; fd++) {
		if (fd != files->fd && fd != files->shared_fd)
			close(fd);
	}
	syscall(SYS_close_range, last + 1, ~0U, 0);
}

static void limit(int resource, rlim_t value)
{
	struct rlimit limits;

	getrlimit(resource, &limits);
	limits.rlim_cur = limits.rlim_max = MIN(limits.rlim_cur, value);
	setrlimit(resource, &limits);
}

static void limit_memory(void)
{
	AUTO_CLOSE int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	/* When memory runs out, this is the process to kill, rather than the target. */
	file_write_all(score, "1000", strlen("1000"));
	limit(RLIMIT_CORE, 0);
	if (!__asan_init)
		limit(RLIMIT_DATA,
		      MIN(MAX_MEMORY_BYTES,
			  (rlim_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / MAX_MEMORY_FRACTION));
}

static void end_with_parent(pid_t parent)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
}

/* Changing user fails in a user namespace that maps no other; capabilities are dropped
 * regardless. */
static void drop_privilege(const struct invoker *user, pid_t parent)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (!geteuid())
		invoker_become(user);
	syscall(SYS_capset, &header, none);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	/* A change of user clears the parent-death signal. */
	end_with_parent(parent);
}

static int download(struct child *child, const struct build_id *id)
{
	struct error err;
	int fd = debuginfod_open(id, &err);

	if (fd < 0 && fd != -ENOENT)
		add_reply(child, DEBUG_REPLY_SERVER_FAULT, err.message, strlen(err.message) + 1);
	return fd;
}

static void download_missing(struct child *child)
{
	struct debug_files *files = &child->files;
	AUTO_ELF struct elf_file file = { 0 };
	struct build_id shared_id;

	if (!elf_file_open(&file, files->fd) || !debug_file_has_dwarf(&file)) {
		int fd = download(child, &files->id);

		if (fd < 0)
			return;
		files->fd = fd;
		files->wants_symbols = true;
		elf_file_close(&file);
		elf_file_open(&file, fd);
	}
	shared_id = debug_file_shared_id(&file);
	if (shared_id.length && files->shared_fd < 0)
		files->shared_fd = download(child, &shared_id);
}

static void open_files(struct child *child, const struct warner *warner)
{
	const struct debug_files *files = &child->files;
	struct elf_file *file = &child->file;

	if (!elf_file_open(file, files->fd))
		return;
	if (!go_table_open(&child->go, file) || files->wants_symbols)
		symbol_table_load(&child->symbols, file, NULL);
	child->symbols.complete &= files->wants_symbols;
	if (!debug_file_has_dwarf(file))
		return;
	if (files->shared_fd < 0 && debug_file_shared_id(file).length) {
		warnf(warner, "the file that its DWARF shares with others (dwz) is missing, "
			      "and with it the names of some inlined calls");
		child->fault_reported = true;
	}
	child->lines = dwarf_lines_open(files->fd, files->shared_fd);
}

static void put_level(void *reply, const char *function, const char *file, uint32_t line)
{
	put_text(reply, function);
	put_text(reply, file);
	buffer_append_varint(reply, line);
}

static void report_faults(struct child *child)
{
	struct warner warner = { send_warning, child };

	if (!child->fault_reported && dwarf_lines_fault(child->lines)) {
		child->fault_reported = true;
		warnf(&warner, "its DWARF is broken (%s), so lines and inlined calls are missing",
		      dwarf_lines_fault(child->lines));
	}
	if (!child->split_reported && dwarf_lines_are_split(child->lines)) {
		child->split_reported = true;
		warnf(&warner, "its inlined calls are in .dwo files, which are not read; "
			       "build it without -gsplit-dwarf");
	}
}

static void answer(struct child *child, uint64_t offset)
{
	const struct symbol_range *holder = symbol_table_find(&child->symbols, offset);
	const struct symbol_range *symbol = child->symbols.complete ? holder : NULL;
	/* The DWARF of folded functions is that of only one of them. */
	size_t max_levels = holder && holder->is_folded ? 1 : SOURCE_MAX_LEVELS;
	AUTO_FREE char *name = demangle(symbol ? symbol_name(&child->symbols, symbol) : "");
	AUTO_BUFFER struct buffer reply = { 0 };

	buffer_append_varint(&reply, symbol ? symbol->start : 0);
	buffer_append_varint(&reply, symbol ? symbol->size : 0);
	put_text(&reply, name);
	if (!go_table_find_lines(&child->go, offset, SOURCE_MAX_LEVELS, put_level, &reply) &&
	    child->lines) {
		dwarf_lines_find(child->lines, offset, max_levels, put_level, &reply);
		/* Before the answer, which may be the last that the parent waits for. */
		report_faults(child);
	}
	add_reply(child, DEBUG_REPLY_ANSWER, reply.items, reply.count);
}

/* SIGPROF then ends the process. */
static void restart_cpu_limit(void)
{
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = DEBUG_READER_CPU_SECONDS },
		  NULL);
}

static void serve(struct child *child)
{
	uint64_t offsets[DEBUG_READER_MAX_OFFSETS];
	ssize_t length;

	while ((length = read(CHANNEL, offsets, sizeof(offsets))) > 0) {
		restart_cpu_limit();
		for (size_t index = 0; index < length / sizeof(*offsets); index++)
			answer(child, offsets[index]);
		send_replies(child);
	}
}

void debug_reader_main(void (*serve_variables)(const struct debug_files *, int channel))
{
	struct child child = { 0 };
	struct warner warner = { send_warning, &child };
	pid_t parent = getppid();
	struct invoker invoker;

	if (recv(CHANNEL, &child.files, sizeof(child.files), MSG_WAITALL) != sizeof(child.files))
		_exit(EXIT_FAILURE);
	prctl(PR_SET_NAME, "bpfprof-debug");
	close_other_descriptors(&child.files);
	limit_memory();
	end_with_parent(parent);
	if (child.files.wants_download) {
		/* Downloads go to the cache of whoever asked, and that may be root. */
		invoker_find(&invoker);
		if (invoker.known || geteuid())
			drop_privilege(&invoker, parent);
		download_missing(&child);
	}
	drop_privilege(&(struct invoker){ .uid = NOBODY, .gid = NOBODY }, parent);
	/* From here on, no path in the DWARF can lead libdw to another file. */
	limit(RLIMIT_NOFILE, 0);
	restart_cpu_limit();
	if (child.files.wants_variables) {
		send_replies(&child);
		serve_variables(&child.files, CHANNEL);
		_exit(EXIT_SUCCESS);
	}
	open_files(&child, &warner);
	if (child.lines || child.symbols.complete || child.go.function_count)
		serve(&child);
	add_reply(&child, DEBUG_REPLY_NOTHING, "", 0);
	send_replies(&child);
	if (child.lines)
		dwarf_lines_free(child.lines);
	_exit(EXIT_SUCCESS);
}
