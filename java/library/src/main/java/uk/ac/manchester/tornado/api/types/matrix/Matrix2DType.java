package uk.ac.manchester.tornado.api.types.matrix;

/** The shape of a two-dimensional matrix. */
abstract class Matrix2DType {
    /** The number of rows. */
    protected final int ROWS;

    /** The number of columns. */
    protected final int COLUMNS;

    Matrix2DType(int rowCount, int columnCount) {
        this.ROWS = rowCount;
        this.COLUMNS = columnCount;
    }

    /** Returns the number of rows. */
    public int getNumRows() {
        return ROWS;
    }

    /** Returns the number of columns. */
    public int getNumColumns() {
        return COLUMNS;
    }

    /** Returns the flat index just past a row that starts at {@code first}. */
    public int getFinalIndexOfRange(int first) {
        return first + COLUMNS;
    }

    /** Sets every element to zero. */
    public abstract void clear();
}
