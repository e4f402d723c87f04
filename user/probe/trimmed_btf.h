/* For CO-RE, libbpf would read the kernel's BTF itself and search all of it for each type, which is
 * a third of a short run's time. This gives it only the types that it will ask for. */
#pragma once

#include "probe/btf_image.h"

struct btf;

/* A file in memory. Give `path` to libbpf as btf_custom_path, and fill it before the load.
 * Where no such file can be made, the path leads to all of the kernel's BTF. */
struct trimmed_btf {
	int fd;
	char path[32];
};

#define AUTO_TRIMMED_BTF __attribute__((cleanup(trimmed_btf_close)))

struct trimmed_btf trimmed_btf_new(void);

/* With the kernel's structs whose names `own` has too. Returns 0 or a negative errno. */
int trimmed_btf_fill(const struct trimmed_btf *trimmed, const struct btf_image *kernel,
		     const struct btf *own);

void trimmed_btf_close(struct trimmed_btf *trimmed);
