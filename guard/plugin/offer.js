// The models that OpenCode offers, in the one form that the guard reads.

export const ROUTER = "omniroute"
// What OpenCode's own service has in place of a key while nobody is logged in to it.
const NO_KEY = "public"

export function nameOfModel(model) {
  return model ? `${model.providerID}/${model.id ?? model.modelID}` : ""
}

export function modelNamed(name) {
  const [providerID, id] = name.split(/\/(.*)/)
  return { providerID, id }
}

// A config that merely mentions a provider makes OpenCode list it, with or without a key.
function hasLoginOnOpenCode1({ key, env, source, options }) {
  if (key || options.apiKey) return options.apiKey !== NO_KEY
  if (source !== "config" || !env.length) return true
  return Boolean(options.profile || options.project) // how Bedrock and Vertex are logged in to
}

/** Also gives `modelOf`, which finds OpenCode's own record of a model by its name. */
export async function offerOnOpenCode1(client, config) {
  const models = []
  const records = new Map()
  for (const provider of (await client.config.providers()).data.providers) {
    const login = hasLoginOnOpenCode1(provider)
    for (const [id, model] of Object.entries(provider.models)) {
      const name = `${provider.id}/${id}`
      const released = Date.parse(model.release_date) || 0
      models.push({ name, login, tools: model.capabilities.toolcall, released, price: model.cost.output })
      records.set(name, model)
    }
  }
  return { offer: { models, configured: config.model ?? "" }, modelOf: (name) => records.get(name) }
}

// Only a provider from OpenCode's catalogue has an integration; any other is defined in a config.
async function hasLoginOnOpenCode2(ctx, { integrationID, settings }) {
  if (settings?.apiKey) return settings.apiKey !== NO_KEY
  return !integrationID || Boolean(await ctx.integration.connection.active(integrationID))
}

const configuredDefaults = new WeakMap() // OpenCode's context -> a promise of {name}

// Only a transform can tell a default that the config names from one that OpenCode picks. It runs again
// whenever the models are listed after a change.
async function watchConfiguredDefault(ctx) {
  const configured = { name: "" }
  await ctx.model.transform((models) => {
    configured.name = nameOfModel(models.default.get())
  })
  return configured
}

export async function offerOnOpenCode2(ctx) {
  if (!configuredDefaults.has(ctx)) configuredDefaults.set(ctx, watchConfiguredDefault(ctx))
  const configured = await configuredDefaults.get(ctx)
  const logins = new Map()
  for (const provider of (await ctx.provider.list()).data) {
    logins.set(provider.id, await hasLoginOnOpenCode2(ctx, provider))
  }
  const models = (await ctx.model.list()).data.map((model) => ({
    name: nameOfModel(model),
    login: logins.get(model.providerID) ?? false,
    tools: model.capabilities.tools && model.status !== "deprecated",
    released: model.time.released,
    price: model.cost[0]?.output ?? 0,
  }))
  return { models, configured: configured.name }
}
