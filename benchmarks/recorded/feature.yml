# A model's answers, one item for each request: a reply, or the tool calls of one message.
request: Add spans.render(seconds), the reverse of parse, so that 5400 gives "1h 30m". Add tests, document it, and
  commit.
commits:
- CHANGELOG.md
- README.md
- docs/usage.md
- spans.py
- tests/test_spans.py
plain:
- - glob:
      pattern: '**/*'
  - grep:
      pattern: parse
- - read:
      path: spans.py
  - read:
      path: tests/test_spans.py
  - read:
      path: docs/usage.md
  - read:
      path: CHANGELOG.md
  - read:
      path: README.md
- - edit:
      path: spans.py
      oldString: '"parse", "total"]'
      newString: '"parse", "render", "total"]'
  - edit:
      path: spans.py
      oldString: def total(
      newString: |-
        def render(seconds: int) -> str:
            """The text for a number of seconds, such as "1h 30m"."""
            if not isinstance(seconds, int) or seconds < 0:
                raise SpanError(f"{seconds!r} is not a whole number of seconds from 0 up")
            parts = []
            for unit, size in SECONDS_IN.items():
                amount, seconds = divmod(seconds, size)
                if amount:
                    parts.append(f"{amount}{unit}")
            return " ".join(parts) or "0s"


        def total(
  - edit:
      path: tests/test_spans.py
      oldString: 'def test_total():'
      newString: |-
        @pytest.mark.parametrize(
            ("seconds", "text"),
            [(0, "0s"), (59, "59s"), (5400, "1h 30m"), (694861, "1w 1d 1h 1m 1s")],
        )
        def test_render(seconds, text):
            assert spans.render(seconds) == text
            assert spans.parse(text) == seconds


        @pytest.mark.parametrize("seconds", [-1, 1.5])
        def test_render_names_the_fault(seconds):
            with pytest.raises(spans.SpanError, match="whole number"):
                spans.render(seconds)


        def test_total():
  - edit:
      path: docs/usage.md
      oldString: '## Add spans up'
      newString: |-
        ## Write a span

        `spans.render(seconds)` is the reverse of `parse`. It puts larger units first and leaves out empty ones; 0 gives `0s`.

        ```python
        >>> spans.render(5400)
        '1h 30m'
        ```

        It raises `SpanError` for a negative number, or one that is not whole.

        ## Add spans up
  - edit:
      path: CHANGELOG.md
      oldString: '- `parse` accepts'
      newString: |-
        - `render` writes seconds as a span.
        - `parse` accepts
  - edit:
      path: README.md
      oldString: '>>> spans.total('
      newString: |-
        >>> spans.render(5400)
        '1h 30m'
        >>> spans.total(
- - shell:
      command: python3 -m pytest -q
  - shell:
      command: git status
  - shell:
      command: git diff
  - shell:
      command: git log --oneline -10
- - shell:
      command: git add spans.py tests/test_spans.py docs/usage.md CHANGELOG.md README.md && git commit -m "Add render,
        the reverse of parse"
- Added `spans.render` with tests and docs, and committed it. All 17 tests pass.
crew:
  orchestrator:
  - - crew_change:
        request: 'Add spans.render(seconds), the reverse of parse, so that 5400 gives "1h 30m". Add tests and document
          it. Acceptance: parse(render(n)) == n, and the docs and changelog show it.'
        until: commit
        tasks:
        - owner: backend
          brief: Add render, with its tests and docs.
          paths:
          - spans.py
          - tests/test_spans.py
          - docs/usage.md
          - README.md
          - CHANGELOG.md
  - Added spans.render, with six test cases and entries in the README, the guide and the changelog, and committed
    it on main. All 17 tests pass, and the review approved it with no findings. There is nothing to try by hand.
  backend:
  - - edit:
        path: spans.py
        oldString: '"parse", "total"]'
        newString: '"parse", "render", "total"]'
    - edit:
        path: spans.py
        oldString: def total(
        newString: |-
          def render(seconds: int) -> str:
              """The text for a number of seconds, such as "1h 30m"."""
              if not isinstance(seconds, int) or seconds < 0:
                  raise SpanError(f"{seconds!r} is not a whole number of seconds from 0 up")
              parts = []
              for unit, size in SECONDS_IN.items():
                  amount, seconds = divmod(seconds, size)
                  if amount:
                      parts.append(f"{amount}{unit}")
              return " ".join(parts) or "0s"


          def total(
    - edit:
        path: tests/test_spans.py
        oldString: 'def test_total():'
        newString: |-
          @pytest.mark.parametrize(
              ("seconds", "text"),
              [(0, "0s"), (59, "59s"), (5400, "1h 30m"), (694861, "1w 1d 1h 1m 1s")],
          )
          def test_render(seconds, text):
              assert spans.render(seconds) == text
              assert spans.parse(text) == seconds


          @pytest.mark.parametrize("seconds", [-1, 1.5])
          def test_render_names_the_fault(seconds):
              with pytest.raises(spans.SpanError, match="whole number"):
                  spans.render(seconds)


          def test_total():
    - edit:
        path: docs/usage.md
        oldString: '## Add spans up'
        newString: |-
          ## Write a span

          `spans.render(seconds)` is the reverse of `parse`. It puts larger units first and leaves out empty ones; 0 gives `0s`.

          ```python
          >>> spans.render(5400)
          '1h 30m'
          ```

          It raises `SpanError` for a negative number, or one that is not whole.

          ## Add spans up
    - edit:
        path: CHANGELOG.md
        oldString: '- `parse` accepts'
        newString: |-
          - `render` writes seconds as a span.
          - `parse` accepts
    - edit:
        path: README.md
        oldString: '>>> spans.total('
        newString: |-
          >>> spans.render(5400)
          '1h 30m'
          >>> spans.total(
  - - crew_test:
        old_code: false
  - 'DONE: added spans.render, six test cases with round trips, and entries in the guide, README and changelog.
    All 17 tests pass. I saw no linter to run.'
  reviewer:
  - - crew_review:
        verdict: approve
        summary: render is the reverse of parse and rejects bad values. The new tests fail without it, and the docs
          match the code.
  devops:
  - - crew_git:
        action: commit
        message: |-
          Add render, the reverse of parse

          Callers can now show seconds in the form that parse reads.
