// The bridge from OpenCode 2's hooks to the guard.
import crypto from "node:crypto"
import timers from "node:timers/promises"
import url from "node:url"
import { endsTurn, watchEvents } from "./events.js"
import { CLOSED, report } from "./guard.js"
import { spokenText } from "./sessions.js"
import { hostOnOpenCode2 } from "./subagents.js"
import { trimmingOnOpenCode2 } from "./trimming.js"
import { capsOnOpenCode2, SessionsWithCaps } from "./turn_caps.js"

const FORGE_WAIT = { tries: 50, milliseconds: 100 }

function addCrewTools(ctx, specs, sessions) {
  return ctx.tool.transform((tools) => {
    for (const spec of specs) {
      const execute = async (args, { sessionID, agent, signal }) => ({
        content: await sessions.tool(sessionID, agent, spec.name, args, signal),
      })
      tools.add({ ...spec, options: { codemode: false }, execute })
    }
  })
}

function withNote(result, note) {
  if (!note) return result
  const parts = typeof result.content === "string" ? [{ type: "text", text: result.content }] : result.content
  return { ...result, content: [...(parts ?? []), { type: "text", text: note }] }
}

async function hookCalls(ctx, guard, sessions) {
  // The shell hook is told neither session nor agent, so a comment line carries the call there.
  const tag = `#${crypto.randomUUID()} `
  await ctx.tool.hook("execute.before", async (call) => {
    const { args, launch } = await sessions.before(call.sessionID, call.agent, call.id, call.tool, call.input)
    call.input = launch ? { ...args, command: `${tag}${call.sessionID} ${call.id}\n${args.command}` } : args
  })
  await ctx.shell.hook("create.before", (shell) => {
    if (!shell.command.startsWith(tag)) return // typed by the person
    const end = shell.command.indexOf("\n")
    const [session, id] = shell.command.slice(tag.length, end).split(/ (.*)/)
    shell.env.OCREW_LAUNCH = sessions.call(session, id).launch
    shell.command = shell.command.slice(end + 1)
    shell.shell = guard.crew.shell
  })
  await ctx.tool.hook("execute.after", async (call) => {
    const ok = call.status === "completed"
    const { result, note } = await sessions.after(call.sessionID, call.id, ok, ok ? call.result : undefined)
    if (ok) call.result = withNote(result, note)
  })
}

function liftStepLimits(ctx, roles) {
  return ctx.agent.transform((agents) => {
    for (const role of roles) {
      if (agents.get(role)?.steps === 1) agents.update(role, (agent) => delete agent.steps)
    }
  })
}

async function forgeIsStarting(ctx) {
  const status = (await ctx.mcp.list()).data.find(({ name }) => name === "forge")?.status.status
  if (status !== "connected") return status === "pending"
  return !(await ctx.tool.list()).some(({ id }) => id.startsWith("forge_"))
}

async function beforeFirstPrompt(ctx, roles) {
  // Registered at setup, this would run before the configuration's own transform and be undone by it.
  await liftStepLimits(ctx, roles)
  // The first model request can otherwise go out before the forge's tools exist.
  for (let tries = 0; tries < FORGE_WAIT.tries && (await forgeIsStarting(ctx)); tries++) {
    await timers.setTimeout(FORGE_WAIT.milliseconds)
  }
}

function pathOfAttachment({ uri, name }) {
  return uri.startsWith("file:") ? url.fileURLToPath(uri) : name
}

async function hookPrompts(ctx, guard, sessions) {
  let prepared
  await ctx.session.hook("prompt", async ({ sessionID, prompt }) => {
    prepared ??= beforeFirstPrompt(ctx, guard.crew.roles)
    await prepared
    // A session has no agent until one is chosen, and the list begins with the default.
    const agent = (await ctx.session.get({ sessionID })).agent ?? (await ctx.agent.list()).data[0]?.id
    const files = (prompt.files ?? []).map(pathOfAttachment).filter(Boolean)
    const { typed, add, detach } = await sessions.prompt(sessionID, agent, [prompt.text], { files })
    if (detach.length) prompt.files = prompt.files.filter((file) => !detach.includes(pathOfAttachment(file)))
    prompt.text = typed[0]
    if (add) await ctx.session.synthetic({ sessionID, text: add, resume: false })
  })
  await ctx.session.hook("model.request", async (request) => {
    if (request.kind === "primary") await sessions.useModel(request.sessionID, request.agent, request.model)
    if (request.model.providerID === "omniroute" && request.baseURL === CLOSED) {
      request.baseURL = guard.crew.router
    }
  })
}

export async function bridgeOnOpenCode2(guard, ctx) {
  const sessions = new SessionsWithCaps(guard, hostOnOpenCode2(ctx), {
    describe: (sessionID) => ctx.session.get({ sessionID }),
    async closingReply(sessionID) {
      const last = (await ctx.session.context({ sessionID })).findLast(({ type }) => type === "assistant")
      return last && !last.error ? spokenText(last.content) : ""
    },
    async listRules() {
      return Object.fromEntries((await ctx.agent.list()).data.map((one) => [one.id, one.permissions]))
    },
  })
  await addCrewTools(ctx, guard.crew.tools, sessions)
  await hookCalls(ctx, guard, sessions)
  await hookPrompts(ctx, guard, sessions)
  await trimmingOnOpenCode2(guard, ctx, sessions)
  await capsOnOpenCode2(ctx, sessions)
  const stopWatching = watchEvents(ctx, (event) => {
    const { type, data } = event
    if (type === "session.step.ended") sessions.countTokens(data.sessionID, data.tokens, data.cost)
    // No hook follows a call that another plugin refused.
    if (type === "session.tool.failed") sessions.order.endCall(data.sessionID, data.id, false)
    sessions.notePermission(type, data)
    if (endsTurn(event)) sessions.idle(event.data.sessionID).catch(report)
  })
  // OpenCode ends, or the plugin was deleted or replaced. A step under way would go on without these hooks.
  return async () => {
    stopWatching()
    await Promise.allSettled(sessions.working().map((sessionID) => ctx.session.interrupt({ sessionID })))
    await sessions.endAllTurns()
  }
}
