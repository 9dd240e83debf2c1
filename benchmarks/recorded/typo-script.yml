# The job of typo.yml, with the same subagents' answers. The orchestrator writes one script.
request: Fix the typo "recieves" in README.md and commit.
commits:
- README.md
crew:
  orchestrator:
  - - crew_run:
        script: |
          job = 'In README.md, correct "recieves" to "receives". Change nothing else.'
          result = await agent("writer", job, paths=["README.md"])
          if is_done(result):
              await agent("reviewer", f"The request: {job}")
              result = findings()
              if gates()["review"]:
                  result = await agent("devops", f"Commit the reviewed change, and do not push. {job}")
          result
  - Fixed "recieves" in README.md and committed it on main. The review approved it, and a documentation change needs
    no tests. Your own uncommitted files are untouched.
  writer:
  - - grep:
        pattern: recieves
        path: README.md
  - - edit:
        path: README.md
        oldString: recieves
        newString: receives
  - 'DONE: corrected "recieves" to "receives" on line 27 of README.md, its only occurrence. Nothing was run.'
  reviewer:
  - - crew_review:
        verdict: approve
        summary: The one word is corrected, and nothing else changed.
  - 'DONE: approved. The diff changes only the misspelt word.'
  devops:
  - - crew_git:
        action: commit
        message: Fix a typo in the README
  - 'DONE: committed on main, not pushed.'
