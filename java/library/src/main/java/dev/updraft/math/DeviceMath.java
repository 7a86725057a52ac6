package dev.updraft.math;

/**
 * What kernels run in place of the {@link Math} methods of the same name, and of {@code %}. Each keeps the special
 * cases and the error bound that {@code Math} states. A method that is not here compiles from the JDK's bytecode.
 */
public final class DeviceMath {
    private DeviceMath() {}

    /** The quotient, rounded up. It has no branch, so that a quotient of a task's arguments can size an array. */
    public static int ceilDiv(int x, int y) {
        int rest = x % y;
        return x / y + (((rest | -rest) & ~(x ^ y)) >>> (Integer.SIZE - 1));
    }

    /** The sine, within 1 ulp. */
    public static double sin(double x) {
        return DoubleTrig.sin(x);
    }

    /** The cosine, within 1 ulp. */
    public static double cos(double x) {
        return DoubleTrig.cos(x);
    }

    /** The tangent, within 1 ulp. */
    public static double tan(double x) {
        return DoubleTrig.tan(x);
    }

    /** The arc tangent, within 1 ulp. */
    public static double atan(double x) {
        return DoubleArcTangent.atan2(x, 1);
    }

    /** The angle of the point (x, y), within 2 ulp. */
    public static double atan2(double y, double x) {
        return DoubleArcTangent.atan2(y, x);
    }

    /** The exponential, within 1 ulp. */
    public static double exp(double x) {
        return DoubleExp.exp(x);
    }

    /** The hyperbolic tangent, within 2.5 ulp. */
    public static double tanh(double x) {
        return DoubleExp.tanh(x);
    }

    /** The natural logarithm, within 1 ulp. */
    public static double log(double x) {
        return DoubleLog.log(x);
    }

    /** {@code x} to the power {@code y}, within 1 ulp. */
    public static double pow(double x, double y) {
        return DoubleLog.pow(x, y);
    }

    /** The IEEE 754 remainder, exactly. */
    public static double IEEEremainder(double x, double y) {
        return Remainders.remquo(x, y).remainder();
    }

    /** {@code x % y}, exactly. */
    public static float fmod(float x, float y) {
        return Remainders.truncated(x, y);
    }

    /** {@code x % y}, exactly. */
    public static double fmod(double x, double y) {
        return Remainders.truncated(x, y);
    }
}
