//! Feeds whole class files to the front end, with a stand-in for the JVM.
//!
//! Whatever a method does, it must become IR that verifies, or be refused.

#![forbid(unsafe_code)]

mod stand_in;

pub use stand_in::StandIn;

use cafebabe::MethodAccessFlags;
use std::path::{Path, PathBuf};
use updraft_frontend::class::Member;
use updraft_frontend::{Error, HostError, Options, limits};

/// A method, with the descriptors of its receiver and its parameters.
pub struct Method {
    /// Its names.
    pub member: Member,
    parameters: Vec<String>,
}

/// The methods in a class file that can be called. A file that does not parse has none.
pub fn methods(bytes: &[u8]) -> Vec<Method> {
    let Ok(file) = outline(bytes) else { return Vec::new() };
    let callable = file.methods.iter().filter(|method| method.name != "<clinit>");
    let methods = callable.map(|method| {
        let has_receiver = !method.access_flags.contains(MethodAccessFlags::STATIC) && method.name != "<init>";
        let receiver = has_receiver.then(|| format!("L{};", file.this_class));
        Method {
            member: Member::new(&file.this_class, &method.name, &method.descriptor.to_string()),
            parameters: receiver
                .into_iter()
                .chain(method.descriptor.parameters.iter().map(ToString::to_string))
                .collect(),
        }
    });
    methods.collect()
}

/// A class file without its instructions, which are for the front end to read.
fn outline(bytes: &[u8]) -> Result<cafebabe::ClassFile<'_>, cafebabe::ParseError> {
    cafebabe::parse_class_with_options(bytes, cafebabe::ParseOptions::default().parse_bytecode(false))
}

/// Translates `method`, or gives the cause of its refusal. Panics if the IR does not verify.
pub fn translate(host: &mut StandIn<impl Fn(&str) -> Option<Vec<u8>>>, method: &Method) -> Result<(), String> {
    let (code, arguments) = host.task(method.member.clone(), &method.parameters).map_err(|error| match error {
        HostError::Unavailable { cause, .. } => cause,
        HostError::Thrown => unreachable!("the stand-in throws nothing"),
    })?;
    match updraft_frontend::translate(host, code, &arguments, &Options::default()) {
        Ok(translation) => {
            let verdict = updraft_ir::verify(&translation.function);
            assert!(verdict.is_ok(), "{:?}: {verdict:?}\n{:#}", method.member, translation.function);
            Ok(())
        }
        Err(Error::Refused(refusal)) => Err(refusal.cause),
        Err(Error::Thrown) => unreachable!("the stand-in throws nothing"),
    }
}

/// A stand-in whose classes are in `folders`.
pub fn class_path(folders: &[PathBuf]) -> StandIn<impl Fn(&str) -> Option<Vec<u8>>> {
    StandIn::new(|name: &str| {
        folders.iter().find_map(|folder| std::fs::read(folder.join(format!("{name}.class"))).ok())
    })
}

/// The class files at or under `path`, in order.
pub fn class_files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else {
        return Vec::from_iter(path.extension().filter(|&extension| extension == "class").map(|_| path.to_owned()));
    };
    let mut files: Vec<_> = entries.flatten().flat_map(|entry| class_files(&entry.path())).collect();
    files.sort();
    files
}

/// Runs `work` with the stack that the front end needs.
pub fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(limits::STACK_BYTES).spawn_scoped(scope, work);
        thread.expect("a thread starts").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
