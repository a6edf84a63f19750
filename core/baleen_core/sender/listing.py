"""What a DNS list may say of a message. The settings need it, and must not load the parser."""

from typing import Literal

# "range" is a network of end users, and "abused" an honest site that spammers use.
Listing = Literal["client", "range", "trusted", "link", "abused"]
