# shellcheck shell=dash
# Precedes every job in the guest.

set_paranoid() {
    echo "$1" >/proc/sys/kernel/perf_event_paranoid
}

take_offline() {
    echo 0 >"/sys/devices/system/cpu/cpu$1/online"
}

as_nobody() {
    su -p nobody -s /bin/sh -c "PATH=$PATH $*"
}

# usage: attempt NAME COMMAND...
# Keeps the output of a command that may fail in NAME.out, NAME.err and NAME.status.
attempt() {
    local name="$1" status=0
    shift
    "$@" >"$name.out" 2>"$name.err" || status=$?
    echo $status >"$name.status"
}

