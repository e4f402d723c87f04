/* Has the kernel verify large tracepoint programs side by side. That is most of a recording's
 * start, and libbpf loads one program after another.
 *
 * Such a program's section is PARALLEL_SECTION, and bpf_program__set_attach_target() gives it its
 * tracepoint. libbpf relocates it as usual, and loads a stand-in while a thread loads the real one.
 */
#pragma once

struct parallel_load;

/* Call before the object is opened. One at a time. */
struct parallel_load *parallel_load_new(void);

/* Waits until the programs are loaded. These two return 0 or a negative errno. */
int parallel_load_finish(struct parallel_load *load);
int parallel_load_attach(struct parallel_load *load);

/* Detaches them. Call before the object is closed. */
void parallel_load_free(struct parallel_load *load);
