/* Opening files that a target chose, with privilege that the target lacks. */
#pragma once

/* Opens a regular file for reading, with `root` (a directory, or -1 for our own) as "/": no
 * symlink leads out of it, and no FIFO or device is opened. Returns -1 and sets errno on failure.
 */
int open_regular_in_root(int root, const char *path);

/* The two halves of that: an O_PATH handle, which has opened nothing yet, and then the file. */
int open_path_in_root(int root, const char *path);
int open_if_regular(int handle);

/* The same for a link in /proc, such as map_files/RANGE, relative to the directory `at`. */
int open_regular_proc_link(int at, const char *link);
