package uk.ac.manchester.tornado.api.types.matrix;

/** An 8 by 8 tile, for the {@code simdgroupMatrix} operations of a kernel context. */
public final class Matrix8x8Float {
    /** This class. */
    public static final Class<Matrix8x8Float> TYPE = Matrix8x8Float.class;

    private static final int SIZE = 8;

    /** The elements, row by row. */
    public final float[] values = new float[SIZE * SIZE];

    /** Creates a tile of zeros. */
    public Matrix8x8Float() {}

    /** Returns the element at {@code (row, column)}. */
    public float get(int row, int column) {
        return values[row * SIZE + column];
    }

    /** Stores {@code value} at {@code (row, column)}. */
    public void set(int row, int column, float value) {
        values[row * SIZE + column] = value;
    }
}
