// Which view an address stands for.

import { Refusal } from "../core/api.js";
import { h } from "../core/dom.js";
import { address } from "../core/route.js";
import { empty, heading } from "../parts/layout.js";
import { link, name, sentence } from "../parts/text.js";
import { cluster } from "./cluster.js";
import { graph } from "./graph.js";
import { history } from "./history.js";
import { overview } from "./overview.js";
import { service } from "./service.js";
import { services } from "./services.js";
import { tree } from "./tree.js";

/** @type {{ id: string, title: string, view: View }[]} */
export const VIEWS = [
  { id: "overview", title: "Overview", view: overview },
  { id: "services", title: "Services", view: (route, signal) => (route.name ? service : services)(route, signal) },
  { id: "graph", title: "Dependencies", view: graph },
  { id: "history", title: "History", view: history },
  { id: "cluster", title: "Cluster", view: cluster },
  { id: "tree", title: "Tree", view: tree },
];

/**
 * What a view is about. Its other parameters only filter.
 * @param {import("../core/route.js").Route} route
 */
export const subjectOf = ({ name, query }) => name || query.application || query.path || "";

/**
 * The view, or the server's reason for not giving it.
 * @type {View}
 */
export async function load(route, signal) {
  const known = VIEWS.find(({ id }) => id === route.view);
  try {
    if (!known) throw new Refusal(404, "the monitor has no such view");
    return await known.view(route, signal);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const title = { 403: "You may not read this", 404: "Not found" }[error.status] ?? "This cannot be shown";
    const way = link(address(known?.id ?? "overview"), `Go to ${known?.title ?? "Overview"}`);
    const reason = empty(title, [name(sentence(error.message), 300), " ", way]);
    return [heading(name(subjectOf(route) || (known?.title ?? route.view), 200), null), h("div.panel", null, reason)];
  }
}
