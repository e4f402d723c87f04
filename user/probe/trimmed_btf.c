#include "probe/trimmed_btf.h"

#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash_map.h"

struct trimmer {
	const struct btf_image *kernel;
	struct buffer types;
	struct buffer names;
	uint32_t last_id;
	/* From the kernel's ids to ours. */
	struct hash_map copied;
};

static uint64_t hash_name(const char *name)
{
	return hash_bytes(name, strlen(name), 0);
}

static void copy_name(struct trimmer *trimmer, __u32 *offset)
{
	const char *name = btf_image_name(trimmer->kernel, *offset);

	*offset = *name ? trimmer->names.count : 0;
	if (*name)
		buffer_append(&trimmer->names, name, strlen(name) + 1);
}

static uint32_t copy_type(struct trimmer *trimmer, uint32_t id);

/* Turns the kernel's ids and name offsets into ours. To CO-RE, one pointer is like another. */
static void translate(struct trimmer *trimmer, struct btf_type *type)
{
	copy_name(trimmer, &type->name_off);
	if (btf_is_ptr(type))
		type->type = 0;
	if (btf_is_array(type)) {
		btf_array(type)->index_type = copy_type(trimmer, btf_array(type)->index_type);
		btf_array(type)->type = copy_type(trimmer, btf_array(type)->type);
	}
	for (uint32_t index = 0; index < btf_vlen(type); index++) {
		if (btf_is_enum(type)) {
			copy_name(trimmer, &btf_enum(type)[index].name_off);
		} else if (btf_is_enum64(type)) {
			copy_name(trimmer, &btf_enum64(type)[index].name_off);
		} else if (btf_is_composite(type)) {
			struct btf_member *member = &btf_members(type)[index];

			copy_name(trimmer, &member->name_off);
			member->type = copy_type(trimmer, member->type);
		}
	}
}

/* Copies a type after all that it holds by value. Returns its new id. */
static uint32_t copy_type(struct trimmer *trimmer, uint32_t id)
{
	const struct btf_type *type = btf_image_type(trimmer->kernel, id);
	uint32_t known = hash_map_get(&trimmer->copied, id);
	AUTO_BUFFER struct buffer copy = { 0 };

	if (known || !type)
		return known;
	if (btf_is_mod(type) || btf_is_typedef(type))
		return copy_type(trimmer, type->type);
	buffer_append(&copy, type, btf_image_type_bytes(trimmer->kernel, type));
	translate(trimmer, (struct btf_type *)copy.items);
	buffer_append(&trimmer->types, copy.items, copy.count);
	hash_map_set(&trimmer->copied, id, ++trimmer->last_id);
	return trimmer->last_id;
}

static void copy_namesakes(struct trimmer *trimmer, const struct btf *own)
{
	struct hash_map wanted = { 0 };

	for (uint32_t id = 1; id < btf__type_cnt(own); id++) {
		const struct btf_type *type = btf__type_by_id(own, id);

		if (btf_is_struct(type) && type->name_off)
			hash_map_set(&wanted, hash_name(btf__name_by_offset(own, type->name_off)),
				     1);
	}
	for (uint32_t id = 1; id < trimmer->kernel->offsets.count; id++) {
		const struct btf_type *type = btf_image_type(trimmer->kernel, id);

		if (btf_is_struct(type) &&
		    hash_map_get(&wanted,
				 hash_name(btf_image_name(trimmer->kernel, type->name_off))))
			copy_type(trimmer, id);
	}
	hash_map_free(&wanted);
}

static int write_sections(const struct trimmer *trimmer, int fd)
{
	AUTO_BUFFER struct buffer file = { 0 };
	struct btf_header header = {
		.magic = BTF_MAGIC,
		.version = BTF_VERSION,
		.hdr_len = sizeof(header),
		.type_len = trimmer->types.count,
		.str_off = trimmer->types.count,
		.str_len = trimmer->names.count,
	};
	struct rlimit limit;

	buffer_append(&file, &header, sizeof(header));
	buffer_append(&file, trimmer->types.items, trimmer->types.count);
	buffer_append(&file, trimmer->names.items, trimmer->names.count);
	/* Writing past the limit would also raise SIGXFSZ. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && file.count > limit.rlim_cur)
		return -EFBIG;
	return file_write_all(fd, file.items, file.count);
}

static int lead_to_whole_btf(int fd)
{
	AUTO_CLOSE int whole = open(KERNEL_BTF_PATH, O_RDONLY | O_CLOEXEC);

	return whole < 0 || dup3(whole, fd, O_CLOEXEC) < 0 ? -errno : 0;
}

struct trimmed_btf trimmed_btf_new(void)
{
	struct trimmed_btf trimmed = { memfd_create("btf", MFD_CLOEXEC), KERNEL_BTF_PATH };

	if (trimmed.fd >= 0)
		snprintf(trimmed.path, sizeof(trimmed.path), "/proc/self/fd/%d", trimmed.fd);
	return trimmed;
}

int trimmed_btf_fill(const struct trimmed_btf *trimmed, const struct btf_image *kernel,
		     const struct btf *own)
{
	struct trimmer trimmer = { .kernel = kernel };
	int result;

	if (trimmed->fd < 0)
		return 0;
	vector_push(&trimmer.names, 0);
	copy_namesakes(&trimmer, own);
	result = write_sections(&trimmer, trimmed->fd);
	buffer_free(&trimmer.types);
	buffer_free(&trimmer.names);
	hash_map_free(&trimmer.copied);
	return result ? lead_to_whole_btf(trimmed->fd) : 0;
}

void trimmed_btf_close(struct trimmed_btf *trimmed)
{
	file_close(&trimmed->fd);
}
