// Some of the crew's tools have long schemas and are seldom used. A session sees only what each is for until it
// asks for the rest. A call with the tool's real arguments works at any time.
import { Sessions } from "./sessions.js"

const PURPOSES = {
  crew_plan: "Record, revise or run a plan, or open a ballot.",
  crew_resolve: "Record the decision on an escalation.",
  crew_escalate: "Put a design question to the person.",
  crew_claim: "Reserve paths, take over held changes, or undo your changes.",
}

export const hasShortForm = (tool) => Object.hasOwn(PURPOSES, tool)

const HELP_SCHEMA = { type: "object", properties: { help: { type: "boolean" } }, required: ["help"] }
// The commands that plan and decide need these from their first request.
const NEEDED_BY_COMMANDS = ["crew_plan", "crew_resolve"]
const SLASH_COMMAND = /^\s*"?\/[\w-]+(\s|"|$)/

export class SessionsWithShortTools extends Sessions {
  shownInFull = new Set() // a session's id and a tool's name

  /** The short description and schema of a tool, unless it has none or one of these sessions needs it in full. */
  shortForm(tool, sessions) {
    if (!hasShortForm(tool) || sessions.some((session) => this.shownInFull.has(`${session} ${tool}`))) return
    return {
      description: `${PURPOSES[tool]} Call with \`help\` first, for its arguments.`,
      input: HELP_SCHEMA,
    }
  }

  async prompt(session, role, typed, extra) {
    if (extra.command || SLASH_COMMAND.test(typed[0])) {
      for (const tool of NEEDED_BY_COMMANDS) this.shownInFull.add(`${session} ${tool}`)
    }
    return super.prompt(session, role, typed, extra)
  }

  async tool(session, role, tool, args, ...more) {
    if (!hasShortForm(tool)) return super.tool(session, role, tool, args, ...more)
    const { help: _help, ...realArgs } = args
    if (!Object.keys(realArgs).length) {
      this.shownInFull.add(`${session} ${tool}`)
      return `Nothing was done yet. ${tool} now shows its arguments in your tool list: call it with them.`
    }
    try {
      return await super.tool(session, role, tool, realArgs, ...more)
    } catch (error) {
      this.shownInFull.add(`${session} ${tool}`) // the model may have guessed the arguments
      throw error
    }
  }
}
