LIBRARIES += -lncursesw -ltinfo
