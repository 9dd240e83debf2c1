// Short texts for OpenCode's own tools. Its long ones are paid for on every request, and some advise what the
// crew may not do: commit from the shell, trust a subagent, or never write documentation.

const DELEGATION =
  "Send a brief to a subagent and wait for its reply. Calls in one message run together. " +
  "To go on with an earlier subagent, pass the id from its result."
const SHELL =
  "Run a bash command in a sandbox, from the project's root or `workdir`. `timeout` is in milliseconds " +
  "(default 120000). Long output is cut and saved to a file. Keep scratch files in /tmp."

const SHORT_TEXTS = {
  bash: SHELL,
  shell: `${SHELL} With \`background\` it returns at once, and you are told when it ends.`,
  task: DELEGATION,
  subagent: DELEGATION,
  read:
    "Read a file, picture or folder: up to `limit` (2000) lines from line `offset`. " +
    "Each line comes after its number and `: `.",
  edit:
    "Replace `oldString`, which you have seen with read or grep. It must match exactly, with indentation and " +
    "without line numbers, and only once unless `replaceAll`.",
  write: "Create a file with its folders, or overwrite one that you have read.",
  glob: "Find files by a pattern such as `src/**/*.ts`, optionally under `path`.",
  grep:
    "Search for a regular expression; gives files, line numbers and lines. " +
    "Narrow it with `path`, or with `include` such as `*.{ts,tsx}`. Otherwise it skips the crew's own folders.",
  webfetch: "Fetch a web page, as Markdown by default. `timeout` is in seconds.",
  question:
    "Ask the person. Put the option that you recommend first; one for their own answer is added. " +
    "A `header` has up to 30 characters, a `label` up to five words.",
}

// The guard takes `model` out of a delegation, and can add the gates only to a result that is waited for.
const UNOFFERED_ARGUMENTS = { subagent: ["model", "background"] }
const SUBAGENT_LIST = /\n+Available subagents:[\s\S]*/

const TEXT = { type: "string" }
const NUMBER = { type: "integer" }

function schemaOf(required, optional) {
  return { type: "object", properties: { ...required, ...optional }, required: Object.keys(required) }
}

// OpenCode 1 does not show a plugin its own schemas as JSON, so they are written out. A test compares them.
const SCHEMAS_ON_OPENCODE_1 = {
  bash: schemaOf({ command: TEXT }, { timeout: NUMBER, workdir: TEXT }),
  task: schemaOf({ description: TEXT, prompt: TEXT, subagent_type: TEXT }, { task_id: TEXT }),
  read: schemaOf({ filePath: TEXT }, { offset: NUMBER, limit: NUMBER }),
  edit: schemaOf({ filePath: TEXT, oldString: TEXT, newString: TEXT }, { replaceAll: { type: "boolean" } }),
  write: schemaOf({ filePath: TEXT, content: TEXT }),
  glob: schemaOf({ pattern: TEXT }, { path: TEXT }),
  grep: schemaOf({ pattern: TEXT }, { path: TEXT, include: TEXT }),
}

export function shortenOnOpenCode1(name, definition) {
  definition.description = SHORT_TEXTS[name] ?? definition.description
  definition.jsonSchema = SCHEMAS_ON_OPENCODE_1[name] ?? definition.jsonSchema
}

function withoutDescriptions(schema, unoffered = []) {
  const { description: _description, ...short } = schema
  if (schema.items) short.items = withoutDescriptions(schema.items)
  if (!schema.properties) return short
  short.properties = {}
  for (const [name, property] of Object.entries(schema.properties)) {
    if (!unoffered.includes(name)) short.properties[name] = withoutDescriptions(property)
  }
  return short
}

export function shortenOnOpenCode2(name, tool) {
  if (!SHORT_TEXTS[name]) return
  tool.description = SHORT_TEXTS[name] + (SUBAGENT_LIST.exec(tool.description)?.[0] ?? "")
  tool.input = withoutDescriptions(tool.input, UNOFFERED_ARGUMENTS[name])
}

const SKILL_LIST = /Skills provide specialized instructions[\s\S]*?<\/available_skills>\n*/
const SKILL = /<skill>[\s\S]*?<\/skill>/g
const OPENCODES_OWN_SKILL = /<location>&lt;built-in&gt;|<id>(opencode|report)<\/id>[\s\S]*opencode/i

/** OpenCode's own skills are about configuring it, which no role may. With no others, their list is waste. */
export function withoutIdleSkills(system) {
  const skills = SKILL_LIST.exec(system)?.[0].match(SKILL) ?? []
  return skills.every((skill) => OPENCODES_OWN_SKILL.test(skill)) ? system.replace(SKILL_LIST, "") : system
}

// What OpenCode says of the model and the environment that a role has no use for. The folder, the platform and the
// date stay. The shell tool's text says where scratch files go.
const NEEDLESS_LINES = [
  /^You are powered by the model named .*\n/m,
  /^# Your Model\n(- .*(\n|$))+/m,
  /^Here is some useful information about the environment.*\n/m,
  /^ {2}Is directory a git repo: yes\n/m,
  /^ {2}Prefer \S+ over generic system temporary directories.*\n/m,
]
const ROOT_AS_WORKING_DIRECTORY = /^( {2}Working directory: (.*)\n) {2}Workspace root folder: \2\n/m

export function withShortEnvironment(system) {
  let text = system.replace(ROOT_AS_WORKING_DIRECTORY, "$1")
  for (const line of NEEDLESS_LINES) text = text.replace(line, "")
  return text
}
