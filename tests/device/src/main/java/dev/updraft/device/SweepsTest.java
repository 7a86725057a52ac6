package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.updraft.Updraft;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Long sums, substitutions and factorisations, which a GPU takes in blocks, keep the JVM's bits. */
class SweepsTest {
    private static final int N = 270;

    /** A symmetric matrix with a heavy diagonal. */
    private static double[][] matrix() {
        var random = new Random(1);
        var a = new double[N][N];
        for (int i = 0; i < N; i++) {
            for (int j = 0; j <= i; j++) {
                a[i][j] = random.nextDouble(-1, 1) + (i == j ? N : 0);
                a[j][i] = a[i][j];
            }
        }
        return a;
    }

    private static double[] vector(int length, double least) {
        return new Random(2).doubles(length, least, 1).toArray();
    }

    static void moments(double[] x, double[] out) {
        double sum = 0;
        float narrow = 0;
        for (double value : x) {
            sum += value;
            if (value > 0.5) {
                narrow += (float) value;
            }
        }
        double squares = 0;
        for (double value : x) {
            squares += (value - sum / x.length) * (value - sum / x.length);
        }
        out[0] = sum;
        out[1] = narrow;
        out[2] = squares;
    }

    @ParameterizedTest
    @ValueSource(doubles = {0, -1})
    void longSums(double least) {
        double[] x = vector(100_003, least);
        var expected = new double[3];
        var actual = new double[3];
        moments(x, expected);
        Updraft.run(() -> moments(x, actual));
        assertArrayEquals(expected, actual);
    }

    static void eliminateAndSolve(double[][] a, double[] b) {
        int n = b.length;
        for (int k = 0; k < n - 1; k++) {
            for (int i = k + 1; i < n; i++) {
                double factor = a[i][k] / a[k][k];
                b[i] -= factor * b[k];
                for (int j = k; j < n; j++) {
                    a[i][j] -= factor * a[k][j];
                }
            }
        }
        for (int k = n - 1; k >= 0; k--) {
            b[k] /= a[k][k];
            for (int i = 0; i < k; i++) {
                b[i] -= a[i][k] * b[k];
            }
        }
    }

    @Test
    void gaussianElimination() {
        double[][] a = matrix();
        double[] expected = vector(N, -1);
        double[] actual = expected.clone();
        eliminateAndSolve(matrix(), expected);
        Updraft.run(() -> eliminateAndSolve(a, actual));
        assertArrayEquals(expected, actual);
    }

    static void cholesky(double[][] a) {
        for (int j = 0; j < a.length; j++) {
            for (int k = 0; k < j; k++) {
                a[j][j] -= a[j][k] * a[j][k];
            }
            if (a[j][j] <= 0) {
                throw new ArithmeticException("column " + j);
            }
            a[j][j] = Math.sqrt(a[j][j]);
            for (@Parallel int i = j + 1; i < a.length; i++) {
                double rest = a[i][j];
                for (int k = 0; k < j; k++) {
                    rest -= a[i][k] * a[j][k];
                }
                a[i][j] = rest / a[j][j];
            }
        }
    }

    @Test
    void choleskyInPlace() {
        double[][] expected = matrix();
        double[][] actual = matrix();
        cholesky(expected);
        Updraft.run(() -> cholesky(actual));
        assertArrayEquals(expected, actual);
    }

    @Test
    void choleskyThrowsAtTheFirstBadColumn() {
        double[][] a = matrix();
        a[100][100] = -1;
        a[200][200] = -1;
        var thrown = assertThrows(ArithmeticException.class, () -> Updraft.run(() -> cholesky(a)));
        assertEquals("column 100", thrown.getMessage());
    }
}
