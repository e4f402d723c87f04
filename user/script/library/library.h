/* The aliases, functions and macros that every script can use, in the script language itself. */
#pragma once

#include "lang/diagnostic.h"

/* lang/library.h says how a file must spell its definitions so that they are found. */
/* clang-format off */
#define FOR_EACH_LIBRARY_FILE(DO) \
	DO(arguments) DO(context) DO(files) DO(macros) DO(memory) DO(metrics) DO(network) \
	DO(scheduler) DO(session) DO(syscall) DO(syscall_files) DO(syscall_network) \
	DO(syscall_paths) DO(syscall_system) DO(syscall_tasks) DO(task) DO(text) DO(timing) DO(vm)
/* clang-format on */

#define LIBRARY_FILE_NUMBER(name) LIBRARY_FILE_##name,

enum {
	FOR_EACH_LIBRARY_FILE(LIBRARY_FILE_NUMBER) LIBRARY_FILE_COUNT
};

void script_library(struct script_source files[LIBRARY_FILE_COUNT]);
