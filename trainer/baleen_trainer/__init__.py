"""The `baleen` command: trains, checks and evaluates models, and takes feedback."""
