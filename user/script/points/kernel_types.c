#include "script/points/kernel_types.h"

#include <bpf/btf.h>
#include <dirent.h>
#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "probe/diagnosis.h"
#include "probe/loading.h"

enum {
	/* The kernel allows a BTF no more ids than this. */
	ID_BITS = 20,
	ID_MASK = (1 << ID_BITS) - 1,
	/* The BTF index for types that are in no BTF: void, and integers by their size. */
	SYNTHETIC_BTF_INDEX = 0xfff,
	/* The numbers above are for the types of user programs. */
	MAX_BTFS = 0x800,
	SYNTHETIC_SIGNED = 1 << 8,
	WORD_BYTES = 8,
	/* A few searches take less time than an index. */
	SEARCHES_BEFORE_INDEX = 16,
};

#define TYPE_VOID ((uint32_t)SYNTHETIC_BTF_INDEX << ID_BITS)

uint32_t integer_type(uint32_t bytes, bool is_signed)
{
	return TYPE_VOID | bytes | (is_signed ? SYNTHETIC_SIGNED : 0);
}

static const char *keep(struct kernel_types *types, const char *text)
{
	return arena_copy_text(types->arena, text);
}

int kernel_types_open(struct kernel_types *types, struct error *err)
{
	struct btf *btf;

	if (types->all.count)
		return 0;
	if (check_btf(err))
		return -err->code;
	quieten_libbpf();
	btf = btf__parse_raw(KERNEL_BTF_PATH);
	if (!btf)
		return explain_unreadable_btf(errno, err);
	vector_push(&types->all, (struct kernel_btf){ btf, NULL });
	return 0;
}

static void open_modules(struct kernel_types *types)
{
	DIR *directory = types->has_modules ? NULL : opendir(BTF_DIRECTORY);
	struct dirent *entry;

	types->has_modules = true;
	while (directory && (entry = readdir(directory)) && types->all.count < MAX_BTFS) {
		AUTO_FREE char *path = must_format(BTF_DIRECTORY "/%s", entry->d_name);
		struct btf *btf;

		if (entry->d_name[0] == '.' || !strcmp(entry->d_name, "vmlinux"))
			continue;
		btf = btf__parse_raw_split(path, types->all.items[0].btf);
		if (btf)
			vector_push(&types->all,
				    (struct kernel_btf){ btf, keep(types, entry->d_name) });
	}
	if (directory)
		closedir(directory);
}

void kernel_types_close(struct kernel_types *types)
{
	while (types->all.count)
		btf__free(types->all.items[--types->all.count].btf);
	vector_free(&types->all);
	hash_map_free(&types->found);
	hash_map_free(&types->enumerators);
	memset(types->search_counts, 0, sizeof(types->search_counts));
	types->has_modules = false;
}

static struct btf *btf_of(const struct kernel_types *types, uint32_t type)
{
	return types->all.items[type >> ID_BITS].btf;
}

static const struct btf_type *entry_of(const struct kernel_types *types, uint32_t type)
{
	return btf__type_by_id(btf_of(types, type), type & ID_MASK);
}

static const char *text_in(const struct kernel_types *types, uint32_t type, uint32_t offset)
{
	return btf__name_by_offset(btf_of(types, type), offset);
}

/* The number of the type that `from` refers to by this id. */
static uint32_t referred(const struct kernel_types *types, uint32_t from, uint32_t id)
{
	if (!id)
		return TYPE_VOID;
	return id < btf__type_cnt(types->all.items[0].btf) ? id : (from & ~ID_MASK) | id;
}

void kernel_types_visit(struct kernel_types *types, int kind, bool of_modules,
			void (*visit)(void *context, const struct kernel_entry *), void *context)
{
	if (of_modules)
		open_modules(types);
	for (size_t btf_index = of_modules; btf_index < (of_modules ? types->all.count : 1);
	     btf_index++) {
		struct kernel_btf owner = types->all.items[btf_index];
		uint32_t end = btf__type_cnt(owner.btf);

		for (uint32_t id = btf_index ? btf__type_cnt(types->all.items[0].btf) : 1; id < end;
		     id++) {
			const struct btf_type *entry = btf__type_by_id(owner.btf, id);

			if (btf_kind(entry) == kind)
				visit(context,
				      &(struct kernel_entry){
					      btf__name_by_offset(owner.btf, entry->name_off),
					      owner.module, btf_index << ID_BITS | id, id });
		}
	}
}

struct search {
	const char *name;
	uint32_t number;
};

static void take_if_named(void *context, const struct kernel_entry *entry)
{
	struct search *search = context;

	if (!search->number && !strcmp(entry->name, search->name))
		search->number = entry->number;
}

struct indexing {
	struct hash_map *found;
	size_t list;
};

static void add_to_index(void *context, const struct kernel_entry *entry)
{
	struct indexing *indexing = context;
	uint64_t key = hash_bytes(entry->name, strlen(entry->name), indexing->list);

	if (!hash_map_get(indexing->found, key))
		hash_map_set(indexing->found, key, entry->number + 1ULL);
}

static uint32_t search_kind(struct kernel_types *types, int kind, const char *name, bool of_modules)
{
	size_t list = kind * 2 + of_modules;
	uint64_t key = hash_bytes(name, strlen(name), list);
	struct search search = { name, 0 };

	if (!hash_map_get(&types->found, key) &&
	    types->search_counts[list]++ == SEARCHES_BEFORE_INDEX)
		kernel_types_visit(types, kind, of_modules, add_to_index,
				   &(struct indexing){ &types->found, list });
	if (hash_map_get(&types->found, key))
		return hash_map_get(&types->found, key) - 1;
	if (types->search_counts[list] > SEARCHES_BEFORE_INDEX)
		return 0;
	kernel_types_visit(types, kind, of_modules, take_if_named, &search);
	hash_map_set(&types->found, key, search.number + 1ULL);
	return search.number;
}

uint32_t kernel_types_find_kind(struct kernel_types *types, int kind, const char *name)
{
	uint32_t number = search_kind(types, kind, name, false);

	return number ? number : search_kind(types, kind, name, true);
}

static void consider(void *nearest, const struct kernel_entry *entry)
{
	nearest_consider(nearest, entry->name);
}

int kernel_types_find(struct kernel_types *types, const char *name, uint32_t *type,
		      struct error *err)
{
	static const int kinds[] = { BTF_KIND_STRUCT, BTF_KIND_UNION, BTF_KIND_TYPEDEF,
				     BTF_KIND_INT, BTF_KIND_ENUM };
	struct nearest nearest = { .wanted = name };

	if (kernel_types_open(types, err))
		return -err->code;
	if (text_starts_with(name, "struct ") || text_starts_with(name, "union ") ||
	    text_starts_with(name, "enum "))
		nearest.wanted = strchr(name, ' ') + 1;
	for (size_t attempt = 0; *nearest.wanted && attempt < 2 * ARRAY_LENGTH(kinds); attempt++) {
		*type = search_kind(types, kinds[attempt % ARRAY_LENGTH(kinds)], nearest.wanted,
				    attempt >= ARRAY_LENGTH(kinds));
		if (*type)
			return 0;
	}
	/* Most failures come from @defined, and are never shown. */
	if (types->failure_count++ < MAX_WARNINGS)
		kernel_types_visit(types, BTF_KIND_STRUCT, false, consider, &nearest);
	error_set(err, ENOENT, "neither the kernel nor a loaded module has a type \"%s\"", name);
	return nearest_suggest(&nearest, err);
}

/* Resolves typedefs, qualifiers and forward declarations. */
static uint32_t underlying(struct kernel_types *types, uint32_t type)
{
	while (type < TYPE_VOID) {
		const struct btf_type *entry = entry_of(types, type);
		uint32_t whole;

		if (btf_is_mod(entry) || btf_is_typedef(entry)) {
			type = referred(types, type, entry->type);
			continue;
		}
		if (!btf_is_fwd(entry))
			break;
		whole = kernel_types_find_kind(types,
					       btf_kflag(entry) ? BTF_KIND_UNION : BTF_KIND_STRUCT,
					       text_in(types, type, entry->name_off));
		return whole ? whole : type;
	}
	return type;
}

/* As SystemTap spells it. */
static void append_name(struct kernel_types *types, uint32_t type, struct buffer *out)
{
	static const char *const prefixes[NR_BTF_KINDS] = {
		[BTF_KIND_STRUCT] = "struct ",      [BTF_KIND_UNION] = "union ",
		[BTF_KIND_FWD] = "struct ",         [BTF_KIND_ENUM] = "enum ",
		[BTF_KIND_FUNC_PROTO] = "function",
	};
	static const char *const suffixes[NR_BTF_KINDS] = {
		[BTF_KIND_PTR] = "*",
		[BTF_KIND_ARRAY] = "[]",
		[BTF_KIND_CONST] = " const",
		[BTF_KIND_VOLATILE] = " volatile",
	};
	const struct btf_type *entry = type < TYPE_VOID ? entry_of(types, type) : NULL;
	int kind = entry && btf_kind(entry) < NR_BTF_KINDS ? btf_kind(entry) : BTF_KIND_UNKN;

	if (type == TYPE_VOID) {
		buffer_printf(out, "void");
	} else if (!entry) {
		buffer_printf(out, "%sint%u_t", type & SYNTHETIC_SIGNED ? "" : "u",
			      (uint8_t)type * 8U);
	} else if (btf_is_mod(entry) || btf_is_ptr(entry) || btf_is_array(entry)) {
		uint32_t inner = btf_is_array(entry) ? btf_array(entry)->type : entry->type;

		append_name(types, referred(types, type, inner), out);
		buffer_printf(out, "%s", suffixes[kind] ? suffixes[kind] : "");
	} else {
		buffer_printf(out, "%s%s", prefixes[kind] ? prefixes[kind] : "",
			      text_in(types, type, entry->name_off));
	}
}

struct c_type kernel_types_describe(struct kernel_types *types, uint32_t type)
{
	struct c_type described = { .kind = C_OTHER };
	AUTO_BUFFER struct buffer name = { 0 };
	const struct btf_type *entry;

	append_name(types, type, &name);
	described.name = keep(types, buffer_text(&name));
	type = underlying(types, type);
	if (type >= TYPE_VOID) {
		described.kind = type == TYPE_VOID ? C_OTHER : C_INTEGER;
		described.bytes = (uint8_t)type;
		described.is_signed = type & SYNTHETIC_SIGNED;
		return described;
	}
	entry = entry_of(types, type);
	described.bytes = MAX(btf__resolve_size(btf_of(types, type), type & ID_MASK), 0);
	if (btf_is_composite(entry)) {
		described.kind = C_STRUCT;
	} else if (btf_is_ptr(entry) || btf_is_array(entry)) {
		described.kind = btf_is_ptr(entry) ? C_POINTER : C_ARRAY;
		described.target = referred(
			types, type, btf_is_ptr(entry) ? entry->type : btf_array(entry)->type);
	} else if ((btf_is_int(entry) || btf_is_any_enum(entry)) && described.bytes <= WORD_BYTES) {
		described.kind = C_INTEGER;
		described.is_signed = btf_is_int(entry) ? btf_int_encoding(entry) & BTF_INT_SIGNED
							: btf_kflag(entry);
	}
	return described;
}

static void add_members(struct kernel_types *types, uint32_t type, uint32_t bit_offset,
			struct c_member_list *found)
{
	const struct btf_type *entry;

	type = underlying(types, type);
	entry = type < TYPE_VOID ? entry_of(types, type) : NULL;
	for (uint32_t index = 0; entry && btf_is_composite(entry) && index < btf_vlen(entry);
	     index++) {
		const struct btf_member *source = &btf_members(entry)[index];
		struct c_member member = {
			.name = keep(types, text_in(types, type, source->name_off)),
			.type = referred(types, type, source->type),
			.bit_offset = bit_offset + btf_member_bit_offset(entry, index),
			.bit_count = btf_member_bitfield_size(entry, index),
		};

		if (*member.name)
			vector_push(&found->members, member);
		else
			add_members(types, member.type, member.bit_offset, found);
	}
}

void kernel_types_list_members(struct kernel_types *types, uint32_t type,
			       struct c_member_list *found)
{
	add_members(types, type, 0, found);
}

struct kernel_prototype kernel_types_prototype(struct kernel_types *types, uint32_t function)
{
	uint32_t type = referred(types, function, entry_of(types, function)->type);
	const struct btf_type *entry = entry_of(types, type);
	struct kernel_prototype prototype = { .has_result = entry->type != 0,
					      .result = referred(types, type, entry->type) };

	/* One without a type stands for "...". */
	for (uint32_t index = 0; index < btf_vlen(entry) && btf_params(entry)[index].type;
	     index++) {
		const struct btf_param *source = &btf_params(entry)[index];
		struct c_member parameter = {
			.name = keep(types, text_in(types, type, source->name_off)),
			.type = referred(types, type, source->type),
			.bit_offset = prototype.words,
		};
		int64_t bytes = btf__resolve_size(btf_of(types, type), source->type);

		vector_push(&prototype.parameters.members, parameter);
		prototype.words += (MAX(bytes, 1) + WORD_BYTES - 1) / WORD_BYTES;
	}
	return prototype;
}

static uint64_t find_kernel_address(const char *name)
{
	AUTO_FREE char *symbols = file_read_text("/proc/kallsyms");
	AUTO_FREE char *ending = must_format(" %s\n", name);
	const char *line = symbols ? strstr(symbols, ending) : NULL;

	while (line && line > symbols && line[-1] != '\n')
		line--;
	return line ? strtoull(line, NULL, 16) : 0;
}

int kernel_types_find_variable(struct kernel_types *types, const char *name, uint64_t *address,
			       uint32_t *type, struct error *err)
{
	/* BTF has the types of per-CPU variables alone, and those have no single address. */
	static const char *const known[][2] = {
		{ "jiffies", "long unsigned int" },
		{ "jiffies_64", "u64" },
		{ "init_task", "task_struct" },
		{ "init_net", "net" },
		{ "nr_threads", "int" },
		{ "total_forks", "long unsigned int" },
		{ "max_pfn", "long unsigned int" },
		{ "nr_cpu_ids", "unsigned int" },
	};

	for (size_t index = 0; index < ARRAY_LENGTH(known); index++) {
		if (strcmp(known[index][0], name) != 0)
			continue;
		*address = find_kernel_address(name);
		if (!*address)
			return error_set(err, ENOENT, "/proc/kallsyms gives no address for \"%s\"",
					 name);
		return kernel_types_find(types, known[index][1], type, err);
	}
	error_set(err, ENOENT,
		  "the type of the variable \"%s\" is in DWARF alone\n  @var knows:", name);
	for (size_t index = 0; index < ARRAY_LENGTH(known); index++)
		error_append(err, " %s", known[index][0]);
	return -err->code;
}

static void index_enumerators(void *context, const struct kernel_entry *listed)
{
	struct kernel_types *types = context;
	const struct btf_type *entry = entry_of(types, listed->number);

	for (uint32_t index = 0; index < btf_vlen(entry); index++) {
		const char *name = text_in(types, listed->number,
					   btf_is_enum(entry) ? btf_enum(entry)[index].name_off
							      : btf_enum64(entry)[index].name_off);
		uint64_t key = hash_bytes(name, strlen(name), 0);

		if (!hash_map_get(&types->enumerators, key))
			hash_map_set(&types->enumerators, key, pair_key(listed->number, index));
	}
}

bool kernel_types_find_enumerator(struct kernel_types *types, const char *name, int64_t *value)
{
	const struct btf_type *entry;
	struct error ignored;
	uint64_t packed;
	uint32_t index;

	if (kernel_types_open(types, &ignored))
		return false;
	if (!types->enumerators.count) {
		kernel_types_visit(types, BTF_KIND_ENUM, false, index_enumerators, types);
		kernel_types_visit(types, BTF_KIND_ENUM64, false, index_enumerators, types);
	}
	packed = hash_map_get(&types->enumerators, hash_bytes(name, strlen(name), 0));
	if (!packed)
		return false;
	entry = entry_of(types, packed >> 32);
	index = (uint32_t)packed;
	if (!btf_is_enum(entry))
		*value = (int64_t)btf_enum64_value(&btf_enum64(entry)[index]);
	else if (btf_kflag(entry))
		*value = btf_enum(entry)[index].val;
	else
		*value = (uint32_t)btf_enum(entry)[index].val;
	return true;
}
