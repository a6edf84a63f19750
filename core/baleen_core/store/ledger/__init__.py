"""The record of verdicts and of what people said about them, in SQLite or PostgreSQL.

A verdict goes from a worker through `queue` and `backlog` to `verdicts`. The metrics read only
`snapshot`. So only the ledger's process and the commands load the database library.
"""
