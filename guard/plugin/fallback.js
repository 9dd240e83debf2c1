// While the router is down, serve the crew on the model that the guard names.
// OpenCode sends every request itself, with that provider's login, so no key can reach the other side.
import { tellOnOpenCode1 } from "./models.js"
import { modelNamed, offerOnOpenCode1, offerOnOpenCode2, ROUTER } from "./offer.js"

// With nothing to fall back to: long enough for a router to restart, short enough to tell a person soon.
const RETRIES = 5
const RECONNECT_MS = 1500
const FAILED_DEPENDENCY = 424

const moveKey = (sessionID) => `move-${sessionID}`
const isOutage = (status) => status === 429 || status >= 500

// OmniRoute 3.7 takes an unknown profile for an OpenAI model; 3.8 says that it has no provider for it.
const UNKNOWN_PROFILE = /No (active )?credentials for provider: openai|Unable to determine provider for model/

/** What to do about a refusal that is no outage. */
function remedy(status, text) {
  if (status === 401) {
    return (
      "OmniRoute refused the key. Set OMNIROUTE_API_KEY and start OpenCode again, " +
      'or name your own models as "direct_models" in .ocrew/local/settings.json.'
    )
  }
  if (!isOutage(status) && UNKNOWN_PROFILE.test(text)) {
    return "OmniRoute has no profile for this agent. Create the profiles with `ocrew router`."
  }
}

/** The crew's view of the router. `lookUp()` gives the offer, and `modelOf` for a name in it. */
function watchRouter(guard, lookUp, tell) {
  let spare // the model in use since the router last answered
  let until = 0
  let queue = Promise.resolve()
  const paused = () => Date.now() < until

  async function failed(reason, who) {
    if (paused()) return { spare }
    const { offer, modelOf } = await lookUp()
    const { model, pause, notice, problem } = await guard.ask("fall_back", { ...who, reason, offer })
    if (problem) return { problem }
    spare = modelOf(model)
    until = Date.now() + pause * 1000
    tell(notice)
    return { spare }
  }

  return {
    spare: () => (paused() ? spare : undefined),
    /** Resolves to `{spare}` or `{problem}`. One at a time, so that parallel agents make one switch. */
    failed(reason, who) {
      const outcome = queue.then(() => failed(reason, who))
      queue = outcome.catch(() => {})
      return outcome
    },
    async answered(who) {
      if (!spare || paused()) return
      spare = undefined
      tell((await guard.ask("come_back", who)).notice)
    },
  }
}

function errorResponse(status, message, headers) {
  return Response.json({ error: { message } }, { status, headers })
}

export function fallbackOnOpenCode1(guard, { client }) {
  let config
  const lookUp = () => offerOnOpenCode1(client, config)
  const router = watchRouter(guard, lookUp, (notice) => tellOnOpenCode1(client, notice))
  const profiles = new Map() // OpenCode's record of each profile in use -> its own content
  const requests = new Map() // session -> who is waiting for the router

  // OpenCode 1 cannot change the model of a running turn, but it reads this record anew for each attempt.
  function redirect(spare) {
    for (const [record, own] of profiles) {
      const content = spare ?? own
      for (const key of Object.keys(record)) if (!(key in content)) delete record[key]
      Object.assign(record, content)
    }
  }

  function retryOn(spare, session) {
    requests.delete(session)
    redirect(spare)
    return errorResponse(503, `OmniRoute is down; using ${spare.providerID}/${spare.id}`, {
      "retry-after-ms": "1",
    })
  }

  async function fetchFromRouter(url, init) {
    const session = new Headers(init.headers).get("x-opencode-session-id") ?? ""
    const who = requests.get(session) ?? { role: "", session } // a title may be asked for first
    if (router.spare()) return retryOn(router.spare(), session)
    const response = await fetch(url, init).catch((error) => {
      if (init.signal?.aborted && !/timeout/i.test(init.signal.reason?.name)) throw error // the person's doing
    })
    if (response?.ok) {
      await router.answered(who)
      return response
    }
    const text = response ? await response.clone().text() : ""
    if (response && !isOutage(response.status)) {
      const advice = remedy(response.status, text)
      return advice ? errorResponse(response.status, advice) : response
    }
    const silence = init.signal?.aborted ? "did not answer in time" : "could not be reached"
    const { spare, problem } = await router.failed(response ? `answered ${response.status}` : silence, who)
    if (spare) return retryOn(spare, session)
    if (!response) return errorResponse(503, problem, { "retry-after-ms": String(RECONNECT_MS) })
    const waits = [...response.headers].filter(([name]) => name.startsWith("retry-after"))
    return errorResponse(response.status, `${problem} It said: ${text.slice(0, 300)}`, waits)
  }

  const atStepEnd = async () => redirect(router.spare())
  return {
    async config(resolved) {
      config = resolved
      const options = config.provider?.[ROUTER]?.options
      if (options) options.fetch = fetchFromRouter
    },
    "chat.message": atStepEnd,
    "tool.execute.after": atStepEnd,
    async "chat.params"({ sessionID, agent, model }) {
      const routed = model.providerID === ROUTER
      if (routed && !profiles.has(model)) profiles.set(model, { ...model })
      if (agent === "title") return
      if (routed) requests.set(sessionID, { role: agent, session: sessionID })
      else requests.delete(sessionID)
    },
    // A stream that stalls or breaks after its headers shows only as OpenCode's retry.
    async event({ event: { type, properties } }) {
      const who = type === "session.status" && requests.get(properties.sessionID)
      if (!who || properties.status.type === "busy") return
      requests.delete(who.session)
      if (properties.status.type !== "retry") return
      const { spare } = await router.failed("broke off its answer", who).catch(() => ({}))
      if (spare) redirect(spare)
    },
  }
}

function describe({ status, type, message }) {
  if (isOutage(status)) return `answered ${status}`
  if (status === 200) return "broke off its answer"
  if (type === "provider.transport")
    return /timed out/i.test(message) ? "did not answer in time" : "could not be reached"
}

export async function fallbackOnOpenCode2(guard, ctx) {
  const lookUp = async () => ({ offer: await offerOnOpenCode2(ctx), modelOf: modelNamed })
  const router = watchRouter(guard, lookUp, () => {}) // OpenCode 2 shows a model switch in the conversation
  const endings = new Map() // session -> the error that ends its turn

  // A session keeps its model across restarts, so the way back is stored too.
  async function move(sessionID, from, to) {
    await ctx.storage.set(moveKey(sessionID), { from, to })
    await ctx.session.switchModel({ sessionID, model: to })
  }

  async function atStepEnd({ sessionID }) {
    endings.delete(sessionID) // left over if the person interrupted
    const spare = router.spare()
    const moved = await ctx.storage.get(moveKey(sessionID))
    if (!spare && !moved) return
    const { model, agent } = await ctx.session.get({ sessionID })
    if (spare) {
      const agents = agent && (await ctx.agent.get({ agentID: agent })).data.model
      const current = model ?? agents ?? (await ctx.model.default()).data
      if (current?.providerID === ROUTER) await move(sessionID, { providerID: ROUTER, id: current.id }, spare)
      return
    }
    const personChoseAnother = model?.providerID !== moved.to.providerID || model.id !== moved.to.id
    if (!personChoseAnother) await ctx.session.switchModel({ sessionID, model: moved.from })
    await ctx.storage.remove(moveKey(sessionID))
  }

  await ctx.session.hook("prompt", atStepEnd)
  await ctx.tool.hook("execute.after", atStepEnd)
  await ctx.session.hook("retry", async (event) => {
    const { sessionID, model, error } = event
    if (model.providerID !== ROUTER) return
    const reason = describe(error)
    let ending = remedy(error.status, error.message)
    if (reason) {
      const { spare, problem } = await router.failed(reason, { role: event.agent, session: sessionID })
      if (spare) {
        await move(sessionID, model, spare)
      } else if (event.decision.retry && event.attempt <= RETRIES + 1) {
        if (!error.status) event.decision = { retry: true, delay: RECONNECT_MS }
        return
      } else {
        ending = `${problem} It said: ${error.message.slice(0, 300)}`
      }
    }
    if (ending) endings.set(sessionID, ending)
    if (reason || ending) event.decision = { retry: true, delay: 0 }
  })

  // The retry hook cannot reword an error, and one that a hook throws may leave `run` with exit status 0.
  // So one more attempt goes nowhere, and is answered with our error.
  const onRouter = { providerID: ROUTER }
  const endingOf = ({ sessionID, kind }) => kind !== "title" && endings.get(sessionID)
  const divert = (event) => {
    if (endingOf(event)) event.request = new Request("data:,")
  }
  const inspect = async (event) => {
    const ending = endingOf(event)
    if (ending) {
      endings.delete(event.sessionID)
      event.response = errorResponse(FAILED_DEPENDENCY, ending, { "x-should-retry": "false" })
    } else if (event.response.ok) {
      await router.answered({ role: event.agent, session: event.sessionID })
    }
  }
  await ctx.session.hook("http.request", divert, onRouter)
  await ctx.session.hook("http.response", inspect, onRouter)
}
