package dev.updraft.algorithms;

/** What the algorithms ask of the compiler. It replaces these methods, whose bodies give the answers on the JVM. */
@SuppressWarnings("UnusedVariable") // The compiler reads the parameters.
final class Jit {
    private static final int IS_GPU = 0;
    private static final int LOCAL_BYTES = 1;
    private static final int MOST_THREADS = 2;

    private Jit() {}

    static boolean isCompiling() {
        return false;
    }

    /** Tells whether the caller is one of many threads: in a parallel loop, a work-group or a kernel with a grid. */
    static boolean isInThread() {
        return false;
    }

    static boolean isInLoop() {
        return false;
    }

    static boolean isConstant(int value) {
        return false;
    }

    /** Tells whether a value depends only on constants and the task's arguments. */
    static boolean isUniform(int value) {
        return true;
    }

    /** Makes a value a constant, by unrolling the loop that it counts or by compiling for the task's arguments. */
    static int constant(int value) {
        return value;
    }

    private static int device(int property) {
        return 0;
    }

    static boolean isGpu() {
        return device(IS_GPU) != 0;
    }

    /** Tells whether the caller has a GPU to itself. The optimiser answers, so the result cannot size an array. */
    static boolean hasGpu() {
        return !isInThread() && isGpu();
    }

    /** Tells whether the caller has a GPU whose work-groups can have this much local memory. */
    static boolean hasGpu(int localBytes) {
        return hasGpu() && device(LOCAL_BYTES) >= localBytes;
    }

    /** Returns {@code wanted} on a GPU, or as many threads as it allows, and otherwise 1. */
    static int threads(int wanted) {
        return 1 + device(IS_GPU) * (Math.min(wanted, device(MOST_THREADS)) - 1);
    }
}
