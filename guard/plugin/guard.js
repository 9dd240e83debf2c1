// The plugin's one client of the guard in .ocrew/guard. The guard decides everything; the plugin only asks.
import fs from "node:fs"
import path from "node:path"
import url from "node:url"
import { Resident } from "./resident.js"

/** What opencode.json holds in place of the router's address, so that the crew is off without the plugin. */
export const CLOSED = "ocrew-guard-not-loaded"
const SECONDS_TO_DECIDE = 120
const LAUNCHER = ".ocrew/guard/__main__.py"
const GUARD_FILES = [LAUNCHER, ".ocrew/guard/source.txt"]

function timeToDecide() {
  return AbortSignal.timeout(SECONDS_TO_DECIDE * 1000)
}

export function report(error) {
  console.error(error.message)
}

// In a worktree nested inside another, OpenCode 2 may load the outer one's copy of the plugin.
function findRoot(directory) {
  for (let folder = directory; folder !== path.dirname(folder); folder = path.dirname(folder)) {
    if (fs.existsSync(path.join(folder, ".opencode/plugins/ocrew.js"))) return fs.realpathSync(folder)
  }
  return path.resolve(path.dirname(url.fileURLToPath(import.meta.url)), "../..")
}

function broken(cause) {
  const lastLines = String(cause).trim().split("\n").slice(-3).join("\n")
  return new Error(
    `[ocrew] The guard is not working, so the crew may not. Run \`ocrew doctor\`.\n${lastLines}`,
  )
}

function accepted(answer) {
  if ("failure" in answer) throw broken(answer.failure)
  if (answer.refuse) throw new Error(`[ocrew] ${answer.refuse}`)
  return answer
}

/** Changes whenever one of the guard's files does. */
function stampOfGuard(root) {
  const stamps = GUARD_FILES.map((file) => {
    const status = fs.statSync(path.join(root, file), { throwIfNoEntry: false })
    return [status?.ino, status?.size, status?.ctimeMs]
  })
  return stamps.join()
}

export class Guard {
  /** The guard's answer to `start`: its tools, the roles, the shell, the router's address and so on. */
  crew = { python: "python3" }
  /** Every agent's rules as OpenCode resolved them, in JSON. */
  rules = ""
  /** The calls during which the guard failed, until it has been told of them. */
  unanswered = new Set()

  constructor(major, directory) {
    this.major = major // of OpenCode
    this.directory = directory
    this.root = findRoot(directory)
  }

  /** `agents` maps each agent's name to OpenCode's own list of its rules. */
  useRules(agents) {
    this.rules = JSON.stringify({ major: this.major, agents })
  }

  /** Starts the guard, unless the one in the project's files is running already. */
  start() {
    const stamp = stampOfGuard(this.root)
    if (stamp !== this.stamp || !this.resident.usable) {
      this.resident?.retire()
      this.stamp = stamp
      // The launcher is named as a file: given its folder, Python would prefer modules that lie there.
      const args = ["-I", "-S", path.join(this.root, LAUNCHER), "serve"]
      this.resident = new Resident(this.crew.python, args, this.root)
      this.started = this.greet(this.resident)
    }
    return this.started
  }

  async greet(resident) {
    try {
      const answer = await resident.ask(this.request("start"), timeToDecide())
      this.crew = accepted(answer)
      return resident
    } catch (error) {
      resident.retire()
      throw error
    }
  }

  /** OpenCode is done with the project. A late request still gets its answer, from a guard that ends then. */
  async stop() {
    this.stopped = true
    const { resident } = this
    if (resident.usable) await resident.ask(this.request("close"), timeToDecide())
    resident.retire()
  }

  /** Resolves to the guard's answer. Rejects if the guard refuses, or does not work. */
  async ask(event, fields, signal, obey) {
    const resident = await this.start()
    if (resident !== this.resident) return this.ask(event, fields, signal, obey) // replaced while it started
    resident.useRules(this.rules)
    // One of the guard's own tools may run the tests, so it has until the person stops it.
    const limit = event === "tool" ? signal : timeToDecide()
    const request = this.request(event, fields)
    const answer = await resident.ask(request, limit, obey)
    if ("failure" in answer) {
      if (fields?.id) this.unanswered.add(`${fields.session} ${fields.id}`)
    } else {
      for (const call of request.unanswered) this.unanswered.delete(call)
    }
    if (this.stopped) resident.retire()
    signal?.throwIfAborted()
    return accepted(answer)
  }

  request(event, fields) {
    const { major, directory } = this
    return { event, major, directory, pid: process.pid, unanswered: [...this.unanswered], ...fields }
  }
}
