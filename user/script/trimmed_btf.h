/* For CO-RE, libbpf would read the kernel's BTF a second time and search all of it for each type,
 * which is half of a short script's time. This gives it only the types that it will ask for. */
#pragma once

#include "script/points/kernel_types.h"

/* Writes the kernel's structs whose names `own` has too. `types` must be open. Returns 0 or a
 * negative errno. */
int trimmed_btf_write(struct kernel_types *types, const struct btf *own, int fd);
