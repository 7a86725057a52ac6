package spellings;

import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** The product of two square matrices. */
final class Product {
    private final int n;
    private final float[] a, b;

    Product(boolean large) {
        n = large ? 1536 : 37;
        a = Inputs.floats(1, n * n);
        b = Inputs.floats(2, n * n);
    }

    Spelling dots() {
        float[] c = new float[n * n];
        Task task = () -> {
            for (@Parallel int i = 0; i < n; i++) {
                for (@Parallel int j = 0; j < n; j++) {
                    float sum = 0;
                    for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
                    c[i * n + j] = sum;
                }
            }
        };
        return new Spelling(task, c);
    }

    /** The order that suits a CPU's cache, on nested arrays. */
    Spelling rows() {
        float[][] left = Inputs.rows(a, n), right = Inputs.rows(b, n), c = new float[n][n];
        Task task = () -> {
            for (@Parallel int i = 0; i < c.length; i++) {
                Arrays.fill(c[i], 0);
                for (int k = 0; k < right.length; k++) {
                    float factor = left[i][k];
                    for (int j = 0; j < c[i].length; j++) c[i][j] += factor * right[k][j];
                }
            }
        };
        return new Spelling(task, c);
    }

    Spelling stream() {
        FloatArray left = FloatArray.fromArray(a), right = FloatArray.fromArray(b), c = new FloatArray(n * n);
        return new Spelling(
                () -> IntStream.range(0, n * n)
                        .parallel()
                        .forEach(cell -> c.set(cell, dot(left, cell / n, right, cell % n))),
                c);
    }

    private float dot(FloatArray left, int row, FloatArray right, int column) {
        float sum = 0;
        for (int k = 0; k < n; k++) sum += left.get(row * n + k) * right.get(k * n + column);
        return sum;
    }
}
