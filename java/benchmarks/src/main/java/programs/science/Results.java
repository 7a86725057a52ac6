package programs.science;

import java.lang.reflect.Array;

/** Summaries and comparisons of arrays of results. */
final class Results {
    private Results() {}

    /** The sum of squares. */
    static double checksum(Object array) {
        double sum = 0;
        switch (array) {
            case Object[] rows -> {
                for (Object row : rows) sum += checksum(row);
            }
            case double[] a -> {
                for (double x : a) sum += x * x;
            }
            case float[] a -> {
                for (double x : a) sum += x * x;
            }
            case int[] a -> {
                for (double x : a) sum += x * x;
            }
            default -> throw new IllegalArgumentException();
        }
        return sum;
    }

    /** The largest difference, relative to the largest wanted element of its array. NaN if either has one. */
    static double difference(Object want, Object got) {
        double worst = 0, scale = Double.MIN_NORMAL;
        if (want instanceof Object[] rows) {
            for (int i = 0; i < rows.length; i++) worst = Math.max(worst, difference(rows[i], ((Object[]) got)[i]));
            return worst;
        }
        for (int i = 0, n = Array.getLength(want); i < n; i++) {
            worst = Math.max(worst, Math.abs(element(want, i) - element(got, i)));
            scale = Math.max(scale, Math.abs(element(want, i)));
        }
        return worst / scale;
    }

    static double element(Object array, int i) {
        return array instanceof double[] d ? d[i] : array instanceof float[] f ? f[i] : ((int[]) array)[i];
    }
}
