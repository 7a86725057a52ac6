package dev.updraft.libraries;

import dev.updraft.engine.Routine;
import java.util.List;
import uk.ac.manchester.tornado.api.types.FP8;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.BFloat16Array;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/**
 * The matrices on one side of a batch of products.
 *
 * @param array floats, halves, bfloat16, or bytes in the format E4M3
 * @param layout where their elements are
 */
public record Operand(TornadoNativeArray array, Layout layout) {
    /** In the order of the numbers by which the CUDA runtime knows them. */
    private static final List<Class<?>> FORMATS =
            List.of(FloatArray.class, HalfFloatArray.class, BFloat16Array.class, ByteArray.class);

    /** Where an element is in its array. Each kind is a class, so that a kernel knows which elements are neighbours. */
    public sealed interface Layout {
        /** Returns the index of an element of one matrix of the batch. */
        int index(int item, int row, int column);
    }

    private record ByColumns(int leading, int stride) implements Layout {
        @Override
        public int index(int item, int row, int column) {
            return item * stride + column * leading + row;
        }
    }

    private record ByRows(int leading, int stride) implements Layout {
        @Override
        public int index(int item, int row, int column) {
            return item * stride + row * leading + column;
        }
    }

    private record Vector(int first, int increment) implements Layout {
        @Override
        public int index(int item, int row, int column) {
            return first + row * increment;
        }
    }

    /**
     * The shape of a batch's matrices, after any transposition.
     *
     * @param count the number of matrices
     * @param rows of each
     * @param columns of each
     */
    public record Shape(int count, int rows, int columns) {
        /** Throws if a size is negative. */
        public Shape {
            if (count < 0 || rows < 0 || columns < 0) {
                throw new IllegalArgumentException(
                        "A product has a negative size: " + count + " matrices of " + rows + " by " + columns);
            }
        }
    }

    /** Matrices that are stored column after column, and enter a product after a {@code CuBlasOperation}. */
    public static Operand matrices(
            String name, TornadoNativeArray array, int operation, Shape shape, int leading, long stride) {
        if (operation < 0 || operation > 2) {
            throw new IllegalArgumentException("There is no CuBlasOperation " + operation);
        }
        int height = operation == 0 ? shape.rows : shape.columns;
        int width = operation == 0 ? shape.columns : shape.rows;
        Sizes.requireAtLeast("The leading dimension of " + name, leading, Math.max(height, 1));
        Sizes.requireAtLeast("The stride of " + name, stride, 0);
        int step = shape.count > 1 ? Math.clamp(stride, 0, Integer.MAX_VALUE) : 0;
        long end = (shape.count - 1L) * step + (width - 1L) * leading + height;
        Sizes.requireRoom(name, array, shape.count == 0 || height == 0 || width == 0 ? 0 : end);
        return new Operand(array, operation == 0 ? new ByColumns(leading, step) : new ByRows(leading, step));
    }

    /** A column vector. With a negative increment it runs backwards from the end. */
    public static Operand vector(String name, TornadoNativeArray array, int length, int increment) {
        if (increment == 0) {
            throw new IllegalArgumentException("The increment of " + name + " must not be zero");
        }
        Sizes.requireRoom(name, array, length == 0 ? 0 : (length - 1L) * Math.abs((long) increment) + 1);
        return new Operand(array, new Vector(increment < 0 ? (1 - length) * increment : 0, increment));
    }

    float get(int item, int row, int column) {
        int index = layout.index(item, row, column);
        if (array instanceof FloatArray floats) {
            return floats.get(index);
        } else if (array instanceof HalfFloatArray halves) {
            return halves.get(index).getFloat32();
        } else if (array instanceof BFloat16Array brains) {
            return brains.getFloat(index);
        }
        return FP8.e4m3ToFloat(((ByteArray) array).get(index));
    }

    void set(int item, int row, int column, float value) {
        int index = layout.index(item, row, column);
        if (array instanceof FloatArray floats) {
            floats.set(index, value);
        } else if (array instanceof HalfFloatArray halves) {
            halves.set(index, new HalfFloat(value));
        } else {
            ((BFloat16Array) array).setFloat(index, value);
        }
    }

    /** Adds what a library needs to know of matrices that it calls {@code name}. */
    Routine describe(Routine routine, String name) {
        Routine typed = routine.with(name + ".format", FORMATS.indexOf(array.getClass()))
                .with(name + ".transposed", layout instanceof ByRows);
        return switch (layout) {
            case ByColumns(int leading, int stride) ->
                typed.with(name + ".leading", leading).with(name + ".stride", stride);
            case ByRows(int leading, int stride) ->
                typed.with(name + ".leading", leading).with(name + ".stride", stride);
            case Vector _ -> throw new IllegalStateException("A library's product of matrices takes no vector");
        };
    }
}
