//! Kernels that users compiled themselves, called as TornadoVM calls them.
//!
//! Such a kernel takes the grid's three sizes through a pointer, then, in C, pointers to constant memory, local memory
//! and atomic counters, and then its arguments. An array's pointer addresses its header.

use super::{Built, Call, Compiler, Operand, Step, Work};
use crate::device::{Code, Convention, Grid, KernelSource, Parameter};
use crate::exit::initialising;
use crate::host::ArrayInfo;
use crate::{Error, Result};
use parking_lot::Mutex;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;
use updraft_outline::{Access, Memory};

const SIZES: usize = 0;
const ATOMICS: usize = 1;
const LOCAL_REGION_BYTES: u64 = 1024;
const DEFAULT_GROUP_SIZE: u32 = 256;

/// An argument of a prebuilt kernel. Scalars and arrays are taken in order from the task's binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrebuiltArgument {
    /// A `KernelContext`.
    Context,
    /// A scalar of this many bytes.
    Scalar(u8),
    /// An array, and whether the kernel may write it.
    Array(bool),
    /// An `AtomicInteger`: an array of one `int`, which is the next of the kernel's counters.
    Counter,
}

/// A kernel in a `.spv`, `.cl`, `.ptx` or `.cu` file.
pub struct Prebuilt {
    /// The kernel's name.
    pub entry: String,
    /// The name that TornadoVM's PTX back end gives it starts with this.
    mangled_prefix: String,
    file: PathBuf,
    arguments: Vec<PrebuiltArgument>,
    atomics: Vec<i32>,
    header_bytes: usize,
    built: Mutex<Option<(Builder, Arc<Built>)>>,
}

/// The address of a device's compiler, and the user's flags for the driver.
type Builder = (usize, String);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    SpirV,
    Ptx,
    OpenClC,
    CudaC,
}

impl Prebuilt {
    /// Reads nothing yet. `names` are those of the graph, the task and the kernel.
    pub fn new(
        names: [&str; 3],
        file: PathBuf,
        arguments: Vec<PrebuiltArgument>,
        atomics: Vec<i32>,
        header_bytes: usize,
    ) -> Self {
        let (entry, mangled_prefix) = (names[2].to_owned(), names.join("_").to_lowercase());
        Self { entry, mangled_prefix, file, arguments, atomics, header_bytes, built: Mutex::default() }
    }

    pub(crate) fn work(
        &self,
        compiler: &Compiler,
        flags: &str,
        (scalars, arrays): (&[u64], &[&ArrayInfo]),
        grid: Option<updraft_outline::Grid>,
    ) -> Result<Work> {
        let grid = grid.ok_or_else(|| self.misuse("a prebuilt task needs a WorkerGrid; use withGridScheduler()"))?;
        let language = self.language()?;
        let in_c = matches!(language, Language::OpenClC | Language::CudaC);
        let scratch = |position| Operand::Memory(Memory::Scratch(position), 0);
        let counters = self.arguments.iter().filter(|&&argument| argument == PrebuiltArgument::Counter).count();
        let sizes = grid.global.iter().flat_map(|&size| u64::from(size).to_le_bytes()).collect();
        let mut work = Work { scratch: vec![24, 4 * self.atomics.len().max(counters) as u64], ..Work::default() };
        work.steps.push(Step::Initialise(SIZES, sizes));
        work.steps.push(Step::Initialise(ATOMICS, bytemuck::cast_slice(&self.atomics).to_vec()));

        let mut slots = vec![(Parameter::Pointer, scratch(SIZES))];
        if in_c {
            let local = match language {
                Language::OpenClC => (Parameter::Local, Operand::Scalar(LOCAL_REGION_BYTES)),
                _ => (Parameter::Pointer, scratch(SIZES)),
            };
            slots.extend([(Parameter::Pointer, scratch(SIZES)), local, (Parameter::Pointer, scratch(ATOMICS))]);
        }
        let (mut scalars, mut counter, mut afterwards) = (scalars.iter(), 0, Vec::new());
        for &argument in &self.arguments {
            let position = work.access.len();
            let array = Operand::Memory(Memory::Argument(position), 0);
            let mut work_on_copy = |work: &mut Work, copy: Operand, written: bool| {
                let bytes = arrays[position].bytes;
                work.steps.push(Step::Copy { from: array, to: copy, bytes });
                afterwards.extend(written.then_some(Step::Copy { from: copy, to: array, bytes }));
            };
            let written = match argument {
                PrebuiltArgument::Context => {
                    slots.extend((language == Language::SpirV).then_some(slots[0]));
                    continue;
                }
                PrebuiltArgument::Scalar(bytes) => {
                    slots.extend(scalars.next().map(|&bits| (Parameter::Scalar(bytes), Operand::Scalar(bits))));
                    continue;
                }
                PrebuiltArgument::Counter => {
                    work_on_copy(&mut work, Operand::Memory(Memory::Scratch(ATOMICS), 4 * counter), true);
                    slots.push((Parameter::Pointer, scratch(ATOMICS)));
                    counter += 1;
                    true
                }
                // Where memory has no addresses, a pointer cannot lie before its buffer.
                PrebuiltArgument::Array(written) if !compiler.device.info().has_addresses => {
                    let copy = Memory::Scratch(work.scratch.len());
                    work.scratch.push((self.header_bytes + arrays[position].bytes) as u64);
                    work_on_copy(&mut work, Operand::Memory(copy, self.header_bytes as i64), written);
                    slots.push((Parameter::Pointer, Operand::Memory(copy, 0)));
                    written
                }
                PrebuiltArgument::Array(written) => {
                    let header = Operand::Memory(Memory::Argument(position), -(self.header_bytes as i64));
                    slots.push((Parameter::Pointer, header));
                    written
                }
            };
            work.access.push(Access { read: true, written, ..Access::default() });
        }
        let (parameters, operands) = slots.into_iter().unzip();
        let kernel = self.build(compiler, language, parameters, flags)?;
        let dimensions = grid.global.iter().rposition(|&size| size > 1).unwrap_or(0) as u8 + 1;
        let grid = self.groups(grid, kernel.kernel.properties().max_group_size)?;
        work.steps.push(Step::Call(Call { kernel, stage: 0, dimensions, grid, operands, direction: None }));
        work.steps.extend(afterwards);
        Ok(work)
    }

    /// The kernel may have no guard, so the threads must be exactly those asked for.
    fn groups(&self, grid: updraft_outline::Grid, limit: u32) -> Result<Grid> {
        let divisor = (1..=DEFAULT_GROUP_SIZE.min(limit)).rev().find(|size| grid.global[0].is_multiple_of(*size));
        let group_size = grid.local.unwrap_or([divisor.unwrap_or(1), 1, 1]);
        let divides = std::iter::zip(grid.global, group_size).all(|(global, local)| global.is_multiple_of(local));
        let threads = group_size.iter().fold(1u32, |threads, &size| threads.saturating_mul(size));
        if !divides || threads > limit || grid.offset != [0; 3] {
            return Err(self.misuse(&format!(
                "its local work {group_size:?} must divide its global work {:?} and hold at most {limit} threads, \
                 and its global offset must be zero",
                grid.global
            )));
        }
        Ok(Grid { groups: [0, 1, 2].map(|axis| grid.global[axis] / group_size[axis]), group_size })
    }

    fn language(&self) -> Result<Language> {
        match self.file.extension().and_then(|text| text.to_str()).map(str::to_lowercase).as_deref() {
            Some("spv") => Ok(Language::SpirV),
            Some("ptx") => Ok(Language::Ptx),
            Some("cl") => Ok(Language::OpenClC),
            Some("cu") => Ok(Language::CudaC),
            _ => Err(self.misuse("its file name must end in .spv, .ptx, .cl or .cu")),
        }
    }

    fn build(&self, compiler: &Compiler, language: Language, slots: Vec<Parameter>, flags: &str) -> Result<Arc<Built>> {
        let mut cached = self.built.lock();
        let owner = (std::ptr::from_ref(compiler).addr(), flags.to_owned());
        if let Some((_, built)) = cached.as_ref().filter(|(built_by, _)| *built_by == owner) {
            return Ok(built.clone());
        }
        let start = Instant::now();
        let bytes = std::fs::read(&self.file).map_err(|cause| self.misuse(&format!("it cannot be read: {cause}")))?;
        let (words, text) = (bytemuck::pod_collect_to_vec(&bytes), String::from_utf8_lossy(&bytes));
        let (code, entry) = match language {
            Language::SpirV => (Code::SpirV(&words), &*self.entry),
            Language::Ptx => (Code::Ptx(&text), self.entry_in_ptx(&text)),
            Language::OpenClC => (Code::OpenClC(&text), &*self.entry),
            Language::CudaC => (Code::CudaC(&text), &*self.entry),
        };
        let convention = Convention::Declared(slots);
        let source = KernelSource { convention, options: flags, ..KernelSource::new(code, entry) };
        let kernel =
            initialising(|| compiler.device.build(&source)).map_err(|error| self.misuse(&error.to_string()))?;
        let built = Arc::new(Built::foreign(kernel, start));
        *cached = Some((owner, built.clone()));
        Ok(built)
    }

    fn entry_in_ptx<'a>(&'a self, ptx: &'a str) -> &'a str {
        let name = |rest: &'a str| rest.trim_start().split(|c: char| c == '(' || c.is_whitespace()).next();
        let mut entries = ptx.split(".entry").skip(1).filter_map(name);
        entries.find(|name| *name == self.entry || name.starts_with(&self.mangled_prefix)).unwrap_or(&self.entry)
    }

    fn misuse(&self, cause: &str) -> Error {
        Error::Misuse(format!("Cannot run the prebuilt kernel {} from {}: {cause}", self.entry, self.file.display()))
    }
}
