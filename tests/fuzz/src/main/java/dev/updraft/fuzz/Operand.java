package dev.updraft.fuzz;

import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/** An array that a program takes. It is just long enough for what the program {@link #needs}. */
final class Operand {
    /** What an array holds at first. */
    enum Contents {
        /** Numbers of moderate size, so that long sums stay finite. */
        TAME,
        /** Small numbers, extremes and random bits. */
        WILD,
        /** Whole numbers from 0 to 7, which serve as indices and add exactly. */
        SMALL,
        /** Rising whole numbers, each at most four times its index, as a sparse matrix's row offsets are. */
        OFFSETS
    }

    private static final List<Long> EXTREME_INTEGERS = List.of(
            0L,
            -1L,
            (long) Integer.MIN_VALUE,
            (long) Integer.MAX_VALUE,
            Long.MIN_VALUE,
            Long.MAX_VALUE,
            1L << 32,
            (1L << 24) + 1);
    private static final List<Double> EXTREME_REALS = List.of(
            0.0,
            -0.0,
            Double.NaN,
            Double.POSITIVE_INFINITY,
            Double.NEGATIVE_INFINITY,
            1e-40,
            -1e-310,
            0.5,
            -2.5,
            2147483648.0,
            3e38,
            -1e19);

    final String name;
    final Element element;
    final boolean onHeap;
    final boolean reduces;
    private final Contents contents;
    private final List<ToIntFunction<Sizes>> lengths = new ArrayList<>();
    private int shortfall;
    private @Nullable Operand original;

    Operand(String name, Element element, boolean onHeap, boolean reduces, Contents contents) {
        this.name = name;
        this.element = element;
        this.onHeap = onHeap;
        this.reduces = reduces;
        this.contents = contents;
    }

    Operand needs(ToIntFunction<Sizes> length) {
        owner().lengths.add(length);
        return this;
    }

    /** A second parameter, for which the same array is passed. */
    Operand alias(String otherName) {
        var alias = new Operand(otherName, element, onHeap, reduces, contents);
        alias.original = this;
        return alias;
    }

    /** The operand that owns the array. */
    Operand owner() {
        return original == null ? this : original;
    }

    /** Makes the array one element too short. */
    void shorten() {
        shortfall = 1;
    }

    int length(Sizes sizes) {
        if (original != null) {
            return original.length(sizes);
        }
        return Math.max(
                1,
                lengths.stream()
                                .mapToInt(length -> length.applyAsInt(sizes))
                                .max()
                                .orElse(1)
                        - shortfall);
    }

    String type() {
        return element.arrayType(onHeap);
    }

    String get(String index) {
        return onHeap ? name + "[" + index + "]" : name + ".get(" + index + ")";
    }

    /** A statement that stores {@code value}, of any numeric type. */
    String set(String index, String value) {
        String cast = "(" + element.keyword() + ") (" + value + ")";
        return (onHeap ? name + "[" + index + "] = " + cast : name + ".set(" + index + ", " + cast + ")") + ";\n";
    }

    /** A new array, always with the same contents. */
    Object create(Sizes sizes) throws ReflectiveOperationException {
        var random = new SplittableRandom(owner().name.hashCode());
        var numbers = new Number[length(sizes)];
        for (int i = 0; i < numbers.length; i++) {
            numbers[i] = switch (contents) {
                case TAME -> random.nextDouble(-1, 1) * (element.isReal() ? 2 : 100);
                case WILD -> wild(random);
                case SMALL -> random.nextInt(8);
                case OFFSETS -> i == 0 ? 0 : numbers[i - 1].intValue() + random.nextInt(5);
            };
        }
        return element.array(numbers, onHeap);
    }

    private Number wild(SplittableRandom random) {
        List<? extends Number> extremes = element.isReal() ? EXTREME_REALS : EXTREME_INTEGERS;
        return switch (random.nextInt(5)) {
            case 0 -> extremes.get(random.nextInt(extremes.size()));
            case 1 -> element.isReal() ? (Number) Float.intBitsToFloat(random.nextInt()) : (Number) random.nextLong();
            default -> random.nextDouble(-10, 20);
        };
    }
}
