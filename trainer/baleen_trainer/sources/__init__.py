"""Readers of labelled mail and tables. They never change what they read."""
