import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect } from 'chai';
import { chromium } from 'playwright-core';

export const TOKENS = {
  write: 'write-token-of-this-test',
  read: 'read-token-of-this-test',
  shop: 'shop-token-of-this-test',
};
export const TOKEN_SETTINGS = {
  OUTBOUND_API_READ_TOKEN: TOKENS.read,
  OUTBOUND_NAMED_TOKENS: JSON.stringify({
    Mei: { token: TOKENS.write },
    webshop: { token: TOKENS.shop, source: 'shop' },
  }),
};
/** What users may write: markup, the signs of a URL, and Chinese. */
export const ODD = '<img src=x onerror="document.title=1">&amp;#?/ 王小明';
export const DESKTOP = { viewport: { width: 1280, height: 900 } };
export const PHONE = { viewport: { width: 320, height: 640 }, isMobile: true, hasTouch: true };

/** Skips the tests of a machine without Chromium, except in CI. */
export function launchChromium(test) {
  const executablePath = ['chromium', 'chromium-browser', 'google-chrome']
    .flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)))
    .find((path) => existsSync(path));
  if (!executablePath && process.env.CI) throw new Error('Install Chromium: apt-get install chromium');
  return executablePath ? chromium.launch({ executablePath }) : test.skip();
}

/** A tab of the console, signed in if there is a token. */
export async function openConsole(browser, url, token, device = DESKTOP) {
  const page = await (await browser.newContext(device)).newPage();
  const [errors, answers] = [[], []];
  page.on('request', (request) => request.url().startsWith(url) || errors.push(`it asked for ${request.url()}`));
  page.on('response', (response) => answers.push(response.text().catch(() => '')));
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => /Content.Security|Trusted/i.test(message.text()) && errors.push(message.text()));
  page.setDefaultTimeout(20_000);
  await page.clock.install();

  const dialog = page.getByRole('dialog');
  const touch = (target) => (device.hasTouch ? target.tap() : target.click());
  // Two taps at a test's pace would be a double tap.
  const press = (name, within = page) => within.getByRole('button', { name, exact: true }).click();
  const tab = {
    page,
    dialog,
    press,
    touch,
    follow: (name, within = page) => touch(within.getByRole('link', { name, exact: true }).first()),
    row: (hasText) => page.locator('#attention .row', { hasText }),
    texts: (selector) => page.locator(selector).allTextContents(),
    answers: async () => (await Promise.all(answers)).join(),
    /** Lets the page's next reading come without the wait. */
    hurry: (milliseconds = 3_000) => page.clock.fastForward(milliseconds),

    /** Waits for the element, and gives its text. */
    async sees(selector, hasText?) {
      const found = page.locator(selector, { hasText }).first();
      await found.waitFor();
      return found.textContent();
    },

    async visit(hash) {
      await page.goto(`${url}/#${hash}`);
      await page.reload();
      await page.locator('main[aria-busy=false] .card').first().waitFor();
    },

    async signIn(token) {
      await page.getByLabel('Token', { exact: true }).fill(token);
      await press('Sign in');
    },

    async search(text) {
      await page.getByRole('searchbox').fill(text);
      await page.keyboard.press('Enter');
    },

    /** Presses an action's button, fills in its question and agrees. Gives the question and the outcome. */
    async act(label, { within = page.locator('main'), fields = {}, meanwhile = async () => {} } = {}) {
      await press(label, within);
      for (const [name, value] of Object.entries(fields)) await dialog.getByLabel(name).last().fill(value);
      await tab.fits();
      const question = await dialog.getByRole('heading').textContent();
      await meanwhile();
      await press(label, dialog);
      const outcome = await tab.sees('dialog .notice');
      await press('Close', dialog);
      await dialog.waitFor({ state: 'detached' });
      return { question, outcome };
    },

    async fits() {
      const widths = await page.locator('html, dialog').evaluateAll((all) => all.map((it) => it.scrollWidth));
      expect(Math.max(...widths), 'the width of the page').to.be.at.most(device.viewport.width);
    },

    /** Also checks that no script failed, no other host was asked and no text became markup. */
    async close() {
      const [title, images] = [await page.title(), await page.locator('img').count()];
      await page.context().close();
      expect({ errors, images }).to.eql({ errors: [], images: 1 });
      expect(title).to.match(/. · Book outbound$/);
    },
  };
  await page.goto(url);
  if (token) await tab.signIn(token).then(() => tab.sees('#account'));
  return tab;
}
