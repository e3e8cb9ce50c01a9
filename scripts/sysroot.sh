# shellcheck shell=bash
# Unpacks Debian packages of another architecture (armhf or arm64) into a cache. It reads the
# host's apt sources, but needs no root and leaves the host's dpkg and package lists alone.
#
#   $pmcprof_cache/ARCH/sysroot   libraries and headers, libc's debug files, busybox
#   $pmcprof_cache/ARCH/programs  Debian's own stripped programs, with their libraries
#   $pmcprof_cache/ARCH/kernel    vmlinuz, and dtbs/ for the emulated boards

pmcprof_cache=${PMCPROF_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pmcprof}

sysroot_packages=(
    libc6-dev libdw-dev libelf-dev zlib1g-dev libzstd-dev libiberty-dev libbz2-dev liblzma-dev
    libpfm4-dev libncurses-dev libcmocka-dev libc6-dbg libstdc++6 busybox-static
)

program_packages=(
    bash bc brotli bzip2 coreutils gawk gdb-minimal gdbmtool gpg grep gzip jq libboost-context1.74.0
    libjpeg-turbo-progs libopenblas0-serial lua5.4 lz4 musl musl-dev nettle-bin openssl perl-base
    python3 ripgrep sed shfmt sqlite3 xz-utils zstd
)

# usage: fetch_sysroot ARCH
fetch_sysroot() {
    fetch_once "$1" sysroot "${sysroot_packages[@]}"
}

# usage: fetch_programs ARCH
fetch_programs() {
    fetch_once "$1" programs "${program_packages[@]}"
}

# usage: fetch_kernel ARCH
fetch_kernel() {
    case $1 in
    armhf) fetch_once armhf kernel linux-image-armmp ;;
    arm64) fetch_once arm64 kernel linux-image-cloud-arm64 ;;
    esac
}

# usage: fetch_once ARCH PART PACKAGE...
# The part appears whole or not at all, and a second caller waits for the first.
fetch_once() {
    (fetch_locked "$@")
}

fetch_locked() {
    local arch=$1 part=$2 base=$pmcprof_cache/$1
    shift 2

    mkdir -p "$base" && exec 9>"$base/lock" && flock 9 || exit 1
    [[ -f $base/$part/.packages && $(<"$base/$part/.packages") == "$*" ]] && exit 0
    if ! command -v apt-get dpkg-deb >/dev/null; then
        echo "the $arch $part comes from Debian packages, and this system has no apt" >&2
        exit 1
    fi

    echo "Fetching the $arch $part into $base" >&2
    scratch=$base/scratch
    trap 'rm -rf "$scratch"' EXIT
    prepare_apt "$arch" || exit 1
    # A source that lacks this architecture fails the update, and need not stop the download.
    foreign apt-get update >"$scratch/log" 2>&1 || true
    if ! "unpack_$part" "$scratch/tree" "$@" >>"$scratch/log" 2>&1; then
        grep -E '^(E:|tar:|dpkg-deb:)' "$scratch/log" | head -n 3 >&2
        echo "cannot get Debian's $arch packages: check the network, and that apt's sources" \
            "serve $arch (Ubuntu keeps it in its ports archive)" >&2
        exit 1
    fi
    echo "$*" >"$scratch/tree/.packages"
    rm -rf "${base:?}/$part" && mv "$scratch/tree" "$base/$part"
}

prepare_apt() {
    rm -rf "$scratch"
    mkdir -p "$scratch"/{lists/partial,cache/archives/partial,tree} || return
    # The host's hooks are cleared because they would act on the host's own caches.
    cat >"$scratch/apt.conf" <<END
#clear APT::Architectures;
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
APT::Architecture "$1";
APT::Architectures { "$1"; };
APT::Install-Recommends "false";
Acquire::Languages "none";
Debug::NoLocking "true";
Dir::Cache "$scratch/cache";
Dir::State::Lists "$scratch/lists";
Dir::State::extended_states "$scratch/extended_states";
Dir::State::status "/dev/null";
END
}

foreign() {
    "$1" -c "$scratch/apt.conf" "${@:2}"
}

unpack_sysroot() {
    local tree=$1 deb link

    foreign apt-get install --download-only --yes "${@:2}" || return
    # One layout, whether or not this release has moved /lib and /bin under /usr.
    mkdir -p "$tree"/usr/{lib,bin} && ln -s usr/lib usr/bin "$tree" || return
    for deb in "$scratch"/cache/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$deb" | tar -x -C "$tree" --keep-directory-symlink \
            --no-same-owner --exclude=./usr/share || return
    done
    # An absolute link would lead to the host's file.
    find "$tree" -type l -lname '/*' | while read -r link; do
        ln -sfn "$(realpath -ms --relative-to="${link%/*}" "$tree$(readlink "$link")")" "$link"
    done
}

unpack_programs() {
    unpack_sysroot "$@" || return
    # The package's own script would do this; without it, python3 compiles each module that it loads.
    /usr/bin/python3 -m compileall -q "$1"/usr/lib/python3.*/ || true
    rm -f "$1"/usr/lib/python3.*/sitecustomize.py
}

unpack_kernel() {
    local tree=$1 image

    image=$(foreign apt-cache depends "$2" | awk '/Depends: linux-image-/ { print $2; exit }')
    (cd "$scratch" && foreign apt-get download "${image:-$2}") || return
    mkdir "$scratch/image" "$tree/dtbs"
    dpkg-deb --fsys-tarfile "$scratch"/linux-image-*.deb |
        tar -x -C "$scratch/image" --no-same-owner --exclude='*.ko*' || return
    find "$scratch/image" \( -name vexpress-v2p-ca9.dtb -o -name sun4i-a10-cubieboard.dtb \) \
        -exec mv -t "$tree/dtbs" {} +
    mv "$scratch"/image/boot/vmlinuz-* "$tree/vmlinuz"
}
