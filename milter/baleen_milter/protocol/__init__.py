"""Talking to the mail server: sockets, libmilter, sessions and the headers that we add."""
