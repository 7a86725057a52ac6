package dev.updraft.model;

/** Fields by which the host makes tasks fail or fall back. */
final class Knobs {
    /** Deeper than a device's stack. */
    static final int DEEP = 600;

    /** The trip that divides by zero, if there is such a trip. */
    int faultyTrip = -1;

    boolean isVerbose;
    int depth = 2;
}
