# shellcheck shell=bash
# What the tests in this folder share. Each works in a temporary folder of its own.

# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

# shellcheck disable=SC2034 # for the scripts that source this file
here=$root/tests/packaging
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# same WHAT EXPECTED ACTUAL
same() {
    [[ $2 == "$3" ]] || fail "$1: expected '$2', got '$3'"
}

# make_project SOURCE TREE [CMAKE_ARGUMENT...]
make_project() {
    quietly cmake -S "$1" -B "$2" "${@:3}"
    quietly cmake --build "$2" --parallel "$jobs"
}

expect_pings() {
    local output
    output=$(timeout 60 "$1") || fail "$1 failed"
    (($(grep -c ping <<<"$output") >= 2)) || fail "$1 did not keep pinging: $output"
}
