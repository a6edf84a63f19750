# Runs when a user moves or copies a message out of Junk.
require ["copy", "environment", "imapsieve", "special-use", "variables", "vnd.dovecot.pipe"];

if environment :matches "imap.mailbox" "*" {
  set "folder" "${1}";
}

# Deleting spam, or sorting it, is no rescue. Baleen also knows such folders by their usual
# names in many languages, which is what --moved-to is for.
if anyof (
  string :matches "${folder}" ["Trash", "Junk", "Junk.*", "Junk/*"],
  specialuse_exists "${folder}" "\\Trash",
  specialuse_exists "${folder}" "\\Junk"
) {
  stop;
}

if environment :matches "imap.user" "*" {
  pipe :copy "baleen-report" ["--ham", "--reporter=${1}", "--moved-to=${folder}"];
}
