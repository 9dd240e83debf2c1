// The bridge from OpenCode 1's hooks to the guard.
import { CLOSED, report } from "./guard.js"
import { spokenText } from "./sessions.js"
import { hostOnOpenCode1 } from "./subagents.js"
import { trimmingOnOpenCode1 } from "./trimming.js"
import { capsOnOpenCode1, SessionsWithCaps } from "./turn_caps.js"

const HOUSEKEEPING_AGENTS = ["title", "summary", "compaction"]

/** A plugin has one hook of each name, so a hook that is there already runs before the added one. */
export function addHooks(hooks, added) {
  for (const [name, hook] of Object.entries(added)) {
    const earlier = hooks[name]
    hooks[name] = hook
    if (!earlier) continue
    hooks[name] = async (...args) => {
      await earlier(...args)
      await hook(...args)
    }
  }
}

// OpenCode 1 matches paths from the top of the repository; the agents' rules count from the project.
function fromTop(rules, prefix) {
  if (typeof rules !== "object") return rules
  const moved = {}
  for (const [pattern, action] of Object.entries(rules)) {
    const stays = /^[*/~$]/.test(pattern) || pattern.startsWith(prefix)
    moved[stays ? pattern : prefix + pattern] = action
  }
  return moved
}

// A call to a tool that was not offered becomes one to the tool `invalid`, which reaches the guard only if allowed.
function allowInvalid(holder) {
  const { invalid: _earlier, ...others } = holder.permission ?? {}
  holder.permission = { ...others, invalid: "allow" } // the last rule wins
}

function switchCrewOn(config, crew) {
  allowInvalid(config)
  config.shell = crew.shell
  for (const [name, agent] of Object.entries(config.agent ?? {})) {
    if (crew.roles.includes(name) && agent.steps === 1) delete agent.steps
    allowInvalid(agent)
    for (const key of ["read", "edit", "read *", "edit *"]) {
      if (agent.permission[key]) agent.permission[key] = fromTop(agent.permission[key], crew.prefix)
    }
  }
  const router = config.provider?.omniroute?.options
  if (router?.baseURL === CLOSED) router.baseURL = crew.router
}

function crewToolHooks(tools, sessions) {
  const tool = {}
  for (const { name, description, input } of tools) {
    const execute = async (args, { sessionID, agent, abort, ask }) => {
      const output = await sessions.tool(sessionID, agent, name, args, abort, ask)
      return { title: output.split("\n", 1)[0], output } // `opencode run` prints the title
    }
    tool[name] = { description, args: input.properties, execute }
  }
  return {
    tool,
    async "tool.definition"({ toolID }, definition) {
      // Otherwise every argument is declared as required.
      definition.jsonSchema = tools.find(({ name }) => name === toolID)?.input ?? definition.jsonSchema
    },
  }
}

function promptHooks(sessions) {
  const commands = new Map() // session id -> the command that its next message comes from
  const textsOf = (parts) => parts.map((part) => part.text)
  return {
    async "command.execute.before"({ sessionID, command }) {
      commands.set(sessionID, command)
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      const command = commands.get(sessionID) ?? ""
      commands.delete(sessionID)
      await sessions.actor(sessionID, message.agent)
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      if (!typed.length) return
      const attached = parts.filter((part) => part.type === "text" && part.synthetic)
      const extra = { command, attached: textsOf(attached) }
      const answer = await sessions.prompt(sessionID, message.agent, textsOf(typed), extra)
      for (const [index, part] of typed.entries()) part.text = answer.typed[index]
      for (const [index, part] of attached.entries()) part.text = answer.attached[index]
      if (!answer.add) return
      // A synthetic part reaches the model, and stays out of what the person sees and edits.
      const last = parts.at(-1) // parts are ordered by id
      const ids = { id: `${last.id}x`, sessionID, messageID: last.messageID }
      parts.push({ ...ids, type: "text", text: answer.add, synthetic: true })
    },
    async "chat.params"({ sessionID, agent, model }) {
      if (!HOUSEKEEPING_AGENTS.includes(agent)) await sessions.useModel(sessionID, agent, model)
    },
  }
}

function callHooks(sessions) {
  return {
    async "tool.execute.before"({ sessionID, callID, tool }, { args }) {
      const call = await sessions.before(sessionID, undefined, callID, tool, args)
      Object.assign(args, call.args)
    },
    async "shell.env"({ sessionID, callID }, { env }) {
      env.OCREW_LAUNCH = sessions.call(sessionID, callID)?.launch ?? ""
    },
    async "tool.execute.after"({ sessionID, callID }, output) {
      if (!output) return
      const { result, note } = await sessions.after(sessionID, callID, true, { ...output })
      Object.assign(output, result)
      if (typeof output.output === "string") output.output += note
    },
    async event({ event: { type, properties } }) {
      const part = type === "message.part.updated" ? properties.part : {}
      if (part.type === "step-finish") sessions.countTokens(part.sessionID, part.tokens, part.cost)
      if (part.state?.status === "error") {
        await sessions.after(part.sessionID, part.callID, false).catch(report)
      }
      if (type === "session.idle") await sessions.idle(properties.sessionID).catch(report)
    },
  }
}

export function bridgeOnOpenCode1(guard, { client }) {
  let rules // OpenCode 1 reads the agents once, and cannot list them while it loads its plugins
  const sessions = new SessionsWithCaps(guard, hostOnOpenCode1(client), {
    describe: async (id) => (await client.session.get({ path: { id } })).data,
    async closingReply(id) {
      const last = (await client.session.messages({ path: { id }, query: { limit: 1 } })).data.at(-1)
      return last?.info.role === "assistant" && !last.info.error ? spokenText(last.parts) : ""
    },
    async listRules() {
      rules ??= Object.fromEntries((await client.app.agents()).data.map((one) => [one.name, one.permission]))
      return rules
    },
  })
  const hooks = {
    config: async (config) => switchCrewOn(config, guard.crew),
    dispose: () => sessions.endAllTurns(),
    ...crewToolHooks(guard.crew.tools, sessions),
    ...promptHooks(sessions),
    ...callHooks(sessions),
  }
  addHooks(hooks, trimmingOnOpenCode1(sessions))
  addHooks(hooks, capsOnOpenCode1(client, sessions))
  return hooks
}
