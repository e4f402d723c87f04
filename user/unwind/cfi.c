/* libdw splits the sections into entries; their instructions are run here, which is about ten
 * times faster than asking libdw for the frame at each address. */
#include "unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "binary/go_table.h"
#include "unwind/cfi_program.h"

enum {
	ENCODING_FORMAT_MASK = 0x0f,
	ENCODING_BASE_MASK = 0x70,
	EH_FRAME_HEADER_BYTES = 12,
	/* FDEs may point at any number of CIEs that overlap, so each must be cheap. */
	MAX_CIE_BYTES = 1024,
	MAX_CIES = 1 << 18,
	/* These two are checked between functions, each of which can add only so much. */
	CFI_MAX_ROWS = 1 << 24,
	CFI_MAX_NEW_RULES = 1 << 16,
	CFI_MAX_FUNCTION_BYTES = 1 << 20,
};

struct cfi_section {
	Elf_Data data;
	/* Where it is loaded, for pc-relative pointers. */
	uint64_t address;
	bool is_eh_frame;
	/* By offset. */
	struct hash_map cies;
};

struct cie {
	struct cfi_common common;
	uint8_t address_encoding;
	bool has_augmentation_data;
	bool usable;
};

struct function {
	uint64_t start;
	const struct cie *cie;
	const uint8_t *instructions;
	uint32_t instruction_bytes;
	uint32_t size;
};

struct builder {
	const struct elf_file *binary;
	struct unwind_table *table;
	VECTOR(struct function) functions;
};

/* `address` is where the encoded value itself is loaded. */
static uint64_t take_encoded(struct slice *bytes, uint8_t encoding, uint64_t address)
{
	uint64_t base = (encoding & ENCODING_BASE_MASK) == DW_EH_PE_pcrel ? address : 0;

	switch (encoding & ENCODING_FORMAT_MASK) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + slice_fixed(bytes, 8);
	case DW_EH_PE_udata4:
		return base + slice_fixed(bytes, 4);
	case DW_EH_PE_sdata4:
		return base + slice_signed_fixed(bytes, 4);
	case DW_EH_PE_udata2:
		return base + slice_fixed(bytes, 2);
	case DW_EH_PE_sdata2:
		return base + slice_signed_fixed(bytes, 2);
	case DW_EH_PE_uleb128:
		return base + slice_varint(bytes);
	case DW_EH_PE_sleb128:
		return base + slice_signed_varint(bytes);
	default:
		slice_fail(bytes);
		return 0;
	}
}

static bool read_augmentation(struct cie *cie, const Dwarf_CIE *entry)
{
	struct slice data = slice_of(entry->augmentation_data, entry->augmentation_data_size);

	cie->has_augmentation_data = entry->augmentation[0] == 'z';
	for (const char *letter = entry->augmentation + cie->has_augmentation_data; *letter;
	     letter++) {
		if (*letter == 'R')
			cie->address_encoding = slice_byte(&data);
		else if (*letter == 'P')
			take_encoded(&data, slice_byte(&data), 0);
		else if (*letter == 'L')
			slice_byte(&data);
		else if (*letter == 'S')
			cie->common.signal_frame = true;
		else if (*letter != 'B' && *letter != 'G') /* arm64's signing key and memory tags */
			return false;
	}
	return !data.failed && (cie->address_encoding & ~ENCODING_FORMAT_MASK) <= DW_EH_PE_pcrel;
}

static int next_entry(const struct builder *builder, struct cfi_section *section, Dwarf_Off offset,
		      Dwarf_Off *next, Dwarf_CFI_Entry *entry)
{
	return dwarf_next_cfi(builder->binary->header.e_ident, &section->data, section->is_eh_frame,
			      offset, next, entry);
}

static const struct cie *cie_at(const struct builder *builder, struct cfi_section *section,
				Dwarf_Off offset)
{
	static const struct cie unusable;
	struct cie *cie = hash_map_get_pointer(&section->cies, offset);
	struct cfi_section window = *section;
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (cie)
		return cie;
	if (offset >= section->data.d_size || section->cies.count == MAX_CIES)
		return &unusable;
	window.data.d_size = MIN(section->data.d_size, offset + MAX_CIE_BYTES);
	cie = must_calloc(1, sizeof(*cie));
	hash_map_set_pointer(&section->cies, offset, cie);
	if (next_entry(builder, &window, offset, &next, &entry) || !dwarf_cfi_cie_p(&entry))
		return cie;
	cie->common.code_alignment = entry.cie.code_alignment_factor;
	cie->common.data_alignment = entry.cie.data_alignment_factor;
	cie->common.return_register = entry.cie.return_address_register;
	cie->usable =
		entry.cie.initial_instructions <= entry.cie.initial_instructions_end &&
		read_augmentation(cie, &entry.cie) &&
		cfi_run_initial(&cie->common, slice_of(entry.cie.initial_instructions,
						       entry.cie.initial_instructions_end -
							       entry.cie.initial_instructions));
	return cie;
}

/* Returns false if the entry is malformed. */
static bool add_function(struct builder *builder, struct cfi_section *section,
			 const Dwarf_FDE *entry)
{
	struct function function = { .cie = cie_at(builder, section, entry->CIE_pointer) };
	uint64_t loaded_at =
		section->address + (entry->start - (const uint8_t *)section->data.d_buf);
	struct slice bytes = slice_of(entry->start, entry->end - entry->start);
	const GElf_Phdr *segment;
	uint64_t size;

	if (!function.cie->usable || entry->end < entry->start)
		return false;
	function.start = take_encoded(&bytes, function.cie->address_encoding, loaded_at);
	size = take_encoded(&bytes, function.cie->address_encoding & ENCODING_FORMAT_MASK, 0);
	if (function.cie->has_augmentation_data)
		slice_take_sized(&bytes);
	if (bytes.failed)
		return false;
	/* Linkers leave entries for discarded functions, at address 0 or -1. */
	segment = elf_file_segment_at(builder->binary, function.start);
	if (!segment || !(segment->p_flags & PF_X) || !function.start || !size)
		return true;
	if (size > UINT32_MAX || !unwind_table_spans(builder->table, function.start) ||
	    !unwind_table_spans(builder->table, function.start + size))
		return false;
	if (bytes.left > CFI_MAX_FUNCTION_BYTES) {
		builder->table->is_past_limits = true;
		return true;
	}
	function.size = size;
	function.instructions = bytes.next;
	function.instruction_bytes = bytes.left;
	vector_push(&builder->functions, function);
	return true;
}

static void add_section(struct builder *builder, struct cfi_section *section, struct slice bytes)
{
	section->data = (Elf_Data){ .d_buf = (void *)bytes.next, .d_size = bytes.left };
	for (Dwarf_Off offset = 0, next = 0; offset < bytes.left; offset = next) {
		Dwarf_CFI_Entry entry;
		int result = next_entry(builder, section, offset, &next, &entry);

		if (result < 0 || (!result && !dwarf_cfi_cie_p(&entry) &&
				   !add_function(builder, section, &entry.fde)))
			builder->table->malformed_entries++;
		if (result > 0 || next <= offset)
			break;
	}
}

/* Without section headers, .eh_frame_hdr gives the start, and a terminator marks the end. */
static uint64_t read_eh_frame(const struct builder *builder, struct buffer *bytes)
{
	const struct elf_file *binary = builder->binary;
	const GElf_Phdr *index = elf_file_segment(binary, PT_GNU_EH_FRAME);
	GElf_Shdr section = { 0 };

	if (!elf_file_section(binary, ".eh_frame", &section)) {
		struct slice header;
		uint8_t encoding;

		if (!index)
			return 0;
		elf_file_read(binary, index->p_vaddr, EH_FRAME_HEADER_BYTES, bytes);
		header = slice_of(bytes->items, bytes->count);
		encoding = slice_fixed(&header, 4) >> 8;
		section.sh_addr = take_encoded(&header, encoding, index->p_vaddr + 4);
		section.sh_size = header.failed ? 0 : ELF_MAX_SECTION_BYTES;
	}
	builder->table->is_past_limits |= section.sh_size > ELF_MAX_SECTION_BYTES;
	if (builder->table->is_past_limits)
		section.sh_size = 0;
	elf_file_read(binary, section.sh_addr, section.sh_size, bytes);
	return section.sh_addr;
}

static struct slice read_debug_frame(const struct builder *builder, const struct elf_file *debug)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(builder->binary, ".debug_frame", &header);

	if (!section && debug)
		section = elf_file_section(debug, ".debug_frame", &header);
	builder->table->is_past_limits |= section && header.sh_size > ELF_MAX_SECTION_BYTES;
	return elf_section_bytes(section, ELF_MAX_SECTION_BYTES);
}

static uint64_t lowest_address(const struct elf_file *binary)
{
	uint64_t lowest = UINT64_MAX;

	vector_for_each(segment, &binary->segments) {
		if (segment->p_type == PT_LOAD)
			lowest = MIN(lowest, segment->p_vaddr);
	}
	/* Mappings start at a page boundary, whatever the page size. */
	return lowest & ~(uint64_t)0xffff;
}

static int compare_functions(const void *left, const void *right)
{
	return COMPARE(((const struct function *)left)->start,
		       ((const struct function *)right)->start);
}

/* Where two entries describe the same code, the first one counts. */
static void append_rows(struct builder *builder, struct rule_set *rules)
{
	uint32_t most_rules = rule_set_count(rules) + CFI_MAX_NEW_RULES;
	uint64_t covered = 0;

	vector_sort(&builder->functions, compare_functions);
	vector_for_each(function, &builder->functions) {
		if (function->start < covered)
			continue;
		if (builder->table->rows.count >= CFI_MAX_ROWS ||
		    rule_set_count(rules) >= most_rules) {
			builder->table->is_past_limits = true;
			return;
		}
		covered = function->start + function->size;
		if (!cfi_run_function(&function->cie->common,
				      slice_of(function->instructions, function->instruction_bytes),
				      function->start, covered, builder->table, rules))
			builder->table->malformed_entries++;
	}
}

void cfi_build_table(struct unwind_table *table, struct rule_set *rules,
		     const struct elf_file *binary, const struct elf_file *debug)
{
	struct builder builder = { .binary = binary, .table = table };
	struct cfi_section eh_frame = { .is_eh_frame = true };
	struct cfi_section debug_frame = { 0 };
	AUTO_BUFFER struct buffer eh_frame_bytes = { 0 };

	table->base = lowest_address(binary);
	unwind_table_append(table, table->base, UNWIND_RULE_NO_CFI, false);
	eh_frame.address = read_eh_frame(&builder, &eh_frame_bytes);
	add_section(&builder, &eh_frame, slice_of(eh_frame_bytes.items, eh_frame_bytes.count));
	/* Go's own table is better than its .debug_frame. */
	if (!go_table_open(&(struct go_table){ 0 }, binary))
		add_section(&builder, &debug_frame, read_debug_frame(&builder, debug));
	append_rows(&builder, rules);

	vector_free(&builder.functions);
	hash_map_free_with_pointers(&eh_frame.cies);
	hash_map_free_with_pointers(&debug_frame.cies);
}
