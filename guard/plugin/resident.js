// One running guard process. ocrew_guard/opencode/resident.py describes the lines that pass between the two.
import childProcess from "node:child_process"
import readline from "node:readline"

const HEARTBEAT = { milliseconds: 1000, missesAllowed: 15 }
const MILLISECONDS_FOR_LAST_WORDS = 200
const LAST_WORDS_KEPT = 2000

export class Resident {
  waiting = new Map() // request number -> the function that takes its answer
  obeying = new Map() // request number -> the function that takes its orders
  lastNumber = 0
  lastWords = "" // the end of what the process wrote to standard error
  rules = "" // what it was last told, as JSON
  missedBeats = 0
  usable = true

  constructor(program, args, cwd) {
    this.child = childProcess.spawn(program, args, { cwd })
    const { stdin, stdout, stderr } = this.child
    this.child.on("error", (error) => this.fail(error.message))
    this.child.on("exit", () => {
      this.usable = false
      const cause = () => this.lastWords || "It was stopped before it answered."
      setTimeout(() => this.fail(cause()), MILLISECONDS_FOR_LAST_WORDS)
    })
    stdin.on("error", () => {}) // the exit is reported instead
    stderr.on("data", (chunk) => {
      this.lastWords = (this.lastWords + chunk).slice(-LAST_WORDS_KEPT)
    })
    readline.createInterface({ input: stdout }).on("line", (line) => this.hear(line))
    // A guard that waits for work must not keep OpenCode from exiting.
    for (const handle of [this.child, stdin, stdout, stderr]) handle.unref?.()
  }

  write(verb, number, json = "{}") {
    this.child.stdin.write(`${verb} ${number} ${json}\n`)
  }

  useRules(json) {
    if (json !== this.rules) this.write("rules", 0, json)
    this.rules = json
  }

  /**
   * Resolves to the answer, which is `{failure}` if the process dies or hangs, or if `signal` aborts.
   * Until then, `obey(order, send)` gets the guard's orders, and a function that sends news back.
   */
  async ask(request, signal, obey) {
    if (signal?.aborted) return { failure: signal.reason?.message }
    const number = ++this.lastNumber
    const answered = new Promise((resolve) => this.waiting.set(number, resolve))
    const send = (news) => this.write("news", number, JSON.stringify(news))
    if (obey) this.obeying.set(number, (order) => obey(order, send))
    const stop = () => {
      this.write("stop", number)
      this.waiting.get(number)({ failure: signal.reason?.message })
    }
    signal?.addEventListener("abort", stop)
    this.write("ask", number, JSON.stringify(request))
    this.heartbeat ??= setInterval(() => this.beat(), HEARTBEAT.milliseconds)
    const answer = await answered
    signal?.removeEventListener("abort", stop)
    this.waiting.delete(number)
    this.obeying.delete(number)
    this.restIfDone()
    return answer
  }

  hear(line) {
    const [start, number] = /^(\d+) (?=\{)/.exec(line) ?? []
    if (!start) return // a wrapper around python3 may print something of its own
    this.missedBeats = 0
    try {
      const said = JSON.parse(line.slice(start.length))
      const takers = "order" in said ? this.obeying : this.waiting
      takers.get(Number(number))?.(said)
    } catch {
      this.fail("Its answer was cut short.")
    }
  }

  // Beats are counted, and not seconds, so that a computer that slept does not look like a guard that hangs.
  beat() {
    if (++this.missedBeats > HEARTBEAT.missesAllowed) this.fail("It stopped answering.")
    else this.write("ping", 0)
  }

  fail(cause) {
    this.usable = false
    this.child.kill("SIGKILL")
    for (const answer of this.waiting.values()) answer({ failure: cause })
  }

  /** Lets the process end once it has answered what it was asked. */
  retire() {
    this.usable = false
    this.restIfDone()
  }

  restIfDone() {
    if (this.waiting.size) return
    clearInterval(this.heartbeat)
    this.heartbeat = undefined
    if (!this.usable) this.child.stdin.end()
  }
}
