/* Parses the text of files in /proc, in which a process chooses its name and its paths. Any `text`
 * may be NULL, for a file that could not be read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In status and fdinfo: the number in a column, from 0, of the line "KEY:"; or -1. */
long proc_text_number(const char *text, const char *key, size_t column);

/* How many numbers that line has. */
size_t proc_text_columns(const char *text, const char *key);

/* In stat: when the process started, in clock ticks since boot; or -1. */
long proc_text_start_ticks(const char *text);

/* In stat: whether the task is known to sleep, interruptibly or not. */
bool proc_text_is_asleep(const char *text);

/* Code that a process has mapped. */
struct code_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	/* 0 if no file is behind it. */
	uint64_t inode;
	/* As makedev() gives it; 0 if it is not known. */
	uint64_t device;
	const char *path;
};

/* These two are for maps, and change the text. The first visits each executable mapping. */
void proc_parse_maps(char *text, void (*visit)(void *context, const struct code_mapping *),
		     void *context);

/* The inode behind the mapping, of any kind, that starts at the address; or 0. */
uint64_t proc_text_inode_at(char *text, uint64_t start);
