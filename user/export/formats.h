/* The export formats. A row's NAME is what -f takes, and its file defines export_NAME(), an
 * export_writer. The rest of the row fills a struct exporter. */
#pragma once

/* clang-format off */
#define FOR_EACH_EXPORT_FORMAT(FORMAT) \
	FORMAT(folded, ".folded", "one line per stack, for flame graph tools") \
	FORMAT(svg, ".svg", "an interactive flame graph") \
	FORMAT(html, ".html", "the page that bpfprof view opens", .has_timeline = true, \
	       .bytes_for_each_event = 12) \
	FORMAT(pprof, ".pb.gz", "for go tool pprof", .is_binary = true) \
	FORMAT(perfetto, ".pftrace", "for Perfetto", .is_binary = true, .has_timeline = true, \
	       .bytes_for_each_event = 20, .weighs_only_time = true) \
	FORMAT(firefox, ".firefox.json", "for the Firefox Profiler", .has_timeline = true, \
	       .bytes_for_each_event = 48, .holds_one_thread = true) \
	FORMAT(speedscope, ".speedscope.json", "for speedscope", .has_timeline = true, \
	       .bytes_for_each_event = 24, .holds_one_thread = true) \
	FORMAT(chrome, ".json", "Chrome's trace events", .has_timeline = true, .weighs_only_time = true)
/* clang-format on */
