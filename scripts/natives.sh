# shellcheck shell=bash
# Builds native libraries that run on machines other than this one.

oldest_glibc=2.28

# The jar's folder for each platform, and its Rust target.
declare -A rust_targets=(
    [linux-x86_64]=x86_64-unknown-linux-gnu
    [linux-aarch64]=aarch64-unknown-linux-gnu
    [windows-x86_64]=x86_64-pc-windows-gnu
    [macos-aarch64]=aarch64-apple-darwin
)

# Prints the Gradle option that links against the oldest supported glibc, where that can be had.
sysroot_option() {
    local subdir
    case $(uname -sm) in
        "Linux x86_64") subdir=linux-64 ;;
        "Linux aarch64") subdir=linux-aarch64 ;;
        *) return ;;
    esac
    local sysroot
    sysroot=$(uname -m)-conda-linux-gnu/sysroot
    if try_install sysroot "$sysroot" "sysroot_$subdir=$oldest_glibc"; then
        echo "-Psysroot=${cache:?}/sysroot/$sysroot"
    else
        echo "dev: without micromamba, the library needs a glibc as new as this machine's" >&2
    fi
}

# Builds the library for each named platform, or for all, into build/natives. Zig is the linker and supplies the C
# libraries; Rust's standard library is compiled from source, because it is not packaged for every target.
cross_build() {
    install "Zig and Rust with its sources" cross bin/zig rust=1.96 rust-src=1.96 zig=0.15
    export PATH=$cache/cross/bin:$PATH RUSTC_BOOTSTRAP=1 CARGO_TARGET_DIR=$PWD/target/cross
    command -v cargo-zigbuild >/dev/null || cargo install --quiet --locked --root "$cache/cross" cargo-zigbuild@0.25.1
    (($#)) || set -- "${!rust_targets[@]}"
    for platform in "$@"; do
        target=${rust_targets[$platform]:-}
        [[ $target ]] || fail "the platform must be one of ${!rust_targets[*]}, not '$platform'"
        case $platform in
            linux-*) file=libupdraft.so suffix=.$oldest_glibc ;;
            windows-*) file=updraft.dll suffix= ;;
            macos-*) file=libupdraft.dylib suffix= ;;
        esac
        cargo zigbuild -Zbuild-std --locked --release --package updraft-jni --target "$target$suffix"
        mkdir -p "build/natives/$platform"
        cp "$CARGO_TARGET_DIR/$target/release/$file" "build/natives/$platform/"
    done
}
