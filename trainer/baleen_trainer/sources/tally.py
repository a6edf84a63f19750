"""Which of a folder's messages are learned, and the summary that `--mailboxes` prints."""

from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass, replace

from baleen_core.store.folder_roles import Role
from baleen_trainer.phrases import message_count
from baleen_trainer.sources.containers import Mail

MAX_HAM_LINES = 20


@dataclass
class Tally:
    """What came from the folders of one name and role, over all accounts."""

    role: Role
    name: str
    folders: int = 0
    taken: int = 0
    passed_over: int = 0

    def takes(self, flags: Container[str]) -> bool:
        """Whether a message with these Maildir flags is learned: Seen, Trashed and Draft count."""
        # Mail that is marked deleted stays after a move, so it may be a rescued ham.
        taken = "T" not in flags and "D" not in flags and (self.role is Role.SPAM or "S" in flags)
        self.passed_over += not taken
        return taken

    def labelled(self, mail: Mail) -> Mail:
        self.taken += 1
        return replace(mail, spam=self.role is Role.SPAM)

    def __str__(self) -> str:
        where = self.name if self.folders == 1 else f"{self.name} ({self.folders:,} folders)"
        if self.role not in (Role.HAM, Role.SPAM):
            return f"  skipped  {where}: {self.role.value}"
        line = f"  {self.role.value:<7}  {where}: {message_count(self.taken)}"
        if self.passed_over:
            why = "deleted" if self.role is Role.SPAM else "unread or deleted"
            line += f", leaving out {self.passed_over:,} {why}"
        return line


class Tallies(dict[tuple[Role, str], Tally]):
    def __missing__(self, key: tuple[Role, str]) -> Tally:
        return self.setdefault(key, Tally(*key))

    def add_folder(self, role: Role, name: str) -> Tally:
        self[role, name].folders += 1
        return self[role, name]

    def tell(self, store: object, tell: Callable[[str], None]) -> None:
        """Tell how each folder was taken, the largest first."""
        tell(f"Folders in {store}:")
        shown: Counter[Role] = Counter()
        rest, order = Tally(Role.HAM, "all others"), list(Role)
        for tally in sorted(self.values(), key=lambda one: (order.index(one.role), -one.taken)):
            shown[tally.role] += 1
            if tally.role is Role.HAM and shown[tally.role] > MAX_HAM_LINES:
                rest.folders += tally.folders
                rest.taken += tally.taken
                rest.passed_over += tally.passed_over
            else:
                tell(str(tally))
        if rest.folders:
            tell(str(rest))
