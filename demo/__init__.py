"""`make demo`: the daemon with the starter model, judging the made-up mail in demo/mail."""
