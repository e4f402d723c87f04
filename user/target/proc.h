/* Reading /proc. Ids are those of our own PID namespace, even if /proc belongs to an outer one. */
#pragma once

#include <sys/types.h>

#include "base/bytes.h"
#include "target/proc_text.h"

struct pid_list {
	pid_t *items;
	size_t count;
	size_t capacity;
};

#define AUTO_PIDS __attribute__((cleanup(pid_list_free)))

void pid_list_free(struct pid_list *list);
bool pid_list_has(const struct pid_list *list, pid_t pid);

/* -1, with errno set, on failure. */
int proc_open_pidfd(pid_t pid);

/* Whether any thread of the process is left; an unreaped zombie is dead. */
bool pidfd_is_alive(int pidfd);

/* Whether /proc belongs to our PID namespace. */
bool proc_is_ours(void);

/* The /proc directory of a process; -1 if there is none. */
int proc_open(pid_t pid);

/* The /proc directory of a thread that still has the process's mm, which an exited main thread does
 * not. -1 if there is none. */
int proc_open_live(pid_t pid);

/* The text of /proc/ID/NAME, which the caller frees. NULL, with errno set, on failure. */
char *proc_read(pid_t id, const char *name);

/* The number after "KEY:" in /proc/ID/status, or -1. */
long proc_status_number(pid_t id, const char *key);

/* These two return strings that the caller frees, empty if the task is gone. */
char *proc_name(pid_t id);
char *proc_command(pid_t pid, size_t max_bytes);

/* Whether the thread is on a CPU or waiting for one. */
bool proc_is_running(pid_t tid);

struct parentage {
	pid_t pid;
	uint64_t parent_pid;
};

struct parentages {
	struct parentage *items;
	size_t count;
	size_t capacity;
};

/* Of each process whose parent we can see. The caller frees the vector. */
struct parentages proc_list_parents(void);
bool proc_is_child_of(pid_t pid, pid_t parent_pid);

void proc_list_processes(struct pid_list *pids);
void proc_list_threads(pid_t pid, struct pid_list *tids);

/* Visits each executable mapping of a process. Returns 0 or a negative errno. */
int proc_read_maps(pid_t pid, void (*visit)(void *context, const struct code_mapping *),
		   void *context);
