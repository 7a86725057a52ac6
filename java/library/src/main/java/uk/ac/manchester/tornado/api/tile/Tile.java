package uk.ac.manchester.tornado.api.tile;

import static uk.ac.manchester.tornado.api.tile.Triple.require;

import java.util.Objects;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;

/** An immutable block of numbers, of rank 1, 2 or 3. */
public final class Tile {
    final DType type;
    final Triple shape;

    /** The elements in row-major order: {@code double[]}, {@code int[]} or {@code float[]}. */
    private final Object values;

    /** Gives the element at each position. */
    interface Source {
        Scalar at(int plane, int row, int column);
    }

    private Tile(DType type, Triple shape, Object values) {
        this.type = type;
        this.shape = shape;
        this.values = values;
    }

    private static Tile blank(DType type, Triple shape) {
        require(shape.plane() > 0 && shape.row() > 0 && shape.column() > 0, "A tile's sizes must be positive");
        int count = shape.count();
        Object values = type == DType.F64 ? new double[count] : type.isInteger() ? new int[count] : new float[count];
        return new Tile(type, shape, values);
    }

    static Tile of(DType type, Triple shape, Source source) {
        Tile tile = blank(type, shape);
        shape.forEach(
                (p, r, c) -> tile.set(shape.indexOf(p, r, c), source.at(p, r, c).to(type)));
        return tile;
    }

    /** Returns the type of the elements. */
    public DType getDType() {
        return type;
    }

    /** Returns the number of axes. */
    public int getRank() {
        return shape.rank();
    }

    /** Returns the size along an axis. */
    public int getDimension(int axis) {
        return shape.along(axis);
    }

    /** Returns an element, given its index along each axis, or one index that counts in row-major order. */
    public double getElement(int... indices) {
        require(indices.length == 1 || indices.length == shape.rank(), "Give one index, or one for each axis");
        int index = 0;
        for (int axis = 0; axis < indices.length; axis++) {
            int size = indices.length == 1 ? shape.count() : shape.along(axis);
            index = index * size + Objects.checkIndex(indices[axis], size);
        }
        return get(index).to(DType.F64).wide();
    }

    Scalar at(int plane, int row, int column) {
        return get(shape.indexOf(plane, row, column));
    }

    private Scalar get(int index) {
        if (type == DType.F64) {
            return new Scalar(type, 0, ((double[]) values)[index], 0);
        }
        return type.isInteger()
                ? new Scalar(type, 0, 0, ((int[]) values)[index])
                : new Scalar(type, ((float[]) values)[index], 0, 0);
    }

    private void set(int index, Scalar value) {
        if (type == DType.F64) {
            ((double[]) values)[index] = value.wide();
        } else if (type.isInteger()) {
            ((int[]) values)[index] = value.whole();
        } else {
            ((float[]) values)[index] = value.single();
        }
    }

    Tile reshaped(Triple other) {
        require(other.count() == shape.count(), "A reshaped tile must keep its number of elements");
        return new Tile(type, other, values);
    }

    Tile part(Triple sizes, Triple block) {
        int plane = sizes.plane() * Objects.checkIndex(block.plane(), shape.plane() / sizes.plane());
        int row = sizes.row() * Objects.checkIndex(block.row(), shape.row() / sizes.row());
        int column = sizes.column() * Objects.checkIndex(block.column(), shape.column() / sizes.column());
        return of(type, sizes, (p, r, c) -> at(plane + p, row + r, column + c));
    }

    Tile followedBy(Tile other, int axis) {
        requireTypeOf(other);
        require(shape.with(axis, 1).hasSizesOf(other.shape.with(axis, 1)), "The tiles must agree along the other axis");
        int first = shape.along(axis);
        Tile both = blank(type, shape.with(axis, first + other.shape.along(axis)));
        int skipped = shape.isLast(axis) ? first : shape.count();
        shape.forEach((p, r, c) -> both.set(both.shape.indexOf(p, r, c), at(p, r, c)));
        other.shape.forEach((p, r, c) -> both.set(skipped + both.shape.indexOf(p, r, c), other.at(p, r, c)));
        return both;
    }

    /** Returns a matrix product, whose sums start from the elements of {@code start}. */
    Tile times(Tile other, DType result, Source start) {
        requireTypeOf(other);
        require(getRank() == 2 && other.getRank() == 2, "A product takes tiles of rank 2. Reshape them first");
        require(shape.column() == other.shape.row(), "The first tile needs as many columns as the second has rows");
        require(type.isInteger() == result.isInteger(), "Only products of integers have sums of integers");
        DType wide = result.widened();
        return of(result, Triple.shape(shape.row(), other.shape.column()), (p, r, c) -> {
            Scalar sum = start.at(0, r, c).to(wide);
            for (int k = 0; k < shape.column(); k++) {
                sum = Arithmetic.fma(at(0, r, k).to(wide), other.at(0, k, c).to(wide), sum);
            }
            return sum;
        });
    }

    Tile map(DType result, UnaryOperator<Scalar> operation) {
        return of(result, shape, (p, r, c) -> operation.apply(at(p, r, c)));
    }

    Tile zip(DType result, Tile other, BinaryOperator<Scalar> operation) {
        requireTypeOf(other);
        return of(result, shape.joinedWith(other.shape), (p, r, c) -> operation.apply(at(p, r, c), other.at(p, r, c)));
    }

    void requireTypeOf(Tile other) {
        require(type == other.type, "The tiles must have the same type of element. Cast one of them");
    }

    /** Combines the elements along an axis in order, and leaves that axis with size 1. */
    Tile reduce(int axis, BinaryOperator<Scalar> operation) {
        boolean isLast = shape.isLast(axis);
        return of(type, shape.with(axis, 1), (p, r, c) -> {
            Scalar total = at(0, r, c).to(type.widened());
            for (int k = 1; k < shape.along(axis); k++) {
                total = operation.apply(total, (isLast ? at(0, r, k) : at(0, k, c)).to(type.widened()));
            }
            return total;
        });
    }

    /** Like {@link #reduce}, but keeps every running total. */
    Tile scan(int axis, BinaryOperator<Scalar> operation) {
        Tile totals = blank(type, shape);
        int step = shape.isLast(axis) ? 1 : shape.column();
        shape.with(axis, 1).forEach((p, r, c) -> {
            int first = shape.indexOf(0, r, c);
            Scalar total = get(first).to(type.widened());
            totals.set(first, get(first));
            for (int k = 1; k < shape.along(axis); k++) {
                total = operation.apply(total, get(first + k * step).to(type.widened()));
                totals.set(first + k * step, total.to(type));
            }
        });
        return totals;
    }
}
