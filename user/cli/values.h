/* The values of options. Each error names the value and shows a right one. */
#pragma once

#include "base/error.h"
#include "target/proc.h"

/* A whole decimal number in [least, most]. `example` completes "such as". */
int parse_number(const char *text, uint64_t least, uint64_t most, const char *example,
		 uint64_t *number, struct error *err);

/* Such as 500ms, 1.5s, 2m or 1h; a bare number is seconds. Must be above zero. */
int parse_duration(const char *text, uint64_t *ns, struct error *err);

/* The same, or 0. */
int parse_time(const char *text, uint64_t *ns, struct error *err);

/* Such as 5 or 2.5, with or without a % sign. */
int parse_percent(const char *text, double *percent, struct error *err);

/* Appends ids that commas or white space separate, as pgrep and pidof print them. */
int parse_ids(const char *text, struct pid_list *ids, struct error *err);

/* 0 stands for all, and gives SIZE_MAX. */
int parse_row_limit(const char *text, size_t *limit, struct error *err);

int parse_rate(const char *text, uint64_t *rate_hz, struct error *err);

/* Borrows the text, which must not be empty. */
int parse_path(const char *text, const char **path, struct error *err);
