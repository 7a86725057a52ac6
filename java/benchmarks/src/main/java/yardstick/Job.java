package yardstick;

import java.util.function.Function;

/** A workload that the command line asked for, before its arrays are allocated. */
record Job(String name, Function<Size, Workload> factory, Mode mode) {}
