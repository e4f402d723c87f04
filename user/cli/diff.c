#include <errno.h>

#include "cli/export.h"
#include "cli/messages.h"
#include "cli/selection_options.h"
#include "cli/values.h"
#include "report/diff_text.h"

#define DEFAULT_NOISE_PERCENT 5.0

struct diff_settings {
	struct selection_settings selection;
	size_t top;
	double noise_percent;
	bool is_gate;
	double gate_percent;
	bool as_json;
	const char *graph_path;
	struct operands files;
};

static int set_gate(void *settings_pointer, const char *value, struct error *err)
{
	struct diff_settings *settings = settings_pointer;

	settings->is_gate = true;
	return parse_percent(value, &settings->gate_percent, err);
}

static int set_noise(void *settings, const char *value, struct error *err)
{
	return parse_percent(value, &((struct diff_settings *)settings)->noise_percent, err);
}

static int set_top(void *settings, const char *value, struct error *err)
{
	return parse_row_limit(value, &((struct diff_settings *)settings)->top, err);
}

static int set_graph_path(void *settings, const char *value, struct error *err)
{
	((struct diff_settings *)settings)->graph_path = value;
	return check_diff_path(value, err);
}

static const struct option options[] = {
	OPTION('o', "output", "OUT", "also write a red and blue flame graph, as .html or .svg",
	       set_graph_path),
	OPTION(0, "fail-above", "PCT",
	       "exit 1 if something grew by more than this and than the noise", set_gate),
	OPTION(0, "noise", "PCT", "how much two runs may differ anyway on this machine (default 5)",
	       set_noise),
	OPTION(0, "top", "N", "rows in each table; 0 for all", set_top),
	FLAG_OPTION(0, "json", "every row, as one JSON object", struct diff_settings, as_json),
	FULL_COMMANDS_OPTION,
	{ 0 },
};

static bool load_side(struct selected_capture *side, const char *const *path,
		      const struct diff_settings *settings, struct error *err)
{
	AUTO_FREE char *shown = text_printable(*path);
	struct error cause;

	if (selected_capture_load(side, path, 1, &settings->selection, &stderr_warner, &cause)) {
		if (side->reader)
			error_set(err, cause.code, "%s: %s", shown, cause.message);
		else
			*err = cause;
		return false;
	}
	if (totals_lost(&side->timeline->totals))
		warnf(&stderr_warner, "%s lost %s events, so its times are too low", shown,
		      text_count(totals_lost(&side->timeline->totals)).text);
	return true;
}

static int check_comparable(const struct selection *const sides[DIFF_SIDES], struct error *err)
{
	const struct recording *old = &sides[DIFF_OLD]->timeline->totals.recording;
	const struct recording *new = &sides[DIFF_NEW]->timeline->totals.recording;

	if (old->has_kernel_time != new->has_kernel_time)
		return error_set(
			err, EINVAL,
			"only one of the captures has time in the kernel, so they would differ for that alone\n"
			"  record both with sudo, or both without");
	if (old->has_scheduler_events != new->has_scheduler_events &&
	    sides[DIFF_OLD]->view != VIEW_CPU && !selection_view(sides[DIFF_OLD])->value_kinds)
		return error_set(
			err, EINVAL,
			"only one of the captures has waits\n"
			"  compare them with --view cpu, or record both without --cpu-only");
	if (old->has_scheduler_events != new->has_scheduler_events)
		warnf(&stderr_warner,
		      "waits are not compared: one capture was recorded with --cpu-only");
	return 0;
}

static int apply_gate(const struct diff *diff, const struct selection *const sides[DIFF_SIDES],
		      double percent, struct error *err)
{
	const struct change *worst = diff_worst_above(diff, percent);
	AUTO_FREE char *name = worst ? text_printable(worst->name) : NULL;

	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		const struct totals *totals = &sides[side]->timeline->totals;
		const struct view_row *view = selection_view(sides[side]);

		/* They were most likely not recorded, which must not pass for an improvement. */
		if (view->value_kinds && !view_has_events(view, totals))
			return error_set(err, EINVAL, "--fail-above cannot judge %s: %s",
					 side == DIFF_OLD ? "OLD" : "NEW", view->if_none);
		if (totals->recording.ending == ENDING_UNFINISHED)
			return error_set(
				err, EINVAL,
				"--fail-above cannot judge %s, which is unfinished\n  record it again",
				side == DIFF_OLD ? "OLD" : "NEW");
	}
	if (!diff->whole.amounts[DIFF_OLD] && !diff->whole.amounts[DIFF_NEW] &&
	    (diff->view != VIEW_CPU || !diff->waits.count))
		return error_set(err, EINVAL, "--fail-above has nothing to judge in this view");
	if (!worst)
		return 0;
	return error_set(err, ERANGE, "%s grew from %s to %s (%s), which is above --fail-above %g",
			 name, unit_text(worst->unit, worst->amounts[DIFF_OLD]).text,
			 unit_text(worst->unit, worst->amounts[DIFF_NEW]).text,
			 change_percent(worst).text, percent);
}

static int write_graph(const struct diff *diff, const struct selection *const sides[DIFF_SIDES],
		       const struct diff_settings *settings, struct error *err)
{
	struct diff_tree tree;
	int result;

	diff_build_tree(diff, sides, &tree);
	result = write_diff_export(&settings->files, &tree, settings->graph_path, err);
	diff_tree_free(&tree);
	return result;
}

static int compare(const struct selection *const sides[DIFF_SIDES],
		   const struct diff_settings *settings)
{
	struct error err;
	struct diff diff;
	int status;

	diff_build(&diff, sides, settings->noise_percent / 100);
	if (!diff.whole.amounts[DIFF_OLD] || !diff.whole.amounts[DIFF_NEW])
		warnf(&stderr_warner, "%s: %s", diff.whole.amounts[DIFF_OLD] ? "NEW" : "OLD",
		      selection_why_empty(
			      sides[diff.whole.amounts[DIFF_OLD] ? DIFF_NEW : DIFF_OLD]));
	(settings->as_json ? print_diff_json : print_diff)(stdout, &diff, settings->top);
	status = finish_standard_output();
	if ((settings->graph_path && write_graph(&diff, sides, settings, &err)) ||
	    (settings->is_gate && apply_gate(&diff, sides, settings->gate_percent, &err))) {
		show_error(&err);
		status = EXIT_FAILURE;
	}
	diff_free(&diff);
	return status;
}

static int diff_files(const struct diff_settings *settings)
{
	const char *const *paths = settings->files.words.items;
	struct selected_capture sides[DIFF_SIDES] = { 0 };
	const struct selection *const selections[] = { &sides[DIFF_OLD].selection,
						       &sides[DIFF_NEW].selection };
	int status = EXIT_FAILURE;
	struct error err;

	if (!load_side(&sides[DIFF_OLD], &paths[DIFF_OLD], settings, &err) ||
	    !load_side(&sides[DIFF_NEW], &paths[DIFF_NEW], settings, &err) ||
	    check_comparable(selections, &err))
		show_error(&err);
	else
		status = compare(selections, settings);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		selected_capture_free(&sides[side]);
	return status;
}

static int run(char **words)
{
	struct diff_settings settings = { .selection.outline_commands = true,
					  .selection.filter.path = PATH_NOTHING,
					  .noise_percent = DEFAULT_NOISE_PERCENT };
	struct operands *files = &settings.files;
	struct error err;
	int status;

	if (command_parse(&diff_command, words, &settings, files, &status)) {
		operands_join(files);
		error_set(
			&err, EINVAL,
			"diff needs two captures, OLD and NEW\n"
			"  after two recordings in one directory: bpfprof diff " DEFAULT_CAPTURE_PATH
			".old " DEFAULT_CAPTURE_PATH);
		status = files->words.count == DIFF_SIDES
				 ? diff_files(&settings)
				 : command_usage_error(&diff_command, &err);
	}
	operands_free(files);
	filter_free(&settings.selection.filter);
	return status;
}

const struct command diff_command = {
	.name = "diff",
	.arguments = "OLD NEW [OPTION...]",
	.purpose = "Show what grew or shrank between two captures",
	.groups = (const struct option_group[]){ { "Options", options },
						 { "View and filters", selection_options },
						 { 0 } },
	.run = run,
};
