import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible, button, give, heading, panel, row, sees, visit } from "./support/browser.js";
import { serve, until, website } from "./support/programs.js";

const RATE = /^[1-9][\d.]*K?\/s$/;

test("an operator watches the shop, and steers a provider", async (t) => {
  const server = await serve(t);
  const stock = await website(t);
  const url = `http://${stock.address}/shop.Stock?version=1.0.0&application=stock&weight=400`;

  await visit(server, "", async (page) => {
    const provider = row(panel(page, "Providers"), stock.address);
    const happened = (text) =>
      panel(page, "History").getByRole("listitem").filter({ hasText: stock.address }).getByText(text).waitFor();

    await sees(page, "rollcall register");
    await server.openShop();
    await panel(page, "Busiest services").getByRole("link", { name: "shop.Stock" }).click();
    await heading(page, "shop.Stock");
    await page.mouse.move(0, 0);

    const registration = server.register(url, "--session-timeout", "4s");
    await happened("arrived");
    await sees(provider, RATE);
    await sees(row(panel(page, "Methods"), "reserve"), RATE);
    await sees(row(panel(page, "Consumers"), "catalog"), "current");
    await page.getByRole("img", { name: /^Rate, peak [1-9]/ }).waitFor();
    await assertAccessible(page);

    await give(page, `Disable ${stock.address}`, "Disable", async (dialog) => {
      await sees(dialog, "Consumers will stop calling");
      assert.equal(await dialog.getByText("last enabled provider").count(), 0);
    });
    await sees(provider, "disabled");
    await happened("disabled");
    await sees(panel(page, "Rules"), stock.address);
    await sees(provider, /^0\/s$/);
    const requests = stock.requests;
    const calls = async () => {
      const metrics = await (await fetch(`${server.url}metrics`)).text();
      return Number(/call_duration_seconds_count\{.*"shop.Stock"\} (\d+)/.exec(metrics)[1]);
    };
    const before = await calls();
    await until("the others have served more calls", async () => (await calls()) > before + 20);
    assert.equal(stock.requests, requests);

    await give(page, `Enable ${stock.address}`, "Enable");
    await until("calls come again", () => stock.requests > requests);
    await button(page, `Disable ${stock.address}`).waitFor();

    await registration.kill();
    await happened("left: session expired");
    await provider.waitFor({ state: "detached" });

    await page.getByRole("link", { name: "Dependencies" }).click();
    await sees(row(panel(page, "Calls"), /^catalogstock/), "shop.Stock");
    const left = async (name) => (await panel(page, "Graph").getByRole("link", { name }).boundingBox()).x;
    assert.ok((await left("shopper")) < (await left("catalog")) && (await left("catalog")) < (await left("stock")));
  });
});
