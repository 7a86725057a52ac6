package dev.updraft.examples.lattice;

import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Complex numbers off the heap, real and imaginary parts side by side. */
interface ComplexArray<C extends Complex<C>> {
    C get(int index);

    void set(int index, C value);

    record OfFloats(FloatArray parts) implements ComplexArray<Complex.F32> {
        @Override
        public Complex.F32 get(int index) {
            return new Complex.F32(parts.get(2 * index), parts.get(2 * index + 1));
        }

        @Override
        public void set(int index, Complex.F32 value) {
            parts.set(2 * index, value.re());
            parts.set(2 * index + 1, value.im());
        }
    }

    record OfDoubles(DoubleArray parts) implements ComplexArray<Complex.F64> {
        @Override
        public Complex.F64 get(int index) {
            return new Complex.F64(parts.get(2 * index), parts.get(2 * index + 1));
        }

        @Override
        public void set(int index, Complex.F64 value) {
            parts.set(2 * index, value.re());
            parts.set(2 * index + 1, value.im());
        }
    }
}
