"""Baleen beside bogofilter, Rspamd and SpamAssassin. Each part is a module with `measure(run)`."""
