import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { MutatedProject, ROOT } from './mutation/copy.ts';
import { SOAK } from './support/soak.ts';

/** Checks that another check always precedes, so no test can detect their removal. They remain as defense in depth. */
const SHADOWED = [
  // `authorize` has refused a team that is down before any handler asks for it.
  /context\.ts:\d+ throw new Refusal\('revoked'/,
  // A release aborts each waiting call immediately, so none is still running at the next claim.
  /authorize\.ts:\d+ throw new Refusal\('not-holder', 'The claim/,
];

const QUICK_TEST_FILE = 'bus/tests/guards.test.ts';

/** The files most likely to detect a mutant, and the fastest, come first. The rest run only while a mutant survives. */
const FILE_ORDER = [
  'guards',
  'rooms-(?!model)',
  'decisions',
  'tasks',
  'mail',
  'handles',
  'share',
  'access',
  'dialer',
  'web-(fetch|search)',
  'canary-leaks',
  'matrix',
  'notify',
  'project-files',
  'push',
  'landing',
  'life-cycle',
  '',
];

function listTestFiles() {
  const getRank = (file) => FILE_ORDER.findIndex((prefix) => new RegExp(`/${prefix}`).test(file));
  return ['bus', 'library']
    .flatMap((part) => readdirSync(join(ROOT, part, 'tests')).map((file) => `${part}/tests/${file}`))
    .filter((file) => file.endsWith('.test.ts') && !/soak\.ts/.test(readFileSync(join(ROOT, file), 'utf8')))
    .sort((a, b) => getRank(a) - getRank(b));
}

test('without any one authorization check, some test fails', async (t) => {
  const copy = new MutatedProject(t);
  if (SOAK) copy.build();
  // `USHER_ONLY=rooms/` disables only the checks whose location or source text matches.
  const selectedChecks = copy.checks.filter(
    ({ label }) => label.match(process.env.USHER_ONLY ?? '') && !SHADOWED.some((pattern) => pattern.test(label)),
  );
  const trials = await (SOAK
    ? copy.runTrials(listTestFiles(), selectedChecks)
    : copy.runTrials(
        [QUICK_TEST_FILE],
        selectedChecks.filter(({ shape }) => shape === 'throw'),
        3,
      ));

  const testedChecks = SOAK
    ? selectedChecks
    : selectedChecks.filter(({ id }) => trials.some((trial) => trial.id === id));
  const survivors = testedChecks.filter(({ id }) => !trials.some((trial) => trial.id === id && trial.isDetected));
  t.diagnostic(`${testedChecks.length} of ${copy.checks.length} checks removed, in ${trials.length} runs of a test`);
  assert.ok(trials.length > 0, 'no check was tried');
  const advice =
    'No test fails without these. Add one to bus/tests/guards.test.ts, or delete a check that does nothing';
  assert.ok(survivors.length === 0, `${advice}:\n${survivors.map(({ label }) => label).join('\n')}`);
});
