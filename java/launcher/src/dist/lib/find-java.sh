# shellcheck shell=sh

# Prints the home of the first Java of version $1 or newer that has the tool $2: from the folders given after those,
# JAVA_HOME, PATH or the usual places. The default `java` is often older than one that is installed beside it.
find_java() {
    oldest=$1 tool=$2
    shift 2
    on_path=$(readlink -f "$(command -v "$tool")" 2>/dev/null) || on_path=
    for candidate in "$@" "${JAVA_HOME:-}" "${on_path%/bin/*}" /usr/lib/jvm/* "${HOME:-}"/.sdkman/candidates/java/* \
        /Library/Java/JavaVirtualMachines/*/Contents/Home; do
        [ -x "$candidate/bin/$tool" ] || continue
        major=$(sed -n 's/^JAVA_VERSION="\([0-9]*\).*/\1/p' "$candidate/release" 2>/dev/null)
        if [ "${major:-0}" -ge "$oldest" ]; then
            printf '%s\n' "$candidate"
            return
        fi
    done
    return 1
}
