#include "probe/btf_image.h"

#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/file.h"

#define OLD_HEADER_BYTES (offsetof(struct btf_header, str_len) + sizeof(uint32_t))

/* What follows a struct btf_type: once, and for each of its members. */
struct trailer_bytes {
	uint8_t once;
	uint8_t each;
	uint16_t unused;
};

/* Since Linux 7.1 a header may end with this, to place a table of them for all kinds. */
struct trailer_section {
	uint32_t offset;
	uint32_t length;
};

static const struct trailer_bytes known_kinds[] = {
	[BTF_KIND_INT] = { .once = sizeof(uint32_t) },
	[BTF_KIND_ARRAY] = { .once = sizeof(struct btf_array) },
	[BTF_KIND_STRUCT] = { .each = sizeof(struct btf_member) },
	[BTF_KIND_UNION] = { .each = sizeof(struct btf_member) },
	[BTF_KIND_ENUM] = { .each = sizeof(struct btf_enum) },
	[BTF_KIND_FUNC_PROTO] = { .each = sizeof(struct btf_param) },
	[BTF_KIND_VAR] = { .once = sizeof(struct btf_var) },
	[BTF_KIND_DATASEC] = { .each = sizeof(struct btf_var_secinfo) },
	[BTF_KIND_DECL_TAG] = { .once = sizeof(struct btf_decl_tag) },
	[BTF_KIND_ENUM64] = { .each = sizeof(struct btf_enum64) },
};

int btf_file_open(struct btf_file *file)
{
	AUTO_CLOSE int fd = open(KERNEL_BTF_PATH, O_RDONLY | O_CLOEXEC);
	struct stat status;
	void *mapping;
	int result;

	*file = (struct btf_file){ 0 };
	if (fd < 0 || fstat(fd, &status))
		return -errno;
	file->size = status.st_size;
	mapping = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (mapping != MAP_FAILED) {
		file->bytes = mapping;
		return 0;
	}
	vector_reserve(&file->copy, file->size);
	file->bytes = file->copy.items;
	result = file_read_at(fd, file->copy.items, file->size, 0);
	if (result)
		btf_file_close(file);
	return result;
}

void btf_file_close(struct btf_file *file)
{
	if (file->bytes && !file->copy.items)
		munmap((void *)file->bytes, file->size);
	buffer_free(&file->copy);
	file->bytes = NULL;
}

/* Wider than libbpf 1.1 knows. */
static uint32_t kind_of(const struct btf_type *type)
{
	return type->info >> 24 & 0x7f;
}

size_t btf_image_type_bytes(const struct btf_image *image, const struct btf_type *type)
{
	uint32_t kind = kind_of(type);
	uint32_t members = type->info & 0xffffff;

	if (kind == BTF_KIND_UNKN || kind >= image->kind_count)
		return 0;
	return sizeof(*type) + image->kinds[kind].once + (size_t)image->kinds[kind].each * members;
}

static void find_kinds(struct btf_image *image, const struct btf_header *header, size_t size)
{
	const struct trailer_section *section =
		(const void *)((const char *)header + OLD_HEADER_BYTES);

	image->kinds = known_kinds;
	image->kind_count = ARRAY_LENGTH(known_kinds);
	if (header->hdr_len < OLD_HEADER_BYTES + sizeof(*section) ||
	    section->length < sizeof(known_kinds) || section->offset % sizeof(*image->kinds) ||
	    (uint64_t)header->hdr_len + section->offset + section->length > size)
		return;
	image->kinds = (const void *)((const char *)header + header->hdr_len + section->offset);
	image->kind_count = section->length / sizeof(*image->kinds);
}

static bool has_sound_header(const struct btf_header *header, size_t size)
{
	if (size < OLD_HEADER_BYTES || header->magic != BTF_MAGIC)
		return false;
	return (header->hdr_len | header->type_off) % sizeof(uint32_t) == 0 && header->str_len &&
	       (uint64_t)header->hdr_len + header->type_off + header->type_len <= size &&
	       (uint64_t)header->hdr_len + header->str_off + header->str_len <= size;
}

int btf_image_index(struct btf_image *image, const void *bytes, size_t size)
{
	const struct btf_header *header = bytes;

	*image = (struct btf_image){ 0 };
	if (!has_sound_header(header, size))
		return -EPROTO;
	image->types = (const uint8_t *)bytes + header->hdr_len + header->type_off;
	image->names = (const char *)bytes + header->hdr_len + header->str_off;
	image->names_size = header->str_len;
	if (image->names[image->names_size - 1])
		return -EPROTO;
	find_kinds(image, header, size);
	vector_reserve(&image->offsets, header->type_len / sizeof(struct btf_type) + 1);
	vector_push(&image->offsets, 0);
	for (uint32_t offset = 0; offset < header->type_len;) {
		size_t left = header->type_len - offset;
		size_t length = left < sizeof(struct btf_type)
					? 0
					: btf_image_type_bytes(
						  image, (const void *)(image->types + offset));

		if (!length || length > left) {
			btf_image_free(image);
			return -EPROTO;
		}
		vector_push(&image->offsets, offset);
		offset += length;
	}
	return 0;
}

void btf_image_free(struct btf_image *image)
{
	vector_free(&image->offsets);
}

const struct btf_type *btf_image_type(const struct btf_image *image, uint32_t id)
{
	if (!id || id >= image->offsets.count)
		return NULL;
	return (const void *)(image->types + image->offsets.items[id]);
}

const char *btf_image_name(const struct btf_image *image, uint32_t name_offset)
{
	return name_offset < image->names_size ? image->names + name_offset : "";
}

uint32_t btf_image_find(const struct btf_image *image, uint32_t kind, const char *name)
{
	for (uint32_t id = 1; id < image->offsets.count; id++) {
		const struct btf_type *type = btf_image_type(image, id);

		if (kind_of(type) == kind && !strcmp(btf_image_name(image, type->name_off), name))
			return id;
	}
	return 0;
}
