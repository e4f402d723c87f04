/* The sections about being held up: waits, resources, latencies and stalls. */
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

void report_resource(struct json *json, struct resource resource)
{
	if (!*resource.name) {
		json_null(json, "resource");
		return;
	}
	json_open_object(json, "resource");
	json_string(json, "kind", resource.kind);
	json_string(json, "name", resource.name);
	json_close_object(json);
}

static void write_thread_json(struct json *json, const struct sites *sites,
			      const struct wait_thread *thread)
{
	json_string(json, "thread", sites_text(sites, thread->name));
	json_unsigned(json, "pid", thread->pid);
	json_unsigned(json, "tid", thread->tid);
}

static void write_party_json(struct json *json, const struct sites *sites,
			     const struct chief_party *chief, bool is_holder)
{
	const struct wait_party *party = &chief->party;
	const char *key = is_holder ? "holder" : "waker";

	if (!chief_is_known(chief)) {
		json_null(json, key);
		return;
	}
	json_open_object(json, key);
	write_thread_json(json, sites, &party->thread);
	if (is_holder) {
		json_string(json, "state",
			    party->site ? interval_kind_names[party->is_blocked ? INTERVAL_WAITING
										: INTERVAL_RUNNING]
					: NULL);
	} else {
		json_string(json, "source", wake_source_names[party->source]);
		json_bool(json, "outside", party->thread.outside);
	}
	json_unsigned(json, "total_ns", chief->ns);
	write_site_json(json, sites, party->site);
	json_close_object(json);
}

static void write_verdict_json(struct json *json, const struct sites *sites,
			       const struct wait_row *row)
{
	json_unsigned(json, "parked_ns", row->parked_ns);
	json_unsigned(json, "contention_ns", row->contention_ns);
	write_party_json(json, sites, &row->waker, false);
	write_party_json(json, sites, &row->holder, true);
}

static void write_wait_json(struct json *json, const struct sites *sites,
			    const struct wait_row *row)
{
	write_site_json(json, sites, row->at.site);
	report_resource(json, sites_resource(sites, row->resource));
	json_unsigned(json, "resource_ns", row->resource_ns);
	write_verdict_json(json, sites, row);
}

/* A row that says more of the one above, in its column `WHERE`. The titles of the columns before
 * that end with NULL. It leaves the line empty. */
static void add_detail(struct table *table, const char *const *titles, struct buffer *line)
{
	table_row(table, STYLE_DIM);
	for (; *titles; titles++)
		table_figure(table, *titles, "");
	table_name(table, "WHERE", NULL, "  ", buffer_text(line));
	line->count = 0;
}

static void add_position(struct table *table, const struct sites *sites, uint32_t site)
{
	AUTO_FREE char *position = site_position(sites, sites_get(sites, site));

	table_name(table, "LINE", NULL, "", position);
}

static void add_wait_text(struct table *table, const struct sites *sites,
			  const struct wait_row *row)
{
	static const char *const titles[] = { "WAITED", "TIMES", "LONGEST", "KIND", NULL };
	size_t width = table->terminal->width / 2;
	AUTO_BUFFER struct buffer line = { 0 };
	const struct wait_party *party;

	buffer_printf(&line, "%s", wait_row_is_parked(row) ? "(parked) " : "");
	append_wait_place(&line, sites, &row->at, width);
	table_name(table, "WHERE", NULL, "", buffer_text(&line));
	add_position(table, sites, row->at.site);
	line.count = 0;
	if (resource_is_telling(sites, row)) {
		append_resource(&line, sites, row, width);
		add_detail(table, titles, &line);
		add_position(table, sites, 0);
	}
	party = append_party(&line, sites, row, width + width / 4);
	if (party) {
		add_detail(table, titles, &line);
		add_position(table, sites, party->site);
	}
}

static void start_wait_row(struct table *table, const struct wait_row *row, const char *kind)
{
	table_row(table, wait_row_is_parked(row) ? STYLE_DIM : STYLE_PLAIN);
	table_duration(table, "WAITED", "total_ns", row->sum.ns);
	table_count(table, "TIMES", "count", row->sum.count);
	table_duration(table, "LONGEST", "max_ns", row->sum.longest_ns);
	table_mark_minor(table);
	table_text(table, "KIND", "kind", kind);
}

void write_resources(struct report *report, size_t limit)
{
	const struct summary *summary = report_summary(report);
	size_t shown = MIN(summary->resources.count, limit);
	struct table *table = &report->table;

	table_begin(table, "resources");
	for (size_t index = 0; index < shown; index++) {
		const struct wait_row *row = &summary->resources.items[index];
		struct resource resource = sites_resource(&summary->sites, row->at.site);
		AUTO_BUFFER struct buffer holder = { 0 };

		start_wait_row(table, row, resource.kind);
		table_name(table, "RESOURCE", "name", wait_row_is_parked(row) ? "(parked) " : "",
			   resource.name);
		if (chief_is_known(&row->holder))
			append_thread(&holder, &summary->sites, &row->holder.party.thread,
				      row->holder.has_other_threads);
		table_name(table, "HELD BY", NULL, "", buffer_text(&holder));
		if (table->json)
			write_verdict_json(table->json, &summary->sites, row);
	}
	table_end(table, summary->resources.count - shown);
}

void write_waits(struct report *report, size_t limit)
{
	const struct summary *summary = report_summary(report);
	size_t shown = MIN(summary->waits.count, limit);
	struct table *table = &report->table;

	table_begin(table, "waits");
	for (size_t index = 0; index < shown; index++) {
		const struct wait_row *row = &summary->waits.items[index];

		start_wait_row(table, row, wait_kind_names[row->at.kind]);
		if (table->json)
			write_wait_json(table->json, &summary->sites, row);
		else
			add_wait_text(table, &summary->sites, row);
	}
	table_end(table, summary->waits.count - shown);
}

static void write_stall_json(struct json *json, const struct sites *sites,
			     const struct stall_row *row)
{
	write_site_json(json, sites, row->site);
	report_resource(json, sites_resource(sites, row->resource));
	if (!row->holder.name) {
		json_null(json, "holder");
		return;
	}
	json_open_object(json, "holder");
	write_thread_json(json, sites, &row->holder);
	json_close_object(json);
}

static void add_stall_detail(struct table *table, const struct sites *sites,
			     const struct stall_row *row)
{
	static const char *const titles[] = { "STALL", "AT", "TIMES", "THREAD", "KIND", NULL };
	struct wait_row wait = { .at.kind = row->wait,
				 .resource = row->resource,
				 .contention_ns = row->holder.name };
	AUTO_BUFFER struct buffer line = { 0 };

	if (resource_is_telling(sites, &wait))
		append_resource(&line, sites, &wait, table->terminal->width / 2);
	if (row->holder.name) {
		buffer_printf(&line, "%sheld by ", line.count ? ", " : "");
		append_thread(&line, sites, &row->holder, false);
	}
	if (line.count)
		add_detail(table, titles, &line);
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
		write_stall_json(table->json, sites, row);
	append_wait_place(&place, sites, &(struct wait_site){ row->site, row->wait },
			  table->terminal->width / 2);
	table_name(table, "WHERE", NULL, "", buffer_text(&place));
	if (!table->json)
		add_stall_detail(table, sites, row);
}

static void print_closer_look(const struct terminal *terminal, const struct stall_row *row)
{
	fprintf(terminal->out,
		"%slongest: bpfprof report%s --view critical --tid %u --from %.4f --to %.4f%s\n",
		terminal_style(terminal, STYLE_DIM), terminal->captures, row->tid,
		(double)row->start / NS_PER_SECOND, (double)row->end / NS_PER_SECOND,
		terminal_plain(terminal));
}

void write_stall_table(struct table *table, const struct stalls *stalls, size_t limit)
{
	size_t shown = MIN(stalls->rows.count, limit);

	table_begin(table, "stalls");
	for (size_t index = 0; index < shown; index++)
		add_stall(table, stalls->sites, &stalls->rows.items[index]);
	table_end(table, stalls->rows.count - shown);
	if (shown && !table->json && table->terminal->captures)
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
