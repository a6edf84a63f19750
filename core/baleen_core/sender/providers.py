"""Services under whose names anyone can send or publish, so that the name vouches for nobody."""

from baleen_core.sender.domains import owner_of

MAILBOXES = frozenset(
    """gmail.com googlemail.com outlook.com outlook.de outlook.fr outlook.es hotmail.com
    hotmail.co.uk hotmail.de hotmail.es hotmail.fr hotmail.it live.com live.co.uk live.fr
    msn.com yahoo.com yahoo.co.uk yahoo.co.jp yahoo.co.in yahoo.com.br yahoo.de yahoo.es
    yahoo.fr yahoo.it ymail.com aol.com icloud.com me.com mac.com proton.me protonmail.com pm.me
    tutanota.com tuta.io fastmail.com zoho.com zohomail.com mail.com email.com gmx.com gmx.de
    gmx.net gmx.at web.de t-online.de posteo.de mailbox.org orange.fr free.fr laposte.net
    libero.it seznam.cz wp.pl o2.pl mail.ru bk.ru list.ru inbox.ru yandex.ru yandex.com
    rambler.ru ukr.net qq.com foxmail.com 163.com 126.com yeah.net sina.com aliyun.com naver.com
    daum.net hanmail.net rediffmail.com uol.com.br bol.com.br comcast.net att.net verizon.net
    btinternet.com""".split()
)
ENDINGS = frozenset("com org net edu gov mil int eus cat app dev example test".split())
# Countries' endings that were given away, or are sold for very little.
CHEAP_ENDINGS = frozenset("tk ml ga cf gq pw cc ws su".split())


def _below(domains: str) -> tuple[str, ...]:
    return tuple(f".{domain}" for domain in domains.split())


# A trial account gets a domain below these.
TENANTS = _below(
    """onmicrosoft.com firebaseapp.com appspotmail.com azurecomm.net cloudapp.azure.com
    googleusercontent.com compute.amazonaws.com compute-1.amazonaws.com zendesk.com freshdesk.com
    atlassian.net"""
)
HOSTING = _below(
    """storage.googleapis.com firebasestorage.googleapis.com sites.google.com script.google.com
    forms.gle web.app firebaseapp.com appspot.com run.app cloudfunctions.net blogspot.com
    amazonaws.com core.windows.net azurewebsites.net digitaloceanspaces.com linodeobjects.com
    backblazeb2.com r2.dev pages.dev workers.dev netlify.app vercel.app herokuapp.com glitch.me
    weebly.com wixsite.com webflow.io ipfs.io dweb.link duckdns.org ngrok.io"""
)
SHORTENERS = _below(
    """bit.ly tinyurl.com t.co goo.gl ow.ly is.gd cutt.ly rb.gy t.ly rebrand.ly shorturl.at tiny.cc
    s.id qrco.de t.me wa.me"""
)


def is_own(domain: str) -> bool:
    """Whether a domain says who the sender is, as a provider's or a tenant's doesn't."""
    return owner_of(domain) not in MAILBOXES and not domain.endswith(TENANTS)
