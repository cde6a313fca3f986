# shellcheck shell=bash
# What the scripts in this folder share: getting packages, and building.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
builds=${LANEWHEEL_BUILDS:-$root/build-scripts}
jobs=${LANEWHEEL_JOBS:-$(nproc)}

# Packages go by their Debian names.
library_packages=(gcc libc6-dev binutils make cmake libjemalloc-dev)
# shellcheck disable=SC2034 # for the scripts that source this file
{
    test_packages=(libcmocka-dev g++ valgrind)
    example_packages=(pkg-config libcurl4-openssl-dev libuv1-dev libhiredis-dev librdkafka-dev)
    java_packages=(default-jdk-headless libnetty-java libhikaricp-java libcommons-pool2-java
        libslf4j-java)
}

say() {
    printf '== %s\n' "$*" >&2
}

fail() {
    say "$@"
    exit 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

has_header() {
    "${CC:-cc}" -E -x c -include "$1" /dev/null &>/dev/null
}

# Whether this machine has what a package provides, however it came by it.
is_present() {
    case $1 in
    gcc) command -v "${CC:-cc}" ;;
    g++) command -v "${CXX:-c++}" ;;
    binutils) command -v objcopy ;;
    prometheus) command -v promtool ;;
    lld) command -v ld.lld ;;
    golang-go) command -v go ;;
    default-jdk-headless) command -v javac ;;
    libc6-dev) has_header stdio.h ;;
    libjemalloc-dev) has_header jemalloc/jemalloc.h ;;
    libcmocka-dev) has_header cmocka.h ;;
    libcurl4-openssl-dev) has_header curl/curl.h ;;
    libuv1-dev) has_header uv.h ;;
    libhiredis-dev) has_header hiredis/hiredis.h ;;
    librdkafka-dev) has_header librdkafka/rdkafka.h ;;
    *) command -v "$1" || [[ $(dpkg-query -W -f '${db:Status-Status}' "$1") == installed ]] ;;
    esac &>/dev/null
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@" >&2
}

# Debian starts a server as it installs it, and at every boot. The tests start their own.
disable_services() {
    local package
    for package in "$@"; do
        [[ $package == redis-server || $package == prometheus ]] || continue
        as_root invoke-rc.d "$package" stop &>/dev/null || true # it may never have started
        as_root update-rc.d "$package" disable
    done
}

# need_packages PACKAGE...: those, and what the library itself needs.
need_packages() {
    local package missing=()
    for package in "${library_packages[@]}" "$@"; do
        is_present "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    command -v apt-get >/dev/null ||
        fail "Please install what Debian calls: ${missing[*]}"
    say "Installing the missing packages: ${missing[*]}"
    apt_get update
    apt_get install -y --no-install-recommends "${missing[@]}"
    disable_services "${missing[@]}"
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || fail "This failed: $*"$'\n'"$output"
}

# configure NAME [CMAKE_ARGUMENT...]: sets up the tree $builds/NAME.
configure() {
    quietly cmake -S "$root" -B "$builds/$1" "${@:2}"
}

# build NAME [TARGET...]
build() {
    local targets=("${@:2}")
    say "Building in $builds/$1"
    quietly cmake --build "$builds/$1" --parallel "$jobs" --target "${targets[@]:-all}"
}
