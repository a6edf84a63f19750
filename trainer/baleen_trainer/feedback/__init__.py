"""What `baleen report`, `audit`, `status` and `models` need beyond the ledger itself."""
