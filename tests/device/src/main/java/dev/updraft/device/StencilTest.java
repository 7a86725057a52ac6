package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.updraft.Updraft;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Stencils over time and networks of butterflies, which a GPU runs several steps at a time, give the JVM's bits. */
class StencilTest {
    private static final int ROWS = 75;
    private static final int COLUMNS = 100;
    private static final int STEPS = 11;

    /** Three arrays of random numbers. */
    @SuppressWarnings("ArrayRecordComponent") // They are never compared as a whole.
    private record Grids(float[] a, float[] b, float[] c) {
        Grids(int length) {
            this(random(1, length), random(2, length), random(3, length));
        }

        private static float[] random(int seed, int length) {
            var random = new SplittableRandom(seed);
            var numbers = new float[length];
            for (int i = 0; i < length; i++) {
                numbers[i] = random.nextFloat();
            }
            return numbers;
        }
    }

    private static void assertSameAsJvm(int length, Consumer<Grids> task) {
        var expected = new Grids(length);
        var actual = new Grids(length);
        task.accept(expected);
        Updraft.run(() -> task.accept(actual));
        assertArrayEquals(expected.a, actual.a);
        assertArrayEquals(expected.b, actual.b);
        assertArrayEquals(expected.c, actual.c);
    }

    @Test
    void aWaveRotatesThreeTimeLevels() {
        assertSameAsJvm(ROWS * COLUMNS, grids -> wave(grids.a, grids.b, grids.c, ROWS, COLUMNS, STEPS));
    }

    private static void wave(float[] before, float[] now, float[] next, int rows, int columns, int steps) {
        for (int t = 0; t < steps; t++) {
            for (@Parallel int i = 1; i < rows - 1; i++) {
                for (@Parallel int j = 1; j < columns - 1; j++) {
                    int c = i * columns + j;
                    float curvature = now[c - 1] + now[c + 1] + now[c - columns] + now[c + columns] - 4 * now[c];
                    next[c] = 2 * now[c] - before[c] + 0.25f * curvature;
                }
            }
            next[rows / 2 * columns + columns / 3] += (float) Math.exp(-0.1 * t * t);
            float[] spare = before;
            before = now;
            now = next;
            next = spare;
        }
    }

    @Test
    void lifeGoesOnAroundATorus() {
        assertSameAsJvm(ROWS * COLUMNS, grids -> life(grids.a, grids.b, ROWS, COLUMNS, STEPS));
    }

    private static void life(float[] even, float[] odd, int rows, int columns, int steps) {
        for (int t = 0; t < steps; t++) {
            float[] from = t % 2 == 0 ? even : odd;
            float[] to = t % 2 == 0 ? odd : even;
            for (@Parallel int cell = 0; cell < rows * columns; cell++) {
                int alive = 0;
                for (int dy = -1; dy <= 1; dy++) {
                    for (int dx = -1; dx <= 1; dx++) {
                        if (dx == 0 && dy == 0) {
                            continue;
                        }
                        int y = Math.floorMod(cell / columns + dy, rows);
                        alive += from[y * columns + Math.floorMod(cell % columns + dx, columns)] > 0.6f ? 1 : 0;
                    }
                }
                to[cell] = alive == 3 || (alive == 2 && from[cell] > 0.6f) ? 1 : 0;
            }
        }
    }

    @Test
    void theClockMayBeAFloatThatIsAddedUp() {
        assertSameAsJvm(ROWS * COLUMNS, grids -> driven(grids.a, grids.b, grids.c, ROWS, COLUMNS, STEPS));
    }

    private static void driven(float[] heat, float[] next, float[] power, int rows, int columns, int steps) {
        float clock = 0;
        for (int t = 0; t < steps; t++) {
            for (@Parallel int i = 0; i < rows; i++) {
                for (@Parallel int j = 0; j < columns; j++) {
                    float sum = 0;
                    sum += i > 0 ? heat[(i - 1) * columns + j] : clock;
                    sum += i + 1 < rows ? heat[(i + 1) * columns + j] : 0;
                    sum += heat[i * columns + (j == 0 ? columns - 1 : j - 1)];
                    next[i * columns + j] = 0.3f * sum + power[i * columns + j];
                }
            }
            System.arraycopy(next, 0, heat, 0, heat.length);
            clock += 0.1f;
        }
    }

    @Test
    void redAndBlackCellsTakeTurns() {
        assertSameAsJvm(ROWS * COLUMNS, grids -> relax(grids.a, grids.b, ROWS, COLUMNS, STEPS));
    }

    private static void relax(float[] u, float[] f, int rows, int columns, int steps) {
        for (int t = 0; t < steps; t++) {
            for (int colour = 0; colour < 2; colour++) {
                for (@Parallel int i = 1; i < rows - 1; i++) {
                    for (@Parallel int j = 1 + (i + colour) % 2; j < columns - 1; j += 2) {
                        int c = i * columns + j;
                        u[c] += 1.5f * (0.25f * (u[c - 1] + u[c + 1] + u[c - columns] + u[c + columns] - f[c]) - u[c]);
                    }
                }
            }
        }
    }

    @Test
    void particlesStreamAndCollideOnALattice() {
        assertSameAsJvm(9 * ROWS * COLUMNS, grids -> {
            for (int t = 0; t < STEPS; t++) {
                collide(grids.a, grids.b, grids.c, ROWS, COLUMNS);
                collide(grids.b, grids.a, grids.c, ROWS, COLUMNS);
            }
        });
    }

    private static void collide(float[] from, float[] to, float[] walls, int rows, int columns) {
        for (@Parallel int y = 0; y < rows; y++) {
            for (@Parallel int x = 0; x < columns; x++) {
                float[] f = new float[9];
                float density = 0;
                for (int q = 0; q < 9; q++) {
                    int source = (y + 1 - q / 3 + rows) % rows * columns + (x + 1 - q % 3 + columns) % columns;
                    f[q] = from[q * rows * columns + source];
                    density += f[q];
                }
                for (int q = 0; q < 9; q++) {
                    boolean isWall = walls[y * columns + x] > 0.9f;
                    to[q * rows * columns + y * columns + x] = isWall ? f[8 - q] : 0.4f * f[q] + density / 15;
                }
            }
        }
    }

    @Test
    void aBitonicNetworkSorts() {
        assertSameAsJvm(1 << 11, grids -> sort(grids.a));
    }

    private static void sort(float[] a) {
        for (int run = 2; run <= a.length; run *= 2) {
            for (int gap = run / 2; gap > 0; gap /= 2) {
                for (@Parallel int i = 0; i < a.length; i++) {
                    int partner = i ^ gap;
                    if (partner > i && (a[i] > a[partner]) == ((i & run) == 0)) {
                        float held = a[i];
                        a[i] = a[partner];
                        a[partner] = held;
                    }
                }
            }
        }
    }

    @Test
    void aFourierTransformWorksInPlace() {
        assertSameAsJvm(1 << 12, grids -> transform(grids.a, grids.b, grids.c));
    }

    private static void transform(float[] re, float[] im, float[] roots) {
        int n = re.length;
        for (int length = 2; length <= n; length <<= 1) {
            for (@Parallel int start = 0; start < n; start += length) {
                for (int k = 0; k < length / 2; k++) {
                    int p = start + k;
                    int q = p + length / 2;
                    float cos = roots[2 * k * (n / length)];
                    float sin = roots[2 * k * (n / length) + 1];
                    float x = re[q] * cos - im[q] * sin;
                    float y = re[q] * sin + im[q] * cos;
                    re[q] = re[p] - x;
                    im[q] = im[p] - y;
                    re[p] += x;
                    im[p] += y;
                }
            }
        }
    }
}
