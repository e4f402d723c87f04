#include "report/summary_text.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/names.h"

enum {
	THREAD_ROWS = 6,
	CPU_ROWS = 3,
	WAIT_ROWS = 3,
	TARGET_WIDTH = 40,
	LEAST_THREAD_WIDTH = 11,
	MOST_THREAD_WIDTH = 32,
	CPU_TIME_WIDTH = 10,
	/* Rows below a hundredth of the first say nothing. */
	NEGLIGIBLE_RATIO = 100,
	/* Waiting for a CPU is worth a row from this part of the elapsed time on. */
	CPU_WAIT_RATIO = 10,
	/* In a build, a function is worth a row from this part of the samples on. */
	BUILD_CPU_RATIO = 10,
	LEAST_UNNAMED_SAMPLES = 10,
	LEAST_SITE_WIDTH = 30,
	/* "WAITS  1.23 ms  " */
	AMOUNT_COLUMNS = 16,
};

static void print_run(const struct terminal *terminal, const struct totals *totals)
{
	AUTO_FREE char *ending = describe_ending(&totals->recording);
	AUTO_BUFFER struct buffer subject = { 0 };
	AUTO_BUFFER struct buffer sizes = { 0 };
	bool fits;

	if (totals->recordings > 1) {
		buffer_printf(&subject, "%" PRIu64 " recordings", totals->recordings);
	} else {
		text_append_printable(&subject, totals->recording.target);
		text_shorten(&subject, TARGET_WIDTH);
		buffer_printf(&subject, " %s", ending);
	}
	buffer_printf(&sizes, "%s wall · %s %s · %s %s, %s %s", text_duration(totals->wall_ns).text,
		      text_duration(totals->cpu_ns).text,
		      totals->recording.has_kernel_time ? "CPU" : "user CPU",
		      text_count(totals->processes).text,
		      text_plural(totals->processes, "process", "processes"),
		      text_count(totals->threads).text,
		      text_plural(totals->threads, "thread", "threads"));
	fits = text_width(buffer_text(&subject)) + text_width(" · ") +
		       text_width(buffer_text(&sizes)) <=
	       terminal->width;
	fprintf(terminal->out, "%s%s%s%s%s\n", terminal_style(terminal, STYLE_BOLD),
		buffer_text(&subject), terminal_plain(terminal), fits ? " · " : "\n",
		buffer_text(&sizes));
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

void print_headline(const struct terminal *terminal, const struct totals *totals)
{
	print_run(terminal, totals);
	print_counts(terminal, totals);
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static char *group_label(const struct summary *summary, const struct thread_group *group)
{
	AUTO_FREE char *name = text_printable(sites_text(&summary->sites, group->name));

	if (group->threads == 1)
		return must_strdup(name);
	return must_format("%s ×%s", name, text_count(group->threads).text);
}

static uint64_t group_ns(const struct thread_group *group)
{
	uint64_t ns = 0;

	for (int kind = 0; kind < INTERVAL_KIND_COUNT; kind++)
		ns += group->time_ns[kind];
	return ns;
}

static void print_shares(const struct terminal *terminal, const struct thread_group *group,
			 int kinds, bool with_cpu_time)
{
	for (int kind = 0; kind < kinds; kind++)
		fprintf(terminal->out, "%*.0f%%", kind == INTERVAL_RUNNABLE ? 9 : 8,
			percent(group->time_ns[kind], group_ns(group)));
	if (with_cpu_time) {
		struct short_text time = text_duration(group->time_ns[INTERVAL_RUNNING]);

		fprintf(terminal->out, "%*s%s", (int)(CPU_TIME_WIDTH - text_width(time.text)), "",
			time.text);
	}
	fputc('\n', terminal->out);
}

static void print_threads(const struct terminal *terminal, const struct summary *summary)
{
	size_t shown =
		summary->groups.count > THREAD_ROWS ? THREAD_ROWS - 1 : summary->groups.count;
	bool has_states = summary->totals->recording.has_scheduler_events;
	/* Shares of their own lives do not compare processes that come and go. */
	bool with_cpu_time = has_states && is_like_a_build(summary->totals);
	size_t width = LEAST_THREAD_WIDTH;
	bool has_unknown = false;
	uint64_t hidden = 0;

	for (size_t index = 0; index < shown; index++) {
		AUTO_FREE char *label = group_label(summary, &summary->groups.items[index]);

		width = MIN(MAX(width, text_width(label)), MOST_THREAD_WIDTH);
		has_unknown |= summary->groups.items[index].time_ns[INTERVAL_UNKNOWN] > 0;
	}
	fprintf(terminal->out, "\n%s%-*s%s%s%s%s\n", terminal_style(terminal, STYLE_BOLD),
		(int)width, "THREAD", has_states ? "  RUNNING  RUNNABLE  WAITING" : "  SAMPLES",
		has_unknown ? "  UNKNOWN" : "", with_cpu_time ? "  CPU TIME" : "",
		terminal_plain(terminal));
	for (size_t index = 0; index < shown; index++) {
		const struct thread_group *group = &summary->groups.items[index];
		AUTO_FREE char *label = group_label(summary, group);

		terminal_cell(terminal, label, width);
		if (has_states)
			print_shares(terminal, group,
				     has_unknown ? INTERVAL_KIND_COUNT : INTERVAL_UNKNOWN,
				     with_cpu_time);
		else
			fprintf(terminal->out, "%8.0f%%\n",
				percent(group->samples, summary->samples));
	}
	for (size_t index = shown; index < summary->groups.count; index++)
		hidden += summary->groups.items[index].threads;
	if (hidden)
		fprintf(terminal->out, "and %s more that ran less\n", text_count(hidden).text);
}

static void print_path(const struct terminal *terminal, const struct summary *summary)
{
	struct thread_group all = { 0 };

	vector_for_each(group, &summary->groups) {
		all.threads += group->threads;
		for (int kind = 0; kind < INTERVAL_KIND_COUNT; kind++)
			all.time_ns[kind] += group->time_ns[kind];
	}
	fprintf(terminal->out, "\n%sCRITICAL PATH%s  %s, %s %s",
		terminal_style(terminal, STYLE_BOLD), terminal_plain(terminal),
		text_duration(group_ns(&all)).text, text_count(all.threads).text,
		text_plural(all.threads, "thread", "threads"));
	for (int kind = 0; kind < INTERVAL_KIND_COUNT; kind++) {
		if (kind != INTERVAL_UNKNOWN || all.time_ns[kind])
			fprintf(terminal->out, " · %.0f%% %s",
				percent(all.time_ns[kind], group_ns(&all)),
				interval_kind_names[kind]);
	}
	fputc('\n', terminal->out);
}

static void print_row_title(const struct terminal *terminal, const char *title, bool is_first,
			    const char *amount)
{
	fprintf(terminal->out, "%s%-5s%s%*s%s  ", terminal_style(terminal, STYLE_BOLD),
		is_first ? title : "", terminal_plain(terminal),
		(int)(AMOUNT_COLUMNS - 7 - MIN(text_width(amount), AMOUNT_COLUMNS - 8)), "",
		amount);
}

/* What is left of a line for a site, after `used` columns and before its position. */
static size_t width_for_site(const struct terminal *terminal, size_t used, const char *position)
{
	used += *position ? text_width(position) + 2 : 0;
	return MAX(terminal->width, used + LEAST_SITE_WIDTH) - used;
}

static void finish_row(const struct terminal *terminal, struct buffer *line, size_t used,
		       const char *position)
{
	if (*position)
		buffer_printf(line, "  %s", position);
	terminal_rest_of_line(terminal, line, used);
}

static void print_cpu(const struct terminal *terminal, const struct summary *summary)
{
	const struct hot_function *rows = summary->functions.items;
	size_t most = is_like_a_build(summary->totals) ? 1 : CPU_ROWS;

	for (size_t index = 0; index < MIN(summary->functions.count, most) &&
			       rows[index].samples >= rows->samples / NEGLIGIBLE_RATIO;
	     index++) {
		const struct site *site = sites_get(&summary->sites, rows[index].site);
		AUTO_FREE char *share =
			must_format("%.0f%%", percent(rows[index].samples, summary->samples));
		AUTO_FREE char *position = site_position(&summary->sites, site);
		AUTO_BUFFER struct buffer line = { 0 };

		print_row_title(terminal, "CPU", !index, share);
		if (site->in_kernel)
			buffer_printf(&line, "[%s] ← ",
				      site->in_kernel == KERNEL_IN_PAGE_FAULT ? "page fault"
									      : "kernel");
		append_site(&line, &summary->sites, site,
			    width_for_site(terminal,
					   AMOUNT_COLUMNS + text_width(buffer_text(&line)),
					   position));
		finish_row(terminal, &line, AMOUNT_COLUMNS, position);
	}
}

/* Leaves the line empty. */
static void print_detail(const struct terminal *terminal, struct buffer *line, size_t indent)
{
	fprintf(terminal->out, "%*s", (int)indent, "");
	terminal_rest_of_line(terminal, line, indent);
	line->count = 0;
}

static void print_wait(const struct terminal *terminal, const struct sites *sites,
		       const struct wait_row *row, size_t indent)
{
	AUTO_FREE char *position = site_position(sites, sites_get(sites, row->at.site));
	bool has_resource = resource_is_telling(sites, row);
	AUTO_BUFFER struct buffer line = { 0 };

	/* Rows are ranked by what is not parked, and would seem out of order. */
	if (row->parked_ns > row->sum.ns / 2 && !chief_is_known(&row->holder)) {
		free(position);
		position = must_strdup(wait_row_is_parked(row) ? "(parked)" : "(mostly parked)");
	}
	append_wait_place(&line, sites, &row->at, width_for_site(terminal, indent, position));
	if (has_resource && wait_is_for_cpu(row->at.kind)) {
		buffer_printf(&line, ", ");
		append_resource(&line, sites, row, LEAST_SITE_WIDTH);
	}
	finish_row(terminal, &line, indent, position);
	line.count = 0;
	if (has_resource && !wait_is_for_cpu(row->at.kind) && !wait_row_is_parked(row)) {
		append_resource(&line, sites, row, width_for_site(terminal, indent, ""));
		print_detail(terminal, &line, indent);
	}
	/* That a timer ends a sleep is no news. */
	if ((row->waker.party.source != WAKE_TIMER || row->at.kind != WAIT_SLEEP) &&
	    append_party(&line, sites, row, width_for_site(terminal, indent, "")))
		print_detail(terminal, &line, indent);
}

/* One row will do for all the waits for a CPU, one for children, since each shell or driver in a
 * chain waits for the next, and one for what is parked. */
static bool is_redundant(const struct wait_row *one, const struct wait_row *other)
{
	return (wait_is_for_cpu(one->at.kind) && wait_is_for_cpu(other->at.kind)) ||
	       (one->at.kind == WAIT_CHILD && other->at.kind == WAIT_CHILD) ||
	       (wait_row_is_parked(one) && wait_row_is_parked(other));
}

/* With BPF, a wait of which nothing is known is only the moment before a thread was found. */
static bool is_worth_a_row(const struct summary *summary, const struct wait_row *row,
			   const struct wait_row *const *chosen, size_t count)
{
	uint64_t wall_ns = summary->totals->wall_ns;
	size_t blocked = 0;

	for (size_t index = 0; index < count; index++) {
		if (is_redundant(row, chosen[index]))
			return false;
		blocked += !wait_is_for_cpu(chosen[index]->at.kind);
	}
	if (wait_is_for_cpu(row->at.kind))
		return row->sum.ns >= wall_ns / CPU_WAIT_RATIO;
	if (blocked == WAIT_ROWS || (summary->totals->recording.has_kernel_time && !row->at.site &&
				     row->at.kind == WAIT_OTHER && !chief_is_known(&row->waker)))
		return false;
	return !count || row->sum.ns >= MIN(chosen[0]->sum.ns, wall_ns) / NEGLIGIBLE_RATIO;
}

/* The first few places of waiting, and the chief wait for a CPU. Returns how many it chose. */
static size_t choose_waits(const struct summary *summary,
			   const struct wait_row *chosen[WAIT_ROWS + 1])
{
	size_t count = 0;

	vector_for_each(row, &summary->waits) {
		if (is_worth_a_row(summary, row, chosen, count))
			chosen[count++] = row;
	}
	return count;
}

static void print_waits(const struct terminal *terminal, const struct summary *summary,
			const struct wait_row *const *rows, size_t count)
{
	size_t kind_width = 0;

	for (size_t index = 0; index < count; index++)
		kind_width = MAX(kind_width, strlen(wait_kind_names[rows[index]->at.kind]) + 2);
	for (size_t index = 0; index < count; index++) {
		print_row_title(terminal, "WAITS", !index, text_duration(rows[index]->sum.ns).text);
		terminal_cell(terminal, wait_kind_names[rows[index]->at.kind], kind_width);
		print_wait(terminal, &summary->sites, rows[index], AMOUNT_COLUMNS + kind_width);
	}
}

static void print_goroutine_note(const struct terminal *terminal, const struct catalog *catalog)
{
	vector_for_each(function, &catalog->functions) {
		if (function->language == LANGUAGE_GO) {
			fputs("note: these are threads' waits; a goroutine that is parked holds no thread\n",
			      terminal->out);
			return;
		}
	}
}

static void print_still_waiting(const struct terminal *terminal, const struct totals *totals)
{
	if (totals->findings.count)
		fprintf(terminal->out, "\n%sSTILL WAITING AT THE END%s\n",
			terminal_style(terminal, STYLE_BOLD), terminal_plain(terminal));
	vector_for_each(finding, &totals->findings)
		fprintf(terminal->out, "%s\n", finding->text);
}

static bool has_hot_function(const struct summary *summary)
{
	return summary->functions.count &&
	       (!is_like_a_build(summary->totals) ||
		summary->functions.items->samples >= summary->samples / BUILD_CPU_RATIO);
}

void print_summary_parts(const struct terminal *terminal, const struct summary *summary,
			 unsigned parts)
{
	const struct wait_row *waits[WAIT_ROWS + 1];
	size_t wait_count = parts & SUMMARY_WAITS ? choose_waits(summary, waits) : 0;
	bool has_cpu = parts & SUMMARY_CPU && has_hot_function(summary);

	if (parts & SUMMARY_THREADS && summary->groups.count)
		print_threads(terminal, summary);
	if (parts & SUMMARY_PATH && summary->groups.count)
		print_path(terminal, summary);
	if (has_cpu || wait_count)
		fputc('\n', terminal->out);
	if (has_cpu)
		print_cpu(terminal, summary);
	print_waits(terminal, summary, waits, wait_count);
	if (wait_count)
		print_goroutine_note(terminal, summary->sites.catalog);
	print_still_waiting(terminal, summary->totals);
}

void print_missing_names(const struct terminal *terminal, const struct summary *summary)
{
	const struct tally_row *most = summary->unnamed.rows.items;
	AUTO_FREE char *name = NULL;

	if (!summary->unnamed.rows.count || most->amount < LEAST_UNNAMED_SAMPLES ||
	    most->amount <= summary->samples / 2)
		return;
	name = text_printable(text_base_name(most->key));
	fprintf(terminal->out,
		"note: %s is stripped; for names, install its debug symbols\n"
		"      or set DEBUGINFOD_URLS, and run: bpfprof symbolize%s\n",
		name, terminal->captures ? terminal->captures : " FILE");
}
