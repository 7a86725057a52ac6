# shellcheck shell=bash
# Finds the tools and drivers that ./dev needs, and installs missing ones from conda-forge into a per-user cache.

# shellcheck source=java/launcher/src/dist/lib/find-java.sh
source java/launcher/src/dist/lib/find-java.sh

fail() {
    echo "dev: $*" >&2
    exit 1
}

cache=${XDG_CACHE_HOME:-$HOME/.cache}/updraft
# Intel's driver and conda-forge's C compiler fail in a folder whose path has a space.
if [[ $cache == *[[:space:]]* ]]; then
    cache=/var/tmp/updraft-$UID
    [[ -e $cache ]] || mkdir -m 700 "$cache"
    [[ -O $cache && ! -L $cache ]] || fail "$cache is another user's. Set XDG_CACHE_HOME to a path with no space."
fi

# Makes sure that the prefix $1 has the file $2, by installing the packages that follow. Fails if it cannot.
try_install() {
    local prefix=$cache/$1 file=$2
    shift 2
    # The history is written last, so an interrupted installation has none.
    [[ -e $prefix/$file && -s $prefix/conda-meta/history ]] && return
    command -v micromamba >/dev/null || return
    echo "dev: installing $* into $prefix" >&2
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
}

# As try_install, but stops with a message that names $1, the thing to install by other means.
install() {
    try_install "${@:2}" ||
        fail "$1 is needed. Install it, or install micromamba (https://mamba.readthedocs.io) so that ./dev can fetch it."
}

# Puts the command $1 on PATH, from the package $3 in the prefix $2 if the machine does not have it.
use_command() {
    command -v "$1" >/dev/null && return
    install "$1 (conda-forge package $3)" "$2" "bin/$1" "$3"
    PATH=$PATH:$cache/$2/bin
}

# Succeeds if the version $1 is at least $2.
at_least() {
    [[ $1 && $(printf '%s\n' "$1" "$2" | sort -V | head -n 1) == "$2" ]]
}

use_jdk() {
    if ! JAVA_HOME=$(find_java 22 javac); then
        install "JDK 22 or newer" jdk lib/jvm/bin/javac openjdk=25
        JAVA_HOME=$cache/jdk/lib/jvm
        # This JDK ignores the system's certificates, which a proxy in front of Maven Central may depend on.
        local trusted=/etc/ssl/certs/java/cacerts
        [[ -f $trusted ]] && export GRADLE_OPTS="${GRADLE_OPTS:-} -Djavax.net.ssl.trustStore=$trusted"
    fi
    export JAVA_HOME PATH=$JAVA_HOME/bin:$PATH
}

use_rust() {
    local needed
    needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    use_command cc cc c-compiler
    at_least "$(cargo --version 2>/dev/null | cut -d ' ' -f 2)" "$needed" && return
    install "Rust $needed or newer (https://rustup.rs)" rust bin/cargo "rust=$needed"
    PATH=$cache/rust/bin:$PATH
}

# Runs Gradle 9: the machine's, or else conda-forge's, or else the one that the wrapper downloads.
run_gradle() {
    local gradle=./gradlew
    if at_least "$(gradle --version 2>/dev/null | sed -n 's/^Gradle //p')" 9; then
        gradle=gradle
    elif try_install gradle bin/gradle gradle=9; then
        gradle=$cache/gradle/bin/gradle
    fi
    "$gradle" --console=plain --quiet "$@"
}

# Installs the CPU OpenCL driver $1. Each has its own prefix, because they need different versions of hwloc.
try_install_driver() {
    case $1 in
        intel) try_install intel lib/libOpenCL.so.1 intel-opencl-rt=2026.2.0 ;;
        pocl) try_install pocl lib/libOpenCL.so.1 pocl-cpu=7.1 ;;
        levelzero) try_install_driver intel && try_install levelzero lib/libze_loader.so.1 level-zero=1.33.1 ;;
        none) ;;
        *) fail "the driver must be intel, pocl, levelzero or none, not '$1'" ;;
    esac
}

# Prints the exports that make $1 the only OpenCL driver.
driver_exports() {
    try_install_driver "$1" ||
        fail "the $1 OpenCL driver comes from conda-forge. Install micromamba (https://mamba.readthedocs.io) to fetch it."
    if [[ $1 == levelzero ]]; then
        level_zero_exports
        return
    fi
    echo 'unset OCL_ICD_FILENAMES ZE_ENABLE_ALT_DRIVERS'
    mkdir -p "$cache/loaders/$1"
    if [[ $1 == none ]]; then
        printf 'export OCL_ICD_VENDORS=%q\n' "$cache/loaders/none"
        return
    fi
    # Only the loader goes on the library path: the prefix's other libraries would shadow the system's.
    [[ -e $cache/loaders/$1/libOpenCL.so.1 ]] || ln -sf "$cache/$1/lib/libOpenCL.so.1" "$cache/loaders/$1/"
    printf 'export OCL_ICD_VENDORS=%q\n' "$cache/$1/etc/OpenCL/vendors"
    printf 'export LD_LIBRARY_PATH=%q\n' "$cache/loaders/$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
}

# Prints the exports for the Level Zero test driver, under the real loader's validation, and Intel's driver beside it.
level_zero_exports() {
    # Built as a package, its dependencies would get other features, and the whole compiler would be built again.
    (use_rust && cargo build --quiet --locked --workspace --test level_zero) >&2
    # The loader needs its own prefix's C++ library, and that prefix holds nothing else.
    LD_LIBRARY_PATH=$cache/levelzero/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} driver_exports intel
    printf 'export ZE_ENABLE_ALT_DRIVERS=%q\n' "$(realpath "${CARGO_TARGET_DIR:-target}/debug/deps/libupdraft_level_zero_driver.so")"
    echo 'export ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1'
}

use_driver() {
    local exports
    exports=$(driver_exports "$1") || exit
    eval "$exports"
}
