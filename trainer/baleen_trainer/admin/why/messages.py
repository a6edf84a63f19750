"""The verdicts on a message in hand, with the words that weighed most for the model that judged it.

A message is found by its id or, failing that, by its From address and its body. Users send the
message in question as an attachment, so attached messages come first.
"""

from collections.abc import Callable, Iterator
from functools import cache

from baleen_core.errors import BaleenError
from baleen_core.message import header, parse
from baleen_core.model.model import Model
from baleen_core.settings import Settings
from baleen_core.store.ledger import search_keys, verdicts
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.digest import keyed, text_digest
from baleen_core.store.ledger.queue import claimed_id
from baleen_core.store.ledger.search import Wanted
from baleen_core.terminal import print_notice
from baleen_trainer.admin.explanation import explain
from baleen_trainer.admin.lookup import read_mail
from baleen_trainer.admin.why.output import Shown
from baleen_trainer.arguments import model_by_id
from baleen_trainer.sources.forwarded import attached_messages


def verdicts_on(
    path: str, search: Callable[[Wanted], list[Shown]], database: Database, settings: Settings
) -> Iterator[Shown]:
    @cache
    def model_for(model_id: str) -> Model | None:
        try:
            return model_by_id(settings, model_id)
        except BaleenError as error:  # The verdict can be shown without it.
            print_notice(str(error))
            return None

    for raw in (one for mail in read_mail(path) for one in (*attached_messages(mail), mail)):
        message, (fields, body) = parse(raw), header.split(raw)
        verdict_id, digest = claimed_id(fields), text_digest(body)
        found = search(Wanted(id=verdict_id)) if verdict_id else []
        for given, *_ in found or search(
            Wanted(name=search_keys.of_message(digest, message.authors))
        ):
            if given.digest != keyed(database.key, digest):
                yield Shown(given, note="the message has this id, but not the body that was judged")
            elif not given.model or not (model := model_for(given.model)):
                yield Shown(given, note="no words, as its model is not in this host's store")
            else:
                with database.for_command(), database.reading() as connection:
                    (facts,) = verdicts.recorded_facts(database, connection, [(given.id, body)])
                words = explain(model, message, facts).words
                yield Shown(given, [(word.word, word.effect) for word in words])
