import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { button, heading, newPage, panel, sees, visit } from "./support/browser.js";
import { plant, serve, until, website } from "./support/programs.js";

const MARKUP = "<img src=x onerror=alert(1)>";
const APPLICATION = "<svg onload=alert(2)>";

const url = (scheme, service, rest = "") => `${scheme}://127.0.0.1:9001/x?interface=${service}&${rest}`;

test("clients' text stays text in every view", async (t) => {
  const server = await serve(t);
  const [reversed, long] = ["evil\u202egnp.exe", "W".repeat(200)];
  await plant(server, MARKUP, "providers", [url("http", MARKUP, `application=${APPLICATION}&token=hunter2`)]);
  await plant(server, MARKUP, "consumers", [url("consumer", MARKUP, `category=consumers&application=${long}`)]);
  for (const name of [reversed, long]) await plant(server, name, "providers", [url("http", name, `version=${long}`)]);

  await visit(server, "", async (page) => {
    async function check(...texts) {
      for (const text of texts) await sees(page, text);
      assert.equal(await page.locator("main img, [onerror], [onload]").count(), 0);
      assert.doesNotMatch(await page.content(), /hunter2|\u202e/);
      assert.ok(
        await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
        "the page scrolls sideways",
      );
    }
    async function open(view) {
      await page.getByRole("navigation", { name: "Views" }).getByText(view).click();
      await heading(page, view);
    }
    await sees(panel(page, "Needs attention"), MARKUP);
    await check("evil\ufffdgnp.exe");
    await open("History");
    await check(MARKUP);
    await open("Dependencies");
    await sees(panel(page, "Graph"), "<svg onloa");
    await check(MARKUP, APPLICATION);
    await open("Services");
    await check(MARKUP, APPLICATION);
    await page.setViewportSize({ width: 380, height: 800 });
    await check(MARKUP);

    await page.getByRole("link", { name: MARKUP }).click();
    await heading(page, MARKUP);
    assert.equal(await page.title(), `${MARKUP} · Services · Rollcall`);
    await button(page, "Disable 127.0.0.1:9001").click();
    await sees(page.getByRole("dialog"), MARKUP);
    await button(page.getByRole("dialog"), "Disable").click();
    await check(/^disabled$/);
    await page.getByRole("link", { name: "nodes in the tree" }).click();
    await page.getByRole("link", { name: "providers", exact: true }).click();
    await check(MARKUP, "token=***");
  });
});

test("promtool accepts the metrics, and the page a root, whatever the names", async (t) => {
  const server = await serve(t);
  for (const name of [MARKUP, 'a"} 1\n# b\\', 'a"} 1\\n# b\\'])
    await plant(server, name, "providers", [url("http", name)]);
  const root = '"},\\<b>';
  await server.openShop(root);
  const metrics = await until("calls are counted", async () => {
    const text = await (await fetch(`${server.url}metrics`)).text();
    return /^rollcall_call_duration_seconds_count\{.*<b>.*\} [1-9]/m.test(text) && text;
  });
  assert.equal(new Set(metrics.match(/^rollcall_providers\{root="\/dubbo".* 1$/gm)).size, 3);
  const check = (input) => spawnSync("promtool", ["check", "metrics"], { input, encoding: "utf8" });
  const { status, stdout, stderr } = check(metrics);
  assert.equal(status, 0, stdout + stderr);
  assert.notEqual(check(metrics.replace('\\"', '"')).status, 0);

  await visit(server, "#/services", async (page) => {
    await page.getByRole("combobox", { name: "Root" }).selectOption(`/${root}`);
    await page.getByRole("link", { name: "shop.Stock" }).click();
    await page.reload();
    await sees(panel(page, "Consumers"), "catalog");
  });
});

test("another site can neither read nor act", async (t) => {
  const [server, site] = [await serve(t), await website(t)];
  await plant(server, "Mail", "providers", [url("http", "Mail")]);
  const disable = `${server.url}api/v1/services/Mail/providers/127.0.0.1:9001/disable`;
  const isEnabled = async () => JSON.parse(await server.command("providers", "Mail", "--json"))[0].enabled;

  const page = await newPage();
  await page.goto(`http://${site.address}/`);
  const attempt = (...request) =>
    page.evaluate(
      ([url, options]) =>
        fetch(url, options).then(
          (reply) => reply.text(),
          () => "",
        ),
      request,
    );
  for (const path of ["api/v1/services", "api/v1/events", "metrics"])
    assert.equal(await attempt(server.url + path), "");
  for (const mode of ["cors", "no-cors"]) await attempt(disable, { method: "POST", mode });

  await page.evaluate(async (src) => {
    await new Promise((onload) =>
      document.body.append(Object.assign(document.createElement("iframe"), { src, onload })),
    );
  }, server.url);
  assert.match(page.frames()[1].url(), /^chrome-error:/);

  const answer = page.waitForResponse(disable);
  await page.evaluate((action) => {
    document.body.appendChild(Object.assign(document.createElement("form"), { method: "post", action })).submit();
  }, disable);
  assert.equal((await answer).status(), 403);
  assert.equal(await isEnabled(), true);

  await page.goto(server.url);
  await attempt(disable, { method: "POST" });
  assert.equal(await isEnabled(), false, "the same request works from the monitor's own page");
});
