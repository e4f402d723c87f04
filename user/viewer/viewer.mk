# Joins the viewer's sources into the one page that export/html_page.c embeds.

VIEWER_STYLES := $(sort $(wildcard user/viewer/*.css))
VIEWER_SCRIPTS := $(sort $(wildcard user/viewer/*.js))
VIEWER_PAGE := $(GENERATED)/viewer.html

# The modules become one by losing their imports and exports, so no bundler is needed. For that,
# top-level names are unique, and top-level code uses nothing from another file.
VIEWER_UNMODULE := sed -e '/^import .*;$$/d' -e '/^import {$$/,/^} from /d' -e 's/^export //'

$(VIEWER_PAGE): user/viewer/page.html $(VIEWER_STYLES) $(VIEWER_SCRIPTS) user/viewer/viewer.mk
	echo "  PAGE  $@"
	mkdir -p $(@D)
	cat $(VIEWER_STYLES) > $@.css
	$(VIEWER_UNMODULE) $(VIEWER_SCRIPTS) > $@.js
	sed -e '/<style>/r $@.css' -e '/<script type="module">/r $@.js' $< > $@

$(BUILD)/user/export/html_page.o: $(VIEWER_PAGE)
$(BUILD)/user/export/html_page.o: HOST_FLAGS += -Wa,-I$(GENERATED)
