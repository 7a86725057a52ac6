//! Layers of neural networks in cuDNN, on floats in the order batch, channel, row, column.

use std::ffi::{c_int, c_void};

use cudarc::cudnn::sys::cudnnActivationMode_t::*;
use cudarc::cudnn::sys::cudnnConvolutionFwdAlgo_t::CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
use cudarc::cudnn::sys::cudnnDataType_t::CUDNN_DATA_FLOAT;
use cudarc::cudnn::sys::cudnnNanPropagation_t::CUDNN_PROPAGATE_NAN;
use cudarc::cudnn::sys::cudnnTensorFormat_t::CUDNN_TENSOR_NCHW;
use cudarc::cudnn::sys::{
    cudnnActivationDescriptor_t, cudnnActivationMode_t, cudnnConvolutionDescriptor_t, cudnnConvolutionFwdAlgo_t,
    cudnnConvolutionMode_t, cudnnDataType_t, cudnnFilterDescriptor_t, cudnnHandle_t, cudnnMathType_t,
    cudnnNanPropagation_t, cudnnPoolingDescriptor_t, cudnnPoolingMode_t, cudnnSoftmaxAlgorithm_t, cudnnSoftmaxMode_t,
    cudnnTensorDescriptor_t, cudnnTensorFormat_t,
};
use cudarc::driver::sys::CUstream;
use updraft_runtime::device::RoutineCall;

use super::loader::{Object, Outcome, Vendored, functions};
use super::{Handles, Operands, Prepared, factor};

static DNN: Vendored = Vendored::new("cudnn", [9, 9]);

functions! { DNN:
    cudnnCreate(handle: *mut cudnnHandle_t);
    cudnnSetStream(handle: cudnnHandle_t, stream: CUstream);
    cudnnCreateTensorDescriptor(tensor: *mut cudnnTensorDescriptor_t);
    cudnnDestroyTensorDescriptor(tensor: cudnnTensorDescriptor_t);
    cudnnSetTensor4dDescriptor(
        tensor: cudnnTensorDescriptor_t, order: cudnnTensorFormat_t, element: cudnnDataType_t,
        n: c_int, c: c_int, h: c_int, w: c_int,
    );
    cudnnSoftmaxForward(
        handle: cudnnHandle_t, algorithm: cudnnSoftmaxAlgorithm_t, mode: cudnnSoftmaxMode_t, alpha: *const c_void,
        x_shape: cudnnTensorDescriptor_t, x: *const c_void, beta: *const c_void, y_shape: cudnnTensorDescriptor_t,
        y: *mut c_void,
    );
    cudnnCreateActivationDescriptor(layer: *mut cudnnActivationDescriptor_t);
    cudnnDestroyActivationDescriptor(layer: cudnnActivationDescriptor_t);
    cudnnSetActivationDescriptor(
        layer: cudnnActivationDescriptor_t, mode: cudnnActivationMode_t, nans: cudnnNanPropagation_t, ceiling: f64,
    );
    cudnnActivationForward(
        handle: cudnnHandle_t, layer: cudnnActivationDescriptor_t, alpha: *const c_void,
        x_shape: cudnnTensorDescriptor_t, x: *const c_void, beta: *const c_void, y_shape: cudnnTensorDescriptor_t,
        y: *mut c_void,
    );
    cudnnCreatePoolingDescriptor(layer: *mut cudnnPoolingDescriptor_t);
    cudnnDestroyPoolingDescriptor(layer: cudnnPoolingDescriptor_t);
    cudnnSetPooling2dDescriptor(
        layer: cudnnPoolingDescriptor_t, mode: cudnnPoolingMode_t, nans: cudnnNanPropagation_t, height: c_int,
        width: c_int, pad_down: c_int, pad_across: c_int, stride_down: c_int, stride_across: c_int,
    );
    cudnnPoolingForward(
        handle: cudnnHandle_t, layer: cudnnPoolingDescriptor_t, alpha: *const c_void, x_shape: cudnnTensorDescriptor_t,
        x: *const c_void, beta: *const c_void, y_shape: cudnnTensorDescriptor_t, y: *mut c_void,
    );
    cudnnCreateFilterDescriptor(filter: *mut cudnnFilterDescriptor_t);
    cudnnDestroyFilterDescriptor(filter: cudnnFilterDescriptor_t);
    cudnnSetFilter4dDescriptor(
        filter: cudnnFilterDescriptor_t, element: cudnnDataType_t, order: cudnnTensorFormat_t,
        k: c_int, c: c_int, h: c_int, w: c_int,
    );
    cudnnCreateConvolutionDescriptor(layer: *mut cudnnConvolutionDescriptor_t);
    cudnnDestroyConvolutionDescriptor(layer: cudnnConvolutionDescriptor_t);
    cudnnSetConvolution2dDescriptor(
        layer: cudnnConvolutionDescriptor_t, pad_down: c_int, pad_across: c_int, stride_down: c_int,
        stride_across: c_int, dilation_down: c_int, dilation_across: c_int, mode: cudnnConvolutionMode_t,
        compute: cudnnDataType_t,
    );
    cudnnSetConvolutionMathType(layer: cudnnConvolutionDescriptor_t, math: cudnnMathType_t);
    cudnnGetConvolutionForwardWorkspaceSize(
        handle: cudnnHandle_t, x_shape: cudnnTensorDescriptor_t, filter: cudnnFilterDescriptor_t,
        layer: cudnnConvolutionDescriptor_t, y_shape: cudnnTensorDescriptor_t, algorithm: cudnnConvolutionFwdAlgo_t,
        bytes: *mut usize,
    );
    cudnnConvolutionForward(
        handle: cudnnHandle_t, alpha: *const c_void, x_shape: cudnnTensorDescriptor_t, x: *const c_void,
        filter: cudnnFilterDescriptor_t, weights: *const c_void, layer: cudnnConvolutionDescriptor_t,
        algorithm: cudnnConvolutionFwdAlgo_t, workspace: *mut c_void, workspace_bytes: usize, beta: *const c_void,
        y_shape: cudnnTensorDescriptor_t, y: *mut c_void,
    );
}

fn tensor([n, c, h, w]: [i32; 4]) -> Outcome<Object<cudnnTensorDescriptor_t>> {
    // SAFETY: the calls are a pair, and the library checks the sizes.
    unsafe {
        let tensor = Object::new(cudnnDestroyTensorDescriptor, |out| cudnnCreateTensorDescriptor(out))?;
        cudnnSetTensor4dDescriptor(tensor.raw(), CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, n, c, h, w).map(|()| tensor)
    }
}

/// A routine that calls `forward` with a handle that is on the right stream.
fn prepared(
    handles: &mut Handles,
    workspace_bytes: usize,
    forward: impl Fn(cudnnHandle_t, &Operands<'_>) -> Outcome + Send + 'static,
) -> Outcome<Prepared> {
    handles.dnn.get(cudnnCreate)?;
    Ok(Prepared::new("cuDNN", workspace_bytes, move |handles, on| {
        let handle = handles.dnn.get(cudnnCreate)?;
        // SAFETY: both are of the current context.
        unsafe { cudnnSetStream(handle, on.stream) }?;
        forward(handle, on)
    }))
}

pub fn softmax(handles: &mut Handles, call: &RoutineCall) -> Outcome<Prepared> {
    let [rows, columns] = call.ints(["rows", "columns"]);
    let shape = tensor([rows, columns, 1, 1])?;
    let algorithm = cudnnSoftmaxAlgorithm_t::CUDNN_SOFTMAX_ACCURATE;
    let mode = cudnnSoftmaxMode_t::CUDNN_SOFTMAX_MODE_INSTANCE;
    // SAFETY: the arrays have the stated sizes.
    prepared(handles, 0, move |handle, on| unsafe {
        let shape = shape.raw();
        cudnnSoftmaxForward(handle, algorithm, mode, factor(&1.0), shape, on.inputs[0], factor(&0.0), shape, on.output)
    })
}

pub fn activation(handles: &mut Handles, call: &RoutineCall) -> Outcome<Prepared> {
    let [length] = call.ints(["length"]);
    let shape = tensor([1, 1, 1, length])?;
    let mode = match (call.is("relu"), call.is("tanh")) {
        (true, _) => CUDNN_ACTIVATION_RELU,
        (_, true) => CUDNN_ACTIVATION_TANH,
        _ => CUDNN_ACTIVATION_SIGMOID,
    };
    // SAFETY: the calls are a pair, and the arrays have the stated sizes.
    unsafe {
        let layer = Object::new(cudnnDestroyActivationDescriptor, |out| cudnnCreateActivationDescriptor(out))?;
        cudnnSetActivationDescriptor(layer.raw(), mode, CUDNN_PROPAGATE_NAN, 0.0)?;
        prepared(handles, 0, move |handle, on| {
            let (layer, shape) = (layer.raw(), shape.raw());
            cudnnActivationForward(handle, layer, factor(&1.0), shape, on.inputs[0], factor(&0.0), shape, on.output)
        })
    }
}

pub fn max_pool(handles: &mut Handles, call: &RoutineCall) -> Outcome<Prepared> {
    let (x, y) = (tensor(call.ints(["n", "c", "h", "w"]))?, tensor(call.ints(["n", "c", "rows", "columns"]))?);
    let ([r, s, stride], mode) = (call.ints(["r", "s", "stride"]), cudnnPoolingMode_t::CUDNN_POOLING_MAX);
    // SAFETY: the calls are a pair, and the arrays have the stated sizes.
    unsafe {
        let layer = Object::new(cudnnDestroyPoolingDescriptor, |out| cudnnCreatePoolingDescriptor(out))?;
        cudnnSetPooling2dDescriptor(layer.raw(), mode, CUDNN_PROPAGATE_NAN, r, s, 0, 0, stride, stride)?;
        prepared(handles, 0, move |handle, on| {
            let (layer, x, y) = (layer.raw(), x.raw(), y.raw());
            cudnnPoolingForward(handle, layer, factor(&1.0), x, on.inputs[0], factor(&0.0), y, on.output)
        })
    }
}

/// Takes images and filters.
pub fn convolution(handles: &mut Handles, call: &RoutineCall) -> Outcome<Prepared> {
    let (x, y) = (tensor(call.ints(["n", "c", "h", "w"]))?, tensor(call.ints(["n", "k", "rows", "columns"]))?);
    let [k, c, r, s, pad, stride] = call.ints(["k", "c", "r", "s", "pad", "stride"]);
    let (handle, mut bytes) = (handles.dnn.get(cudnnCreate)?, 0);
    let (mode, algorithm) =
        (cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM);
    // SAFETY: the calls are pairs, and the arrays have the stated sizes.
    unsafe {
        let filter = Object::new(cudnnDestroyFilterDescriptor, |out| cudnnCreateFilterDescriptor(out))?;
        cudnnSetFilter4dDescriptor(filter.raw(), CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, k, c, r, s)?;
        let layer = Object::new(cudnnDestroyConvolutionDescriptor, |out| cudnnCreateConvolutionDescriptor(out))?;
        cudnnSetConvolution2dDescriptor(layer.raw(), pad, pad, stride, stride, 1, 1, mode, CUDNN_DATA_FLOAT)?;
        // The default would round the operands to TF32.
        cudnnSetConvolutionMathType(layer.raw(), cudnnMathType_t::CUDNN_FMA_MATH)?;
        cudnnGetConvolutionForwardWorkspaceSize(
            handle,
            x.raw(),
            filter.raw(),
            layer.raw(),
            y.raw(),
            algorithm,
            &mut bytes,
        )?;
        prepared(handles, bytes, move |handle, on| {
            cudnnConvolutionForward(
                handle,
                factor(&1.0),
                x.raw(),
                on.inputs[0],
                filter.raw(),
                on.inputs[1],
                layer.raw(),
                algorithm,
                on.workspace,
                bytes,
                factor(&0.0),
                y.raw(),
                on.output,
            )
        })
    }
}
