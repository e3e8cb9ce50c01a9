# shellcheck shell=bash
# Installs missing packages. Source it.

# shellcheck disable=SC2034 # read by the scripts that source this
BUILD_PACKAGES=(gcc make cmake libc6-dev libdw-dev libelf-dev zlib1g-dev libiberty-dev)
# shellcheck disable=SC2034
OPTIONAL_PACKAGES=(libzstd-dev liblzma-dev libdeflate-dev libpfm4-dev libcapstone-dev libncurses-dev
    libisal-dev libbpf-dev clang libcurl4-openssl-dev)

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "This needs root, and sudo is not installed. As root, run: $*" >&2
        return 1
    fi
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@" \
        </dev/null >&2
}

# Names Debian's own Python if it has this packaged module, whatever else is on the path.
python_with() {
    if /usr/bin/python3 -c "import $1" 2>/dev/null; then
        echo /usr/bin/python3
    else
        echo python3
    fi
}

missing_packages() {
    local package
    for package; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            echo "$package"
    done
}

# Refreshes the package lists once. One unreachable source need not stop an install.
update_package_lists() {
    [[ -n ${package_lists_updated:-} ]] || apt_get update || true
    package_lists_updated=1
}

# Fails if a package cannot be installed. Without apt, it names the packages and goes on.
need_packages() {
    local missing
    if ! command -v apt-get >/dev/null; then
        echo "If this fails, install your system's equivalents of: $*" >&2
        return 0
    fi
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}" >&2
    update_package_lists
    apt_get install -y --no-install-recommends "${missing[@]}"
}

# Installs those that this distribution has. Whatever needs the others skips and says so.
want_packages() {
    local missing package available=()
    command -v apt-get >/dev/null || {
        need_packages "$@"
        return
    }
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    update_package_lists
    for package in "${missing[@]}"; do
        if [[ $(LC_ALL=C apt-cache policy "$package") == *"Candidate: "[0-9]* ]]; then
            available+=("$package")
        else
            echo "This system has no package $package; going on without it" >&2
        fi
    done
    need_packages "${available[@]}" || echo "Going on without: ${available[*]}" >&2
}

# usage: want_conda_packages DIRECTORY PACKAGE...
# Installs releases that Debian lacks, if micromamba is at hand. Their tests skip without them.
want_conda_packages() {
    local directory=$1
    shift
    command -v micromamba >/dev/null && [[ $(cat "$directory/wanted" 2>/dev/null) != "$*" ]] ||
        return 0
    echo "Installing $* from conda-forge" >&2
    if timeout 240 micromamba create --quiet --yes --prefix "$directory" --override-channels \
        --channel conda-forge "$@" </dev/null >&2; then
        echo "$*" >"$directory/wanted"
    else
        rm -rf "$directory"
        echo "Going on without: $*" >&2
    fi
}
