package uk.ac.manchester.tornado.api.types.utils;

import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** How far a set of results is from the expected ones, in ulp. */
public class FloatingPointError {
    private static final float ERROR_ULPS = 5;

    private final float averageUlp;
    private final float minUlp;
    private final float maxUlp;
    private final float stdDevUlp;
    private final int errors;

    /** Creates one with the given statistics and number of wrong results. */
    public FloatingPointError(float average, float min, float max, float stdDev, int errors) {
        this.averageUlp = average;
        this.minUlp = min;
        this.maxUlp = max;
        this.stdDevUlp = stdDev;
        this.errors = errors;
    }

    /** Creates one whose number of wrong results is unknown, and given as -1. */
    public FloatingPointError(float average, float min, float max, float stdDev) {
        this(average, min, max, stdDev, -1);
    }

    /**
     * Compares results of {@code width} lanes each. A result is as far off as its worst lane, and wrong if that is over
     * 5 ulp.
     */
    public static FloatingPointError between(FloatArray values, FloatArray expected, int width) {
        int count = values.getSize() / width;
        float min = Float.MAX_VALUE;
        float max = 0;
        double sum = 0;
        double squares = 0;
        int errors = 0;
        for (int result = 0; result < count; result++) {
            float ulps = 0;
            for (int i = result * width; i < (result + 1) * width; i++) {
                ulps = Math.max(ulps, FloatOps.findMaxULP(values.get(i), expected.get(i)));
            }
            min = Math.min(min, ulps);
            max = Math.max(max, ulps);
            sum += ulps;
            squares += (double) ulps * ulps;
            errors += ulps <= ERROR_ULPS ? 0 : 1;
        }
        double mean = sum / count;
        double stdDev = Math.sqrt(Math.max(0, squares / count - mean * mean));
        return new FloatingPointError((float) mean, min, max, (float) stdDev, errors);
    }

    /** Returns the number of wrong results. */
    public float getErrors() {
        return errors;
    }

    /** Returns the mean distance. */
    public float getAverageUlp() {
        return averageUlp;
    }

    /** Returns the smallest distance. */
    public float getMinUlp() {
        return minUlp;
    }

    /** Returns the largest distance. */
    public float getMaxUlp() {
        return maxUlp;
    }

    /** Returns the standard deviation of the distances. */
    public float getStdDevUlp() {
        return stdDevUlp;
    }

    @Override
    public String toString() {
        return String.format(
                "errors=%d, mean ulp=%f, std. dev =%f, min ulp=%f, max ulp=%f",
                errors, averageUlp, stdDevUlp, minUlp, maxUlp);
    }
}
