// Starts subagents on the guard's orders, while a plan or a script runs.
// ocrew_guard/scheduling/link.py describes the orders and the news that answer them.
import timers from "node:timers/promises"
import { report } from "./guard.js"
import { modelNamed } from "./offer.js"
import { Sessions, spokenText } from "./sessions.js"

const MILLISECONDS_BETWEEN_ABORTS = 500

const reasonOf = (error) => String(error?.message ?? error).replace(/^\[ocrew\] /, "")

/** One call of a tool that gives orders. */
class Run {
  jobs = new Map() // job number -> {session, role, title, wantsResult, tell, briefed, refusal, verdict, busy}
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
    if (order.order === "accept") return job.verdict.resolve(order.text)
    if (order.order === "reject") return job.verdict.reject(new Error(`[ocrew] ${order.text}`))
    const actions = {
      open: () => this.open(order, tell),
      prompt: () => this.prompt(job, order.text),
      close: () => this.close(order.job).then(() => tell("closed")),
    }
    const work = actions[order.order]().finally(() => this.underWay.delete(work))
    this.underWay.add(work)
  }

  async open({ job: number, role, text: title, model, wants_result: wantsResult }, tell) {
    try {
      const job = { role, title, wantsResult, tell, model: model ? modelNamed(model) : undefined }
      job.session = await this.host.open(this.lead, job, `${title} (@${role} subagent)`)
      this.jobs.set(number, job)
      this.sessions.jobs.set(job.session, job)
      tell("opened", { text: job.session })
    } catch (error) {
      tell("refused", { text: reasonOf(error) })
    }
  }

  async prompt(job, text) {
    job.busy = true
    try {
      job.tell("replied", { text: await this.host.prompt(job, text) })
    } catch (error) {
      // OpenCode turns the guard's refusal into a bare server error.
      job.tell(job.refusal ? "refused" : "failed", { text: reasonOf(job.refusal ?? job.cappedBy ?? error) })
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
      job.verdict?.reject(new Error("[ocrew] The run was stopped."))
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
export class SessionsWithJobs extends Sessions {
  jobs = new Map() // by session id

  constructor(guard, host, access) {
    super(guard, access)
    this.host = host
  }

  async tool(session, role, tool, args, signal, askPermission) {
    const job = this.jobs.get(session)
    if (job && tool === "crew_result") return this.handIn(job, args.value)
    const run = new Run(this, { session, role, askPermission })
    try {
      return await super.tool(session, role, tool, args, signal, (order, send) => run.obey(order, send))
    } finally {
      await run.end()
    }
  }

  /** One value at a time, since a verdict does not say which value it is about. */
  handIn(job, value) {
    const send = () =>
      new Promise((resolve, reject) => {
        if (job.stopped) throw new Error("[ocrew] The run was stopped.")
        job.verdict = { resolve, reject }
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
        wants_result: job.wantsResult,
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

// OpenCode applies the lead's right to delegate only in its own tool, so `open` asks for it on both lines.

export function hostOnOpenCode1(client) {
  return {
    async open(lead, { role }, title) {
      await lead.askPermission({ permission: "task", patterns: [role], always: [], metadata: {} })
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
    async open(lead, { role, model }, title) {
      const { session: parentID, role: agent } = lead
      await ctx.permission.assert({ sessionID: parentID, agent, action: "subagent", resources: [role] })
      return (await ctx.session.create({ parentID, agent: role, title, model })).id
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
