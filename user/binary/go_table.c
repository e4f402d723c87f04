#include "binary/go_table.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
	WORD = 8,
	HEADER_BYTES = 72,
	MAX_NAME_BYTES = 16 << 10,
	MAX_INLINED_CALLS = 64,

	/* The words of runtime.moduledata. From 1.20 the last three lie two words later. */
	MODULE_TEXT = 22,
	MODULE_TYPES = 35,
	MODULE_FUNCTION_DATA = 38,

	/* The 32-bit words of runtime._func. From 1.20 the tail lies one word later. */
	FUNCTION_NAME = 1,
	FUNCTION_FRAME_SIZES = 4,
	FUNCTION_FILES = 5,
	FUNCTION_LINES = 6,
	FUNCTION_VALUES_COUNT = 7,
	FUNCTION_UNIT = 8,
	FUNCTION_TAIL = 9,
	/* Which of the values and data after the tail describe inlining. */
	INLINED_CALL_VALUES = 2,
	INLINING_TREE_DATA = 3,
};

static struct slice from(struct slice bytes, uint64_t offset)
{
	slice_take(&bytes, offset);
	return bytes;
}

static uint64_t element(struct slice bytes, uint64_t index, size_t width)
{
	bytes = from(bytes, index * width);
	return slice_fixed(&bytes, width);
}

/* Empty unless it ends within the table. */
static const char *text_at(struct slice texts, uint32_t offset)
{
	texts = from(texts, offset);
	if (!texts.left || !memchr(texts.next, 0, MIN(texts.left, MAX_NAME_BYTES)))
		return "";
	return (const char *)texts.next;
}

bool go_is_in(const struct elf_file *file)
{
	return elf_file_section(file, ".go.buildinfo", &(GElf_Shdr){ 0 });
}

unsigned int go_minor_version(const struct elf_file *file)
{
	enum {
		BUILD_INFO_HEADER_BYTES = 32
	};
	struct slice info = from(elf_file_section_bytes(file, ".go.buildinfo", 1 << 20),
				 BUILD_INFO_HEADER_BYTES);
	struct slice version = slice_take_sized(&info);
	const uint8_t *found = version.left ? memmem(version.next, version.left, "go1.", 4) : NULL;
	unsigned int minor = 0;

	if (!found)
		return 0;
	version = from(version, found + 4 - version.next);
	for (uint8_t digit; (digit = slice_byte(&version) - '0') < 10 && minor < 1000;)
		minor = minor * 10 + digit;
	return minor;
}

static bool is_header(struct slice bytes)
{
	uint32_t magic = element(bytes, 0, 4);
	uint32_t sizes = element(bytes, 1, 4);

	return bytes.left >= HEADER_BYTES && (magic == MAGIC_1_18 || magic == MAGIC_1_20) &&
	       (sizes == 0x08010000 || sizes == 0x08040000);
}

/* A C linker may merge the table into another section. */
static struct slice find_table(const struct elf_file *file, uint64_t *address)
{
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab",
						".data.rel.ro" };

	for (size_t index = 0; index < ARRAY_LENGTH(sections); index++) {
		GElf_Shdr header = { 0 };
		struct slice bytes = elf_section_bytes(
			elf_file_section(file, sections[index], &header), ELF_MAX_SECTION_BYTES);

		for (*address = header.sh_addr; bytes.left >= HEADER_BYTES; *address += WORD) {
			if (is_header(bytes))
				return bytes;
			slice_take(&bytes, WORD);
		}
	}
	return (struct slice){ 0 };
}

/* runtime.moduledata starts with the addresses of the table and of its names. */
static void read_module(struct go_table *table, uint64_t address, uint64_t names_address)
{
	static const char *const sections[] = { ".go.module", ".noptrdata", ".data" };
	const uint64_t start[] = { address, names_address };
	size_t later = table->is_before_1_20 ? 0 : 2;

	for (size_t index = 0; index < ARRAY_LENGTH(sections); index++) {
		struct slice data =
			elf_file_section_bytes(table->file, sections[index], ELF_MAX_SECTION_BYTES);
		const uint8_t *found =
			data.left ? memmem(data.next, data.left, start, sizeof(start)) : NULL;

		if (!found)
			continue;
		data = from(data, found - data.next);
		table->text = element(data, MODULE_TEXT, WORD);
		table->types_end = element(data, MODULE_TYPES + later + 1, WORD);
		/* Otherwise a later version has moved these words. */
		if (element(data, MODULE_TYPES + later, WORD) < table->types_end) {
			table->types = element(data, MODULE_TYPES + later, WORD);
			table->function_data = element(data, MODULE_FUNCTION_DATA + later, WORD);
		}
		return;
	}
}

bool go_table_open(struct go_table *table, const struct elf_file *file)
{
	uint64_t address = 0;
	struct slice bytes = go_is_in(file) ? find_table(file, &address) : (struct slice){ 0 };

	*table = (struct go_table){
		.file = file,
		.is_before_1_20 = element(bytes, 0, 4) == MAGIC_1_18,
		.pc_unit = element(bytes, 6, 1),
		.text = element(bytes, 3, WORD),
		.names = from(bytes, element(bytes, 4, WORD)),
		.units = from(bytes, element(bytes, 5, WORD)),
		.files = from(bytes, element(bytes, 6, WORD)),
		.values = from(bytes, element(bytes, 7, WORD)),
		.functions = from(bytes, element(bytes, 8, WORD)),
	};
	if (element(bytes, 1, WORD) >= table->functions.left / WORD)
		return false;
	read_module(table, address, address + element(bytes, 4, WORD));
	if (!table->text || table->text > INT64_MAX)
		return false;
	table->function_count = element(bytes, 1, WORD);
	return true;
}

static uint64_t function_start(const struct go_table *table, uint32_t index)
{
	return table->text + element(table->functions, 2ULL * index, 4);
}

static uint32_t tail_of(const struct go_table *table)
{
	return FUNCTION_TAIL + !table->is_before_1_20;
}

bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function)
{
	struct slice record =
		from(table->functions, element(table->functions, 2ULL * index + 1, 4));

	*function = (struct go_function){
		.name = text_at(table->names, element(record, FUNCTION_NAME, 4)),
		.start = function_start(table, index),
		.limit = function_start(table, index + 1),
		.flags = element(record, tail_of(table), 4) >> 8,
		.frame_sizes = element(record, FUNCTION_FRAME_SIZES, 4),
		.record = record,
	};
	return record.left >= (tail_of(table) + 1ULL) * 4 && function->start < function->limit;
}

struct go_values go_values_of(const struct go_table *table, const struct go_function *function,
			      uint32_t offset)
{
	return (struct go_values){
		.end = function->start,
		.value = -1,
		.bytes = offset ? from(table->values, offset) : (struct slice){ 0 },
		.limit = function->limit,
		.pc_unit = table->pc_unit,
	};
}

bool go_values_next(struct go_values *values)
{
	uint64_t change = slice_varint(&values->bytes);
	uint64_t length = (uint32_t)slice_varint(&values->bytes) * (uint64_t)values->pc_unit;

	/* A zero ends the list, except as its first change. */
	if (values->bytes.failed || (!change && values->start) || !length ||
	    length > values->limit - values->end)
		return false;
	values->value = (int32_t)((uint32_t)values->value + (uint32_t)unzigzag(change));
	values->start = values->end;
	values->end += length;
	return true;
}

/* -1 if there is none. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint32_t offset, uint64_t address)
{
	struct go_values values = go_values_of(table, function, offset);

	while (go_values_next(&values)) {
		if (address < values.end)
			return values.value;
	}
	return -1;
}

static bool find_function(const struct go_table *table, uint64_t address,
			  struct go_function *function)
{
	uint32_t low = 0;

	for (uint32_t high = table->function_count; high - low > 1;) {
		uint32_t middle = low + (high - low) / 2;

		*(function_start(table, middle) <= address ? &low : &high) = middle;
	}
	return table->function_count && go_table_function(table, low, function) &&
	       function->start <= address && address < function->limit;
}

struct level {
	const char *name;
	uint64_t address;
};

/* If the level's address is in an inlined call, names it and gives the address of the call. */
static bool find_inlined_call(const struct go_table *table, const struct go_function *function,
			      struct level *level, uint64_t *call)
{
	uint64_t values_count = element(function->record, FUNCTION_VALUES_COUNT, 4);
	uint32_t data_count = element(function->record, tail_of(table), 4) >> 24;
	struct slice lists = from(function->record, (tail_of(table) + 1ULL) * 4);
	uint32_t tree = element(lists, values_count + INLINING_TREE_DATA, 4);
	size_t node_bytes = table->is_before_1_20 ? 20 : 16;
	size_t name_word = table->is_before_1_20 ? 3 : 1;
	AUTO_BUFFER struct buffer node = { 0 };
	int32_t index;

	if (values_count <= INLINED_CALL_VALUES || data_count <= INLINING_TREE_DATA ||
	    tree == UINT32_MAX || !table->function_data)
		return false;
	index = value_at(table, function, element(lists, INLINED_CALL_VALUES, 4), level->address);
	if (index < 0)
		return false;
	elf_file_read(table->file, table->function_data + tree + index * node_bytes, node_bytes,
		      &node);
	level->name =
		text_at(table->names, element(slice_of(node.items, node.count), name_word, 4));
	*call = function->start + element(slice_of(node.items, node.count), name_word + 1, 4);
	return node.count == node_bytes;
}

static void visit_level(const struct go_table *table, const struct go_function *function,
			const struct level *level, dwarf_level_visitor *visit, void *context)
{
	struct slice record = function->record;
	int32_t file =
		value_at(table, function, element(record, FUNCTION_FILES, 4), level->address);
	int32_t line =
		value_at(table, function, element(record, FUNCTION_LINES, 4), level->address);
	uint32_t path =
		file < 0 ? UINT32_MAX
			 : element(table->units, element(record, FUNCTION_UNIT, 4) + file, 4);

	visit(context, level->name, text_at(table->files, path), MAX(line, 0));
}

bool go_table_find_lines(const struct go_table *table, uint64_t address, size_t max_levels,
			 dwarf_level_visitor *visit, void *context)
{
	struct level levels[MAX_INLINED_CALLS + 1] = { { .address = address } };
	struct go_function function;
	size_t outermost = 0;

	if (!find_function(table, address, &function))
		return false;
	while (outermost < MAX_INLINED_CALLS &&
	       find_inlined_call(table, &function, &levels[outermost],
				 &levels[outermost + 1].address))
		outermost++;
	levels[outermost].name = "";
	for (size_t depth = 0; depth <= outermost && depth < max_levels; depth++)
		visit_level(table, &function, &levels[outermost - depth], visit, context);
	return true;
}
