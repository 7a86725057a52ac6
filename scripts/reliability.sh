# shellcheck shell=bash disable=SC2154
# The stages of `./dev test` that run only when named: they are slow, or need more than CI has.

probe_case=plans.reduce-min

# Runs one conformance case, which must say nothing but that it passed. Arguments are the JVM's.
probe() {
    local output
    output=$(run_program "$@" fidelity.Main "$probe_case" 2>&1) || true
    [[ $output == "$probe_case ok"$'\n1 passed, 0 failed' ]] || fail "with $*: $output"
}

# Makes the folder $1 a disk that is full, read-only or noexec, as $2 says. A full one has room for a few pages.
mount_disk() {
    local options=$2
    [[ $2 == full ]] && options=size=8k
    mkdir -p "$1" && mount -t tmpfs -o "mode=700,$options" none "$1"
}

# The part of stage_disks that needs mounts of its own, under the folder $1.
probe_bad_disks() {
    local state
    for state in full ro noexec; do
        mount_disk "$1/$state" "$state"
        probe "-Djava.io.tmpdir=$1/$state" "-Dupdraft.cache.dir=$1/$state"
        [[ $(find "$1/$state" -name 'updraft-*' -o -name '.tmp*') ]] && fail "litter on the $state disk"
        echo "$state ok"
    done
}

# The same for a pod with a read-only root, whose one writable volume is open to all users.
probe_pod() {
    local place
    for place in /var/tmp /dev/shm; do
        mount_disk "$place" noexec
    done
    mount_disk "$1/home" ro
    mount_disk "$1/volume" mode=777
    XDG_RUNTIME_DIR='' probe "-Djava.io.tmpdir=$1/volume" "-Duser.home=$1/home"
    echo "no usable disk ok"
}

# Runs the function $1 in a private mount namespace, on a folder for its mounts.
with_own_mounts() {
    mkdir -p build/mounts
    unshare --map-root-user --mount bash -ec \
        "$(declare -f fail run_program probe mount_disk "$1"; declare -p program_options probe_case)
        $1 \"\$1\"" bash "$PWD/build/mounts"
}

# Whole programs on bad disks, sixteen at once, and after kill -9. It needs user namespaces.
stage_disks() {
    use_driver intel
    checked_gradle dist
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    export LC_ALL=C.UTF-8
    with_own_mounts probe_bad_disks
    with_own_mounts probe_pod

    local shared="$work/mes données" job jobs=() tenths
    local folders=("-Djava.io.tmpdir=$shared" "-Dupdraft.cache.dir=$shared")
    mkdir "$shared"
    for _ in {1..16}; do
        probe "${folders[@]}" &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do
        wait "$job"
    done
    [[ $(ls -A "$shared") == kernels ]] || fail "sixteen programs left $(ls -A "$shared")"
    echo "sixteen at once ok"

    for tenths in {1..9}; do
        rm -rf "$shared/kernels"
        timeout --foreground --signal=KILL "0.$tenths" java "${program_options[@]}" "${folders[@]}" fidelity.Main >/dev/null || true
        probe "${folders[@]}"
    done
    echo "kill -9 ok"
}

# The device tests and the conformance cases on the oldest supported JDK, and on conda-forge's newest.
stage_jdks() {
    local package
    checked_gradle dist
    for package in openjdk=21 openjdk; do
        install "$package" "${package/=/}" lib/jvm/bin/java "$package"
        export JAVA_HOME=$cache/${package/=/}/lib/jvm
        PATH=$JAVA_HOME/bin:$PATH
        java --version | sed -n 1p
        use_driver none
        "$test_dist/bin/tornado-test" --ea
        use_driver intel
        "$test_dist/bin/tornado-test" --ea
        run_quietly fidelity.Main
    done
}

# The device tests with checked JNI calls, under each collector, which is made to run all the time.
stage_collectors() {
    local collector output
    use_driver intel
    checked_gradle dist
    for collector in '-XX:+UseG1GC -XX:G1PeriodicGCInterval=200' '-XX:+UseZGC -XX:ZCollectionInterval=0.2' \
        '-XX:+UseParallelGC -Xmn8m'; do
        output=$("$test_dist/bin/tornado-test" --ea --jvm "-Xcheck:jni $collector" 2>&1) || fail "$output"
        if grep -A 5 -E 'in native method|WARNING: JNI|handler modified' <<<"$output"; then
            fail "the JVM objects to a JNI call under $collector"
        fi
        echo "$collector: $(tail -n 1 <<<"$output")"
    done
}

# Makes Debian's Oclgrind the only OpenCL driver.
use_oclgrind() {
    local prefix=$cache/oclgrind
    try_unpack_debian oclgrind oclgrind liboclgrind-21.10 libllvm14 libclang-cpp14 libedit2 libreadline8 libz3-4 libxml2 ||
        fail "Oclgrind comes from Debian 12"
    use_driver pocl
    mkdir -p "$prefix/vendors"
    echo "$prefix/usr/lib/oclgrind/liboclgrind-rt-icd.so" >"$prefix/vendors/oclgrind.icd"
    export OCL_ICD_VENDORS=$prefix/vendors LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$prefix/usr/lib/x86_64-linux-gnu
    OCLGRIND_PCH_DIR=$(echo "$prefix"/usr/lib/x86_64-linux-gnu/oclgrind/*)
    # Its optimiser makes intrinsics that its simulator lacks.
    export OCLGRIND_PCH_DIR OCLGRIND_BUILD_OPTIONS=-cl-opt-disable OCLGRIND_CHECK_API=1 OCLGRIND_DATA_RACES=1
}

# Runs the conformance cases and generated kernels in Oclgrind, which reports races, stray accesses, divergent barriers
# and misuse of the API.
stage_oclgrind() {
    local output cases
    checked_gradle dist
    use_oclgrind
    # Builds on two threads crash it, and on one core there is only one. Without pooling it knows each array's bounds.
    local java=(taskset -c "$(taskset -cp $$ | grep -oE '[0-9]+$')" java "${program_options[@]}"
        -Dupdraft.cache=false -Dupdraft.tuning=false -Dupdraft.device.without=pooling)
    output=$("${java[@]}" -Dupdraft.checks=false fidelity.Main errors.write-past-end 2>&1) || true
    [[ $output == *"Invalid write"* ]] || fail "Oclgrind misses the stray accesses of unchecked kernels"

    # It rounds a long to a float twice, runs one kernel at a time, and would take hours over gigabytes.
    mapfile -t cases < <("${java[@]}" fidelity.Main --list | grep -vE 'rounding-casts|eight-threads|bounded-memory')
    output=$(FIDELITY_TIMEOUT=600 tests/conformance/run-all "${java[@]}" fidelity.Main -- "${cases[@]}" 2>&1) || true
    if grep -vE ' ok$|^[0-9]+ passed, 0 failed' <<<"$output"; then
        fail "Oclgrind has found something"
    fi
    grep -E '^[0-9]+ passed' <<<"$output"
    output=$("${java[@]}" dev.updraft.fuzz.Main --in-process --families nest,group --count 100 --work 500 2>&1) || fail "$output"
    if grep -B 2 -A 10 -E 'Kernel: |Oclgrind - ' <<<"$output"; then
        fail "Oclgrind has found something"
    fi
    tail -n 1 <<<"$output"
}
