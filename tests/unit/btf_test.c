/* libbpf's own reading of the running kernel's BTF is the reference. */
#include <bpf/btf.h>
#include <errno.h>

#include "probe/trimmed_btf.h"
#include "unit.h"

struct kernel {
	struct btf_file file;
	struct btf_image image;
	struct btf *reference;
};

static struct kernel open_kernel(void)
{
	struct kernel kernel = { .reference = btf__parse_raw(KERNEL_BTF_PATH) };

	if (!kernel.reference)
		skip();
	assert_int_equal(btf_file_open(&kernel.file), 0);
	assert_int_equal(btf_image_index(&kernel.image, kernel.file.bytes, kernel.file.size), 0);
	return kernel;
}

static void close_kernel(struct kernel *kernel)
{
	btf_image_free(&kernel->image);
	btf_file_close(&kernel->file);
	btf__free(kernel->reference);
}

TEST(the_kernels_types_are_where_libbpf_finds_them)
{
	struct kernel kernel = open_kernel();
	uint32_t count = btf__type_cnt(kernel.reference);

	for (uint32_t id = 1; id < count; id++)
		assert_memory_equal(btf_image_type(&kernel.image, id),
				    btf__type_by_id(kernel.reference, id), sizeof(struct btf_type));
	assert_null(btf_image_type(&kernel.image, count));
	assert_int_equal(btf_image_find(&kernel.image, BTF_KIND_STRUCT, "pid"),
			 btf__find_by_name_kind(kernel.reference, "pid", BTF_KIND_STRUCT));
	assert_int_equal(btf_image_find(&kernel.image, BTF_KIND_UNION, "task_struct"), 0);
	close_kernel(&kernel);
}

static const struct btf_type *underlying(const struct btf *btf, uint32_t id)
{
	return btf__type_by_id(btf, btf__resolve_type(btf, id));
}

/* Returns how many members it compared, at any depth. */
static size_t assert_same_layout(const struct btf *left, uint32_t left_id, const struct btf *right,
				 uint32_t right_id)
{
	const struct btf_type *one = underlying(left, left_id);
	const struct btf_type *other = underlying(right, right_id);
	size_t compared = 0;

	assert_int_equal(one->info, other->info);
	assert_int_equal(btf__resolve_size(left, left_id), btf__resolve_size(right, right_id));
	assert_string_equal(btf__name_by_offset(left, one->name_off),
			    btf__name_by_offset(right, other->name_off));
	if (btf_is_array(one))
		return assert_same_layout(left, btf_array(one)->type, right,
					  btf_array(other)->type);
	for (uint32_t index = 0; btf_is_composite(one) && index < btf_vlen(one); index++) {
		const struct btf_member *first = &btf_members(one)[index];
		const struct btf_member *second = &btf_members(other)[index];

		assert_int_equal(first->offset, second->offset);
		assert_string_equal(btf__name_by_offset(left, first->name_off),
				    btf__name_by_offset(right, second->name_off));
		compared += 1 + assert_same_layout(left, first->type, right, second->type);
	}
	return compared;
}

TEST(a_trimmed_struct_keeps_its_layout_and_leaves_out_what_it_points_to)
{
	struct kernel kernel = open_kernel();
	AUTO_TRIMMED_BTF struct trimmed_btf file = trimmed_btf_new();
	struct btf *own = btf__new_empty();
	struct btf *trimmed;
	size_t compared;

	btf__add_struct(own, "task_struct", 0);
	assert_int_equal(trimmed_btf_fill(&file, &kernel.image, own), 0);
	trimmed = btf__parse_raw(file.path);
	assert_non_null(trimmed);
	compared = assert_same_layout(kernel.reference,
				      btf__find_by_name(kernel.reference, "task_struct"), trimmed,
				      btf__find_by_name(trimmed, "task_struct"));
	assert_true(compared > 200);
	assert_true(btf__find_by_name(trimmed, "mm_struct") < 0);
	btf__free(trimmed);
	btf__free(own);
	close_kernel(&kernel);
}

TEST(btf_that_is_cut_or_of_an_unknown_kind_is_refused)
{
	AUTO_BUFFER struct buffer copy = { 0 };
	struct btf *btf = btf__new_empty();
	struct btf_header *header;
	struct btf_image image;
	const void *bytes;
	uint32_t size;

	btf__add_struct(btf, "pair", 8);
	btf__add_field(btf, "first", 2, 0, 0);
	btf__add_int(btf, "int", 4, 0);
	bytes = btf__raw_data(btf, &size);
	buffer_append(&copy, bytes, size);
	btf__free(btf);
	header = (void *)copy.items;
	assert_int_equal(btf_image_index(&image, header, size), 0);
	assert_int_equal(btf_image_find(&image, BTF_KIND_INT, "int"), 2);
	btf_image_free(&image);

	for (uint32_t cut = 0; cut < size; cut++)
		assert_int_equal(btf_image_index(&image, header, cut), -EPROTO);
	header->type_len -= sizeof(uint32_t);
	assert_int_equal(btf_image_index(&image, header, size), -EPROTO);
	header->type_len += sizeof(uint32_t);
	((struct btf_type *)(header + 1))->info |= 31U << 24;
	assert_int_equal(btf_image_index(&image, header, size), -EPROTO);
}

TEST(a_kind_that_the_header_describes_is_stepped_over)
{
	enum {
		NEW_KIND = 32 + BTF_KIND_INT,
		NEW_KIND_MEMBERS = 2
	};
	struct {
		uint32_t header[8];
		struct btf_type unknown;
		uint32_t trailer[1 + NEW_KIND_MEMBERS];
		struct btf_type pointer;
		uint8_t sizes[NEW_KIND + 1][4];
		char names[4];
	} file = {
		.unknown = { .name_off = 1, .info = NEW_KIND << 24 | NEW_KIND_MEMBERS },
		.pointer = { .name_off = 1, .info = BTF_KIND_PTR << 24 },
		.sizes[NEW_KIND] = { sizeof(uint32_t), sizeof(uint32_t) },
		.names = "\0p",
	};
	uint32_t types_bytes = offsetof(typeof(file), sizes) - sizeof(file.header);
	uint32_t header[] = { BTF_MAGIC,
			      sizeof(file.header),
			      0,
			      types_bytes,
			      types_bytes + sizeof(file.sizes),
			      sizeof(file.names),
			      types_bytes,
			      sizeof(file.sizes) };
	struct btf_image image;

	memcpy(file.header, header, sizeof(header));
	assert_int_equal(btf_image_index(&image, &file, sizeof(file)), 0);
	assert_int_equal(btf_image_find(&image, BTF_KIND_PTR, "p"), 2);
	assert_int_equal(btf_image_find(&image, BTF_KIND_INT, "p"), 0);
	btf_image_free(&image);
}
