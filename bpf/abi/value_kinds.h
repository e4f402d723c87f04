/* The kinds of valued event. The programs and the capture share these numbers: add, and never
 * renumber. */
#pragma once

/* A row's word is what `dump` shows. docs/capture-format.md says what each kind's value counts. */
/* clang-format off */
#define FOR_EACH_VALUE_KIND(KIND) \
	KIND(STILL_WAITING, still_waiting) \
	KIND(UNLISTED_WAITS, unlisted_waits) \
	KIND(MINOR_FAULTS, minor_faults) \
	KIND(MAJOR_FAULTS, major_faults)
/* clang-format on */

#define VALUE_KIND_NUMBER(number, word) VALUE_##number,

enum value_kind {
	FOR_EACH_VALUE_KIND(VALUE_KIND_NUMBER) VALUE_KIND_COUNT
};
