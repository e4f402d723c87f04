"""The sections of scripts/measure. Each module but `common` lists its own in SECTIONS."""
