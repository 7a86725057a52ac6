package uk.ac.manchester.tornado.api.common;

/** How a prebuilt kernel uses an argument. */
public enum Access {
    /** It is neither read nor written. */
    NONE(0),
    /** It is only read. */
    READ_ONLY(1),
    /** It is only written. */
    WRITE_ONLY(2),
    /** It is read and written. */
    READ_WRITE(3);

    /** Bit 0 is set for reading and bit 1 for writing. */
    public final byte position;

    Access(int position) {
        this.position = (byte) position;
    }

    /** Returns the constants, indexed by {@link #position}. */
    public static Access[] asArray() {
        return values();
    }
}
