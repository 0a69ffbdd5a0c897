import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible, button, give, panel, row, sees, visit } from "./support/browser.js";
import { serve } from "./support/programs.js";

test("dialogs warn, and show refusals and a drain's report", async (t) => {
  const server = await serve(t);
  const [first, second, newer] = ["127.0.0.1:9001", "127.0.0.1:9002", "127.0.0.1:9003"];
  server.register(`http://${first}/Mail?version=1`);
  const leaver = server.register(`http://${second}/Mail?version=1`);
  server.register(`http://${newer}/Mail?version=2`);

  const work = async (page) => {
    await page.getByRole("link", { name: "Mail" }).first().click();
    await page.mouse.move(0, 0);
    for (const address of [first, second, newer]) await sees(row(page, address), "not reported");

    await give(page, `Weight ${first}`, "Set weight", (dialog) => dialog.getByRole("spinbutton").fill("25"));
    await sees(row(page, first), "100 → 25");

    const dialog = await give(page, `Disable ${second}`, "Disable", async (dialog) => {
      leaver.signal("SIGTERM");
      await page.locator("tr", { hasText: second }).waitFor({ state: "detached" });
      assert.ok(await dialog.isVisible());
    });
    await sees(dialog, `Mail has no provider at ${second}`);
    await assertAccessible(page);
    await button(dialog, "Cancel").click();

    // The one of version 2 cannot stand in for it.
    await give(page, `Drain ${first}`, "Drain", (dialog) => sees(dialog, "This is the last enabled provider"));
    await sees(dialog, "0 consumers confirmed");
    await button(dialog, "Close").click();
    await sees(panel(page, "History"), "left: drained");

    await page.getByRole("link", { name: "Cluster" }).click();
    await give(page, "Pause expiry", "Pause");
    await sees(page.getByRole("banner"), "Expiry is paused until");
    await give(page, "Resume expiry", "Resume");
    await page.getByRole("banner").getByText("Expiry is paused until").waitFor({ state: "detached" });
  };
  await visit(server, "#/services", work, { expected: /status of 404/ });
});
