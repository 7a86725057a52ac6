# shellcheck shell=bash
# The stages of `./dev test`. Each is a function named stage_NAME, and builds what it needs.

stages=(lint rust java intel pocl jvm spark consumers)
test_dist=build/test-dist

# Runs Gradle as the tests do: with the linters, and a native library that keeps its assertions.
checked_gradle() {
    run_gradle -Plint -PcargoProfile=dev "-PdistFolder=${test_dist#build/}" --continue "$@"
}

stage_lint() {
    local status=0
    use_command shellcheck shellcheck shellcheck
    use_command actionlint actionlint actionlint
    shellcheck --external-sources dev .ci/run scripts/*.sh tests/conformance/run-all runtimes/*/*.sh \
        java/launcher/src/dist/bin/tornado{,-test} java/launcher/src/dist/lib/*.sh || status=1
    actionlint .github/workflows/* || status=1
    cargo fmt --all --check || status=1
    cargo clippy --quiet --locked --workspace --all-targets --keep-going -- -D warnings || status=1
    checked_gradle spotlessCheck classes testClasses :library:javadoc :spark:javadoc || status=1
    return "$status"
}

# Runs every Rust test with Intel's driver and the Level Zero loader, then those that use OpenCL again with PoCL.
stage_rust() {
    use_command spirv-val spirv spirv-tools
    use_command ptxas ptxas cuda-nvcc-tools=13.2
    (use_driver levelzero && cargo test --quiet --locked --workspace --no-fail-fast)
    (use_driver pocl && cargo test --quiet --locked --workspace --test 'opencl*')
}

stage_java() {
    use_driver levelzero
    checked_gradle test --exclude-task :spark:test
}

# Runs a main class from the test distribution, with no fallback to the JVM.
run_program() {
    java "${program_options[@]}" "$@"
}
program_options=(--enable-native-access=ALL-UNNAMED -Dtornado.recover.bailout=false -XX:+UseSerialGC
    -cp "$test_dist/lib/updraft.jar:$test_dist/lib/programs/*:$test_dist/lib/tools/*")

# Runs the device tests, the conformance cases and the benchmarks' checks with the driver $1, whose back end is $2.
test_device() {
    use_driver "$1"
    checked_gradle dist
    # Without this, a driver that failed to load would leave everything to pass on the JVM device.
    grep -m 1 -A 1 DEFAULT <<<"$("$test_dist/bin/tornado" --devices)" | grep "$2 -- " ||
        fail "the default device with the driver '$1' is not a $2 device"
    "$test_dist/bin/tornado-test" --ea
    tests/conformance/run-all java "${program_options[@]}" fidelity.Main | grep -v ' ok$'
    for mode in resident transfer; do
        run_program yardstick.Main --size small --mode "$mode"
    done
}

stage_intel() {
    test_device intel SPIRV
}

stage_pocl() {
    test_device pocl SPIRV
}

stage_jvm() {
    test_device none JAVA
}

stage_spark() {
    use_driver pocl
    checked_gradle :spark:test
}

stage_consumers() {
    local repository=${cache:?}/maven
    checked_gradle "-Dmaven.repo.local=$repository" dist :library:publishToMavenLocal
    test_consumers "$test_dist" "$repository"
}

# Runs the named stages, or all. A failure does not stop the later ones.
run_stages() {
    local stage started status failed=()
    # A GPU would otherwise become the default device in place of the driver under test.
    export CUDA_VISIBLE_DEVICES=-1 POCL_DEVICES="cpu cpu"
    (($#)) || set -- "${stages[@]}"
    for stage in "$@"; do
        declare -F "stage_$stage" >/dev/null || fail "the stages are: ${stages[*]}"
        echo "== $stage"
        started=$SECONDS
        # Not in an `if` or before `||`, where the shell would carry on past a command that fails.
        set +e
        (set -e; "stage_$stage")
        status=$?
        set -e
        ((status == 0)) || failed+=("$stage")
        echo "== $stage took $((SECONDS - started)) s"
    done
    ((${#failed[@]} == 0)) || fail "these stages failed: ${failed[*]}"
    echo "All passed in $SECONDS s."
}
