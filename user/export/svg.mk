# The flame graph searches as the page does.
$(GENERATED)/svg_script.js: user/viewer/pattern.js user/export/svg_script.js
	mkdir -p $(@D)
	$(VIEWER_UNMODULE) $^ > $@

$(BUILD)/user/export/svg.o: $(GENERATED)/svg_script.js user/export/svg_style.css
$(BUILD)/user/export/svg.o: HOST_FLAGS += -Wa,-I$(GENERATED)
