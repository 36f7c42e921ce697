// A pm, a coder and a reviewer for `harness: command`. The first argument says which. Each acts only on its mail.
import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const runProgram = (program, args, cwd) => execFileSync(program, args, { cwd, encoding: 'utf8', stdio: 'pipe' }).trim();
const callBroker = (name, args = {}) => JSON.parse(runProgram('usher', ['call', name, JSON.stringify(args)]));
const runGit = (...args) => runProgram('git', args, 'app');
const extractJson = (text) => JSON.parse(text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1));

function actAsPm({ from, text }) {
  if (from !== 'human') return;
  if (!callBroker('spec.read').confirmed) throw new Error("The spec isn't the human's.");
  for (const { thread, title, ...plan } of extractJson(text).work) {
    if (thread) callBroker('thread.create', { role: 'coder', thread });
    callBroker('task.create', { title, text: JSON.stringify(plan), assignee: thread ? `coder:${thread}` : 'coder' });
  }
}

function commitFiles(files, subject) {
  for (const [name, text] of Object.entries(files)) writeFileSync(`app/${name}`, text);
  runGit('add', '-A');
  runGit('commit', '-m', subject);
}

function actAsCoder(mail) {
  const push = (task) => callBroker('working.push', { project: 'app', branch: 'work', task }).commit;
  const land = (commit) => callBroker('working.land', { project: 'app', commit });
  const planOf = (task) => extractJson(callBroker('task.list', { id: task }).tasks[0].text);
  const { task } = mail;
  if (mail.class === 'ASSIGNMENT') {
    callBroker('task.update', { task, action: 'claim' });
    runGit('checkout', '-B', 'work', callBroker('working.fetch', { project: 'app' }).target);
    commitFiles(planOf(task).draft, `Do ${task}`);
    land(push(task));
  } else if (mail.class === 'REVIEW-RESULT') {
    land(extractJson(mail.text).commit);
  } else if (mail.state === 'landed') {
    callBroker('task.update', { task, action: 'finish', note: `Landed as ${mail.commit}.` });
  } else if (mail.code === 'stale') {
    runGit('rebase', callBroker('working.fetch', { project: 'app' }).target);
    land(push(task));
  } else if (mail.state === 'failed') {
    const { symptom, fix } = planOf(task);
    if (!mail.text.includes(symptom)) throw new Error(`No way to mend this: ${mail.text}`);
    commitFiles(fix, 'Mend what the gate found');
    callBroker('message.send', {
      to: 'reviewer',
      class: 'REVIEW-REQUEST',
      text: JSON.stringify({ commit: push(task) }),
    });
  }
}

function actAsReviewer(mail) {
  const [request, decision] = [mail.class === 'REVIEW-REQUEST', mail.class === 'DECISION' && mail.decision];
  if (request) {
    const { commit } = extractJson(mail.text);
    const { target } = callBroker('working.fetch', { project: 'app' });
    runGit('checkout', '--detach', commit);
    runProgram('sh', ['scripts/test-sum.sh'], 'app');
    callBroker('record.write', { about: commit, text: `The tests pass. I read:\n${runGit('diff', `${target}...`)}` });
    callBroker('message.send', { to: mail.from, class: 'REVIEW-RESULT', text: JSON.stringify({ commit }) });
  } else if (decision) {
    const [{ digest, state }] = callBroker('decision.list', { id: decision }).decisions;
    const choice = callBroker('landing.read', { decision }).text.includes('\n+') ? 'approve' : 'reject';
    if (state === 'pending') callBroker('decision.resolve', { decision, digest, choice });
  }
}

const [role, hostFile] = process.argv.slice(2);
for await (const line of createInterface(process.stdin)) {
  try {
    if (existsSync(hostFile)) throw new Error('This is no sandbox.');
    for (const mail of JSON.parse(line).messages)
      ({ pm: actAsPm, coder: actAsCoder, reviewer: actAsReviewer })[role](mail);
  } catch (error) {
    callBroker('message.send', { to: 'human', class: 'BLOCK', text: `${role}: ${error.message}` });
  }
  console.log('{"text": ""}');
}
