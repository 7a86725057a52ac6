package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.updraft.Updraft;
import dev.updraft.algorithms.Fft;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.commons.math3.complex.Complex;
import org.apache.commons.math3.transform.DftNormalization;
import org.apache.commons.math3.transform.FastFourierTransformer;
import org.apache.commons.math3.transform.TransformType;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Transforms agree with their definition, and a device gives the bits of a direct call. */
final class FftTest {
    private final Random random = new Random(22);

    /** The defining sums along one axis of {@code [signals][n][stride]}. */
    private static double[] dft(double[] in, int n, int stride) {
        double[] out = new double[in.length];
        double[] cos = IntStream.range(0, n)
                .mapToDouble(j -> Math.cos(-2 * Math.PI * j / n))
                .toArray();
        double[] sin = IntStream.range(0, n)
                .mapToDouble(j -> Math.sin(-2 * Math.PI * j / n))
                .toArray();
        for (int at = 0; at < in.length / 2; at++) {
            int k = at / stride % n;
            for (int j = 0; j < n; j++) {
                int from = 2 * (at + (j - k) * stride);
                int angle = j * k % n;
                out[2 * at] += in[from] * cos[angle] - in[from + 1] * sin[angle];
                out[2 * at + 1] += in[from] * sin[angle] + in[from + 1] * cos[angle];
            }
        }
        return out;
    }

    @Test
    void everyShortLengthMatchesTheDefinition() {
        for (int n = 1; n <= 70; n++) {
            double[] in = random.doubles(4L * n, -1, 1).toArray();
            double[] out = new double[in.length];
            Fft.forward(in, out, n);
            assertArrayEquals(dft(in, n, 1), out, 1e-13, "length " + n);
            Fft.inverse(out, out, n);
            assertArrayEquals(in, out, 1e-14, "length " + n);
        }
    }

    @Test
    void aLongTransformMatchesCommonsMath() {
        int n = 1 << 17;
        double[] data = random.doubles(2L * n, -1, 1).toArray();
        Complex[] expected = new FastFourierTransformer(DftNormalization.STANDARD)
                .transform(
                        IntStream.range(0, n)
                                .mapToObj(i -> new Complex(data[2 * i], data[2 * i + 1]))
                                .toArray(Complex[]::new),
                        TransformType.FORWARD);
        Fft.forward(data, data, n);
        for (int k = 0; k < n; k++) {
            assertEquals(
                    0,
                    expected[k]
                            .subtract(new Complex(data[2 * k], data[2 * k + 1]))
                            .abs(),
                    1e-7);
        }
    }

    @Test
    void aDeviceGivesTheBitsOfADirectCall() {
        for (int[] shape : new int[][] {{0, 8}, {3, 1}, {5, 17}, {2, 2310}}) {
            int n = shape[1];
            double[] data = random.doubles(2L * shape[0] * n, -1, 1).toArray();
            double[] direct = new double[data.length];
            Fft.forward(data, direct, n);
            assertArrayEquals(dft(data, n, 1), direct, 1e-11);
            Updraft.run(() -> Fft.forward(data, data, n));
            assertArrayEquals(direct, data);
        }
    }

    @Test
    void everyAxisOfAVolumeIsTransformed() {
        double[] in = random.doubles(2 * 2 * 19 * 300 * 9, -1, 1).toArray();
        double[] out = new double[in.length];
        Fft.forward(in, out, 19, 300, 9);
        assertArrayEquals(dft(dft(dft(in, 9, 1), 300, 9), 19, 2700), out, 1e-11);
    }

    @Test
    void realImagesKeepHalfOfTheirSpectraAndComeBack() {
        for (int columns : new int[] {6, 5}) {
            int kept = columns / 2 + 1;
            FloatArray images = new FloatArray(2 * 4 * columns);
            double[] complex = new double[2 * images.getSize()];
            for (int i = 0; i < images.getSize(); i++) {
                images.set(i, random.nextFloat());
                complex[2 * i] = images.get(i);
            }
            FloatArray spectra = new FloatArray(2 * 2 * 4 * kept);
            FloatArray back = new FloatArray(images.getSize());
            Updraft.run(() -> {
                Fft.forwardReal(images, spectra, 4, columns);
                Fft.inverseReal(spectra, back, 4, columns);
            });
            double[] expected = dft(dft(complex, columns, 1), 4, columns);
            for (int i = 0; i < spectra.getSize(); i++) {
                assertEquals(expected[i / (2 * kept) * 2 * columns + i % (2 * kept)], spectra.get(i), 1e-5);
            }
            assertArrayEquals(images.toHeapArray(), back.toHeapArray(), 1e-6f);
        }
    }

    @Test
    void aWrongLengthIsNamed() {
        double[] data = {1, 2, 3, 4, 5, 6};
        SortTest.assertRejects("in has 6 elements, which is no multiple of 4", () -> Fft.forward(data, data, 2));
        assertEquals(21, Arrays.stream(data).sum());
    }
}
