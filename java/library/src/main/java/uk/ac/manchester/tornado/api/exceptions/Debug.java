package uk.ac.manchester.tornado.api.exceptions;

import dev.updraft.kernel.Intrinsics;

/** Printing from kernels. */
public class Debug {
    /** Creates an instance, which has no state. */
    public Debug() {}

    /** Prints to standard output after {@code tornado[x,y,z]> }. The format is a constant and the values are scalars. */
    public static void printf(String format, Object... values) {
        Intrinsics.printf(format, values);
    }
}
