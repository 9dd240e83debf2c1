"""Changing a copied project's settings, which is quicker than rendering another."""

import copy
import json

from ocrew_sync.documents.jsonc import parse_jsonc


def edit_json(path, change):
    # The parser gives all readers of one text the same object, so a change to it would reach other tests.
    value = copy.deepcopy(parse_jsonc(path.read_text(), path.name).value)
    change(value)
    path.write_text(json.dumps(value, indent=2))


def set_settings(project, **settings):
    edit_json(project / ".ocrew/settings.json", lambda value: value.update(settings))


def set_options(project, provider, **options):
    def change(config):
        config["provider"].setdefault(provider, {}).setdefault("options", {}).update(options)

    edit_json(project / "opencode.json", change)
