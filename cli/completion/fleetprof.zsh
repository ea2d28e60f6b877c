#compdef fleetprof
# Completes fleetprof in zsh, by asking the command.

_fleetprof() {
  local -a answer whole unfinished
  local line word
  answer=("${(@f)$(${${(Q)words[1]}/#\~\//$HOME/} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")

  if [[ $answer[1] == program ]]; then
    shift $((answer[2] + 1)) words
    ((CURRENT -= answer[2] + 1))
    _normal
    return
  fi
  compset -p ${#answer[2]}
  case $answer[1] in
    files) _files ;;
    folders) _files -/ ;;
    words)
      for line in "${(@)answer[3,-1]}"; do
        word=${line%%$'\t'*}
        line=${line#*$'\t'}
        line=${word//:/\\:}${line:+:$line}
        if [[ $word == *: ]]; then unfinished+=("$line"); else whole+=("$line"); fi
      done
      _describe fleetprof whole -- unfinished -S ''
      ;;
    *) return 1 ;;
  esac
}

# From a folder of $fpath this file is itself the function.
if [[ $funcstack[1] == _fleetprof ]]; then
  _fleetprof "$@"
else
  compdef _fleetprof fleetprof
fi
