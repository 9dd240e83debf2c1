// Remembers who works in each session and which tool calls are under way, and tells the guard of each step.
import { CallOrder } from "./call_order.js"
import { report } from "./guard.js"

const BASE64_URL = /^data:[\w/+.-]+;base64,[\w+/=]*$/

/** A copy of a tool's result, in which `change` has replaced every text. Pictures stay as they are. */
function mapTexts(value, change) {
  if (typeof value === "string") return BASE64_URL.test(value) ? value : change(value)
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change))
  if (value?.constructor !== Object) return value
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapTexts(item, change)]))
}

/** The words in a message's parts, without its reasoning and tool calls. */
export function spokenText(parts) {
  const spoken = parts.filter((part) => part.type === "text")
  return spoken.map((part) => part.text).join("\n")
}

export class Sessions {
  known = new Map() // session id -> {role, parent, model, usage, working, ending, endFailed, withheld}
  calls = new Map() // session id and call id -> what `before` returned
  order = new CallOrder()
  endOfPersonsTurn // resolves once the guard has recorded the latest one

  /**
   * `describe(id)` gives OpenCode's own record of a session, `closingReply(id)` the text with which its turn
   * ended, and `listRules()` each agent's rules by name.
   */
  constructor(guard, { describe, closingReply, listRules }) {
    this.guard = guard
    this.describe = describe
    this.closingReply = closingReply
    this.listRules = listRules
  }

  /** Asks the guard for a decision under the rules that hold now. OpenCode 2 reloads them as they are saved. */
  async decide(event, fields, signal, obey) {
    this.guard.useRules(await this.listRules())
    return this.guard.ask(event, fields, signal, obey)
  }

  /** Who is acting in a session, which counts as working from now on. */
  async actor(session, role) {
    if (!this.known.has(session)) {
      const { agent, parentID } = await this.describe(session)
      if (!this.known.has(session)) this.known.set(session, { role: agent, parent: parentID, usage: {} })
    }
    const known = this.known.get(session)
    known.role = role ?? known.role
    known.working = true
    return { session, role: known.role, parent: known.parent }
  }

  working() {
    return [...this.known.keys()].filter((session) => this.known.get(session).working)
  }

  isCrew(session) {
    return this.guard.crew.roles.includes(this.known.get(session)?.role)
  }

  /** Whether the next model request must be the crew's. A session that waits for a subagent makes none. */
  onlyCrewAtWork() {
    const working = this.working()
    const waiting = working.map((session) => this.known.get(session).parent)
    const asking = working.filter((session) => !waiting.includes(session))
    return asking.length > 0 && asking.every((session) => this.isCrew(session))
  }

  /** The tools that the session's brief has no use for. */
  withheld(session) {
    return this.known.get(session)?.withheld ?? []
  }

  call(session, id) {
    return this.calls.get(`${session} ${id}`)
  }

  /** The call by which `parent` handed out this text, unless it has its subagent already. */
  delegationOf(parent, text) {
    for (const call of this.calls.values()) {
      if (call.actor.session === parent && !call.child && call.brief && text.includes(call.brief)) return call
    }
  }

  async prompt(session, role, typed, extra) {
    const text = typed.join("\n")
    await this.known.get(session)?.ending
    await this.endOfPersonsTurn
    await this.repeatFailedEnds()
    const actor = await this.actor(session, role)
    const delegation = this.delegationOf(actor.parent, text)
    const task = delegation?.args.description
    const answer = await this.decide("prompt", { ...actor, text, typed, task, ...extra })
    if (delegation) delegation.child = session
    this.known.get(session).withheld = answer.withheld
    return answer
  }

  async before(session, role, id, tool, args) {
    try {
      await this.order.admit(session, id, tool)
      return await this.openCall(session, role, id, tool, args)
    } catch (error) {
      this.order.endCall(session, id, false)
      throw error
    }
  }

  async openCall(session, role, id, tool, args) {
    const actor = await this.actor(session, role)
    const answer = await this.decide("before", { ...actor, id, tool, args })
    // Nothing follows the guard's own tools, since it runs them itself.
    if (this.guard.crew.tools.some(({ name }) => name === tool)) return { args }
    const call = { actor, id, tool, args, ...answer }
    if (tool === "task" || tool === "subagent") call.brief = call.args.prompt
    this.calls.set(`${session} ${id}`, call)
    return call
  }

  /** Returns the result with its texts as the guard allows them, and a note for the agent. */
  async after(session, id, ok, result) {
    try {
      return await this.closeCall(session, id, ok, result)
    } finally {
      this.order.endCall(session, id, ok) // only now has the guard recorded whose changes these are
    }
  }

  async closeCall(session, id, ok, result) {
    const call = this.call(session, id)
    if (!call) return { result, note: "" }
    this.calls.delete(`${session} ${id}`)
    const { actor, tool, args, memo, child } = call
    const outcome = child && !args.background ? await this.outcome(actor, child) : ""
    const texts = []
    mapTexts(result, (text) => texts.push(text))
    const answer = await this.guard.ask("after", { ...actor, id, tool, args, memo, ok, texts })
    let next = 0
    return { result: mapTexts(result, () => answer.texts[next++]), note: answer.note + outcome }
  }

  /** Ends a subagent's turn, and returns what the guard tells its parent. */
  async outcome(actor, child) {
    await this.idle(child)
    const { text } = await this.guard.ask("outcome", { ...actor, child })
    return text && `\n\n[ocrew] ${text}`
  }

  /** Runs one of the guard's own tools. */
  async tool(session, role, tool, args, signal, obey) {
    const actor = await this.actor(session, role)
    const answer = await this.decide("tool", { ...actor, tool, args }, signal, obey)
    return answer.text
  }

  async useModel(session, role, { providerID, id }) {
    this.order.endMessage(session)
    await this.actor(session, role)
    this.known.get(session).model = `${providerID}/${id}`
  }

  countTokens(session, tokens, cost) {
    const known = this.known.get(session)
    if (!known || !tokens) return
    const model = known.model ?? ""
    known.usage[model] ??= {}
    const sums = known.usage[model]
    const { input, output, reasoning, cache } = tokens
    const step = { input, output, reasoning, cache_read: cache?.read, cache_write: cache?.write, cost }
    for (const [name, value] of Object.entries(step)) sums[name] = (sums[name] ?? 0) + (value ?? 0)
  }

  /** Records the end of a session's turn, once. */
  async idle(session) {
    this.order.endMessage(session)
    const known = this.known.get(session)
    if (!known) return
    if (!known.working && !known.endFailed && !Object.keys(known.usage).length) return known.ending
    const fields = { session, role: known.role, parent: known.parent, usage: known.usage }
    known.working = false
    known.usage = {}
    known.endFailed = false
    known.ending = this.recordEnd(fields, known.ending).catch((error) => {
      known.endFailed = true
      report(error)
    })
    if (!known.parent) this.endOfPersonsTurn = known.ending
    return known.ending
  }

  async recordEnd(fields, earlierEnd) {
    await earlierEnd
    const reply = fields.parent ? await this.closingReply(fields.session).catch(report) : ""
    await this.guard.ask("idle", { ...fields, reply })
  }

  /** Until the guard has recorded a turn's end, that turn's claims keep others from its files. */
  async repeatFailedEnds() {
    for (const [session, known] of this.known) {
      if (known.endFailed && !known.working) await this.idle(session)
    }
  }

  /** OpenCode waits for this before it exits, so the last turn is on record when `opencode run` returns. */
  async endAllTurns() {
    await Promise.all([...this.known.keys()].map((session) => this.idle(session)))
  }
}
