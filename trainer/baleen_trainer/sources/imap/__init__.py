"""Reading mail from an IMAP server. Nothing here changes anything on the server."""

UNOPENED = "its mailbox can't be opened"  # why one of a master user's mailboxes is skipped
