"""A long run of mail through Postfix and the daemon while things break. See docs/faults.md."""
