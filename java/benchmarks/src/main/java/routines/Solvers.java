package routines;

import static routines.Inputs.copy;
import static routines.Inputs.sampled;

import dev.updraft.algorithms.LinearAlgebra;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import programs.Entry;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;

/** Dense linear algebra in double precision. Each check compares sampled elements of a product with the input. */
final class Solvers {
    static final List<Entry> ALL = List.of(
            new Entry("multiply", large -> multiply(large ? 2048 : 70)),
            new Entry("cholesky", large -> cholesky(large ? 2048 : 96)),
            new Entry("cholesky_odd", large -> cholesky(large ? 501 : 33)),
            new Entry("lu", large -> lu(large ? 2048 : 96)),
            new Entry("lu_odd", large -> lu(large ? 501 : 33)),
            new Entry("qr", large -> large ? qr(4096, 512) : qr(150, 40)),
            new Entry("trsv", large -> triangular(large ? 8192 : 300, 1)),
            new Entry("trsm", large -> large ? triangular(2048, 2048) : triangular(80, 72)),
            new Entry("solve8", large -> batch(large ? 1_000_000 : 200, 8)),
            new Entry("solve32", large -> batch(large ? 10_000 : 2, 32)));

    private Solvers() {}

    private static boolean sumsTo(double wanted, int terms, IntToDoubleFunction term) {
        double size = IntStream.range(0, terms).mapToDouble(term).map(Math::abs).sum();
        return Math.abs(IntStream.range(0, terms).mapToDouble(term).sum() - wanted) <= 1e-12 * (1 + size);
    }

    private static double[] dominant(int n) {
        double[] a = Inputs.doubles(1, n * n);
        IntStream.range(0, n).forEach(i -> a[i * n + i] += n);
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

    private static Job cholesky(int n) {
        double[] a = dominant(n);
        double[] l = new double[n * n];
        var graph = new TaskGraph("cholesky").task("factor", () -> {
            copy(a, l);
            LinearAlgebra.cholesky(l, n);
        });
        return new Job(
                graph,
                () -> sampled(
                        n * n,
                        at -> sumsTo(
                                a[Math.max(at, at % n * n + at / n)], n, k -> l[at / n * n + k] * l[at % n * n + k])),
                l);
    }

    private static Job lu(int n) {
        double[] a = Inputs.doubles(1, n * n);
        double[] lu = new double[n * n];
        int[] order = new int[n];
        var graph = new TaskGraph("lu").task("factor", () -> {
            copy(a, lu);
            LinearAlgebra.lu(lu, order, n);
        });
        return new Job(
                graph,
                () -> sampled(n * n, at -> {
                    int i = at / n;
                    int j = at % n;
                    return (j >= i || Math.abs(lu[at]) < 1.001)
                            && sumsTo(
                                    a[order[i] * n + j],
                                    Math.min(i, j) + 1,
                                    k -> (k == i ? 1 : lu[i * n + k]) * lu[k * n + j]);
                }),
                lu,
                order);
    }

    private static Job qr(int m, int n) {
        double[] a = Inputs.doubles(1, m * n);
        double[] q = new double[m * n];
        double[] r = new double[n * n];
        var graph = new TaskGraph("qr").task("factor", () -> LinearAlgebra.qr(a, q, r, m, n));
        return new Job(
                graph,
                () -> sampled(m * n, at -> sumsTo(a[at], n, k -> q[at / n * n + k] * r[k * n + at % n]))
                        && sampled(
                                n * n,
                                at -> sumsTo(at / n == at % n ? 1 : 0, m, k -> q[k * n + at / n] * q[k * n + at % n])),
                q,
                r);
    }

    private static Job triangular(int n, int sides) {
        double[] l = dominant(n);
        double[] b = Inputs.doubles(2, n * sides);
        double[] x = new double[b.length];
        var graph = new TaskGraph("triangular").task("solve", () -> {
            copy(b, x);
            LinearAlgebra.solveLower(l, x, n);
        });
        return new Job(
                graph,
                () -> sampled(
                        b.length,
                        at -> sumsTo(b[at], at / sides + 1, k -> l[at / sides * n + k] * x[k * sides + at % sides])),
                x);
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
