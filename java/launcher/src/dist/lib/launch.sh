# shellcheck shell=sh source-path=SCRIPTDIR

# Runs the class $2 of the launcher that is installed in the folder $1, with the remaining arguments.
launch() {
    home=$1 class=$2
    shift 2
    # shellcheck source=find-java.sh
    . "$home/lib/find-java.sh"
    java_home=$(find_java 21 java "$home/jre") || {
        echo "Updraft needs Java 21 or newer. Install one, or set JAVA_HOME to it." >&2
        exit 1
    }
    # No collector is chosen here: the JVM would refuse to start if JAVA_TOOL_OPTIONS chose another.
    exec "$java_home/bin/java" -XX:TieredStopAtLevel=1 "-Dupdraft.home=$home" \
        -cp "$home/lib/updraft.jar:$home/lib/tools/*" "dev.updraft.launcher.$class" "$@"
}
