# Runs when a user moves or copies a message out of Junk, or uploads one to any folder.
require ["copy", "environment", "imapsieve", "special-use", "variables", "vnd.dovecot.pipe"];

if environment :matches "imap.mailbox" "*" {
  set "folder" "${1}";
}

# Deleting spam, or sorting it, is no rescue. Baleen also knows such folders by their usual
# names in many languages, which is what --moved-to is for.
if anyof (
  string :matches "${folder}" ["Trash", "Junk", "Junk.*", "Junk/*"],
  specialuse_exists "${folder}" "\\Trash",
  specialuse_exists "${folder}" "\\Junk",
  specialuse_exists "${folder}" "\\Drafts",
  specialuse_exists "${folder}" "\\Sent"
) {
  stop;
}

if environment :matches "imap.user" "*" {
  set "user" "${1}";
}

# Some clients move mail by uploading it. Baleen tells that from other uploads by its verdict.
if not environment :is "imap.cause" "APPEND" {
  pipe :copy "baleen-report" ["--ham", "--reporter=${user}", "--moved-to=${folder}"];
} elsif exists "X-Baleen-Id" {
  pipe :copy "baleen-report" ["--ham", "--reporter=${user}", "--moved-to=${folder}", "--uploaded"];
}
