//! Stops CPU drivers from replacing the JVM's signal handlers.
//!
//! The JVM turns SIGSEGV and SIGFPE into exceptions and safepoints. Intel's CPU driver and PoCL install LLVM's crash
//! handlers over them, after which a null dereference in any Java thread aborts the process. Restoring the handlers
//! afterwards leaves a window for other threads, so the drivers' own imports of `sigaction` are redirected instead, by
//! rewriting their global offset tables.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::{Mutex, Once};
use std::{ptr, slice};

use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym, dl_phdr_info};

/// The file names of the libraries that install handlers begin with these.
const OFFENDERS: [&str; 5] = ["libintelocl", "libcommon_clang", "libopencl-clang", "libLLVM", "libpocl"];

const DT_NULL: i64 = 0;
const DT_PLTRELSZ: i64 = 2;
const DT_STRTAB: i64 = 5;
const DT_SYMTAB: i64 = 6;
const DT_RELA: i64 = 7;
const DT_RELASZ: i64 = 8;
const DT_JMPREL: i64 = 23;

#[repr(C)]
struct DynamicEntry {
    tag: i64,
    value: usize,
}

/// Redirects `sigaction` in every offending library that is loaded now.
pub fn protect_handlers() {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    static PINNED: Once = Once::new();
    let _guard = ONE_AT_A_TIME.lock();
    let mut redirected = false;
    // SAFETY: `visit` treats its last argument as the `bool` passed here.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut redirected).cast()) };
    if redirected {
        PINNED.call_once(pin_this_library);
    }
}

/// Drivers now point into this library, so it must outlive the class loader that loaded it.
fn pin_this_library() {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` fills it in with a name that lives as long as we do.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(only_report as *const c_void, &mut info) != 0 {
            libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}

/// Reports the current handler like `sigaction`, and installs none.
unsafe extern "C" fn only_report(signal: c_int, _new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int {
    // SAFETY: the caller passes what `sigaction` takes.
    unsafe { libc::sigaction(signal, ptr::null(), old) }
}

unsafe extern "C" fn visit(info: *mut dl_phdr_info, _size: usize, redirected: *mut c_void) -> c_int {
    // SAFETY: the dynamic linker describes a library that stays loaded during this call.
    let (info, path) = unsafe { (&*info, CStr::from_ptr((*info).dlpi_name).to_string_lossy()) };
    let name = path.rsplit('/').next().unwrap_or_default();
    if OFFENDERS.iter().any(|offender| name.starts_with(offender)) {
        // SAFETY: as above.
        let headers = unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let library = LoadedLibrary { base: info.dlpi_addr as usize, headers };
        library.import_slots(c"sigaction").for_each(|slot| library.overwrite(slot, only_report as *const () as usize));
        // SAFETY: `protect_handlers` passed a `bool`.
        unsafe { redirected.cast::<bool>().write(true) };
    }
    0
}

/// A library as the dynamic linker has mapped it.
struct LoadedLibrary<'a> {
    base: usize,
    headers: &'a [Elf64_Phdr],
}

impl LoadedLibrary<'_> {
    /// The addresses of the table entries through which the library reaches `symbol`.
    fn import_slots(&self, symbol: &CStr) -> impl Iterator<Item = usize> {
        let tables = self.table(DT_SYMTAB).zip(self.table(DT_STRTAB));
        let imports = move |relocation: &&Elf64_Rela| {
            let index = (relocation.r_info >> 32) as usize;
            tables.filter(|_| index != 0).is_some_and(|(symbols, strings)| {
                // SAFETY: a relocation's symbol is in the symbol table, and its name in the string table.
                symbol
                    == unsafe {
                        let entry = &*(symbols as *const Elf64_Sym).add(index);
                        CStr::from_ptr((strings as *const c_char).add(entry.st_name as usize))
                    }
            })
        };
        let relocations = self.relocations(DT_JMPREL, DT_PLTRELSZ).iter().chain(self.relocations(DT_RELA, DT_RELASZ));
        relocations.filter(imports).map(|relocation| self.base + relocation.r_offset as usize)
    }

    fn relocations(&self, table: i64, size: i64) -> &[Elf64_Rela] {
        let Some((start, bytes)) = self.table(table).zip(self.dynamic_value(size)) else { return &[] };
        // SAFETY: the dynamic section gives the table's place and size. 64-bit Linux uses only `Rela` entries.
        unsafe { slice::from_raw_parts(start as *const Elf64_Rela, bytes / size_of::<Elf64_Rela>()) }
    }

    /// glibc makes the dynamic section's addresses absolute, and musl leaves them relative.
    fn table(&self, tag: i64) -> Option<usize> {
        self.dynamic_value(tag).map(|address| if address < self.base { self.base + address } else { address })
    }

    fn dynamic_value(&self, tag: i64) -> Option<usize> {
        let section = self.segment(libc::PT_DYNAMIC)?;
        let count = section.len() / size_of::<DynamicEntry>();
        // SAFETY: the segment is mapped, and is an array of entries.
        let entries = unsafe { slice::from_raw_parts(section.start as *const DynamicEntry, count) };
        entries.iter().take_while(|entry| entry.tag != DT_NULL).find(|entry| entry.tag == tag).map(|entry| entry.value)
    }

    fn segment(&self, kind: u32) -> Option<std::ops::Range<usize>> {
        let header = self.headers.iter().find(|header| header.p_type == kind)?;
        let start = self.base + header.p_vaddr as usize;
        Some(start..start + header.p_memsz as usize)
    }

    fn overwrite(&self, slot: usize, function: usize) {
        // SAFETY: the call has no requirements.
        let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page_of = |address: usize| address / page_size * page_size;
        // The linker seals the whole pages of this segment once it has relocated them.
        let sealed =
            self.segment(libc::PT_GNU_RELRO).is_some_and(|range| (range.start..page_of(range.end)).contains(&slot));
        // SAFETY: the page holds only relocated data, and stays readable throughout.
        let protect = |access| unsafe { libc::mprotect(page_of(slot) as *mut c_void, page_size, access) } == 0;
        if !sealed || protect(libc::PROT_READ | libc::PROT_WRITE) {
            // SAFETY: the slot is an aligned, writable word, and `function` has the signature of what it held.
            unsafe { (slot as *mut usize).write_volatile(function) };
        }
        if sealed {
            protect(libc::PROT_READ);
        }
    }
}
