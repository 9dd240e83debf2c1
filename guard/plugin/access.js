// The project's config denies every tool that an agent does not name. For the person's agents, the guard gives
// narrower denies in its place, so that they keep the person's MCP tools.
import { CLOSED } from "./guard.js"

const BUILT_IN_AGENTS = ["build", "plan", "general", "explore"]

const asPatterns = (rules) => (typeof rules === "string" ? { "*": rules } : rules)

/** `over` after `under`, as one map. The last matching rule wins, so a key that comes again moves to the end. */
function inOrder(under, over, join = (_, later) => later) {
  const joined = { ...under }
  for (const [key, value] of Object.entries(over)) {
    delete joined[key]
    joined[key] = key in under ? join(under[key], value) : value
  }
  return joined
}

// OpenCode's interface does not start if a tool that takes no patterns, such as webfetch, has a map.
function joinRules(earlier, later) {
  if (typeof later === "string") return later
  return inOrder(asPatterns(earlier ?? {}), later)
}

function layered(under, over) {
  return inOrder(under, over, joinRules)
}

function asPermission(denies) {
  const permission = {}
  for (const { tool, pattern, action } of denies) {
    permission[tool] = joinRules(permission[tool], pattern === "*" ? action : { [pattern]: action })
  }
  return permission
}

// OpenCode 1 gives every agent the shared rules, so the catch-all moves from there into each agent.
function moveCatchAll(config, { denies, own_catch_all }) {
  const shared = Object.entries(config.permission)
  const afterCatchAll = Object.fromEntries(shared.slice(shared.findIndex(([tool]) => tool === "*") + 1))
  for (const name of new Set([...BUILT_IN_AGENTS, ...Object.keys(config.agent)])) {
    const closed = Object.hasOwn(denies, name) ? asPermission(denies[name]) : { "*": "deny" }
    const agent = config.agent[name] ?? {}
    const own = asPatterns(agent.permission ?? {})
    // An agent's own catch-all leaves nothing of the shared rules.
    if (typeof own["*"] === "string") continue
    config.agent[name] = { ...agent, permission: layered(layered(closed, afterCatchAll), own) }
  }
  if (own_catch_all) config.permission["*"] = own_catch_all
  else delete config.permission["*"]
}

// Moving a tool's own block to the end could revive its allows, so its denies go under a second spelling.
// `read *` matches only the tool `read`, where `read*` would match an MCP tool such as `readme_search` too.
function addHouseDenies(config, { house_denies, projects_agents }) {
  const respelled = house_denies.map((rule) =>
    rule.pattern === "*" ? rule : { ...rule, tool: `${rule.tool} *` },
  )
  for (const [name, agent] of Object.entries(config.agent)) {
    if (projects_agents.includes(name)) continue
    agent.permission = layered(asPatterns(agent.permission ?? {}), asPermission(respelled))
  }
}

export function accessOnOpenCode1(guard) {
  return {
    async config(config) {
      const { access, enabled_providers } = guard.arrangement
      if (config.enabled_providers?.includes(CLOSED))
        config.enabled_providers = enabled_providers ?? undefined
      config.agent ??= {}
      for (const [name, { own_permission }] of Object.entries(access.resets)) {
        config.agent[name] = { ...config.agent[name], permission: own_permission }
      }
      if (Object.keys(access.denies).length && config.permission?.["*"] === "deny")
        moveCatchAll(config, access)
      if (access.house_denies.length) addHouseDenies(config, access)
    },
  }
}

const nativeRule = ({ tool, pattern, action }) => ({ action: tool, resource: pattern, effect: action })

/** A test for OpenCode 2's form of this rule. */
function isRule({ tool, pattern, action }) {
  return (native) => native.action === tool && native.resource === pattern && native.effect === action
}

function removeRules(agent, rules) {
  for (const rule of rules) {
    const index = agent.permissions.findLastIndex(isRule(rule))
    if (index >= 0) agent.permissions.splice(index, 1)
  }
}

function replaceCatchAll(agent, denies) {
  const rules = agent.permissions
  const isCatchAll = isRule({ tool: "*", pattern: "*", action: "deny" })
  // OpenCode gives `explore` a catch-all of its own, ahead of the project's.
  const index = agent.id === "explore" ? rules.findLastIndex(isCatchAll) : rules.findIndex(isCatchAll)
  if (index >= 0) rules.splice(index, 1, ...denies.map(nativeRule))
}

/** The transform of OpenCode 2's agents. It must come after the configuration's own. */
export function grantAccess(agents, { denies, resets, house_denies, projects_agents }) {
  for (const { id } of agents.list()) {
    agents.update(id, (agent) => {
      removeRules(agent, resets[id]?.project_rules ?? [])
      if (Object.hasOwn(denies, id)) replaceCatchAll(agent, denies[id])
      if (!projects_agents.includes(id)) agent.permissions.push(...house_denies.map(nativeRule))
    })
  }
}

export async function accessOnOpenCode2(guard, ctx) {
  let granted
  await ctx.session.hook("prompt", async () => {
    granted ??= ctx.agent.transform((agents) => grantAccess(agents, guard.arrangement.access))
    await granted
  })
}
