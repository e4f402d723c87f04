$(BUILD)/user/export/svg.o: user/export/svg_script.js user/export/svg_style.css
