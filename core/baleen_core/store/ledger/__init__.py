"""The record of verdicts and of what people said about them, in SQLite or PostgreSQL.

Workers use `queue`, and the metrics use `snapshot`; neither imports the database library. The
daemon's ledger service and the commands, through their `Site`, do the reading and writing.
"""
