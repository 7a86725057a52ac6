package dev.updraft.math;

import java.util.stream.DoubleStream;

/** Arguments at which functions have special cases, of both signs. */
final class Edges {
    private Edges() {}

    static double[] doubles() {
        return DoubleStream.of(
                        0,
                        Double.MIN_VALUE,
                        3 * Double.MIN_VALUE,
                        Double.MIN_NORMAL,
                        Float.MIN_VALUE,
                        3 * Float.MIN_VALUE,
                        Float.MIN_NORMAL,
                        1e-30,
                        0.25,
                        0.5,
                        Math.nextDown(1f),
                        Math.nextDown(1d),
                        1,
                        Math.nextUp(1d),
                        Math.nextUp(1f),
                        1.5,
                        2,
                        2.5,
                        3,
                        4,
                        10,
                        88.7,
                        104,
                        709.7,
                        745,
                        746,
                        0x1p23 + 1,
                        0x1p24,
                        0x1p52 + 1,
                        0x1p53,
                        Float.MAX_VALUE,
                        Double.MAX_VALUE,
                        Double.POSITIVE_INFINITY,
                        Double.NaN)
                .flatMap(x -> DoubleStream.of(x, -x))
                .toArray();
    }
}
