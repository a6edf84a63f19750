"""Asking DNS about a message: SPF, DKIM, DMARC and the lists. No answer in time is "unknown"."""
