import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { chromium } from 'playwright-core';
import { findProgram } from '#harness/sandbox/system.ts';
import { readRoomEvents, seatMember } from '../../../bus/tests/support/rooms.ts';
import { BLOG } from '../../../bus/tests/support/share.ts';
import { connectGuest, startBlogTeam, startSharing } from '../support/share.ts';

const SCRIPT = `"'></title><script>hit=1</script><img src=x onerror=hit=1>`;
const MARKDOWN = [
  `# ${SCRIPT}`,
  '[a](javascript:hit=1) [b](JaVa&#83;cript:hit=1) <javascript:hit=1> [c](data:text/html,hit) [d](//elsewhere.example)',
  `[e](https://example.com/"onmouseover="hit=1 '" onfocus="hit=1') ![${SCRIPT}](https://example.com/pixel.png)`,
  `\`\`\`${SCRIPT}\n${SCRIPT}\n\`\`\``,
  `| ${SCRIPT} |\n|--:|\n| <style>*{display:none}</style><iframe src=x></iframe><form><input autofocus></form> |`,
].join('\n\n');

const ESSAY = `# Reading a tide table

A table gives two highs and two lows a day, and **none of them is when you want it**. For the hours between, sailors use
the [rule of twelfths](https://example.com/twelfths): the water moves slowly, then fast, then slowly again.

| Hour after low water | Rise | Of a 4.8 m range |
|---|:-:|--:|
| First and sixth | 1/12 | 0.4 m |
| Second and fifth | 2/12 | 0.8 m |
| Third and fourth | 3/12 | 1.2 m |

> Half of the tide comes in during the middle two hours.`;

const NOTE = `## The causeway this week

- Safe from **09:40 to 14:10** on Monday
- About fifty minutes later each day

\`\`\`
tide --port saltmarsh --from monday --days 7 --format table --units metres
\`\`\``;

const opened = {};
before(async () => {
  const args = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'];
  opened.browser = await chromium.launch({ executablePath: findProgram('chromium', process.env.PATH), args });
});
after(() => opened.browser.close());

/** A page that follows the room, with all that it has fetched or complained of. */
async function visit(url, options = {}) {
  const page = await opened.browser.newPage(options);
  const [requests, complaints] = [[], []];
  page.on('request', (request) => requests.push(new URL(request.url()).pathname));
  page.on('console', (message) => complaints.push(message.text()));
  page.on('pageerror', (error) => complaints.push(error.message));
  await page.goto(url);
  await page.locator('#pulse.live').waitFor();
  return { page, requests, complaints };
}

test('script in every field stays text, when the page loads and when it is updated, with or without the policy', async (t) => {
  const roles = { ...BLOG.roles, poster: { can: ['write_surface'], surface: [SCRIPT] } };
  const { testEnv, human, room, code } = await startBlogTeam(t, { name: SCRIPT, roles });
  const { url } = await startSharing(t, testEnv, [room, '--port', '0', '--code', code]);
  const early = [await visit(url), await visit(url, { bypassCSP: true })];
  const write = (key, kind, text) => human.call('surface.write', { room, key: `${key} ${SCRIPT}`, kind, text });
  await write('text', 'text', MARKDOWN);
  await write('link', 'link', 'javascript:hit=1');
  await write('quoted link', 'link', 'https://example.com/"onfocus="hit=1');
  await write('diagram', 'diagram', `</pre>${SCRIPT}`);
  await human.call('vote.open', { room, question: `vote ${SCRIPT}` });
  const guest = await connectGuest(t, url);
  await guest.join(code);
  await guest.use('room_send', { text: `\n\ndata: {}\n\nsaid ${SCRIPT}` });

  for (const { page, requests, complaints } of [...early, await visit(url), await visit(url, { bypassCSP: true })]) {
    await page.getByText(`said ${SCRIPT}`).waitFor();
    assert.equal(await page.title(), SCRIPT);
    const text = await page.locator('body').innerText();
    for (const field of ['text', 'link', 'diagram', 'vote', 'Image:', 'under:'])
      assert.ok(text.includes(`${field} ${SCRIPT}`), field);
    assert.equal(await page.locator('img, iframe, form, input, main script, main style, [style]').count(), 0);
    const found = await page.evaluate(() => ({
      hit: typeof globalThis.hit,
      handlers: [...document.querySelectorAll('*')]
        .flatMap((each) => each.getAttributeNames())
        .filter((name) => name.startsWith('on')),
      links: [...document.querySelectorAll('.prose a')].map((a) => `${a.origin} ${a.relList.contains('noreferrer')}`),
    }));
    assert.deepEqual(found, { hit: 'undefined', handlers: [], links: Array(3).fill('https://example.com true') });
    assert.deepEqual([requests, complaints], [['/', '/live'], []]);
  }

  // Were escaping ever to fail, the policy would still stop the script.
  const inject = () => {
    document.body.append(Object.assign(document.createElement('script'), { textContent: 'hit=1' }));
    return globalThis.hit;
  };
  assert.deepEqual(await Promise.all(early.map(({ page }) => page.evaluate(inject))), [undefined, 1]);
});

test('the page follows the room, through a restart too, and fits a desktop and a phone', async (t) => {
  const { testEnv, team, human, room, code } = await startBlogTeam(t, { name: 'Notes from the saltmarsh' });
  const poster = await team.agent('poster');
  await seatMember(human, room, poster, 'poster');
  await poster.call('surface.write', { room, key: 'posts/causeway', text: NOTE });
  await poster.call('surface.write', { room, key: 'posts/draft', text: 'Not ready' });
  const gateway = await startSharing(t, testEnv, [room, '--code', code]);
  const { page } = await visit(gateway.url);
  const keys = () => page.locator('.card > header h3').allTextContents();

  const [kind, rude] = [await connectGuest(t, gateway.url), await connectGuest(t, gateway.url)];
  for (const guest of [kind, rude]) await guest.join(code);
  await poster.call('surface.write', { room, key: 'posts/tide-tables', text: 'To come' });
  await poster.call('surface.write', { room, key: 'posts/tide-tables', text: ESSAY });
  await poster.call('surface.remove', { room, key: 'posts/draft' });
  await kind.use('room_send', {
    text: 'Does the rule hold in an estuary?\nOurs floods in four hours and ebbs in eight.',
  });
  await rude.use('room_send', { text: 'Buy my watches' });
  await page.getByText('Buy my watches').waitFor();
  assert.deepEqual(await keys(), ['posts/tide-tables', 'posts/causeway']);
  assert.equal(await page.locator('.card strong').first().innerText(), 'none of them is when you want it');

  await human.call('room.remove', { room, member: (await readRoomEvents(human, room)).at(-1).from });
  await page.getByText('Buy my watches').waitFor({ state: 'detached' });
  await gateway.stop();
  await page.locator('#pulse.reconnecting').waitFor();
  await poster.call('room.send', { room, text: 'Not well. It assumes an even curve, so use the local table there.' });
  await startSharing(t, testEnv, [room, '--code', code]);
  await page.getByText('It assumes an even curve').waitFor();
  assert.deepEqual(await page.locator('dt').allTextContents(), ['editor', 'poster', 'reader']);
  assert.deepEqual(await page.locator('.copy').allTextContents(), [gateway.url, code]);

  const overflow = () => page.evaluate(() => document.documentElement.scrollWidth - window.innerWidth);
  for (const [name, width, colorScheme] of [
    ['desktop', 1280, 'light'],
    ['phone', 375, 'light'],
    ['phone-dark', 320, 'dark'],
  ]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    assert.equal(await overflow(), 0);
    if (process.env.SHOTS) await page.screenshot({ path: join(process.env.SHOTS, `${name}.png`), fullPage: true });
  }
  await poster.call('surface.write', { room, key: 'w'.repeat(256), text: 'w'.repeat(999) });
  await kind.use('room_send', { text: 'm'.repeat(999) });
  await human.call('room.close', { room });
  await page.getByText('This room is closed').waitFor();
  assert.equal(await overflow(), 0);
});
