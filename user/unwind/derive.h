/* Derives rows from the instructions of code that has no CFI, such as musl and much assembly. */
#pragma once

#include "unwind/stubs.h"

/* Fills the table's gaps in .text. Where the instructions settle nothing, stacks are cut, unless
 * the code around keeps frame pointers. */
void derive_rows(const struct stub_finder *finder);
