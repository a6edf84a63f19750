# Runs when a user moves, copies or uploads a message into Junk.
require ["copy", "environment", "imapsieve", "variables", "vnd.dovecot.pipe"];

if environment :matches "imap.user" "*" {
  set "user" "${1}";
}

# Some clients move mail by uploading it. Baleen tells that from other uploads by its verdict.
if not environment :is "imap.cause" "APPEND" {
  pipe :copy "baleen-report" ["--spam", "--reporter=${user}"];
} elsif exists "X-Baleen-Id" {
  pipe :copy "baleen-report" ["--spam", "--reporter=${user}", "--uploaded"];
}
