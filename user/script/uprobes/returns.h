/* The breakpoints that show when a function returns. */
#pragma once

#include "script/uprobes/plan.h"

/* For points in one file, no two at one address. */
int plan_returns(struct breakpoint_plan *plan, const struct ir_handler *handler,
		 const struct planned_points *points, struct error *err);
