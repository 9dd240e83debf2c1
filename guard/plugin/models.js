// Each prompt runs on the model that the guard chooses: without a router, that is the person's own.
import { modelNamed, nameOfModel, offerOnOpenCode1, offerOnOpenCode2 } from "./offer.js"

const TOAST_MILLISECONDS = 15_000

/** Tells the person something: in the interface, or on standard error under `opencode run`. */
export async function tellOnOpenCode1(client, message, variant = "warning") {
  if (process.argv.includes("run")) return console.error(message)
  await client.tui.showToast({ body: { message, variant, duration: TOAST_MILLISECONDS } }).catch(() => {})
}

/** Gives a function from a question to the model's name. `tell` gets a notice at most once. */
function modelChooser(guard, tell) {
  let told = false
  return async (question) => {
    const { role, session } = question
    const { model, reason } = await guard.ask("choose_model", {
      ...question,
      routed: guard.arrangement.routed,
    })
    if (reason && !told) {
      told = true
      const { notice } = await guard.ask("announce_model", { role, session, model, reason })
      await tell(`[ocrew] ${notice}`, session)
    }
    return model
  }
}

// OpenCode 1 looks a command's model up before any hook can change it, and fails if the person lacks it.
// A profile always exists, and "chat.message" then puts the right model in its place. No request goes to it.
function useProfile(config, command, profile) {
  const { providerID, id } = modelNamed(profile)
  config.provider ??= {}
  config.provider[providerID] ??= { name: "The crew's commands", options: { baseURL: "ocrew-no-router" } }
  config.provider[providerID].models = { [id]: {}, ...config.provider[providerID].models }
  command.model = profile
}

export function modelsOnOpenCode1(guard, { client }) {
  const choose = modelChooser(guard, (notice) => tellOnOpenCode1(client, notice))
  const chosen = new Map() // session id -> the name of its latest model
  let config

  async function chooseFor(session, message) {
    const { parentID } = (await client.session.get({ path: { id: session } })).data
    return choose({
      role: message.agent,
      session,
      wanted: nameOfModel(message.model),
      offer: (await offerOnOpenCode1(client, config)).offer,
      agents_model: config.agent?.[message.agent]?.model,
      parents_model: chosen.get(parentID),
    })
  }

  return {
    async config(resolved) {
      const { default_model, command_models } = guard.arrangement
      config = resolved
      if (default_model) resolved.model ??= default_model
      for (const command of Object.values(resolved.command ?? {})) {
        if (command_models[command.model]) useProfile(resolved, command, command_models[command.model])
      }
    },
    async "chat.message"({ sessionID }, { message }) {
      const name = await chooseFor(sessionID, message).catch(async (error) => {
        await tellOnOpenCode1(client, error.message, "error")
        throw error
      })
      chosen.set(sessionID, name)
      if (name === nameOfModel(message.model)) return
      const { providerID, id } = modelNamed(name)
      message.model = { providerID, modelID: id }
    },
  }
}

function setDefaultModel(ctx, name) {
  return ctx.model.transform((models) => {
    const { providerID, id } = modelNamed(name)
    if (name && !models.default.get()) models.default.set(providerID, id)
  })
}

export async function modelsOnOpenCode2(guard, ctx) {
  // The interface shows a synthetic message's description.
  const tell = (text, sessionID) =>
    ctx.session.synthetic({ sessionID, text, description: text, resume: false })
  const choose = modelChooser(guard, tell)
  let defaultIsSet

  async function settleModel(sessionID) {
    // At setup this would run before the configuration's own transform.
    defaultIsSet ??= setDefaultModel(ctx, guard.arrangement.default_model)
    await defaultIsSet
    const session = await ctx.session.get({ sessionID })
    const parent = session.parentID && (await ctx.session.get({ sessionID: session.parentID }))
    const agents = (await ctx.agent.list()).data // the default comes first
    const agent = agents.find(({ id }) => id === session.agent) ?? agents[0]
    const wanted = nameOfModel(session.model ?? agent.model ?? (await ctx.model.default()).data)
    const name = await choose({
      role: agent.id,
      session: sessionID,
      wanted,
      offer: await offerOnOpenCode2(ctx),
      agents_model: nameOfModel(agent.model),
      parents_model: nameOfModel(parent?.model),
    })
    if (name !== wanted) await ctx.session.switchModel({ sessionID, model: modelNamed(name) })
  }

  // An error from the prompt hook reaches the person as a bare status 500, so it waits for the request.
  const refusals = new Map() // by session id
  await ctx.session.hook("prompt", async ({ sessionID }) => {
    refusals.delete(sessionID)
    await settleModel(sessionID).catch((error) => refusals.set(sessionID, error))
  })
  await ctx.session.hook("model.request", async ({ sessionID }) => {
    if (refusals.has(sessionID)) throw refusals.get(sessionID)
  })
}
