"""The yardstick for a milter's cost: pymilter collecting a message and adding one header.

It is written as pymilter's manual advises for speed: no reply until the end of the message.

    python -m bench.empty_milter unix:PATH
"""

import sys
from typing import Any

import Milter  # type: ignore[import-untyped]


class Empty(Milter.Base):  # type: ignore[misc]
    @Milter.noreply  # type: ignore[untyped-decorator]
    def envfrom(self, *sender: Any) -> Any:
        self.pieces: list[object] = []
        return Milter.CONTINUE

    @Milter.noreply  # type: ignore[untyped-decorator]
    def header(self, name: str, value: str) -> Any:
        self.pieces.append((name, value))
        return Milter.CONTINUE

    @Milter.noreply  # type: ignore[untyped-decorator]
    def body(self, chunk: bytes) -> Any:
        self.pieces.append(chunk)
        return Milter.CONTINUE

    def eom(self) -> Any:
        self.addheader("X-Pieces", str(len(self.pieces)))
        return Milter.CONTINUE


if __name__ == "__main__":
    Milter.factory = Empty
    Milter.set_exception_policy(Milter.CONTINUE)
    Milter.runmilter("empty", sys.argv[1])
