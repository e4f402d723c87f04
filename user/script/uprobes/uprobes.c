#include "script/uprobes/uprobes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "probe/boost.h"
#include "probe/diagnosis.h"
#include "script.skel.h"
#include "script/uprobes/follower.h"
#include "script/uprobes/trace_events.h"
#include "target/descendants.h"

enum {
	/* The kernel compares each definition in tracefs with all the others. */
	MAX_INHERITED_BREAKPOINTS = 1 << 14,
	/* ENOTSUPP, which is internal to the kernel and unknown to strerror. */
	KERNEL_NOT_SUPPORTED = 524,
};

struct uprobes {
	struct script *script;
	struct breakpoint_plan plan;
	/* One for each set that has breakpoints, in the script's order. */
	VECTOR(struct attachment) attachments;
	struct trace_events *events;
	struct follower *follower;
	struct follower_counts children;
	bool watches_signals;
};

static bool is_in_user_code(const struct ir_handler *handler)
{
	const struct point_family *family = first_point_of(handler)->family;

	return family == &user_function_family || family == &mark_family;
}

static bool has_role(const struct breakpoint_set *set, enum uprobe_role role)
{
	vector_for_each(breakpoint, &set->breakpoints) {
		if (breakpoint->site.role == role)
			return true;
	}
	return false;
}

static bool is_too_large_to_inherit(const struct uprobes *uprobes)
{
	return uprobes->plan.breakpoint_count > MAX_INHERITED_BREAKPOINTS;
}

/* A link is quicker to make and needs less privilege, but no child inherits it, and a forked copy
 * of its breakpoints is never removed. */
static int choose_attach_method(struct uprobes *uprobes, struct attachment *attachment,
				struct error *err)
{
	struct position position = attachment->set->handler->position;

	if (kernel_has_uprobe_links() &&
	    (!attachment->pids.count || is_too_large_to_inherit(uprobes)))
		return 0;
	if (is_too_large_to_inherit(uprobes))
		return diagnostic_set(
			err, position,
			"the script needs %s breakpoints: before Linux 6.10, the limit is %s\n"
			"  match fewer functions",
			text_count(uprobes->plan.breakpoint_count).text,
			text_count(MAX_INHERITED_BREAKPOINTS).text);
	if (!uprobes->events)
		uprobes->events = trace_events_open();
	attachment->is_inherited = uprobes->events;
	if (uprobes->events || kernel_has_uprobe_links())
		return 0;
	return diagnostic_set(
		err, position,
		"before Linux 6.10, probes in user code need to write to tracefs: %s\n"
		"  run bpfprof with sudo",
		strerror(errno));
}

static int add_attachment(struct uprobes *uprobes, const struct breakpoint_set *set,
			  struct error *err)
{
	const struct script *script = uprobes->script;
	uint32_t selectors = first_point_of(set->handler)->selectors;
	struct attachment *attachment;

	vector_push(&uprobes->attachments,
		    (struct attachment){ .set = set,
					 .key = uprobes->attachments.count << UPROBE_OFFSET_BITS });
	attachment = vector_last(&uprobes->attachments);
	script_named_pids(script, selectors, &attachment->pids);
	if (selectors & SELECT_TARGET) {
		vector_for_each(process, &script->target.processes)
			vector_push(&attachment->pids, process->pid);
		attachment->follows_children =
			script_has_target(script) && script_follows_children(script);
	}
	return choose_attach_method(uprobes, attachment, err);
}

static int plan_handler(struct script *script, const struct ir_handler *handler, struct error *err)
{
	if (perf_source_type("uprobe") < 0)
		return diagnostic_set(err, handler->position,
				      "this kernel cannot probe user code\n"
				      "  use one that was built with CONFIG_UPROBE_EVENTS=y");
	return breakpoint_plan_add(&script->uprobes->plan, handler,
				   runtime_first_site(script->runtime, handler), err);
}

int uprobes_plan(struct script *script, struct error *err)
{
	const struct breakpoint_plan *plan;

	vector_for_each(handler, &script->program->handlers) {
		if (!is_in_user_code(*handler))
			continue;
		if (!script->uprobes)
			script->uprobes = must_calloc(1, sizeof(*script->uprobes));
		script->uprobes->script = script;
		if (plan_handler(script, *handler, err))
			return -err->code;
	}
	if (!script->uprobes)
		return 0;
	plan = &script->uprobes->plan;
	vector_for_each(set, &plan->sets) {
		if ((*set)->breakpoints.count && add_attachment(script->uprobes, *set, err))
			return -err->code;
	}
	if (plan->left_out)
		warnf(&script->options->warnings,
		      "%s of the points that matched cannot be probed, such as %s: %s",
		      text_count(plan->left_out).text, plan->first_left_out,
		      plan->first_reason.message);
	return 0;
}

void uprobes_configure(const struct uprobes *uprobes, struct script_bpf *skeleton)
{
	struct script_settings *settings = (void *)&skeleton->rodata->script_settings;
	bool has_tail_calls = false;

	for (size_t index = 0; uprobes && index < uprobes->attachments.count; index++) {
		const struct attachment *attachment = &uprobes->attachments.items[index];

		has_tail_calls |= has_role(attachment->set, UPROBE_TAIL_CALL) ||
				  has_role(attachment->set, UPROBE_RESTART);
		if (!attachment->follows_children)
			continue;
		settings->report_lost_events |= attachment->is_inherited;
		settings->needs_anchors |=
			attachment->is_inherited && kernel_swaps_inherited_events();
		settings->report_new_processes |=
			!attachment->is_inherited || settings->needs_anchors;
	}
	bpf_map__set_max_entries(skeleton->maps.uprobe_sites,
				 1 + (uprobes ? uprobes->plan.breakpoint_count : 0));
	if (!has_tail_calls)
		bpf_map__set_max_entries(skeleton->maps.open_tail_calls, 1);
	if (!settings->report_new_processes && !settings->report_lost_events)
		bpf_map__set_max_entries(skeleton->maps.unprobed_processes, 1);
}

static int attach_signal_watch(struct programs *programs, struct program *program,
			       struct error *err)
{
	int result = programs_link_traced(programs, program->fd);

	return result ? explain_bpf_failure("attach", -result, err) : 0;
}

static int load_signal_watch(struct programs *programs, struct error *err)
{
	struct program_request request = { .entry = "enter_signal" };
	int fd = programs_load_on_tracepoint(programs, NULL, "signal_deliver", request, err);

	programs->script->uprobes->watches_signals = true;
	return programs_add(programs, (struct program){ .fd = fd, .attach = attach_signal_watch });
}

static struct program_request request_for(const struct uprobes *uprobes,
					  const struct ir_handler *handler)
{
	const struct point *point = first_point_of(handler);
	struct program_request request = { .type = BPF_PROG_TYPE_KPROBE,
					   .entry = point->is_return ? "enter_return"
								     : "enter_uprobe",
					   .has_arguments = !point->is_return };
	uint32_t *count = &request.constants[CONSTANT_COUNT];

	if (point->family == &mark_family)
		request.entry = "enter_mark";
	vector_for_each(site, &handler->sites)
		*count = MAX(*count, point_of(site->point)->user.argument_count);
	vector_for_each(attachment, &uprobes->attachments) {
		if (attachment->set->handler != handler)
			continue;
		if (!attachment->is_inherited)
			request.attach_type = (enum bpf_attach_type)ATTACH_UPROBE_LINK;
		if (has_role(attachment->set, UPROBE_TAIL_CALL))
			*count = MAX_TAIL_CALL_CHAIN;
	}
	return request;
}

int uprobes_load(struct programs *programs, const struct ir_handler *handler, struct error *err)
{
	struct uprobes *uprobes = programs->script->uprobes;
	int fd = programs_load_one(programs, handler, request_for(uprobes, handler), err);
	int sites = routine_object_map(&programs->script->object, "uprobe_sites");

	if (fd < 0 || (!uprobes->watches_signals && load_signal_watch(programs, err)))
		return -err->code;
	vector_for_each(attachment, &uprobes->attachments) {
		if (attachment->set->handler != handler)
			continue;
		attachment->program_fd = fd;
		vector_for_each(breakpoint, &attachment->set->breakpoints) {
			uint64_t key = attachment->key | breakpoint->offset;

			if (bpf_map_update_elem(sites, &key, &breakpoint->site, BPF_ANY))
				return explain_bpf_failure("load", errno, err);
		}
	}
	return 0;
}

static int explain_failure(const struct attachment *attachment, int code, struct error *err)
{
	const struct ir_handler *handler = attachment->set->handler;
	const char *reason = strerror(code);

	if (code == EMFILE)
		reason =
			"out of descriptors\n  raise ulimit -n: each probe takes one for each thread";
	else if (code == EPERM || code == EACCES)
		reason = "the kernel refused it\n  run bpfprof with sudo";
	else if (code == KERNEL_NOT_SUPPORTED || code == EINVAL || code == ENOEXEC)
		reason = "the kernel cannot probe that point";
	return diagnostic_set(err, handler->position, "cannot attach to %s: %s",
			      first_point_of(handler)->base.name, reason);
}

static int attach_to_descendant(void *context, const struct found_process *descendant,
				struct error *err)
{
	struct attachment *attachment = context;
	int result = attachment_open(attachment, descendant->pid, &attachment->held);

	return result ? explain_failure(attachment, -result, err) : 1;
}

static int attach(struct uprobes *uprobes, struct attachment *attachment, struct error *err)
{
	int result = 0;

	if (attachment->is_inherited) {
		attachment->event_id = trace_events_define(uprobes->events, attachment->set);
		result = MIN(attachment->event_id, 0);
	}
	if (!result && !attachment->pids.count)
		result = attachment_open(attachment, 0, &attachment->held);
	for (size_t index = 0; !result && index < attachment->pids.count; index++)
		result = attachment_open(attachment, attachment->pids.items[index],
					 &attachment->held);
	if (result)
		return explain_failure(attachment, -result, err);
	if (!attachment->follows_children)
		return 0;
	return target_take_descendants(&uprobes->script->target, attach_to_descendant, attachment,
				       err);
}

int uprobes_attach(struct uprobes *uprobes, struct error *err)
{
	bool follows_children = false;

	if (!uprobes)
		return 0;
	/* The kernel runs the newest first. A function may return with its first instruction. */
	for (int is_return = true; is_return >= 0; is_return--) {
		for (size_t index = uprobes->attachments.count; index--;) {
			struct attachment *attachment = &uprobes->attachments.items[index];

			if (first_point_of(attachment->set->handler)->is_return == is_return &&
			    attach(uprobes, attachment, err))
				return -err->code;
			follows_children |= attachment->follows_children;
		}
	}
	if (!follows_children)
		return 0;
	uprobes->follower = follower_start(uprobes->attachments.items, uprobes->attachments.count,
					   &uprobes->script->object, err);
	return uprobes->follower ? 0 : -err->code;
}

void uprobes_detach(struct uprobes *uprobes)
{
	if (!uprobes)
		return;
	if (uprobes->follower)
		uprobes->children = follower_stop(uprobes->follower);
	uprobes->follower = NULL;
	attachments_close(uprobes->attachments.items, uprobes->attachments.count);
	trace_events_close(uprobes->events);
	uprobes->events = NULL;
}

static uint64_t count_open_tail_calls(const struct routine_object *object)
{
	BOOST_IN_SCOPE;
	int map = routine_object_map(object, "open_tail_calls");
	struct tail_calls calls;
	uint64_t count = 0;
	uint64_t key;

	for (uint64_t *previous = NULL; !bpf_map_get_next_key(map, previous, &key); previous = &key)
		count += bpf_map_lookup_elem(map, &key, &calls) ? 0 : calls.count;
	return count;
}

/* Breakpoints aside, the code at the trap must be what the file has at one of ours. */
static bool is_copy(const struct stray_trap *trap, const struct probed_file *file, uint64_t offset)
{
	uint8_t code[TRAP_CODE_BYTES];
	size_t same = 0;

	if (file_read_at(file->fd, code, sizeof(code), offset))
		return false;
	for (size_t at = 0; at < sizeof(code); at += BREAKPOINT_BYTES) {
		if (!memcmp(trap->code + at, trap->code, BREAKPOINT_BYTES))
			continue;
		if (memcmp(trap->code + at, code + at, BREAKPOINT_BYTES) != 0)
			return false;
		same++;
	}
	return same && memcmp(trap->code, code, BREAKPOINT_BYTES) != 0;
}

static void report_stray_trap(const struct uprobes *uprobes, const struct stray_trap *trap)
{
	vector_for_each(attachment, &uprobes->attachments) {
		const struct probed_file *file = attachment->set->file;

		vector_for_each(breakpoint, &attachment->set->breakpoints) {
			if (!is_copy(trap, file, breakpoint->offset))
				continue;
			warnf(&uprobes->script->options->warnings,
			      "process %u got SIGTRAP from this script's breakpoint at %#" PRIx64
			      " of %s: it had copied that code, breakpoint and all, and ran the copy\n"
			      "  turn off its moving of code, as to huge pages; or probe other functions",
			      trap->pid, probed_file_address(file, breakpoint->offset), file->path);
			return;
		}
	}
}

static const char *why_late(const struct uprobes *uprobes)
{
	if (is_too_large_to_inherit(uprobes))
		return "match fewer functions, and children inherit them";
	vector_for_each(attachment, &uprobes->attachments) {
		if (attachment->is_inherited)
			return "a program that is set-user-ID, or that its user cannot read, inherits none";
	}
	return "run bpfprof with sudo, and children inherit them";
}

void uprobes_report(const struct uprobes *uprobes)
{
	const struct routine_state *state;
	const struct warner *warner;
	uint64_t unseen, failed;

	if (!uprobes)
		return;
	state = uprobes->script->object.state;
	warner = &uprobes->script->options->warnings;
	unseen = state->returns_unseen + count_open_tail_calls(&uprobes->script->object);
	failed = state->processes_unprobed + uprobes->children.failed;
	if (state->stray_trap.address)
		report_stray_trap(uprobes, &state->stray_trap);
	if (unseen)
		warnf(warner,
		      "%s %s not seen: the function jumped to another, and that has no breakpoints, "
		      "or did not return\n"
		      "  probe the return of its caller, or of the function that it jumps to",
		      text_count(unseen).text, text_plural(unseen, "return was", "returns were"));
	if (uprobes->children.late)
		warnf(warner,
		      "%s %s the user probes only once running, so first calls may be missing\n  %s",
		      text_count(uprobes->children.late).text,
		      text_plural(uprobes->children.late, "process got", "processes got"),
		      why_late(uprobes));
	if (state->exposed_exits)
		warnf(warner,
		      "%s %s before the user probes of a new relative were secured, so calls may be missing\n"
		      "  from Linux 6.12 on, children keep their probes throughout",
		      text_count(state->exposed_exits).text,
		      text_plural(state->exposed_exits, "task exited", "tasks exited"));
	if (failed)
		warnf(warner,
		      "%s %s not be given the user probes, so calls may be missing\n"
		      "  raise ulimit -n",
		      text_count(failed).text,
		      text_plural(failed, "process could", "processes could"));
}

void uprobes_free(struct uprobes *uprobes)
{
	if (!uprobes)
		return;
	uprobes_detach(uprobes);
	vector_for_each(attachment, &uprobes->attachments)
		pid_list_free(&attachment->pids);
	vector_free(&uprobes->attachments);
	breakpoint_plan_free(&uprobes->plan);
	free(uprobes);
}
