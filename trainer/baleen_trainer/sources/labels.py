"""Exports that keep a whole account in one place, and say of each message where it was filed.

Google's Takeout says so in a header field, and Proton's export tool in a file beside the message.
"""

import json
import re
from collections.abc import Sequence

from baleen_core.store.folder_roles import Role, key_of, role_of
from baleen_trainer.sources.arrival import header_of

PROTON_SUFFIX = ".metadata.json"
_PROTON_FOLDERS = {
    "1": "Drafts",
    "2": "Sent",
    "3": "Trash",
    "4": "Spam",
    "7": "Sent",
    "8": "Drafts",
}
_TAKEOUT_ENVELOPE = re.compile(rb"From \d+@xxx ")
_GMAIL_LABELS = re.compile(rb"^X-Gmail-Labels:(.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE)
_LABEL = re.compile(r'\s*(?:"((?:[^"]|"")+)"|([^,]+))')
_CHAT = "chat, chats, chatten, czat, csevegés, sohbet, bate-papo, чат, чаты, チャット, 聊天, 채팅"
_UNREAD = """
    unread, ungelesen, non lus, non lu, no leídos, no leído, no llegits, da leggere, non letti,
    não lida, não lidas, não lido, não lidos, ongelezen, oläst, olästa, ulest, uleste, ulæst,
    ulæste, lukematon, lukemattomat, nieprzeczytane, nepřečtené, neprečítané, olvasatlan, necitite,
    nepročitano, okunmam\u0131ş, непрочитанные, непрочитанное, непрочитані, непрочетени,
    μη αναγνωσμένα, לא נקראו, غير مقروءة, 未読, 未读, 未讀取, 읽지않음, chưa đọc, ยังไม่อ่าน
"""
_INBOX = """
    inbox, posteingang, boîte de réception, recibidos, posta in arrivo, caixa de entrada, inkorgen,
    indbakke, innboks, odebrane, doručená pošta, gelen kutusu, входящие, 受信トレイ, 收件箱
"""
_CHAT_KEYS, _UNREAD_KEYS, _INBOX_KEYS = (
    frozenset(map(key_of, names.split(","))) for names in (_CHAT, _UNREAD, _INBOX)
)


def is_takeout(envelope: bytes) -> bool:
    """Whether an mbox `From ` line is Google Takeout's.

    Labels count only there, since mail that was sorted after the export still has its old ones.
    """
    return _TAKEOUT_ENVELOPE.match(envelope) is not None


def gmail_labels(raw: bytes) -> tuple[str, ...]:
    from baleen_core.message import header  # only here, so that `baleen report` starts quickly

    field = _GMAIL_LABELS.search(header_of(raw))
    text = header.decode(b" ".join(field[1].split())) if field else ""
    return tuple(quoted or bare for quoted, bare in _LABEL.findall(text)) or ("Archived",)


def proton_file_of(name: str) -> str:
    return name.rpartition(".")[0] + PROTON_SUFFIX


def proton_labels(metadata: bytes) -> tuple[str, ...]:
    try:
        numbers = json.loads(metadata)["Payload"]["LabelIDs"]
        return tuple(_PROTON_FOLDERS[n] for n in numbers if n in _PROTON_FOLDERS) or ("Inbox",)
    except (ValueError, LookupError, TypeError, RecursionError):  # another program's file
        return ()


def filed_under(labels: Sequence[str]) -> tuple[Role, str]:
    """The role of a message with these labels, and the label that gives it."""
    roles: dict[Role, str] = {}
    for label in labels:
        role = Role.OWN if key_of(label) in _CHAT_KEYS else role_of(label.split("/"))
        roles.setdefault(role, label)
    if Role.SPAM in roles and not _INBOX_KEYS.isdisjoint(map(key_of, labels)):
        roles[Role.UNSURE] = roles.pop(Role.SPAM)  # It is a label of the user's, such as "Bulk".
    order = (Role.TRASH, Role.OWN, Role.SPAM, Role.UNSURE, Role.HAM)
    return next((role, roles[role]) for role in order if role in roles)


def is_unread(labels: Sequence[str]) -> bool:
    return not _UNREAD_KEYS.isdisjoint(map(key_of, labels))
