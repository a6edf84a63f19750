dnl Baleen's line for /etc/mail/sendmail.mc, after any other INPUT_MAIL_FILTER.
dnl Set `socket = "unix:/run/baleen/milter.sock"' in /etc/baleen/baleen.toml to match.
dnl It has no F= flag, so mail goes on without a verdict if Baleen is down or too slow.
dnl Baleen may wait for DNS, so keep R: and E: above its dns.timeout.
INPUT_MAIL_FILTER(`baleen', `S=unix:/run/baleen/milter.sock, T=C:10s;S:30s;R:30s;E:1m')dnl
