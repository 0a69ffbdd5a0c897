// Events of the history, newest first.

import { h } from "../core/dom.js";
import { clock, day, moment } from "../core/format.js";
import { address } from "../core/route.js";
import { now } from "../core/session.js";
import { applicationLink, joined, link, name, serviceLink, state } from "./text.js";

/**
 * @param {Api["Event"]} event
 * @returns {import("./text.js").Tone}
 */
function tone({ event, cause }) {
  if (event === "left") return cause === "session expired" ? "bad" : "plain";
  return event === "arrived" ? "good" : "note";
}

/**
 * @param {Api["Event"]} event
 * @param {string} [shownService] One that need not be named
 */
function entry(event, shownService) {
  const { number, time_ms, kind, service, application, cause, client, by } = event;
  const subject = event.address
    ? link(address("history", { address: event.address }), name(event.address, 48))
    : event.name && name(event.name);
  const owner = service
    ? service !== shownService && serviceLink(service)
    : application && applicationLink(application);
  const asides = [service && application, event.group, event.version].map((text) => text && name(text, 32));
  const origin = [by && ["by ", h("b", null, name(by, 48))], client && ["from ", name(client)]];
  return h(
    "li",
    { key: number },
    h("time", { title: moment(time_ms) }, clock(time_ms)),
    state(tone(event), cause ? `${event.event}: ${cause}` : event.event),
    h(
      "span.subject",
      null,
      joined([h("span.kind", null, kind), subject, owner && subject && "of", owner], " "),
      h("span.aside", null, " ", joined(asides, " · ")),
    ),
    h("span.origin", { "data-named": Boolean(by) }, joined(origin, " ")),
  );
}

/**
 * @param {Api["Event"][]} events Oldest first
 * @param {string} [shownService]
 */
export function timeline(events, shownService) {
  const days = [...Map.groupBy(events.toReversed(), (event) => day(event.time_ms))];
  const isOnlyToday = days.every(([date]) => date === day(now()));
  return days.map(([date, events]) => {
    const entries = events.map((event) => entry(event, shownService));
    return h("div.timeline", { key: date }, !isOnlyToday && h("h3", null, date), h("ol", null, entries));
  });
}
