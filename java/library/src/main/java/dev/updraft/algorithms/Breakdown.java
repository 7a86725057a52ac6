package dev.updraft.algorithms;

import dev.updraft.Atomics;
import dev.updraft.Scratch;

/** The first column, in a batch of matrices, at which a factorisation or a solve cannot go on. */
final class Breakdown {
    private final int[] first = Scratch.ints(1);
    private final int columns;

    Breakdown(int columns) {
        this.columns = columns;
        first[0] = Integer.MAX_VALUE;
    }

    void noteUnless(boolean isSound, int matrix, int column) {
        if (!isSound) {
            Atomics.getAndMin(first, 0, matrix * columns + column);
        }
    }

    /** Throws if there was one. The caller has so far only written to scratch arrays. */
    void report(String fault) {
        int found = first[0];
        if (found != Integer.MAX_VALUE) {
            throw new ArithmeticException("Matrix " + found / columns + " " + fault + " at column " + found % columns);
        }
    }
}
