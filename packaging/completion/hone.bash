# bash completion for hone, which lists the words itself.
_hone() {
  mapfile -t COMPREPLY < <("${COMP_WORDS[0]}" complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | grep .)
  # A workload may also be a file.
  if ((COMP_CWORD > 1)) && [[ $2 != -* && $3 != -* && $3 != db ]]; then
    compopt -o filenames 2>/dev/null
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
  fi
}
complete -o default -F _hone hone
