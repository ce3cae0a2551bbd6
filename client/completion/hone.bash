# shellcheck shell=bash
# Completion for hone in bash. Load it with: source <(hone completion bash)
_hone() {
  # Bash parts its own words at '=' and ':', so the line is parted again here.
  local line=${COMP_LINE:0:COMP_POINT} words lines word
  read -ra words <<<"${line//[\"\']/}"
  [[ $line != *[[:space:]] ]] || words+=("")
  local typed=${words[-1]}
  mapfile -t lines < <("${words[0]/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  for word in "${lines[@]:1}"; do
    word=${word%%$'\t'*}
    # Bash replaces $2, which may be the end of the typed word, or a whole text in quotes.
    COMPREPLY+=("$2${word#"$typed"}")
  done
  [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
  case ${lines[0]-} in
    files) mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -f -- "$2") && compopt -o filenames ;;
    folders) mapfile -t COMPREPLY < <(compgen -d -- "$2") && compopt -o filenames ;;
  esac
}
complete -F _hone hone
