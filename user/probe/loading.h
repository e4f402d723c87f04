/* What every user of the BPF programs must do. */
#pragma once

#include "base/error.h"
#include "bpf/abi/control.h"
#include "target/proc.h"

/* libbpf's messages name its internals, so they are shown only with BPFPROF_DEBUG. */
void quieten_libbpf(void);

/* Fills in what the settings say of this machine and process. */
int settings_describe_host(struct settings *settings, struct error *err);

/* Runs a task iterator to its end. It stops whenever it has written `pace` bytes, and then
 * `catch_up` may empty the ring that it fills. */
int run_task_iterator(int link_fd, size_t pace, void (*catch_up)(void *context), void *context,
		      struct error *err);

/* Puts the ids from -t in a map of them. */
int store_chosen_threads(int map_fd, const struct pid_list *tids, struct error *err);
