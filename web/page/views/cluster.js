// The members, and the pause of expiry.

import { order, read } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes, moment, whole } from "../core/format.js";
import { session } from "../core/session.js";
import { confirm } from "../parts/dialog.js";
import { heading, panel, totals } from "../parts/layout.js";
import { table } from "../parts/table.js";
import { badge, optional, quiet, state } from "../parts/text.js";

const PAUSES = { "5 minutes": 5, "30 minutes": 30, "2 hours": 120, "24 hours": 1440 };

/**
 * @param {string} title
 * @param {string} style
 * @param {(report: Api["Report"]) => Content} cell
 * @returns {import("../parts/table.js").Column<Api["Member"]>}
 */
const reported = (title, style, cell) => ({ title, style, cell: ({ report }) => (report ? cell(report) : quiet("–")) });

/** @param {Api["Member"]} member */
function standing({ report }) {
  if (!report) return state("bad", "unreachable");
  return [
    report.serving ? state("good", "serving") : state("warn", "no quorum"),
    report.insecure && [" ", badge("warn", "insecure")],
  ];
}

/** @type {import("../parts/table.js").Column<Api["Member"]>[]} */
const COLUMNS = [
  { title: "Member", style: ".lead", cell: ({ id }) => [id, id === session.status?.member && quiet(" (this one)")] },
  { title: "State", cell: standing },
  reported("Role", "", ({ role }) => (role === "leader" ? badge("note", role) : role)),
  reported("For clients", ".minor", (report) => optional(report.client_address)),
  { title: "For members", style: ".minor", cell: (member) => optional(member.peer_address) },
  reported("Version", ".minor", (report) => optional(report.version)),
  reported("Term", ".number.minor", (report) => whole(report.term)),
  reported("Zxid", ".number.minor", (report) => report.zxid),
  reported("Lag", ".number", (report) =>
    h("span", { title: "Transactions behind the newest member" }, whole(report.lag)),
  ),
  reported("Sessions", ".number", (report) => whole(report.connections)),
  reported("Data", ".number", (report) => bytes(report.data_bytes)),
  reported("Disk free", ".number", (report) => bytes(report.free_bytes)),
];

/** @type {View} */
export async function cluster(_, signal) {
  const { id, members } = await read("/cluster", {}, signal);
  const serving = members.filter(({ report }) => report?.serving);
  const leader = serving.find(({ report }) => report?.role === "leader");
  const newest = members.find(({ report }) => report?.lag === 0)?.report;
  return [
    heading("Cluster", `Id ${id}`),
    totals([
      ["Serving", `${serving.length} of ${members.length}`],
      ["Leader", leader ? `Member ${leader.id}` : "None"],
      ["Sessions", newest ? whole(newest.sessions) : "–"],
      ["Nodes", newest ? whole(newest.nodes) : "–"],
    ]),
    panel(
      "Members",
      {},
      table(COLUMNS, members, (member) => member.id),
    ),
    expiry(),
  ];
}

function expiry() {
  const until = session.status?.expiry_paused_until_ms;
  const button = h("button.button", { onclick: until ? resume : pause }, until ? "Resume expiry" : "Pause expiry");
  const news = until
    ? [state("warn", `Paused until ${moment(until)}`), quiet("A provider that dies meanwhile stays listed.")]
    : [
        state("good", "Running"),
        quiet("Pause it before work on the network, so that providers that are cut off stay listed."),
      ];
  return panel("Session expiry", { tools: session.status?.may_act && button }, h("p.calm", null, news));
}

function pause() {
  const options = Object.entries(PAUSES).map(([label, minutes]) => h("option", { value: String(minutes) }, label));
  confirm({
    title: "Pause expiry?",
    body: [
      h(
        "p",
        null,
        "No session in the cluster will expire. A provider that dies stays listed, and its locks stay held.",
      ),
      h("label", null, "For", h("select", { name: "minutes" }, options)),
    ],
    verb: "Pause",
    isGrave: true,
    act: async (fields) => {
      await order("/expiry", {}, { pause_ms: Number(fields.get("minutes")) * 60_000 });
      return { done: "Expiry is paused." };
    },
  });
}

const resume = () =>
  confirm({
    title: "Resume expiry?",
    body: h("p", null, "Sessions that stay silent will expire, and their providers will leave."),
    verb: "Resume",
    act: async () => {
      await order("/expiry", {}, { pause_ms: 0 });
      return { done: "Expiry is running." };
    },
  });
