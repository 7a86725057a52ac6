package uk.ac.manchester.tornado.api.tile;

/**
 * A shape or a position of rank 1, 2 or 3. The axes that a lower rank lacks are the leading ones. They are 1 in a shape,
 * and 0 in a position.
 */
record Triple(int rank, int plane, int row, int column) {
    /** What is done at each position of a shape. */
    interface Visitor {
        void visit(int plane, int row, int column);
    }

    static Triple shape(int... sizes) {
        return padded(1, sizes);
    }

    static Triple position(int... indices) {
        return padded(0, indices);
    }

    private static Triple padded(int unused, int[] given) {
        int rank = given.length;
        return new Triple(rank, rank > 2 ? given[0] : unused, rank > 1 ? given[rank - 2] : unused, given[rank - 1]);
    }

    int along(int axis) {
        return isLast(axis) ? column : axis == rank - 2 ? row : plane;
    }

    boolean isLast(int axis) {
        require(axis >= 0 && axis < rank, "The axis must be at least 0 and less than the rank");
        return axis == rank - 1;
    }

    /** Returns this shape, of rank 1 or 2, with another size along one axis. */
    Triple with(int axis, int size) {
        require(rank < 3, "This operation takes tiles of rank 1 or 2. Reshape the tile first");
        return isLast(axis) ? new Triple(rank, 1, row, size) : new Triple(rank, 1, size, column);
    }

    int count() {
        return plane * row * column;
    }

    /** Returns where an element lies in row-major order. Along an axis of size 1, every index means the one element. */
    int indexOf(int p, int r, int c) {
        return ((plane == 1 ? 0 : p) * row + (row == 1 ? 0 : r)) * column + (column == 1 ? 0 : c);
    }

    boolean hasSizesOf(Triple other) {
        return plane == other.plane && row == other.row && column == other.column;
    }

    /** Returns the shape to which both stretch. */
    Triple joinedWith(Triple other) {
        return new Triple(
                Math.max(rank, other.rank),
                joined(plane, other.plane),
                joined(row, other.row),
                joined(column, other.column));
    }

    private static int joined(int a, int b) {
        require(a == b || a == 1 || b == 1, "The tiles' sizes along each axis must be equal, or one must be 1");
        return a == 1 ? b : a;
    }

    void forEach(Visitor visitor) {
        for (int p = 0; p < plane; p++) {
            for (int r = 0; r < row; r++) {
                for (int c = 0; c < column; c++) {
                    visitor.visit(p, r, c);
                }
            }
        }
    }

    static void require(boolean holds, String message) {
        if (!holds) {
            throw new IllegalArgumentException(message);
        }
    }
}
