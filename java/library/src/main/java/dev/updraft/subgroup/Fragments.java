package dev.updraft.subgroup;

import uk.ac.manchester.tornado.api.enums.MMAShape;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;

/**
 * A lane's share of the tiles of a matrix product. Lane {@code 4g + t} holds parts of rows {@code g} and {@code g + 8}
 * of A and of the result, and of column {@code g} of B. Operands are handled as little-endian words.
 */
public final class Fragments {
    /** The number of sums that a lane holds. */
    public static final int SUMS = 4;

    private static final int B_COLUMNS = 8;

    private Fragments() {}

    /** Returns the four words of A, from a row-major tile that starts at the word {@code first}. */
    public static int[] loadA(int[] tile, int wordsPerRow, int first) {
        int top = first + (Lanes.lane() >> 2) * wordsPerRow + (Lanes.lane() & 3);
        int bottom = top + 8 * wordsPerRow;
        return new int[] {tile[top], tile[bottom], tile[top + 4], tile[bottom + 4]};
    }

    /** Returns the two words of B, from a row-major tile of 16 by 8 cells of 16 bits that starts at the word {@code first}. */
    public static int[] loadB(int[] tile, int first) {
        int cell = firstCellOfB();
        int word = first + (cell >> 1);
        int shift = (cell & 1) * Short.SIZE;
        return new int[] {
            join(tile[word] >> shift, tile[word + 4] >> shift), join(tile[word + 32] >> shift, tile[word + 36] >> shift)
        };
    }

    /** Returns the halves of A, from a row-major matrix. Each half of the tile is laid out as the sums are. */
    public static HalfFloat[] gatherA(HalfFloatArray matrix, int row, int column, int stride) {
        HalfFloat[] halves = new HalfFloat[2 * SUMS];
        for (int i = 0; i < halves.length; i++) {
            halves[i] = matrix.get(place(i % SUMS, row, column + i / SUMS * 8, stride));
        }
        return halves;
    }

    /** Returns the halves of B, from a row-major matrix. */
    public static HalfFloat[] gatherB(HalfFloatArray matrix, int row, int column, int stride) {
        int first = (row + (Lanes.lane() & 3) * 2) * stride + column + (Lanes.lane() >> 2);
        return new HalfFloat[] {
            matrix.get(first),
            matrix.get(first + stride),
            matrix.get(first + 8 * stride),
            matrix.get(first + 9 * stride)
        };
    }

    /** Returns the halves of B, from a tile that {@link #swizzled} laid out and that starts at the element {@code first}. */
    public static HalfFloat[] loadSwizzledB(HalfFloat[] tile, int first) {
        int cell = firstCellOfB();
        return new HalfFloat[] {
            tile[first + swizzled(cell, Short.BYTES, 4)],
            tile[first + swizzled(cell + B_COLUMNS, Short.BYTES, 4)],
            tile[first + swizzled(cell + 8 * B_COLUMNS, Short.BYTES, 4)],
            tile[first + swizzled(cell + 9 * B_COLUMNS, Short.BYTES, 4)]
        };
    }

    private static int firstCellOfB() {
        return (Lanes.lane() & 3) * 2 * B_COLUMNS + (Lanes.lane() >> 2);
    }

    /** Returns where an element of {@code size} bytes goes when chunks of {@code 1 << chunkBits} bytes are permuted. */
    public static int swizzled(int index, int size, int chunkBits) {
        int chunk = ((index * size) >> (chunkBits + 3)) & 7;
        return index ^ ((chunk << chunkBits) / size);
    }

    /** Returns the index of one of this lane's sums in a row-major matrix, given the tile's corner. */
    public static int place(int sum, int row, int column, int stride) {
        return (row + (Lanes.lane() >> 2) + sum / 2 * 8) * stride + column + (Lanes.lane() & 3) * 2 + sum % 2;
    }

    /** Returns the low halves of two ints as one. */
    public static int join(int low, int high) {
        return (low & 0xFFFF) | high << Short.SIZE;
    }

    /** Returns the low bytes of four ints as one. */
    public static int join(int first, int second, int third, int fourth) {
        return (first & 0xFF) | (second & 0xFF) << 8 | (third & 0xFF) << 16 | fourth << 24;
    }

    /** Splits words into halves. */
    public static HalfFloat[] halves(int[] words) {
        HalfFloat[] halves = new HalfFloat[2 * words.length];
        for (int i = 0; i < halves.length; i++) {
            halves[i] = new HalfFloat((short) (words[i / 2] >> (i % 2 * Short.SIZE)));
        }
        return halves;
    }

    /** Splits words into bytes. */
    public static byte[] bytes(int[] words) {
        byte[] bytes = new byte[4 * words.length];
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] = (byte) (words[i / 4] >> (i % 4 * Byte.SIZE));
        }
        return bytes;
    }

    /** Returns {@code a b + c} for 16-bit floats. */
    public static float[] multiply(int format, HalfFloat[] a, HalfFloat[] b, float[] c, MMAShape shape) {
        require(MMAShape.M16N8K16, shape);
        return multiply(format, new int[] {word(a, 0), word(a, 1), word(a, 2), word(a, 3), word(b, 0), word(b, 1)}, c);
    }

    /** Returns {@code a b + c} for 8-bit floats. */
    public static float[] multiply(int format, byte[] a, byte[] b, float[] c, MMAShape shape) {
        return multiply(format, operands(a, b, shape), c);
    }

    /** Returns {@code a b + c} for signed bytes. */
    public static int[] multiply(byte[] a, byte[] b, int[] c, MMAShape shape) {
        return multiply(Lanes.INT8, operands(a, b, shape), c[0], c[1], c[2], c[3]);
    }

    private static int[] operands(byte[] a, byte[] b, MMAShape shape) {
        require(MMAShape.M16N8K32, shape);
        return new int[] {word(a, 0), word(a, 1), word(a, 2), word(a, 3), word(b, 0), word(b, 1)};
    }

    private static float[] multiply(int format, int[] operands, float[] c) {
        int[] d = multiply(format, operands, bits(c[0]), bits(c[1]), bits(c[2]), bits(c[3]));
        return new float[] {real(d[0]), real(d[1]), real(d[2]), real(d[3])};
    }

    private static int[] multiply(int format, int[] operands, int c0, int c1, int c2, int c3) {
        int[] words = {operands[0], operands[1], operands[2], operands[3], operands[4], operands[5], c0, c1, c2, c3};
        Lanes.multiply(format, words);
        return new int[] {words[6], words[7], words[8], words[9]};
    }

    private static void require(MMAShape wanted, MMAShape shape) {
        if (shape != wanted) {
            throw new IllegalArgumentException("16-bit inputs need the shape M16N8K16, and 8-bit inputs M16N8K32");
        }
    }

    private static int word(HalfFloat[] halves, int index) {
        return join(halves[2 * index].getHalfFloatValue(), halves[2 * index + 1].getHalfFloatValue());
    }

    private static int word(byte[] bytes, int index) {
        return join(bytes[4 * index], bytes[4 * index + 1], bytes[4 * index + 2], bytes[4 * index + 3]);
    }

    private static int bits(float value) {
        return Float.floatToRawIntBits(value);
    }

    private static float real(int bits) {
        return Float.intBitsToFloat(bits);
    }
}
