"""The site as a command sees it: its settings, its ledger, and how far its model has come."""
