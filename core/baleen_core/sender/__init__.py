"""Who sent a message: the facts of its arrival, domains and providers, and its identity."""
