//! Modules and kernels. A module is built by the backend, for its first entry point.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use level_zero_sys::*;
use rspirv::dr::{self, Operand};
use rspirv::spirv::{Op, StorageClass};
use updraft_runtime::device::{self, Code, Convention, DevicePointer, KernelSource, Parameter, Slot};

use crate::cpu;
use crate::objects::{Object, answer, fallible, require};
use crate::properties::max_group_size;

/// A built entry point.
pub struct Program {
    pub kernel: Arc<dyn device::Kernel>,
    entry: String,
    parameters: Vec<Parameter>,
    spirv: Vec<u8>,
}

pub struct Module(Arc<Program>);

impl Object for Module {
    type Handle = _ze_module_handle_t;
}

impl Drop for Module {
    fn drop(&mut self) {
        assert_eq!(Arc::strong_count(&self.0), 1, "a module was destroyed before its kernels");
    }
}

pub struct BuildLog(String);

impl Object for BuildLog {
    type Handle = _ze_module_build_log_handle_t;
}

pub struct Kernel {
    pub program: Arc<Program>,
    pub arguments: Vec<Option<Slot>>,
    pub group_size: Option<[u32; 3]>,
    pub indirect_access: ze_kernel_indirect_access_flags_t,
}

impl Object for Kernel {
    type Handle = _ze_kernel_handle_t;
}

/// The name and parameters of the module's first entry point.
fn signature(module: &dr::Module) -> Option<(String, Vec<Parameter>)> {
    let [_, Operand::IdRef(id), Operand::LiteralString(name), ..] = &module.entry_points.first()?.operands[..] else {
        return None;
    };
    let function = module.functions.iter().find(|function| function.def_id() == Some(*id))?;
    let kind = |parameter: &dr::Instruction| {
        let ty = module.types_global_values.iter().find(|ty| ty.result_id == parameter.result_type)?;
        match (ty.class.opcode, ty.operands.first()?) {
            (Op::TypePointer, Operand::StorageClass(StorageClass::Workgroup)) => Some(Parameter::Local),
            (Op::TypePointer, _) => Some(Parameter::Pointer),
            (Op::TypeInt | Op::TypeFloat, Operand::LiteralBit32(bits)) => Some(Parameter::Scalar((bits / 8) as u8)),
            _ => None,
        }
    };
    Some((name.clone(), function.parameters.iter().map(kind).collect::<Option<_>>()?))
}

/// A native binary is the length of the SPIR-V, the SPIR-V, and the backend's binary.
fn build(format: ze_module_format_t, image: &[u8]) -> Result<Program, String> {
    let (spirv, binary) = if format == ZE_MODULE_FORMAT_NATIVE {
        let parts =
            image.split_first_chunk().and_then(|(length, rest)| rest.split_at_checked(usize::from_le_bytes(*length)));
        parts.map(|(spirv, binary)| (spirv, Some(binary))).ok_or("not a native binary")?
    } else {
        (image, None)
    };
    let words: Vec<u32> = bytemuck::pod_collect_to_vec(spirv);
    let module = dr::load_words(&words).map_err(|error| format!("not SPIR-V: {error}"))?;
    let (entry, parameters) = signature(&module).ok_or("no entry point with plain parameters")?;
    let convention = Convention::Declared(parameters.clone());
    let source = KernelSource { convention, ..KernelSource::new(Code::SpirV(&words), &entry) };
    let kernel = binary.map_or_else(|| cpu().build(&source), |binary| cpu().load(&source, binary));
    Ok(Program { kernel: kernel.map_err(|error| error.cause)?, entry, parameters, spirv: spirv.to_vec() })
}

pub unsafe extern "C" fn create_module(
    _: ze_context_handle_t,
    _: ze_device_handle_t,
    description: *const ze_module_desc_t,
    out: *mut ze_module_handle_t,
    log: *mut ze_module_build_log_handle_t,
) -> ze_result_t {
    fallible(|| {
        let description = &*description;
        let built =
            build(description.format, std::slice::from_raw_parts(description.pInputModule, description.inputSize));
        if !log.is_null() {
            BuildLog(format!("{}\0", built.as_ref().err().map_or("", String::as_str))).publish(log)?;
        }
        Module(Arc::new(built.map_err(|_| ZE_RESULT_ERROR_MODULE_BUILD_FAILURE)?)).publish(out)
    })
}

pub unsafe extern "C" fn native_binary(module: ze_module_handle_t, size: *mut usize, out: *mut u8) -> ze_result_t {
    let program = &Module::of(module).0;
    let Ok(Some(binary)) = program.kernel.native_binary() else { return ZE_RESULT_ERROR_UNKNOWN };
    answer(&[&program.spirv.len().to_le_bytes()[..], &program.spirv, &binary].concat(), size, out)
}

pub unsafe extern "C" fn log_text(
    log: ze_module_build_log_handle_t,
    size: *mut usize,
    out: *mut c_char,
) -> ze_result_t {
    answer(BuildLog::of(log).0.as_bytes(), size, out.cast())
}

pub unsafe extern "C" fn create_kernel(
    module: ze_module_handle_t,
    description: *const ze_kernel_desc_t,
    out: *mut ze_kernel_handle_t,
) -> ze_result_t {
    fallible(|| {
        let program = Module::of(module).0.clone();
        let name = CStr::from_ptr((*description).pKernelName);
        require(name.to_bytes() == program.entry.as_bytes(), ZE_RESULT_ERROR_INVALID_KERNEL_NAME)?;
        Kernel { arguments: vec![None; program.parameters.len()], program, group_size: None, indirect_access: 0 }
            .publish(out)
    })
}

pub unsafe extern "C" fn kernel_properties(
    kernel: ze_kernel_handle_t,
    out: *mut ze_kernel_properties_t,
) -> ze_result_t {
    fallible(|| {
        (*out).numKernelArgs = Kernel::of(kernel).arguments.len() as u32;
        ((*out).maxSubgroupSize, (*out).maxNumSubgroups) = (16, max_group_size() / 16);
        Ok(())
    })
}

pub unsafe extern "C" fn set_argument(
    kernel: ze_kernel_handle_t,
    index: u32,
    bytes: usize,
    value: *const c_void,
) -> ze_result_t {
    fallible(|| {
        let kernel = Kernel::of(kernel);
        let parameter =
            kernel.program.parameters.get(index as usize).ok_or(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX)?;
        let read = |expected: usize| {
            require(bytes == expected, ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE)?;
            let mut bits = 0u64;
            if !value.is_null() {
                value.copy_to_nonoverlapping((&raw mut bits).cast(), bytes);
            }
            Ok::<_, ze_result_t>(bits)
        };
        kernel.arguments[index as usize] = Some(match *parameter {
            Parameter::Pointer => Slot::Memory(DevicePointer { base: read(size_of::<u64>())?, offset: 0 }),
            Parameter::Scalar(size) => Slot::Scalar(read(size.into())?),
            Parameter::Local => Slot::Scalar(bytes as u64),
        });
        Ok(())
    })
}

pub unsafe extern "C" fn set_group_size(kernel: ze_kernel_handle_t, x: u32, y: u32, z: u32) -> ze_result_t {
    fallible(|| {
        let threads = x.saturating_mul(y).saturating_mul(z);
        require((1..=max_group_size()).contains(&threads), ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION)?;
        Kernel::of(kernel).group_size = Some([x, y, z]);
        Ok(())
    })
}

pub unsafe extern "C" fn set_indirect_access(
    kernel: ze_kernel_handle_t,
    flags: ze_kernel_indirect_access_flags_t,
) -> ze_result_t {
    fallible(|| {
        Kernel::of(kernel).indirect_access = flags;
        Ok(())
    })
}
