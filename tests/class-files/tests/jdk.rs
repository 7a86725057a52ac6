//! A sample of `java.base`, whole and with bytes changed, compiles or is refused.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use updraft_class_files::{StandIn, class_path, methods, translate, with_deep_stack};

/// The classes of `java.lang` and `java.util`, from the JDK that the build uses.
static JDK: LazyLock<PathBuf> = LazyLock::new(|| {
    let settings = Command::new("java").args(["-XshowSettings:properties", "-version"]).output().expect("java runs");
    let settings = String::from_utf8_lossy(&settings.stderr);
    let home =
        PathBuf::from(settings.lines().find_map(|line| line.trim().strip_prefix("java.home = ")).expect("a home"));
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("jdk");
    let mut extract = Command::new(home.join("bin/jimage"));
    extract.args(["extract", "--include", "regex:/java.base/java/(lang|util)/[^/]*", "--dir"]).arg(&folder);
    assert!(extract.arg(home.join("lib/modules")).status().expect("jimage runs").success());
    folder.join("java.base")
});

fn read(class: &str) -> Option<Vec<u8>> {
    std::fs::read(JDK.join(format!("{class}.class"))).ok()
}

#[test]
fn methods_compile_or_are_refused_with_a_cause() {
    let folders = [JDK.clone()];
    let classes =
        ["lang/Integer", "lang/Long", "lang/Enum", "util/Objects", "util/Optional", "util/BitSet", "util/ArrayDeque"];
    let outcomes: Vec<_> = with_deep_stack(|| {
        let mut host = class_path(&folders);
        let all = classes.iter().flat_map(|class| methods(&read(&format!("java/{class}")).expect("the JDK has it")));
        all.map(|method| translate(&mut host, &method)).collect()
    });
    assert!(outcomes.iter().filter(|outcome| outcome.is_ok()).count() > 100);
    let causes: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert!(!causes.is_empty() && causes.iter().all(|cause| !cause.contains("malformed")), "{causes:#?}");
}

#[test]
fn damaged_class_files_are_refused_and_never_panic() {
    let class = "java/util/Objects";
    let original = read(class).expect("the JDK has it");
    let mut state = 1u64;
    let mut random = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize
    };
    let mut malformed = 0;
    with_deep_stack(|| {
        for _ in 0..300 {
            let mut bytes = original.clone();
            // The code is in the second half of a class file.
            bytes[original.len() / 2 + random() % (original.len() / 2)] = random() as u8;
            let mut host = StandIn::new(|name: &str| (name == class).then(|| bytes.clone()));
            let causes = methods(&bytes).into_iter().filter_map(|method| translate(&mut host, &method).err());
            malformed += causes.filter(|cause| cause.contains("malformed")).count();
        }
    });
    assert!(malformed > 0);
}
