"""Fitting a successor to the current model, and promoting it if it passes."""

from dataclasses import replace

from baleen_core.model.model import Model
from baleen_core.settings import Settings
from baleen_core.terminal import printable
from baleen_trainer.features.gathering import Reading, tell
from baleen_trainer.features.marks import warn_of_marks
from baleen_trainer.learning import retraining
from baleen_trainer.learning.labels import choose
from baleen_trainer.learning.misfiled import refuse_junk_as_ham
from baleen_trainer.learning.pipeline import train
from baleen_trainer.learning.promotion import judge
from baleen_trainer.learning.seeding import seed_memory
from baleen_trainer.learning.summary import summarize
from baleen_trainer.site.access import Site
from baleen_trainer.site.stage import stage_of


def learn_successor(
    current: Model, mail: Reading, site: Site, settings: Settings, *, search: bool
) -> tuple[Model | None, str]:
    """Fit a successor, and promote it if it passes. Return it if so, and what to say."""
    served, store = current.for_budget(settings.max_fp), site.models
    manifest, plan, reader = served.manifest, mail.plan, mail.reader
    refuse_junk_as_ham(choose(mail.filed, mail.reported, mail.time), plan, reader)
    filed = retraining.as_if_scanned(mail.filed, served, plan)
    examples = choose(filed, mail.reported, mail.time, manifest.max_fp)
    if not examples:
        advice = stage_of(manifest, reader.sources).advice
        return None, f"Not promoted: nothing to learn from yet. To go on, {advice}."
    if seeded := seed_memory(site, settings, reader.sources, examples, anew=False):
        tell(seeded)
    options = replace(retraining.options_for(manifest, search=search), tell=tell)
    successor = train(
        examples, plan, options.with_sources(reader.sources, reader.sizes, mail.fingerprint)
    )
    print("\n".join(map(printable, [*summarize(successor), *warn_of_marks(reader.samples)])))
    decision, model = judge(served, successor, examples, plan), successor.model
    if decision.objection:
        return None, f"Not promoted, so {manifest.id} stays: {decision}"
    if model.manifest.id == manifest.id:
        return None, f"Not promoted: the search gave the same model, so {manifest.id} stays."
    if store.load_in_use().manifest.id != manifest.id:
        return None, "Not promoted: the current model was changed in the meantime."
    # The setting `max_fp` is not stored with the model, so deleting it takes it back.
    model = model.for_budget(current.manifest.max_fp)
    store.promote(model, str(decision), current if manifest.origin == "starter" else None)
    return model, f"Promoted {model.manifest.id} in place of {manifest.id}. {decision}"
