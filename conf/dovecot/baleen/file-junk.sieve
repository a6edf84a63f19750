# Runs at delivery, before the user's own rules. Baleen removes these headers from incoming mail.
# A content filter such as Amavis may remove the first, and leaves the second.
require ["fileinto", "mailbox"];

if header :is ["X-Spam-Flag", "X-Spam"] "YES" {
  fileinto :create "Junk";
  stop;
}
