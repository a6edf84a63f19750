"""A model file opens whole, or is refused by name."""

import contextlib
import hashlib
import math
import pickle
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baleen_core.message import parse
from baleen_core.model.model import STARTER, Model, ModelError
from tests import samples


@pytest.fixture(scope="module")
def stored(site_model):
    return site_model.read_bytes()


def resealed(data):
    rest = data.partition(b"\n")[2]
    return b"baleen-model 1 %s\n%s" % (hashlib.sha256(rest).hexdigest().encode(), rest)


def test_a_model_is_stored_exactly(stored):
    assert Model.from_buffer(stored, "site.model").to_bytes() == stored


@settings(max_examples=20)
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_truncated_or_changed(stored, share, truncate):
    at = int(share**8 * len(stored))
    damaged = stored[:at] + (b"" if truncate else bytes([stored[at] ^ 1]) + stored[at + 1 :])
    with pytest.raises(ModelError, match=r"site\.model"):
        Model.from_buffer(damaged, "site.model")


@settings(max_examples=60)
@given(st.integers(0, 1500), st.booleans(), st.sampled_from(b'019-e"[]{},:x'))
def test_a_forged_manifest_is_refused_or_harmless(stored, offset, from_end, byte):
    start = stored.index(b"\n") + 1
    at = stored.index(b"\n", start) - offset if from_end else start + offset
    with contextlib.suppress(ModelError):
        model = Model.from_buffer(resealed(stored[:at] + bytes([byte]) + stored[at + 1 :]), "m")
        assert math.isfinite(model.score(parse(samples.ham(1))))


def test_other_versions_and_other_files(stored):
    for data, cause in [
        (resealed(stored.replace(b'"features":1', b'"features":9')), "version 9 of the columns"),
        (stored.replace(b"baleen-model 1", b"baleen-model 7"), "format 7"),
        (pickle.dumps({}), "not a Baleen model"),
    ]:
        with pytest.raises(ModelError, match=cause):
            Model.from_buffer(data, "m")


def test_the_starter_is_small_and_claims_nothing():
    manifest = Model.load(STARTER).manifest
    assert STARTER.stat().st_size <= 5_000_000
    assert (manifest.reject_score, manifest.holdout, manifest.sources) == (None, None, ())


def test_scoring_needs_no_scikit_learn(site_model):
    program = f"""
import sys
from baleen_core.message import parse
from baleen_core.model.model import Model
Model.load({str(site_model)!r}).score(parse(b"hello"))
print([name for name in ("sklearn", "scipy", "joblib") if name in sys.modules])"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
