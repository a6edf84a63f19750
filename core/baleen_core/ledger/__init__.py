"""The record of verdicts and of what people said about them, in SQLite or PostgreSQL.

Workers use `queue`, and the metrics endpoint uses `series`; neither imports the database library.
The daemon's `service` and the commands, through `site`, do the reading and writing.
"""
