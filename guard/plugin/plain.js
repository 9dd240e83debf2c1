// After `ocrew guard off`: take the crew out of OpenCode, and leave the rest unguarded.
import timers from "node:timers/promises"
import { grantAccess } from "./access.js"
import { CLOSED, report } from "./guard.js"
import { ROUTER } from "./offer.js"

const CONFIG_WAIT = { tries: 100, milliseconds: 50 }

export function plainOnOpenCode1(guard) {
  const { roles, router } = guard.crew
  return {
    async config(config) {
      for (const role of roles) delete config.agent?.[role]
      if (roles.includes(config.default_agent)) delete config.default_agent
      for (const [name, command] of Object.entries(config.command ?? {})) {
        if (roles.includes(command.agent)) delete config.command[name]
      }
      const options = config.provider?.[ROUTER]?.options
      if (options?.baseURL !== CLOSED) return
      if (guard.arrangement.routed) options.baseURL = router
      else delete config.provider[ROUTER]
    },
  }
}

/** OpenCode 2 reads its config after the plugins have started, and that would undo an earlier transform. */
async function untilCrewIsLoaded(ctx, roles) {
  for (let tries = 0; tries < CONFIG_WAIT.tries; tries++) {
    if ((await ctx.agent.list()).data.some(({ id }) => roles.includes(id))) return
    await timers.setTimeout(CONFIG_WAIT.milliseconds)
  }
}

async function removeCrew(guard, ctx) {
  const { roles } = guard.crew
  await ctx.agent.transform((agents) => {
    for (const role of roles) agents.remove(role)
    grantAccess(agents, guard.arrangement.access)
  })
  if (!guard.arrangement.routed) await ctx.provider.transform((providers) => providers.remove(ROUTER))
}

export async function plainOnOpenCode2(guard, ctx) {
  let removed
  const removeOnce = async () => {
    removed ??= removeCrew(guard, ctx)
    await removed
  }
  // The interface lists the agents long before the first prompt.
  untilCrewIsLoaded(ctx, guard.crew.roles).then(removeOnce).catch(report)
  await ctx.session.hook("prompt", removeOnce)
  await ctx.session.hook("model.request", (request) => {
    if (request.baseURL === CLOSED) request.baseURL = guard.crew.router
  })
}
