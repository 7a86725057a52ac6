package uk.ac.manchester.tornado.api.types.matrix;

/** The shape of a three-dimensional matrix. */
abstract class Matrix3DType {
    /** The extent of the first index. */
    protected final int ROWS;

    /** The extent of the second index. */
    protected final int COLUMNS;

    /** The extent of the third index. */
    protected final int DEPTH;

    Matrix3DType(int rowCount, int columnCount, int layerCount) {
        this.ROWS = rowCount;
        this.COLUMNS = columnCount;
        this.DEPTH = layerCount;
    }

    /** Returns the extent of the first index. */
    public int getNumRows() {
        return ROWS;
    }

    /** Returns the extent of the second index. */
    public int getNumColumns() {
        return COLUMNS;
    }

    /** Returns the extent of the third index. */
    public int getNumDepth() {
        return DEPTH;
    }

    /** Sets every element to zero. */
    public abstract void clear();
}
