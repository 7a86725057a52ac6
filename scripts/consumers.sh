# shellcheck shell=bash
# Runs tests/consumers, a user's project, outside the checkout in each way that Java programs are started.

# Runs the command that follows the label $1, which must print the program's answer.
expect_device_run() {
    local label=$1 output
    shift
    output=$("$@" 2>&1) || true
    grep -qx '998001 from a device' <<<"$output" || fail "$label did not run on the device:"$'\n'"$output"
    echo "$label ok"
}

# Runs the command that follows the label $1 and the reason $2, which must give that reason and then the answer.
expect_jvm_run() {
    local label=$1 reason=$2 output
    shift 2
    output=$("$@" 2>&1) || true
    [[ $output == "[Updraft] "*"$reason"$'\n998001 from the JVM' ]] || fail "$label did not say why it used the JVM: $output"
    echo "$label ok"
}

# Takes the distribution to use, and the Maven repository that it was published to.
test_consumers() (
    local dist=$PWD/$1 repository=-Dmaven.repo.local=$2 version jar
    version=$(sed -n 's/^version=//p' gradle.properties)
    jar=$2/dev/updraft/updraft/$version/updraft-$version.jar
    use_command mvn maven maven
    use_driver intel

    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cp -R tests/consumers "$work/my app"
    run_gradle --project-dir "$work/my app" "$repository" "-PupdraftVersion=$version" installDist
    cd "$work/my app" || exit
    mvn --batch-mode --quiet "$repository" "-Dupdraft.version=$version" package

    expect_device_run "Maven" java -cp "$jar:target/app-1.jar" app.App
    expect_device_run "Shaded jar" java -jar target/app-1-shaded.jar
    expect_device_run "Gradle, on the module path" build/install/app/bin/app
    JAVA_TOOL_OPTIONS=-XX:+UseG1GC expect_device_run "tornado -m, with a collector chosen for every JVM" \
        "$dist/bin/tornado" --module-path target/app-1.jar -m app/app.App
    expect_device_run "TornadoVM's argument file" java "@$dist/tornado-argfile" -cp target/app-1.jar app.App
    expect_device_run "TornadoVM's modules" java --module-path "$dist/share/java/tornado" \
        --upgrade-module-path "$dist/share/java/graalJars" "@$dist/etc/exportLists/"{common,cuda}-exports \
        --add-modules tornado.runtime,tornado.annotation,tornado.drivers.cuda -cp target/app-1.jar app.App
    expect_jvm_run "Another platform" 'no native library for linux-riscv64' \
        java -Dos.arch=riscv64 -jar target/app-1-shaded.jar
    cp src/main/java/app/App.java .
    sed -i '/^package /d' App.java
    expect_device_run "Single source file" java -cp "$jar" App.java
    expect_device_run "jshell" jshell --class-path "$jar" -s app.jsh </dev/null
)

# Not in the default run, for its length: the README's first command, in a fresh clone under an empty home folder.
stage_clone() (
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    git clone --quiet "file://$PWD" "$work/my clone"
    cd "$work/my clone" || exit
    env -u XDG_CACHE_HOME -u CARGO_HOME -u CARGO_TARGET_DIR -u JAVA_HOME \
        HOME="$work" GRADLE_USER_HOME="$work/.gradle" GRADLE_OPTS=-Dorg.gradle.daemon=false \
        PATH="$(dirname "$(command -v micromamba)"):/usr/bin:/bin" ./dev demo
)
