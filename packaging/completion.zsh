#compdef pmcprof
# Completion for pmcprof. Commands and options come from its own --help.

local program=$words[1] command=$words[2] dashes=${words[(i)--]}
local -a choices

if ((CURRENT == 2)); then
    choices=(${(f)"$($program --help | sed -n '/^Commands:$/,/^$/s/^  \([a-z]*\)  */\1:/p')"})
    _describe command choices
    return
fi
if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
    return
fi

case $command:$words[CURRENT-1] in
report:--format) compadd text tree folded svg html pprof firefox speedscope json script recording ;;
diff:--format) compadd text folded svg json markdown ;;
diff:--by) compadd function line module ;;
*:--by) compadd function line module thread process cpu comm ;;
*:--weight) compadd period samples ;;
*:--sort) compadd self total ;;
*:--call-graph) compadd dwarf fp none ;;
*:--core) compadd cortex-a{5,7,8,9,15,17} ;;
*:-p | *:--pid) _pids ;;
*:-u | *:--uid) _users ;;
*:-e | *:--event)
    _values -s , event cycles instructions cache-references cache-misses branches branch-misses \
        cpu-clock task-clock page-faults context-switches cpu-migrations
    ;;
*)
    if [[ $PREFIX == -* ]]; then
        choices=(${(f)"$($program $command --help 2>/dev/null |
            sed -nE 's/^ +(-[a-zA-Z], )?(--[a-z-]+)( [^ ]+)? +/\2:/p')"})
        _describe option choices
    else
        _files
    fi
    ;;
esac
