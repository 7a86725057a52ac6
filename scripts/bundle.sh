# shellcheck shell=bash
# Packs Updraft, a Java runtime and programs to run into one archive, for a GPU host with no toolchain.

runtime_modules=java.desktop,java.logging,java.management,jdk.compiler,jdk.incubator.vector,jdk.jfr,jdk.jshell,jdk.management,jdk.unsupported,jdk.zipfs

# Prints the path of a compressed runtime image, made once for each JDK. The archive has no end marker, so that more
# can follow it: xz and tar both read joined streams as one.
runtime_archive() {
    local key archive work
    key=$(cat "$JAVA_HOME/release" - <<<"$runtime_modules" | cksum | cut -d ' ' -f 1)
    archive=${cache:?}/runtimes/$key.tar.xz
    if [[ ! -f $archive ]]; then
        mkdir -p "$cache/runtimes"
        work=$(mktemp -d "$cache/runtimes/work.XXXXXX")
        jlink --add-modules "$runtime_modules" --strip-java-debug-attributes --no-header-files --no-man-pages \
            --output "$work/jre" >&2
        "$work/jre/bin/java" -Xshare:dump >/dev/null
        # Only `javac --release` for older releases reads this, and it is a quarter of the size allowed.
        rm -f "$work/jre/lib/ct.sym"
        tar --create --blocking-factor=1 --directory "$work" jre | head -c -1024 | xz -6 >"$work/archive"
        mv "$work/archive" "$archive"
        rm -rf "$work"
    fi
    echo "$archive"
}

# Writes build/bundle.tar.xz from build/dist and the Java sources in the given folders.
write_bundle() {
    local stage=build/bundle runtime sources=()
    runtime=$(runtime_archive)
    rm -rf "$stage"
    cp -R build/dist "$stage"
    cp tests/conformance/run-all "$stage/bin/"
    cp scripts/bundle-readme.md "$stage/README.md"
    mkdir "$stage/classes"
    if (($#)); then
        mapfile -d '' sources < <(find "$@" -name '*.java' ! -name module-info.java -print0)
        ((${#sources[@]})) || fail "there is no Java source in: $*"
        javac -g -proc:none -encoding UTF-8 -cp "$stage/lib/updraft.jar:$stage/lib/tools/*" -d "$stage/classes" "${sources[@]}"
    fi
    tar --create --directory "$stage" . | xz -1 | cat "$runtime" - >build/bundle.tar.xz
    du -h build/bundle.tar.xz
}
