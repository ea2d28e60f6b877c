# shellcheck shell=bash
# Completes fleetprof in bash, by asking the command. It needs no other package.

_fleetprof() {
  # Bash parts words at = and :, and at @ too. `words` has them whole, and `starts` where each began in COMP_WORDS.
  local words=() starts=() line=${COMP_LINE:0:COMP_POINT} i piece
  for ((i = 0; i <= COMP_CWORD; i++)); do
    if ((i == 0)) || [[ $line == [[:space:]]* ]]; then
      words+=("")
      starts+=("$i")
      line=${line#"${line%%[![:space:]]*}"}
    fi
    piece=${COMP_WORDS[i]}
    ((i < COMP_CWORD)) || piece=$line
    words[-1]+=$piece
    line=${line:${#piece}}
  done

  local reply current=${words[-1]#[\"\']}
  mapfile -t reply < <("${1/#\~\//$HOME/}" --complete "${words[@]:1:${#words[@]}-2}" "$current" 2>/dev/null)
  local kept=${reply[1]-} found=()
  COMPREPLY=()
  case ${reply[0]-} in
    words)
      found=("${reply[@]:2}")
      found=("${found[@]%%$'\t'*}")
      [[ ${found[*]} != *: ]] || compopt -o nospace
      ;;
    files | folders)
      local action=file
      [[ ${reply[0]} == files ]] || action=directory
      compopt -o filenames
      mapfile -t found < <(compgen -A "$action" -- "${current:${#kept}}")
      ;;
    program)
      if declare -F _command_offset >/dev/null; then
        _command_offset "${starts[kept + 1]}"
      elif ((kept + 2 == ${#words[@]})) && [[ $current != */* ]]; then
        mapfile -t COMPREPLY < <(compgen -A command -- "$current")
      else
        compopt -o default
      fi
      return 0
      ;;
  esac

  # Bash replaces only $2, the end of the word.
  local fixed=$((${#current} - ${#2}))
  for piece in ${found[@]+"${found[@]}"}; do
    piece=$kept$piece
    COMPREPLY+=("${piece:fixed}")
  done
}

complete -F _fleetprof fleetprof
