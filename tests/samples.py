"""Made-up mail for tests. Each function gives the same message for the same number."""

import random
from email.utils import formatdate
from pathlib import Path

START = 1_750_000_000
DAY = 86_400

COMMON = """the a to of and you for in is it this that with on we your please today now new more
time about from will have can week here get our all see just one day next""".split()
WORK = """meeting agenda minutes review draft budget schedule project quarter report patch
release server backup migration colleague lunch thursday deadline attached notes feedback design
branch testing deploy ticket proposal workshop roadmap estimate spreadsheet summary
interview""".split()
PITCH = """winner prize lottery million claim free viagra pills casino bonus cheap offer
discount guaranteed urgent inheritance bitcoin profit click unsubscribe exclusive jackpot loan
miracle pharmacy rolex replica cash limited congratulations beneficiary investment
singles""".split()


def message(subject, body, *, sender="someone@example.org", number=0, time=None, headers=""):
    date = formatdate(START + 600 * number if time is None else time)
    return (
        f"From: {sender}\nTo: user@example.test\nSubject: {subject}\nDate: {date}\n"
        f"Message-ID: <{number:06}.{len(body):06}@{sender.partition('@')[2]}>\n{headers}\n{body}\n"
    ).encode()


def written(words, number, *, domain, other=(), **options):
    """A message that mixes `words` with common ones, and a few of `other`."""
    chance = random.Random(f"{domain} {number}")
    pool = [*words, *words, *COMMON, *COMMON, *chance.sample(other, min(len(other), 4))]
    lines = [" ".join(chance.choices(pool, k=10)) for _ in range(chance.randint(3, 9))]
    subject = " ".join(chance.choices(words, k=4)).capitalize()
    sender = f"sender{chance.randrange(40)}@{chance.choice(['', 'mail.', 'eu.'])}{domain}"
    return message(subject, "\n".join(lines), sender=sender, number=number, **options)


def ham(number, **options):
    return written(WORK, number, domain="example.org", other=PITCH, **options)


def spam(number, **options):
    return written(PITCH, number, domain="example.net", other=WORK, **options)


def write_folder(folder, messages):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    start = len(list(folder.iterdir()))
    for number, raw in enumerate(messages, start):
        (folder / f"{number:05}.eml").write_bytes(raw)
    return folder


def write_sources(folder, n_ham=200, n_spam=150):
    """Write ham and spam under `folder`, and give the options of `baleen train` that name them."""
    ham_folder = write_folder(Path(folder, "ham"), map(ham, range(n_ham)))
    spam_folder = write_folder(Path(folder, "spam"), map(spam, range(n_spam)))
    return ["--ham", str(ham_folder), "--spam", str(spam_folder)]
