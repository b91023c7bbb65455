# shellcheck shell=bash
# Kills child processes and removes temporary files on exit, including after SIGINT.

# Runs a command with a process group ($group) and a TMPDIR ($temp_directory) of its own, until `kill_process_group`.
run_in_process_group() {
    temp_directory=$(mktemp -d "${TMPDIR:-/tmp}/misplaced.XXXXXX")
    trap kill_process_group EXIT
    set -m
    TMPDIR=$temp_directory "$@" </dev/null &
    group=$!
    set +m
    wait "$group"
}

kill_process_group() {
    trap - EXIT
    # An API server that has lost its etcd takes long to honour SIGTERM.
    { kill -KILL -- "-$group" && wait "$group"; } 2>/dev/null || true
    rm -rf "$temp_directory"
}
