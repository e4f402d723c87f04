/* CPython. A stripped build still exports all that is needed to find its state. */
#include "runtime/python.h"

#include "bpf/abi/control.h"
#include "capture/labels.h"
#include "python.skel.h"
#include "runtime/runtime.h"

enum {
	/* Holds _Py_DebugOffsets. */
	RUNTIME_START_BYTES = 2048,
	LONGEST_EVALUATOR_BYTES = 1 << 20,
};

static bool detect(const struct elf_file *file)
{
	return has_dynamic_name(file, "PyEval_EvalCode") &&
	       defined_symbol(file, "PyEval_EvalCode").st_value;
}

/* As PY_VERSION_HEX, or 0 before 3.9. */
static uint32_t version_of(const struct elf_file *file)
{
	uint64_t address = defined_symbol(file, "Py_Version").st_value;
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct slice version;

	if (!address && defined_symbol(file, "PyIter_Send").st_value)
		return 0x030a0000;
	if (!address)
		return defined_symbol(file, "PyCMethod_New").st_value ? 0x03090000 : 0;
	elf_file_read(file, address, sizeof(uint32_t), &bytes);
	version = slice_of(bytes.items, bytes.count);
	return slice_fixed(&version, sizeof(uint32_t));
}

static int compare_jumps(const void *left, const void *right)
{
	return COMPARE(((const struct side_jump *)left)->target,
		       ((const struct side_jump *)right)->target);
}

/* Takes whatever looks like a near jump of x86-64, the one architecture on which compilers split
 * functions. The few false ones do not land together. */
static void find_jumps(const struct elf_file *file, GElf_Sym function,
		       struct side_description *description)
{
	AUTO_BUFFER struct buffer code = { 0 };

	if (file->header.e_machine != EM_X86_64)
		return;
	elf_file_read(file, function.st_value, MIN(function.st_size, LONGEST_EVALUATOR_BYTES),
		      &code);
	for (size_t at = 1; at + 5 <= code.count; at++) {
		bool is_conditional = code.items[at - 1] == 0x0f && code.items[at] >> 4 == 8;
		int32_t distance;
		uint64_t target;

		if (code.items[at] != 0xe9 && !is_conditional)
			continue;
		memcpy(&distance, &code.items[at + 1], sizeof(distance));
		target = at + 5 + distance;
		if (target >= code.count)
			vector_push(&description->entry_jumps,
				    (struct side_jump){ function.st_value + target });
	}
	vector_sort(&description->entry_jumps, compare_jumps);
}

static int describe(const struct elf_file *file, struct side_description *description,
		    struct error *err)
{
	GElf_Sym evaluator = defined_symbol(file, "_PyEval_EvalFrameDefault");
	uint64_t runtime = defined_symbol(file, "_PyRuntime").st_value;
	uint32_t version = version_of(file);
	AUTO_BUFFER struct buffer start = { 0 };
	struct python_process process = { 0 };

	if (!elf_file_is_native(file))
		return error_set(err, ENOTSUP, "it is for another architecture");
	/* Every object then has two more words, to 3.12. */
	if (version < 0x030d0000 && defined_symbol(file, "_Py_ForgetReference").st_value)
		return error_set(err, ENOTSUP, "it was built --with-trace-refs");
	elf_file_read(file, runtime, RUNTIME_START_BYTES, &start);
	if (python_find_layout(version, slice_of(start.items, start.count), runtime,
			       &process.layout, err))
		return -err->code;
	if (!runtime || !evaluator.st_value)
		return error_set(err, ENOTSUP,
				 "it does not export _PyRuntime and _PyEval_EvalFrameDefault");
	memcpy(&description->process, &process, sizeof(process));
	description->entry_function = evaluator.st_value;
	find_jumps(file, evaluator, description);
	return 0;
}

static struct slice object(void)
{
	size_t size;
	const void *bytes = python_bpf__elf_bytes(&size);

	return slice_of(bytes, size);
}

static const struct side_runtime side = {
	.walker = SIDE_WALKER_PYTHON,
	.name = "Python",
	.usual_file = "python",
	.lock_kind = KIND_GIL,
	.lock_name = "GIL",
	.object = object,
	.describe = describe,
	.walk = python_walk,
	.name_frame = python_name_frame,
};

const struct runtime python_runtime = {
	.language = LANGUAGE_PYTHON,
	.detect = detect,
	.side = &side,
};
