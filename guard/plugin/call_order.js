// OpenCode runs the calls of one message together. The tools that act on the crew's change keep their place
// instead, or the tests could run on half of the edits, and a push could overtake its commit.

const KEEP_THEIR_PLACE = ["crew_test", "crew_review", "crew_git", "crew_request_commit", "crew_claim"]
const CHANGE_FILES = [
  ...["edit", "multiedit", "write", "patch", "apply_patch", "bash", "shell"],
  ...["task", "subagent", "crew_change", "crew_plan", "crew_run"],
]

class OrderedCall {
  hasEnded = false

  constructor(tool) {
    this.tool = tool
    this.keepsItsPlace = KEEP_THEIR_PLACE.includes(tool)
    this.succeeded = new Promise((resolve) => {
      this.resolve = resolve
    })
  }

  end(ok) {
    this.hasEnded = true
    this.resolve(ok)
  }

  async waitFor(earlierCalls) {
    for (const earlier of earlierCalls) {
      if (earlier.keepsItsPlace) {
        if (await earlier.succeeded) continue
        throw new Error(`[ocrew] Not run, because ${earlier.tool} failed earlier in the same message.`)
      }
      if (this.keepsItsPlace && CHANGE_FILES.includes(earlier.tool)) await earlier.succeeded
    }
    if (this.hasEnded) throw new Error("[ocrew] Not run, because the turn was stopped.")
  }
}

export class CallOrder {
  latestMessage = new Map() // session id -> call id -> OrderedCall, in the message's order

  /** Resolves when the call may start. Rejects if it must not run. */
  admit(session, id, tool) {
    if (!this.latestMessage.has(session)) this.latestMessage.set(session, new Map())
    const calls = this.latestMessage.get(session)
    const earlierCalls = [...calls.values()]
    calls.set(id, new OrderedCall(tool))
    return calls.get(id).waitFor(earlierCalls)
  }

  endCall(session, id, ok) {
    this.latestMessage.get(session)?.get(id)?.end(ok)
  }

  endMessage(session) {
    for (const call of this.latestMessage.get(session)?.values() ?? []) call.end(false)
    this.latestMessage.delete(session)
  }
}
