"""The template joins the modules of guard/plugin into a project's one plugin file."""

import re
import subprocess

import pytest

from tests.support.projects import CHECKOUT, make_project

MODULES = sorted((CHECKOUT / "guard/plugin").glob("*.js"))
IMPORT = re.compile(r'^import [^"]+"([^"]+)"\n', re.MULTILINE)


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("joined") / "p")
    (only,) = (project / ".opencode/plugins").iterdir()
    return only.read_text()


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.name)
def test_the_plugin_holds_each_module_word_for_word(plugin, module):
    """Jinja would drop a `{{x}}` in silence. A new module needs scripts/list-guard."""
    source = module.read_text()
    for statement in IMPORT.finditer(source):
        if statement[1].startswith("./"):
            assert " as " not in statement[0], "a name means the same in all modules"
        else:
            assert statement[0].strip() in plugin
    body = IMPORT.sub("", source).replace("\nexport default ", "\nreturn ").replace("\nexport ", "\n")
    assert body in plugin


def test_the_plugin_loads_and_has_one_export(plugin, tmp_path):
    """Two modules that declare the same name fail here, because they share one scope."""
    (tmp_path / "ocrew.mjs").write_text(plugin)
    script = (
        "import('./ocrew.mjs').then((all) => console.log(...Object.keys(all), ...Object.keys(all.default)))"
    )
    done = subprocess.run(["node", "-e", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "default id server setup\n", done.stderr
