import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible, focused, heading, panel, row, sees, visit } from "./support/browser.js";
import { plant, serve, until } from "./support/programs.js";

const provider = (service, port, application) => `http://127.0.0.1:${port}/${service}?application=${application}`;

test("every view is reached by keyboard, and has an address", async (t) => {
  const server = await serve(t);
  // Each of the two applications calls the other.
  for (const [service, owner, caller] of [
    ["Mail", "post", "bank"],
    ["Money", "bank", "post"],
  ]) {
    await plant(server, service, "providers", [provider(service, 9001, owner)]);
    await plant(server, service, "consumers", [
      `consumer://127.0.0.1/${service}?category=consumers&application=${caller}`,
    ]);
  }
  await visit(server, "", async (page) => {
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    const inFocus = (name) => until(`${name} has the focus`, async () => (await focused(page)) === name);
    const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
    await heading(page, "Overview");
    for (const [index, title] of ["Overview", "Services", "Dependencies", "History", "Cluster", "Tree"].entries()) {
      await press(`${index + 1}`);
      await heading(page, title);
      await assertAccessible(page);
      // So the views are checked in light and dark by turns.
      const before = await background();
      await press("t");
      assert.notEqual(await background(), before);
    }
    await press("3");
    await panel(page, "Graph").locator("[data-back]").waitFor({ state: "attached" });
    await press("5");
    await heading(page, "Cluster");
    await press("/");
    await inFocus("Search by service, application or address");
    await page.keyboard.type("mon");
    await sees(page, "1 match");
    await page.reload();
    await sees(page, "1 match");
    assert.equal(await page.getByRole("searchbox").inputValue(), "mon");
    await press("/", "Enter");
    await inFocus("Money");
    await press("Enter");
    await heading(page, "Money");

    await press("j", "Tab", "Tab");
    await inFocus("Disable 127.0.0.1:9001");
    await press("Enter");
    await inFocus("Cancel");
    await press("Tab", "Enter");
    await inFocus("Enable 127.0.0.1:9001");

    await press("?");
    await sees(page.getByRole("dialog"), "Next and previous row");
    await press("Escape");
    await page.goBack();
    await sees(page, "1 match");
    await sees(row(page, "Money"), "1 unserved");
    await page.goto(`${server.url}#/services?sort=consumers`);
    await plant(server, "Money", "consumers", ["consumer://127.0.0.2/Money?category=consumers"]);
    await sees(page.locator("tbody tr").first(), "2 unserved");
    await press("1");
    await sees(panel(page, "Needs attention"), "every provider is disabled");
  });
});

test("long lists have pages, and filters narrow them", async (t) => {
  const server = await serve(t);
  await plant(
    server,
    "Mail",
    "providers",
    Array.from({ length: 52 }, (_, n) => provider("Mail", 9000 + n, `app${n}`)),
  );
  await plant(server, "Mail", "consumers", ["consumer://127.0.0.1/Mail?category=consumers&application=hub"]);
  await visit(server, "#/services/Mail", async (page) => {
    await sees(page, "1–25 of 52");
    await page.keyboard.press("]");
    await sees(row(page, "127.0.0.1:9025"), "app25");
    await page.getByRole("searchbox").fill("persistent app51");
    await sees(panel(page, "Providers"), "1 of 52");

    await page.goto(`${server.url}#/graph`);
    await sees(page, "too many to draw");
    await page.getByRole("searchbox").fill("hub");
    await panel(page, "Graph").getByRole("link", { name: "hub" }).click();
    await sees(page, "1–20 of 52");
    assert.equal(await panel(page, "Graph").locator(".arrow").count(), 20);

    const events = (count) =>
      until(`${count} events show`, async () => (await page.getByRole("listitem").count()) === count);
    await page.goto(`${server.url}#/history`);
    await events(50);
    await page.getByRole("link", { name: "Older" }).click();
    await events(3);
    await page.getByRole("link", { name: "Consumers" }).click();
    await events(1);
    await page.getByRole("searchbox", { name: "Host" }).fill("127.0.0.1:9001");
    await sees(page, "No event matches");
  });
});

test("a refresh keeps the focus, the selection and the row under the pointer", async (t) => {
  const server = await serve(t);
  const add = (port) => plant(server, "Mail", "providers", [provider("Mail", port, "post")]);
  await add(9005);
  await visit(server, "#/services/Mail", async (page) => {
    const drain = page.getByRole("button", { name: "Drain 127.0.0.1:9005" });
    await page
      .getByRole("button", { name: "127.0.0.1:9005", exact: true })
      .evaluate((address) => getSelection().selectAllChildren(address));
    await drain.focus();
    await add(9004);
    await row(page, "127.0.0.1:9004").waitFor();
    assert.equal(await focused(page), "Drain 127.0.0.1:9005");
    assert.equal(await page.evaluate(() => String(getSelection())), "127.0.0.1:9005");

    // With the page's clock stopped, the pointer has always just moved.
    await page.evaluate((time) => (performance.now = () => time), await page.evaluate(() => performance.now()));
    await drain.hover();
    const place = await drain.boundingBox();
    await add(9003);
    await sees(page, /^Held$/);
    assert.deepEqual(await drain.boundingBox(), place);
    await page.mouse.move(0, 0);
    await row(page, "127.0.0.1:9003").waitFor();
  });
});
