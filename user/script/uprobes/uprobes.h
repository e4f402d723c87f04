/* A script's probes in user code: functions, their returns, statements and marks.
 *
 * A breakpoint goes only into the processes in which its point can fire. */
#pragma once

#include "script/programs.h"

#define UPROBE_PARTS "uprobe_sites enter_signal"

struct script_bpf;
struct uprobes;

/* Sets script->uprobes, if it has such probes. Call before its routines are loaded. */
int uprobes_plan(struct script *script, struct error *err);

/* Sizes the routines' maps, and says which processes they report. `uprobes` may be NULL, as in all
 * that follow. */
void uprobes_configure(const struct uprobes *uprobes, struct script_bpf *skeleton);

/* A family's `load`. */
int uprobes_load(struct programs *programs, const struct ir_handler *handler, struct error *err);

int uprobes_attach(struct uprobes *uprobes, struct error *err);
void uprobes_detach(struct uprobes *uprobes);

/* Call once detached: warns of what the probes missed, and of a process that one of them killed. */
void uprobes_report(const struct uprobes *uprobes);

void uprobes_free(struct uprobes *uprobes);
