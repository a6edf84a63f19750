"""What is flagged once a message's text is moved into a PDF or an invitation.

BALEEN_CORPORA=DIR python -m bench.documents [--work DIR] [--sample 400] [STREAM...]

The starter, and a model of each stream's first half, score its second half. Neither has learned
from such attachments. The control is the same text as a plain body, under the same header.
"""

import argparse
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from baleen_core.message import header, parse
from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.model import STARTER, Model
from baleen_trainer.folds import evenly
from bench import files, streams
from bench.peers.figures import table
from bench.peers.run import Run

NOTE = "Please see the attached file."
_ABOUT_THE_BODY = re.compile(rb"content-|mime-")

FORMS: dict[str, Callable[[str, str], bytes]] = {
    "As text": lambda fields, text: f"{fields}Content-Type: text/plain\n\n{text}".encode(),
    "In a PDF": lambda fields, text: files.mail_with(
        files.part("file.pdf", files.pdf(text), "application/pdf"), note=NOTE, fields=fields
    ),
    "In a PDF that can't be read": lambda fields, _: files.mail_with(
        files.part("file.pdf", files.pdf(""), "application/pdf"), note=NOTE, fields=fields
    ),
    "In an invitation": lambda fields, text: files.mail_with(
        files.part("invite.ics", files.invitation(text), "application/ics"), note="", fields=fields
    ),
}


def taken_apart(raw: bytes) -> tuple[str, str]:
    """The header without its MIME fields, and the text with its links written out."""
    message = parse(raw)
    kept = [b"%b: %b\n" % one for one in header.split(raw)[0] if not _ABOUT_THE_BODY.match(one[0])]
    links = dict.fromkeys(link for page in message.pages for link in page.links)
    text = "\n".join([message.text, *links]).encode(errors="replace").decode()
    return b"".join(kept).decode(errors="replace"), text


def compare(models: dict[str, Model], name: str, sample: int) -> str:
    test = streams.load(name).test
    counts = {form: [] for form in FORMS}
    heads = []
    for label, is_spam in (("spam", True), ("wanted", False)):
        chosen = evenly([one for one in test if one.spam == is_spam], sample)
        mail = [taken_apart(one.path.read_bytes()) for one in chosen]
        heads += [f"{title}: of {len(mail)} {label}" for title in models]
        for form, build in FORMS.items():
            messages = [parse(build(*one)) for one in mail]
            for model in models.values():
                counts[form].append(sum(model.score(one) >= SPAM_SCORE for one in messages))
    rows = [[form, *map(str, flagged)] for form, flagged in counts.items()]
    return table(f"Flagged on {name}", ["The text is", *heads], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.documents", description=__doc__)
    parser.add_argument("streams", nargs="*", default=["spamassassin", "enron1", "lists"])
    parser.add_argument("--work", type=Path, help="a folder whose models are used again")
    parser.add_argument("--sample", type=int, default=2000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run = Run(args.work or Path(folder), args.streams, [], reuse=["baleen"])
        for name in args.streams:
            models = {"starter": Model.load(STARTER), "site": Model.load(run.model(name))}
            print(compare(models, name, args.sample), flush=True)


if __name__ == "__main__":
    main()
