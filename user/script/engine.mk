# The routines that generated code calls.

SCRIPT_RUNTIME_SKELETON := $(BUILD)/generated/script_runtime.skel.h

$(BUILD)/user/script/codegen/generator.o lint tidy/user/script/codegen/generator.c: \
	$(SCRIPT_RUNTIME_SKELETON)

$(SCRIPT_RUNTIME_SKELETON): $(BUILD)/bpf/script_runtime.bpf.o
	mkdir -p $(@D)
	$(BPFTOOL) gen object $(@D)/script_runtime.bpf.o $<
	$(BPFTOOL) gen skeleton $(@D)/script_runtime.bpf.o name script_runtime_bpf > $@

-include $(BUILD)/bpf/script_runtime.bpf.d
