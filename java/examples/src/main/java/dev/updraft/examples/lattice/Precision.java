package dev.updraft.examples.lattice;

import dev.updraft.examples.lattice.Complex.F64;
import java.util.function.Function;
import java.util.function.IntFunction;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/**
 * How to make numbers and fields of one precision.
 *
 * @param tolerance the relative error that rounding may leave in one application of the operator
 */
record Precision<C extends Complex<C>>(
        String name, double tolerance, Function<F64, C> rounding, IntFunction<ComplexArray<C>> allocator) {
    static final Precision<Complex.F32> FLOAT = new Precision<>(
            "float",
            1e-6,
            c -> new Complex.F32((float) c.re(), (float) c.im()),
            count -> new ComplexArray.OfFloats(new FloatArray(2 * count)));
    static final Precision<F64> DOUBLE =
            new Precision<>("double", 1e-14, c -> c, count -> new ComplexArray.OfDoubles(new DoubleArray(2 * count)));

    C of(F64 value) {
        return rounding.apply(value);
    }

    C real(double value) {
        return of(new F64(value, 0));
    }

    Field<C> field(Lattice lattice, int components) {
        return new Field<>(allocator.apply(components * lattice.sites()), lattice.sites());
    }

    Field<C> spinors(Lattice lattice) {
        return field(lattice, Field.SPINOR_COMPONENTS);
    }
}
