"""The five papers' experiments, each under its own protocol and under one that does not leak."""
