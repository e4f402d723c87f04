/* Loads the programs that attach by BTF id, each in a thread. Verifying them is most of a
 * recording's start; libbpf would do one after another, and first parse the kernel's BTF.
 *
 * Such a program's section comes from bpf/abi/control.h. libbpf relocates it as usual, and loads a
 * stand-in while the thread loads the real one. */
#pragma once

#include <stdint.h>

struct bpf_program;
struct btf_image;
struct parallel_load;

/* Call before the object is opened. One at a time. `kernel` must last until the object is loaded.
 */
struct parallel_load *parallel_load_new(const struct btf_image *kernel);

/* For settings.word_type_id. */
uint32_t parallel_load_word_type(const struct parallel_load *load);

/* Waits until the programs are loaded. These two return 0 or a negative errno. */
int parallel_load_finish(struct parallel_load *load);
int parallel_load_attach(struct parallel_load *load);

/* Of an attached program, or -1 if it was not loaded. */
int parallel_load_link_fd(const struct parallel_load *load, const struct bpf_program *program);

void parallel_load_detach(struct parallel_load *load);

/* How many events the kernel has kept from a program. Until it is detached, that may be a few too
 * many; see relays_misses(). */
uint64_t parallel_load_misses(const struct parallel_load *load, const struct bpf_program *program);

/* Call before the object is closed. */
void parallel_load_free(struct parallel_load *load);
