# The crew, written once. To add a role, add an entry to `roles` and a file to prompts/.
# Each stack in stacks.yml adds its own patterns to the groups of `rules`.
# Order is meaning: in OpenCode the last matching rule wins.

roles:
  - name: orchestrator
    description: Analyses a request, splits it into tasks, delegates them and keeps the state
    duties: [lead]
    mode: primary
    tier: reasoning
    tools: [glob, grep, list, skill, question, crew_change, crew_plan, crew_run, crew_resolve, crew_escalate, crew_test]
    forge: [issue_list, issue_read, issue_create, issue_update, comment, pr_list, pr_read, ci_status]
    rules: [read, outside, delegate]
  - name: frontend
    description: Builds React and Next.js interfaces, their styles and their state
    tier: standard
    tools: &author_tools [glob, grep, list, skill, lsp, crew_claim, crew_test, crew_vote, crew_result, crew_escalate]
    forge: [issue_read]
    rules: &author_rules [read, outside, edit_code, not_ci, any_command, not_publish, not_deploy, not_root]
  - name: backend
    description: Builds libraries, command lines, APIs, schemas and server logic
    tier: standard
    tools: *author_tools
    forge: [issue_read]
    rules: *author_rules
  - name: research
    description: Answers a question from the web and library documentation, with sources
    duties: [research]
    tier: fast
    tools: [glob, grep, list, skill, webfetch, websearch, crew_claim, crew_vote, crew_result, crew_escalate]
    forge: []
    rules: [read, outside, edit_notes]
  - name: qa
    description: Writes and runs unit and integration tests, and checks coverage
    duties: [test]
    tier: standard
    tools: *author_tools
    forge: [issue_read, ci_status]
    rules: [read, outside, edit_tests, edit_test_setup, any_command, not_publish, not_deploy, not_root]
  - name: writer
    description: Writes technical documentation, READMEs and guides
    tier: standard
    tools: &writer_tools [glob, grep, list, skill, crew_claim, crew_vote, crew_result, crew_escalate]
    forge: [issue_read]
    rules: [read, outside, edit_prose, not_requirements]
  - name: blogger
    description: Writes blog posts and social posts about the project
    tier: fast
    tools: *writer_tools
    forge: []
    rules: [read, outside, edit_markdown]
  - name: reviewer
    description: Audits a change for security, leaked secrets and quality, and gives the verdict
    duties: [review]
    read_only: true
    tier: review
    tools: [glob, grep, list, skill, lsp, crew_review, crew_vote, crew_result, crew_escalate]
    forge: [issue_read, pr_list, pr_read, pr_diff, pr_review, ci_status]
    rules: [read, outside, any_command, not_publish, not_deploy, not_root]
  - name: devops
    description: Owns CI, containers and releases, and commits, tags and pushes past the gates
    duties: [commit]
    tier: standard
    tools: [glob, grep, list, skill, crew_git, crew_test, crew_claim, crew_vote, crew_result, crew_escalate]
    forge: [issue_read, comment, pr_list, pr_read, pr_open, ci_status]
    rules: [read, outside, edit_release, any_command, not_publish, not_deploy, not_root]

# What a house's new role starts from when it is not `like` one of these.
plain_role: {tier: standard, tools: *writer_tools, forge: [], rules: [read]}

# One role holds each duty, and gets these tools with it. No other role has those of an exclusive duty.
duties:
  lead: {tools: [], forge: []}
  test: {tools: [crew_test], forge: []}
  research: {tools: [], forge: [], optional: true}
  review: {tools: [crew_review], forge: [pr_review], exclusive: true}
  commit: {tools: [crew_git], forge: [pr_open], exclusive: true}

# OpenCode's own agents, which the project-wide deny would otherwise leave with no tools.
opencode_agents:
  - name: build
    tools: [glob, grep, list, skill, lsp, question, todowrite, webfetch, websearch, plan_enter]
    forge: [issue_list, issue_read, pr_list, pr_read, pr_diff, ci_status]
    rules: [read, outside, edit_code, any_command, delegate_explore]
  - name: plan
    tools: [glob, grep, list, skill, lsp, question, todowrite, webfetch, websearch, plan_exit]
    forge: [issue_list, issue_read, pr_list, pr_read, pr_diff, ci_status]
    rules: [read, outside, delegate_explore]
  - {name: explore, tools: [glob, grep, list], forge: [], rules: [read, outside]}
  - {name: general, tools: [glob, grep, list], forge: [], rules: [read, outside]}

rules:
  read: {tool: read, action: allow, patterns: ["*"]}
  # The guard narrows this to what the sandbox can reach, such as scratch files and dependencies' source.
  outside: {tool: external_directory, action: allow, patterns: ["*"]}
  # Its patterns are the names of the other roles.
  delegate: {tool: task, action: allow}
  delegate_explore: {tool: task, action: allow, patterns: [explore]}
  edit_code: {tool: edit, action: allow, patterns: ["*"]}
  not_ci:
    note: CI belongs to the role that commits
    tool: edit
    action: deny
    patterns: ["*.forgejo/*", "*.github/workflows/*", "*.github/actions/*", "*.gitea/*", "*.gitlab-ci.yml"]
  edit_markdown: {note: Markdown only, tool: edit, action: allow, patterns: ["*.md"]}
  edit_prose:
    note: Prose only
    tool: edit
    action: allow
    patterns: ["*.md", "*.markdown", "*.mdx", "*.qmd", "*.rst", "*.adoc", "*.asciidoc", "*.rdoc", "docs/*.txt",
      "doc/*.txt"]
  not_requirements:
    note: These are text, but say what to install or build
    tool: edit
    action: deny
    patterns: ["*requirements*.txt", "*constraints*.txt", "*CMakeLists.txt"]
  edit_notes: {note: Research notes only, tool: edit, action: allow, patterns: ["*docs/research/*.md"]}
  # These patterns are also the guard's setting test_files.
  edit_tests:
    note: Tests
    tool: edit
    action: allow
    patterns: ["tests/*", "*/tests/*", "test/*", "*/test/*", "e2e/*", "*/e2e/*", "test_*", "*/test_*",
      "*_test.*", "*.test.*", "*.spec.*", "*.feature"]
  # A project that has only these has no tests yet.
  edit_test_setup:
    note: What tests need
    tool: edit
    action: allow
    patterns: ["fixtures/*", "*step_definitions/*"]
  edit_release:
    note: CI, containers, versions and release notes
    tool: edit
    action: allow
    patterns: ["*.forgejo/*", "*.github/*", "*Dockerfile*", "*Containerfile*", "*.dockerignore",
      "*compose*.yml", "*compose*.yaml", "*Makefile", "*.gitignore", "*CHANGELOG.md", "*VERSION",
      "*.gitlab-ci.yml", "*.gitea/*", "*.circleci/*", "*Jenkinsfile", "*justfile", "scripts/release*",
      "scripts/ci*", "ci/*", "*.tool-versions", "*renovate.json*",
      "*codecov.yml", "*Procfile", "*.devcontainer/*", "k8s/*.y*ml", "deploy/*.y*ml", "charts/*.y*ml"]
  any_command:
    note: The sandbox bounds what a command can reach
    tool: bash
    action: allow
    patterns: ["*"]
  # The guard sees a deny through wrappers and options, so each command is listed in its plain form only.
  not_publish:
    note: CI publishes, from a tag
    tool: bash
    action: deny
    patterns: ["docker push *", "docker image push *", "docker build* --push *", "docker compose push *",
      "podman push *", "helm push *", "gh release create *", "gh pr merge *"]
  not_deploy:
    note: A person or CI deploys
    tool: bash
    action: deny
    patterns: ["kubectl apply *", "kubectl delete *", "kubectl rollout restart *", "helm install *",
      "helm upgrade *", "helm uninstall *", "terraform apply *", "terraform destroy *", "tofu apply *",
      "tofu destroy *", "pulumi up *", "pulumi destroy *", "cdk deploy *", "sam deploy *",
      "serverless deploy *", "gcloud * deploy *", "fly deploy *", "vercel deploy *", "vercel --prod *",
      "netlify deploy *", "wrangler deploy *", "firebase deploy *", "make deploy *", "npm run deploy *"]
  not_root: {note: Nothing runs as root, tool: bash, action: deny, patterns: ["sudo *", "doas *", "su *"]}

# These end the block of their tool in every agent that has it; no house rule can lift them.
# The leading * keeps them true in a subfolder of a repository.
protections:
  read:
    - note: Secrets stay unread
      action: deny
      patterns: ["*.env", ".env.*", "*/.env.*", "*.envrc", "*.pem", "*.key", "*id_rsa", "*id_ed25519",
        "*.netrc", "*.pypirc", "*.git-credentials"]
    - {action: allow, patterns: ["*.env.example", "*.env.sample", "*.env.template"]}
  edit:
    - note: The crew's own rules, hooks and state
      action: deny
      patterns: ["*.opencode/*", opencode.json, "*/opencode.json", opencode.jsonc, "*/opencode.jsonc",
        AGENTS.md, "*/AGENTS.md", WORKFLOW_STATE.md, "*/WORKFLOW_STATE.md",
        "*.ocrew/*", "*.copier-answers.yml", "*.forgejo/workflows/crew.yml",
        "*.github/workflows/crew.yml", "*.gitea/workflows/crew.yml", "*.git", "*.git/*",
        "*.husky/*", "*.githooks/*", "*.pre-commit-config.yaml", "*lefthook*.yml", "*.env", "*.env.local"]
  bash:
    - note: Git is written through the crew_git tool alone
      action: deny
      patterns: ["git commit *", "git push *", git stash, "git reset *", "git clean *",
        "git checkout *", "git restore *", "git rebase *"]

tiers: [reasoning, standard, fast, review]

budgets:
  lean: {subagents: 10, fix_rounds: 1, tokens: 40000000, minutes: 120, repeats: 15}
  standard: {subagents: 20, fix_rounds: 2, tokens: 100000000, minutes: 180, repeats: 20}
  thorough: {subagents: 180, fix_rounds: 5, tokens: 800000000, minutes: 360, repeats: 30}

# What the answers are checked against.
pattern_tools: [read, edit, bash, task, glob, grep, list, lsp, skill, external_directory]
action_tools: [webfetch, websearch, question, todowrite, doom_loop]
misnamed_tools: {write: edit, patch: edit, apply_patch: edit, shell: bash, subagent: task}
formats:
  control: '[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]'
  odd_space: '[\u00a0\u2000-\u200b\u202f]'
  url: '^https?://[A-Za-z0-9._:\[\]-]+(/[A-Za-z0-9._~/-]*)?\Z'
  repo: '^[A-Za-z0-9_][A-Za-z0-9._-]*/[A-Za-z0-9._-]+\Z'
  label: '^[A-Za-z0-9][A-Za-z0-9._-]*\Z'
  model: '^[A-Za-z0-9._-]+/[A-Za-z0-9._:/@+-]+\Z'
  other_tool: '^[^*]+_'
  tool: '^[A-Za-z][A-Za-z0-9_*-]*\Z'
