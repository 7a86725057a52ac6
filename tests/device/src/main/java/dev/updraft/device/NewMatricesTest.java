package dev.updraft.device;

import static dev.updraft.device.Oracle.assertBailsOut;
import static dev.updraft.device.Oracle.assertFillsLikeJvm;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import dev.updraft.Updraft;
import java.util.Arrays;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Large arrays of arrays that a task creates. */
final class NewMatricesTest {
    private static final int ROWS = 1100;

    private final int[][] given = IntStream.range(0, ROWS)
            .mapToObj(i -> IntStream.range(0, 20).map(j -> i * j % 17).toArray())
            .toArray(int[][]::new);

    private static void assertSameArrays(Supplier<Object[]> task) {
        assertArrayEquals(task.get(), Updraft.call(task));
    }

    private static int[][] spread(int[][] from) {
        int[][] to = new int[from.length][from[0].length];
        for (@Parallel int i = 1; i < from.length; i++) {
            for (int j = 0; j < from[i].length; j++) {
                to[i][j] = from[i - 1][j] + 3 * from[i][j];
            }
        }
        return to;
    }

    @Test
    void aLoopGoesOnFromAnArgumentWithNewMatrices() {
        for (int steps : new int[] {0, 1, 1030}) {
            assertSameArrays(() -> {
                int[][] now = given;
                for (int step = 0; step < steps; step++) {
                    now = spread(now);
                }
                return now;
            });
        }
    }

    @Test
    @SuppressWarnings("ReferenceEquality") // The identity of planes is tested too.
    void aBlockOfThreeDimensions() {
        Supplier<Object[]> task = () -> {
            long[][][] block = new long[30][7][20];
            for (@Parallel int i = 0; i < block.length; i++) {
                for (int j = 0; j < block[i].length; j++) {
                    for (int k = 0; k < block[i][j].length; k++) {
                        block[i][j][k] = ((long) given[i][k] << 33) + j + (block[i] == block[j] ? 100 : 0);
                    }
                }
            }
            return new Object[] {block, block[given[1][3]], block[5][6]};
        };
        Object[] parts = Updraft.call(task);
        assertArrayEquals(task.get(), parts);
        assertSame(((long[][][]) parts[0])[3], parts[1]);
        assertSame(((long[][][]) parts[0])[5][6], parts[2]);
    }

    @Test
    void aMatrixIsGivenItsRowsOneByOne() {
        assertSameArrays(() -> Arrays.stream(given)
                .map(row -> new double[] {row[1], row[2] / 2.0})
                .toArray(double[][]::new));
        assertFillsLikeJvm(ROWS, out -> {
            int[][] copy = new int[given.length][];
            for (int i = 0; i < copy.length; i++) {
                int[] row = given[i].clone();
                copy[i] = row;
                row[1] += i;
                copy[i][2] += row[1];
            }
            Arrays.setAll(out, i -> copy[i][1] * 1000L + copy[ROWS - 1 - i][2]);
        });
    }

    private static void put(int[][] matrix, int index, int[] row) {
        matrix[index] = row;
    }

    @Test
    void aRowThatIsAlsoReachedAnotherWayStaysOneObject() {
        assertFillsLikeJvm(2, out -> {
            int[][] matrix = new int[70][];
            int[] row = given[3].clone();
            put(matrix, 9, row);
            row[0] = 5;
            out[0] = matrix[9][0];
            out[1] = matrix[8] == null ? 1 : 0;
        });
    }

    @Test
    void aMissingRowIsLeftToTheJvm() {
        int[] out = new int[1];
        assertBailsOut("it uses a row that a new matrix lacks", () -> {
            int[][] matrix = new int[ROWS][];
            matrix[given[1][1]] = given[3].clone();
            out[0] = matrix[given[1][2]] == null ? 1 : 0;
        });
    }

    @Test
    void eachGenerationGetsNewRows() {
        Oracle.assertFillsLikeJvm(70, out -> {
            long[][] rows = new long[70][20];
            for (int generation = 0; generation < out.length; generation++) {
                long[][] next = new long[70][];
                for (@Parallel int i = 0; i < 70; i++) {
                    long[] row = rows[(i * 3 + generation) % 70].clone();
                    row[i % 20] += i;
                    next[i] = row;
                }
                rows = next;
                out[generation] = rows[generation][generation % 20];
            }
        });
    }

    @Test
    void twoRowsOfALargeMatrixAreSwapped() {
        Oracle.assertFillsLikeJvm(1100, out -> {
            long[][] rows = new long[1100][3];
            for (int i = 0; i < out.length; i++) {
                rows[i][1] += i;
                long[] row = rows[i];
                rows[i] = rows[i * 7 % 1100];
                rows[i * 7 % 1100] = row;
            }
            for (int i = 0; i < out.length; i++) {
                out[i] = rows[i][1];
            }
        });
    }

    @Test
    void eachLevelHasABlockOfItsOwnSize() {
        Oracle.assertFillsLikeJvm(4, out -> {
            for (int level = 0; level < out.length; level++) {
                int[][][] counts = new int[1 << level][3][20];
                for (int i = 0; i < 100; i++) {
                    counts[(int) (i + out[0]) % counts.length][i % 3][i % 20] += i;
                }
                out[level] = counts[level][1][4];
            }
        });
    }
}
