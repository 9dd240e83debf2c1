import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode, encode
from ocrew_sync.documents.frontmatter import parse_header
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import ParseError
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.documents.yaml_nodes import parse_yaml

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
ALIAS_LADDER = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("parse", "text", "line", "kind"),
    [
        (parse_yaml, "a: 1\nb: 2\na: 3\n", 3, "duplicate"),
        (parse_yaml, "a:\n\tb: 1\n", 2, "syntax"),
        (parse_yaml, 'a: 1\nb: "open\nc: 2\n', 2, "syntax"),
        (parse_yaml, "a: 1\nb: \udcb3\n", 2, "syntax"),
        (parse_header, "p:\n  *: deny\n", 3, "syntax"),
        (parse_yaml, "[" * 100_000, 1, "limit"),
        (parse_yaml, BOMB, 14, "limit"),
        (parse_yaml, ALIAS_LADDER, 63, "limit"),
        (parse_jsonc, '{\n"a": 1\n"b": 2}', 3, "syntax"),
        (parse_jsonc, '{"a": NaN}', 1, "syntax"),
        (parse_jsonc, "[" * 100_000, 1, "limit"),
    ],
    ids=range(11),
)
def test_bad_input_names_its_line(parse, text, line, kind):
    with pytest.raises(ParseError) as caught:
        parse(text, "f")
    assert (caught.value.file, caught.value.line, caught.value.kind) == ("f", line, kind)


@pytest.mark.parametrize(
    ("text", "said"),
    [("a:\xa01\nb: 2\n", "f:1: .* no-break space"), ("# c\n```yaml\na: 1\n```\n", "f:2: .* code fence")],
)
def test_what_came_along_with_pasted_text_is_named(text, said):
    with pytest.raises(ParseError, match=said):
        parse_yaml(text, "f")


def test_lines_are_found_through_aliases():
    document = parse_yaml("a: &r\n  x: 1\nb:\n  <<: *r\n  y: off\n", "f")
    assert document.value["b"] == {"x": 1, "y": "off"}
    assert (document.line_of("b", "x"), document.line_of("b", "y"), document.line_of("b", "z")) == (2, 5, 3)


PIECES = st.lists(
    st.sampled_from([*'{}[]:,"\n -#&*a1\\?|>', "//", "/*", "*/", '"a"', "<<", ": ", "true", "!!"])
)


@pytest.mark.slow
@settings(max_examples=1500)
@given(PIECES.map("".join))
def test_noise_is_parsed_or_refused_and_json_agrees(text):
    with contextlib.suppress(ParseError):
        parse_header(text, "f")
    try:
        expected = json.loads(text)
    except ValueError:
        with contextlib.suppress(ParseError):
            parse_jsonc(text, "f")
    else:
        assert parse_jsonc(text, "f").value == expected


LINES = [
    "a: 1",
    "b:",
    "  c: &x 2",
    "  d: *x",
    "  - e",
    "- f",
    "  <<: {g: 1}",
    "? h",
    ": i",
    "  j: |",
    "    k",
    "#",
    "...",
    "l: [1,",
    " 2]",
]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(LINES), max_size=6), st.sampled_from(["\n", "\r", "\u2028"]), st.booleans())
def test_any_layout_is_edited_rightly_or_refused(lines, end, nested):
    with contextlib.suppress(OcrewError):
        document = parse_yaml(end.join(lines), "f")
        if isinstance(document.value, dict):
            value = {"z": 0} | {
                key: {"y": item} if nested else [item] for key, item in reversed(document.value.items())
            }
            assert parse_yaml(rewrite(document, value).text, "f").value == value


@given(st.lists(st.sampled_from([b"a", b"b", b"\n", b"\r\n", b"\xb3", b"\x0c"])), st.booleans())
def test_text_round_trips_to_the_same_bytes(pieces, bom):
    data = b"\xef\xbb\xbf" * bom + b"".join(pieces)
    assert encode(decode(data), like=data) == data
