# shellcheck shell=bash
# For scripts that are a list of steps. A step that fails does not stop the others, but the script
# then fails. The outermost script ends with a table of how long each step took.
#
#   step NAME COMMAND...     runs one command
#   aside NAME COMMAND...    does so in the background, and shows its output when it has ended
#   rejoin                   waits for the background steps, as the end of the script also does
#
# COMMAND may be a function. `set -e` does not hold in it, so it must return its own failures.

scratch=$(mktemp -d) has_failed=0 asides=()
export STEP_TIMES=${STEP_TIMES:-$scratch/times}

step() {
    local status=0 TIMEFORMAT='%0R %0U %0S' took wall user system outcome=ok
    echo "== $1" >&2
    took=$(mktemp "$scratch/took.XXXXXX")
    # In a subshell, or the CPU time would include any background step that ends meanwhile.
    (time "${@:2}" 2>&3 3>&-) 3>&2 2>"$took" || status=$?
    read -r wall user system < <(tail -n 1 "$took")
    ((status == 0)) || has_failed=1 outcome=FAILED
    printf '%-6s %5d s %5d s of CPU  %s\n' "$outcome" "$wall" $((user + system)) "$1" | tee -a "$STEP_TIMES" >&2
}

aside() {
    # A process group of its own lets all of it be stopped.
    set -m
    (has_failed=0; step "$@"; exit "$has_failed") </dev/null >"$scratch/log${#asides[@]}" 2>&1 &
    asides+=($!)
    set +m
}

rejoin() {
    local index
    for index in "${!asides[@]}"; do
        wait "${asides[index]}" || has_failed=1
        cat "$scratch/log$index"
    done
    asides=()
}

stop_asides() {
    local group
    for group in ${asides[@]+"${asides[@]}"}; do
        kill -- "-$group" 2>/dev/null || true
    done
}

finish() {
    local status=$?
    trap 'stop_asides; exit 1' INT TERM
    ((status == 0)) || stop_asides
    rejoin
    if [[ -e $scratch/times ]]; then
        printf '\n%s\n%12d s in all\n' "$(<"$scratch/times")" "$SECONDS" >&2
    fi
    rm -rf "$scratch"
    exit $((status ? status : has_failed))
}
trap finish EXIT
trap 'exit 1' INT TERM
