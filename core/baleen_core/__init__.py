"""What the daemon and the trainer share: messages, columns, models, settings, the ledger."""
