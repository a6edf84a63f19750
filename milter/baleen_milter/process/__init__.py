"""The daemon's processes: start-up, the supervisor, its children, and reloading."""
