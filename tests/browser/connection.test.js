import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible, button, give, heading, panel, row, sees, visit } from "./support/browser.js";
import { plant, rollcall, scratch, serve, serveCluster } from "./support/programs.js";

const sign = (page, text) => sees(page.getByRole("banner"), text);

test("a member without a quorum is shown as stale", async (t) => {
  const [member, ...others] = await serveCluster(t);
  const work = async (page) => {
    await sees(page, "3 of 3");
    await sign(page, /^Live$/);
    await Promise.all(others.map((other) => other.kill()));
    await sign(page, "Member 1 is out of touch with a quorum");
    await sees(row(page, /^2/), "unreachable");
  };
  // It may still be founding the cluster when the page opens.
  await visit(member, "#/cluster", work, { expected: /status of 503/ });
});

test("silence and a lost server are shown, and the page recovers", async (t) => {
  const server = await serve(t);
  const work = async (page) => {
    await heading(page, "Overview");
    server.signal("SIGSTOP");
    await sign(page, "Disconnected.");
    await heading(page, "Overview");
    server.signal("SIGCONT");
    await sign(page, /^Live$/);
    await server.kill();
    await sign(page, "Disconnected.");
    await serve(t, { http: new URL(server.url).host, flags: ["--insecure"] });
    await sign(page, "Insecure.");
  };
  await visit(server, "", work, { expected: /net::ERR_|status of 503/ });
});

test("a hidden tab drops its stream, and catches up when it is shown", async (t) => {
  const server = await serve(t);
  await visit(server, "#/services", async (page) => {
    // Headless Chromium never hides a tab.
    const hide = (value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, value);
    await sees(page, "No service is registered");
    const dropped = page.waitForEvent("requestfailed", (request) => request.url().endsWith("/events"));
    await hide(true);
    await dropped;
    await plant(server, "Mail", "providers", ["http://127.0.0.1:9001/Mail"]);
    await hide(false);
    await row(page, "Mail").waitFor();
  });
});

test("a secured server asks for a token, and only an operator's can act", async (t) => {
  const directory = await scratch(t);
  for (const holder of [["ca"], ["member", "127.0.0.1"], ["operator", "root"]])
    await rollcall("cert", ...holder, "--dir", directory);
  const tls = (name) => [
    "--tls-ca",
    `${directory}/ca.pem`,
    "--tls-cert",
    `${directory}/${name}.pem`,
    "--tls-key",
    `${directory}/${name}.key`,
  ];
  const server = await serve(t, { flags: tls("member-127.0.0.1"), clientFlags: tls("root") });
  await plant(server, "Mail", "providers", ["http://127.0.0.1:9001/Mail"]);
  await plant(server, "Vault", "providers", ["http://127.0.0.1:9002/Vault"], "auth::cdrwa");

  const work = async (page) => {
    async function signIn(token) {
      await page.getByLabel("Token").fill(token);
      await page.keyboard.press("Enter");
    }
    await signIn("guess");
    await sees(page, "The token is wrong");
    await assertAccessible(page);

    await signIn(`${await server.command("token", "issue", "vic")} `);
    await sees(page, "1 service is hidden by ACLs");
    await page.getByRole("link", { name: "Mail" }).click();
    await page.reload();
    await row(page, "127.0.0.1:9001").waitFor();
    assert.equal(await page.getByRole("button", { name: /Disable|Weight|Drain/ }).count(), 0);
    await button(page, "Sign out").click();
    await heading(page, "Sign in");
    assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0);

    await signIn(await server.command("token", "issue", "olga", "--role", "operator"));
    await give(page, "Disable 127.0.0.1:9001", "Disable");
    await sees(panel(page, "History"), "by token olga");
    await server.command("token", "revoke", "olga");
    await heading(page, "Sign in");
    assert.doesNotMatch(await page.locator("body").innerText(), /9001/);
  };
  await visit(server, "#/services", work, { expected: /status of 401/, ignoreHTTPSErrors: true });
});
