"""How commands reach the site's settings, its ledger, its models and its sources of mail."""
