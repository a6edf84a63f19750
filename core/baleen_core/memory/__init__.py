"""What the site remembers of senders, correspondents and reported mail."""
