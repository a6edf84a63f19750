"""The stage of a site's model (starter, young or trained), and advice on what would help next."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from baleen_core.model.manifest import Manifest, Source
from baleen_trainer.tuning import ENOUGH_HAM, ENOUGH_SPAM

TRAIN = "baleen train --mailboxes /var/vmail"


class Stage(NamedTuple):
    name: Literal["starter", "young", "trained"]
    text: str
    advice: str


def stage_of(manifest: Manifest, awaited: Sequence[Source] = ()) -> Stage:
    """The stage of a site that has this model, with advice on what would help.

    `awaited` are the sources that `train` was told of before they had mail.
    """
    if manifest.origin != "site":
        step = f"name your mail store with `{TRAIN}`, or report missed spam and wanted mail"
        if awaited:
            step = f"let users read their mail in {awaited[0].path}, and move missed spam to Junk"
        return Stage(
            "starter",
            "The model has not learned this site's mail, and catches only the plainer spam.",
            f"{step}: the nightly `baleen retrain` builds your first model from that",
        )
    learned = f"{manifest.ham:,} ham and {manifest.spam:,} spam"
    if manifest.young:
        advice = "let users move missed spam to Junk; the nightly `baleen retrain` does the rest"
        if manifest.ham < max(manifest.spam, ENOUGH_HAM):
            advice = f"give it ordinary wanted mail, with `{TRAIN}` or `baleen report --ham FOLDER`"
            if any(source.kind == "mailboxes" for source in manifest.sources):
                advice = "wait for the mailboxes to fill, or run `baleen report --ham FOLDER`"
        return Stage(
            "young",
            f"The model has only {learned} of this site's, so what Baleen knows of mail in general "
            f"fills the gap. It is young until {ENOUGH_HAM} ordinary ham and {ENOUGH_SPAM} spam.",
            advice,
        )
    advice = "keep reporting mistakes"
    if manifest.ham < 3 / manifest.max_fp:
        advice = f"more wanted mail, up to {round(3 / manifest.max_fp):,}, lets it show its budget"
    return Stage("trained", f"The model has learned {learned} of this site's.", advice)
