/* eslint-disable */
// OpenCode 2 leaves a conversation on a command's model, and the architect's is the costly one. This lends it
// for the command's turn only, as OpenCode 1 does by itself. Managed by `ocrew sync`.
import { readFile } from "node:fs/promises"

const COMMAND = /^\s*"?\/(plan-epic|resolve-escalation)(?![\w-])/

const same = (one, other) => one?.providerID === other?.providerID && one?.id === other?.id

async function modelOf(command) {
  const text = await readFile(new URL(`../commands/${command}.md`, import.meta.url), "utf8").catch(() => "")
  const [, providerID, id] = /^model: *["']?([^\s/"']+)\/([^\s"']+)/m.exec(text) ?? []
  return id && { providerID, id }
}

async function setup(ctx) {
  if (!ctx.tool?.hook) return // OpenCode 1 calls this too, with a smaller context
  let returning // a prompt waits for it, so that a turn never loses its model to the end of the last one

  // A session keeps its model across restarts, so the loan is stored too.
  async function giveBack(sessionID, isWanted = () => true) {
    const loan = await ctx.storage.get(sessionID)
    if (!loan) return
    if (isWanted(loan)) await ctx.session.switchModel({ sessionID, model: loan.own })
    await ctx.storage.remove(sessionID)
  }

  await ctx.session.hook("prompt", async ({ sessionID, prompt }) => {
    await returning
    const { model, agent, parentID } = await ctx.session.get({ sessionID })
    if (parentID) return // a brief that opens with the command's name buys nothing
    const command = COMMAND.exec(prompt.text)?.[1]
    const lent = command && (await modelOf(command))
    if (!lent) return giveBack(sessionID, (loan) => same(loan.lent, model))
    const agents = (await ctx.agent.list()).data // the default comes first
    const { providerID, id } = (agents.find((one) => one.id === agent) ?? agents[0]).model ?? {}
    const own = { providerID, id }
    if (!id || (model && !same(model, own) && !same(model, lent))) return // the person chose this model
    await ctx.storage.set(sessionID, { own, lent })
    // `opencode run` sends a command as plain text, so nothing has switched yet.
    if (!same(model, lent)) await ctx.session.switchModel({ sessionID, model: lent })
  })

  const watching = new AbortController()
  const report = (error) => watching.signal.aborted || console.error(error.message)
  const watch = async () => {
    for await (const { type, data } of ctx.event.subscribe({ signal: watching.signal })) {
      // Whatever the model is by now: the fallback may have moved it, and would return to the architect.
      if (/^session\.execution\.(?!started)/.test(type)) await (returning = giveBack(data.sessionID).catch(report))
    }
  }
  watch().catch(report)
  return () => watching.abort()
}

export default { id: "ocrew.architect", server: async () => ({}), setup }
