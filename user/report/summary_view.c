#include "report/summary_view.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "base/text.h"

enum {
	THREAD_ROWS = 6,
	CPU_ROWS = 3,
	WAIT_ROWS = 3,
	TARGET_WIDTH = 40,
	LEAST_THREAD_WIDTH = 11,
	MOST_THREAD_WIDTH = 32,
	/* Rows below a hundredth of the first say nothing. */
	NEGLIGIBLE_RATIO = 100,
	/* "WAITS  1.23 ms  " */
	AMOUNT_COLUMNS = 16,
};

char *describe_ending(const struct recording *recording)
{
	int status = (int)recording->wait_status;

	switch (recording->ending) {
	case ENDING_COMMAND:
		if (WIFSIGNALED(status))
			return must_format("killed by %s", text_signal(WTERMSIG(status)).text);
		return must_format("exited %d", WEXITSTATUS(status));
	case ENDING_TARGET_GONE:
		return must_strdup("ended");
	case ENDING_DURATION:
		return must_strdup("recorded until the time limit");
	case ENDING_SIGNAL:
		return must_strdup("recorded until interrupted");
	case ENDING_CONTINUED:
		return must_strdup("ran on");
	default:
		return must_strdup("recorded in part");
	}
}

static void print_headline(const struct terminal *terminal, const struct totals *totals)
{
	AUTO_FREE char *ending = describe_ending(&totals->recording);
	AUTO_BUFFER struct buffer subject = { 0 };

	if (totals->recordings > 1) {
		buffer_printf(&subject, "%" PRIu64 " recordings", totals->recordings);
	} else {
		text_append_printable(&subject, totals->recording.target);
		text_shorten(&subject, TARGET_WIDTH);
		buffer_printf(&subject, " %s", ending);
	}
	fprintf(terminal->out, "%s%s%s · %s wall · %s %s · %s %s, %s %s\n", terminal_bold(terminal),
		buffer_text(&subject), terminal_plain(terminal),
		text_duration(totals->wall_ns).text, text_duration(totals->cpu_ns).text,
		totals->recording.has_kernel_time ? "CPU" : "user CPU",
		text_count(totals->processes).text,
		text_plural(totals->processes, "process", "processes"),
		text_count(totals->threads).text,
		text_plural(totals->threads, "thread", "threads"));
}

static void print_counts(const struct terminal *terminal, const struct totals *totals)
{
	uint64_t samples = totals->events[EVENT_SAMPLE];
	uint64_t switches = totals->events[EVENT_SWITCH_OUT];
	uint64_t stacks = totals_stacks(totals);
	enum cut_cause commonest = CUT_NONE + 1;

	fprintf(terminal->out, "%s %s · ", text_count(samples).text,
		text_plural(samples, "sample", "samples"));
	if (totals->recording.has_scheduler_events || switches)
		fprintf(terminal->out, "%s %s · ", text_count(switches).text,
			text_plural(switches, "switch", "switches"));
	fprintf(terminal->out, "%s lost", text_count(totals_lost(totals)).text);
	if (stacks)
		fprintf(terminal->out, " · %s of stacks whole",
			text_percent(totals_stacks_with(totals, CUT_NONE), stacks).text);
	fputc('\n', terminal->out);

	for (enum cut_cause cause = commonest; cause < CUT_CAUSE_COUNT; cause++) {
		if (totals_stacks_with(totals, cause) > totals_stacks_with(totals, commonest))
			commonest = cause;
	}
	if (totals_stacks_with(totals, commonest) * NEGLIGIBLE_RATIO > stacks)
		fprintf(terminal->out, "%s cut: %s\n",
			text_count(totals_stacks_with(totals, commonest)).text,
			cut_descriptions[commonest].explanation);
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static const char *thread_name(const struct summary *summary, uint32_t number)
{
	const char *name = interner_bytes(&summary->names, number);

	return *name ? name : "[unnamed]";
}

static char *group_label(const struct summary *summary, const struct thread_group *group)
{
	AUTO_FREE char *name = text_printable(thread_name(summary, group->name));

	if (group->threads == 1)
		return must_strdup(name);
	return must_format("%s ×%s", name, text_count(group->threads).text);
}

static void print_shares(const struct terminal *terminal, const struct thread_group *group,
			 int kinds)
{
	uint64_t lifetime = 0;

	for (int kind = 0; kind < INTERVAL_KIND_COUNT; kind++)
		lifetime += group->time_ns[kind];
	for (int kind = 0; kind < kinds; kind++)
		fprintf(terminal->out, "%*.0f%%", kind == INTERVAL_RUNNABLE ? 9 : 8,
			percent(group->time_ns[kind], lifetime));
	fputc('\n', terminal->out);
}

static void print_threads(const struct terminal *terminal, const struct summary *summary)
{
	size_t shown =
		summary->groups.count > THREAD_ROWS ? THREAD_ROWS - 1 : summary->groups.count;
	bool has_states = summary->totals.recording.has_scheduler_events;
	size_t width = LEAST_THREAD_WIDTH;
	bool has_unknown = false;
	uint64_t hidden = 0;

	for (size_t index = 0; index < shown; index++) {
		AUTO_FREE char *label = group_label(summary, &summary->groups.items[index]);

		width = LESSER(GREATER(width, text_width(label)), MOST_THREAD_WIDTH);
		has_unknown |= summary->groups.items[index].time_ns[INTERVAL_UNKNOWN] > 0;
	}
	fprintf(terminal->out, "\n%s%-*s%s%s%s\n", terminal_bold(terminal), (int)width, "THREAD",
		has_states ? "  RUNNING  RUNNABLE  WAITING" : "  SAMPLES",
		has_unknown ? "  UNKNOWN" : "", terminal_plain(terminal));
	for (size_t index = 0; index < shown; index++) {
		const struct thread_group *group = &summary->groups.items[index];
		AUTO_FREE char *label = group_label(summary, group);

		terminal_cell(terminal, label, width);
		if (has_states)
			print_shares(terminal, group,
				     has_unknown ? INTERVAL_KIND_COUNT : INTERVAL_UNKNOWN);
		else
			fprintf(terminal->out, "%8.0f%%\n",
				percent(group->samples, summary->totals.events[EVENT_SAMPLE]));
	}
	for (size_t index = shown; index < summary->groups.count; index++)
		hidden += summary->groups.items[index].threads;
	if (hidden)
		fprintf(terminal->out, "and %s more that ran less\n", text_count(hidden).text);
}

static void append_site(struct buffer *line, const struct summary *summary, const struct site *site,
			size_t name_width)
{
	if (!site || !site->functions[0]) {
		buffer_printf(line, "(no stack)");
		return;
	}
	for (int depth = 0; depth < SITE_DEPTH && site->functions[depth]; depth++) {
		AUTO_BUFFER struct buffer name = { 0 };

		text_append_printable(&name,
				      interner_bytes(&summary->names, site->functions[depth]));
		text_shorten(&name, name_width);
		buffer_printf(line, "%s%s", depth ? " ← " : "", buffer_text(&name));
	}
}

/* The callers that the leaf has most often. */
static const struct site *commonest_site(const struct summary *summary, const struct site *leaf)
{
	vector_for_each(row, &summary->cpu_sites.rows) {
		const struct site *site = summary_site(summary, *(const uint32_t *)row->key);

		if (site && site->functions[0] == leaf->functions[0] &&
		    site->in_kernel == leaf->in_kernel)
			return site;
	}
	return NULL;
}

static void print_row_title(const struct terminal *terminal, const char *title, bool is_first,
			    const char *amount)
{
	fprintf(terminal->out, "%s%-5s%s%*s%s  ", terminal_bold(terminal), is_first ? title : "",
		terminal_plain(terminal),
		(int)(AMOUNT_COLUMNS - 7 - LESSER(text_width(amount), AMOUNT_COLUMNS - 8)), "",
		amount);
}

static size_t rows_worth_showing(const struct tally *tally, size_t most)
{
	size_t count = 0;

	while (count < LESSER(tally->rows.count, most) &&
	       tally->rows.items[count].amount >= tally->rows.items[0].amount / NEGLIGIBLE_RATIO)
		count++;
	return count;
}

static void print_cpu(const struct terminal *terminal, const struct summary *summary)
{
	for (size_t index = 0; index < rows_worth_showing(&summary->cpu_leaves, CPU_ROWS);
	     index++) {
		const struct tally_row *row = &summary->cpu_leaves.rows.items[index];
		const struct site *leaf = row->key;
		AUTO_FREE char *share = must_format(
			"%.0f%%", percent(row->amount, summary->totals.events[EVENT_SAMPLE]));
		AUTO_BUFFER struct buffer line = { 0 };

		print_row_title(terminal, "CPU", !index, share);
		if (leaf->in_kernel)
			buffer_printf(&line, "in the kernel: ");
		append_site(&line, summary, commonest_site(summary, leaf), terminal->width / 2);
		terminal_rest_of_line(terminal, &line, AMOUNT_COLUMNS);
	}
}

static void print_waker(const struct terminal *terminal, const struct summary *summary,
			const struct wait_site *wait, size_t indent)
{
	const struct wait_waker *waker = NULL;
	AUTO_BUFFER struct buffer line = { 0 };

	vector_for_each(row, &summary->wakers.rows) {
		if (!waker && !memcmp(row->key, wait, sizeof(*wait)))
			waker = row->key;
	}
	/* That a timer ends a sleep is no news. */
	if (!waker || (waker->source == WAKE_TIMER && wait->kind == WAIT_SLEEP))
		return;
	buffer_printf(&line, "woken by ");
	if (waker->thread_name)
		text_append_printable(&line, thread_name(summary, waker->thread_name));
	else
		buffer_printf(&line, waker->source == WAKE_TIMER ? "a timer" : "an interrupt");
	if (waker->outside)
		buffer_printf(&line, ", outside the target");
	if (waker->site) {
		buffer_printf(&line, ": ");
		append_site(&line, summary, summary_site(summary, waker->site),
			    terminal->width / 3);
	}
	fprintf(terminal->out, "%*s", (int)indent, "");
	terminal_rest_of_line(terminal, &line, indent);
}

static void print_waits(const struct terminal *terminal, const struct summary *summary)
{
	size_t shown = rows_worth_showing(&summary->waits, WAIT_ROWS);
	size_t kind_width = 0;

	for (size_t index = 0; index < shown; index++) {
		const struct wait_site *wait = summary->waits.rows.items[index].key;

		kind_width = GREATER(kind_width, strlen(wait_kind_names[wait->kind]) + 2);
	}
	for (size_t index = 0; index < shown; index++) {
		const struct tally_row *row = &summary->waits.rows.items[index];
		const struct wait_site *wait = row->key;
		AUTO_BUFFER struct buffer line = { 0 };

		print_row_title(terminal, "WAITS", !index, text_duration(row->amount).text);
		terminal_cell(terminal, wait_kind_names[wait->kind], kind_width);
		append_site(&line, summary, summary_site(summary, wait->site), terminal->width / 3);
		terminal_rest_of_line(terminal, &line, AMOUNT_COLUMNS + kind_width);
		print_waker(terminal, summary, wait, AMOUNT_COLUMNS + kind_width);
	}
}

void print_summary(const struct terminal *terminal, const struct summary *summary,
		   bool with_cpu_lines)
{
	/* Without BPF no wait has a stack, and the table of threads says all that is known. */
	bool has_waits = summary->waits.rows.count > 1 ||
			 (summary->waits.rows.count &&
			  ((const struct wait_site *)summary->waits.rows.items->key)->site);
	bool has_cpu = with_cpu_lines && summary->cpu_leaves.rows.count;

	print_headline(terminal, &summary->totals);
	print_counts(terminal, &summary->totals);
	if (summary->groups.count)
		print_threads(terminal, summary);
	if (has_cpu || has_waits)
		fputc('\n', terminal->out);
	if (has_cpu)
		print_cpu(terminal, summary);
	if (has_waits)
		print_waits(terminal, summary);
}
