package spellings;

import java.util.Arrays;
import java.util.SplittableRandom;

/** Seeded numbers, and the same numbers as rows. */
final class Inputs {
    private Inputs() {}

    static int[] ints(int seed, int count, int bound) {
        return new SplittableRandom(seed).ints(count, 0, bound).toArray();
    }

    static double[] doubles(int seed, int count) {
        return new SplittableRandom(seed).doubles(count).toArray();
    }

    static float[] floats(int seed, int count) {
        var random = new SplittableRandom(seed);
        float[] numbers = new float[count];
        for (int i = 0; i < count; i++) numbers[i] = random.nextFloat();
        return numbers;
    }

    static float[][] rows(float[] flat, int width) {
        float[][] rows = new float[flat.length / width][];
        Arrays.setAll(rows, i -> Arrays.copyOfRange(flat, i * width, (i + 1) * width));
        return rows;
    }

    static double[][] rows(double[] flat, int width) {
        double[][] rows = new double[flat.length / width][];
        Arrays.setAll(rows, i -> Arrays.copyOfRange(flat, i * width, (i + 1) * width));
        return rows;
    }
}
