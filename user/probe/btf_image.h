/* BTF, read where it lies. libbpf first makes a copy, and for the kernel's 6 MB that would be a
 * fifth of a recording's start. */
#pragma once

#include <linux/btf.h>

#include "base/bytes.h"

#define BTF_DIRECTORY "/sys/kernel/btf"
#define KERNEL_BTF_PATH BTF_DIRECTORY "/vmlinux"

/* The bytes of the kernel's BTF: mapped where the kernel allows it, and otherwise read. */
struct btf_file {
	const void *bytes;
	size_t size;
	struct buffer copy;
};

/* Returns 0 or a negative errno. */
int btf_file_open(struct btf_file *file);
void btf_file_close(struct btf_file *file);

struct btf_image {
	const uint8_t *types;
	const char *names;
	uint32_t names_size;
	const struct trailer_bytes *kinds;
	uint32_t kind_count;
	/* Where each type starts. Id 0 is void, and has no entry of its own. */
	VECTOR(uint32_t) offsets;
};

/* The bytes must outlive the image. Returns 0, or -EPROTO if they are broken or hold a kind of type
 * whose size is not known. */
int btf_image_index(struct btf_image *image, const void *bytes, size_t size);
void btf_image_free(struct btf_image *image);

/* NULL for void, and for an id that is past the end. */
const struct btf_type *btf_image_type(const struct btf_image *image, uint32_t id);
const char *btf_image_name(const struct btf_image *image, uint32_t name_offset);

/* With the members or other data that follow it. 0 for an unknown kind. */
size_t btf_image_type_bytes(const struct btf_image *image, const struct btf_type *type);

/* The id of the first type of a BTF_KIND that has this name, or 0. */
uint32_t btf_image_find(const struct btf_image *image, uint32_t kind, const char *name);
