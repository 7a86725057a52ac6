package dev.updraft.device;

import static dev.updraft.device.Oracle.assertSameAsJvm;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.IntUnaryOperator;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.types.vectors.Int4;
import uk.ac.manchester.tornado.api.types.vectors.Int8;

/** Objects that a kernel creates behave as on the JVM, although none exists on the device. */
@SuppressWarnings({"ReferenceEquality", "BoxedPrimitiveEquality", "EnumOrdinal", "CompareToZero"
}) // These are under test.
final class ObjectsTest {
    static final class Cell implements Cloneable {
        int value;

        @Nullable
        Cell next;

        Cell(int value) {
            this.value = value;
        }

        @Override
        public Cell clone() {
            try {
                return (Cell) super.clone();
            } catch (CloneNotSupportedException e) {
                throw new AssertionError(e);
            }
        }
    }

    record Point(int x, int y) {}

    record Line(Point from, Point to, float weight) {}

    sealed interface Term permits Constant, Sum, Suit {}

    record Constant(int value) implements Term {}

    record Sum(Term left, Term right) implements Term {}

    enum Suit implements Term {
        CLUBS,
        HEARTS {
            @Override
            int score(int rank) {
                return 2 * rank;
            }
        },
        SPADES;

        int score(int rank) {
            return rank + ordinal();
        }
    }

    interface Sized {
        int size();

        default int doubled() {
            return 2 * size();
        }
    }

    interface Padded extends Sized {
        @Override
        default int doubled() {
            return Sized.super.doubled() + 1;
        }
    }

    record Box(int size) implements Sized, Padded {}

    @Test
    void aChangeThroughOneOfTwoAliasesShowsThroughTheOther() {
        assertSameAsJvm(x -> {
            Cell a = new Cell(1);
            Cell b = new Cell(2);
            Cell chosen = x % 3 == 0 ? a : x % 3 == 1 ? b : new Cell(3);
            chosen.value += x;
            a.value *= 2;
            return a.value * 1000 + b.value * 7 + chosen.value + (chosen == b ? 1 << 20 : 0);
        });
    }

    @Test
    void aLoopMayMoveAReferenceBetweenMutableObjects() {
        assertSameAsJvm(x -> {
            Cell a = new Cell(1);
            Cell b = new Cell(2);
            Cell current = a;
            for (int k = 0; k < x % 13; k++) {
                current.value += k;
                current = current.value % 3 == 0 ? a : b;
            }
            return a.value * 1000 + b.value + (current == a ? 1 << 20 : 0);
        });
    }

    @Test
    void aLoopMaySwapAndReplaceMutableObjects() {
        assertSameAsJvm(x -> {
            Cell best = new Cell(0);
            Cell other = new Cell(5);
            for (int k = 0; k < x % 11; k++) {
                Cell candidate = new Cell(x * k % 17);
                if (candidate.value > best.value) {
                    best = candidate;
                }
                candidate.value++;
                Cell swapped = other;
                other = best;
                best = swapped;
            }
            return best.value * 100 + other.value;
        });
    }

    @Test
    void aLoopMayKeepEarlierVectors() {
        assertSameAsJvm(x -> {
            Int4 current = new Int4(x, 1, 2, 3);
            Int4 previous = current;
            for (int k = 0; k < x % 7; k++) {
                Int4 next = k == 3 ? current : Int4.add(current, previous);
                previous = current;
                current = next;
            }
            return current.get(x % 4) * 31 + previous.getW();
        });
    }

    @Test
    void aWideVectorMayBeCarriedAndIndexed() {
        assertSameAsJvm(x -> {
            Int8 sum = new Int8();
            for (int k = 0; k < x % 9; k++) {
                Int8 term = new Int8();
                term.set(k % 8, x + k);
                sum = Int8.add(sum, term);
            }
            return sum.get(x % 8);
        });
    }

    @Test
    void linkedObjectsMayFormACycle() {
        assertSameAsJvm(x -> {
            Cell first = new Cell(1);
            Cell second = new Cell(10);
            first.next = second;
            second.next = x % 2 == 0 ? first : null;
            int steps = 0;
            for (Cell cell = first; cell != null && steps < x % 9; cell = cell.next) {
                cell.value += ++steps;
            }
            return first.value * 100 + second.clone().value;
        });
    }

    @Test
    void anArrayMayHoldMutableObjects() {
        assertSameAsJvm(x -> {
            Cell[] cells = new Cell[5];
            for (int k = 0; k < cells.length; k++) {
                cells[k] = new Cell(k);
            }
            cells[x % 5] = cells[x % 3];
            for (int k = 0; k < x; k++) {
                cells[k * x % 5].value += k;
            }
            int hash = 0;
            for (Cell cell : cells) {
                hash = hash * 31 + cell.value;
            }
            return hash;
        });
    }

    @Test
    void anArrayOfRecordsMayServeAsAStack() {
        assertSameAsJvm(x -> {
            Point[] stack = new Point[8];
            int size = 0;
            int area = 0;
            stack[size++] = new Point(0, x % 16);
            while (size > 0) {
                Point span = stack[--size];
                int middle = (span.x + span.y) / 2;
                if (span.y - span.x < 2) {
                    area += span.x * span.y;
                } else {
                    stack[size++] = new Point(span.x, middle);
                    stack[size++] = new Point(middle, span.y);
                }
            }
            return area;
        });
    }

    @Test
    void localArraysMayHaveSeveralDimensionsAndRaggedRows() {
        assertSameAsJvm(x -> {
            int[][] grid = new int[6][20];
            long[][] triangle = new long[5][];
            for (int row = 0; row < triangle.length; row++) {
                triangle[row] = new long[row + 1];
                triangle[row][x % (row + 1)] = x;
            }
            for (int k = 0; k < x; k++) {
                grid[k % 6][k * x % 20] += k;
            }
            return grid[x % 6][x % 20] + (int) triangle[x % 5][0] + triangle[x % 5].length;
        });
    }

    @Test
    void theRowsOfALargeMatrixMayBeChosenSwappedAndCompared() {
        assertSameAsJvm(x -> {
            short[][] table = new short[300][3];
            short[] kept = table[x];
            for (int row = 1; row <= x; row++) {
                table[row][row % 3] = (short) (table[row - 1][(row - 1) % 3] + row);
            }
            table[x] = table[x / 2];
            table[x / 2][0]++;
            return kept[x % 3] + table[x][0] + (kept == table[x] ? 1 << 20 : 0);
        });
    }

    @Test
    void anArraysLengthMayVaryUpToABound() {
        int period = Integer.parseInt("7");
        assertSameAsJvm(x -> {
            try {
                int[] digits = new int[x % period - 1];
                long[] other = new long[x % 2 == 0 ? 3 : Math.min(x, 40)];
                digits[x % 4] = x;
                other[other.length - 1] = digits.clone()[digits.length / 2];
                int[] chosen = x % 3 == 0 ? digits : new int[(x & 3) + 1];
                return chosen.length + 10 * (int) other[2 % other.length] + (chosen == digits ? 1 << 20 : 0);
            } catch (NegativeArraySizeException e) {
                return -1;
            } catch (ArrayIndexOutOfBoundsException e) {
                return -2;
            }
        });
    }

    @Test
    void anArrayMayOutliveTheTripThatCreatedIt() {
        assertSameAsJvm(x -> {
            int[] row = new int[20];
            row[0] = 1;
            for (int k = 0; k < x % 19; k++) {
                int[] next = new int[20];
                for (int j = 0; j < next.length; j++) {
                    next[j] = row[j] + (j > 0 ? row[j - 1] : 0);
                }
                row = next;
            }
            return row[x % 7];
        });
    }

    @Test
    void recordsHaveTheirGeneratedMethods() {
        assertSameAsJvm(x -> {
            Line a = new Line(new Point(x % 3, 1), new Point(2, x % 2), x % 5 == 0 ? Float.NaN : -0f);
            Object b = x % 7 == 0 ? a.to : new Line(new Point(0, 1), new Point(2, 0), x % 4 == 0 ? Float.NaN : 0f);
            return a.hashCode() * 4 + (a.equals(b) ? 1 : 0) + (Objects.equals(b, new Point(2, 1)) ? 2 : 0);
        });
    }

    private static int evaluate(@Nullable Term term) {
        return switch (term) {
            case null -> -1;
            case Constant(int value) when value > 100 -> 100;
            case Constant(int value) -> value;
            case Sum(Constant(int a), Constant(int b)) -> a + b + 1;
            case Sum(Term left, Term right) -> evaluate(left) + evaluate(right);
            case Suit suit -> suit.score(3);
        };
    }

    @Test
    void recordPatternsNest() {
        assertSameAsJvm(x -> {
            Term leaf = x % 2 == 0 ? new Constant(x) : Suit.values()[x % 3];
            return evaluate(x % 5 == 0 ? null : x % 5 == 1 ? leaf : new Sum(new Sum(leaf, new Constant(1)), leaf));
        });
    }

    @Test
    void enumsHaveValuesBodiesAndPatternSwitches() {
        assertSameAsJvm(x -> {
            int total = 0;
            for (Suit suit : Suit.values()) {
                total += suit.score(x) * suit.compareTo(Suit.HEARTS);
            }
            Suit chosen = x % 4 == 3 ? null : Suit.values()[x % 4];
            return total
                    + switch (chosen) {
                        case null -> 1;
                        case CLUBS -> 2;
                        case Suit suit when x > 50 -> suit.name().length();
                        case Suit suit -> suit.ordinal() + 10;
                    };
        });
    }

    @Test
    void stringsCanBeSwitchedOnAndIndexed() {
        String mode = "cube".repeat(Integer.parseInt("1"));
        assertSameAsJvm(x -> {
            int digit = "0123456789abcdef".charAt(x & 15);
            return switch (x % 2 == 0 ? mode : x % 3 == 0 ? "square" : "other") {
                case "square" -> digit * digit;
                case "cube" -> digit * digit * digit;
                default -> mode.length();
            };
        });
    }

    @Test
    void boxesAreTheSameWhereTheJdkCachesThem() {
        assertSameAsJvm(x -> {
            Integer a = x;
            Integer b = x;
            Object any = x % 3 == 0 ? (Object) 2.5 : x % 3 == 1 ? (Object) (long) x : (Object) 'c';
            int kind = switch (any) {
                case Number number -> number.intValue();
                case Character letter -> letter;
                default -> 0;
            };
            return (x < 128 && a == b ? 1 : 0) + (a.equals(b) ? 2 : 0) + 4 * kind + any.hashCode();
        });
    }

    @Test
    void theMostSpecificDefaultMethodIsChosen() {
        assertSameAsJvm(x -> {
            Sized sized = x % 2 == 0 ? new Box(x) : () -> x + 1;
            return sized.doubled();
        });
    }

    @Test
    void lambdasComposeAndAdapt() {
        IntUnaryOperator increment = x -> x + 1;
        IntUnaryOperator fromHost = increment.andThen(Integer::bitCount).compose(increment);
        BiFunction<Integer, Integer, Point> constructor = Point::new;
        assertSameAsJvm(x -> {
            Function<Point, Integer> getter = x % 2 == 0 ? Point::x : Point::y;
            ToLongFunction<Integer> widening = Integer::intValue;
            Supplier<Integer> bound = constructor.apply(x, 7)::x;
            Comparator<Point> order = Comparator.comparingInt(Point::y).thenComparing(getter);
            return fromHost.applyAsInt(x)
                    + getter.andThen(n -> n * 3).apply(new Point(x, 2))
                    + (int) widening.applyAsLong(bound.get())
                    + order.compare(new Point(x, x % 3), new Point(50, 1));
        });
    }

    @Test
    void smallCollectionsOfTheJdkWork() {
        List<Integer> fromHost = List.of(3, 1, 4, 1, 5);
        assertSameAsJvm(x -> {
            List<Point> points = new ArrayList<>();
            points.add(new Point(x, 1));
            points.add(new Point(2, x));
            int sum = Optional.of(x).filter(n -> n % 3 == 0).map(n -> n * 2).orElse(-1);
            for (int weight : fromHost) {
                sum += weight * points.get(x % 2).y;
            }
            return sum;
        });
    }
}
