#include "binary/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/text.h"
#include "binary/plt.h"

enum {
	/* Bounds the demangler's recursion, whose own limit refuses real template names. */
	MANGLED_MAX_BYTES = 8192,
};

struct output {
	struct buffer text;
	jmp_buf full;
};

/* A short name can expand exponentially, so the demangler is left as soon as there is enough. */
static void append_piece(const char *piece, size_t length, void *context)
{
	struct output *output = context;

	buffer_append(&output->text, piece,
		      LESSER(length, DEMANGLED_MAX_BYTES - output->text.count));
	if (output->text.count == DEMANGLED_MAX_BYTES)
		longjmp(output->full, 1);
}

static void demangle_into(struct output *output, const char *name)
{
	size_t length = strlen(name);

	if (setjmp(output->full)) {
		buffer_printf(&output->text, "…");
		return;
	}
	/* Rust's older scheme is also valid C++, so it goes first. */
	if (length <= MANGLED_MAX_BYTES && rust_demangle_callback(name, 0, append_piece, output))
		return;
	output->text.count = 0;
	if (length <= MANGLED_MAX_BYTES &&
	    cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append_piece, output))
		return;
	output->text.count = 0;
	append_piece(name, length, output);
}

char *demangle(const char *name)
{
	/* ThinLTO adds this to the local functions that it exports, with a number for each build.
	 */
	const char *dropped = strstr(name, ".llvm.");
	const char *kept = text_ends_with(name, PLT_SUFFIX) ? PLT_SUFFIX : "";
	size_t length = dropped ? (size_t)(dropped - name) : strlen(name) - strlen(kept);
	AUTO_FREE char *bare = must_format("%.*s", (int)length, name);
	struct output output = { 0 };

	demangle_into(&output, bare);
	buffer_printf(&output.text, "%s", kept);
	return buffer_text(&output.text);
}
