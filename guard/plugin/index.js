// The plugin's entry: `server` for OpenCode 1, `setup` for OpenCode 2. opencode.json ships with the crew
// switched off, and the features below switch it on only once the guard has answered.
import { accessOnOpenCode1, accessOnOpenCode2 } from "./access.js"
import { architectOnOpenCode2 } from "./architect.js"
import { fallbackOnOpenCode1, fallbackOnOpenCode2 } from "./fallback.js"
import { Guard, report } from "./guard.js"
import { modelsOnOpenCode1, modelsOnOpenCode2 } from "./models.js"
import { addHooks, bridgeOnOpenCode1 } from "./opencode1.js"
import { bridgeOnOpenCode2 } from "./opencode2.js"
import { plainOnOpenCode1, plainOnOpenCode2 } from "./plain.js"
import { scriptCommandsOnOpenCode1, scriptCommandsOnOpenCode2 } from "./scripts.js"

// Each takes the guard and OpenCode's input, and returns its hooks.
const FEATURES_ON_OPENCODE_1 = [
  accessOnOpenCode1,
  modelsOnOpenCode1,
  bridgeOnOpenCode1,
  fallbackOnOpenCode1,
  scriptCommandsOnOpenCode1,
]
// Each takes the guard and OpenCode's context, adds its hooks, and may return a function that cleans up.
const FEATURES_ON_OPENCODE_2 = [
  accessOnOpenCode2,
  architectOnOpenCode2,
  fallbackOnOpenCode2,
  modelsOnOpenCode2,
  bridgeOnOpenCode2,
  scriptCommandsOnOpenCode2,
]
// In their place after `ocrew guard off`.
const PLAIN_ON_OPENCODE_1 = [plainOnOpenCode1, accessOnOpenCode1]
const PLAIN_ON_OPENCODE_2 = [plainOnOpenCode2]

async function server(input) {
  const guard = new Guard(1, input.directory)
  try {
    await guard.start()
    guard.arrangement = await guard.ask("arrange")
  } catch (error) {
    const refuse = async () => {
      report(error)
      throw error
    }
    return { "chat.message": refuse, "tool.execute.before": refuse }
  }
  const hooks = {}
  const features = guard.arrangement.off ? PLAIN_ON_OPENCODE_1 : FEATURES_ON_OPENCODE_1
  for (const feature of features) addHooks(hooks, await feature(guard, input))
  addHooks(hooks, { dispose: () => guard.stop() })
  return hooks
}

async function setup(ctx) {
  if (!ctx.tool?.hook) return // OpenCode 1 calls this too, with a smaller context
  const guard = new Guard(2, ctx.location.directory)
  try {
    await guard.start()
    guard.arrangement = await guard.ask("arrange")
  } catch (error) {
    const refuse = () => Promise.reject(error)
    await ctx.session.hook("model.request", refuse)
    await ctx.tool.hook("execute.before", refuse)
    return
  }
  const cleanUps = []
  const features = guard.arrangement.off ? PLAIN_ON_OPENCODE_2 : FEATURES_ON_OPENCODE_2
  for (const feature of features) cleanUps.push(await feature(guard, ctx))
  return async () => {
    for (const cleanUp of cleanUps) await cleanUp?.()
    await guard.stop()
  }
}

// OpenCode 1 skips a plugin that has a second export.
export default { id: "ocrew.guard", server, setup }
