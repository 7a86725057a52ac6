//! Products of compressed sparse rows with a dense vector or matrix, in cuSPARSE.

use std::ffi::c_void;

use cudarc::cusparse::sys::cudaDataType_t::CUDA_R_32F;
use cudarc::cusparse::sys::cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO;
use cudarc::cusparse::sys::cusparseIndexType_t::CUSPARSE_INDEX_32I;
use cudarc::cusparse::sys::cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE as AS_IS;
use cudarc::cusparse::sys::cusparseSpMMAlg_t::CUSPARSE_SPMM_CSR_ALG2;
use cudarc::cusparse::sys::cusparseSpMVAlg_t::CUSPARSE_SPMV_CSR_ALG2;
use cudarc::cusparse::sys::{
    cudaDataType_t, cusparseDnMatDescr_t, cusparseDnVecDescr_t, cusparseHandle_t, cusparseIndexBase_t,
    cusparseIndexType_t, cusparseOperation_t, cusparseOrder_t, cusparseSpMMAlg_t, cusparseSpMVAlg_t,
    cusparseSpMatDescr_t,
};
use cudarc::driver::sys::CUstream;
use updraft_runtime::device::RoutineCall;

use super::loader::{Object, Outcome, Vendored, functions};
use super::{ALIGNED, Handles, Prepared, factor};

static SPARSE: Vendored = Vendored::new("cusparse", [12, 12]);

functions! { SPARSE:
    cusparseCreate(handle: *mut cusparseHandle_t);
    cusparseSetStream(handle: cusparseHandle_t, stream: CUstream);
    cusparseCreateCsr(
        matrix: *mut cusparseSpMatDescr_t, rows: i64, columns: i64, entries: i64, offsets: *mut c_void,
        indices: *mut c_void, values: *mut c_void, offset: cusparseIndexType_t, index: cusparseIndexType_t,
        base: cusparseIndexBase_t, element: cudaDataType_t,
    );
    cusparseDestroySpMat(matrix: cusparseSpMatDescr_t);
    cusparseCreateDnVec(vector: *mut cusparseDnVecDescr_t, length: i64, values: *mut c_void, element: cudaDataType_t);
    cusparseDestroyDnVec(vector: cusparseDnVecDescr_t);
    cusparseCreateDnMat(
        matrix: *mut cusparseDnMatDescr_t, rows: i64, columns: i64, leading: i64, values: *mut c_void,
        element: cudaDataType_t, order: cusparseOrder_t,
    );
    cusparseDestroyDnMat(matrix: cusparseDnMatDescr_t);
    cusparseSpMV_bufferSize(
        handle: cusparseHandle_t, operation: cusparseOperation_t, alpha: *const c_void, a: cusparseSpMatDescr_t,
        x: cusparseDnVecDescr_t, beta: *const c_void, y: cusparseDnVecDescr_t, compute: cudaDataType_t,
        algorithm: cusparseSpMVAlg_t, bytes: *mut c_void,
    );
    cusparseSpMV(
        handle: cusparseHandle_t, operation: cusparseOperation_t, alpha: *const c_void, a: cusparseSpMatDescr_t,
        x: cusparseDnVecDescr_t, beta: *const c_void, y: cusparseDnVecDescr_t, compute: cudaDataType_t,
        algorithm: cusparseSpMVAlg_t, workspace: *mut c_void,
    );
    cusparseSpMM_bufferSize(
        handle: cusparseHandle_t, on_a: cusparseOperation_t, on_b: cusparseOperation_t, alpha: *const c_void,
        a: cusparseSpMatDescr_t, b: cusparseDnMatDescr_t, beta: *const c_void, c: cusparseDnMatDescr_t,
        compute: cudaDataType_t, algorithm: cusparseSpMMAlg_t, bytes: *mut c_void,
    );
    cusparseSpMM(
        handle: cusparseHandle_t, on_a: cusparseOperation_t, on_b: cusparseOperation_t, alpha: *const c_void,
        a: cusparseSpMatDescr_t, b: cusparseDnMatDescr_t, beta: *const c_void, c: cusparseDnMatDescr_t,
        compute: cudaDataType_t, algorithm: cusparseSpMMAlg_t, workspace: *mut c_void,
    );
}

/// Takes the rows' offsets, the entries' columns and values, and the dense factor.
pub fn product(handles: &mut Handles, call: &RoutineCall) -> Outcome<Prepared> {
    let (sizes, mut bytes) = (call.ints(["rows", "inner", "columns", "entries"]).map(i64::from), 0usize);
    let handle = handles.sparse.get(cusparseCreate)?;
    // SAFETY: the size of the workspace follows from the sizes, so no array is read.
    unsafe { multiply(handle, sizes, &[ALIGNED; 4], ALIGNED, Workspace::Measure(&mut bytes)) }?;
    Ok(Prepared::new("cuSPARSE", bytes, move |handles, on| {
        let handle = handles.sparse.get(cusparseCreate)?;
        // SAFETY: the arrays have the stated sizes, and the user vouches for the indices in them.
        unsafe {
            cusparseSetStream(handle, on.stream)?;
            multiply(handle, sizes, on.inputs, on.output, Workspace::Use(on.workspace))
        }
    }))
}

/// A product and the question of its workspace differ only in their last argument.
enum Workspace<'a> {
    Measure(&'a mut usize),
    Use(*mut c_void),
}

/// # Safety
/// Unless it only measures, the arrays must have these sizes and valid indices.
unsafe fn multiply(
    handle: cusparseHandle_t,
    [rows, inner, columns, entries]: [i64; 4],
    inputs: &[*mut c_void],
    output: *mut c_void,
    workspace: Workspace<'_>,
) -> Outcome {
    let (measures, last) = match workspace {
        Workspace::Measure(bytes) => (true, std::ptr::from_mut(bytes).cast()),
        Workspace::Use(memory) => (false, memory),
    };
    let (one, zero, index, float) = (factor(&1.0), factor(&0.0), CUSPARSE_INDEX_32I, CUDA_R_32F);
    let (offsets, indices, values, base) = (inputs[0], inputs[1], inputs[2], CUSPARSE_INDEX_BASE_ZERO);
    // SAFETY: the calls are pairs, and the caller vouches for the arrays. Descriptors may go once a call has returned.
    unsafe {
        let a = Object::new(cusparseDestroySpMat, |out| {
            cusparseCreateCsr(out, rows, inner, entries, offsets, indices, values, index, index, base, float)
        })?;
        if columns == 1 {
            let vector = |length, values| {
                Object::new(cusparseDestroyDnVec, |out| cusparseCreateDnVec(out, length, values, float))
            };
            let (x, y) = (vector(inner, inputs[3])?, vector(rows, output)?);
            let call = if measures { cusparseSpMV_bufferSize } else { cusparseSpMV };
            call(handle, AS_IS, one, a.raw(), x.raw(), zero, y.raw(), float, CUSPARSE_SPMV_CSR_ALG2, last)
        } else {
            let order = cusparseOrder_t::CUSPARSE_ORDER_ROW;
            let matrix = |rows, values| {
                Object::new(cusparseDestroyDnMat, |out| {
                    cusparseCreateDnMat(out, rows, columns, columns, values, float, order)
                })
            };
            let (b, c) = (matrix(inner, inputs[3])?, matrix(rows, output)?);
            let call = if measures { cusparseSpMM_bufferSize } else { cusparseSpMM };
            call(handle, AS_IS, AS_IS, one, a.raw(), b.raw(), zero, c.raw(), float, CUSPARSE_SPMM_CSR_ALG2, last)
        }
    }
}
