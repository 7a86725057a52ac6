//! Better words for a refusal that arises deep inside the JDK, where the cause that is found means little to the user.

use super::Frame;
use crate::error::Problem;

const LIBRARY: [&str; 3] = ["java.", "jdk.", "dev.updraft.kernel."];

/// The start of a class's name, what its methods do that a kernel cannot, and the way out.
const ADVICE: [(&[&str], &str, &str); 6] = [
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
    (&["java.math."], "needs a heap", "Use long or double, or an array of digits that has a constant length."),
    (
        &["java.util.stream.DistinctOps"],
        "finds distinct elements with a set, and so needs a heap",
        "Sort the numbers and compare neighbours, or mark them in a boolean[].",
    ),
    (
        &["java.util.stream.Collectors"],
        "collects into a map, a set or a string, and so needs a heap",
        "Add the totals up in an array, as in total[key] += amount, and fill the map on the host.",
    ),
    (
        &["java.util.BitSet", "java.util.Hash", "java.util.LinkedList", "java.util.Tree"],
        "changes a collection in a way that needs a heap",
        "Keep the data in a primitive array, an ArrayList, an ArrayDeque or a PriorityQueue.",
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
    // A stream does the work of all its steps in the last.
    let (found, call) = match first.method.class.to_lowercase().contains("stream") {
        true => (inside.iter().find_map(advice_for), "runs a stream".to_owned()),
        false => (advice_for(first), format!("calls {}", first.method.title())),
    };
    found.map_or(problem, |(_, does, advice)| Problem::new(format!("it {call}, which {does}"), *advice))
}
