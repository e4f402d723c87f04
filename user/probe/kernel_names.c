#include "probe/kernel_names.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
	PROGRAM_TAG_DIGITS = 16,
};

static size_t digits_after(const char *name, const char *prefix, const char *digits)
{
	return text_starts_with(name, prefix) ? strspn(name + strlen(prefix), digits) : 0;
}

/* The kernel names no module for these, though their code is not its own. */
static bool is_bpf_code(const char *name)
{
	return digits_after(name, "bpf_prog_", "0123456789abcdef") == PROGRAM_TAG_DIGITS ||
	       digits_after(name, "bpf_trampoline_", "0123456789");
}

/* An answer is "NAME+0xOFFSET/0xSIZE", then perhaps " [MODULE]"; or just a number. */
static bool look_up(struct kernel_names *names, uint64_t address, struct kernel_function *found)
{
	char *answer = names->query->answer;
	char *rest;
	int result;

	names->query->address = address;
	answer[0] = 0;
	result = names->ask(names);
	if (result)
		names->error = -result;
	rest = strchr(answer, '+');
	if (!rest)
		return false;
	*rest++ = 0;
	*found = (struct kernel_function){ .name = answer };
	found->address = address - strtoull(rest, &rest, 16);
	if (*rest++ != '/')
		return false;
	found->size = strtoull(rest, &rest, 16);
	found->module = is_bpf_code(answer) ? "[bpf]" : strchr(rest, '[');
	return true;
}

bool kernel_names_find(struct kernel_names *names, uint64_t address, struct kernel_function *found)
{
	if (!look_up(names, address, found))
		return false;
	/* After a call that never returns comes the padding that starts the next function. */
	if (found->address == address &&
	    (text_starts_with(found->name, "__pfx_") || text_starts_with(found->name, "__cfi_")))
		return look_up(names, address - 1, found);
	return true;
}
