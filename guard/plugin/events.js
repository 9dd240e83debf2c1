// OpenCode 2 has no hook for the end of a step or a turn, only a stream of events.
import { report } from "./guard.js"

export function endsTurn(event) {
  return /^session\.execution\.(?!started)/.test(event.type)
}

/** Calls `listener` with each event in turn. Returns the function that stops this. */
export function watchEvents(ctx, listener) {
  const watching = new AbortController()
  const watch = async () => {
    for await (const event of ctx.event.subscribe({ signal: watching.signal })) await listener(event)
  }
  watch().catch((error) => watching.signal.aborted || report(error))
  return () => watching.abort()
}
