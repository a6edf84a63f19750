"""The ledger and the model store together: for a command, and across the hosts of a fleet."""
