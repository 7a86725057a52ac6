package dev.updraft.device;

import static dev.updraft.device.Oracle.assertBailsOut;
import static dev.updraft.device.Oracle.assertSameAsJvm;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.updraft.Updraft;
import java.awt.image.BufferedImage;
import java.io.InputStream;
import java.util.Arrays;
import java.util.Objects;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.HalfFloat;

/** Data as programs already hold it. */
final class EverydayDataTest {
    private static final int N = 5000;

    static class Complex {
        final double re;
        final double im;

        Complex(double re, double im) {
            this.re = re;
            this.im = im;
        }

        Complex squared() {
            return new Complex(re * re - im * im, 2 * re * im);
        }
    }

    static final class Particle {
        float mass;
        short charge;
        boolean isFree;
    }

    /** Is loaded from its bytes alone. */
    public static final class Formula implements IntUnaryOperator {
        @Override
        public int applyAsInt(int x) {
            try {
                return IntStream.of(7, 8).map(k -> 1000 * k / x).sum();
            } catch (ArithmeticException e) {
                return -1;
            }
        }
    }

    @Test
    void anOrdinaryImmutableClassIsAResult() {
        var numbers = new Complex[N];
        Updraft.run(() -> Arrays.setAll(numbers, i -> new Complex(i, 1)));
        Updraft.run(() -> Arrays.setAll(numbers, i -> numbers[i].squared()));
        assertEquals(8, numbers[3].re);
        assertEquals(6, numbers[3].im);
    }

    private record Every(boolean z, byte b, short s, char c, int i, float f, long j, double d, Character box) {
        static Every of(int n) {
            return new Every(
                    n % 3 == 0, (byte) -n, (short) -n, (char) -n, -n, -n / 4f, -n * 0x1_0001_0001L, -n / 8.0, (char)
                            -n);
        }

        long sum() {
            return (z ? 1 : 0) + b + s + c + i + (long) f + j + (long) d + box;
        }
    }

    @Test
    void everyTypeOfFieldTravelsBothWays() {
        Every[] expected = IntStream.range(0, N).mapToObj(Every::of).toArray(Every[]::new);
        Every[] stored = new Every[N];
        Updraft.run(() -> Arrays.setAll(stored, Every::of));
        assertArrayEquals(expected, stored);
        Updraft.run(() -> Arrays.setAll(stored, i -> stored[i].equals(Every.of(i)) ? Every.of(2 * i) : null));
        assertArrayEquals(IntStream.range(0, N).mapToObj(i -> Every.of(2 * i)).toArray(), stored);
        Oracle.assertFillsLikeJvm(N, sums -> Arrays.setAll(sums, i -> expected[i].sum()));
    }

    @Test
    void itsIdentityAndItsSubclassesAreNotLost() {
        Complex[] numbers = {new Complex(1, 2), new Complex(3, 4) {}};
        assertBailsOut("a copy would not equal it", () -> numbers[1] = numbers[0]);
        assertBailsOut("an instance of a subclass", () -> numbers[0] = numbers[1].squared());
    }

    @Test
    void manyObjectsAndShortRowsComeBack() {
        Particle[] particles = Stream.generate(Particle::new).limit(N).toArray(Particle[]::new);
        float[][] rows =
                IntStream.range(0, N).mapToObj(i -> new float[1 + i % 3]).toArray(float[][]::new);
        particles[9] = particles[8];
        for (int round = 1; round <= 2; round++) {
            rows[4] = new float[2 * round];
            Updraft.run(() -> {
                for (@Parallel int i = 10; i < N; i++) {
                    particles[i].mass += i;
                    particles[i].charge = (short) (particles[i].charge - 2);
                    particles[i].isFree ^= i % 2 == 0;
                }
                particles[9].mass++;
                for (@Parallel int i = 0; i < N; i++) {
                    rows[i][rows[i].length - 1] += i;
                }
            });
            assertEquals(round * 4000, particles[4000].mass);
            assertEquals(round * -2, particles[4000].charge);
            assertEquals(round == 1, particles[4000].isFree);
            assertEquals(round, particles[8].mass);
            assertArrayEquals(new float[] {0, 0, round * 4001}, rows[4001]);
            assertEquals(4, rows[4][2 * round - 1]);
        }
    }

    @Test
    void anImageIsReadAndDrawn() {
        for (int type :
                new int[] {BufferedImage.TYPE_INT_RGB, BufferedImage.TYPE_INT_ARGB, BufferedImage.TYPE_3BYTE_BGR}) {
            var image = new BufferedImage(40, 30, type);
            image.setRGB(7, 5, 0xff102030);
            Updraft.run(() -> {
                for (@Parallel int y = 0; y < image.getHeight(); y++) {
                    for (@Parallel int x = 0; x < image.getWidth(); x++) {
                        image.setRGB(x, y, image.getRGB(x, y) + 256 * y + x);
                    }
                }
            });
            assertEquals(0xff102537, image.getRGB(7, 5));
        }
    }

    @Test
    void aClassWithNoFileIsCompiled() throws Exception {
        String name = Formula.class.getName();
        byte[] bytes;
        try (InputStream file = Formula.class.getResourceAsStream("/" + name.replace('.', '/') + ".class")) {
            bytes = Objects.requireNonNull(file).readAllBytes();
        }
        Class<?> type = new ClassLoader(null) {
            Class<?> define() {
                return defineClass(name, bytes, 0, bytes.length);
            }
        }.define();
        assertSameAsJvm((IntUnaryOperator) type.getConstructor().newInstance());
    }

    private static float valueOf(HalfFloat half) {
        return half.getHalfFloatValue();
    }

    @Test
    void theBitsOfAHalfBecomeItsValueOnlyAsAFloat() {
        var half = new HalfFloat(4.5f);
        float[] out = new float[2];
        Updraft.run(() -> {
            out[0] = valueOf(half);
            out[1] = half.getHalfFloatValue() & 0xffff;
        });
        assertArrayEquals(new float[] {4.5f, Float.floatToFloat16(4.5f)}, out);
    }
}
