# shellcheck shell=bash disable=SC2154
# The stages of `./dev test` for the runtimes and kernel languages that are not the default on a CPU driver.

opencl_c=-Dtornado.opencl.priority=100
level_zero=-Dtornado.spirv.runtimes=levelzero

# Runs a program with the given options, and prints what it says that is not routine.
run_quietly() {
    local output status=0
    output=$(run_program "$@" 2>&1) || status=$?
    grep -E 'LEAK|passed, ' <<<"$output" || true
    if ((status != 0)) || grep -q LEAK <<<"$output"; then
        fail "$* failed or leaked: $(grep -v ' ok$' <<<"$output")"
    fi
}

# Prepares for Level Zero, under its loader's validation and leak checks. The test driver checks handles.
use_level_zero() {
    use_driver levelzero
    export ZEL_ENABLE_BASIC_LEAK_CHECKER=1
    build_test_dist
}

# Runs the yardstick through Level Zero, and gives its kernels and the emitters' test kernels to vendors' compilers.
stage_vendors() {
    local examples=${CARGO_TARGET_DIR:-target}/debug/examples
    use_level_zero
    rm -rf build/vendors
    run_quietly "$level_zero" -Dupdraft.tuning=false -Dupdraft.dump=build/vendors/yardstick \
        -Dupdraft.dump.target=gfx950,pvc,tgllp yardstick.Main --size small
    cargo build --quiet --locked --workspace --examples
    "$examples/dump" build/vendors/emitters gfx950 pvc tgllp
    compile_for_vendors build/vendors/emitters
    check_amd_halves build/vendors/emitters
    compile_for_vendors build/vendors/yardstick
    check_amd_assembly build/vendors/yardstick
    run_quietly "$level_zero" -Dupdraft.dump=build/vendors/doubles -Dupdraft.dump.target=tgllp fidelity.Main arithmetic.fma
    compile_for_intel build/vendors/doubles tgllp
    "$examples/products" build/vendors/products
    compile_for_amd build/vendors/products
    check_amd_products build/vendors/products
}

# Runs the conformance cases as an Intel GPU would get them through Level Zero, and an OpenCL 1.2 device as OpenCL C.
stage_runtimes() {
    use_level_zero
    UPDRAFT_TEST_DRIVER_GPU=1 run_quietly "$level_zero" fidelity.Main
    run_quietly "$opencl_c" -Dupdraft.device.without=svm fidelity.Main
}

# Makes Debian 12's rusticl the only OpenCL driver, on llvmpipe. It has no double, denormals or 64-bit atomics.
use_rusticl() {
    local prefix=$cache/rusticl work=build/rusticl
    local libraries=$prefix/usr/lib/x86_64-linux-gnu
    try_unpack_debian rusticl mesa-opencl-icd ocl-icd-libopencl1 libclc-15 libclang-common-15-dev libclang-cpp15 \
        libllvm15 libllvmspirvlib15 libdrm2 libdrm-{amdgpu,radeon}1 libdrm-nouveau2 libelf1 libexpat1 libsensors5 \
        libedit2 libbsd0 libmd0 libffi8 libz3-4 libxml2 libicu72 ||
        fail "rusticl comes from the packages of Debian 12, which this system cannot fetch"
    rm -rf "$work" && mkdir -p "$work" && ln -sfn "$prefix/usr/lib" build/cl
    # It looks for its data under /usr/lib, so a copy gets a path of the same length that leads to the unpacked files.
    LC_ALL=C sed -E 's,/usr/lib/(clc|llvm-15)/,build/cl/\1/,g' "$libraries/libRusticlOpenCL.so.1" >"$work/driver.so"
    echo "$PWD/$work/driver.so" >"$work/rusticl.icd"
    unset OCL_ICD_FILENAMES ZE_ENABLE_ALT_DRIVERS
    export OCL_ICD_VENDORS=$PWD/$work LD_LIBRARY_PATH=$libraries RUSTICL_ENABLE=llvmpipe
}

# Requires that the probe turns rusticl down, and that the conformance cases pass on it all the same.
test_rusticl() {
    use_rusticl
    grep 'is not used: .* it gets a long loop wrong' <<<"$("$test_dist/bin/tornado" --jvm -Dupdraft.cache=false --devices 2>&1)" ||
        fail "the probe does not notice that llvmpipe ends loops early"
    run_quietly -Dupdraft.probe=false -Dupdraft.tuning=false fidelity.Main
}

# Runs the conformance cases on drivers that lack what Apple's does, and a program in a pod.
stage_lacking() {
    build_test_dist
    program_options+=(-XX:TieredStopAtLevel=1)
    test_rusticl &
    local rusticl=$! status=0
    use_driver intel
    (run_quietly -Dupdraft.device.without=fp64,denormals,exact-division,long-atomics,long-launches fidelity.Main) || status=1
    if unshare --map-root-user --mount true; then
        with_own_mounts probe_pod || status=1
    else
        echo "The pod was not tested, because this system allows no user namespaces."
    fi
    wait "$rusticl" || status=1
    return "$status"
}

# Not in the default run, for its length: the conformance cases and the yardstick on every other path.
stage_matrix() {
    run_both() {
        echo "$*"
        run_quietly "$@" fidelity.Main
        run_quietly "$@" yardstick.Main --size small
    }
    use_level_zero
    run_both "$level_zero"
    UPDRAFT_TEST_DRIVER_GPU=1 run_both "$level_zero"
    for capability in exact-division fp64 long-atomics long-launches large-local-memory shared-memory shared-memory,usm shared-memory,svm; do
        run_both "-Dupdraft.device.without=$capability"
    done
    run_both "$opencl_c"
    use_driver pocl
    run_both "$opencl_c"
}
