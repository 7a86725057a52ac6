package dev.updraft.examples.lattice;

import java.util.function.IntFunction;

/** A matrix at each site, which mixes spins and colours. */
interface SiteTerm<C extends Complex<C>> {
    Spinor<C> times(Spinor<C> spinor, int site);

    /** The term of plain Wilson fermions. */
    record Identity<C extends Complex<C>>() implements SiteTerm<C> {
        @Override
        public Spinor<C> times(Spinor<C> spinor, int site) {
            return spinor;
        }
    }

    /** The clover term or its inverse: a Hermitian 6x6 block for each chirality, stored as its lower triangle. */
    record Clover<C extends Complex<C>>(Field<C> blocks) implements SiteTerm<C> {
        static final int COMPONENTS = 2 * 21;

        static int component(int block, int row, int col) {
            return 21 * block + row * (row + 1) / 2 + col;
        }

        @Override
        public Spinor<C> times(Spinor<C> spinor, int site) {
            return new Spinor<>(times(0, spinor.upper(), site), times(1, spinor.lower(), site));
        }

        private Weyl<C> times(int block, Weyl<C> half, int site) {
            IntFunction<C> product = row -> Colour.of(col -> entry(block, row, col, site))
                    .dot(half.up())
                    .plus(Colour.of(col -> entry(block, row, 3 + col, site)).dot(half.down()));
            return new Weyl<>(Colour.of(product), Colour.of(row -> product.apply(3 + row)));
        }

        private C entry(int block, int row, int col, int site) {
            return row >= col
                    ? blocks.get(component(block, row, col), site)
                    : blocks.get(component(block, col, row), site).conjugate();
        }
    }
}
