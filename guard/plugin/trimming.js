// Keeps what the crew sends with every request small: short tool texts, and only the tools that it can use.
// The person's own agents are left as they are.
import { shortenOnOpenCode1, shortenOnOpenCode2, withoutIdleSkills } from "./wording.js"

export function trimmingOnOpenCode1(sessions) {
  const withoutSkills = new Set() // session ids
  return {
    // This hook is not told for whom it runs, so a person's own agent at work keeps the long texts for all.
    async "tool.definition"({ toolID }, definition) {
      if (sessions.onlyCrewAtWork()) shortenOnOpenCode1(toolID, definition)
    },
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      if (!sessions.isCrew(sessionID)) return
      for (const [index, text] of system.entries()) {
        system[index] = withoutIdleSkills(text)
        if (system[index] !== text) withoutSkills.add(sessionID)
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

export function trimmingOnOpenCode2(guard, ctx, sessions) {
  return ctx.session.hook("context", ({ sessionID, agent, system, tools }) => {
    if (!guard.crew.roles.includes(agent)) return
    for (const [index, part] of system.entries()) {
      const text = withoutIdleSkills(part.text)
      if (text === part.text) continue
      system[index] = { ...part, text }
      delete tools.skill
    }
    for (const name of sessions.withheld(sessionID)) delete tools[name]
    for (const [name, tool] of Object.entries(tools)) shortenOnOpenCode2(name, tool)
    // `opencode run` prints "Unknown" for a call with no arguments. Such a call is still accepted.
    if (tools.crew_test) tools.crew_test.input = { ...tools.crew_test.input, required: ["old_code"] }
  })
}
