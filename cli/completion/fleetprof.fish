# Completes fleetprof in fish, by asking the command.

function __fleetprof_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    set -e words[1]
    command -q -- $program; or return
    set -l answer (command $program --complete $words "$current" 2>/dev/null)
    set -l kept "$answer[2]"
    set -l rest (string sub -s (math 1 + (string length -- "$kept")) -- "$current")

    switch "$answer[1]"
        case words
            for line in $answer[3..]
                printf '%s%s\n' "$kept" $line
            end
        case files folders
            # A command that has no completions of its own gets those of paths.
            for path in (complete -C "__fleetprof_paths $rest")
                if test $answer[1] = files; or string match -qr '/(\t|$)' -- $path
                    printf '%s%s\n' "$kept" $path
                end
            end
        case program
            set -l first (math $kept + 1)
            complete -C (string join ' ' -- (string escape -- $words[$first..-1]) "$current")
    end
end

complete -c fleetprof -e
complete -c fleetprof -f -a '(__fleetprof_complete)'
