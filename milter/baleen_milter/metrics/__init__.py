"""Counting in every process, and serving the totals to Prometheus."""
