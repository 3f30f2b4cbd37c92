# Bash completion for pare. It reads the commands, flags and choices from pare's own help.

_pare() {
  local pare=${1/#\~/$HOME} word=$2 previous=$3 help words
  # Bash splits --flag=value at the equals sign.
  [[ $word == = ]] && word=
  [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
  if ((COMP_CWORD == 1)); then
    words="--help --version $("$pare" --help | sed -nE 's/^  ([a-z_]+) .*/\1/p')"
  else
    help=$("$pare" "${COMP_WORDS[1]}" --help 2>/dev/null)
    if [[ $word == -* ]]; then
      words=$(grep -E '^  -' <<<"$help" | grep -oE -- '(^  |[ ,])--?[a-z][a-z0-9_-]*' | tr , ' ')
    elif [[ $previous =~ ^--[a-z-]+$ ]]; then
      words=$(sed -nE "s/^  $previous ([a-z][a-z0-9|-]*)([ =].*|$)/\1/p" <<<"$help" | tr '|' ' ')
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word" | sort -u)
}

complete -o default -F _pare pare
