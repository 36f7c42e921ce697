import type { RoleSpec } from '#bus/ports/launcher.ts';
import { formatJsonFile } from './driver.ts';
import { CODEX_RESULT_TOKENS, TOOL_SECONDS } from './mcp-settings.ts';

const DEFAULT_MODEL = 'gpt-6.2-sol';

const FEATURES_OFF = [
  ...['apps', 'plugins', 'remote_plugin', 'tool_suggest', 'skill_mcp_dependency_install', 'hooks', 'goals', 'pets'],
  ...['browser_use', 'computer_use', 'image_generation', 'sleep_tool', 'workspace_dependencies'],
  ...['daemon_auto_start', 'daemon_updates', 'api_key_model_discovery', 'fast_mode', 'shell_snapshot'],
  // The relay must read each call, usher retries a failed turn itself, and the tools are wanted from the first call.
  ...['enable_request_compression', 'unbounded_connection_retries', 'mcp_lazy_stdio_startup'],
];
const SHELL_FEATURES = ['shell_tool', 'unified_exec', 'view_image'];

export const getModel = ({ settings }: RoleSpec) => settings.model ?? DEFAULT_MODEL;

/** Codex's own catalogue gives its models a JavaScript tool and a patch tool, whatever the features say. */
function buildModelCatalog(spec: RoleSpec): object {
  const model = {
    slug: getModel(spec),
    display_name: getModel(spec),
    base_instructions: '',
    visibility: 'list',
    priority: 1,
    supported_in_api: true,
    supported_reasoning_levels: ['none', 'low', 'medium', 'high', 'xhigh'].map((effort) => ({
      effort,
      description: '',
    })),
    default_reasoning_summary: 'none',
    support_verbosity: false,
    shell_type: spec.hasShell ? 'unified_exec' : 'disabled',
    ...(spec.hasShell && { apply_patch_tool_type: 'freeform' }),
    experimental_supported_tools: [],
    truncation_policy: { mode: 'tokens', limit: CODEX_RESULT_TOKENS },
    context_window: 272_000,
  };
  return { models: [model] };
}

function buildConfig(spec: RoleSpec): string {
  const { thinking } = spec.settings;
  const off = [...FEATURES_OFF, ...(spec.hasShell ? [] : SHELL_FEATURES)];
  return `model = ${JSON.stringify(getModel(spec))}
model_provider = "usher"
model_catalog_json = "models.json"
${thinking ? `model_reasoning_effort = "${thinking === 'off' ? 'none' : thinking}"` : ''}
# The sandbox is usher's, and no other can be made inside it.
sandbox_mode = "danger-full-access"
approval_policy = "never"
allow_login_shell = false
web_search = "${spec.hasProviderSearch ? 'live' : 'disabled'}"
check_for_update_on_startup = false
project_doc_max_bytes = 0
analytics.enabled = false
feedback.enabled = false
skills.bundled.enabled = false
skills.include_instructions = false
agents.enabled = false
tools.experimental_request_user_input.enabled = false

[model_providers.usher]
name = "usher"
wire_api = "responses"
env_key = "USHER_RELAY_KEY"
request_max_retries = 2
stream_max_retries = 2

[mcp_servers.usher]
command = "usher"
args = ["mcp"]
env_vars = ["USHER_SOCKET"]
required = true
startup_timeout_sec = 60
tool_timeout_sec = ${TOOL_SECONDS}
default_tools_approval_mode = "approve"

[features]
${off.map((feature) => `${feature} = false`).join('\n')}
`;
}

export function buildCodexSettings(spec: RoleSpec): Record<string, string> {
  return { 'config.toml': buildConfig(spec), 'models.json': formatJsonFile(buildModelCatalog(spec)) };
}
