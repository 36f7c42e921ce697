// Each script passes the words before the cursor to `usher complete`, as arguments that are never evaluated, and reads
// lines of WORD<tab>DESCRIPTION. If there are none, the shell completes file names.

const bash = `# In ~/.bashrc: eval "$(usher completion bash)"
_usher() {
  local word rest
  COMPREPLY=()
  while IFS=$'\\t' read -r word rest; do COMPREPLY+=("$word"); done \\
    < <(usher complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _usher usher`;

const zsh = `#compdef usher
# In ~/.zshrc, after compinit: eval "$(usher completion zsh)"
_usher() {
  local -a offers=(\${(f)"$(usher complete -- "\${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  offers=("\${(@)offers//:/\\\\:}")
  offers=("\${(@)offers/$'\\t'/:}")
  if [[ -n $offers ]]; then _describe usher offers; else _files; fi
}
if [[ $funcstack[1] == _usher ]]; then _usher "$@"; else compdef _usher usher; fi`;

const fish = `# Save as ~/.config/fish/completions/usher.fish
function __usher_offers
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l partial (commandline --current-token --cut-at-cursor)
    set -e words[1]
    usher complete -- $words "$partial" 2>/dev/null | string match '*'
    or __fish_complete_path "$partial"
end
complete --command usher --no-files --arguments '(__usher_offers)'`;

export const SHELLS = { bash, zsh, fish };
