# shellcheck shell=bash
# The stages of `./dev test`. Each is a function named stage_NAME, and builds what it needs.

# The first stages build everything. The others mostly keep one core busy, so they run in two lanes, side by side.
first_stages=(lint rust java)
left_lane=(large jvm intel)
right_lane=(runtimes lacking vendors spark consumers pocl)
test_dist=build/test-dist
is_built=
# The classes that test_device runs, or all if there are none.
device_tests=()

# Runs Gradle as the tests do: with the linters, and a native library that keeps its assertions.
checked_gradle() {
    run_gradle -Plint -PcargoProfile=dev "-PdistFolder=${test_dist#build/}" --continue "$@"
}

# No lane may replace the jars that the other is running.
build_test_dist() {
    [[ $is_built ]] || checked_gradle dist
}

# Both scores are named `score`, so mypy takes one file at a time.
lint_python() {
    local file status=0 settings=java/benchmarks/pyproject.toml
    use_command ruff ruff ruff
    use_command mypy mypy mypy
    ruff format --quiet --no-cache --check "${python_scripts[@]}" || status=1
    ruff check --quiet --no-cache "${python_scripts[@]}" || status=1
    for file in "${python_scripts[@]}"; do
        mypy --config-file "$settings" --cache-dir build/mypy --no-error-summary "$file" || status=1
    done
    return "$status"
}
python_scripts=(java/benchmarks/score java/benchmarks/programs/{score,applications.py,data.py,routines.py,science.py,peers})

stage_lint() {
    local status=0
    use_command shellcheck shellcheck shellcheck
    use_command actionlint actionlint actionlint
    shellcheck --external-sources dev .ci/run scripts/*.sh tests/conformance/run-all runtimes/*/*.sh \
        java/launcher/src/dist/bin/tornado{,-test} java/launcher/src/dist/lib/*.sh || status=1
    actionlint .github/workflows/* || status=1
    lint_python || status=1
    cargo fmt --all --check || status=1
    cargo clippy --quiet --locked --workspace --all-targets --keep-going -- -D warnings || status=1
    checked_gradle spotlessCheck classes testClasses :library:javadoc :spark:javadoc || status=1
    return "$status"
}

use_validators() {
    use_command spirv-val spirv spirv-tools
    use_command ptxas ptxas cuda-nvcc-tools=13.2
}

# Runs every Rust test with Intel's driver and the Level Zero loader, then those that use OpenCL again with PoCL.
stage_rust() {
    use_validators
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
# Further arguments are system properties. Every kernel is left in $kernels.
test_device() {
    kernels=build/test-kernels/$1
    local dump=("-Dupdraft.dump=$PWD/$kernels" "${@:3}")
    use_driver "$1"
    build_test_dist
    # Without this, a driver that failed to load would leave everything to pass on the JVM device.
    grep -m 1 -A 1 DEFAULT <<<"$("$test_dist/bin/tornado" --devices)" | grep "$2 -- " ||
        fail "the default device with the driver '$1' is not a $2 device"
    rm -rf "$kernels"
    program_options+=("${dump[@]}")
    # A benchmark samples for a fixed time, so these cost little beside the tests.
    (for mode in resident transfer; do run_program yardstick.Main --size small --mode "$mode"; done) >"build/yardstick-$1.tsv" &
    local benchmarks=$! status=0
    "$test_dist/bin/tornado-test" --ea "${dump[@]}" "${device_tests[@]}" || status=1
    tests/conformance/run-all java "${program_options[@]}" fidelity.Main | grep -v ' ok$' || status=1
    wait "$benchmarks" || status=1
    cut -f 1-3,7 "build/yardstick-$1.tsv" | paste - -
    return "$status"
}

validate_spirv() {
    local environment=opencl2.2
    # 64-bit atomics are an extension of OpenCL, which the validator has no way to be told of.
    [[ $(spirv-dis "$1") == *"OpCapability Int64Atomics"* ]] && environment=spv1.2
    spirv-val --target-env "$environment" "$1"
}

# Runs the command $2... on each kernel whose name ends in $1. There must be some.
validate_kernels() {
    local files=("$kernels"/*"$1")
    export -f validate_spirv
    # shellcheck disable=SC2016 # The inner shell expands these.
    printf '%s\0' "${files[@]}" | xargs -0 -n 1 -P "$(nproc)" bash -c '"$@" || { echo "$1 rejects ${!#}"; exit 1; }' - "${@:2}" ||
        fail "$2 rejects a kernel"
    echo "$2 accepts ${#files[@]} kernels"
}

# Fuzzes with the first $1 seeds, so that a faster machine runs no other cases. Later arguments are the JVM's.
fuzz() {
    run_program "${@:2}" dev.updraft.fuzz.Main --count "$1" --work 4000 --shrink 10
}

# The same for sequences of API calls.
compare_with_model() {
    run_program dev.updraft.model.Main --count "$1"
}

# The same for loops whose iterations may meet.
fuzz_conflicts() {
    run_program "${@:2}" dev.updraft.fuzz.Main --families conflict --count "$1" --shrink 10
}

stage_intel() {
    local suite
    use_validators
    test_device intel SPIRV -Dupdraft.dump.target=sm_90
    # The library makes its symbols global, so any other would take the calls of other libraries in the process.
    nm --dynamic --defined-only "${CARGO_TARGET_DIR:-target}/debug/libupdraft.so" | { ! grep -Ev ' (Java|JNI)_'; } ||
        fail "the library exports more than JNI's entry points"
    validate_kernels .spv validate_spirv
    validate_kernels .ptx ptxas -arch=sm_90a -O0 -o /dev/null
    run_program -Dupdraft.tuning=false accuracy.Ulps 65537
    run_program -Dupdraft.tuning=false workloads.Main --quick tuning held-out twins heap
    for suite in programs applications spellings; do
        run_program -XX:TieredStopAtLevel=1 -Dupdraft.tuning=false "$suite.Main" --once 2>"build/$suite.log" | cut -f 1,5 | paste - - - -
    done
    fuzz 100
    fuzz 100 -Dupdraft.interpreter=sm_90
    fuzz_conflicts 200
    fuzz_conflicts 100 -Dupdraft.interpreter=sm_90
    # A GPU's schedules reshape loops that a CPU's leave alone, which must not change where lanes meet. The
    # interpreter runs them as they are lowered for an H100, with its own ways to throw, divide and multiply matrices.
    "$test_dist/bin/tornado-test" --ea -Dupdraft.interpreter=sm_90 \
        dev.updraft.device.{Subgroup,Throwing,KernelException,Atomics,LeastInteger,MatrixOperations}Test
    compare_with_model 200
}

stage_pocl() {
    use_validators
    # PoCL takes minutes to build the algorithms' many kernels, so the other devices test those.
    mapfile -t device_tests < <(basename -s .java tests/device/src/main/java/dev/updraft/device/*Test.java |
        grep -vE '^(Sort|Scan|Fft|LinearAlgebra|LibraryTasks)Test$' | sed 's/^/dev.updraft.device./')
    test_device pocl SPIRV
    validate_kernels .spv validate_spirv
    fuzz 50
    compare_with_model 50
}

stage_jvm() {
    test_device none JAVA
    fuzz 50
    compare_with_model 100
}

# Compiles the whole programs at their large size for an H100, and fails if a heavy kernel would leave most of it idle.
stage_large() {
    use_driver none
    build_test_dist
    local suite names status=0
    for suite in programs applications; do
        names=$(run_program "$suite.Main" --list)
        xargs -n 10 java "${program_options[@]}" -Xmx6g -Dupdraft.interpreter=sm_90 "$suite.Main" --size large --compile \
            <<<"$names" || status=1
    done >build/large.log 2>&1
    echo "$(grep -c 'ok$' build/large.log) programs compiled"
    ! grep -E 'GPU idle|failed' build/large.log && return "$status"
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

# Runs stages one after another, and adds those that fail to the file $failures. A failure does not stop the later ones.
run_in_turn() {
    local stage started status
    for stage in "$@"; do
        declare -F "stage_$stage" >/dev/null || fail "the stages are: $(compgen -A function stage_ | cut -c 7- | xargs)"
        echo "== $stage"
        started=$SECONDS
        # Not in an `if` or before `||`, where the shell would carry on past a command that fails.
        set +e
        (set -e; "stage_$stage")
        status=$?
        set -e
        ((status == 0)) || echo "$stage" >>"$failures"
        echo "== $stage took $((SECONDS - started)) s"
    done
}

run_all() {
    run_in_turn "${first_stages[@]}"
    build_test_dist
    is_built=yes
    run_in_turn "${right_lane[@]}" >build/right-lane.log 2>&1 &
    local right=$!
    run_in_turn "${left_lane[@]}"
    wait "$right"
    cat build/right-lane.log
}

# Runs the named stages, or all.
run_stages() {
    # A GPU would otherwise become the default device in place of the driver under test.
    export CUDA_VISIBLE_DEVICES=-1 POCL_DEVICES="cpu cpu"
    mkdir -p build
    failures=$(mktemp build/failures.XXXXXX)
    if (($#)); then run_in_turn "$@"; else run_all; fi
    local failed
    failed=$(xargs <"$failures")
    rm "$failures"
    [[ ! $failed ]] || fail "these stages failed: $failed"
    echo "All passed in $SECONDS s."
}
