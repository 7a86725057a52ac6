//! Translates every method of the class files in a folder, and counts the causes of refusals.
//!
//! ```text
//! jimage extract --dir jdk --include 'regex:/java.base/.*' $JAVA_HOME/lib/modules
//! cargo run --release -p updraft-class-files jdk/java.base [more folders for the class path]
//! ```
//!
//! It exits with 1 if a method makes the front end panic, or gives IR that does not verify.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use updraft_class_files::{class_files, class_path, methods, translate, with_deep_stack};

const SHOWN_CAUSES: usize = 25;

fn main() -> ExitCode {
    let folders: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let Some(first) = folders.first() else {
        eprintln!("Usage: updraft-class-files FOLDER [CLASS PATH FOLDERS]");
        return ExitCode::from(2);
    };
    with_deep_stack(|| sweep(&class_files(first), &folders))
}

fn sweep(files: &[PathBuf], folders: &[PathBuf]) -> ExitCode {
    let mut host = class_path(folders);
    let (mut compiled, mut faults, mut causes) = (0, 0, BTreeMap::<String, usize>::new());
    let mut slowest = (Duration::ZERO, String::new());
    for method in files.iter().flat_map(|file| methods(&std::fs::read(file).expect("a listed file can be read"))) {
        let (start, name) = (Instant::now(), format!("{}.{}", method.member.class, method.member.name));
        match catch_unwind(AssertUnwindSafe(|| translate(&mut host, &method))) {
            Ok(Ok(())) => compiled += 1,
            Ok(Err(cause)) => *causes.entry(cause).or_default() += 1,
            Err(_) => {
                eprintln!("FAULT in {name}{}", method.member.descriptor);
                faults += 1;
            }
        }
        slowest = slowest.max((start.elapsed(), name));
    }
    println!("{compiled} compiled, {} refused, {faults} faults", causes.values().sum::<usize>());
    println!("slowest: {}, {:.2?}", slowest.1, slowest.0);
    let mut causes = Vec::from_iter(causes);
    causes.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    causes.iter().take(SHOWN_CAUSES).for_each(|(cause, count)| println!("{count:8} {cause}"));
    ExitCode::from(u8::from(faults > 0))
}
