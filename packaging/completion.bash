# shellcheck shell=bash
# Completion for pmcprof. Commands and options come from its own --help.

_pmcprof_offer() {
    local word prefix=
    [[ $current != *,* ]] || prefix=${current%,*},
    for word; do
        [[ $prefix$word != "$current"* ]] || COMPREPLY+=("$prefix$word")
    done
}

_pmcprof() {
    local program=$1 current=$2 previous=$3 command=${COMP_WORDS[1]} words=()
    COMPREPLY=()

    if ((COMP_CWORD == 1)); then
        mapfile -t words < <("$program" --help | awk '/^Commands:/,/^$/ { if (/^  /) print $1 }')
        _pmcprof_offer "${words[@]}" --help --version
        return
    fi
    if [[ $previous == -- ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$current")
        return
    fi
    # What follows belongs to the profiled command: the shell offers files.
    [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]] || return 0

    case $command:$previous in
    report:--format) words=(text tree folded svg html pprof firefox speedscope json script recording) ;;
    diff:--format) words=(text folded svg json markdown) ;;
    diff:--by) words=(function line module) ;;
    *:--by) words=(function line module thread process cpu comm) ;;
    *:--weight) words=(period samples) ;;
    *:--sort) words=(self total) ;;
    *:--call-graph) words=(dwarf fp none) ;;
    *:--core) words=(cortex-a{5,7,8,9,15,17}) ;;
    *:-e | *:--event)
        words=(cycles instructions cache-references cache-misses branches branch-misses cpu-clock
            task-clock page-faults context-switches cpu-migrations)
        ;;
    *)
        [[ $current != -* ]] || mapfile -t words < <("$program" "$command" --help 2>/dev/null |
            grep -oE '^ +(-[a-zA-Z], )?--[a-z-]+' | grep -oE -- '--[a-z-]+' && echo --help)
        ;;
    esac
    _pmcprof_offer "${words[@]}"
}

complete -o default -F _pmcprof pmcprof
