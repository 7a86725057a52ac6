//! Class files, reduced to what the evaluator needs.

mod decode;
mod descriptor;
mod instruction;
mod loaded;
mod nulls;
mod pool;
mod switches;

pub use descriptor::{Primitive, dotted};
pub(crate) use descriptor::{Signature, array_of, class_of_descriptor, simple_name, slots, source_name};
pub(crate) use instruction::*;
pub use loaded::LoadedClass;

use crate::HostError;
use crate::error::Problem;
use crate::structure::Structure;
use cafebabe::attributes::{Annotation, AttributeData, AttributeInfo, CodeData, TypeAnnotationTarget};
use cafebabe::{ClassAccessFlags, FieldAccessFlags, MethodAccessFlags};
use decode::Decoder;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use updraft_ir::Type;

pub(crate) const HALF: &str = "uk/ac/manchester/tornado/api/types/HalfFloat";
const PARALLEL: &str = "Luk/ac/manchester/tornado/api/annotations/Parallel;";
const REDUCE: &str = "Luk/ac/manchester/tornado/api/annotations/Reduce;";

/// A name or descriptor from a class file.
pub type Name = Arc<str>;

/// A field or method, as bytecode names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    /// The class in which the search for it starts.
    pub class: Name,
    /// Its name.
    pub name: Name,
    /// Its type.
    pub descriptor: Name,
}

impl Member {
    /// The member with these names.
    pub fn new(class: &str, name: &str, descriptor: &str) -> Member {
        Member { class: class.into(), name: name.into(), descriptor: descriptor.into() }
    }
}

/// A parsed class file. It depends on the bytes alone, so translations can share it.
#[derive(Debug)]
pub struct ClassFile {
    pub(crate) name: Name,
    pub(crate) interfaces: Vec<Name>,
    /// The subclasses of a sealed class.
    pub(crate) permitted: Vec<Name>,
    pub(crate) flags: ClassAccessFlags,
    pub(crate) fields: Vec<Field>,
    pub(crate) methods: Vec<Arc<Method>>,
}

#[derive(Debug)]
pub(crate) struct Field {
    pub name: Name,
    pub descriptor: Name,
    pub flags: FieldAccessFlags,
    pub is_reduced: bool,
}

#[derive(Debug)]
pub(crate) struct Method {
    /// The name of its class, with dots.
    pub class: Name,
    pub source_file: Option<Name>,
    pub name: Name,
    pub descriptor: Name,
    pub flags: MethodAccessFlags,
    /// The positions of the `@Reduce` parameters.
    pub reduced: Vec<usize>,
    pub code: Option<Code>,
}

/// A method's body. Places in it are positions in `instructions`, not byte offsets.
#[derive(Debug, Default)]
pub(crate) struct Code {
    pub instructions: Vec<Instruction>,
    pub max_locals: usize,
    pub handlers: Vec<Handler>,
    /// The variables that are annotated `@Parallel`.
    pub parallel: Vec<Variable>,
    /// Those that are annotated `@Reduce`.
    pub reduced: Vec<Variable>,
    /// The variables with their names, if the class was compiled with `-g`.
    pub variables: Vec<(Variable, Name)>,
    /// Where each source line starts, in order.
    lines: Vec<(usize, u32)>,
    structure: OnceLock<Result<Arc<Structure>, Problem>>,
    sources: OnceLock<Vec<Option<nulls::Sources>>>,
}

#[derive(Debug)]
pub(crate) struct Handler {
    pub covers: Range<usize>,
    pub start: usize,
    /// `None` catches everything.
    pub class: Option<Name>,
}

#[derive(Debug)]
pub(crate) struct Variable {
    pub slot: u16,
    pub scope: Range<usize>,
}

impl ClassFile {
    /// Parses the file of the class `name`.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<ClassFile, HostError> {
        let unreadable = |reason: &dyn std::fmt::Display| {
            let cause = format!("the class file of {} cannot be read ({reason})", dotted(name));
            Problem::new(cause, "Compile the class again.")
        };
        let bytes = pool::disguise(bytes);
        if !switches::fit(&bytes).map_err(|error| unreadable(&error))? {
            return Err(unreadable(&"an instruction runs past the end of its method").into());
        }
        let file = cafebabe::parse_class(&bytes).map_err(|error| unreadable(&error))?;
        if &*file.this_class != name {
            return Err(unreadable(&format_args!("it defines {}", dotted(&file.this_class))).into());
        }
        let mut decoder = Decoder::new(&file);
        let class: Name = dotted(name).into();
        let source_file = file.attributes.iter().find_map(|attribute| match &attribute.data {
            AttributeData::SourceFile(name) => Some(Name::from(&**name)),
            _ => None,
        });
        let methods = file.methods.iter().map(|method| {
            let code = method.attributes.iter().find_map(|attribute| match &attribute.data {
                AttributeData::Code(code) => Some(Code::new(code, &mut decoder)),
                _ => None,
            });
            Arc::new(Method {
                class: class.clone(),
                source_file: source_file.clone(),
                name: decoder.name(&method.name),
                descriptor: method.descriptor.to_string().into(),
                flags: method.access_flags,
                reduced: reduced_parameters(&method.attributes),
                code,
            })
        });
        let fields = file.fields.iter().map(|field| {
            Field {
            name: Name::from(&*field.name),
            descriptor: field.descriptor.to_string().into(),
            flags: field.access_flags,
is_reduced: field.attributes.iter().any(|attribute| {
matches!(&attribute.data, AttributeData::RuntimeVisibleAnnotations(all) if all.iter().any(|it| is(it, REDUCE)))
}),
        }
        });
        let permitted = file.attributes.iter().flat_map(|attribute| match &attribute.data {
            AttributeData::PermittedSubclasses(names) => &names[..],
            _ => &[],
        });
        Ok(ClassFile {
            permitted: permitted.map(|name| Name::from(&**name)).collect(),
            flags: file.access_flags,
            name: name.into(),
            interfaces: file.interfaces.iter().map(|name| Name::from(&**name)).collect(),
            fields: fields.collect(),
            methods: methods.collect(),
        })
    }

    pub(crate) fn method(&self, name: &str, descriptor: &str) -> Option<&Arc<Method>> {
        self.methods.iter().find(|method| &*method.name == name && &*method.descriptor == descriptor)
    }

    pub(crate) fn field(&self, name: &str, descriptor: &str) -> Option<&Field> {
        self.fields.iter().find(|field| &*field.name == name && &*field.descriptor == descriptor)
    }
}

impl Method {
    pub fn is(&self, flag: MethodAccessFlags) -> bool {
        self.flags.intersects(flag)
    }

    /// The method as messages name it.
    pub fn title(&self) -> String {
        format!("{}.{}", self.class.rsplit('.').next().unwrap_or_default(), self.name)
    }
}

impl Code {
    fn new(data: &CodeData<'_>, decoder: &mut Decoder<'_>) -> Code {
        let opcodes = data.bytecode.as_ref().map_or(&[][..], |bytecode| &bytecode.opcodes);
        let position = |offset: usize| opcodes.partition_point(|&(start, _)| start < offset);
        let span = |start: u16, length: u16| position(start.into())..position(usize::from(start) + usize::from(length));
        let mut code = Code { max_locals: data.max_locals.into(), ..Code::default() };
        for (offset, opcode) in opcodes {
            let target = |jump: i32| position(offset.wrapping_add_signed(jump as isize));
            code.instructions.push(decoder.instruction(opcode, target));
        }
        code.take_halves_by_value();
        code.handlers.extend(data.exception_table.iter().map(|entry| Handler {
            covers: position(entry.start_pc.into())..position(entry.end_pc.into()),
            start: position(entry.handler_pc.into()),
            class: entry.catch_type.as_ref().map(|class| decoder.name(class)),
        }));
        for attribute in &data.attributes {
            match &attribute.data {
                AttributeData::LineNumberTable(entries) => {
                    let lines = entries.iter().map(|entry| (position(entry.start_pc.into()), entry.line_number.into()));
                    code.lines.extend(lines);
                }
                AttributeData::LocalVariableTable(entries) => {
                    code.variables.extend(entries.iter().map(|it| {
                        (Variable { slot: it.index, scope: span(it.start_pc, it.length) }, decoder.name(&it.name))
                    }));
                }
                AttributeData::RuntimeVisibleTypeAnnotations(annotations)
                | AttributeData::RuntimeInvisibleTypeAnnotations(annotations) => {
                    for annotation in annotations {
                        let marked = match &annotation.annotation {
                            it if is(it, PARALLEL) => &mut code.parallel,
                            it if is(it, REDUCE) => &mut code.reduced,
                            _ => continue,
                        };
                        if let TypeAnnotationTarget::LocalVar(scopes) = &annotation.target_type {
                            let variables = scopes.iter().map(|it| (it.index, span(it.start_pc, it.length)));
                            marked.extend(variables.map(|(slot, scope)| Variable { slot, scope }));
                        }
                    }
                }
                _ => {}
            }
        }
        code.lines.sort_unstable();
        code
    }

    /// Where the bits of a `HalfFloat` go straight into a `float`, TornadoVM gives its value, and programs count on it.
    fn take_halves_by_value(&mut self) {
        for position in 1..self.instructions.len() {
            let is_target = |instruction: &Instruction| match instruction {
                &(Instruction::Goto(target) | Instruction::Branch(_, target)) => target == position,
                _ => false,
            };
            if let [Instruction::Invoke(Invocation::Virtual, getter), Instruction::Convert(Type::I32, Type::F32)] =
                &self.instructions[position - 1..=position]
                && (&*getter.class, &*getter.name) == (HALF, "getHalfFloatValue")
                && !self.instructions.iter().any(is_target)
            {
                let getter = Arc::new(Member::new(HALF, "getFloat32", "()F"));
                self.instructions[position - 1] = Instruction::Invoke(Invocation::Virtual, getter);
                self.instructions[position] = Instruction::Nop;
            }
        }
    }

    /// The source line of the instruction at `position`.
    pub fn line(&self, position: usize) -> Option<u32> {
        self.lines[..self.lines.partition_point(|&(start, _)| start <= position)].last().map(|&(_, line)| line)
    }

    /// The nested form of the code, which is worked out on first use.
    pub fn structure(&self) -> Result<Arc<Structure>, Problem> {
        self.structure.get_or_init(|| Structure::of(self).map(Arc::new)).clone()
    }
}

fn is(annotation: &Annotation<'_>, descriptor: &str) -> bool {
    annotation.type_descriptor.to_string() == descriptor
}

/// Compilers record `@Reduce` as an annotation of the parameter, of its type, or of both.
fn reduced_parameters(attributes: &[AttributeInfo<'_>]) -> Vec<usize> {
    let mut positions = Vec::new();
    for attribute in attributes {
        match &attribute.data {
            AttributeData::RuntimeVisibleParameterAnnotations(parameters)
            | AttributeData::RuntimeInvisibleParameterAnnotations(parameters) => {
                let is_reduced = |&k: &usize| parameters[k].annotations.iter().any(|annotation| is(annotation, REDUCE));
                positions.extend((0..parameters.len()).filter(is_reduced));
            }
            AttributeData::RuntimeVisibleTypeAnnotations(annotations) => {
                positions.extend(annotations.iter().filter_map(|it| match it.target_type {
                    TypeAnnotationTarget::FormalParameter { index } if is(&it.annotation, REDUCE) => {
                        Some(usize::from(index))
                    }
                    _ => None,
                }));
            }
            _ => {}
        }
    }
    positions
}
