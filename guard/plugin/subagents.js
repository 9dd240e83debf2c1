// Starts subagents on the guard's orders, during a call of crew_change, crew_plan or crew_run.
// ocrew_guard/scheduling/link.py describes the orders and the news that answer them.
import timers from "node:timers/promises"
import { report } from "./guard.js"
import { tellOnOpenCode1 } from "./models.js"
import { modelNamed } from "./offer.js"
import { spokenText } from "./sessions.js"
import { SessionsWithShortTools } from "./short_tools.js"

const MILLISECONDS_BETWEEN_ABORTS = 500

// For each value of a job's `ends_with`: whether a call that succeeded was the one that ends it.
const IS_LAST_CALL = {
  verdict: (tool, args) => tool === "crew_review" && args.verdict,
  commit: (tool, args) => tool === "crew_git" && args.action === "commit" && !args.paths?.length,
  vote: (tool) => tool === "crew_vote",
  result: (tool) => tool === "crew_result",
}

const reasonOf = (error) => String(error?.message ?? error).replace(/^\[ocrew\] /, "")

/** One call of a tool that gives orders. */
class Run {
  jobs = new Map() // by the job's number
  underWay = new Set() // the orders that are being carried out

  /** `lead` is the caller: its session, its role, and on OpenCode 1 its way to ask for a permission. */
  constructor(sessions, lead) {
    this.sessions = sessions
    this.host = sessions.host
    this.lead = lead
  }

  obey(order, send) {
    const tell = (news, more) => send({ news, job: order.job, ...more })
    const job = this.jobs.get(order.job)
    if (order.order === "accept") return job.handedIn.resolve(order.text)
    if (order.order === "reject") return job.handedIn.reject(new Error(`[ocrew] ${order.text}`))
    const actions = {
      open: () => this.open(order, tell),
      prompt: () => this.prompt(job, order.text),
      close: () => this.close(order.job).then(() => tell("closed")),
    }
    const work = actions[order.order]().finally(() => this.underWay.delete(work))
    this.underWay.add(work)
  }

  async open(order, tell) {
    const { role, text: title, ends_with: endsWith, withheld } = order
    const job = { role, title, endsWith, withheld, tell }
    if (order.model) job.model = modelNamed(order.model)
    try {
      await this.host.requireMayDelegate(this.lead, role)
      if (await this.sessions.exists(order.session)) job.session = order.session
      else job.session = await this.host.create(this.lead, job, `${title} (@${role} subagent)`)
      this.jobs.set(order.job, job)
      this.sessions.jobs.set(job.session, job)
      tell("opened", { text: job.session })
    } catch (error) {
      tell("refused", { text: reasonOf(error) })
    }
  }

  async prompt(job, text) {
    job.busy = true
    try {
      const reply = await this.host.prompt(job, text)
      job.tell("replied", { text: job.report ?? reply })
    } catch (error) {
      if (job.report) job.tell("replied", { text: job.report })
      // OpenCode turns the guard's refusal into a bare server error.
      else if (job.refusal) job.tell("refused", { text: reasonOf(job.refusal) })
      else job.tell("failed", { text: reasonOf(job.cappedBy ?? error) })
    }
    job.busy = false
  }

  async close(number) {
    const job = this.jobs.get(number)
    if (!job) return
    this.jobs.delete(number)
    this.sessions.jobs.delete(job.session)
    await this.sessions.idle(job.session).catch(report)
  }

  /** However the call ends, no subagent of it goes on. */
  async end() {
    for (const job of this.jobs.values()) {
      job.stopped = true
      job.handedIn?.reject(new Error("[ocrew] The run was stopped."))
    }
    // A turn that has not quite begun misses an abort, so they are repeated.
    while (this.underWay.size) {
      const busy = [...this.jobs.values()].filter((job) => job.busy)
      await Promise.allSettled(busy.map((job) => this.host.abort(job.session)))
      await Promise.race([Promise.allSettled(this.underWay), timers.setTimeout(MILLISECONDS_BETWEEN_ABORTS)])
    }
    await Promise.all([...this.jobs.keys()].map((number) => this.close(number)))
  }
}

/** To the guard a job is one turn, from its brief to the order to close it, even if it needs a reminder. */
export class SessionsWithJobs extends SessionsWithShortTools {
  jobs = new Map() // by session id

  constructor(guard, host, access) {
    super(guard, access)
    this.host = host
  }

  async tool(session, role, tool, args, signal, askPermission) {
    const job = this.jobs.get(session)
    const run = new Run(this, { session, role, askPermission })
    let text
    try {
      if (job && tool === "crew_result") text = await this.handIn(job, args.value)
      else text = await super.tool(session, role, tool, args, signal, (order, send) => run.obey(order, send))
    } finally {
      await run.end()
    }
    if (job?.endsWith && IS_LAST_CALL[job.endsWith](tool, args)) job.report = `DONE: ${text}`
    return text
  }

  /** A job that has made its last call is stopped here, since the next request would only say "done". */
  async useModel(session, role, model) {
    if (!this.jobs.get(session)?.report) return super.useModel(session, role, model)
    await this.host.abort(session)
    throw new Error("[ocrew] The job is done.")
  }

  withheld(session) {
    return [...super.withheld(session), ...(this.jobs.get(session)?.withheld ?? [])]
  }

  /** The person may have deleted a session that the guard remembers. */
  async exists(session) {
    return Boolean(session && (await this.describe(session).catch(() => false)))
  }

  /** One value at a time, since the guard's answer does not say which value it is about. */
  handIn(job, value) {
    const send = () =>
      new Promise((resolve, reject) => {
        if (job.stopped) throw new Error("[ocrew] The run was stopped.")
        job.handedIn = { resolve, reject }
        job.tell("handed_in", { value })
      })
    job.handingIn = Promise.resolve(job.handingIn).then(send, send)
    return job.handingIn
  }

  async prompt(session, role, typed, extra) {
    const job = this.jobs.get(session)
    if (!job) return super.prompt(session, role, typed, extra)
    if (job.stopped) throw new Error("[ocrew] The run was stopped.")
    if (job.briefed) return { typed, attached: extra.attached, detach: [], add: "" }
    job.briefed = true
    try {
      return await super.prompt(session, role, typed, {
        ...extra,
        task: job.title,
        wants_result: job.endsWith === "result",
      })
    } catch (error) {
      job.refusal = error
      throw error
    }
  }

  async idle(session) {
    if (!this.jobs.has(session)) return super.idle(session)
  }
}

// OpenCode applies the lead's right to delegate only in its own tool, so a run asks for it itself.

export function hostOnOpenCode1(client) {
  return {
    async requireMayDelegate(lead, role) {
      await lead.askPermission({ permission: "task", patterns: [role], always: [], metadata: {} })
    },
    async create(lead, job, title) {
      // OpenCode 1 shows only the subagents of its own tool, so a long run would seem to hang.
      await tellOnOpenCode1(client, `${job.role}: ${job.title}`, "info")
      return (await client.session.create({ body: { parentID: lead.session, title } })).data.id
    },
    async prompt({ session, role, model }, text) {
      const body = { agent: role, parts: [{ type: "text", text }] }
      if (model) body.model = { providerID: model.providerID, modelID: model.id }
      const { data, error } = await client.session.prompt({ path: { id: session }, body })
      const failure = error ?? data.info.error
      if (failure) throw new Error(failure.data?.message ?? failure.name)
      return spokenText(data.parts)
    },
    abort: (id) => client.session.abort({ path: { id } }),
  }
}

export function hostOnOpenCode2(ctx) {
  return {
    async requireMayDelegate({ session: sessionID, role: agent }, role) {
      await ctx.permission.assert({ sessionID, agent, action: "subagent", resources: [role] })
    },
    async create(lead, { role, model }, title) {
      return (await ctx.session.create({ parentID: lead.session, agent: role, title, model })).id
    },
    async prompt({ session: sessionID }, text) {
      await ctx.session.prompt({ sessionID, text })
      await ctx.session.wait({ sessionID })
      const { outcome } = await ctx.session.get({ sessionID })
      const last = (await ctx.session.context({ sessionID })).findLast(({ type }) => type === "assistant")
      if (outcome !== "succeeded") throw new Error(last?.error?.message ?? `Its turn was ${outcome}.`)
      return spokenText(last?.content ?? [])
    },
    abort: (sessionID) => ctx.session.interrupt({ sessionID }),
  }
}
