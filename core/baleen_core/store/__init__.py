"""What is on disk or in the database: the ledger, the models, the spool and the fleet."""
