//! Better words for a refusal that arises deep inside the JDK, where the cause that is found means little to the user.

use super::Frame;
use crate::error::Problem;

/// The start of a class's name, what its methods do that a kernel cannot, and the way out.
const ADVICE: [(&[&str], &str, &str); 4] = [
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
        &["java.util.BitSet", "java.util.Hash", "java.util.LinkedList", "java.util.Tree"],
        "changes a collection in a way that needs a heap",
        "Keep the data in a primitive array, an ArrayList, an ArrayDeque or a PriorityQueue.",
    ),
];

/// `problem`, or what is wrong with the call that took `frames` into the JDK.
pub fn reworded(frames: &[Frame], problem: Problem) -> Problem {
    let is_jdk = |frame: &&Frame| ["java.", "jdk."].iter().any(|package| frame.method.class.starts_with(package));
    let Some(Frame { method, .. }) = frames.iter().rev().take_while(is_jdk).last() else { return problem };
    let found = ADVICE.iter().find(|(classes, ..)| classes.iter().any(|class| method.class.starts_with(class)));
    found.map_or(problem, |(_, does, advice)| {
        Problem::new(format!("it calls {}, which {does}", method.title()), *advice)
    })
}
