// OpenCode 2 leaves a conversation on a command's model, and the architect's is the costly one. This lends it
// for the command's turn only, as OpenCode 1 does by itself.
import fs from "node:fs"
import path from "node:path"
import { endsTurn, watchEvents } from "./events.js"
import { report } from "./guard.js"

const ARCHITECT_COMMAND = /^\s*"?\/(plan-epic|resolve-escalation)(?![\w-])/

const loanKey = (sessionID) => `loan-${sessionID}`
const sameModel = (one, other) => one?.providerID === other?.providerID && one?.id === other?.id

async function modelOfCommand(root, command) {
  const file = path.join(root, ".opencode/commands", `${command}.md`)
  const text = await fs.promises.readFile(file, "utf8").catch(() => "")
  const [, providerID, id] = /^model: *["']?([^\s/"']+)\/([^\s"']+)/m.exec(text) ?? []
  return id && { providerID, id }
}

export async function architectOnOpenCode2(guard, ctx) {
  let returning // a prompt waits for it, so that a turn never loses its model to the end of the last one

  // A session keeps its model across restarts, so the loan is stored too.
  async function giveBack(sessionID, isWanted = () => true) {
    const loan = await ctx.storage.get(loanKey(sessionID))
    if (!loan) return
    if (isWanted(loan)) await ctx.session.switchModel({ sessionID, model: loan.own })
    await ctx.storage.remove(loanKey(sessionID))
  }

  await ctx.session.hook("prompt", async ({ sessionID, prompt }) => {
    await returning
    const { model, agent, parentID } = await ctx.session.get({ sessionID })
    if (parentID) return // a brief that opens with the command's name buys nothing
    const command = ARCHITECT_COMMAND.exec(prompt.text)?.[1]
    const lent = command && (await modelOfCommand(guard.root, command))
    if (!lent) return giveBack(sessionID, (loan) => sameModel(loan.lent, model))
    const agents = (await ctx.agent.list()).data // the default comes first
    const { providerID, id } = (agents.find((one) => one.id === agent) ?? agents[0]).model ?? {}
    const own = { providerID, id }
    if (!id || (model && !sameModel(model, own) && !sameModel(model, lent))) return // the person chose this model
    await ctx.storage.set(loanKey(sessionID), { own, lent })
    // `opencode run` sends a command as plain text, so nothing has switched yet.
    if (!sameModel(model, lent)) await ctx.session.switchModel({ sessionID, model: lent })
  })

  return watchEvents(ctx, async (event) => {
    if (!endsTurn(event)) return
    // Whatever the model is by now: the fallback may have moved it, and would return to the architect.
    returning = giveBack(event.data.sessionID).catch(report)
    await returning
  })
}
