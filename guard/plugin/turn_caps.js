// Measures each turn, tells the guard how far it has come, and ends it when the guard says that a cap is reached.
import { report } from "./guard.js"
import { tellOnOpenCode1 } from "./models.js"
import { SessionsWithJobs } from "./subagents.js"

const SECONDS_BETWEEN_REPORTS = 5
const NO_CAPS = { tokens: Infinity, seconds: Infinity, repeats: Infinity }
// Calls that change nothing, so that a call which failed before them will fail again.
const LOOKING = ["read", "grep", "glob", "list", "lsp", "skill", "todowrite", "webfetch", "websearch"]

/** What one turn has used. */
class Meter {
  tokens = 0
  seconds = 0
  failures = new Map() // a call -> how often it has failed since something last changed
  mostRepeated = { tool: "", repeats: 0 }
  questions = new Set() // what the person has been asked and has not answered
  allowed = NO_CAPS // the readings at which the turn ends, as the guard last said
  nextReport = 0 // in seconds
  checking // the report that is on its way
  wasCutShort = false
  stop = "" // the guard's reason for ending the turn
  notices = [] // why subagents of this turn were cut short, which OpenCode reports only as "cancelled"

  count(tool, args, ok) {
    if (ok) {
      if (LOOKING.includes(tool)) return
      this.failures.clear()
      this.mostRepeated = { tool: "", repeats: 0 }
      return
    }
    const { description: _description, ...meant } = args ?? {}
    const call = JSON.stringify([tool, meant])
    const repeats = (this.failures.get(call) ?? 0) + 1
    this.failures.set(call, repeats)
    if (repeats > this.mostRepeated.repeats) this.mostRepeated = { tool, repeats }
  }

  isDue() {
    return this.seconds >= this.nextReport || this.isOverAllowance()
  }

  isOverAllowance() {
    const { tokens, seconds, repeats } = this.allowed
    return this.tokens >= tokens || this.seconds >= seconds || this.mostRepeated.repeats >= repeats
  }
}

/** A command that exits with an error is a call that succeeded, to OpenCode. */
const exitedBadly = (result) => result?.metadata?.exit !== undefined && result.metadata.exit !== 0

export class SessionsWithCaps extends SessionsWithJobs {
  meters = new Map() // by session id, for the turns under way

  meter(session) {
    if (!this.meters.has(session)) this.meters.set(session, new Meter())
    // Ticks are counted, and not the clock, so that a computer that slept has used no time.
    this.ticking ??= setInterval(() => this.tick(), 1000).unref()
    return this.meters.get(session)
  }

  tick() {
    const parents = this.working().map((session) => this.known.get(session).parent)
    for (const [session, meter] of this.meters) {
      if (meter.questions.size || parents.includes(session)) continue
      meter.seconds++
      if (meter.stop || meter.seconds >= meter.allowed.seconds) this.cutShort(session, meter).catch(report)
    }
  }

  /** A model or a command that hangs never comes to the next request, where a turn is otherwise ended. */
  async cutShort(session, meter) {
    await this.check(session, meter)
    if (!meter.stop || this.meters.get(session) !== meter) return
    const isNews = !meter.wasCutShort
    meter.wasCutShort = true
    const { parent } = this.known.get(session)
    if (isNews && !this.jobs.has(session)) this.meters.get(parent)?.notices.push(`[ocrew] ${meter.stop}`)
    await this.host.abort(session)
    if (isNews && !parent) await this.tellPerson(`[ocrew] ${meter.stop}`, session)
  }

  noticesFor(session) {
    return this.meters.get(session)?.notices ?? []
  }

  async check(session, meter) {
    if (meter.stop || !meter.isDue()) return
    meter.checking ??= this.tellGuard(session, meter).finally(() => {
      meter.checking = undefined
    })
    await meter.checking
  }

  async tellGuard(session, meter) {
    const known = this.known.get(session)
    const { role, parent, usage } = known
    const { tokens, seconds, mostRepeated } = meter
    known.usage = {}
    const readings = { usage, tokens, seconds, call: mostRepeated.tool, repeats: mostRepeated.repeats }
    const { stop, allowed } = await this.guard
      .ask("meter", { session, role, parent, ...readings })
      .catch((error) => {
        // A guard that is down refuses every call, and its last word on the caps still holds.
        if (!Object.keys(known.usage).length) known.usage = usage
        const stop = meter.isOverAllowance() ? error.message.replace("[ocrew] ", "") : ""
        return { stop, allowed: meter.allowed }
      })
    meter.stop = stop
    meter.allowed = allowed ?? NO_CAPS
    meter.nextReport = seconds + SECONDS_BETWEEN_REPORTS
    if (stop && this.jobs.has(session)) this.jobs.get(session).cappedBy = stop
  }

  /** An error before a model request ends the turn on both versions, and shows the reason. */
  async useModel(session, role, model) {
    await super.useModel(session, role, model)
    const meter = this.meter(session)
    meter.questions.clear() // also those that OpenCode withdrew in silence
    await this.check(session, meter)
    if (meter.stop) throw new Error(`[ocrew] ${meter.stop}`)
  }

  countTokens(session, tokens, cost) {
    super.countTokens(session, tokens, cost)
    const meter = this.meters.get(session)
    if (!meter || !tokens) return
    const { input = 0, output = 0, reasoning = 0, cache } = tokens
    meter.tokens += input + output + reasoning + (cache?.read ?? 0) + (cache?.write ?? 0)
  }

  /** Takes OpenCode's events, since a wait for the person's permission is no time at work. */
  notePermission(type, data) {
    const { sessionID, id, requestID } = data ?? {}
    if (type === "permission.asked") this.meters.get(sessionID)?.questions.add(id)
    if (type === "permission.replied") this.meters.get(sessionID)?.questions.delete(requestID)
  }

  async before(session, role, id, tool, args) {
    const meter = this.meters.get(session)
    try {
      const call = await super.before(session, role, id, tool, args)
      if (tool === "question") meter?.questions.add(id)
      return call
    } catch (error) {
      meter?.count(tool, args, false)
      throw error
    }
  }

  async after(session, id, ok, result) {
    const call = this.call(session, id)
    const meter = this.meters.get(session)
    meter?.questions.delete(id)
    if (call) meter?.count(call.tool, call.args, ok && !exitedBadly(result))
    return super.after(session, id, ok, result)
  }

  async tool(session, role, tool, args, ...more) {
    let ok = false
    try {
      const text = await super.tool(session, role, tool, args, ...more)
      ok = !text.startsWith("Tests failed")
      return text
    } finally {
      this.meters.get(session)?.count(tool, args, ok)
    }
  }

  async idle(session) {
    if (!this.jobs.has(session)) this.meters.delete(session)
    return super.idle(session)
  }
}

export function capsOnOpenCode1(client, sessions) {
  sessions.tellPerson = (text) => tellOnOpenCode1(client, text)
  return {
    event: async ({ event }) => sessions.notePermission(event.type, event.properties),
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      system.push(...sessions.noticesFor(sessionID))
    },
  }
}

export function capsOnOpenCode2(ctx, sessions) {
  sessions.tellPerson = (text, sessionID) => ctx.session.synthetic({ sessionID, text, resume: false })
  return ctx.session.hook("context", ({ sessionID, system }) => {
    for (const text of sessions.noticesFor(sessionID)) system.push({ type: "text", text })
  })
}
