"""The list of declined denies names its version, and one from before that still opens."""

import json

import pytest

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.planning.baseline import format_declined, parse_declined
from ocrew_sync.planning.proof_records import Declined


def test_the_list_of_declined_denies_has_a_version():
    declined = (Declined("build", "bash", "psql *", "house", "bash", "psql *"),)
    stored = json.loads(format_declined(declined))

    assert stored["format"] == 1
    assert parse_declined(json.dumps(stored)) == parse_declined(json.dumps(stored["declined"])) == declined
    with pytest.raises(OcrewError, match="a newer ocrew"):
        parse_declined(json.dumps(stored | {"format": 2}))
