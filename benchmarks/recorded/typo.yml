# A model's answers, one item for each request: a reply, or the tool calls of one message.
request: Fix the typo "recieves" in README.md and commit.
commits:
- README.md
plain:
- - read:
      path: README.md
- - edit:
      path: README.md
      oldString: recieves
      newString: receives
- - shell:
      command: git status
  - shell:
      command: git diff
  - shell:
      command: git log --oneline -10
- - shell:
      command: git add README.md && git commit -m "Fix a typo in the README"
- Fixed "recieves" in README.md and committed it.
crew:
  orchestrator:
  - - crew_change:
        request: Fix the typo "recieves" in README.md. Nothing else changes.
        until: commit
        tasks:
        - owner: writer
          brief: Correct "recieves" to "receives".
          paths:
          - README.md
  - Fixed "recieves" in README.md and committed it on main. The review approved it, and a documentation change needs
    no tests. Your own uncommitted files are untouched.
  writer:
  - - edit:
        path: README.md
        oldString: recieves
        newString: receives
  - 'DONE: corrected "recieves" to "receives" on line 27 of README.md, its only occurrence. Nothing was run.'
  reviewer:
  - - crew_review:
        verdict: approve
        summary: The one word is corrected, and nothing else changed.
  devops:
  - - crew_git:
        action: commit
        message: Fix a typo in the README
