// Chromium, and ways to look at the page.

import assert from "node:assert/strict";
import { after } from "node:test";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { PATIENCE_MS } from "./programs.js";

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

export async function newPage(options = {}) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 1100 }, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  return context.newPage();
}

/** Runs `work` on the monitor. Any console error that is not `expected` fails, as does a request to another host. */
export async function visit(server, hash, work, { expected, ...options } = {}) {
  const page = await newPage(options);
  const troubles = [];
  page.on("console", (message) => {
    if (message.type() === "error" && !expected?.test(message.text())) troubles.push(message.text());
  });
  page.on("pageerror", (error) => troubles.push(error.stack));
  page.on("dialog", (dialog) => (troubles.push(`a script opened "${dialog.message()}"`), dialog.dismiss()));
  page.on("request", (request) => request.url().startsWith(server.url) || troubles.push(`asked for ${request.url()}`));
  try {
    await page.goto(server.url + hash);
    await work(page);
  } catch (error) {
    console.error(`${page.url()} shows:\n${await page.locator("body").innerText()}\n`, troubles);
    throw error;
  } finally {
    await page.context().close();
  }
  assert.deepEqual(troubles, []);
}

export const sees = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();
export const heading = (page, name) => page.getByRole("heading", { level: 1, name }).waitFor();
export const panel = (page, name) => page.getByRole("region", { name, exact: true });
export const row = (scope, text) => scope.getByRole("row").filter({ hasText: text });
export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const focused = (page) => page.locator(":focus").evaluate((element) => element.ariaLabel ?? element.textContent);

/** Opens an order's dialog, lets `check` see it, and confirms. */
export async function give(page, opener, verb, check = () => {}) {
  await button(page, opener).click();
  const dialog = page.getByRole("dialog");
  await check(dialog);
  await button(dialog, verb).click();
  await page.mouse.move(0, 0);
  return dialog;
}

export async function assertAccessible(page) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  // It would fetch the style sheets again, and be refused.
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ["violations"] }));
  assert.deepEqual(
    violations.map(({ id, nodes }) => `${page.url()}: ${id}: ${nodes[0].html}: ${nodes[0].failureSummary}`),
    [],
  );
}
