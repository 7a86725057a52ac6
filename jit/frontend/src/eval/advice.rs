//! Better words for a refusal that arises deep inside the JDK, where the cause that is found means little to the user.

use super::Frame;
use crate::error::Problem;

const LIBRARY: [&str; 3] = ["java.", "jdk.", "dev.updraft.kernel."];

/// The start of a class's name, what its methods do that a kernel cannot, and the way out.
const ADVICE: [(&[&str], &str, &str); 5] = [
    (
        &["java.lang.foreign.Arena", "jdk.internal.foreign.Arena", "jdk.internal.foreign.MemorySession"],
        "manages the host's memory",
        "Do that on the host, and pass the segment as an argument.",
    ),
    (
        &["java.util.concurrent.atomic.AtomicReference"],
        "changes a reference atomically",
        "Keep an index in an AtomicInteger.",
    ),
    (
        &["java.math."],
        "makes numbers of any length",
        "Use long or double, or an array of digits that has a constant length.",
    ),
    (
        &["java.util.concurrent.Concurrent", "java.util.concurrent.CopyOnWrite"],
        "needs the JVM's threads and locks",
        "Use a HashMap or an ArrayList, which Updraft keeps consistent, or add up totals in an array.",
    ),
    (
        &["java.util.regex.", "java.text.", "java.util.Scanner", "java.util.StringJoiner"],
        "builds or parses text in a way that a kernel cannot",
        "Do that on the host, and pass the result as an argument.",
    ),
];

/// `problem`, or what is wrong with the call that took `frames` into the JDK.
pub fn reworded(frames: &[Frame], problem: Problem) -> Problem {
    if frames.iter().any(|frame| frame.method.class.starts_with("org.springframework.aop.")) {
        let advice = "Start the task inside the bean's method, or pass it the bean itself.";
        return Problem::new("it calls a bean through Spring's proxy, whose interceptors need the JVM", advice);
    }
    let is_library = |frame: &&Frame| LIBRARY.iter().any(|package| frame.method.class.starts_with(package));
    let inside = &frames[frames.len() - frames.iter().rev().take_while(is_library).count()..];
    let advice_for = |frame: &Frame| {
        ADVICE.iter().find(|(classes, ..)| classes.iter().any(|class| frame.method.class.starts_with(class)))
    };
    let Some(first) = inside.first() else { return problem };
    if first.method.class.starts_with("java.util.") && problem.cause.starts_with("it stores a reference") {
        let cause = format!("it calls {} to change what a collection of the host's refers to", first.method.title());
        return Problem::new(
            cause,
            "Create the collection inside the task and return it, or store the results in an array.",
        );
    }
    // A stream does the work of all its steps in the last.
    let (found, call) = match first.method.class.to_lowercase().contains("stream") {
        true => (inside.iter().find_map(advice_for), "runs a stream".to_owned()),
        false => (advice_for(first), format!("calls {}", first.method.title())),
    };
    found.map_or(problem, |(_, does, advice)| Problem::new(format!("it {call}, which {does}"), *advice))
}
