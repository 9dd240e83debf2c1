// Keeps what the crew sends with every request small: short tool texts, and only the tools that it can use.
// The person's own agents are left as they are.
import { hasShortForm } from "./short_tools.js"
import { shortenOnOpenCode1, shortenOnOpenCode2, withoutIdleSkills, withShortEnvironment } from "./wording.js"

const ANY_ARGUMENTS = { type: "object", additionalProperties: true }

export function trimmingOnOpenCode1(sessions) {
  const withoutSkills = new Set() // session ids
  return {
    // This hook is not told for whom it runs, so a person's own agent at work keeps the long texts for all.
    async "tool.definition"({ toolID }, definition) {
      if (!sessions.onlyCrewAtWork()) return
      shortenOnOpenCode1(toolID, definition)
      const short = sessions.shortForm(toolID, sessions.working())
      if (short) Object.assign(definition, { description: short.description, jsonSchema: short.input })
    },
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      if (!sessions.isCrew(sessionID)) return
      for (const [index, text] of system.entries()) {
        const rest = withoutIdleSkills(text)
        if (rest !== text) withoutSkills.add(sessionID)
        system[index] = withShortEnvironment(rest)
      }
    },
    // It follows the hook above in each request, and OpenCode then leaves out what `message.tools` denies.
    async "chat.params"({ sessionID, message }) {
      const withheld = [...sessions.withheld(sessionID)]
      if (withoutSkills.delete(sessionID)) withheld.push("skill")
      for (const name of withheld) message.tools = { ...message.tools, [name]: false }
    },
  }
}

export async function trimmingOnOpenCode2(guard, ctx, sessions) {
  // OpenCode 2 checks a call against the registered schema, which `help` would fail. The guard checks it anyway.
  const seldomUsed = guard.crew.tools.filter(({ name }) => hasShortForm(name))
  await ctx.tool.transform((tools) => {
    for (const { name } of seldomUsed)
      tools.update(name, (tool) => Object.assign(tool, { input: ANY_ARGUMENTS }))
  })
  await ctx.session.hook("context", ({ sessionID, agent, system, tools }) => {
    for (const { name, input } of seldomUsed) {
      if (tools[name]) tools[name].input = input
    }
    if (!guard.crew.roles.includes(agent)) return
    for (const [index, part] of system.entries()) {
      const rest = withoutIdleSkills(part.text)
      if (rest !== part.text) delete tools.skill
      system[index] = { ...part, text: withShortEnvironment(rest) }
    }
    for (const name of sessions.withheld(sessionID)) delete tools[name]
    for (const [name, tool] of Object.entries(tools)) {
      shortenOnOpenCode2(name, tool)
      Object.assign(tool, sessions.shortForm(name, [sessionID]))
    }
    // `opencode run` prints "Unknown" for a call with no arguments. Such a call is still accepted.
    if (tools.crew_test) tools.crew_test.input = { ...tools.crew_test.input, required: ["old_code"] }
  })
}
