// The real programs, on loopback. Each is ended with the test that started it.

import { execFile, spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { inspect, promisify } from "node:util";

export const PATIENCE_MS = 60_000;
const built = (name) => fileURLToPath(new URL(`../../../target/debug/${name}`, import.meta.url));
const ROLLCALL = built("rollcall");

/** Waits until `look` gives something that is true, and returns it. */
export async function until(what, look) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(50)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`gave up waiting until ${what}`);
}

export async function scratch(t) {
  const directory = await mkdtemp(join(tmpdir(), "rollcall-browser-"));
  // Hooks run in order, and this must come after its programs have ended.
  t.after(() => process.once("beforeExit", () => rm(directory, { recursive: true, force: true })));
  return directory;
}

function start(t, program, args, env = {}) {
  const child = spawn(program, args, { env: { ...process.env, ...env } });
  const ended = once(child, "close");
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  const signal = (name) => child.kill(name);
  const kill = () => (signal("SIGKILL"), ended);
  t.after(kill);
  const says = (pattern) =>
    until(`${program} says ${pattern}`, () => {
      if (child.exitCode !== null) throw new Error(`${inspect(args)} ended: ${output}`);
      return pattern.exec(output);
    });
  return { signal, kill, says };
}

export const rollcall = async (...args) => (await promisify(execFile)(ROLLCALL, args)).stdout.trim();

/** `clientFlags` are for the commands that are given to it. */
export async function serve(t, { flags = [], clientFlags = [], http = "127.0.0.1:0" } = {}) {
  const ports = ["--listen", "127.0.0.1:0", "--zk-listen", "off", "--http-listen", http];
  const server = start(t, ROLLCALL, ["serve", "--data-dir", await scratch(t), ...ports, ...flags]);
  const [, address, url] = await server.says(/Clients +(\S+).*?Monitor +(\S+)/s);
  const client = ["--servers", address, ...clientFlags];
  return {
    ...server,
    url,
    command: (...args) => rollcall(...client, ...args),
    register: (provider, ...args) => start(t, ROLLCALL, [...client, "register", provider, ...args]),
    openShop: (root = "dubbo") =>
      start(t, built("examples/shop"), [], { ROLLCALL_SERVERS: address, ROLLCALL_ROOT: root }).says(/shop is open/),
  };
}

export async function serveCluster(t) {
  const sockets = [1, 2, 3].map(() => createSocket("udp4").bind(0, "127.0.0.1"));
  await Promise.all(sockets.map((socket) => once(socket, "listening")));
  const list = sockets.map((socket, index) => `${index + 1}=127.0.0.1:${socket.address().port}`).join(",");
  await Promise.all(sockets.map((socket) => once(socket.close(), "close")));
  return Promise.all(sockets.map((_, index) => serve(t, { flags: ["--id", `${index + 1}`, "--cluster", list] })));
}

/** Answers everything with an empty page, and counts the requests. */
export async function website(t) {
  const site = { requests: 0 };
  const server = createServer((_, response) => {
    site.requests += 1;
    response.writeHead(200, { "content-type": "text/html" }).end("<!doctype html>\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return Object.assign(site, { address: `127.0.0.1:${server.address().port}` });
}

/** Makes providers or consumers that no session owns, from their URLs. */
export async function plant(server, service, side, urls, acl = "world:anyone:cdrwa") {
  const encode = (text) => new URLSearchParams({ "": text }).toString().slice(1);
  let path = "";
  for (const name of ["dubbo", encode(service), side]) {
    path += `/${name}`;
    await server.command("create", path, "", name === side ? acl : "world:anyone:cdrwa").catch((error) => {
      if (!/exists/i.test(error.stderr)) throw error;
    });
  }
  await Promise.all(urls.map((url) => server.command("create", `${path}/${encode(url)}`)));
}
