/* The sections about being held up: waits, latencies and stalls. */
#include "analysis/stalls.h"
#include "base/clock.h"
#include "base/text.h"
#include "report/names.h"
#include "report/report.h"

void write_latency(struct report *report, size_t limit)
{
	struct latencies rows = scheduling_latencies(report->selection);
	size_t shown = MIN(rows.count, limit);
	struct table *table = &report->table;

	table_begin(table, "latency");
	for (size_t index = 0; index < shown; index++) {
		const struct latency_row *row = &rows.items[index];

		table_row(table, STYLE_PLAIN);
		table_duration(table, "RUNNABLE", "total_ns", row->ns.sum);
		table_count(table, "TIMES", "count", row->ns.count);
		report_percentiles(table, &row->ns);
		table_text(table, NULL, "thread", row->thread_name);
		table_name(table, "THREAD", NULL, "",
			   row->thread_name ? row->thread_name : "(all)");
	}
	table_end(table, rows.count - shown);
	vector_free(&rows);
}

static void write_site_json(struct json *json, const struct sites *sites, uint32_t number)
{
	const struct site *site = sites_get(sites, number);

	json_open_array(json, "functions");
	for (int depth = 0; depth < SITE_DEPTH && site->functions[depth]; depth++)
		json_string(json, NULL, sites_text(sites, site->functions[depth]));
	json_close_array(json);
	json_string(json, "file", sites_text(sites, site->file));
	json_unsigned(json, "line", site->line);
}

static void write_wait_json(struct json *json, const struct sites *sites,
			    const struct wait_row *row)
{
	json_unsigned(json, "parked_ns", row->parked_ns);
	write_site_json(json, sites, row->at.site);
	if (!row->waker) {
		json_null(json, "waker");
		return;
	}
	json_open_object(json, "waker");
	json_string(json, "source", wake_source_names[row->waker->source]);
	json_string(json, "thread", sites_text(sites, row->waker->thread_name));
	json_bool(json, "outside", row->waker->outside);
	json_unsigned(json, "total_ns", row->waker_ns);
	write_site_json(json, sites, row->waker->site);
	json_close_object(json);
}

/* The waker gets a line of its own. */
static void add_wait_text(struct table *table, const struct sites *sites,
			  const struct wait_row *row)
{
	static const char *const titles[] = { "WAITED", "TIMES", "LONGEST", "KIND" };
	AUTO_FREE char *position = site_position(sites, sites_get(sites, row->at.site));
	size_t width = table->terminal->width / 2;
	AUTO_BUFFER struct buffer line = { 0 };

	buffer_printf(&line, "%s", wait_row_is_parked(row) ? "(parked) " : "");
	append_wait_place(&line, sites, &row->at, width);
	table_name(table, "WHERE", NULL, "", buffer_text(&line));
	table_name(table, "LINE", NULL, "", position);
	if (!row->waker)
		return;
	table_row(table, STYLE_DIM);
	for (size_t column = 0; column < ARRAY_LENGTH(titles); column++)
		table_figure(table, titles[column], "");
	line.count = 0;
	if (row->waker_ns < row->sum.ns - row->sum.ns / 20)
		buffer_printf(&line, "%s ", text_percent(row->waker_ns, row->sum.ns).text);
	buffer_printf(&line, "by ");
	append_waker(&line, sites, row->waker, width);
	table_name(table, "WHERE", NULL, "  ", buffer_text(&line));
	free(position);
	position = site_position(sites, sites_get(sites, row->waker->site));
	table_name(table, "LINE", NULL, "", position);
}

void write_waits(struct report *report, size_t limit)
{
	const struct summary *summary = report_summary(report);
	size_t shown = MIN(summary->waits.count, limit);
	struct table *table = &report->table;

	table_begin(table, "waits");
	for (size_t index = 0; index < shown; index++) {
		const struct wait_row *row = &summary->waits.items[index];

		table_row(table, wait_row_is_parked(row) ? STYLE_DIM : STYLE_PLAIN);
		table_duration(table, "WAITED", "total_ns", row->sum.ns);
		table_count(table, "TIMES", "count", row->sum.count);
		table_duration(table, "LONGEST", "max_ns", row->sum.longest_ns);
		table_mark_minor(table);
		table_text(table, "KIND", "kind", wait_kind_names[row->at.kind]);
		if (table->json)
			write_wait_json(table->json, &summary->sites, row);
		else
			add_wait_text(table, &summary->sites, row);
	}
	table_end(table, summary->waits.count - shown);
}

static void add_stall(struct table *table, const struct sites *sites, const struct stall_row *row)
{
	AUTO_BUFFER struct buffer place = { 0 };

	table_row(table, STYLE_PLAIN);
	table_duration(table, "STALL", "max_ns", row->end - row->start);
	table_duration(table, "AT", "start_ns", row->start);
	table_mark_minor(table);
	table_count(table, "TIMES", "count", row->count);
	table_count(table, NULL, "total_ns", row->total_ns);
	table_id(table, NULL, "pid", row->pid);
	table_id(table, NULL, "tid", row->tid);
	table_name(table, "THREAD", "thread", "", row->thread_name);
	table_text(table, "KIND", "kind",
		   row->is_running ? interval_kind_names[INTERVAL_RUNNING]
				   : wait_kind_names[row->wait]);
	if (table->json)
		write_site_json(table->json, sites, row->site);
	append_wait_place(&place, sites, &(struct wait_site){ row->site, row->wait },
			  table->terminal->width / 2);
	table_name(table, "WHERE", NULL, "", buffer_text(&place));
}

static void print_closer_look(const struct terminal *terminal, const struct stall_row *row)
{
	fprintf(terminal->out,
		"%slongest: report --view critical --tid %u --from %.4f --to %.4f%s\n",
		terminal_style(terminal, STYLE_DIM), row->tid, (double)row->start / NS_PER_SECOND,
		(double)row->end / NS_PER_SECOND, terminal_plain(terminal));
}

void write_stall_table(struct table *table, const struct stalls *stalls, size_t limit)
{
	size_t shown = MIN(stalls->rows.count, limit);

	table_begin(table, "stalls");
	for (size_t index = 0; index < shown; index++)
		add_stall(table, stalls->sites, &stalls->rows.items[index]);
	table_end(table, stalls->rows.count - shown);
	if (shown && !table->json)
		print_closer_look(table->terminal, stalls->rows.items);
}

void write_stalls(struct report *report, size_t limit)
{
	struct sites sites = { .catalog = report->selection->timeline->catalog };
	struct stalls stalls = { .sites = &sites };

	stalls_find(&stalls, report->selection);
	write_stall_table(&report->table, &stalls, limit);
	stalls_free(&stalls);
	sites_free(&sites);
}
