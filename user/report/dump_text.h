/* Every event as one line of JSON. docs/reading.md describes the fields. */
#pragma once

#include <stdio.h>

#include "capture/reader.h"

/* Replays the capture. Write errors are left on the stream. */
void print_dump(FILE *out, struct capture_reader *reader);
