package uk.ac.manchester.tornado.api.types.images;

import java.util.function.IntToDoubleFunction;

/** One channel of an image, for its statistics. Sums are taken in {@code float}, in storage order. */
record Channel(int pixels, IntToDoubleFunction values) {
    float min() {
        float min = Float.POSITIVE_INFINITY;
        for (int i = 0; i < pixels; i++) {
            min = Math.min(min, get(i));
        }
        return min;
    }

    float max() {
        float max = Float.NEGATIVE_INFINITY;
        for (int i = 0; i < pixels; i++) {
            max = Math.max(max, get(i));
        }
        return max;
    }

    float mean() {
        float sum = 0;
        for (int i = 0; i < pixels; i++) {
            sum += get(i);
        }
        return sum / pixels;
    }

    float stdDev() {
        float mean = mean();
        float variance = 0;
        for (int i = 0; i < pixels; i++) {
            float distance = get(i) - mean;
            variance += distance * distance / pixels;
        }
        return (float) Math.sqrt(variance);
    }

    private float get(int pixel) {
        return (float) values.applyAsDouble(pixel);
    }
}
