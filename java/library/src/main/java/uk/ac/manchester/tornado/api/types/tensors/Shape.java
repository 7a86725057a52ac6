package uk.ac.manchester.tornado.api.types.tensors;

import java.util.Arrays;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The sizes of a tensor along its axes. */
public final class Shape {
    private final long[] dimensions;

    /** Creates a shape, whose last axis is the one along which elements are neighbours. */
    public Shape(long... dimensions) {
        this.dimensions = dimensions.clone();
        if (Arrays.stream(this.dimensions).anyMatch(size -> size < 0)) {
            throw new IllegalArgumentException("A shape cannot have a negative size: " + Arrays.toString(dimensions));
        }
    }

    /** Returns a copy of the sizes. */
    public long[] dimensions() {
        return dimensions.clone();
    }

    /** Returns the number of axes. */
    public int getRank() {
        return dimensions.length;
    }

    /** Returns the number of elements, or throws an {@link ArithmeticException} if an {@code int} cannot hold it. */
    public int getSize() {
        return Math.toIntExact(Arrays.stream(dimensions).reduce(1, Math::multiplyExact));
    }

    /** Returns text such as {@code [2,3]}. */
    public String toTensorFlowShapeString() {
        return Arrays.toString(dimensions).replace(" ", "");
    }

    /** Returns text such as <code>{dim_0: 2, dim_1: 3}</code>. */
    public String toONNXShapeString() {
        return IntStream.range(0, dimensions.length)
                .mapToObj(axis -> "dim_" + axis + ": " + dimensions[axis])
                .collect(Collectors.joining(", ", "{", "}"));
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Shape shape && Arrays.equals(dimensions, shape.dimensions);
    }

    @Override
    public int hashCode() {
        return Arrays.hashCode(dimensions);
    }

    @Override
    public String toString() {
        return "Shape{dimensions=" + Arrays.toString(dimensions) + "}";
    }
}
