// The event stream. It is read with `fetch`, because `EventSource` cannot carry a token.

import { Refusal, explain, request } from "./api.js";
import { changeSession, token } from "./session.js";

/** The server says something at least every 3 s. */
const SILENCE_MS = 7000;
const RETRY_MS = 1000;

/**
 * Keeps the session's status current, through any failure, until it is stopped or needs a token.
 * @param {AbortSignal} stop
 * @param {() => void} onNews
 */
export async function follow(stop, onNews) {
  while (!stop.aborted) {
    const error = await listen(stop, onNews).catch((/** @type {unknown} */ error) => error);
    if (stop.aborted) return;
    if (error instanceof Refusal && error.status === 401) {
      return changeSession({ link: "locked", status: null, trouble: token() ? error.message : "" });
    }
    changeSession({ link: "disconnected", trouble: explain(error) });
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/**
 * @param {AbortSignal} stop
 * @param {() => void} onNews
 */
async function listen(stop, onNews) {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), SILENCE_MS);
  let watchdog = watch();
  try {
    const response = await request("/events", {}, { signal: AbortSignal.any([stop, silence.signal]) });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; (chunk = (await reader?.read())?.value) !== undefined;) {
      clearTimeout(watchdog);
      watchdog = watch();
      const events = (rest + chunk).split("\n\n");
      rest = events.pop() ?? "";
      for (const event of events) {
        if (/^event: ?status$/m.test(event)) accept(JSON.parse(/^data:(.*)$/m.exec(event)?.[1] ?? ""));
        else if (!event.startsWith(":")) onNews();
      }
    }
  } finally {
    clearTimeout(watchdog);
    silence.abort();
  }
}

/** @param {Api["Status"]} status */
const accept = (status) => changeSession({ status, link: "live", trouble: "", skewMs: status.time_ms - Date.now() });
