package dev.updraft.device;

import static dev.updraft.device.SortTest.assertRejects;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.updraft.Updraft;
import dev.updraft.algorithms.LinearAlgebra;
import java.util.Arrays;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.commons.math3.linear.CholeskyDecomposition;
import org.apache.commons.math3.linear.LUDecomposition;
import org.apache.commons.math3.linear.MatrixUtils;
import org.apache.commons.math3.linear.QRDecomposition;
import org.apache.commons.math3.linear.RealMatrix;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Factorisations and solves agree with Commons Math, and a device gives the bits of a direct call. */
final class LinearAlgebraTest {
    private static final int[] SIZES = {1, 2, 8, 9, 32, 33, 64, 70, 131};
    private static final int BATCH = 2;

    private final Random random = new Random(23);

    private double[] numbers(int count) {
        return random.doubles(count, -1, 1).toArray();
    }

    /** Symmetric matrices whose diagonals dominate. */
    private double[] dominant(int count, int n) {
        double[] a = numbers(count * n * n);
        Arrays.setAll(a, at -> {
            int i = at / n % n;
            int j = at % n;
            return i == j ? a[at] + n + 1 : a[Math.min(at, at + (j - i) * (n - 1))];
        });
        return a;
    }

    private static RealMatrix matrix(double[] data, int item, int rows, int columns) {
        return MatrixUtils.createRealMatrix(IntStream.range(item * rows, (item + 1) * rows)
                .mapToObj(row -> Arrays.copyOfRange(data, row * columns, (row + 1) * columns))
                .toArray(double[][]::new));
    }

    private static void assertClose(RealMatrix expected, RealMatrix actual) {
        double error = expected.subtract(actual).getNorm() / expected.getNorm();
        assertTrue(error < 1e-11, expected.getRowDimension() + " rows are off by " + error);
    }

    /** Asserts that a routine makes the same of {@code start} in a task as on its own. */
    private static void assertSameOnDevice(double[] start, Consumer<double[]> routine) {
        double[] direct = start.clone();
        double[] onDevice = start.clone();
        routine.accept(direct);
        Updraft.run(() -> routine.accept(onDevice));
        assertArrayEquals(direct, onDevice);
    }

    @Test
    void choleskyMatchesCommonsMath() {
        for (int n : SIZES) {
            double[] a = dominant(BATCH, n);
            double[] lower = a.clone();
            double[] b = numbers(BATCH * n * 3);
            double[] x = b.clone();
            LinearAlgebra.cholesky(lower, n);
            LinearAlgebra.solveCholesky(lower, x, n);
            for (int item = 0; item < BATCH; item++) {
                assertClose(new CholeskyDecomposition(matrix(a, item, n, n)).getL(), matrix(lower, item, n, n));
                assertClose(matrix(b, item, n, 3), matrix(a, item, n, n).multiply(matrix(x, item, n, 3)));
            }
        }
        assertSameOnDevice(dominant(BATCH, 70), a -> LinearAlgebra.cholesky(a, 70));
    }

    @Test
    void luMatchesCommonsMath() {
        for (int n : SIZES) {
            double[] a = numbers(BATCH * n * n);
            double[] factors = a.clone();
            int[] order = new int[BATCH * n];
            double[] b = numbers(BATCH * n * 2);
            double[] x = b.clone();
            double[] y = b.clone();
            LinearAlgebra.lu(factors, order, n);
            LinearAlgebra.solveLu(factors, order, x, n);
            LinearAlgebra.solve(a, y, n);
            assertArrayEquals(x, y);
            for (int item = 0; item < BATCH; item++) {
                var expected = new LUDecomposition(matrix(a, item, n, n));
                assertArrayEquals(expected.getPivot(), Arrays.copyOfRange(order, item * n, (item + 1) * n));
                assertClose(
                        expected.getL().add(expected.getU()).subtract(MatrixUtils.createRealIdentityMatrix(n)),
                        matrix(factors, item, n, n));
                assertClose(matrix(b, item, n, 2), matrix(a, item, n, n).multiply(matrix(x, item, n, 2)));
            }
        }
        int[] order = new int[BATCH * 70];
        assertSameOnDevice(numbers(BATCH * 70 * 70), a -> LinearAlgebra.lu(a, order, 70));
    }

    @Test
    void smallSystemsAreSolvedInBatchesAndInThreads() {
        double[] a = numbers(300 * 5 * 5);
        assertSameOnDevice(numbers(300 * 5), b -> LinearAlgebra.solve(a, b, 5));
        LinearAlgebra.solve(new double[0], new double[0], 5);
        assertSameOnDevice(numbers(40), results -> {
            for (@Parallel int i = 0; i < results.length; i++) {
                double[] b = {results[i], 1};
                LinearAlgebra.solve(new double[] {results[i], 2, 1, -3}, b, 2);
                results[i] = b[0];
            }
        });
    }

    @Test
    void aTeamFactorsSeveralMatricesAtOnce() {
        // The last team has empty slots.
        int count = 13;
        double[] a = dominant(count, 11);
        assertSameOnDevice(a, lower -> LinearAlgebra.cholesky(lower, 11));
        double[] general = numbers(a.length);
        assertSameOnDevice(numbers(count * 11), b -> LinearAlgebra.solve(general, b, 11));
        double[] r = new double[count * 11 * 11];
        assertSameOnDevice(numbers(count * 14 * 11), tall -> LinearAlgebra.qr(tall, tall, r, 14, 11));
        double[] b = numbers(count * 11 * 3);
        assertSameOnDevice(new double[b.length], x -> LinearAlgebra.leastSquares(general, b, x, 11, 11));
    }

    @Test
    void manySidesAreSolvedInPanels() {
        int n = 300;
        int sides = 515;
        double[] a = dominant(1, n);
        double[] b = numbers(n * sides);
        double[] x = b.clone();
        LinearAlgebra.solveLower(a, x, n);
        for (int j : new int[] {0, sides - 1}) {
            double[] alone = matrix(b, 0, n, sides).getColumn(j);
            LinearAlgebra.solveLower(a, alone, n);
            assertArrayEquals(alone, matrix(x, 0, n, sides).getColumn(j));
        }
        assertSameOnDevice(b, all -> LinearAlgebra.solveLower(a, all, n));
    }

    @Test
    void aLongTriangleIsSolvedForOneSide() {
        int n = 270;
        double[] a = dominant(BATCH, n);
        double[] b = numbers(BATCH * n);
        double[] x = b.clone();
        LinearAlgebra.solveUpper(a, x, n);
        for (int row = 0; row < b.length; row++) {
            int i = row;
            assertEquals(
                    b[i],
                    IntStream.range(i % n, n)
                            .mapToDouble(j -> a[i * n + j] * x[i / n * n + j])
                            .sum(),
                    1e-13);
        }
        assertSameOnDevice(b, sides -> LinearAlgebra.solveUpper(a, sides, n));
    }

    @Test
    void qrAndLeastSquaresMatchCommonsMath() {
        for (int[] shape : new int[][] {{1, 1}, {5, 5}, {33, 32}, {128, 20}, {129, 3}, {300, 70}}) {
            int m = shape[0];
            int n = shape[1];
            double[] a = numbers(BATCH * m * n);
            double[] q = new double[a.length];
            double[] r = new double[BATCH * n * n];
            double[] b = numbers(BATCH * m * 2);
            double[] x = new double[BATCH * n * 2];
            LinearAlgebra.qr(a, q, r, m, n);
            LinearAlgebra.leastSquares(a, b, x, m, n);
            for (int item = 0; item < BATCH; item++) {
                RealMatrix basis = matrix(q, item, m, n);
                assertClose(
                        MatrixUtils.createRealIdentityMatrix(n),
                        basis.transpose().multiply(basis));
                assertClose(matrix(a, item, m, n), basis.multiply(matrix(r, item, n, n)));
                assertClose(
                        new QRDecomposition(matrix(a, item, m, n)).getSolver().solve(matrix(b, item, m, 2)),
                        matrix(x, item, n, 2));
            }
        }
        double[] r = new double[35 * 35];
        assertSameOnDevice(numbers(140 * 35), a -> LinearAlgebra.qr(a, a, r, 140, 35));
    }

    @Test
    void qrCopesWithHugeAndDependentColumns() {
        double[] a = new double[40 * 30];
        Arrays.fill(a, 1e200);
        double[] q = new double[a.length];
        double[] r = new double[30 * 30];
        LinearAlgebra.qr(a, q, r, 40, 30);
        RealMatrix basis = matrix(q, 0, 40, 30);
        assertClose(MatrixUtils.createRealIdentityMatrix(30), basis.transpose().multiply(basis));
        assertClose(matrix(a, 0, 40, 30), basis.multiply(matrix(r, 0, 30, 30)));
        var thrown = assertThrows(
                ArithmeticException.class, () -> LinearAlgebra.leastSquares(a, new double[40], new double[30], 40, 30));
        assertEquals("Matrix 0 loses rank at column 1", thrown.getMessage());
    }

    @Test
    void tridiagonalSystemsAreSolved() {
        for (int n : new int[] {1, 7, 1500}) {
            double[] below = numbers(BATCH * n);
            double[] diagonal =
                    Arrays.stream(numbers(BATCH * n)).map(d -> d + 4).toArray();
            double[] above = numbers(BATCH * n);
            double[] b = numbers(BATCH * n);
            double[] x = b.clone();
            Updraft.run(() -> LinearAlgebra.solveTridiagonal(below, diagonal, above, x, n));
            for (int i = 0; i < b.length; i++) {
                double sides = (i % n > 0 ? below[i] * x[i - 1] : 0) + (i % n < n - 1 ? above[i] * x[i + 1] : 0);
                assertEquals(b[i], diagonal[i] * x[i] + sides, 1e-14);
            }
        }
    }

    @Test
    void aProductFusesItsTermsInOrder() {
        FloatArray a = new FloatArray(BATCH * 19 * 21);
        FloatArray b = new FloatArray(BATCH * 21 * 5);
        FloatArray c = new FloatArray(BATCH * 19 * 5);
        IntStream.range(0, a.getSize()).forEach(i -> a.set(i, random.nextFloat()));
        IntStream.range(0, b.getSize()).forEach(i -> b.set(i, random.nextFloat()));
        Updraft.run(() -> LinearAlgebra.multiply(a, b, c, 19, 21, 5));
        for (int at = 0; at < c.getSize(); at++) {
            float sum = 0;
            for (int k = 0; k < 21; k++) {
                sum = Math.fma(a.get(at / 5 * 21 + k), b.get((at / (19 * 5) * 21 + k) * 5 + at % 5), sum);
            }
            assertEquals(sum, c.get(at));
        }
    }

    @Test
    void aBreakdownNamesItsColumnAndChangesNothing() {
        double[] a = dominant(BATCH, 12);
        IntStream.range(12, 24).forEach(row -> a[row * 12 + 10] = 0);
        double[] before = a.clone();
        int[] order = new int[24];
        assertRejects(
                ArithmeticException.class,
                "Matrix 1 is not positive definite at column 10",
                () -> LinearAlgebra.cholesky(a, 12));
        assertRejects(
                ArithmeticException.class, "Matrix 1 is singular at column 10", () -> LinearAlgebra.lu(a, order, 12));
        assertRejects("a has 288 elements, which is no multiple of 25", () -> LinearAlgebra.cholesky(a, 5));
        assertArrayEquals(before, a);
    }
}
