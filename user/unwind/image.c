#include "unwind/image.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/debug_file.h"
#include "unwind/cfi.h"
#include "unwind/derive.h"
#include "unwind/go_rows.h"
#include "unwind/stubs.h"

uint64_t image_digest_of(int fd, const char *path, uint64_t inode)
{
	struct stat status = { .st_ino = inode };
	uint64_t facts[5];

	if (fd >= 0)
		fstat(fd, &status);
	facts[0] = status.st_dev;
	facts[1] = status.st_ino;
	facts[2] = status.st_size;
	facts[3] = status.st_mtim.tv_sec;
	facts[4] = status.st_mtim.tv_nsec;
	return hash_bytes(path, strlen(path), hash_bytes(facts, sizeof(facts), 0));
}

struct image *image_new(const char *path, int fd, uint64_t digest)
{
	struct image *image = must_calloc(1, sizeof(*image));
	AUTO_ELF struct elf_file file = { 0 };

	image->kind = IMAGE_UNREAD;
	image->path = must_strdup(path);
	image->digest = digest;
	image->fd = fd;
	if (!elf_file_open(&file, fd)) {
		image->symbols.is_past_limits = file.is_past_limits;
		return image;
	}
	image->kind = IMAGE_ELF;
	image->is_program = file.header.e_type == ET_EXEC || elf_file_segment(&file, PT_INTERP);
	image->build_id = elf_file_build_id(&file);
	vector_for_each(segment, &file.segments) {
		if (segment->p_type == PT_LOAD)
			vector_push(&image->segments, *segment);
	}
	return image;
}

struct image *image_new_anonymous(uint64_t digest)
{
	struct image *image = image_new("[anon]", -1, digest);

	image->kind = IMAGE_ANONYMOUS;
	return image;
}

static void add_go(struct image *image, struct rule_set *rules, const struct go_table *go)
{
	struct go_function last;

	go_rows_add(&image->table, rules, go);
	if (go->function_count && go_table_function(go, go->function_count - 1, &last)) {
		image->go_start = go->text;
		image->go_end = last.limit;
	}
}

/* Its code runs in the frame of whichever function is probed. */
static void load_uprobes(struct image *image, struct rule_set *rules)
{
	static const char name[] = "[uprobe trampoline]";
	const uint32_t size = 1 << 20;

	vector_push(&image->symbols.ranges, (struct symbol_range){ .size = size });
	buffer_append(&image->symbols.names, name, sizeof(name));
	unwind_table_append(&image->table, 0,
			    rule_set_add(rules, &(struct unwind_rule){ .kind = RULE_UNDERIVED }),
			    true);
	unwind_table_append(&image->table, size, UNWIND_RULE_NO_CFI, false);
}

void image_load(struct image *image, struct rule_set *rules, int root)
{
	AUTO_CLOSE int fd = file_release(&image->fd);
	AUTO_CLOSE int debug_fd = -1;
	AUTO_ELF struct elf_file binary = { 0 };
	AUTO_ELF struct elf_file debug = { 0 };
	struct stub_finder stubs = { &image->table, rules, &binary, &image->symbols };
	struct go_table go;
	bool has_debug;

	image->loaded = true;
	if (image->kind == IMAGE_UNREAD && text_starts_with(image->path, UPROBES_PATH_START))
		load_uprobes(image, rules);
	if (image->kind != IMAGE_ELF || !elf_file_open(&binary, fd))
		return;
	debug_fd = debug_file_open(&binary, image->path, root);
	has_debug = elf_file_open(&debug, debug_fd);
	symbol_table_load(&image->symbols, &binary, has_debug ? &debug : NULL);
	if (!elf_file_is_native(&binary))
		return;
	cfi_build_table(&image->table, rules, &binary, has_debug ? &debug : NULL);
	if (go_table_open(&go, &binary))
		add_go(image, rules, &go);
	stubs_add_rules(&stubs);
	/* A runtime's own assembly has its own calling conventions. */
	if (!image->runtime)
		derive_rows(&stubs);
}

/* Segments may share a page of the file, as lld's do, so overlap alone does not settle it. */
static int segment_fit(const GElf_Phdr *segment, uint64_t file_offset, uint64_t length)
{
	uint64_t page_mask = (uint64_t)getpagesize() - 1;
	bool overlaps = segment->p_offset < file_offset + length &&
			file_offset < segment->p_offset + segment->p_filesz;
	bool starts_here = (segment->p_offset & ~page_mask) == file_offset;

	if (!overlaps)
		return 0;
	return 1 + starts_here + (segment->p_flags & PF_X ? 2 : 0);
}

uint64_t image_address_of_offset(const struct image *image, uint64_t file_offset, uint64_t length)
{
	uint64_t address = file_offset;
	int best_fit = 0;

	vector_for_each(segment, &image->segments) {
		int fit = segment_fit(segment, file_offset, length);

		if (fit > best_fit) {
			best_fit = fit;
			address = segment->p_vaddr - segment->p_offset + file_offset;
		}
	}
	return address;
}

uint64_t image_code_end(const struct image *image)
{
	uint64_t page_mask = (uint64_t)getpagesize() - 1;
	uint64_t end = 0;

	vector_for_each(segment, &image->segments) {
		if (segment->p_flags & PF_X)
			end = MAX(end,
				  (segment->p_vaddr + segment->p_memsz + page_mask) & ~page_mask);
	}
	return end ? end : UINT64_MAX;
}

bool image_find_function(const struct image *image, uint64_t address,
			 struct image_function *function)
{
	const struct symbol_range *symbol = symbol_table_find(&image->symbols, address);
	bool has_cfi =
		unwind_table_function(&image->table, address, &function->start, &function->end);
	uint64_t end = symbol ? symbol->start + symbol->size : 0;

	/* A symbol without a size must not lend its name to a stripped function after it. */
	if (symbol && symbol->size_guessed) {
		if (has_cfi)
			end = MIN(end, function->end);
		if (has_cfi ? function->start > symbol->start : !image->symbols.complete)
			symbol = NULL;
	}
	if (symbol) {
		*function = (struct image_function){ symbol->start, end,
						     symbol_name(&image->symbols, symbol) };
		return true;
	}
	function->name = "";
	if (has_cfi)
		symbol_table_clip(&image->symbols, address, &function->start, &function->end);
	return has_cfi;
}

void image_free(struct image *image)
{
	if (!image)
		return;
	free(image->path);
	file_close(&image->fd);
	vector_free(&image->segments);
	symbol_table_free(&image->symbols);
	unwind_table_free(&image->table);
	free(image);
}
