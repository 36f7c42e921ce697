import { execFile } from 'node:child_process';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { checkFullPages, READER, startHarnessTeam } from '../support/harness-team.ts';

/** For each harness as its user would start it: its files in the scratch folder, and the words before a question. */
const SESSIONS = {
  'claude-code': (pasted) => ({
    files: { '.mcp.json': pasted(/^Claude Code/) },
    words: ['claude', '--mcp-config', '.mcp.json', '--allowedTools', 'mcp__usher', '--print'],
    // The scripted model asks for its tool at once, where a real one would wait or search for it.
    env: {
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      MCP_CONNECTION_NONBLOCKING: 'false',
      ENABLE_TOOL_SEARCH: 'false',
    },
  }),
  pi: (pasted, url) => ({
    files: {
      'user/.pi/agent/mcp.json': pasted(/mcp\.json$/),
      'user/.pi/agent/extensions/usher.js': pasted(/usher\.js$/),
      'user/.pi/agent/models.json': JSON.stringify({ providers: { anthropic: { baseUrl: url } } }),
    },
    words: ['pi', '--offline', '--provider', 'anthropic', '--model', 'sonnet', '--print'],
  }),
  codex: (pasted, url) => {
    const own = `model = "scripted"
model_provider = "scripted"
model_providers.scripted = { name = "scripted", base_url = "${url}/v1", env_key = "OPENAI_API_KEY" }
analytics.enabled = false
features = { plugins = false, apps = false, mcp_lazy_stdio_startup = false }
`;
    const patience = 'required = true\nstartup_timeout_sec = 60\n';
    return {
      files: { 'user/.codex/config.toml': pasted(/^Codex.* top/) + own + pasted(/^Codex.* end/) + patience },
      words: ['codex', 'exec', '--skip-git-repo-check'],
    };
  },
};

for (const [harness, session] of Object.entries(SESSIONS)) {
  test(`with the printed settings, the user's own ${harness} gets whole pages`, async (t) => {
    const { testEnv, model, agent } = await startHarnessTeam(t, { bot: READER, reader: READER });
    const { socket, settings } = await testEnv.json(['handle', 'new', 'launch', '--role', 'bot']);
    // Otherwise one session's bridge, slow to end, could release the claim under the next.
    await (await testEnv.connect(socket)).call('role.claim');
    const { files, words, env } = session((where) => settings.find(({ into }) => where.test(into)).text, model.url);
    for (const [name, text] of Object.entries(files)) testEnv.write(name, text);
    await checkFullPages(model, await agent('reader'), (question) => {
      const options = { cwd: testEnv.dir, env: { ...testEnv.env, ...env }, timeout: 120_000 };
      const running = promisify(execFile)(words[0], [...words.slice(1), question], options);
      running.child.stdin.end();
      return running;
    });
  });
}
