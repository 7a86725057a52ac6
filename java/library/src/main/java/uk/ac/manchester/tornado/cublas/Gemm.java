package uk.ac.manchester.tornado.cublas;

import uk.ac.manchester.tornado.api.annotations.Parallel;

/** The general product of BLAS, for {@code count} triples of matrices. C is not read if beta is zero. */
record Gemm(int count, int m, int n, int k, float alpha, float beta) {
    /** An array's elements, as floats. */
    interface Getter {
        float get(int index);
    }

    interface Setter {
        void set(int index, float value);
    }

    /** Where an element of a batch's matrix is in its array. */
    interface Layout {
        int index(int item, int row, int column);

        /** A matrix that is stored column after column, and that after {@code operation} has this shape. */
        static Layout of(int operation, int rows, int columns, int leading, long stride) {
            if (operation < 0 || operation > 2) {
                throw new IllegalArgumentException("There is no CuBlasOperation " + operation);
            }
            int stored = operation == 0 ? rows : columns;
            if (leading < Math.max(stored, 1)) {
                throw new IllegalArgumentException(
                        "A leading dimension of " + leading + " is too short for " + stored + " rows");
            }
            int step = Math.toIntExact(stride);
            return operation == 0
                    ? (item, row, column) -> item * step + column * leading + row
                    : (item, row, column) -> item * step + row * leading + column;
        }

        /** A column vector. With a negative increment it runs backwards from the end. */
        static Layout ofVector(int length, int increment) {
            if (increment == 0) {
                throw new IllegalArgumentException("A vector's increment must not be zero");
            }
            int first = increment < 0 ? (1 - length) * increment : 0;
            return (item, row, column) -> first + row * increment;
        }
    }

    record Operand(Getter values, Layout layout) {
        float get(int item, int row, int column) {
            return values.get(layout.index(item, row, column));
        }
    }

    Gemm {
        if (count < 0 || m < 0 || n < 0 || k < 0) {
            throw new IllegalArgumentException(
                    "A product has a negative size: " + count + " of " + m + " by " + k + " by " + n);
        }
    }

    void run(Operand a, Operand b, Operand c, Setter result) {
        for (@Parallel int item = 0; item < count; item++) {
            for (@Parallel int j = 0; j < n; j++) {
                for (@Parallel int i = 0; i < m; i++) {
                    float sum = 0;
                    for (int p = 0; p < k; p++) {
                        sum = Math.fma(a.get(item, i, p), b.get(item, p, j), sum);
                    }
                    result.set(
                            c.layout.index(item, i, j),
                            beta == 0 ? alpha * sum : Math.fma(beta, c.get(item, i, j), alpha * sum));
                }
            }
        }
    }
}
