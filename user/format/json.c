#include "format/json.h"

#include <inttypes.h>

#include "base/text.h"

static void write_string(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	while (*text) {
		uint32_t code_point;
		size_t length = text_decode(text, &code_point);

		if (!length)
			fprintf(out, "\\\\x%02x", (uint8_t)*text);
		else if (code_point == '"' || code_point == '\\')
			fprintf(out, "\\%c", *text);
		else if (text_is_control(code_point))
			fprintf(out, "\\u%04x", code_point);
		else
			fwrite_unlocked(text, 1, length, out);
		text += length ? length : 1;
	}
	putc_unlocked('"', out);
}

static void start_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		putc_unlocked(',', json->out);
	json->needs_comma = true;
	if (!key)
		return;
	write_string(json->out, key);
	putc_unlocked(':', json->out);
}

static void open_container(struct json *json, const char *key, char bracket)
{
	start_value(json, key);
	putc_unlocked(bracket, json->out);
	json->needs_comma = false;
}

static void close_container(struct json *json, char bracket)
{
	putc_unlocked(bracket, json->out);
	json->needs_comma = true;
}

void json_open_object(struct json *json, const char *key)
{
	open_container(json, key, '{');
}

void json_close_object(struct json *json)
{
	close_container(json, '}');
}

void json_open_array(struct json *json, const char *key)
{
	open_container(json, key, '[');
}

void json_close_array(struct json *json)
{
	close_container(json, ']');
}

void json_string(struct json *json, const char *key, const char *text)
{
	start_value(json, key);
	if (text)
		write_string(json->out, text);
	else
		fputs_unlocked("null", json->out);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
	start_value(json, key);
	fprintf(json->out, "%" PRIu64, value);
}

void json_bool(struct json *json, const char *key, bool value)
{
	start_value(json, key);
	fputs_unlocked(value ? "true" : "false", json->out);
}

void json_null(struct json *json, const char *key)
{
	json_string(json, key, NULL);
}

void json_end_line(struct json *json)
{
	putc_unlocked('\n', json->out);
	json->needs_comma = false;
}
