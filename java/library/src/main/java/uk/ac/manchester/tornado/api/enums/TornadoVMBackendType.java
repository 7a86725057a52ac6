package uk.ac.manchester.tornado.api.enums;

/** The kinds of code that a device is given. */
public enum TornadoVMBackendType {
    /** OpenCL C. */
    OPENCL,
    /** Apple's shading language, which Updraft does not emit. */
    METAL,
    /** PTX. Updraft reports NVIDIA devices as {@link #CUDA}. */
    PTX,
    /** PTX, through NVIDIA's driver. */
    CUDA,
    /** SPIR-V, through OpenCL or Level Zero. */
    SPIRV,
    /** Bytecode, on the JVM device. */
    JAVA,
    /** A device that runs nothing, which Updraft does not have. */
    VIRTUAL
}
