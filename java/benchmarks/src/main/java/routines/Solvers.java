package routines;

import static routines.Inputs.copy;
import static routines.Inputs.sampled;

import dev.updraft.algorithms.LinearAlgebra;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;

/** Dense linear algebra in double precision. Each check compares sampled elements of a product with the input. */
final class Solvers {
    static final List<Routine> ALL = List.of(
            new Routine("multiply", size -> multiply(size[0]), "70", "2048"),
            new Routine("cholesky", size -> cholesky(size[0], size[1]), "1x96", "1x2048"),
            new Routine("lu", size -> lu(size[0], size[1]), "1x96", "1x2048"),
            new Routine("qr", size -> qr(size[0], size[1], size[2]), "1x150x40", "1x4096x512"),
            new Routine("trsv", size -> triangular(1, size[0], 1), "300", "8192"),
            new Routine("trsm", size -> triangular(size[0], size[1], size[2]), "1x80x72", "1x2048x2048"),
            new Routine("solve", size -> batch(size[0], size[1]), "200x8", "1000000x8"));

    private Solvers() {}

    private static boolean sumsTo(double wanted, int terms, IntToDoubleFunction term) {
        double size = IntStream.range(0, terms).mapToDouble(term).map(Math::abs).sum();
        return Math.abs(IntStream.range(0, terms).mapToDouble(term).sum() - wanted) <= 1e-12 * (1 + size);
    }

    private static double[] dominant(int count, int n) {
        double[] a = Inputs.doubles(1, count * n * n);
        IntStream.range(0, count * n).forEach(row -> a[row * n + row % n] += n + 1);
        return a;
    }

    private static Job multiply(int n) {
        double[] a = Inputs.doubles(1, n * n);
        double[] b = Inputs.doubles(2, n * n);
        double[] c = new double[n * n];
        var graph = new TaskGraph("multiply").task("multiply", () -> LinearAlgebra.multiply(a, b, c, n, n, n));
        return new Job(
                graph, () -> sampled(n * n, at -> sumsTo(c[at], n, k -> a[at / n * n + k] * b[k * n + at % n])), c);
    }

    /** Asks something of an element of a batch of matrices. The first row of its matrix is row {@code top} of the batch. */
    private interface Element {
        boolean holds(int top, int i, int j);
    }

    private static boolean sampledIn(int count, int rows, int columns, Element test) {
        return sampled(
                count * rows * columns,
                at -> test.holds(at / columns / rows * rows, at / columns % rows, at % columns));
    }

    private static Job cholesky(int count, int n) {
        double[] a = dominant(count, n);
        double[] l = new double[a.length];
        var graph = new TaskGraph("cholesky").task("factor", () -> {
            copy(a, l);
            LinearAlgebra.cholesky(l, n);
        });
        Element isProduct = (top, i, j) -> sumsTo(
                a[(top + Math.max(i, j)) * n + Math.min(i, j)], n, k -> l[(top + i) * n + k] * l[(top + j) * n + k]);
        return new Job(graph, () -> sampledIn(count, n, n, isProduct), l);
    }

    private static Job lu(int count, int n) {
        double[] a = Inputs.doubles(1, count * n * n);
        double[] lu = new double[a.length];
        int[] order = new int[count * n];
        var graph = new TaskGraph("lu").task("factor", () -> {
            copy(a, lu);
            LinearAlgebra.lu(lu, order, n);
        });
        Element isProduct = (top, i, j) -> sumsTo(
                a[(top + order[top + i]) * n + j],
                Math.min(i, j) + 1,
                k -> (k == i ? 1 : lu[(top + i) * n + k]) * lu[(top + k) * n + j]);
        Element isPivoted = (top, i, j) -> j >= i || Math.abs(lu[(top + i) * n + j]) < 1.001;
        return new Job(graph, () -> sampledIn(count, n, n, isProduct) && sampledIn(count, n, n, isPivoted), lu, order);
    }

    private static Job qr(int count, int m, int n) {
        double[] a = Inputs.doubles(1, count * m * n);
        double[] q = new double[a.length];
        double[] r = new double[count * n * n];
        var graph = new TaskGraph("qr").task("factor", () -> LinearAlgebra.qr(a, q, r, m, n));
        Element isProduct = (top, i, j) ->
                sumsTo(a[(top + i) * n + j], n, k -> q[(top + i) * n + k] * r[(top / m * n + k) * n + j]);
        Element isOrthonormal =
                (top, i, j) -> sumsTo(i == j ? 1 : 0, m, k -> q[top * m + k * n + i] * q[top * m + k * n + j]);
        return new Job(graph, () -> sampledIn(count, m, n, isProduct) && sampledIn(count, n, n, isOrthonormal), q, r);
    }

    private static Job triangular(int count, int n, int sides) {
        double[] l = dominant(count, n);
        double[] b = Inputs.doubles(2, count * n * sides);
        double[] x = new double[b.length];
        var graph = new TaskGraph("triangular").task("solve", () -> {
            copy(b, x);
            LinearAlgebra.solveLower(l, x, n);
        });
        Element isProduct = (top, i, j) ->
                sumsTo(b[(top + i) * sides + j], i + 1, k -> l[(top + i) * n + k] * x[(top + k) * sides + j]);
        return new Job(graph, () -> sampledIn(count, n, sides, isProduct), x);
    }

    private static Job batch(int count, int n) {
        double[] a = Inputs.doubles(1, count * n * n);
        double[] b = Inputs.doubles(2, count * n);
        double[] x = new double[b.length];
        var graph = new TaskGraph("batch").task("solve", () -> {
            copy(b, x);
            LinearAlgebra.solve(a, x, n);
        });
        return new Job(
                graph, () -> sampled(b.length, at -> sumsTo(b[at], n, k -> a[at * n + k] * x[at / n * n + k])), x);
    }
}
