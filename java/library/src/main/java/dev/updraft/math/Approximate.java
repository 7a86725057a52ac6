package dev.updraft.math;

/**
 * The hardware's approximate functions. In a kernel each is one instruction, with whatever accuracy and range the
 * device gives it (OpenCL's {@code native_} functions); on the JVM each is accurate.
 */
public final class Approximate {
    private Approximate() {}

    /** About {@code 1 / x}. */
    public static float reciprocal(float x) {
        return 1 / x;
    }

    /** About {@code 1 / sqrt(x)}. */
    public static float rsqrt(float x) {
        return (float) (1 / Math.sqrt(x));
    }

    /** About 2 to the power {@code x}. */
    public static float exp2(float x) {
        return (float) Math.pow(2, x);
    }

    /** About the logarithm to base 2. */
    public static float log2(float x) {
        return FloatLog.log2(x);
    }

    /** About the sine; the error grows with the angle. */
    public static float sin(float x) {
        return (float) Math.sin(x);
    }

    /** About the cosine; the error grows with the angle. */
    public static float cos(float x) {
        return (float) Math.cos(x);
    }
}
