# For MiniDebugInfo.
LIBRARIES += -llzma
