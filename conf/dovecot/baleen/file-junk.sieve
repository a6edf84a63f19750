# Runs at delivery, before the user's own rules. Baleen removes these headers from incoming mail.
# A content filter such as Amavis may remove the first, and leaves the second.
# While Baleen only observes, or is down, they are somebody else's and count for nothing.
require ["fileinto", "mailbox"];

if allof (
  header :is ["X-Spam-Flag", "X-Spam"] "YES",
  exists "X-Baleen-Id",
  not exists "X-Baleen-Status"
) {
  fileinto :create "Junk";
  stop;
}
