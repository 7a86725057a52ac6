//! The system properties that plans act on.

use crate::device::{Reader, SettingError, Settings};
use std::path::PathBuf;
use updraft_ir::Target;

/// How a plan works, where users may want to look inside or to rule a mechanism out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flags {
    /// `updraft.fusion`: whether consecutive element-wise tasks may become one kernel.
    pub fusion: bool,
    /// `updraft.overlap`: whether large transfers may overlap kernels.
    pub overlap: bool,
    /// `updraft.tuning`: whether a plan that keeps running tries other schedules.
    pub tuning: bool,
    /// `updraft.memory.shared`: whether a device that shares the host's memory works on it directly.
    pub shared_memory: bool,
    /// `updraft.explain`: whether the compiler's choices are printed.
    pub explain: bool,
    /// `updraft.explain.ir`: the passes after which the IR is printed too.
    pub print_after: Vec<String>,
    /// `updraft.sanitize`: whether tasks run as they were written, in the interpreter, which reports their races.
    pub sanitize: bool,
    /// `updraft.races`: whether a `@Parallel` loop stays parallel although its trips share elements.
    pub races: bool,
    /// `tornado.recover.bailout`: whether a task that is refused runs on the JVM.
    pub may_fall_back: bool,
    /// `updraft.schedule`: overrides the cost model.
    pub schedule: Option<String>,
    /// `updraft.recursion.depth`: how deep calls in a kernel may recurse.
    pub recursion_depth: Option<u32>,
    /// `updraft.dump`: where each kernel's IR and code are written.
    pub dump_folder: Option<PathBuf>,
    /// `updraft.dump.target`: other GPUs whose code is written there too.
    pub dump_targets: Vec<(String, Target)>,
    /// `java.io.tmpdir`: where `-Dtornado.debug` leaves modules.
    pub temp_folder: PathBuf,
}

impl Flags {
    /// Reads the flags through `property`. Letter case and spaces do not matter, and an empty value counts as unset.
    pub fn parse(property: impl Fn(&str) -> Option<String>) -> Result<Self, SettingError> {
        let reader = Reader(&property);
        let settings = Settings::parse(&property)?;
        let passes = reader.text("updraft.explain.ir").unwrap_or_default().to_lowercase();
        let print_after: Vec<String> =
            passes.split([',', ' ']).filter(|name| !name.is_empty()).map(Into::into).collect();
        Ok(Self {
            fusion: reader.switch("updraft.fusion")?.unwrap_or(true),
            overlap: reader.switch("updraft.overlap")?.unwrap_or(true),
            tuning: reader.switch("updraft.tuning")?.unwrap_or(settings.interpreter.is_none()),
            shared_memory: reader.switch("updraft.memory.shared")?.unwrap_or(true),
            explain: reader.switch("updraft.explain")?.unwrap_or(!print_after.is_empty()),
            print_after,
            sanitize: settings.sanitize,
            races: reader.switch("updraft.races")?.unwrap_or(false),
            may_fall_back: reader.switch("tornado.recover.bailout")?.unwrap_or(true),
            schedule: reader.text("updraft.schedule"),
            recursion_depth: reader.read("updraft.recursion.depth", "a number from 1 to 16384", |text| {
                text.parse().ok().filter(|depth| (1..=16384).contains(depth))
            })?,
            dump_folder: reader.path("updraft.dump"),
            dump_targets: settings.dump_targets,
            temp_folder: reader.text("java.io.tmpdir").map_or_else(std::env::temp_dir, PathBuf::from),
        })
    }
}
