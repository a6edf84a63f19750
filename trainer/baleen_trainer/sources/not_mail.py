"""Tell mail from the other files that lie beside it.

Bookkeeping is known by name and passed over in silence. Other files are judged by their first
bytes, and refused with a reason. Text with no header is mail, since a message may have none.
"""

import re

from baleen_trainer.sources.mbox import split_envelope
from baleen_trainer.sources.preamble import without_preamble
from baleen_trainer.sources.streams import UnreadableError

# doveadm copies only between layouts that have the same separator between folder names.
DBOX = (
    "it is in Dovecot's mdbox or sdbox format; export each user with "
    "`doveadm backup -u USER maildir:/EXPORT/USER:LAYOUT=fs` and read /EXPORT"
)
ENCRYPTED = (
    "it is encrypted by Dovecot; export each user with "
    "`doveadm -o plugin/mail_crypt_save_version=0 backup -u USER maildir:/EXPORT/USER` "
    "and read /EXPORT"
)

_BOOKKEEPING_FILE = re.compile(
    r"""
      \..* | .*~
    | dovecot[.-](?!.*\.(eml|mbox)).* | maildirfolder | maildirsize | subscriptions
    | courier(imap|pop3)\w* | cyrus\.(index|cache|header|squat|annotations)
    | thumbs\.db | desktop\.ini | table_of_contents | info\.plist
    | (msgfilterrules|popstate)\.dat | filterlog\.html
    | (readme|licen[cs]e|copying)(\.(txt|md))? | cmds | index
    | .*\.(sieve|svbin|msf|lock|cmeta|ibex\.index(\.data)?)
    # What export tools write beside the mail. A Maildir's names end in a host's name.
    | (index|archive_browser)\.html? | (md5|sha\d+)sums(\.txt)?
    | (?!\d{9,10}\.\w+\.).*\.(
        jsonl? | meta(data)? | xml | plist | ya?ml | toml | ini | [ct]sv | log | md5 | sha\d+
        | db | sqlite3? | toc | ics | vcf | emlxpart | wdseml
    )(\.gz)?
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_BOOKKEEPING_FOLDERS = frozenset(
    {"__MACOSX", "sieve", "courierimapkeywords", "courierimaphieracl", "xapian-indexes"}
    | {"fts-flatcurve", "lost+found", ".git", ".hg", ".svn", ".imap", ".notmuch"}
)
_OTHER_FORMATS = {
    b"!BDN": "it is an Outlook PST file; convert it with `readpst`",
    b"\xd0\xcf\x11\xe0": "it is an Outlook or Office file; convert .msg files with `msgconvert`",
    b"7z\xbc\xaf": "it is a 7z archive; unpack it first",
    b"Rar!\x1a": "it is a RAR archive; unpack it first",
    b"\x01\x01\x01\x01": "it is an MMDF mailbox; save it as an mbox",
    b"%PDF-": "it is a PDF document, not mail",
    b"\xff\xfe": "it is UTF-16 text, not mail as it was received; save the original message",
    b"\xfe\xff": "it is UTF-16 text, not mail as it was received; save the original message",
    b"CRYPTED\x03\x07": ENCRYPTED,
}
_DBOX_FILE = re.compile(rb"2 M[0-9a-f]+ C[0-9a-f]+\n")
_FIELD = re.compile(rb"[A-Za-z][\w.-]*[ \t]*:")
_BINARY = re.compile(rb"[\x00-\x08]")
_SIEVE = re.compile(rb'(?:\s*#[^\n]*\n)*\s*require\s*\[?\s*"')


def is_bookkeeping_file(name: str) -> bool:
    return _BOOKKEEPING_FILE.fullmatch(name) is not None


def is_bookkeeping_folder(name: str) -> bool:
    return name in _BOOKKEEPING_FOLDERS


def require_mail(head: bytes) -> None:
    """Raise UnreadableError unless a file that starts with `head` can be a message."""
    text = without_preamble(head)
    if not text.strip():
        raise UnreadableError("it is empty")
    for magic, reason in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise UnreadableError(reason)
    if _DBOX_FILE.match(head):
        raise UnreadableError(DBOX)
    if _FIELD.match(split_envelope(text)[1]):
        return
    if _BINARY.search(head):
        raise UnreadableError("it is binary data, not mail")
    if _SIEVE.match(head):
        raise UnreadableError("it is a Sieve script, not mail")
