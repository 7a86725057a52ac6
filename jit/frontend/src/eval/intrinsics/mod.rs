//! The methods that are not compiled from their own bytecode.

mod atomics;
mod containers;
mod copying;
mod groups;
mod halves;
mod kernel;
mod lanes;
mod lang;
mod math;
mod raw_memory;
mod reflection;
mod streams;
mod strings;
mod vectors;

pub use groups::OpenGroups;
pub use streams::ROUTINES;

use super::arrays::ELEMENTS;
use super::classes::{Callee, OBJECT, THROWABLE, is_jdk};
use super::state::{Referent, Val};
use super::{Evaluator, Flow, throw};
use crate::class::{Member, Primitive, Signature};
use crate::{ClassId, Fact, limits};
use updraft_ir::CompareOp;

const ALGORITHMS: &str = "dev/updraft/algorithms/JdkRoutines";
const ARRAY_ROUTINES: &str = "dev/updraft/kernel/ArrayRoutines";
const INSERTION_SORT: &str = "dev/updraft/kernel/InsertionSort";
const OBJECT_SORT: &str = "dev/updraft/kernel/ObjectSort";
const OBJECT_ROUTINES: &str = "dev/updraft/kernel/ObjectRoutines";

/// A call, as the tables of intrinsics match it.
struct Call<'c> {
    name: &'c str,
    descriptor: &'c str,
    signature: Signature<'c>,
}

impl Call<'_> {
    fn new<'c>(name: &'c str, descriptor: &'c str) -> Call<'c> {
        Call { name, descriptor, signature: Signature::of(descriptor) }
    }

    /// The type of the parameter at `position`, if there is one and it is primitive.
    fn primitive(&self, position: usize) -> Option<Primitive> {
        Primitive::of(self.signature.parameters.get(position)?)
    }
}

impl Evaluator<'_> {
    /// Evaluates a call if the name alone makes it an intrinsic, which saves reading the class file.
    ///
    /// The receiver, if there is one, is not null.
    pub fn intrinsic(&mut self, owner: ClassId, member: &Member) -> Flow<bool> {
        let call = || Call::new(&member.name, &member.descriptor);
        match &*member.class {
            ELEMENTS => self.elements(&call()),
            "dev/updraft/kernel/Intrinsics" => self.kernel_intrinsic(&call()),
            "dev/updraft/Scratch" => self.scratch_array(owner, &call()),
            "dev/updraft/algorithms/Jit" => self.question(&call()),
            "dev/updraft/subgroup/Lanes" => self.lanes(&call()),
            "dev/updraft/math/Approximate" => self.estimate(&call()),
            "java/lang/Math" | "java/lang/StrictMath" if &*member.name == "random" => self.shared_generator(),
            "java/util/concurrent/ThreadLocalRandom" => self.shared_generator(),
            "java/lang/Math" => self.math(&call()),
            "java/lang/StrictMath" => self.exact_math(&call()),
            "uk/ac/manchester/tornado/api/math/TornadoMath" => self.tornado_math(&call()),
            "uk/ac/manchester/tornado/api/utils/QuantizationUtils" if &*member.name == "dp4a_packed" => self.byte_dot(),
            "java/lang/System" if &*member.name == "arraycopy" => self.array_copy().map(|()| true),
            "java/lang/System" if &*member.name == "identityHashCode" => self.identity_hash(),
            "java/lang/String" => self.string_method(&call()),
            "java/lang/StringBuilder" => self.builder_method(&call()),
            "java/util/Arrays" if &*member.name == "sort" && member.descriptor.starts_with("([L") => {
                self.sort_objects(&call())
            }
            OBJECT_ROUTINES if &*member.name == "viewOf" => self.view_of_characters().map(|()| true),
            "dev/updraft/kernel/Bailout" => self.routines_bailout(),
            "java/util/Arrays" if matches!(&*member.name, "sort" | "parallelSort" | "parallelPrefix") => {
                self.replace(ALGORITHMS, &call())
            }
            "jdk/internal/util/ArraysSupport" if &*member.name == "mismatch" => self.replace(ARRAY_ROUTINES, &call()),
            "java/util/Arrays" if &*member.name == "copyOfRange" => self.replace(ARRAY_ROUTINES, &call()),
            "java/util/Arrays" if &*member.name == "copyOf" && self.is_in_bit_set() => {
                self.replace(ARRAY_ROUTINES, &call())
            }
            vectors::IMPLEMENTATIONS if &*member.name == "find" => self.find_implementation(),
            "jdk/internal/vm/vector/VectorSupport" if &*member.name == "maybeRebox" => Ok(true),
            ROUTINES => self.stream_intrinsic(&member.name),
            "java/util/Arrays" if &*member.name == "copyOf" && self.grow_in_place()? => Ok(true),
            "java/util/ArrayList" if (&*member.name, &*member.descriptor) == ("<init>", "()V") => self.new_list(),
            "java/util/ArrayList" if (&*member.name, &*member.descriptor) == ("grow", "()[Ljava/lang/Object;") => {
                self.grow_list()
            }
            "java/util/stream/Collectors" => self.replace("dev/updraft/kernel/CollectorRoutines", &call()),
            "dev/updraft/kernel/Containers" => self.container_method(&member.name),
            "java/util/stream/IntStream" | "java/util/stream/LongStream" if member.name.starts_with("range") => {
                self.range_stream(&call())
            }
            streams::SOURCES => self.stream_intrinsic(&member.name),
            "java/util/Arrays" if &*member.name == "stream" => self.replace(streams::SOURCES, &call()),
            "java/lang/Enum" if &*member.name == "valueOf" => self.replace(OBJECT_ROUTINES, &call()),
            "java/lang/Class" | "java/lang/reflect/Array" => self.reflection(&call()),
            raw_memory::VAR_HANDLE => self.var_handle(&call()),
            class if class.starts_with("java/lang/invoke/") && !class.starts_with(raw_memory::VAR_HANDLE) => {
                self.reflection_unsupported()
            }
            "jdk/internal/foreign/SegmentBulkOperations" => self.bulk_unsupported(),
            "java/lang/ref/Reference" if &*member.name == "reachabilityFence" => self.pop_ref().map(|_| true),
            "jdk/internal/util/Preconditions" => self.precondition(&call()),
            "java/util/Objects" => self.index_check(&call(), throw::INDEX_EXCEPTION, true),
            "jdk/internal/misc/Unsafe" | "jdk/internal/misc/ScopedMemoryAccess" | "sun/misc/Unsafe" => {
                self.unsafe_access(&call())
            }
            class if class.starts_with('[') && &*member.name == "clone" => self.clone_object().map(|()| true),
            class if is_jdk(class) && &*member.name == "<init>" => self.jdk_constructor(owner, class, &call()),
            class => Primitive::in_box(class).map_or(Ok(false), |primitive| self.box_method(primitive, &call())),
        }
    }

    /// Evaluates a call if the method that it resolved to is an intrinsic.
    pub fn intrinsic_method(&mut self, Callee { class, method }: &Callee) -> Flow<bool> {
        let call = || Call::new(&method.name, &method.descriptor);
        match &*self.class_name(*class) {
            OBJECT => self.object_method(&call()),
            "java/lang/Enum" if &*method.name == "hashCode" => self.identity_hash(),
            "java/util/HashMap" | "java/util/LinkedHashMap" if &*method.name == "replacementTreeNode" => self.bail_out(
                "more than eight keys of a hash table collide",
                "Give the keys a hashCode that spreads them.",
            ),
            THROWABLE | throw::NULL => self.throwable_method(&call()),
            "java/lang/String" => self.string_method(&call()),
            "java/lang/StringBuilder" => self.builder_method(&call()),
            "sun/java2d/StateTrackableDelegate" if matches!(&*method.name, "markDirty" | "setUntrackable") => {
                self.change_image()
            }
            raw_memory::SEGMENT => Ok(self.segment_access(&call())? || self.bulk_access(raw_memory::SEGMENT, &call())?),
            name if name.starts_with("java/nio/") => self.bulk_access(name, &call()),
            "java/util/concurrent/atomic/AtomicInteger"
            | "java/util/concurrent/atomic/AtomicLong"
            | "java/util/concurrent/atomic/LongAdder"
            | super::fields::DOUBLE_ADDER => self.atomic_number(*class, &call()),
            streams::PIPELINE => self.pipeline_method(*class, &call()),
            name @ ("java/util/stream/IntPipeline"
            | "java/util/stream/LongPipeline"
            | "java/util/stream/DoublePipeline"
            | "java/util/stream/ReferencePipeline") => self.stream_method(name, &call()),
            _ => Ok(false),
        }
    }

    /// Java 2D tracks changes to a `BufferedImage`, in case it keeps a copy on the screen.
    fn change_image(&mut self) -> Flow<bool> {
        let slot = self.top(1)?;
        let Some(Referent::Host(tracker)) = self.reference(self.state.slots.stack[slot].clone())?.only() else {
            return Ok(false);
        };
        self.imports.assume(Fact::Untracked(tracker));
        self.pop_ref().map(|_| true)
    }

    /// The JDK's sort is far too much code for a kernel, unless it is known to sort a few objects that are held in values.
    fn sort_objects(&mut self, call: &Call<'_>) -> Flow<bool> {
        let arguments = self.state.slots.stack[self.top(call.signature.parameter_slots())?..].to_vec();
        let is_constant = |val: &Val| !matches!(*val, Val::Scalar(end) if self.function.values.as_const(end).is_none());
        let is_few = |it| matches!(it, Referent::Virtual(id) if self.object(id).fields.len() < 32);
        if arguments[0].referents().any(is_few) && arguments.iter().all(is_constant) {
            return Ok(false);
        }
        let Some(array) = self.reference(arguments[0].clone())?.narrowed(|it| it != Referent::Null) else {
            return Ok(false);
        };
        let length = self.length(&array)?;
        let is_long = self.present_int(length) > Some(limits::GUESSED_LENGTH as i32);
        let is_parallel =
            is_long || (self.runs_once() && !arguments[0].referents().any(|it| matches!(it, Referent::Virtual(_))));
        self.replace(if is_parallel { OBJECT_SORT } else { INSERTION_SORT }, call)
    }

    /// Pushes what the compiler answers to a question of the library's.
    fn push_answer(&mut self, holds: bool) {
        let answer = self.int(holds.into());
        self.push(answer);
    }

    fn routines_bailout(&mut self) -> Flow<bool> {
        let (advice, cause, holds) = (self.pop_ref()?, self.pop_ref()?, self.pop_int()?);
        let (cause, advice) = (self.fixed_text(cause.cases[0].1)?, self.fixed_text(advice.cases[0].1)?);
        let ok = self.function.values.compare_imm(CompareOp::Ne, holds, 0);
        self.bail_out_unless(ok, &cause, &advice).map(|()| true)
    }

    fn shared_generator(&self) -> Flow<bool> {
        let advice = "Use dev.updraft.math.Philox, which gives each index its own numbers.";
        self.refuse("it draws from a random number generator that threads share", advice)
    }
}
