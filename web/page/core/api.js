// Calls to /api/v1, typed by its OpenAPI document.

import { currentRoute, queryString } from "./route.js";
import { token } from "./session.js";

/** The server answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const explain = (error) => (error instanceof Refusal ? error.message : "the server did not answer");

/**
 * @param {string} path With `{name}` where a parameter belongs; the others make the query
 * @param {object} parameters
 * @param {RequestInit} options
 */
export async function request(path, parameters, options) {
  /** @type {import("./route.js").Query} */
  const query = { root: currentRoute().query.root, ...parameters };
  const filled = path.replace(/\{(\w+)\}/g, (_, name) => {
    const value = encodeURIComponent(query[name] ?? "");
    query[name] = null;
    return value;
  });
  const headers = new Headers(options.headers);
  if (token()) headers.set("authorization", `Bearer ${token()}`);
  const response = await fetch(`api/v1${filled}${queryString(query)}`, { ...options, headers });
  if (response.ok) return response;
  const isJson = response.headers.get("content-type") === "application/json";
  const reason = isJson ? (await response.json()).error : await response.text();
  throw new Refusal(response.status, reason || `HTTP status ${response.status}`);
}

/**
 * @template {Routes<"get">} Path
 * @param {Path} path
 * @param {Given<Path, "get">} parameters
 * @param {AbortSignal} signal
 * @returns {Promise<Answer<Path, "get">>}
 */
export const read = async (path, parameters, signal) => (await request(path, parameters, { signal })).json();

/**
 * @param {Given<"/services", "get">} parameters
 * @param {AbortSignal} signal
 * @returns {Promise<{ services: Answer<"/services", "get">, total: number, hidden: number }>}
 */
export async function readServices(parameters, signal) {
  const response = await request("/services", parameters, { signal });
  const counted = (/** @type {string} */ what) => Number(response.headers.get(`x-${what}-count`));
  return { services: await response.json(), total: counted("total"), hidden: counted("hidden") };
}

/**
 * @template {Routes<"post">} Path
 * @param {Path} path
 * @param {Given<Path, "post">} parameters
 * @param {Sent<Path>} [body]
 * @returns {Promise<Answer<Path, "post">>}
 */
export async function order(path, parameters, body) {
  const json = body ? { body: JSON.stringify(body), headers: { "content-type": "application/json" } } : {};
  return (await request(path, parameters, { method: "POST", ...json })).json();
}
