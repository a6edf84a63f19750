"""The daemon: scores mail for Postfix or Sendmail over the milter protocol."""
