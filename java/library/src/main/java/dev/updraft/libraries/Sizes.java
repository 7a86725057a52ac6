package dev.updraft.libraries;

import java.util.Objects;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** Checks of a library task's arguments. NVIDIA's libraries would read and write past the end of a short array. */
public final class Sizes {
    private Sizes() {}

    /** Throws unless the argument called {@code name} is at least {@code least}. */
    public static void requireAtLeast(String name, long value, long least) {
        if (value < least) {
            throw new IllegalArgumentException(name + " is " + value + ", but must be at least " + least);
        }
    }

    /** Throws unless the array called {@code name} has room for a tensor of this shape. */
    public static void requireRoom(String name, TornadoNativeArray array, long... shape) {
        double needed = 1;
        for (long extent : shape) {
            if (extent < 0) {
                throw new IllegalArgumentException(name + " has a negative size, " + extent);
            }
            needed *= (double) extent;
        }
        if (Objects.requireNonNull(array, name).getSize() < needed) {
            throw new IllegalArgumentException(
                    name + " has " + array.getSize() + " elements, but needs " + (long) needed);
        }
    }

    /** Throws if an operation that cannot work in place is given its output as an input. */
    @SuppressWarnings("ReferenceEquality")
    public static void requireApart(TornadoNativeArray output, TornadoNativeArray... inputs) {
        for (TornadoNativeArray input : inputs) {
            if (input == output) {
                throw new IllegalArgumentException("The output must be another array than the inputs");
            }
        }
    }
}
