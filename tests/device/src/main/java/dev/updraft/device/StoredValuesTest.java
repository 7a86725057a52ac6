package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Kernels store enum constants, boxes and records in the arrays and fields that they are given. */
final class StoredValuesTest {
    private static final int COUNT = 300;

    enum Cell {
        DEAD,
        ALIVE,
        DYING
    }

    record Vec(float x, double y) {
        Vec plus(Vec other) {
            return new Vec(x + other.x, y + other.y);
        }
    }

    sealed interface Hit {}

    record Miss() implements Hit {}

    record Touch(Vec where, Cell what, long when) implements Hit {}

    static final class Body {
        Vec position;
        Vec velocity = new Vec(1, 0.5);
        Cell state = Cell.ALIVE;

        Body(int start) {
            position = new Vec(start, -start);
        }

        void step() {
            position = position.plus(velocity);
            state = position.x() % 3 == 0 ? Cell.DYING : state;
        }

        @Override
        public String toString() {
            return position + " " + state;
        }
    }

    @Test
    void anAutomatonOfEnums() {
        assertSameAsJvm(() -> new Cell[][] {cells(), cells()}, grids -> {
            Cell[] from = grids[0];
            Cell[] to = grids[1];
            for (@Parallel int i = 1; i < COUNT; i++) {
                to[i] = switch (from[i]) {
                    case ALIVE -> Cell.DYING;
                    case DYING -> null;
                    case DEAD -> from[i - 1];
                };
            }
        });
    }

    private static Cell[] cells() {
        return IntStream.range(0, COUNT)
                .mapToObj(i -> Cell.values()[i * i % 7 % 3])
                .toArray(Cell[]::new);
    }

    @Test
    void resultsOfASealedType() {
        assertSameAsJvm(() -> new Hit[COUNT], hits -> {
            for (@Parallel int i = 0; i < COUNT; i++) {
                hits[i] = i % 3 == 0
                        ? new Miss()
                        : new Touch(i % 2 == 0 ? null : new Vec(i, i), Cell.DEAD, (long) i << 33);
            }
        });
    }

    @Test
    void theRecordsAndEnumsInMutableObjects() {
        assertSameAsJvm(() -> IntStream.range(0, COUNT).mapToObj(Body::new).toArray(Body[]::new), bodies -> {
            for (@Parallel int i = 0; i < COUNT; i++) {
                bodies[i].step();
                bodies[i].step();
            }
        });
    }

    @Test
    void theFieldsOfOneObject() {
        var body = new Body(2);
        Oracle.onDevice(body::step, body);
        assertEquals(new Vec(3, -1.5), body.position);
        assertSame(Cell.DYING, body.state);
    }

    @Test
    void boxesComeFromValueOf() {
        var flags = new Boolean[2];
        var numbers = new Long[2];
        Oracle.onDevice(
                () -> {
                    flags[1] = true;
                    numbers[0] = -1L << 40;
                },
                flags,
                numbers);
        assertSame(true, flags[1]);
        assertArrayEquals(new Long[] {-1L << 40, null}, numbers);
    }

    private static <T> void assertSameAsJvm(Supplier<T[]> create, Consumer<T[]> kernel) {
        T[] expected = create.get();
        T[] actual = create.get();
        kernel.accept(expected);
        Oracle.onDevice(() -> kernel.accept(actual), (Object) actual);
        assertEquals(Arrays.deepToString(expected), Arrays.deepToString(actual));
    }
}
