#include "script/trimmed_btf.h"

#include <bpf/btf.h>
#include <errno.h>

#include "base/file.h"

struct trimmer {
	const struct btf *kernel;
	struct btf *trimmed;
	/* Hashes of the names. */
	struct hash_map wanted;
	/* From the kernel's ids to ours. */
	struct hash_map copied;
	bool has_failed;
};

static uint64_t hash_name(const char *name)
{
	return hash_bytes(name, strlen(name), 0);
}

/* Copies a type with all that it holds by value. To CO-RE, one pointer is like another. */
static uint32_t copy_type(struct trimmer *trimmer, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(trimmer->kernel, id);
	int copy = (int)hash_map_get(&trimmer->copied, id);

	if (copy || !id)
		return copy;
	if (btf_is_mod(type) || btf_is_typedef(type))
		return copy_type(trimmer, type->type);
	if (btf_is_ptr(type)) {
		copy = btf__add_ptr(trimmer->trimmed, 0);
	} else if (btf_is_array(type)) {
		int index = (int)copy_type(trimmer, btf_array(type)->index_type);
		int element = (int)copy_type(trimmer, btf_array(type)->type);

		copy = btf__add_array(trimmer->trimmed, index, element, btf_array(type)->nelems);
	} else {
		copy = btf__add_type(trimmer->trimmed, trimmer->kernel, type);
	}
	trimmer->has_failed |= copy <= 0;
	if (copy <= 0)
		return 0;
	hash_map_set(&trimmer->copied, id, copy);
	for (uint32_t index = 0; btf_is_composite(type) && index < btf_vlen(type); index++) {
		uint32_t member = copy_type(trimmer, btf_members(type)[index].type);

		btf_members(btf__type_by_id(trimmer->trimmed, copy))[index].type = member;
	}
	return copy;
}

static void copy_if_wanted(void *context, const struct kernel_entry *entry)
{
	struct trimmer *trimmer = context;

	if (*entry->name && hash_map_get(&trimmer->wanted, hash_name(entry->name)))
		copy_type(trimmer, entry->btf_id);
}

int trimmed_btf_write(struct kernel_types *types, const struct btf *own, int fd)
{
	struct trimmer trimmer = { .kernel = types->all.items[0].btf, .trimmed = btf__new_empty() };
	const void *bytes = NULL;
	uint32_t size;
	int result;

	if (!trimmer.trimmed)
		return -ENOMEM;
	for (uint32_t id = 1; id < btf__type_cnt(own); id++) {
		const struct btf_type *type = btf__type_by_id(own, id);

		if (btf_is_struct(type))
			hash_map_set(&trimmer.wanted,
				     hash_name(btf__name_by_offset(own, type->name_off)), 1);
	}
	btf__set_pointer_size(trimmer.trimmed, sizeof(void *));
	kernel_types_visit(types, BTF_KIND_STRUCT, false, copy_if_wanted, &trimmer);
	if (!trimmer.has_failed)
		bytes = btf__raw_data(trimmer.trimmed, &size);
	result = bytes ? file_write_all(fd, bytes, size) : -ENOMEM;
	btf__free(trimmer.trimmed);
	hash_map_free(&trimmer.wanted);
	hash_map_free(&trimmer.copied);
	return result;
}
