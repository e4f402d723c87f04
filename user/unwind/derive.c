/* Each piece of code that nothing has reached yet is tried as a function's entry, and then as a
 * case of the last switch. A try follows every branch, and tracks the frame. It fails if two paths
 * meet with different frames, or one returns with its frame still there. It is kept only with
 * evidence: it reaches a return or settled code, or its start is known to be a function's. */
#include "unwind/derive.h"

#include "unwind/frame_state.h"

enum {
	/* Shorter gaps are mostly padding, and alone are not worth reading. */
	MIN_GAP_BYTES = 65,
	/* Gaps this close are read together, with as much around them for the calls into them. */
	NEAR_BYTES = 64 << 10,
	MAX_WINDOW_BYTES = 8 << 20,
	MAX_TOTAL_BYTES = 32 << 20,
	/* Failed tries may cover the same code again and again. */
	STEPS_PER_BYTE = 4,
	MAX_CALLS_IN_A_ROW = 512,
	MAX_NEW_RULES = 4096,
	STACK_ALIGNMENT = 16,
	/* Values of an anchor, other than the number of a step. */
	ANCHOR_RETURN = 0,
	ANCHOR_NONE = UINT32_MAX,
};

enum byte_marks {
	MARK_GAP = 1,
	MARK_CALLED = 2,
	/* It has a symbol, or its address is taken. */
	MARK_NAMED = 4,
	MARK_FUNCTION = MARK_CALLED | MARK_NAMED,
};

/* An instruction, and the frame before it. */
struct step {
	uint32_t offset;
	uint8_t length;
	uint8_t flow;
	bool is_indirect;
	struct frame_state state;
};

struct window {
	uint64_t start;
	struct buffer code;
	/* For each byte, its marks, and the number of its step from 1. */
	uint8_t *marks;
	uint32_t *numbers;
	/* In the order taken, so that a try can be undone. */
	VECTOR(struct step) steps;
	/* Stacks of the branches and of the calls' returns still to follow. */
	VECTOR(struct step) branches;
	VECTOR(struct step) returns;
	size_t steps_left;
	uint32_t try_offset;
};

/* A thread that was just cloned pops its argument from a stack that holds no return address. */
static bool is_root(const struct frame_state *state)
{
	return state->has_made_syscall && !state->is_framed && state->depth < CALL_PUSHES_BYTES;
}

static bool is_empty(const struct frame_state *state)
{
	return !state->is_framed && state->depth == CALL_PUSHES_BYTES;
}

static bool is_possible(const struct frame_state *state)
{
	return state->is_framed ||
	       (!state->has_lost_depth && (state->depth >= CALL_PUSHES_BYTES || is_root(state)));
}

static bool agree(const struct frame_state *left, const struct frame_state *right)
{
	if (left->is_framed != right->is_framed ||
	    left->saved[SAVED_RETURN_ADDRESS] != right->saved[SAVED_RETURN_ADDRESS])
		return false;
	return left->is_framed ? left->saved[SAVED_FP] == right->saved[SAVED_FP]
			       : left->depth == right->depth;
}

static struct slice code_at(const struct window *window, uint32_t offset)
{
	return slice_of(window->code.items + offset, window->code.count - offset);
}

static bool is_in_gap(const struct window *window, uint64_t offset)
{
	return offset < window->code.count && window->marks[offset] & MARK_GAP;
}

static void undo_to(struct window *window, size_t count)
{
	while (window->steps.count > count)
		window->numbers[window->steps.items[--window->steps.count].offset] = 0;
}

/* Follows one path up to a call or its end. Returns false at a contradiction. `anchor` is lowered
 * to the earliest step that the path joins. */
static bool follow_path(struct window *window, struct step next, uint32_t *anchor)
{
	while (is_in_gap(window, next.offset)) {
		uint32_t number = window->numbers[next.offset];
		struct step step = next;
		struct executed executed;
		uint64_t target;

		if (number) {
			*anchor = MIN(*anchor, number);
			return agree(&window->steps.items[number - 1].state, &next.state);
		}
		executed = frame_execute(&next.state, code_at(window, step.offset),
					 window->start + step.offset);
		if (executed.flow == FLOW_INVALID || !is_possible(&next.state) ||
		    !window->steps_left)
			return false;
		window->steps_left--;
		step.length = executed.length;
		step.flow = executed.flow;
		step.is_indirect = !executed.target;
		vector_push(&window->steps, step);
		window->numbers[step.offset] = window->steps.count;
		next.offset += executed.length;
		next.state.has_made_syscall |= executed.flow == FLOW_SYSCALL;
		target = executed.target - window->start;

		if (executed.flow == FLOW_CALL) {
			bool is_aligned = next.state.is_framed || is_root(&next.state) ||
					  next.state.depth % STACK_ALIGNMENT == 0;

			if (next.state.aligns_calls && !is_aligned)
				return false;
			next.state.aligns_calls = is_aligned;
			vector_push(&window->returns, next);
			return next.state.saved[SAVED_RETURN_ADDRESS] || is_root(&next.state);
		}
		if (executed.flow == FLOW_RETURN) {
			*anchor = ANCHOR_RETURN;
			return is_empty(&next.state);
		}
		if (executed.target && is_in_gap(window, target))
			vector_push(&window->branches,
				    (struct step){ .offset = target, .state = next.state });
		else if (executed.target && is_empty(&next.state))
			*anchor = ANCHOR_RETURN;
		if (executed.flow == FLOW_JUMP || executed.flow == FLOW_TRAP ||
		    (executed.flow == FLOW_SYSCALL && is_root(&step.state)))
			break;
	}
	return true;
}

static uint32_t skip_nops(struct window *window, uint32_t offset)
{
	while (is_in_gap(window, offset) && !window->numbers[offset] &&
	       !(window->marks[offset] & MARK_FUNCTION)) {
		struct executed executed =
			frame_execute(&(struct frame_state){ 0 }, code_at(window, offset),
				      window->start + offset);

		if (executed.flow != FLOW_NOP || !window->steps_left)
			break;
		window->steps_left--;
		offset += executed.length;
	}
	return offset;
}

/* What follows a call may be another function, if the callee never returns. */
static bool is_next_function(struct window *window, uint32_t offset)
{
	offset = skip_nops(window, offset);
	return !is_in_gap(window, offset) || window->marks[offset] & MARK_FUNCTION;
}

struct evidence {
	/* The earliest step that was joined. */
	uint32_t anchor;
	/* What followed some call led to a contradiction. */
	bool has_doubt;
};

/* Follows all that `first` reaches, with what follows each call as a try of its own. Returns false,
 * having undone it, at a contradiction. */
static bool follow(struct window *window, struct step first, bool is_trusted, size_t calls,
		   struct evidence *outer)
{
	struct evidence evidence = { ANCHOR_NONE, false };
	size_t steps_before = window->steps.count;
	size_t first_return = window->returns.count;
	bool holds = true;

	vector_push(&window->branches, first);
	while (holds && window->branches.count)
		holds = follow_path(window, window->branches.items[--window->branches.count],
				    &evidence.anchor);
	window->branches.count = 0;
	for (size_t index = first_return; holds && index < window->returns.count; index++) {
		struct step after_call = window->returns.items[index];

		if (calls < MAX_CALLS_IN_A_ROW && !is_next_function(window, after_call.offset))
			follow(window, after_call, false, calls + 1, &evidence);
	}
	window->returns.count = first_return;
	outer->has_doubt |= evidence.has_doubt || !holds;
	/* Cold parts lie before their functions, and many end in a call that never returns. */
	evidence.has_doubt |= first.offset < window->try_offset;
	if (!holds || (evidence.has_doubt && !is_trusted && evidence.anchor > steps_before)) {
		undo_to(window, steps_before);
		return false;
	}
	outer->anchor = MIN(outer->anchor, evidence.anchor);
	return true;
}

static bool is_indirect_jump(const struct step *step)
{
	return step->flow == FLOW_JUMP && step->is_indirect;
}

static bool try_start(struct window *window, uint32_t offset, struct frame_state state,
		      uint8_t marks)
{
	size_t steps_before = window->steps.count;
	struct evidence evidence = { ANCHOR_NONE, false };
	bool is_kept = marks & MARK_FUNCTION;

	state.aligns_calls = !is_kept;
	window->try_offset = offset;
	if (!follow(window, (struct step){ .offset = offset, .state = state }, is_kept, 0,
		    &evidence))
		return false;
	if (evidence.anchor <= steps_before || marks & MARK_CALLED)
		return true;
	/* An interpreter's handlers have names too, and run in a frame that they did not make. */
	for (size_t index = steps_before; index < window->steps.count; index++)
		is_kept &= !is_indirect_jump(&window->steps.items[index]) ||
			   !is_empty(&window->steps.items[index].state);
	if (!is_kept)
		undo_to(window, steps_before);
	return is_kept;
}

static void sweep(struct window *window)
{
	struct frame_state at_switch = frame_at_entry();
	bool may_start = true;

	for (uint32_t offset = 0; offset < window->code.count;) {
		uint8_t marks = window->marks[offset];
		struct executed executed = { FLOW_TRAP, .length = 1 };

		if (window->numbers[offset]) {
			const struct step *step = &window->steps.items[window->numbers[offset] - 1];

			if (is_indirect_jump(step) && !is_empty(&step->state))
				at_switch = step->state;
			executed.length = step->length;
		} else if (marks & MARK_GAP && !window->code.items[offset] && may_start &&
			   CALL_PUSHES_BYTES != 0) {
			/* On x86-64 zeros decode as an instruction, but here they are padding. */
		} else if (marks & MARK_GAP) {
			executed = frame_execute(&(struct frame_state){ 0 },
						 code_at(window, offset), window->start + offset);
			if ((marks & MARK_FUNCTION || (may_start && executed.flow != FLOW_NOP &&
						       executed.flow < FLOW_TRAP)) &&
			    (try_start(window, offset, frame_at_entry(), marks) ||
			     (!is_empty(&at_switch) && try_start(window, offset, at_switch, 0))))
				continue;
		}
		if (executed.flow != FLOW_NOP)
			may_start = executed.flow >= FLOW_CALL && executed.flow != FLOW_BRANCH;
		offset += executed.length;
	}
}

static void mark_functions(struct window *window, const struct symbol_table *symbols)
{
	for (size_t index = vector_count_up_to(&symbols->ranges, start, window->start - 1);
	     index < symbols->ranges.count; index++) {
		const struct symbol_range *symbol = &symbols->ranges.items[index];

		if (symbol->start - window->start >= window->code.count)
			break;
		/* A function's cold part runs in its frame. */
		if (!strstr(symbol_name(symbols, symbol), ".cold"))
			window->marks[symbol->start - window->start] |= MARK_NAMED;
	}
	for (uint32_t offset = 0; offset < window->code.count; offset++) {
		uint64_t target = 0;
		enum reference_kind kind = frame_guess_reference(code_at(window, offset),
								 window->start + offset, &target);

		if (kind && is_in_gap(window, target - window->start) &&
		    (kind != REFERENCE_JUMP || !is_in_gap(window, offset)))
			window->marks[target - window->start] |=
				kind == REFERENCE_CALL ? MARK_CALLED : MARK_NAMED;
	}
}

static struct unwind_location location_of(const struct frame_state *state,
					  enum saved_register which)
{
#ifdef ARCH_ARM64
	if (which == SAVED_RETURN_ADDRESS && !state->saved[which])
		return (struct unwind_location){ .kind = LOCATION_IN_REGISTER,
						 .base = UNWIND_LINK_REGISTER };
#endif
	return (struct unwind_location){ .offset = -state->saved[which],
					 .kind = state->saved[which] ? LOCATION_AT_CFA
								     : LOCATION_UNCHANGED };
}

static struct unwind_rule rule_of(const struct frame_state *state)
{
	if (is_root(state))
		return (struct unwind_rule){ .kind = RULE_ROOT };
	return (struct unwind_rule){
		.kind = RULE_OFFSET,
		.cfa_register = state->is_framed ? UNWIND_FP : UNWIND_SP,
		.cfa_offset = state->is_framed ? state->saved[SAVED_FP] : state->depth,
		.return_address = location_of(state, SAVED_RETURN_ADDRESS),
		.frame_pointer = location_of(state, SAVED_FP),
		.spare = location_of(state, SAVED_SPARE),
	};
}

static bool keeps_frame_pointers(const struct window *window)
{
	ptrdiff_t majority = 0;

	vector_for_each(step, &window->steps) {
		if (step->flow == FLOW_CALL)
			majority += step->state.is_framed ? 1 : -3;
	}
	return majority > 0;
}

static void append_rows(const struct window *window, struct unwind_table *rows,
			struct rule_set *rules, uint32_t most_rules)
{
	uint32_t underived =
		keeps_frame_pointers(window)
			? UNWIND_RULE_NO_CFI
			: rule_set_add(rules, &(struct unwind_rule){ .kind = RULE_UNDERIVED });
	struct unwind_rule last = { 0 };
	uint32_t number = UNWIND_RULE_NO_CFI;
	uint32_t covered = 0;

	for (uint32_t offset = 0; offset < window->code.count; offset++) {
		bool follows_cfi = !is_in_gap(window, offset - 1);
		bool is_start = follows_cfi || window->marks[offset] & MARK_FUNCTION;
		uint64_t address = window->start + offset;
		const struct step *step;
		struct unwind_rule rule;

		if (!is_in_gap(window, offset)) {
			unwind_table_append(rows, address, UNWIND_RULE_NO_CFI, false);
			continue;
		}
		if (!window->numbers[offset] || rule_set_count(rules) >= most_rules) {
			if (offset >= covered)
				unwind_table_append(rows, address, underived,
						    underived && is_start);
			continue;
		}
		step = &window->steps.items[window->numbers[offset] - 1];
		rule = rule_of(&step->state);
		if (memcmp(&rule, &last, sizeof(rule)) != 0)
			number = rule_set_add(rules, &rule);
		last = rule;
		unwind_table_append(rows, address, number,
				    follows_cfi || (is_start && is_empty(&step->state)));
		covered = offset + step->length;
	}
	unwind_table_append(rows, window->start + window->code.count, UNWIND_RULE_NO_CFI, false);
}

struct range {
	uint64_t start;
	uint64_t end;
};

static struct range range_of_row(const struct unwind_table *table, size_t index, struct range text)
{
	const struct unwind_row *rows = table->rows.items;
	struct range range = { MAX(text.start, table->base + rows[index].pc), text.end };

	if (index + 1 < table->rows.count)
		range.end = MIN(text.end, table->base + rows[index + 1].pc);
	if (rows[index].value != UNWIND_RULE_NO_CFI || range.end < range.start)
		range.end = range.start;
	return range;
}

static void derive_window(const struct stub_finder *finder, struct range range,
			  struct unwind_table *rows, uint32_t most_rules)
{
	const struct unwind_table *table = finder->table;
	struct window window = { .start = range.start };

	elf_file_read(finder->binary, range.start, range.end - range.start, &window.code);
	range.end = range.start + window.code.count;
	window.marks = must_calloc(window.code.count + 1, sizeof(*window.marks));
	window.numbers = must_calloc(window.code.count + 1, sizeof(*window.numbers));
	for (size_t index = vector_count_up_to(&table->rows, pc, range.start - table->base) - 1;
	     index < table->rows.count && table->base + table->rows.items[index].pc < range.end;
	     index++) {
		struct range gap = range_of_row(table, index, range);

		if (gap.start < gap.end)
			memset(window.marks + (gap.start - range.start), MARK_GAP,
			       gap.end - gap.start);
		window.steps_left += (gap.end - gap.start) * STEPS_PER_BYTE;
	}
	mark_functions(&window, finder->symbols);
	sweep(&window);
	append_rows(&window, rows, finder->rules, most_rules);

	buffer_free(&window.code);
	free(window.marks);
	free(window.numbers);
	vector_free(&window.steps);
	vector_free(&window.branches);
	vector_free(&window.returns);
}

/* The next gaps at or after a row, with the code near them; empty if there are none. */
static struct range next_window(const struct unwind_table *table, size_t *index, struct range text)
{
	struct range window = { 0 };

	for (; *index < table->rows.count; ++*index) {
		struct range gap = range_of_row(table, *index, text);
		uint64_t margin = MIN(NEAR_BYTES, 4 * (gap.end - gap.start));

		if (gap.end - gap.start < MIN_GAP_BYTES)
			continue;
		if (window.end && gap.start > window.end + margin)
			break;
		if (!window.end)
			window.start = gap.start - MIN(margin, gap.start - text.start);
		window.end = MAX(window.end, MIN(text.end, gap.end + margin));
	}
	return window;
}

void derive_rows(const struct stub_finder *finder)
{
	struct unwind_table *table = finder->table;
	struct unwind_table rows = { .base = table->base };
	uint32_t most_rules = rule_set_count(finder->rules) + MAX_NEW_RULES;
	uint64_t bytes_left = MAX_TOTAL_BYTES;
	GElf_Shdr section;
	struct range text;

	if (!elf_file_section(finder->binary, ".text", &section) || !section.sh_addr)
		return;
	text = (struct range){ section.sh_addr, section.sh_addr + section.sh_size };
	if (text.end < text.start || text.end > INT64_MAX ||
	    !unwind_table_spans(table, text.start) || !unwind_table_spans(table, text.end))
		return;
	unwind_table_append(&rows, rows.base, UNWIND_RULE_NO_CFI, false);
	for (size_t index = 0; index < table->rows.count;) {
		struct range window = next_window(table, &index, text);
		uint64_t bytes = window.end - window.start;

		text.start = MAX(text.start, window.end);
		if (!bytes || bytes > MIN(bytes_left, MAX_WINDOW_BYTES))
			continue;
		bytes_left -= bytes;
		derive_window(finder, window, &rows, most_rules);
	}
	if (rows.rows.count > 1)
		unwind_table_overlay(table, &rows);
	unwind_table_free(&rows);
}
