// What this tab knows of the member and of its own standing there.

const TOKEN = "rollcall.token";

export const session = {
  /** @type {Api["Status"] | null} */
  status: null,
  /** @type {"connecting" | "live" | "disconnected" | "locked"} */
  link: "connecting",
  /** Why it is disconnected or locked. */
  trouble: "",
  /** How far the member's clock is ahead of the browser's. */
  skewMs: 0,
  /** A newer picture waits for the pointer to leave the rows. */
  isHeld: false,
};

/** @type {(() => void)[]} */
const listeners = [];

/** @param {() => void} listener */
export const onSessionChange = (listener) => listeners.push(listener);

/** @param {Partial<typeof session>} changes */
export function changeSession(changes) {
  Object.assign(session, changes);
  listeners.forEach((listener) => listener());
}

/** By the member's clock, so that ages are right whatever the browser's says. */
export const now = () => Date.now() + session.skewMs;

export const token = () => sessionStorage.getItem(TOKEN);

/**
 * Signs in, or out.
 * @param {string | null} secret
 */
export function setToken(secret) {
  if (secret) sessionStorage.setItem(TOKEN, secret);
  else sessionStorage.removeItem(TOKEN);
  changeSession({ status: null, link: secret ? "connecting" : "locked", trouble: "" });
}
