# shellcheck shell=bash disable=SC2154
# Puts kernels through the compilers of GPUs that this machine does not have.

# Unpacks the Debian packages $2... into the prefix $1, without installing them and without root.
try_unpack_debian() (
    local prefix=$cache/$1 package
    shift
    [[ -e $prefix/unpacked ]] && return
    grep -qx 'VERSION_CODENAME=bookworm' /etc/os-release 2>/dev/null || return
    echo "dev: unpacking $* into $prefix" >&2
    rm -rf "$prefix" && mkdir -p "$prefix/apt/partial" && cd "$prefix/apt" || return
    local apt=(apt-get -qq "-oDir::State::Lists=$PWD" "-oDir::Cache=$PWD" -oAPT::Sandbox::User="$(id -un)")
    "${apt[@]}" update >&2 && "${apt[@]}" download "$@" >&2 || return
    for package in ./*.deb; do
        dpkg -x "$package" "$prefix" || return
    done
    rm -rf "$prefix/apt" && touch "$prefix/unpacked"
)

# Sets `ocloc` to the command for Intel's offline compiler, which conda-forge does not have. Fails if there is none.
find_ocloc() {
    ocloc=(ocloc)
    command -v ocloc >/dev/null && return
    try_unpack_debian ocloc intel-opencl-icd libigc1 libigdfcl1 libigdgmm12 libllvm14 libllvmspirvlib14 \
        libopencl-clang14 libclang-cpp14 libedit2 libz3-4 libxml2 || return
    ocloc=(env "LD_LIBRARY_PATH=$cache/ocloc/usr/lib/x86_64-linux-gnu" "$cache/ocloc/usr/bin/ocloc")
}

# Compiles each module in the folder $1 that was dumped for the Intel GPU $2.
compile_for_intel() {
    local module output
    for module in "$1"/*-"$2"-*.spv; do
        output=$("${ocloc[@]}" compile -spirv_input -file "$module" -device "$2" -out_dir "$1/$2" \
            -options -ze-opt-greater-than-4GB-buffer-required 2>&1) || fail "ocloc rejects $module: $output"
    done
}

# Compiles each kernel in the folder $1 that was dumped for gfx950, to assembly beside it.
compile_for_amd() {
    install "Clang for AMD GPUs" amd bin/clang-22 clang-22 rocm-device-libs=6.4.3
    local source
    for source in "$1"/*-gfx950-*.cl; do
        "$cache/amd/bin/clang-22" -x cl -cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt -O3 -S -w \
            --target=amdgcn-amd-amdhsa -mcpu=gfx950 --rocm-device-lib-path="$cache/amd/lib/amdgcn/bitcode" \
            "$source" -o "${source%.cl}.s" || fail "clang rejects $source"
    done
}

# Requires that the gfx950 assembly in the folder $1 is what a good AMD kernel would be, for the yardstick's kernels.
check_amd_assembly() (
    cd "$1" || exit
    has() { grep -qE "$1" -- "$2"-gfx950-*.s; }
    # Scalar registers that overflow go to the lanes of a vector register, not to memory, so they do not count.
    ! grep -lE '\.(vgpr_spill_count|private_segment_fixed_size): +[1-9]' -- *.s || fail "those kernels spill on gfx950"
    has global_load_dwordx4 saxpy || fail "saxpy has no 16-byte loads on gfx950"
    for kernel in multiply forces; do
        has ds_read "$kernel" || fail "$kernel uses no local memory on gfx950"
    done
    for kernel in saxpy multiply; do
        ! has 'v_(pk_)?(fma|mad|mac)[a-z]*_f32' "$kernel" || fail "$kernel is contracted on gfx950"
    done
)

# Requires that no gfx950 assembly in the folder $1 rounds a product straight to a half. Java rounds it to a float first.
check_amd_halves() {
    grep -q v_cvt_f16_f32 "$1"/*.s || fail "no kernel converts to a half on gfx950"
    ! grep -lE 'v_(fma|mad)_mix(lo|hi)_f16' "$1"/*.s || fail "those kernels round once on gfx950 where Java rounds twice"
}

# Requires that the matrix products in the folder $1, each named for its elements, run on gfx950's matrix cores.
check_amd_products() {
    local element
    for element in i8 f16 bf16; do
        grep -qE "v_mfma_[0-9a-z_]+_$element " "$1/$element"-gfx950-*.s ||
            fail "a product of $element has no v_mfma on gfx950"
    done
}

# Compiles the kernels in the folder $1, dumped for tgllp, pvc and gfx950.
compile_for_vendors() {
    compile_for_amd "$1"
    find_ocloc || fail "kernels cannot be compiled for Intel GPUs: install ocloc (in Debian, intel-opencl-icd)"
    compile_for_intel "$1" tgllp
    compile_for_intel "$1" pvc
}
