"""Reading sources into examples, with progress on standard error."""

import random
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqdm import tqdm

from baleen_core.message import parse
from baleen_core.model.manifest import Source
from baleen_core.settings import Settings
from baleen_core.settings.imap import is_url
from baleen_core.terminal import printable
from baleen_trainer.features.cache import FeatureCache
from baleen_trainer.features.examples import Example
from baleen_trainer.features.extraction import Features, Plan, extract_all
from baleen_trainer.features.hash_store import HashStore
from baleen_trainer.features.processes import dismiss_workers
from baleen_trainer.site.digests import is_digest
from baleen_trainer.site.records import with_records
from baleen_trainer.sources.mail import Mail
from baleen_trainer.sources.sources import read_source

SAMPLE = 200
MAX_SAMPLED_BYTES = 256 << 10


def tell(line: str) -> None:
    """Show progress, on standard error."""
    tqdm.write(printable(line), file=sys.stderr)


def tell_skipped(name: str, reason: str) -> None:
    tell(f"Skipped {name}: {reason}")


@dataclass
class SourceReader:
    """Reads sources, and notes how much each had and what it had to skip."""

    sources: Sequence[Source]
    settings: Callable[[], Settings]  # They name the ledger, which has the facts of scanned mail.
    sizes: list[int] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    folders: dict[str, str] = field(default_factory=dict)  # of each ham, by its source
    samples: dict[bool, list[Mail]] = field(default_factory=lambda: {False: [], True: []})

    def mail(self) -> Iterator[Mail]:
        """Yield the mail of every source, with the facts that the daemon recorded for it."""
        return with_records(self._sampling(self._read()), self.settings)

    @property
    def vouched_for(self) -> set[str]:
        """The folders that `--ham` names although another option covers them already."""
        covers = Counter(Path(s.path) for s in self.sources if s.kind in ("ham", "mailboxes"))
        named = {Path(s.path): s.path for s in self.sources if s.kind == "ham"}
        # A master user's URL covers its users' folders, although it isn't the start of theirs.
        return {
            name
            for path, name in named.items()
            if covers[path] > 1
            or any(up in covers for up in path.parents)
            or (is_url(name) and any(s.kind == "mailboxes" for s in self.sources))
        }

    def subjects_of(self, names: Sequence[str]) -> list[str]:
        """The subjects of the named messages, read again because training keeps none."""
        subjects = dict.fromkeys(names, "")
        for source in self.sources:
            for mail in read_source(source, lambda *_: None, lambda _: None, (), self.settings):
                if mail.source in subjects:
                    subjects[mail.source] = parse(mail.raw).subject
        return [subjects[name] for name in names]

    def _sampling(self, mails: Iterable[Mail]) -> Iterator[Mail]:
        """Pass the mail on, and keep the ham's folders and an even sample of each class."""
        chance, seen = random.Random(0), Counter[bool]()
        for mail in mails:
            spam = bool(mail.spam)
            if not spam and mail.folder:
                self.folders[mail.source] = sys.intern(mail.folder)
            if len(mail.raw) <= MAX_SAMPLED_BYTES:
                place = chance.randint(0, seen[spam]) if seen[spam] >= SAMPLE else seen[spam]
                if place < SAMPLE:
                    self.samples[spam][place : place + 1] = [mail]
                seen[spam] += 1
            yield mail

    def _read(self) -> Iterator[Mail]:
        for source in self.sources:
            self.sizes.append(0)
            for mail in read_source(source, self._skip, tell, self.sources, self.settings):
                if not is_digest(mail, self.settings):
                    self.sizes[-1] += 1
                    yield mail

    def _skip(self, name: str, reason: str) -> None:
        self.skipped.append((name, reason))
        tell_skipped(name, reason)


@dataclass(frozen=True)
class Reading:
    """The site's mail and reports, as one plan measures them."""

    plan: Plan
    reader: SourceReader
    filed: list[Example]
    reported: list[Example]
    time: float
    fingerprint: str  # the same for as long as there is nothing new to learn


def gather(mails: Iterable[Mail], plan: Plan, cache: FeatureCache | None = None) -> list[Example]:
    """An example for each mail, in the order given. One that can't be read is named and skipped."""
    read: list[tuple[Mail, bytes]] = []
    waiting: deque[tuple[str, bytes]] = deque()
    features: dict[bytes, Features] = {}
    store = HashStore()

    def unknown() -> Iterator[Mail]:
        for mail in tqdm(mails, "Reading mail", unit=" messages", disable=None, leave=False):
            key = FeatureCache.key(mail)
            read.append((replace(mail, raw=b""), key))
            if cache and (known := cache.get(key)):
                features[key] = known
            else:
                waiting.append((mail.source, key))
                yield mail

    for found in extract_all(unknown(), plan):
        source, key = waiting.popleft()
        if isinstance(found, str):
            tell_skipped(source, found)
        else:
            features[key] = store.put(found)
    if store.uses_disk:  # Learning this much mail needs the memory that the workers hold.
        dismiss_workers()
    if cache:
        cache.seen |= features
    return [
        Example(
            m.source,
            bool(m.spam),
            m.arrival,
            features[key],
            reporter=m.reporter,
            for_everyone=m.for_everyone,
        )
        for m, key in read
        if key in features
    ]
