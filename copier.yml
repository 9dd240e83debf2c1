_min_copier_version: "9.19"
_subdirectory: template/project
# Copier drops its default excludes when there is a _subdirectory.
_exclude: [__pycache__, "*.pyc", .DS_Store]
# Seeded: written once, then the owner's.
_skip_if_exists: [/README.md, /WORKFLOW_STATE.md]
# Managed: sync replaces these whole. Every other file is merged.
_ocrew_managed: [/.ocrew/guard/, /.ocrew/ci/, /.opencode/plugins/]

crew:
  type: json
  when: false
  default: "{% include 'template/resolved/crew.jinja' %}"

project_name:
  type: str
  help: Name of the project
  default: "{{ _folder_name }}"
  validator: >-
    {% if not project_name | trim or project_name | regex_search(crew.formats.control) %}
    give one line of text{% endif %}

stack:
  type: yaml
  help: Stacks, as a list in brackets, of {{ crew.stacks | join(', ') }}
  default: [python]
  validator: "{% include 'template/answers/stack.jinja' %}"

stacks:
  type: json
  when: false
  default: >-
    {{ crew.stacks | select('in', stack.replace(',', ' ').split() if stack is string else stack)
    | list | to_json }}

test_command:
  type: str
  help: Command that runs the tests, for the test gate and CI (empty for none)
  default: "{% for name in stacks %}{{ crew.stacks[name].default_test }}{{ ' && ' if not loop.last }}{% endfor %}"
  validator: "{% if test_command | regex_search(crew.formats.control) %}give one line of shell{% endif %}"

router_url:
  type: str
  help: Address of OmniRoute
  default: http://localhost:20128
  validator: >-
    {% if not router_url | regex_search(crew.formats.url) %}
    give a plain http or https address, with no login, query or braces{% endif %}

forge:
  type: str
  help: Where the repository is hosted
  choices: [forgejo, github, none]
  default: forgejo

forge_url:
  type: str
  help: Address of the Forgejo or GitHub server (for Forgejo, it may stay empty)
  default: "{{ 'https://github.com' if forge == 'github' }}"
  ask: "{{ forge != 'none' }}"
  validator: >-
    {% if forge == 'none' and forge_url %}
    leave this empty while the answer forge is none
    {%- elif forge == 'github' and not forge_url %}
    give https://github.com, or the address of your Enterprise Server
    {%- elif forge_url and not forge_url | regex_search(crew.formats.url) %}
    give a plain http or https address, with no login, query or braces{% endif %}

forge_repo:
  type: str
  help: Repository on the forge, as owner/name (empty to follow the origin remote)
  default: ""
  ask: "{{ forge_url != '' }}"
  validator: >-
    {% if forge_repo and not forge_repo | regex_search(crew.formats.repo) %}
    give owner/name{% endif %}

runner_label:
  type: str
  help: Label of the Actions runner
  default: "{{ 'ubuntu-latest' if forge == 'github' else 'docker' }}"
  ask: "{{ forge_url != '' }}"
  validator: >-
    {% if not runner_label | regex_search(crew.formats.label) %}
    use letters, digits, dots, dashes and underscores{% endif %}

forge_skip:
  type: yaml
  help: Workflows and templates that you have your own of, such as [workflows/ci.yml]
  default: []
  ask: false
  validator: "{% include 'template/answers/forge_skip.jinja' %}"

workflow_folder:
  type: str
  help: Where Forgejo reads your workflows, if that is .gitea or .github
  default: ""
  ask: false
  validator: "{% if workflow_folder not in ['', '.gitea', '.github'] %}give .gitea or .github, or nothing{% endif %}"

subfolder:
  type: bool
  help: Whether the project lies below the top of its repository, where no forge reads workflows
  default: false
  ask: false

forge_files:
  type: json
  when: false
  default: "{% include 'template/resolved/forge_files.jinja' %}"

budget:
  type: str
  help: How many subagents one unit of work may start
  choices: [lean, standard, thorough]
  default: standard

fallback_model:
  type: str
  help: Model to use while the router is down (auto for your own, empty for none)
  default: auto
  validator: >-
    {% if fallback_model not in ('', 'auto')
    and (fallback_model.startswith('omniroute/') or not fallback_model | regex_search(crew.formats.model)) %}
    give auto, PROVIDER/MODEL, or nothing{% endif %}

house:
  type: str
  help: The house file that `ocrew sync` follows, as a path or a git URL (empty for none)
  default: ""
  ask: false
  validator: >-
    {% if house | regex_search(crew.formats.control) or house | regex_search('^https?://[^/]*@|://[^/]*:[^/]*@') %}
    give a path or a git URL, with no login{% endif %}

commit_message:
  type: str
  help: Subject of sync's commits and pull requests, which may hold {version} and {house} (empty for the default)
  default: ""
  ask: false
  validator: "{% if commit_message | regex_search(crew.formats.control) %}give one line of text{% endif %}"

# `copier update` replaces a stored answer that is refused with its default, in silence.
# So each default below is the stored answer itself, which is then refused aloud.
roles:
  type: yaml
  help: Roles to add, change, rename or remove, as a list of {name, like, description, edit, prompt}
  default: "{{ roles | default([]) | to_json }}"
  ask: false
  validator: "{% include 'template/answers/roles.jinja' %}"

role_names:
  type: json
  when: false
  default: "{% include 'template/resolved/role_names.jinja' %}"

mcp:
  type: yaml
  help: MCP servers, as a list of {name, url or command, agents}
  default: "{{ mcp | default([]) | to_json }}"
  ask: false
  validator: "{% include 'template/answers/mcp.jinja' %}"

house_rules:
  type: yaml
  help: Your own permission rules, as a list of {agents, tool, pattern, action}
  default: "{{ house_rules | default([]) | to_json }}"
  ask: false
  validator: "{% include 'template/answers/house_rules.jinja' %}"

house_prompts:
  type: yaml
  help: Your own additions to the prompts, as a list of {agents, text}
  default: "{{ house_prompts | default([]) | to_json }}"
  ask: false
  validator: "{% include 'template/answers/house_prompts.jinja' %}"

house_files:
  type: yaml
  help: Your own files, such as skills and commands, as a list of {path, text}
  default: "{{ house_files | default([]) | to_json }}"
  ask: false
  validator: "{% include 'template/answers/house_files.jinja' %}"

settings:
  type: yaml
  help: Changes to the guard's settings, as a map
  default: "{{ settings | default({}) | to_json }}"
  ask: false
  validator: "{% include 'template/answers/settings.jinja' %}"

models:
  type: yaml
  help: Router targets for each tier, in failover order
  default: {}
  ask: false
  validator: "{% include 'template/answers/models.jinja' %}"

direct_models:
  type: yaml
  help: A provider/model for each tier, to work without OmniRoute
  default: {}
  ask: false
  validator: "{% include 'template/answers/direct_models.jinja' %}"

# What the templates read in place of crew.roles and the answers above.
team:
  type: json
  when: false
  default: "{% include 'template/resolved/team.jinja' %}"

holder:
  type: json
  when: false
  default: "{% include 'template/resolved/holder.jinja' %}"

resolved_rules:
  type: json
  when: false
  default: "{% include 'template/resolved/rules.jinja' %}"
