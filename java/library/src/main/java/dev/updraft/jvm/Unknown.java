package dev.updraft.jvm;

/** A variable of a {@link Polynomial}. */
sealed interface Unknown {
    /** The counter of the loop that is being studied. */
    record Counter() implements Unknown {}

    /** The number that a {@linkplain Place#isSingle single} place holds. */
    record Held(Place place) implements Unknown {}

    /** The length of the Java array in such a place. */
    record Length(Place array) implements Unknown {}

    /** Named, so that it cancels where a flat index is split into a row and a column and put together again. */
    record Quotient(Polynomial dividend, Polynomial divisor) implements Unknown {}

    /** How many trips an inner loop has finished. Its counter goes from {@code first} to at most {@code last}. */
    record Trips(Loop loop, Polynomial first, Polynomial last, int step) implements Unknown {}
}
