// Addresses, such as `#/services/NAME?q=WORDS&root=/staging`. All that a view shows follows from its address.

/** @typedef {{ view: string, name: string, query: Record<string, string | undefined> }} Route */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/** @returns {Route} */
export function currentRoute() {
  const [, view, name = "", search] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { view: view || "overview", name: decoded(name), query: Object.fromEntries(new URLSearchParams(search)) };
}

/** @param {string} text */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** @param {Query} query Empty values are left out */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}

/**
 * A view's address, in the current root.
 * @param {string} view
 * @param {Query} [query]
 * @param {string} [name]
 */
export const address = (view, query = {}, name = "") =>
  `#/${view}${name && `/${encodeURIComponent(name)}`}${queryString({ root: currentRoute().query.root, ...query })}`;

/**
 * The current address, with some changes.
 * @param {Query} changes
 */
export function amended(changes) {
  const { view, name, query } = currentRoute();
  return address(view, { ...query, ...changes }, name);
}

/**
 * Filters the current view, from its first page. Back does not retrace each letter of a search.
 * @param {Query} changes
 */
export function refine(changes) {
  history.replaceState(null, "", amended({ page: null, consumers: null, before: null, ...changes }));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/**
 * The rows that a page number stands for.
 * @param {string | undefined} page
 * @param {number} limit
 */
export const rowsOf = (page, limit) => ({
  limit,
  offset: /^[1-9]\d{0,8}$/.test(page ?? "") ? (Number(page) - 1) * limit : 0,
});
