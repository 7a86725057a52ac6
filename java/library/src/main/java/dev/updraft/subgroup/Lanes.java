package dev.updraft.subgroup;

import dev.updraft.jvm.WorkItem;
import dev.updraft.kernel.Intrinsics;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.types.BFloat16;
import uk.ac.manchester.tornado.api.types.FP8;

/**
 * How the lanes of a subgroup talk. The compiler replaces {@code shuffle}, {@code ballot} and {@code multiply} by its
 * own operations; their bodies serve the JVM device.
 */
public final class Lanes {
    /** The number of lanes in a full subgroup. */
    public static final int COUNT = 32;

    /** The format of IEEE binary16 elements. */
    public static final int F16 = 0;
    /** The format of bfloat16 elements. */
    public static final int BF16 = 1;
    /** The format of signed bytes, whose sums are ints. */
    public static final int INT8 = 2;
    /** The format of 8-bit floats with four bits of exponent. */
    public static final int E4M3 = 3;
    /** The format of 8-bit floats with five bits of exponent. */
    public static final int E5M2 = 4;

    private static final int SHUFFLE = 0;
    private static final int BALLOT = 1;
    private static final int MULTIPLY = 2;

    private Lanes() {}

    /** Returns this thread's linear index in its work-group. */
    public static int thread() {
        int row = Intrinsics.localId(2) * Intrinsics.localSize(1) + Intrinsics.localId(1);
        return row * Intrinsics.localSize(0) + Intrinsics.localId(0);
    }

    /** Returns the number of threads in a work-group. */
    public static int threads() {
        return Intrinsics.localSize(0) * Intrinsics.localSize(1) * Intrinsics.localSize(2);
    }

    /** Returns this thread's index in its subgroup. */
    public static int lane() {
        return thread() & (COUNT - 1);
    }

    /** Returns the value of the lane {@code source % 32}, or this lane's own if that one takes no part. */
    public static long shuffle(long value, int source) {
        Object offer = WorkItem.current().meet(SHUFFLE, value)[source & (COUNT - 1)];
        return offer == null ? value : (Long) offer;
    }

    /** As {@link #shuffle(long, int)}. */
    public static int shuffle(int value, int source) {
        return (int) shuffle((long) value, source);
    }

    /** As {@link #shuffle(long, int)}. */
    public static float shuffle(float value, int source) {
        return Float.intBitsToFloat(shuffle(Float.floatToRawIntBits(value), source));
    }

    /** As {@link #shuffle(long, int)}. */
    public static double shuffle(double value, int source) {
        return Double.longBitsToDouble(shuffle(Double.doubleToRawLongBits(value), source));
    }

    /** Returns a bit for each lane that takes part and passes true. */
    public static int ballot(boolean vote) {
        @Nullable Object[] votes = WorkItem.current().meet(BALLOT, vote);
        int bits = 0;
        for (int lane = 0; lane < COUNT; lane++) {
            bits |= Boolean.TRUE.equals(votes[lane]) ? 1 << lane : 0;
        }
        return bits;
    }

    /**
     * Adds this lane's share of a matrix product to its sums, in the layout of PTX's {@code mma.sync}.
     *
     * @param format {@link #F16} or a sibling, as a constant
     * @param words four words of A, two of B, and the bits of the four sums, which are updated
     */
    public static void multiply(int format, int[] words) {
        @Nullable Object[] all = WorkItem.current().meet(MULTIPLY, words.clone());
        int lane = lane();
        for (int cell = 0; cell < 4; cell++) {
            for (int word = 0; word < 8; word++) {
                int a = wordOf(all[(lane & -4) + word % 4], cell / 2 + word / 4 * 2);
                int b = wordOf(all[(lane % 4 * 2 + cell % 2) * 4 + word % 4], 4 + word / 4);
                words[6 + cell] = accumulate(format, words[6 + cell], a, b);
            }
        }
    }

    private static int wordOf(@Nullable Object offer, int position) {
        if (offer == null) {
            throw new IllegalStateException("A matrix operation needs all " + COUNT + " lanes of a subgroup.");
        }
        return ((int[]) offer)[position];
    }

    private static int accumulate(int format, int sum, int a, int b) {
        int bits = sum;
        for (int shift = 0; shift < Integer.SIZE; shift += format <= BF16 ? Short.SIZE : Byte.SIZE) {
            if (format == INT8) {
                bits += (byte) (a >> shift) * (byte) (b >> shift);
            } else {
                float product = decode(format, a >> shift) * decode(format, b >> shift);
                bits = Float.floatToRawIntBits(Float.intBitsToFloat(bits) + product);
            }
        }
        return bits;
    }

    private static float decode(int format, int bits) {
        return switch (format) {
            case F16 -> Float.float16ToFloat((short) bits);
            case BF16 -> BFloat16.bf16ToFloat((short) bits);
            case E4M3 -> FP8.e4m3ToFloat((byte) bits);
            default -> FP8.e5m2ToFloat((byte) bits);
        };
    }
}
