# Runs at delivery, before the user's own rules. Baleen removes this header from incoming mail.
require ["fileinto", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
  fileinto :create "Junk";
  stop;
}
