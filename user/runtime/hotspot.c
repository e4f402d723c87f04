/* Java's HotSpot VM. Its compiled code is named from a perf map. */
#include "runtime/runtime.h"

static bool detect(const struct elf_file *file)
{
	return has_dynamic_name(file, "gHotSpotVMStructs");
}

const struct runtime hotspot_runtime = {
	.language = LANGUAGE_JAVA,
	.detect = detect,
	.frame_pointer_option = "-XX:+PreserveFramePointer",
	.hint = "Java's compiled code has no names; run it with -XX:+PreserveFramePointer "
		"-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit\n"
		"  or, while it runs: jcmd PID Compiler.perfmap; "
		"bpfprof symbolize FILE /tmp/perf-PID.map",
};
