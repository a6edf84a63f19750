"""A simulated company, for what reports and memory add to false positives and to the catch."""
