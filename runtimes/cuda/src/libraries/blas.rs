//! Products of matrices in cuBLASLt, and of a matrix and a vector in cuBLAS.

use std::ffi::{c_int, c_void};

use cudarc::cublas::sys::{cublasHandle_t, cublasOperation_t};
use cudarc::cublaslt::sys::cublasComputeType_t::{CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32};
use cudarc::cublaslt::sys::cublasLtEpilogue_t::*;
use cudarc::cublaslt::sys::cublasLtMatmulDescAttributes_t::*;
use cudarc::cublaslt::sys::cublasLtMatmulPreferenceAttributes_t::*;
use cudarc::cublaslt::sys::cublasLtMatrixLayoutAttribute_t::*;
use cudarc::cublaslt::sys::cudaDataType_t::{CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_16F, CUDA_R_32F};
use cudarc::cublaslt::sys::{
    cublasComputeType_t, cublasLtHandle_t, cublasLtMatmulAlgo_t, cublasLtMatmulDesc_t, cublasLtMatmulDescAttributes_t,
    cublasLtMatmulHeuristicResult_t, cublasLtMatmulPreference_t, cublasLtMatmulPreferenceAttributes_t,
    cublasLtMatrixLayout_t, cublasLtMatrixLayoutAttribute_t, cudaDataType_t,
};
use cudarc::driver::sys::CUstream;
use updraft_runtime::device::{Routine, RoutineCall};

use super::loader::{Object, Outcome, Vendored, functions};
use super::{ALIGNED, Handles, Prepared, factor};

/// What NVIDIA recommends for Hopper and later.
const MOST_WORKSPACE_BYTES: u64 = 32 << 20;

static BLAS: Vendored = Vendored::new("cublas", [12, 13]);
static BLAS_LT: Vendored = Vendored::new("cublasLt", [12, 13]);

functions! { BLAS:
    cublasCreate_v2(handle: *mut cublasHandle_t);
    cublasSetStream_v2(handle: cublasHandle_t, stream: CUstream);
    cublasSgemv_v2(
        handle: cublasHandle_t, operation: cublasOperation_t, m: c_int, n: c_int, alpha: *const f32,
        a: *const c_void, lda: c_int, x: *const c_void, incx: c_int, beta: *const f32, y: *mut c_void, incy: c_int,
    );
}

functions! { BLAS_LT:
    cublasLtCreate(handle: *mut cublasLtHandle_t);
    cublasLtMatmulDescCreate(product: *mut cublasLtMatmulDesc_t, compute: cublasComputeType_t, scale: cudaDataType_t);
    cublasLtMatmulDescDestroy(product: cublasLtMatmulDesc_t);
    cublasLtMatmulDescSetAttribute(
        product: cublasLtMatmulDesc_t, name: cublasLtMatmulDescAttributes_t, value: *const c_void, bytes: usize,
    );
    cublasLtMatrixLayoutCreate(
        layout: *mut cublasLtMatrixLayout_t, element: cudaDataType_t, rows: u64, columns: u64, leading: i64,
    );
    cublasLtMatrixLayoutDestroy(layout: cublasLtMatrixLayout_t);
    cublasLtMatrixLayoutSetAttribute(
        layout: cublasLtMatrixLayout_t, name: cublasLtMatrixLayoutAttribute_t, value: *const c_void, bytes: usize,
    );
    cublasLtMatmulPreferenceCreate(preference: *mut cublasLtMatmulPreference_t);
    cublasLtMatmulPreferenceDestroy(preference: cublasLtMatmulPreference_t);
    cublasLtMatmulPreferenceSetAttribute(
        preference: cublasLtMatmulPreference_t, name: cublasLtMatmulPreferenceAttributes_t, value: *const c_void,
        bytes: usize,
    );
    cublasLtMatmulAlgoGetHeuristic(
        handle: cublasLtHandle_t, product: cublasLtMatmulDesc_t, a: cublasLtMatrixLayout_t, b: cublasLtMatrixLayout_t,
        c: cublasLtMatrixLayout_t, d: cublasLtMatrixLayout_t, preference: cublasLtMatmulPreference_t, wanted: c_int,
        results: *mut cublasLtMatmulHeuristicResult_t, found: *mut c_int,
    );
    cublasLtMatmul(
        handle: cublasLtHandle_t, product: cublasLtMatmulDesc_t, alpha: *const c_void, a: *const c_void,
        a_layout: cublasLtMatrixLayout_t, b: *const c_void, b_layout: cublasLtMatrixLayout_t, beta: *const c_void,
        c: *const c_void, c_layout: cublasLtMatrixLayout_t, d: *mut c_void, d_layout: cublasLtMatrixLayout_t,
        algorithm: *const cublasLtMatmulAlgo_t, workspace: *mut c_void, workspace_bytes: usize, stream: CUstream,
    );
}

fn operation(is_transposed: bool) -> cublasOperation_t {
    if is_transposed { cublasOperation_t::CUBLAS_OP_T } else { cublasOperation_t::CUBLAS_OP_N }
}

/// Takes A and x, and gives y.
pub fn vector_product(handles: &mut Handles, call: &RoutineCall) -> Outcome<Prepared> {
    let [m, n, lda, incx, incy] = call.ints(["m", "n", "lda", "incx", "incy"]);
    let (operation, alpha, beta) = (operation(call.is("transposed")), call.float("alpha"), call.float("beta"));
    handles.blas.get(cublasCreate_v2)?;
    Ok(Prepared::new("cuBLAS", 0, move |handles, on| {
        let (handle, a, x) = (handles.blas.get(cublasCreate_v2)?, on.inputs[0], on.inputs[1]);
        // SAFETY: the arrays have the stated sizes, and the factors are read before the call returns.
        unsafe {
            cublasSetStream_v2(handle, on.stream)?;
            cublasSgemv_v2(handle, operation, m, n, &alpha, a, lda, x, incx, &beta, on.output, incy)
        }
    }))
}

/// # Safety
/// `set` must be the setter of the object's attributes, and `V` the type of this one.
unsafe fn set<T: Copy + Default, N, V>(
    set: unsafe fn(T, N, *const c_void, usize) -> Outcome,
    object: &Object<T>,
    name: N,
    value: V,
) -> Outcome {
    // SAFETY: the caller's promise. The library copies the value.
    unsafe { set(object.raw(), name, (&raw const value).cast(), size_of::<V>()) }
}

/// One operand of a product.
struct Matrix {
    layout: Object<cublasLtMatrixLayout_t>,
    /// In bytes, of the start of every column of every matrix in the batch.
    alignment: u32,
}

impl Matrix {
    /// The operand called `name`, which has this shape after any transposition.
    fn new(call: &RoutineCall, name: &str, shape: [i32; 2]) -> Outcome<Self> {
        let own = |property: &str| format!("{name}.{property}");
        let [format, leading, stride, count] = call.ints([&own("format"), &own("leading"), &own("stride"), "count"]);
        let (element, bytes) =
            [(CUDA_R_32F, 4), (CUDA_R_16F, 2), (CUDA_R_16BF, 2), (CUDA_R_8F_E4M3, 1)][format as usize];
        let [rows, columns] = if call.is(&own("transposed")) { [shape[1], shape[0]] } else { shape };
        // SAFETY: the calls are a pair, and the attributes have these types.
        let layout = unsafe {
            let layout = Object::new(cublasLtMatrixLayoutDestroy, |out| {
                cublasLtMatrixLayoutCreate(out, element, rows as u64, columns as u64, leading.into())
            })?;
            let setter = cublasLtMatrixLayoutSetAttribute;
            set(setter, &layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, count)?;
            set(setter, &layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, i64::from(stride))?;
            layout
        };
        let alignment = (bytes as u64) << (leading | stride).trailing_zeros();
        Ok(Self { layout, alignment: alignment.min(Routine::ALIGNMENT as u64) as u32 })
    }
}

/// Takes A, B and perhaps a bias, and gives C.
pub fn matrix_product(handles: &mut Handles, call: &RoutineCall) -> Outcome<Prepared> {
    let ([m, n, k], alpha, beta) = (call.ints(["m", "n", "k"]), call.float("alpha"), call.float("beta"));
    let handle = handles.blas_lt.get(cublasLtCreate)?;
    let product = describe_product(call)?;
    let matrices = [Matrix::new(call, "a", [m, k])?, Matrix::new(call, "b", [k, n])?, Matrix::new(call, "c", [m, n])?];
    let (algorithm, bytes) = choose_algorithm(handle, &product, &matrices)?;
    Ok(Prepared::new("cuBLASLt", bytes, move |handles, on| {
        let (handle, [a, b, c]) = (handles.blas_lt.get(cublasLtCreate)?, matrices.each_ref().map(|it| it.layout.raw()));
        // SAFETY: the arrays have the stated sizes, and the factors are read before the call returns.
        unsafe {
            if let Some(&bias) = on.inputs.get(2) {
                set(cublasLtMatmulDescSetAttribute, &product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias)?;
            }
            cublasLtMatmul(
                handle,
                product.raw(),
                factor(&alpha),
                on.inputs[0],
                a,
                on.inputs[1],
                b,
                factor(&beta),
                on.output,
                c,
                on.output,
                c,
                &algorithm,
                on.workspace,
                bytes,
                on.stream,
            )
        }
    }))
}

fn describe_product(call: &RoutineCall) -> Outcome<Object<cublasLtMatmulDesc_t>> {
    let compute = if call.is("tf32") { CUBLAS_COMPUTE_32F_FAST_TF32 } else { CUBLAS_COMPUTE_32F };
    let epilogue = match (call.is("bias"), call.is("relu"), call.is("gelu")) {
        (false, ..) => CUBLASLT_EPILOGUE_DEFAULT,
        (_, true, _) => CUBLASLT_EPILOGUE_RELU_BIAS,
        (_, _, true) => CUBLASLT_EPILOGUE_GELU_BIAS,
        _ => CUBLASLT_EPILOGUE_BIAS,
    };
    // SAFETY: the calls are a pair, and the attributes have these types.
    unsafe {
        let product = Object::new(cublasLtMatmulDescDestroy, |out| cublasLtMatmulDescCreate(out, compute, CUDA_R_32F))?;
        let setter = cublasLtMatmulDescSetAttribute;
        set(setter, &product, CUBLASLT_MATMUL_DESC_TRANSA, operation(call.is("a.transposed")))?;
        set(setter, &product, CUBLASLT_MATMUL_DESC_TRANSB, operation(call.is("b.transposed")))?;
        set(setter, &product, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue)?;
        if call.is("bias") {
            set(setter, &product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, ALIGNED)?;
        }
        Ok(product)
    }
}

/// The library's favourite, and the bytes of workspace that it needs.
fn choose_algorithm(
    handle: cublasLtHandle_t,
    product: &Object<cublasLtMatmulDesc_t>,
    [a, b, c]: &[Matrix; 3],
) -> Outcome<(cublasLtMatmulAlgo_t, usize)> {
    // SAFETY: the calls are a pair, the attributes have these types, and a result may be all zeros.
    unsafe {
        let preference = Object::new(cublasLtMatmulPreferenceDestroy, |out| cublasLtMatmulPreferenceCreate(out))?;
        let setter = cublasLtMatmulPreferenceSetAttribute;
        set(setter, &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, MOST_WORKSPACE_BYTES)?;
        set(setter, &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, a.alignment)?;
        set(setter, &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, b.alignment)?;
        set(setter, &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, c.alignment)?;
        set(setter, &preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, c.alignment)?;
        let (mut best, mut found): (cublasLtMatmulHeuristicResult_t, _) = (std::mem::zeroed(), 0);
        let [a, b, c] = [a, b, c].map(|matrix| matrix.layout.raw());
        cublasLtMatmulAlgoGetHeuristic(handle, product.raw(), a, b, c, c, preference.raw(), 1, &mut best, &mut found)?;
        (found > 0).then_some((best.algo, best.workspaceSize)).ok_or_else(|| "cuBLASLt has no kernel for it".into())
    }
}
