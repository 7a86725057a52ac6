//! The sizes past which a task is refused. `docs/kernels.md` states them.

/// The bytecode instructions that one task may evaluate, those of inlined calls included.
pub const INSTRUCTIONS: u64 = 2_000_000;

/// How deeply calls may nest, recursion aside.
pub const CALL_DEPTH: usize = 512;

/// How deeply branches and loops may nest, across inlined calls.
pub const NESTING: usize = 1000;

/// The native stack that [`CALL_DEPTH`] and [`NESTING`] need in an unoptimised build. Only what is used is touched.
pub const STACK_BYTES: usize = 64 << 20;

/// How many objects one variable may choose among.
pub const ALTERNATIVES: usize = 256;

/// The length of an array of objects that a kernel creates.
pub const OBJECT_ARRAY_LENGTH: u32 = 1024;

/// The greatest length of a new array whose length varies.
pub const VARYING_LENGTH: u32 = 4096;

/// The elements that a thread has room for in a new array whose length has no evident bound.
pub const GUESSED_LENGTH: u32 = 1024;

/// The most that it gets room for if the length follows the loops around it, and starts from the task's arguments.
pub const LIKELY_LENGTH: u32 = 1 << 15;

/// The elements that a thread has room for in a queue or a list, unless it asks for more.
pub const COLLECTION_LENGTH: u32 = 256;

/// The most objects of one class that a whole task has room for in an arena.
pub const SHARED_OBJECTS: u32 = 1 << 22;
/// The most elements that it has room for in the arrays of an arena.
pub const SHARED_ELEMENTS: u32 = 1 << 25;
/// The elements that an arena has room for, for each array whose length is not known.
pub const ELEMENTS_FOR_AN_ARRAY: u32 = 16;
/// The arrays of one known length that an arena has room for, however long they are.
pub const FEW_ARRAYS: u32 = 4;
/// The most elements that a list gets room for because a stream has as many.
pub const STREAM_ROOM: u32 = 1 << 26;

/// The bytes of one primitive array that a kernel creates.
pub const ARRAY_BYTES: u64 = 1 << 30;

/// How many windows a segment may be cut into.
pub const WINDOWS: u32 = 128;

/// The trips of a loop that must be unrolled.
pub const UNROLLED_TRIPS: usize = 1024;

/// The default of [`crate::Options::recursion_depth`].
pub const DEFAULT_RECURSION_DEPTH: u32 = 256;
