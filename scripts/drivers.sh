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
    checked_gradle dist
}

# Runs the yardstick through Level Zero, and gives its kernels and the emitters' test kernels to vendors' compilers.
stage_vendors() {
    use_level_zero
    rm -rf build/vendors
    run_quietly "$level_zero" -Dupdraft.tuning=false -Dupdraft.dump=build/vendors/yardstick \
        -Dupdraft.dump.target=gfx950,pvc,tgllp yardstick.Main --size small
    cargo run --quiet --locked --package updraft-emitter-tests --example dump build/vendors/emitters gfx950 pvc tgllp
    compile_for_vendors build/vendors/emitters
    compile_for_vendors build/vendors/yardstick
    check_amd_assembly build/vendors/yardstick
    cargo run --quiet --locked --package updraft-emitter-tests --example products build/vendors/products
    compile_for_amd build/vendors/products
    check_amd_products build/vendors/products
}

# Runs the conformance cases as an Intel GPU would get them through Level Zero, and an OpenCL 1.2 device as OpenCL C.
stage_runtimes() {
    use_level_zero
    UPDRAFT_TEST_DRIVER_GPU=1 run_quietly "$level_zero" fidelity.Main
    run_quietly "$opencl_c" -Dupdraft.device.without=svm fidelity.Main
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
    for capability in exact-division large-local-memory shared-memory shared-memory,usm; do
        run_both "-Dupdraft.device.without=$capability"
    done
    run_both "$opencl_c"
    use_driver pocl
    run_both "$opencl_c"
}
