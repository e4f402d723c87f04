# The npm tools that check the viewer's sources and load the exports. Building needs none of them.

# Not under $(BUILD), so that every build shares one copy.
FRONTEND := build/frontend
FRONTEND_TOOLS := $(FRONTEND)/node_modules/.package-lock.json

.PHONY: frontend-tools

frontend-tools: $(FRONTEND_TOOLS)

$(FRONTEND_TOOLS): tests/frontend/package.json tests/frontend/package-lock.json
	echo "  NPM   $(FRONTEND)"
	mkdir -p $(FRONTEND)
	cp $^ $(FRONTEND)
	cd $(FRONTEND) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null
	touch $@
