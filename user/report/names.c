#include "report/names.h"

#include "base/text.h"
#include "capture/finding.h"

#define ELLIPSIS "…"
#define ARROW " ← "

enum {
	MOST_NESTING_KEPT = 3,
	ARROW_WIDTH = 3,
	LEAST_FUNCTION_WIDTH = 16,
	LEAST_MODULE_WIDTH = 4,
	LONG_COMMAND_BYTES = 40,
	/* A share is given unless it is within this part of the whole. */
	NEARLY_ALL_RATIO = 20,
	/* Less than this part of a row does not describe it. */
	TELLING_RATIO = 10,
};

/* The brackets in operator<, operator<< and operator-> are no nesting. */
static size_t operator_length(const char *text)
{
	static const char word[] = "operator";

	return text_starts_with(text, word) ? strlen(word) + strspn(text + strlen(word), "<>=-")
					    : 0;
}

/* Empties the brackets that lie inside `kept` others. One that opens the name is Rust's
 * <Type as Trait>, and is the name itself. */
static void fold_brackets(struct buffer *name, size_t kept)
{
	struct buffer folded = { 0 };
	const char *text = buffer_text(name);
	size_t depth = 0;

	kept += *text == '<';
	for (size_t length; *text; text += length) {
		bool is_operator = operator_length(text);

		length = is_operator ? operator_length(text) : 1;
		if (!is_operator && depth && (*text == '>' || *text == ')'))
			depth--;
		if (depth <= kept)
			buffer_append(&folded, text, length);
		if (!is_operator && (*text == '<' || *text == '(') && depth++ == kept &&
		    text[1] != ')')
			buffer_printf(&folded, ELLIPSIS);
	}
	buffer_free(name);
	*name = folded;
}

static bool fits(struct buffer *name, size_t width)
{
	return text_width(buffer_text(name)) <= width;
}

static void drop_leading_parts(struct buffer *name, const char *separator, size_t width)
{
	char *text = buffer_text(name);
	const char *kept = NULL;

	for (const char *next = text; (next = strstr(next, separator)); next += strlen(separator)) {
		kept = next;
		if (text_width(kept) < width)
			break;
	}
	if (!kept || (size_t)(kept - text) < strlen(ELLIPSIS))
		return;
	vector_splice(name, 0, (size_t)(kept - text), strlen(ELLIPSIS));
	memcpy(name->items, ELLIPSIS, strlen(ELLIPSIS));
}

/* In MODULE+0xOFFSET, the offset is what tells one function from the next. */
static void shorten_module(struct buffer *name, size_t width)
{
	char *plus = strrchr(buffer_text(name), '+');
	AUTO_FREE char *offset = NULL;

	if (!plus || !text_starts_with(plus, "+0x") ||
	    text_width(plus) + LEAST_MODULE_WIDTH > width || strchr(buffer_text(name), ' '))
		return;
	offset = must_strdup(plus);
	name->count -= strlen(offset);
	text_shorten(name, width - text_width(offset));
	buffer_printf(name, "%s", offset);
}

void shorten_name(struct buffer *name, size_t width)
{
	bool is_scoped = strstr(buffer_text(name), "::") || strchr(buffer_text(name), '<');

	for (size_t kept = MOST_NESTING_KEPT + 1; is_scoped && kept-- && !fits(name, width);)
		fold_brackets(name, kept);
	if (!fits(name, width) && (is_scoped || !strchr(buffer_text(name), ' ')))
		drop_leading_parts(name, is_scoped ? "::" : "/", width);
	if (!fits(name, width))
		shorten_module(name, width);
	text_shorten(name, width);
}

static bool is_source_file(const char *word)
{
	static const char *const endings[] = {
		".c",  ".cc", ".cpp",  ".cxx", ".m",  ".f90", ".rs",
		".go", ".S",  ".java", ".py",  ".pl", ".sh",  ".js"
	};

	for (size_t index = 0; *word != '-' && index < ARRAY_LENGTH(endings); index++) {
		if (text_ends_with(word, endings[index]))
			return true;
	}
	return false;
}

/* The first source file, or else the output; NULL if there is neither. Cuts up `arguments`. */
static const char *subject_of_command(char *arguments)
{
	const char *previous = "";
	const char *output = NULL;

	for (const char *word; (word = strsep(&arguments, " ")); previous = word) {
		if (is_source_file(word))
			return word;
		if (!strcmp(previous, "-o"))
			output = word;
	}
	return output;
}

char *brief_command(const char *command)
{
	AUTO_FREE char *words = NULL;
	const char *subject;
	char *arguments;

	for (const char *next = command; *next && *next != ' ' && *next != '\''; next++)
		command = *next == '/' && next[1] ? next + 1 : command;
	words = must_strdup(command);
	arguments = strchr(words, ' ');
	if (!arguments || strlen(command) <= LONG_COMMAND_BYTES || strchr(command, '\''))
		return must_strdup(command);
	*arguments++ = 0;
	subject = subject_of_command(arguments);
	if (!subject || subject == arguments)
		return must_strdup(command);
	return must_format("%s " ELLIPSIS " %s%s", words,
			   strlen(subject) > LONG_COMMAND_BYTES / 2 ? text_base_name(subject)
								    : subject,
			   command[subject - words + strlen(subject)] ? " " ELLIPSIS : "");
}

static size_t printable_width(const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	return text_width(printable);
}

static size_t whole_width(const char *const *names, size_t count)
{
	size_t width = 0;

	for (size_t depth = 0; depth < count; depth++)
		width += (depth ? ARROW_WIDTH : 0) + printable_width(names[depth]);
	return width;
}

/* In a site that is longer than usual, the last is the program's own and the others lead to it. So
 * those in the middle give way first. Returns how many are left. */
static size_t choose_names(const char **names, const struct sites *sites, const struct site *site,
			   size_t width)
{
	size_t count = 0;

	for (; count < SITE_DEPTH && site->functions[count]; count++)
		names[count] = sites_text(sites, site->functions[count]);
	while (count > USUAL_SITE_DEPTH && whole_width(names, count) > width) {
		names[1] = ELLIPSIS;
		if (whole_width(names, count) > width)
			memmove(names + 2, names + 3, (--count - 2) * sizeof(*names));
	}
	return count;
}

/* Each name may take an equal part of what is left, and more if those after it are short. */
void append_site(struct buffer *line, const struct sites *sites, const struct site *site,
		 size_t width)
{
	const char *names[SITE_DEPTH];
	size_t count = choose_names(names, sites, site, width);

	if (!count)
		buffer_printf(line, "(no stack)");
	for (size_t depth = 0;
	     depth < count && (!depth || width >= ARROW_WIDTH + MIN(printable_width(names[depth]),
								    LEAST_FUNCTION_WIDTH / 2));
	     depth++) {
		AUTO_BUFFER struct buffer name = { 0 };
		size_t reserved = 0;

		width -= depth ? ARROW_WIDTH : 0;
		for (size_t later = depth + 1; later < count; later++)
			reserved += ARROW_WIDTH +
				    MIN(printable_width(names[later]), width / (count - depth));
		text_append_printable(&name, names[depth]);
		shorten_name(&name, MAX(width - MIN(reserved, width),
					MIN(width, (size_t)2 * LEAST_FUNCTION_WIDTH)));
		buffer_printf(line, "%s%s", depth ? ARROW : "", buffer_text(&name));
		width -= text_width(buffer_text(&name));
	}
}

char *site_position(const struct sites *sites, const struct site *site)
{
	AUTO_FREE char *file = NULL;

	if (!site->file)
		return must_strdup("");
	file = text_printable(text_base_name(sites_text(sites, site->file)));
	return must_format("%s:%u", file, site->line);
}

const char *waker_name(const struct sites *sites, const struct wait_party *waker)
{
	if (waker->thread.name)
		return sites_text(sites, waker->thread.name);
	return waker->source == WAKE_TIMER ? "a timer" : "an interrupt";
}

void append_thread(struct buffer *line, const struct sites *sites, const struct wait_thread *thread,
		   bool has_others)
{
	text_append_printable(line, sites_text(sites, thread->name));
	/* A task of another PID namespace has no ids in ours. */
	if (!thread->pid)
		return;
	buffer_printf(line, " (pid %u", thread->pid);
	if (thread->tid != thread->pid)
		buffer_printf(line, ", tid %u", thread->tid);
	buffer_printf(line, has_others ? " and others)" : ")");
}

static void append_share(struct buffer *line, uint64_t part, uint64_t whole)
{
	if (part < whole - whole / NEARLY_ALL_RATIO)
		buffer_printf(line, "%s ", text_percent(part, whole).text);
}

static size_t width_left(struct buffer *line, size_t start, size_t width)
{
	size_t used = text_width(buffer_text(line) + start);

	return MAX(width, used + LEAST_FUNCTION_WIDTH) - used;
}

const struct wait_party *append_party(struct buffer *line, const struct sites *sites,
				      const struct wait_row *row, size_t width)
{
	bool is_held = chief_is_known(&row->holder);
	const struct chief_party *chief = is_held ? &row->holder : &row->waker;
	const struct wait_party *party = &chief->party;
	size_t start = line->count;

	if (!chief_is_known(chief))
		return NULL;
	append_share(line, chief->ns, is_held ? chief->all_ns : row->sum.ns);
	buffer_printf(line, is_held ? "held by " : "woken by ");
	if (party->thread.name)
		append_thread(line, sites, &party->thread, chief->has_other_threads);
	else
		buffer_printf(line, "%s", waker_name(sites, party));
	if (party->thread.outside)
		buffer_printf(line, ", outside the target");
	if (!party->site)
		return party;
	if (is_held)
		buffer_printf(line, party->is_blocked ? ", waiting" : ", running");
	buffer_printf(line, ": ");
	append_site(line, sites, sites_get(sites, party->site), width_left(line, start, width));
	return party;
}

bool resource_is_telling(const struct sites *sites, const struct wait_row *row)
{
	struct resource resource = sites_resource(sites, row->resource);

	if (!row->resource || row->resource_ns < row->sum.ns / TELLING_RATIO)
		return false;
	if (!strcmp(resource.kind, KIND_FUTEX))
		return row->contention_ns && !text_starts_with(resource.name, "0x");
	return !text_is_among(resource.kind, KIND_PIPE " " KIND_EVENT " " KIND_CHILD) &&
	       !strstr(resource.name, "socket:[");
}

void append_resource(struct buffer *line, const struct sites *sites, const struct wait_row *row,
		     size_t width)
{
	AUTO_BUFFER struct buffer name = { 0 };
	size_t start = line->count;

	append_share(line, row->resource_ns, row->sum.ns);
	buffer_printf(line, wait_is_for_cpu(row->at.kind) ? "behind " : "on ");
	text_append_printable(&name, sites_resource(sites, row->resource).name);
	shorten_name(&name, width_left(line, start, width));
	buffer_printf(line, "%s", buffer_text(&name));
}

void append_wait_place(struct buffer *line, const struct sites *sites, const struct wait_site *wait,
		       size_t width)
{
	if (wait->kind == WAIT_QUEUED)
		buffer_printf(line, "woken, and waiting for a CPU");
	else if (wait->kind == WAIT_PREEMPTED)
		buffer_printf(line, "other work took the CPU");
	else if (wait->kind == WAIT_THROTTLED)
		buffer_printf(line, "the cgroup's CPU quota was used up");
	else
		append_site(line, sites, sites_get(sites, wait->site), width);
}
