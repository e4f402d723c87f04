$(BUILD)/user/script/library/library.o: $(wildcard user/script/library/*.stp)
