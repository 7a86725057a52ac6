package programs.science;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Inputs (the same numbers as in programs/science.py) and copies. */
final class Data {
    static double uniform(int seed, long i) {
        long z = (i + 1 + ((long) seed << 40)) * 0x9E3779B97F4A7C15L;
        z = (z ^ (z >>> 30)) * 0xBF58476D1CE4E5B9L;
        z = (z ^ (z >>> 27)) * 0x94D049BB133111EBL;
        return ((z ^ (z >>> 31)) >>> 11) * 0x1p-53;
    }

    static double[] doubles(int seed, int n, double low, double high) {
        double[] a = new double[n];
        IntStream.range(0, (n + 65535) / 65536).parallel().forEach(c -> {
            for (int i = c * 65536; i < Math.min(n, (c + 1) * 65536); i++) a[i] = low + (high - low) * uniform(seed, i);
        });
        return a;
    }

    static float[] floats(int seed, int n, double low, double high) {
        float[] a = new float[n];
        for (int i = 0; i < n; i++) a[i] = (float) (low + (high - low) * uniform(seed, i));
        return a;
    }

    static byte[] bases(int seed, int n) {
        byte[] a = new byte[n];
        for (int i = 0; i < n; i++) a[i] = (byte) (4 * uniform(seed, i));
        return a;
    }

    static double[][] matrix(int seed, int rows, int columns, double low, double high) {
        double[][] a = new double[rows][columns];
        IntStream.range(0, rows).parallel().forEach(i -> {
            for (int j = 0; j < columns; j++) a[i][j] = low + (high - low) * uniform(seed, (long) i * columns + j);
        });
        return a;
    }

    /** The k-th sampled index below n. The first two are the ends. */
    static int sample(int k, int n) {
        return k == 0 ? 0 : k == 1 ? n - 1 : (int) (n * uniform(99, k));
    }

    static void copy(double[] from, double[] to) {
        for (@Parallel int i = 0; i < from.length; i++) to[i] = from[i];
    }

    static void copy(float[] from, float[] to) {
        for (@Parallel int i = 0; i < from.length; i++) to[i] = from[i];
    }

    static void copy(int[] from, int[] to) {
        for (@Parallel int i = 0; i < from.length; i++) to[i] = from[i];
    }

    static void copy(double[][] from, double[][] to) {
        for (@Parallel int i = 0; i < from.length; i++) {
            for (@Parallel int j = 0; j < from[i].length; j++) to[i][j] = from[i][j];
        }
    }

    static void clear(double[] a) {
        for (@Parallel int i = 0; i < a.length; i++) a[i] = 0;
    }

    static void clear(int[] a) {
        for (@Parallel int i = 0; i < a.length; i++) a[i] = 0;
    }
}
