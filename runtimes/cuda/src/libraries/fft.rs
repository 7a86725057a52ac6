//! Fourier transforms in cuFFT.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use cudarc::cufft::sys::cufftType_t::{CUFFT_C2C, CUFFT_C2R, CUFFT_R2C, CUFFT_Z2Z};
use cudarc::cufft::sys::{cufftHandle, cufftType_t};
use cudarc::driver::sys::CUstream;
use updraft_runtime::device::RoutineCall;

use super::Prepared;
use super::loader::{Object, Outcome, Vendored, functions};

static FFT: Vendored = Vendored::new("cufft", [11, 12]);

functions! { FFT:
    cufftCreate(plan: *mut cufftHandle);
    cufftDestroy(plan: cufftHandle);
    cufftSetAutoAllocation(plan: cufftHandle, allocates: c_int);
    cufftMakePlanMany(
        plan: cufftHandle, rank: c_int, shape: *mut c_int, in_shape: *mut c_int, in_stride: c_int, in_distance: c_int,
        out_shape: *mut c_int, out_stride: c_int, out_distance: c_int, kind: cufftType_t, batch: c_int,
        workspace_bytes: *mut usize,
    );
    cufftSetStream(plan: cufftHandle, stream: CUstream);
    cufftSetWorkArea(plan: cufftHandle, workspace: *mut c_void);
    cufftExecC2C(plan: cufftHandle, input: *mut c_void, output: *mut c_void, sign: c_int);
    cufftExecZ2Z(plan: cufftHandle, input: *mut c_void, output: *mut c_void, sign: c_int);
    cufftExecR2C(plan: cufftHandle, input: *mut c_void, output: *mut c_void);
    cufftExecC2R(plan: cufftHandle, input: *mut c_void, output: *mut c_void);
}

/// Takes signals, and gives their transforms.
pub fn transform(call: &RoutineCall) -> Outcome<Prepared> {
    let [rows, length, batch] = call.ints(["rows", "length", "batch"]);
    let kind = match (call.is("real"), call.is("inverse"), call.is("double")) {
        (true, false, _) => CUFFT_R2C,
        (true, true, _) => CUFFT_C2R,
        (false, _, false) => CUFFT_C2C,
        (false, _, true) => CUFFT_Z2Z,
    };
    let sign = if call.is("inverse") { 1 } else { -1 };
    let mut shape = if rows > 1 { vec![rows, length] } else { vec![length] };
    let (rank, mut bytes) = (shape.len() as c_int, 0);
    // SAFETY: the calls are a pair. With no shapes for the arrays, the signals are packed.
    let plan = unsafe {
        let plan = Object::new(cufftDestroy, |out| cufftCreate(out))?;
        cufftSetAutoAllocation(plan.raw(), 0)?;
        cufftMakePlanMany(
            plan.raw(),
            rank,
            shape.as_mut_ptr(),
            null_mut(),
            1,
            0,
            null_mut(),
            1,
            0,
            kind,
            batch,
            &mut bytes,
        )?;
        plan
    };
    let prepared = Prepared::new("cuFFT", bytes, move |_, on| {
        let (plan, input) = (plan.raw(), on.inputs[0]);
        // SAFETY: the arrays have the stated sizes.
        unsafe {
            cufftSetStream(plan, on.stream)?;
            cufftSetWorkArea(plan, on.workspace)?;
            match kind {
                CUFFT_R2C => cufftExecR2C(plan, input, on.output),
                CUFFT_C2R => cufftExecC2R(plan, input, on.output),
                CUFFT_Z2Z => cufftExecZ2Z(plan, input, on.output, sign),
                _ => cufftExecC2C(plan, input, on.output, sign),
            }
        }
    });
    Ok(Prepared { spoils_input: kind == CUFFT_C2R, ..prepared })
}
