/* A capture's metadata, counts and losses. docs/reading.md describes the JSON. */
#pragma once

#include "analysis/totals.h"
#include "capture/reader.h"
#include "format/json.h"

void print_info(FILE *out, const struct totals *totals, const struct capture_facts *facts,
		uint64_t missing_switches);
void print_info_json(FILE *out, const struct totals *totals, const struct capture_facts *facts,
		     uint64_t missing_switches);

/* Adds to an open object either the fields that are known at the start, or the others. */
void json_recording_fields(struct json *json, const struct recording *recording,
			   bool known_at_start);

/* The members `notes` and `findings`. */
void json_notes(struct json *json, const struct totals *totals);

/* The member `resource`. */
void json_resource(struct json *json, struct resource resource);
