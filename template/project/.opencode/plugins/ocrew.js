// The bridge from OpenCode 1 (`server`) and 2 (`setup`) to the guard in .ocrew/guard. It holds no policy.
// opencode.json ships with the crew switched off, and only this file switches it on, once the guard has
// answered. `ocrew sync` replaces this file whole. OpenCode 1 skips a plugin that has a second export.
import { spawn, spawnSync } from "node:child_process"
import { randomUUID } from "node:crypto"
import { existsSync, realpathSync } from "node:fs"
import path from "node:path"
import { fileURLToPath } from "node:url"

const CLOSED = "ocrew-guard-not-loaded"
const SECONDS_TO_DECIDE = 120
const MCP_WAIT = { tries: 50, milliseconds: 100 }
const guarded = (globalThis[Symbol.for("ocrew.guard")] ??= new Set())

// In a worktree nested inside another, OpenCode 2 may load the outer one's copy of this file.
function findRoot(directory) {
  for (let folder = directory; folder !== path.dirname(folder); folder = path.dirname(folder)) {
    if (existsSync(path.join(folder, ".opencode/plugins/ocrew.js"))) return realpathSync(folder)
  }
  return path.resolve(path.dirname(fileURLToPath(import.meta.url)), "../..")
}

function broken(cause) {
  const lastLines = String(cause).trim().split("\n").slice(-3).join("\n")
  return new Error(`[ocrew] The guard is not working, so the crew may not. Run \`ocrew doctor\`.\n${lastLines}`)
}

function answerOf({ status, stdout, stderr, error }) {
  if (status !== 0) throw broken(error?.message || stderr || "It was stopped before it answered.")
  const answer = JSON.parse(stdout)
  if (answer.refuse) throw new Error(`[ocrew] ${answer.refuse}`)
  return answer
}

class Guard {
  sessions = new Map() // id -> {role, parent, model, usage, working}
  calls = new Map() // session and call id -> what `before` returned
  python = "python3"

  constructor(line, directory, describeSession) {
    Object.assign(this, { line, directory, describeSession, root: findRoot(directory) })
  }

  async start() {
    Object.assign(this, await this.ask("start"))
    guarded.add(this.root)
  }

  process(event, fields) {
    const { line, directory, bwrap, root } = this
    const input = JSON.stringify({ event, line, directory, bwrap, pid: process.pid, ...fields })
    const timeout = event === "tool" ? undefined : SECONDS_TO_DECIDE * 1000
    return { input, args: ["-I", "-S", path.join(root, ".ocrew/guard"), "event"], options: { cwd: root, timeout } }
  }

  async ask(event, fields, signal) {
    const { input, args, options } = this.process(event, fields)
    const child = spawn(this.python, args, { ...options, signal })
    const read = (stream) => {
      const chunks = []
      stream?.on("data", (chunk) => chunks.push(chunk))
      return () => Buffer.concat(chunks).toString()
    }
    const [stdout, stderr] = [read(child.stdout), read(child.stderr)]
    const ending = await new Promise((resolve) => {
      child.on("error", (error) => resolve({ error })).on("close", (status) => resolve({ status }))
      child.stdin?.on("error", () => {}).end(input)
    })
    return answerOf({ ...ending, stdout: stdout(), stderr: stderr() })
  }

  async actor(session, role) {
    if (!this.sessions.has(session)) {
      const { agent, parentID } = await this.describeSession(session)
      if (!this.sessions.has(session)) this.sessions.set(session, { role: agent, parent: parentID, usage: {} })
    }
    const known = this.sessions.get(session)
    known.role = role ?? known.role
    known.working = true
    return { session, role: known.role, parent: known.parent }
  }

  async prompt(session, role, typed, extra) {
    const text = typed.join("\n")
    await this.sessions.get(session)?.ending
    const actor = await this.actor(session, role)
    const delegation = [...this.calls.values()].find(
      (call) => call.actor.session === actor.parent && !call.child && call.brief && text.includes(call.brief),
    )
    const answer = await this.ask("prompt", { ...actor, text, typed, task: delegation?.args.description, ...extra })
    if (delegation) delegation.child = session
    return answer
  }

  async before(session, role, id, tool, args) {
    const actor = await this.actor(session, role)
    if (this.tools.some(({ name }) => name === tool)) return { args } // these go to the guard anyway
    const call = { actor, id, tool, args, ...(await this.ask("before", { ...actor, id, tool, args })) }
    if (tool === "task" || tool === "subagent") call.brief = call.args.prompt
    this.calls.set(`${session} ${id}`, call)
    return call
  }

  // Returns the result with its texts as the guard allows them, and a note for the agent.
  async after(session, id, ok, result) {
    const call = this.calls.get(`${session} ${id}`)
    if (!call) return { result, note: "" }
    this.calls.delete(`${session} ${id}`)
    const { actor, tool, args, memo, child } = call
    if (child && !args.background) await this.idle(child)
    const texts = []
    mapTexts(result, (text) => texts.push(text))
    const answer = await this.ask("after", { ...actor, id, tool, args, memo, ok, texts })
    let next = 0
    return { result: mapTexts(result, () => answer.texts[next++]), note: answer.note }
  }

  async tool(session, role, tool, args, signal) {
    return (await this.ask("tool", { ...(await this.actor(session, role)), tool, args }, signal)).text
  }

  count(session, tokens) {
    const known = this.sessions.get(session)
    if (!known || !tokens) return
    const sums = (known.usage[known.model ?? ""] ??= {})
    const { input, output, reasoning, cache } = tokens
    const step = { input, output, reasoning, cache_read: cache?.read, cache_write: cache?.write }
    for (const [name, value] of Object.entries(step)) sums[name] = (sums[name] ?? 0) + (value ?? 0)
  }

  async idle(session) {
    const known = this.sessions.get(session)
    if (!known || (!known.working && !Object.keys(known.usage).length)) return known?.ending
    const fields = { session, role: known.role, parent: known.parent, usage: known.usage }
    Object.assign(known, { working: false, usage: {} })
    if (known.parent) return (known.ending = Promise.resolve(known.ending).then(() => this.ask("idle", fields)).catch(report))
    // `opencode run` exits as soon as the person's session is idle, and awaits no plugin.
    const { input, args, options } = this.process("idle", fields)
    answerOf(spawnSync(this.python, args, { ...options, input, encoding: "utf8" }))
  }
}

function report(error) {
  console.error(error.message)
}

function mapTexts(value, change) {
  if (typeof value === "string") return /^data:[\w/+.-]+;base64,[\w+/=]*$/.test(value) ? value : change(value)
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change))
  if (value?.constructor !== Object) return value
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapTexts(item, change)]))
}

// OpenCode 1 matches paths from the top of the repository; the agents' rules count from the project.
function fromTop(rules, prefix) {
  if (typeof rules !== "object") return rules
  const moved = (pattern) => (/^[*/~$]/.test(pattern) || pattern.startsWith(prefix) ? pattern : prefix + pattern)
  return Object.fromEntries(Object.entries(rules).map(([pattern, action]) => [moved(pattern), action]))
}

async function server({ client, directory }) {
  const guard = new Guard(1, directory, async (id) => (await client.session.get({ path: { id } })).data)
  try {
    await guard.start()
  } catch (error) {
    const refuse = async () => {
      report(error)
      throw error
    }
    return { "chat.message": refuse, "tool.execute.before": refuse }
  }
  const commands = new Map()
  const tool = ({ name, description, input }) => ({
    description,
    args: input.properties,
    execute: (args, { sessionID, agent, abort }) => guard.tool(sessionID, agent, name, args, abort),
  })
  return {
    tool: Object.fromEntries(guard.tools.map((spec) => [spec.name, tool(spec)])),
    async "tool.definition"({ toolID }, definition) {
      // Otherwise every argument is declared as required.
      definition.jsonSchema = guard.tools.find(({ name }) => name === toolID)?.input ?? definition.jsonSchema
    },
    async config(config) {
      config.shell = guard.shell
      for (const [name, agent] of Object.entries(config.agent ?? {})) {
        if (guard.roles.includes(name) && agent.steps === 1) delete agent.steps
        for (const key of ["read", "edit"]) {
          if (agent.permission?.[key]) agent.permission[key] = fromTop(agent.permission[key], guard.prefix)
        }
      }
      const router = config.provider?.omniroute?.options
      if (router?.baseURL === CLOSED) router.baseURL = guard.router
      if (config.enabled_providers?.includes(CLOSED)) delete config.enabled_providers
    },
    async "command.execute.before"({ sessionID, command }) {
      commands.set(sessionID, command)
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      const command = commands.get(sessionID) ?? ""
      commands.delete(sessionID)
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      await guard.actor(sessionID, message.agent)
      if (!typed.length) return
      const attached = parts.filter((part) => part.type === "text" && part.synthetic)
      const texts = (some) => some.map((part) => part.text)
      const answer = await guard.prompt(sessionID, message.agent, texts(typed), { command, attached: texts(attached) })
      typed.forEach((part, index) => (part.text = answer.typed[index]))
      attached.forEach((part, index) => (part.text = answer.attached[index]))
      // A synthetic part reaches the model, and stays out of what the person sees and edits.
      const last = parts.at(-1) // parts are ordered by id
      const ids = { id: `${last.id}x`, sessionID, messageID: last.messageID }
      if (answer.add) parts.push({ ...ids, type: "text", text: answer.add, synthetic: true })
    },
    async "chat.params"({ sessionID, agent, model }) {
      if (["title", "summary", "compaction"].includes(agent)) return
      await guard.actor(sessionID, agent)
      guard.sessions.get(sessionID).model = `${model.providerID}/${model.id}`
    },
    async "tool.execute.before"({ sessionID, callID, tool }, { args }) {
      Object.assign(args, (await guard.before(sessionID, undefined, callID, tool, args)).args)
    },
    async "shell.env"({ sessionID, callID }, { env }) {
      env.OCREW_LAUNCH = guard.calls.get(`${sessionID} ${callID}`)?.launch ?? ""
    },
    async "tool.execute.after"({ sessionID, callID }, output) {
      if (!output) return
      const { result, note } = await guard.after(sessionID, callID, true, { ...output })
      Object.assign(output, result)
      if (typeof output.output === "string") output.output += note
    },
    async event({ event: { type, properties } }) {
      const part = type === "message.part.updated" ? properties.part : {}
      if (part.type === "step-finish") guard.count(part.sessionID, part.tokens)
      if (part.state?.status === "error") await guard.after(part.sessionID, part.callID, false).catch(report)
      if (type === "session.idle") await guard.idle(properties.sessionID).catch(report)
    },
  }
}

async function setup(ctx) {
  if (!ctx.tool?.hook) return // OpenCode 1 calls this too, with a smaller context
  const guard = new Guard(2, ctx.location.directory, (sessionID) => ctx.session.get({ sessionID }))
  try {
    await guard.start()
  } catch (error) {
    const refuse = () => Promise.reject(error)
    await ctx.session.hook("model.request", refuse)
    await ctx.tool.hook("execute.before", refuse)
    return
  }
  await ctx.tool.transform((tools) => {
    for (const spec of guard.tools) {
      const execute = async (args, { sessionID, agent, signal }) => ({
        content: await guard.tool(sessionID, agent, spec.name, args, signal),
      })
      tools.add({ ...spec, options: { codemode: false }, execute })
    }
  })

  // The shell hook is told neither session nor agent, so a comment line carries the call there.
  const tag = `#${randomUUID()} `
  await ctx.tool.hook("execute.before", async (call) => {
    const { args, launch } = await guard.before(call.sessionID, call.agent, call.id, call.tool, call.input)
    call.input = launch ? { ...args, command: `${tag}${call.sessionID} ${call.id}\n${args.command}` } : args
  })
  await ctx.shell.hook("create.before", (shell) => {
    if (!shell.command.startsWith(tag)) return // typed by the person
    const end = shell.command.indexOf("\n")
    shell.env.OCREW_LAUNCH = guard.calls.get(shell.command.slice(tag.length, end)).launch
    shell.command = shell.command.slice(end + 1)
    shell.shell = guard.shell
  })
  await ctx.tool.hook("execute.after", async (call) => {
    const ok = call.status === "completed"
    const { result, note } = await guard.after(call.sessionID, call.id, ok, ok ? call.result : undefined)
    if (!ok) return
    const text = typeof result.content === "string" ? [{ type: "text", text: result.content }] : result.content
    call.result = note ? { ...result, content: [...(text ?? []), { type: "text", text: note }] } : result
  })

  const watching = new AbortController()
  const watch = async () => {
    for await (const { type, data } of ctx.event.subscribe({ signal: watching.signal })) {
      if (type === "session.step.ended") guard.count(data.sessionID, data.tokens)
      if (/^session\.execution\.(?!started)/.test(type)) guard.idle(data.sessionID).catch(report)
    }
  }
  watch().catch((error) => watching.signal.aborted || report(error))

  let opened
  const open = async () => {
    // Registered at setup, this would run before the configuration's own transform and be undone by it.
    await ctx.agent.transform((agents) => {
      for (const role of guard.roles) {
        if (agents.get(role)?.steps === 1) agents.update(role, (agent) => delete agent.steps)
      }
    })
    // The first model request can otherwise go out before the forge's tools exist.
    for (let tries = 0; tries < MCP_WAIT.tries; tries++) {
      const status = (await ctx.mcp.list()).data.find(({ name }) => name === "forge")?.status.status
      const listed = async () => (await ctx.tool.list()).some(({ id }) => id.startsWith("forge_"))
      if (status !== "pending" && (status !== "connected" || (await listed()))) break
      await new Promise((resolve) => setTimeout(resolve, MCP_WAIT.milliseconds))
    }
  }
  await ctx.session.hook("prompt", async ({ sessionID, prompt }) => {
    await (opened ??= open())
    // A session has no agent until one is chosen, and the list begins with the default.
    const agent = (await ctx.session.get({ sessionID })).agent ?? (await ctx.agent.list()).data[0]?.id
    const pathOf = ({ uri, name }) => (uri.startsWith("file:") ? fileURLToPath(uri) : name)
    const files = (prompt.files ?? []).map(pathOf).filter(Boolean)
    const { typed, add, detach } = await guard.prompt(sessionID, agent, [prompt.text], { files })
    if (detach.length) prompt.files = prompt.files.filter((file) => !detach.includes(pathOf(file)))
    prompt.text = typed[0]
    if (add) await ctx.session.synthetic({ sessionID, text: add, resume: false })
  })
  await ctx.session.hook("model.request", async (request) => {
    if (request.kind === "primary") {
      await guard.actor(request.sessionID, request.agent)
      guard.sessions.get(request.sessionID).model = `${request.model.providerID}/${request.model.id}`
    }
    if (request.model.providerID === "omniroute" && request.baseURL === CLOSED) request.baseURL = guard.router
  })
  // This file was deleted or replaced. A step that is under way would go on without the hooks above.
  return async () => {
    watching.abort()
    const working = [...guard.sessions].filter(([, known]) => known.working)
    await Promise.allSettled(working.map(([sessionID]) => ctx.session.interrupt({ sessionID })))
  }
}

export default { id: "ocrew.guard", server, setup }
