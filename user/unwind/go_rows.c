#include "unwind/go_rows.h"

#include "base/text.h"
#include "binary/go_layout.h"

enum {
	MAX_ROWS = 1 << 24,
	MAX_NEW_RULES = 1 << 16,
	MAX_SEARCHED_BYTES = 512,
	LAST_VERSION_WITH_LABEL_MAP = 23,
};

/* What a function needs beyond its frame sizes. */
enum treatment {
	PLAIN,
	ROOT,
	SWITCH,
	/* It moves the stack pointer to call C or the vdso, and keeps the frame pointer. */
	FRAMED,
	UNSUPPORTED,
	SIGNAL_RETURN,
	CLONE,
	VFORK,
};

static const struct special {
	const char *name;
	enum treatment treatment;
	enum go_role role;
	/* Otherwise it is assembly, and a wrapper for Go's callers may have the same name. */
	bool is_compiled;
} specials[] = {
	{ "runtime.goexit", SWITCH, GO_GOEXIT, false },
	{ "runtime.mcall", SWITCH, GO_MCALL, false },
	{ "runtime.systemstack", SWITCH, GO_SYSTEMSTACK, false },
	{ "runtime.morestack", SWITCH, GO_MORESTACK, false },
	{ "runtime.asmcgocall", SWITCH, GO_ASMCGOCALL, false },
	{ "runtime.cgocallback", SWITCH, GO_CGOCALLBACK, false },
	{ "gogo", SWITCH, GO_GOGO, false },
	{ "runtime.execute", SWITCH, GO_EXECUTE, true },
	{ "runtime.asyncPreempt", SWITCH, GO_INJECTED, false },
#ifdef ARCH_X86_64
	{ "runtime.sigpanic0", SWITCH, GO_INJECTED, false },
#endif
	{ "runtime.sigpanic", SWITCH, GO_INJECTED, true },
	/* Go's own tracebacks stop here, but the kernel's signal frame lies above. */
	{ .name = "runtime.sigtramp", .treatment = PLAIN },
	{ .name = "runtime.sigreturn", .treatment = SIGNAL_RETURN },
	{ .name = "runtime.sigreturn__sigaction", .treatment = SIGNAL_RETURN },
	{ .name = "runtime.clone", .treatment = CLONE },
	{ .name = "syscall.rawVforkSyscall", .treatment = VFORK },
};

struct builder {
	size_t steps;
	uint32_t max_rules;
	const struct go_table *go;
	struct rule_set *rules;
	struct unwind_table rows;
	/* What all of the runtime's rules share. */
	struct go_rule runtime;
	/* The current function's first frame size above 0. */
	int32_t prologue_size;
};

static struct special special_of(const struct go_function *function)
{
	bool is_compiled = !(function->flags & GO_IS_ASSEMBLY);

	for (size_t index = 0; index < ARRAY_LENGTH(specials); index++) {
		if (specials[index].is_compiled == is_compiled &&
		    !strcmp(specials[index].name, function->name))
			return specials[index];
	}
	if (function->flags & GO_IS_TOP_FRAME)
		return (struct special){ .treatment = ROOT };
	if (!(function->flags & GO_WRITES_SP))
		return (struct special){ .treatment = PLAIN };
	/* Other assembly may use the frame pointer's register for anything. */
	if (text_starts_with(function->name, "runtime.") || !strcmp(function->name, "time.now"))
		return (struct special){ .treatment = FRAMED };
	return (struct special){ .treatment = UNSUPPORTED };
}

/* The address just after the first occurrence of the bytes at or after `start`, or 0. */
static uint64_t after_code(const struct builder *builder, uint64_t start, uint64_t end,
			   const char *bytes, size_t length)
{
	AUTO_BUFFER struct buffer code = { 0 };
	const uint8_t *found;

	elf_file_read(builder->go->file, start, MIN(end - start, MAX_SEARCHED_BYTES), &code);
	found = code.count ? memmem(code.items, code.count, bytes, length) : NULL;
	return found ? start + (found - code.items) + length : 0;
}

#define AFTER_CODE(builder, start, end, bytes) \
	after_code(builder, start, end, bytes, sizeof(bytes) - 1)

static int32_t word_at(const struct builder *builder, uint64_t address)
{
	AUTO_BUFFER struct buffer code = { 0 };
	struct slice bytes;

	elf_file_read(builder->go->file, address, 4, &code);
	bytes = slice_of(code.items, code.count);
	return (int32_t)slice_signed_fixed(&bytes, 4);
}

static struct unwind_location at_cfa(int32_t offset)
{
	return (struct unwind_location){ .kind = LOCATION_AT_CFA, .offset = offset };
}

#ifdef ARCH_X86_64

#define SYSCALL "\x0f\x05"
#define RET "\xc3"
#define TLS_READER "runtime.morestack"

enum {
	/* Once a frame has its size, this much code may still have to set the frame pointer. */
	SETS_FP_BYTES = 10,
	MORESTACK_PUSHES_BYTES = 0,
	R12 = 12,
};

static struct unwind_rule frame_of(int32_t size)
{
	struct unwind_rule rule = { .kind = RULE_OFFSET,
				    .cfa_register = UNWIND_SP,
				    .cfa_offset = size + 8,
				    .return_address = at_cfa(-8) };

	if (size > 0)
		rule.frame_pointer = at_cfa(-16);
	if (size < 0)
		rule.return_address =
			(struct unwind_location){ .kind = LOCATION_IN_REGISTER, .base = R12 };
	return rule;
}

/* It starts with mov %fs:OFFSET, REGISTER or, if position-independent, mov $OFFSET, REGISTER. A
 * shared library gets the offset from the loader. */
static int32_t tls_offset_in(const struct builder *builder, const struct go_function *function)
{
	uint32_t first = word_at(builder, function->start);

	if ((first & 0xff00ff) == 0x8b0064)
		return word_at(builder, function->start + 5);
	return (first & 0xff00) == 0xc700 ? word_at(builder, function->start + 3) : 0;
}

static void describe_c_call(const struct builder *builder, const struct go_function *function,
			    struct go_rule *rule)
{
	bool is_old = AFTER_CODE(builder, function->start, function->limit, "\x48\x83\xec\x40");

	rule->pushed_bytes = is_old ? 64 + 8 : 16 + 8;
	rule->cgo_depth_slot = is_old ? 40 : 0;
	rule->cgo_g_slot = rule->cgo_depth_slot + 8;
}

#else

#define SYSCALL "\x01\x00\x00\xd4"
#define RET "\xc0\x03\x5f\xd6"
#define TLS_READER "runtime.load_g"

enum {
	SETS_FP_BYTES = 8,
	MORESTACK_PUSHES_BYTES = 16,
};

/* The return address is at the bottom of a frame, and the frame pointer just below it. */
static struct unwind_rule frame_of(int32_t size)
{
	struct unwind_rule rule = {
		.kind = RULE_OFFSET,
		.cfa_register = UNWIND_SP,
		.cfa_offset = size,
		.return_address = { .kind = LOCATION_IN_REGISTER, .base = UNWIND_LINK_REGISTER },
	};

	if (size > 0) {
		rule.return_address = at_cfa(-size);
		rule.frame_pointer = at_cfa(-size - 8);
	}
	return rule;
}

/* mrs x0, tpidr_el0; movz x27, #OFFSET */
static int32_t tls_offset_in(const struct builder *builder, const struct go_function *function)
{
	uint64_t next = AFTER_CODE(builder, function->start, function->limit, "\x40\xd0\x3b\xd5");
	uint32_t move = next ? word_at(builder, next) : 0;

	return (move & 0xffe0001f) == 0xd280001b ? (int32_t)(move >> 5 & 0xffff) : 0;
}

static void describe_c_call(const struct builder *builder, const struct go_function *function,
			    struct go_rule *rule)
{
	(void)builder, (void)function;
	rule->pushed_bytes = 16;
	rule->cgo_depth_slot = 8;
}

#endif

static void describe_runtime(struct builder *builder)
{
	struct go_layout layout;
	struct go_function function;

	if (!go_layout_read(&layout, builder->go))
		return;
	builder->runtime = (struct go_rule){
		.m_curg = layout.m_curg,
		.sched_bp = layout.g_sched_bp,
		.g_goid = layout.g_goid,
		.g_labels = layout.g_labels,
		.labels_are_a_map =
			go_minor_version(builder->go->file) <= LAST_VERSION_WITH_LABEL_MAP,
	};
	for (uint32_t index = 0; index < builder->go->function_count; index++) {
		if (go_table_function(builder->go, index, &function) &&
		    function.flags & GO_IS_ASSEMBLY && !strcmp(function.name, TLS_READER)) {
			builder->runtime.tls_offset = tls_offset_in(builder, &function);
			return;
		}
	}
}

static void add_row(struct builder *builder, const struct go_function *function, uint64_t address,
		    struct unwind_rule rule)
{
	unwind_table_append(&builder->rows, address, rule_set_add(builder->rules, &rule),
			    address == function->start);
}

static struct unwind_rule rule_of_kind(enum unwind_rule_kind kind)
{
	return (struct unwind_rule){ .kind = kind };
}

static struct unwind_rule switch_rule(const struct builder *builder,
				      const struct go_function *function, enum go_role role,
				      int32_t size)
{
	struct unwind_rule rule = { .kind = RULE_GO,
				    .cfa_offset = size + CALL_PUSHES_BYTES,
				    .go = builder->runtime };
	bool needs_layout =
		role != GO_GOEXIT && role != GO_MCALL && role != GO_INJECTED && role != GO_EXECUTE;

	if (needs_layout && !rule.go.m_curg)
		return rule_of_kind(RULE_UNSUPPORTED);
	rule.go.role = role;
	if (role == GO_MORESTACK)
		rule.go.pushed_bytes = MORESTACK_PUSHES_BYTES;
	if (role == GO_ASMCGOCALL)
		describe_c_call(builder, function, &rule.go);
	return rule;
}

/* The stack pointer is right while the frame pointer is being set, and being restored. */
static void add_framed(struct builder *builder, const struct go_function *function,
		       const struct go_values *sizes, bool is_first)
{
	struct unwind_rule plain = frame_of(sizes->value);
	struct unwind_rule framed = plain;
	struct go_values next = *sizes;
	uint64_t start = sizes->start + (is_first ? SETS_FP_BYTES : 0);
	uint64_t end = sizes->end - (go_values_next(&next) ? 4 : 0);

	framed.cfa_register = UNWIND_FP;
	framed.cfa_offset = -plain.frame_pointer.offset;
	add_row(builder, function, sizes->start, plain);
	if (start >= end)
		return;
	add_row(builder, function, start, framed);
	add_row(builder, function, end, plain);
}

/* The parent returns just after the system call, and the child's code follows that. */
static void add_clone(struct builder *builder, const struct go_function *function, uint64_t end)
{
	uint64_t cloned = AFTER_CODE(builder, function->start, end, SYSCALL);
	uint64_t child = cloned ? AFTER_CODE(builder, cloned, end, RET) : 0;
	struct unwind_rule rule = frame_of(0);

	add_row(builder, function, function->start, rule);
	if (!child)
		return;
	rule.kind = RULE_CLONE;
	add_row(builder, function, cloned, rule);
	add_row(builder, function, child, rule_of_kind(RULE_ROOT));
}

static struct unwind_rule rule_for(const struct builder *builder,
				   const struct go_function *function, struct special special,
				   int32_t size)
{
	struct unwind_rule rule;

	if (special.treatment == ROOT)
		return rule_of_kind(RULE_ROOT);
	if (special.treatment == SIGNAL_RETURN)
		return rule_of_kind(RULE_SIGNAL);
	if (special.treatment == UNSUPPORTED || size > 1 << 30 ||
	    (size < 0 && (special.treatment != VFORK || size != -CALL_PUSHES_BYTES)))
		return rule_of_kind(RULE_UNSUPPORTED);
	if (special.treatment == SWITCH)
		return switch_rule(builder, function, special.role, size);
	rule = frame_of(size);
#ifdef ARCH_ARM64
	/* Assembly may lower the stack pointer below the frame that its prologue made. */
	if (size > builder->prologue_size) {
		rule = frame_of(builder->prologue_size);
		rule.cfa_offset = size;
	}
#endif
	/* C calls Go through this, and Go code keeps no register for its callers. */
	if (function->flags & GO_IS_ASSEMBLY && !strcmp(function->name, "crosscall2"))
		rule.spare.kind = LOCATION_UNKNOWN;
	return rule;
}

#ifdef ARCH_ARM64
/* crosscall2 makes a frame as C does, and stores x29 and x30 at its top after other registers. */
static void mend_crosscall(struct builder *builder, const struct go_function *function,
			   const struct go_values *sizes)
{
	uint64_t stored = AFTER_CODE(builder, sizes->start, sizes->end, "\xfd\x7b\x0b\xa9");
	struct unwind_rule rule = frame_of(0);

	rule.cfa_offset = sizes->value;
	add_row(builder, function, sizes->start, stored ? rule : rule_of_kind(RULE_UNSUPPORTED));
	rule.return_address = at_cfa(-8);
	rule.frame_pointer = at_cfa(-16);
	rule.spare.kind = LOCATION_UNKNOWN;
	if (stored)
		add_row(builder, function, stored, rule);
}
#endif

/* Equal rows merge, so the steps are counted too. */
static bool is_past_limits(const struct builder *builder)
{
	return MAX(builder->steps, builder->rows.rows.count) >= MAX_ROWS ||
	       rule_set_count(builder->rules) >= builder->max_rules;
}

/* Returns where its code ends. */
static uint64_t add_function(struct builder *builder, const struct go_function *function)
{
	struct go_values sizes = go_values_of(builder->go, function, function->frame_sizes);
	struct special special = special_of(function);
	bool has_had_frame = false;

	builder->prologue_size = 0;
	while (!is_past_limits(builder) && go_values_next(&sizes)) {
		builder->steps++;
		if (builder->prologue_size <= 0)
			builder->prologue_size = sizes.value;
		if (special.treatment == CLONE && sizes.start == function->start) {
			add_clone(builder, function, sizes.end);
		} else if (special.treatment == FRAMED && sizes.value > CALL_PUSHES_BYTES &&
			   sizes.value < INT16_MAX) {
			add_framed(builder, function, &sizes, !has_had_frame);
			has_had_frame = true;
		} else {
			bool is_lost = special.treatment == FRAMED && !has_had_frame &&
				       sizes.end - sizes.start > 16;

			add_row(builder, function, sizes.start,
				is_lost ? rule_of_kind(RULE_UNSUPPORTED)
					: rule_for(builder, function, special, sizes.value));
		}
#ifdef ARCH_ARM64
		if (sizes.value > 0 && special.treatment == PLAIN &&
		    !strcmp(function->name, "crosscall2"))
			mend_crosscall(builder, function, &sizes);
#endif
	}
	unwind_table_append(&builder->rows, sizes.end, UNWIND_RULE_NO_CFI, false);
	return sizes.end;
}

void go_rows_add(struct unwind_table *table, struct rule_set *rules, const struct go_table *go)
{
	struct builder builder = { .go = go,
				   .rules = rules,
				   .rows.base = table->base,
				   .max_rules = rule_set_count(rules) + MAX_NEW_RULES };
	uint64_t covered = table->base;
	struct go_function function;

	describe_runtime(&builder);
	unwind_table_append(&builder.rows, table->base, UNWIND_RULE_NO_CFI, false);
	for (uint32_t index = 0; index < go->function_count; index++) {
		if (is_past_limits(&builder)) {
			table->is_past_limits = true;
			break;
		}
		if (!go_table_function(go, index, &function) || function.start < covered ||
		    !unwind_table_spans(table, function.limit)) {
			table->malformed_entries += function.start != function.limit;
			continue;
		}
		/* As a return address, the trampoline is looked up one byte early. */
		if (function.start > covered && function.flags & GO_IS_ASSEMBLY &&
		    special_of(&function).treatment == SIGNAL_RETURN)
			add_row(&builder, &function, function.start - 1, rule_of_kind(RULE_SIGNAL));
		covered = add_function(&builder, &function);
	}
	unwind_table_overlay(table, &builder.rows);
	unwind_table_free(&builder.rows);
}
