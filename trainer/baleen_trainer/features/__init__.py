"""From stored mail to labelled examples: reading it on every core, and caching the result."""
