"""The quick reader gives the same nodes as libyaml, or gives up."""

import random
import string

import pytest

from ocrew_sync.documents.frontmatter import split_frontmatter
from ocrew_sync.documents.full_yaml import read_yaml
from ocrew_sync.documents.simple_yaml import read_simple_yaml
from tests.support.projects import make_project

SCALARS = ["a", "b", "c d", '"e *"', "'f: #'", "''", "1", "2.5", "true", "null", "é😀", "/x:y", "[]", "{}"]
ODD_SCALARS = [
    '"<<"',
    "g:",
    "h :i",
    "j#k",
    "'l''m'",
    '"n\\n"',
    "&o",
    "*o",
    "|",
    "-",
    "p\t",
    "q\x85",
    "r, [s]",
    '"',
]
SOUND = [
    "a:\n  b: c\n  d:\n  - e\n  - f: g\n    h: i\nj: 'k' # c\n",
    '- a:\n  - b\n  "c *": 1\n- e\n',
    "a:\n  b\nc:\n  # x\n  - []\n",
]
SLIPS = [*string.printable, *"é٣\xa0\x85\u2028\ufeff", "---", "...", *["", " ", "\n", ": ", "- "] * 10]
DEEP = "".join(f"{' ' * depth}a:\n" for depth in range(70)) + " " * 70 + "b: c\n"


def described(node):
    entries = [(entry.key, entry.start, entry.key_end, described(entry.node)) for entry in node.entries]
    return repr(node.value), node.start, node.end, node.flow, entries


def is_read_like_libyaml(text):
    """False if the quick reader gives up."""
    root = read_simple_yaml(text)
    if root is not None:
        assert described(root) == described(read_yaml(text, "f", 1)), text
    return root is not None


def random_line(choose):
    def scalar():
        return choose(choose([SCALARS] * 9 + [ODD_SCALARS]))

    content = choose([f"{scalar()}: {scalar()}"] * 4 + [f"{scalar()}:"] * 3 + [scalar(), "", "# c"])
    indent, dash = choose(["", "", "  ", "  ", " ", "    "]), choose([""] * 6 + ["- ", "- ", "-   "])
    return indent + dash + content + choose([""] * 6 + [" ", "  # c", "#c"])


def test_random_lines():
    choose = random.Random(1).choice
    read = 0
    for _ in range(20_000):
        lines = [random_line(choose) for _ in range(choose(range(1, 6)))]
        read += is_read_like_libyaml("\n".join(lines) + choose(["\n", ""]))
    assert read > 2000


def test_sound_text_with_random_slips():
    generator = random.Random(1)
    read = 0
    for _ in range(30_000):
        text = generator.choice(SOUND)
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(text) + 1)
            text = text[:at] + generator.choice(SLIPS) + text[at + generator.randint(0, 2) :]
        read += is_read_like_libyaml(text)
    assert read > 3000


@pytest.mark.parametrize("text", [DEEP, "k" * 1100 + ": v\n", "- a\n" * 60_000], ids=["deep", "key", "long"])
def test_what_passes_a_limit_is_left_to_libyaml(text):
    assert read_simple_yaml(text) is None


def test_a_new_projects_agents_and_answers_are_simple(tmp_path):
    rules = [{"agents": ["qa"], "tool": "bash", "pattern": "npm owner*", "action": "deny"}]
    project = make_project(tmp_path / "shop", house_rules=rules)
    assert is_read_like_libyaml((project / ".copier-answers.yml").read_text())
    for agent in (project / ".opencode/agents").iterdir():
        assert is_read_like_libyaml(split_frontmatter(agent.read_text()).header), agent
