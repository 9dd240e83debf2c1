// The plugin's one client of the guard in .ocrew/guard. The guard decides everything; the plugin only asks.
import childProcess from "node:child_process"
import fs from "node:fs"
import path from "node:path"
import url from "node:url"

/** What opencode.json holds in place of the router's address, so that the crew is off without the plugin. */
export const CLOSED = "ocrew-guard-not-loaded"
const SECONDS_TO_DECIDE = 120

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

function answerOf({ status, stdout, stderr, error }) {
  if (status !== 0) throw broken(error?.message || stderr || "It was stopped before it answered.")
  const answer = JSON.parse(stdout)
  if (answer.refuse) throw new Error(`[ocrew] ${answer.refuse}`)
  return answer
}

export class Guard {
  /** The guard's answer to `start`: its tools, the roles, the shell, the router's address and so on. */
  crew = { python: "python3" }

  constructor(line, directory) {
    Object.assign(this, { line, directory, root: findRoot(directory) })
  }

  async start() {
    this.crew = { ...this.crew, ...(await this.ask("start")) }
  }

  process(event, fields) {
    const { line, directory, root } = this
    const input = JSON.stringify({
      event,
      line,
      directory,
      bwrap: this.crew.bwrap,
      pid: process.pid,
      ...fields,
    })
    const timeout = event === "tool" ? undefined : SECONDS_TO_DECIDE * 1000
    return {
      input,
      args: ["-I", "-S", path.join(root, ".ocrew/guard"), "event"],
      options: { cwd: root, timeout },
    }
  }

  /** Resolves to the guard's answer. Rejects if the guard refuses, or does not work. */
  async ask(event, fields, signal) {
    const { input, args, options } = this.process(event, fields)
    const child = childProcess.spawn(this.crew.python, args, { ...options, signal })
    const read = (stream) => {
      const chunks = []
      stream?.on("data", (chunk) => chunks.push(chunk))
      return () => Buffer.concat(chunks).toString()
    }
    const [stdout, stderr] = [read(child.stdout), read(child.stderr)]
    const ending = await new Promise((resolve) => {
      child.on("error", (error) => resolve({ error })).on("close", (status) => resolve({ status }))
      child.stdin?.on("error", () => {}).end(input)
    })
    return answerOf({ ...ending, stdout: stdout(), stderr: stderr() })
  }

  /** As `ask`, but OpenCode can do nothing else meanwhile, not even exit. */
  askBlocking(event, fields) {
    const { input, args, options } = this.process(event, fields)
    return answerOf(childProcess.spawnSync(this.crew.python, args, { ...options, input, encoding: "utf8" }))
  }
}
