# shellcheck shell=bash
# The stages of `./dev test`.

stage() {
    printf '\n== %s (at %d s)\n' "$*" "$SECONDS"
}

lint() {
    stage "Lint scripts and Rust"
    use_command shellcheck shellcheck shellcheck
    shellcheck --external-sources dev .ci/run scripts/*.sh tests/conformance/run-all runtimes/*/*.sh \
        java/launcher/src/dist/bin/tornado{,-test} java/launcher/src/dist/lib/*.sh
    use_command actionlint actionlint actionlint
    actionlint .github/workflows/*
    cargo fmt --all --check
    cargo clippy --quiet --locked --workspace --all-targets -- -D warnings
    stage "Lint Java"
    run_gradle -Plint --continue spotlessCheck classes testClasses javadoc
}

# Runs the Rust tests that need no driver, and those of the OpenCL runtime on each driver.
test_rust() {
    stage "Rust tests"
    use_command spirv-val spirv spirv-tools
    use_command ptxas ptxas cuda-nvcc-tools=13.2
    (use_driver levelzero && cargo test --quiet --locked --workspace)
    (use_driver pocl && cargo test --quiet --locked --workspace --test 'opencl*')
}

# Runs the device tests, the conformance cases and the benchmarks' checks, with $1 as the only driver.
test_on_driver() (
    stage "Device tests, conformance and benchmarks with driver: $1"
    use_driver "$1"
    export POCL_DEVICES="cpu cpu"
    local dist=build/test-dist
    local java=(java --enable-native-access=ALL-UNNAMED -Dtornado.recover.bailout=false
        -cp "$dist/lib/updraft.jar:$dist/lib/programs/*")
    "$dist/bin/tornado-test" --ea
    tests/conformance/run-all "${java[@]}" fidelity.Main | grep -v ' ok$'
)

test_all() {
    # A GPU would otherwise become the default device in place of the driver under test.
    export CUDA_VISIBLE_DEVICES=-1
    lint
    test_rust
    stage "Java tests"
    (use_driver intel && run_gradle -Plint -PcargoProfile=dev -PdistFolder=test-dist --continue test dist)
    for driver in intel pocl none; do
        test_on_driver "$driver"
    done
    stage "All tests passed"
}
