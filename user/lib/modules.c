#include "lib/modules.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/memory.h"
#include "lib/texts.h"

enum {
	/* This much of a module's start is sure to be mapped. */
	FIRST_PAGE_BYTES = 4096,
};

struct loaded_module {
	uintptr_t start;
	uintptr_t end;
	uintptr_t bias;
	const char *path;
	struct build_id build_id;
};

/* .eh_frame_hdr, in the encodings that all linkers use. Offsets count from its start. */
struct unwind_index {
	uint8_t version_and_encodings[4];
	int32_t frames_offset;
	uint32_t count;
	struct {
		int32_t function_offset;
		int32_t frame_offset;
	} entries[];
};

/* Only notes that end below `readable_end` are looked at. */
static void read_build_id(struct loaded_module *module, const Elf64_Phdr *segments, size_t count,
			  uintptr_t readable_end)
{
	for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
		uintptr_t notes = module->bias + segment->p_vaddr;

		if (segment->p_type == PT_NOTE && !module->build_id.length &&
		    notes >= module->start && notes + segment->p_memsz <= readable_end)
			module->build_id = build_id_from_notes(
				slice_of((const void *)notes, segment->p_memsz), segment->p_align);
	}
}

static uint32_t add_module(struct tracer *tracer, const struct loaded_module *module)
{
	size_t length = strlen(module->path);
	uint64_t hash = texts_hash(module->build_id.bytes, module->build_id.length,
				   texts_hash(module->path, length, module->start));
	uint32_t number = texts_find(tracer, hash);
	struct module_entry *entry;

	if (number != TEXT_OVERFLOW || (module->end - module->bias) >> MODULE_OFFSET_BITS)
		return number;
	number = texts_reserve(tracer, sizeof(*entry) + length + 1);
	if (number == TEXT_OVERFLOW)
		return number;
	entry = (void *)(tracer->ring.texts + number);
	entry->range = (struct code_range){
		.start = module->start,
		.size = module->end - module->start,
		.tag = (MODULE_TAGGED | (uint64_t)number << MODULE_OFFSET_BITS) - module->bias,
	};
	entry->build_id = module->build_id;
	memcpy(entry->path, module->path, length);
	texts_publish(tracer, hash, number);
	return number;
}

uint32_t modules_find(struct tracer *tracer, uintptr_t address)
{
	struct dl_find_object found;
	struct loaded_module module;
	const Elf64_Ehdr *header;

	if (_dl_find_object((void *)address, &found))
		return TEXT_OVERFLOW;
	module = (struct loaded_module){ .start = (uintptr_t)found.dlfo_map_start,
					 .end = (uintptr_t)found.dlfo_map_end,
					 .bias = found.dlfo_link_map->l_addr,
					 .path = found.dlfo_link_map->l_name };
	header = found.dlfo_map_start;
	if (!memcmp(header->e_ident, ELFMAG, SELFMAG) &&
	    header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) <= FIRST_PAGE_BYTES)
		read_build_id(&module, (const void *)(module.start + header->e_phoff),
			      header->e_phnum, module.start + FIRST_PAGE_BYTES);
	return add_module(tracer, &module);
}

uintptr_t modules_function_start(uintptr_t address)
{
	static const uint8_t usual[] = { 1, 0x1b, 0x03, 0x3b };
	struct dl_find_object found;
	const struct unwind_index *index =
		_dl_find_object((void *)address, &found) ? NULL : found.dlfo_eh_frame;
	uintptr_t start = 0;

	if (!index || memcmp(index->version_and_encodings, usual, sizeof(usual)) != 0)
		return 0;
	for (size_t low = 0, high = index->count; low < high;) {
		size_t middle = low + (high - low) / 2;
		uintptr_t candidate = (uintptr_t)index + index->entries[middle].function_offset;

		if (candidate <= address) {
			start = candidate;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return start;
}

/* The loader reports only one segment of a program whose segments are not contiguous. */
void modules_init(struct tracer *tracer)
{
	const Elf64_Phdr *segments = (const void *)getauxval(AT_PHDR);
	size_t count = getauxval(AT_PHNUM);
	struct loaded_module module = { .start = UINTPTR_MAX, .path = "" };
	struct dl_find_object found;
	uint32_t number;

	if (tracer->is_shared) {
		tracer->program.size = UINTPTR_MAX;
		return;
	}
	if (_dl_find_object((void *)getauxval(AT_ENTRY), &found))
		return;
	module.bias = found.dlfo_link_map->l_addr;
	for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
		uintptr_t start = module.bias + segment->p_vaddr;

		if (segment->p_type != PT_LOAD)
			continue;
		module.start = MIN(module.start, start);
		module.end = MAX(module.end, start + segment->p_memsz);
	}
	read_build_id(&module, segments, count, module.end);
	number = add_module(tracer, &module);
	if (number != TEXT_OVERFLOW)
		tracer->program = module_entry_of(tracer, number)->range;
}
