"""What scripts/bench runs: the table's rows in `rows`, and what modules here list in SECTIONS."""
