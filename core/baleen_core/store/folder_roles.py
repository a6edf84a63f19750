"""What a mail folder is for, judged by its name in any of the languages that clients use.

A folder is spam only if its name says so plainly. Where a name leaves doubt the folder is left
out, because a wrong label costs more than a missing message.
"""

import re
import unicodedata
from collections.abc import Sequence
from enum import Enum
from itertools import dropwhile

SpecialUse = tuple[tuple[str, str], ...]  # each folder's name, with its flag


class Role(Enum):
    HAM = "ham"
    SPAM = "spam"
    TRASH = "deleted mail"
    OWN = "the user's own writing"
    UNSURE = "it may or may not hold spam; name it with --ham or --spam"
    NAMED = "it is given to --spam"


_JUNK = """
    junk, junk mail, junk email, junk e-mail, spam, spams, bulk, bulk mail, spam mail, spambox,
    caughtspam, spamverdacht, unerwünscht, junk-e-mail, indésirables, indésirable,
    courrier indésirable, éléments indésirables, pourriel, pourriels, correo no deseado,
    no deseado, correo basura, correu brossa, posta indesiderata, indesiderata, lixo eletrônico,
    lixo electrónico, e-mail de lixo, correio não solicitado, ongewenst, ongewenste e-mail,
    ongewenste mail, skräppost, skräp, søppelpost, uønsket e-post, uønsket mail, uønsket post,
    roskaposti, ruslpóstur, wiadomości-śmieci, niechciane, nevyžádaná pošta, nevyžádaná,
    nevyžiadaná pošta, levélszemét, kéretlen, e-mail nedorit, mesaje nesolicitate,
    neželjena pošta, neželena pošta, rämpspost, mēstules, brukalas, gereksiz, gereksiz e-posta,
    önemsiz, önemsiz e-posta, istenmeyen, istenmeyen e-posta, спам, нежелательная почта,
    небажана пошта, нежелана поща, ανεπιθύμητα, ανεπιθύμητη αλληλογραφία, דואר זבל,
    البريد غير الهام, البريد العشوائي, هرزنامه, 迷惑メール, 垃圾邮件, 垃圾郵件, 垃圾信件,
    스팸, 스팸함, 스팸메일함, 스팸편지함, 정크 메일, thư rác, อีเมลขยะ, จดหมายขยะ
"""
_TRASH = """
    trash, bin, deleted, deleted items, deleted messages, expunged, wastebasket, papierkorb,
    gelöscht, gelöschte elemente, gelöschte objekte, corbeille, éléments supprimés, papelera,
    elementos eliminados, paperera, cestino, posta eliminata, lixeira, lixo, reciclagem,
    itens excluídos, itens eliminados, prullenbak, prullenmand, verwijderde items, papperskorg,
    papperskorgen, borttaget, borttagna objekt, papirkurv, slettet post, slettede elementer,
    roskakori, poistetut, kosz, elementy usunięte, koš, odstraněná pošta, kuka, lomtár,
    törölt elemek, coș de gunoi, elemente șterse, smeće, çöp, çöp kutusu, silinmiş öğeler,
    корзина, удаленные, кошик, видалені, кошче, κάδος, κάδος απορριμμάτων, διαγραμμένα, אשפה,
    פריטים שנמחקו, المهملات, العناصر المحذوفة, ゴミ箱, ごみ箱, 削除済みアイテム, 已删除,
    已删除邮件, 废件箱, 垃圾箱, 垃圾桶, 刪除的郵件, 휴지통, 지운 편지함, thùng rác, ถังขยะ
"""
_SENT = """
    sent, sent items, sent mail, sent messages, gesendet, gesendete elemente,
    gesendete objekte, envoyés, éléments envoyés, messages envoyés, enviados, enviadas,
    enviats, elementos enviados, itens enviados, inviata, inviati, posta inviata,
    verzonden, verzonden items, skickat, skickade, skickade objekt, sendt, sendt post,
    sendte elementer, lähetetyt, wysłane, elementy wysłane, odeslané, odeslaná pošta,
    odoslané, elküldött, elküldött elemek, trimise, elemente trimise, poslano,
    gönderilmiş öğeler, gönderilenler, отправленные, надіслані, изпратени, απεσταλμένα,
    נשלח, פריטים שנשלחו, العناصر المرسلة, 送信済み, 送信済みアイテム,
    送信済みトレイ, 送信済みメール, 已发送, 已发送邮件,
    寄件備份, 보낸 편지함, đã gửi, envoyé, enviado, inviato, gönderildi
"""
_UNSENT = """
    drafts, draft, outbox, unsent messages, templates, notes, postponed, calendar,
    contacts, tasks, entwürfe, postausgang, vorlagen, brouillons, borradores,
    esborranys, rascunhos, bozze, concepten, utkast, kladder, luonnokset, robocze,
    kopie robocze, wersje robocze, szkice, koncepty, piszkozatok, ciorne, skice,
    taslaklar, черновики, чернетки, чернови, πρόχειρα, טיוטות, المسودات, 下書き, 草稿, 草稿箱,
    임시 보관함, thư nháp, entwurf, brouillon, borrador, rascunho, bozza, concept, taslak,
    черновик, sync issues, conversation history, rss feeds, rss subscriptions
"""
_NAMESPACES = frozenset({"inbox", "gmail", "googlemail"})
_HINT_OF_JUNK = re.compile(r"spam|junk|phish|quarant|virus")
_HINT_OF_HAM = re.compile(r"\b(not|no|non|kein|ham|false|good)|ham\b|^fp$", re.IGNORECASE)
_SHIFTED = re.compile(r"&([A-Za-z0-9+,]*)-")


def key_of(name: str) -> str:
    """Keep only the letters: case, accents, punctuation and a year don't change a role."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", name.casefold())))


_ROLES = {
    key_of(name): role
    for names, role in ((_JUNK, Role.SPAM), (_TRASH, Role.TRASH), (f"{_SENT},{_UNSENT}", Role.OWN))
    for name in names.split(",")
}
_SENT_KEYS = frozenset(map(key_of, _SENT.split(",")))


def decode_name(name: str) -> str:
    """Decode IMAP's modified UTF-7 (RFC 3501, 5.1.3). Other names come back as they are."""

    def decode(shifted: re.Match[str]) -> str:
        if not shifted[1]:
            return "&"
        try:
            return f"+{shifted[1].replace(',', '/')}-".encode().decode("utf-7")
        except UnicodeDecodeError:
            return shifted[0]

    return _SHIFTED.sub(decode, name)


def levels_of(steps: Sequence[str]) -> tuple[str, ...]:
    """Turn the path of a folder below its mailbox into the levels that a mail client shows."""
    levels = []
    for step in steps:
        step = re.sub(r"(\.(mbox|mbx|sbd|gz|bz2|xz|zst))+$", "", step)
        dotted = step.startswith((".", "INBOX.", "[Gmail]."))
        levels += step.split(".") if dotted else [step]
    return tuple(decode_name(level) for level in levels if level)


def role_of(levels: Sequence[str], special_use: SpecialUse = ()) -> Role:
    """What a folder is for, by its name and those of the folders above it."""
    levels = _below_namespace(levels)
    for name, flag in special_use:
        flagged = _below_namespace(re.split(r"[./]", name))
        if flagged and levels[: len(flagged)] == flagged:
            return role_of([flag, *levels[len(flagged) :]])
    roles = [_ROLES.get(key_of(level)) for level in levels]
    if Role.TRASH in roles:
        return Role.TRASH
    if Role.OWN in roles or any(level.lower().startswith("sent-") for level in levels):
        return Role.OWN
    if roles[:1] == [Role.SPAM]:
        return Role.UNSURE if any(map(_HINT_OF_HAM.search, levels[1:])) else Role.SPAM
    if Role.SPAM in roles or any(_HINT_OF_JUNK.search(key_of(level)) for level in levels):
        return Role.UNSURE
    return Role.HAM


def is_sent(levels: Sequence[str], special_use: SpecialUse = ()) -> bool:
    """Whether a folder holds mail that its owner sent, as drafts and notes don't."""
    flags = [flag for name, flag in special_use if re.split(r"[./]", name)[-1] in levels]
    return any(key_of(n) in _SENT_KEYS or n.lower().startswith("sent-") for n in (*levels, *flags))


def _below_namespace(levels: Sequence[str]) -> list[str]:
    return list(dropwhile(lambda level: key_of(level) in _NAMESPACES, levels))
